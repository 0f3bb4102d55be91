import type { Condition, Milestone } from "../src/model/conditions.ts";
import type { Axis, Plan, Task } from "../src/model/plan.ts";
import { forecast } from "./forecast.ts";
import { suite } from "./suite.ts";
import type { Theme } from "./themes.ts";
import type { Random } from "./world/random.ts";

/** The graph of a random workflow: tasks without their sites and resources yet. */
export interface Shape {
  tasks: (Pick<Task, "name" | "each" | "after"> & Partial<Task>)[];
  runahead?: Plan["runahead"];
  /** In place of `LAST_CYCLE`. */
  lastCycle?: number;
  limits?: Plan["limits"];
  isForecast?: true;
  isSuite?: true;
}

export const PASSES = 2;
export const GLOBBED = ["a.h5", "b.h5"];
export const OLD_FAILURE = "chart/1";
/** An open range goes on until a task fails, so one does at this value. */
export const LAST_CYCLE = 3;

const range = (name: string, count: number | null): Axis => ({
  kind: "range",
  name,
  from: 1,
  step: 1,
  count,
  width: 0,
});
const on = (task: string, milestone: Milestone = "success", where?): Condition => ({
  kind: "task",
  task,
  milestone,
  ...(where && { where }),
});
const previous = (name: string) => [{ name, by: -1, text: "-1" }];

function randomCondition(random: Random, earlier: string[], depth = 0): Condition {
  if (depth < 2 && earlier.length > 1 && random.chance(0.3)) {
    return {
      kind: random.pick(["all", "any"] as const),
      of: [0, 1].map(() => randomCondition(random, earlier, depth + 1)),
    };
  }
  return on(
    random.pick(earlier),
    random.pick<Milestone>(["success", "success", "success", "success", "fail", "finish", "start"]),
  );
}

function anyGraph(random: Random): Shape {
  const kinds: Axis = random.chance(0.7)
    ? { kind: "list", name: "kind", values: ["a", "b c"] }
    : {
        kind: "rows",
        names: ["kind", "size"],
        rows: [
          ["a", "1"],
          ["b c", "1"],
        ],
      };
  const excludes = random.chance(0.3);
  const axes = [range("member", random.int(2, 3)), kinds];
  const tasks: Shape["tasks"] = [];
  for (let count = random.int(1, 4); tasks.length < count; ) {
    const after =
      tasks.length > 0 && random.chance(0.7)
        ? randomCondition(
            random,
            tasks.map(({ name }) => name),
          )
        : null;
    const task: Shape["tasks"][number] = {
      name: `t${tasks.length + 1}`,
      after,
      each: axes.filter(() => random.chance(0.35)),
    };
    if (task.each.length === 2 && excludes)
      task.exclude = [
        [
          ["member", "2"],
          ["kind", "a"],
        ],
      ];
    if (random.chance(0.1)) task.optional = true;
    tasks.push(task);
  }
  return { tasks };
}

function ensemble(random: Random, loops = random.chance(0.4)): Shape {
  const loop: Axis[] = loops ? [{ kind: "passes", name: "iter" }] : [];
  const each = [...loop, range("member", 3)];
  const gathered = random.pick(["sim", "post"]);
  const tasks: Shape["tasks"] = [
    {
      name: "sim",
      each,
      after: null,
      minSuccess: random.pick([{ count: 2 }, { percent: 50 }]),
      ...(random.chance(0.4) && { stopStragglers: 1.5 }),
    },
    ...(gathered === "post" ? [{ name: "post", each, after: on("sim") }] : []),
    { name: "update", each: loop, after: on(gathered) },
  ];
  if (loop.length === 0)
    return {
      tasks: [
        ...tasks,
        {
          name: "plot",
          each: [{ kind: random.pick(["glob", "lines"] as const), name: "file", path: "*.h5" }],
          after: on("update"),
        },
        { name: "gather", each: [], after: on("plot") },
      ],
    };
  tasks.push({
    name: "until_iter",
    each: loop,
    after: on("update"),
    until: { as: "iter", max: random.pick([PASSES - 1, PASSES, 5, 5]) },
  });
  return {
    tasks: [...tasks, { name: "report", each: [], after: on("until_iter", "success", [{ name: "iter", last: true }]) }],
  };
}

function cycles(random: Random, isOpen = random.chance(0.5)): Shape {
  const each = [range("cycle", isOpen ? null : LAST_CYCLE)];
  return {
    runahead: [["cycle", random.int(1, 2)]],
    tasks: [
      { name: "fetch", each, after: null },
      { name: "model", each, after: { kind: "all", of: [on("fetch"), on("model", "success", previous("cycle"))] } },
    ],
  };
}

/** Long enough for its first values to leave the window, among them a failure that holds nothing up. */
function longRange(random: Random): Shape {
  const each = [range("cycle", null)];
  return {
    runahead: [["cycle", random.int(1, 2)]],
    lastCycle: 26,
    tasks: [
      { name: "model", each, after: on("model", "success", previous("cycle")) },
      { name: "chart", each, after: on("model"), optional: true },
    ],
  };
}

export function randomShape(random: Random, { shape, oneService }: Theme): Shape {
  if (shape === "forecast") return forecast(random, oneService);
  if (shape === "suite") return suite();
  if (shape === "long range") return longRange(random);
  if (shape !== undefined) return shape === "open range" ? cycles(random, true) : ensemble(random, shape === "loop");
  return random.pick([anyGraph, anyGraph, anyGraph, anyGraph, anyGraph, ensemble, cycles])(random);
}
