import type { Condition, Dependency } from "../src/model/conditions.ts";
import type { Axis, Task } from "../src/model/plan.ts";
import { settingsOf } from "../src/model/variants.ts";
import type { Shape } from "./shapes.ts";
import type { Random } from "./world/random.ts";
import type { Fate } from "./world/tasks.ts";

// A forecast as it is operated: recurrences, a family, skipped cycles, emitted names, a service and `wait_for`.

export const FEEDS = "feeds";
/** Its last cycle. In an open range the model fails there. */
export const LAST_FORECAST = 5;
export const SKIPPED = "model/2";
export const MARKED = "model/4";
export const LATE = "sonde/3";

const on = (task: string, more: Partial<Dependency> = {}): Dependency => ({
  kind: "task",
  task,
  milestone: "success",
  ...more,
});
const all = (...of: Condition[]): Condition => ({ kind: "all", of });
const ready = { milestone: "emit", emitted: "ready" } as const;

export function forecast(random: Random, oneService = false): Shape {
  const most = random.chance(0.5) && !oneService ? null : LAST_FORECAST;
  const every: Axis = { kind: "range", name: "cycle", from: 1, step: 1, count: most, width: 0 };
  // Cycles 1, 3, 4, 5, 7 and so on.
  const at = [
    { from: 1, step: 2, least: 1, most },
    { from: 4, step: 4, least: 4, most },
  ];
  const some: Axis = { kind: "recurrences", name: "cycle", from: 1, count: most && 4, of: at, hasDates: false };
  const inFeeds = { families: [FEEDS], maxRunning: null };
  const feeds = all(
    on("obs", { inFamily: true }),
    on("sonde", { inFamily: true, only: { name: "cycle", at, text: "some" } }),
  );
  const before = on("model", { where: [{ name: "cycle", by: -1, text: "-1" }] });
  const lastSonde = on("sonde", { all: true, where: [{ name: "cycle", by: -1, text: "-1", since: 1 }] });
  const never = on("install", { all: true, where: [{ name: "cycle", value: "2", since: 1 }] });
  const hasService = random.chance(0.6) || oneService;
  return {
    runahead: [["cycle", random.int(2, 3)]],
    limits: [[FEEDS, 1]],
    lastCycle: LAST_FORECAST,
    isForecast: true,
    tasks: [
      { name: "install", each: [{ ...every, count: 1 }], after: null },
      { name: "obs", each: [every], after: null, ...inFeeds, waitFor: { run: "look", everyMs: 3000, timeoutMs: null } },
      { name: "sonde", each: [some], after: null, ...inFeeds, priority: random.int(-1, 1) },
      {
        name: "model",
        each: [every],
        after: all(on("install", { where: [{ name: "cycle", value: "1" }] }), before, feeds),
        emits: ["ready"],
      },
      { name: "digest", each: [every], after: { kind: "any", of: [lastSonde, never] } },
      ...(hasService
        ? [{ name: "db", each: oneService ? [] : [every], after: null, service: true as const, emits: ["ready"] }]
        : []),
      {
        name: "watch",
        each: [every],
        after: hasService ? all(on("model", ready), on("db", ready)) : on("model", ready),
      },
    ],
  };
}

/** Makes a task that was drawn like any other one of the forecast. Small requests leave room beside the service. */
export function inForecast(drawn: Task): Task {
  const task = { ...drawn, fields: { site: drawn.fields.site, directives: [] }, checkpoint: null };
  const only = (id: string, settings: Partial<Task>): Task => ({
    ...task,
    when: { tests: [[["cycle", [id.split("/")[1]]]]], variants: [["0", { ...settingsOf(task), ...settings }]] },
  });
  // One whose client cannot be sent is started in pilot after pilot, until its interruptions are spent.
  const retries = { ...task.retries, interruptions: 4 };
  if (task.name === "db") return { ...task, retries, expect: undefined, files: undefined, metrics: undefined };
  if (task.name === "model") return only(SKIPPED, { skip: true });
  return task.name === "sonde" ? only(LATE, { notAfter: "2020-01-01T00Z" }) : task;
}

export function fateInForecast(random: Random, task: Task, fate: Fate): Fate {
  const durationMs = random.pick([5, 300, 2000, 5000]);
  return {
    ...fate,
    durationMs,
    ...(task.service && { ends: ["overrun"] }),
    ...(task.emits && { emitsAfterMs: random.pick([1, durationMs - 1]) }),
    ...(task.waitFor && { arrivesAt: random.pick([0, 5000, 20_000]) }),
  };
}
