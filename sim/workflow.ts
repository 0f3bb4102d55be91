import { encodeValue } from "../src/model/ids.ts";
import type { Header, Plan, Site, Task } from "../src/model/plan.ts";
import { isOpen, Space } from "../src/model/space.ts";
import { fateInForecast, inForecast } from "./forecast.ts";
import { GLOBBED, LAST_CYCLE, OLD_FAILURE, PASSES, randomShape, type Shape } from "./shapes.ts";
import { fateInSuite, NODES } from "./suite.ts";
import type { Theme } from "./themes.ts";
import type { Random } from "./world/random.ts";
import type { Fate } from "./world/tasks.ts";

export interface Instance {
  id: string;
  name: string;
  params: Record<string, string>;
}

export interface Scenario {
  plan: Plan;
  /** A task that a program may add. */
  extra: Task;
  /** The tasks that a program adds one after another, while it keeps the run open. */
  stages: Task[];
  instances: Map<string, Instance & { fate: Fate }>;
  failFast: boolean;
  isForecast: boolean;
  isSuite: boolean;
  /** `drover run --stay`, until it has stalled once. */
  stay: boolean;
  hookMs: number;
  /** The SSH site with pilots answers, but has no room for any input. */
  takesNoUploads: boolean;
}

/** Each instance has a folder of its own. */
export function instanceAt(cwd: string): string {
  return cwd.split("/").map(encodeValue).join("/");
}

export const LOST_AFTER_MS = 20_000;

function randomSite(random: Random, name: "local" | "batch" | "packed", theme: Theme): Site {
  const hasModels = random.chance(0.4);
  const pilot = (queue: string) => ({
    ...(hasModels && { gpuModel: queue === "steady" ? "a100" : "v100" }),
    queue,
    nodes: random.int(1, 2),
    timeMs: random.pick([60_000, 60_000, 600_000]),
    min: random.chance(0.2) ? 1 : 0,
    max: random.int(1, 2),
    idleMs: random.pick([12_000, 20_000]),
    directives: [],
    ...(theme.steadyPilot && { timeMs: 600_000, min: 0, max: 1 }),
    ...(theme.longIdle && { idleMs: 300_000 }),
  });
  const hasTwoKinds = !theme.steadyPilot && random.chance(0.3);
  return {
    name,
    scheduler: name === "local" ? "local" : "slurm",
    dialect: null,
    allocation: false,
    queue: null,
    account: null,
    directives: [],
    setup: null,
    loginShell: false,
    env: [],
    launcher: null,
    containerRuntime: "apptainer",
    node: name === "batch" ? null : { cores: 2, threads: 1, gpus: 1, memoryBytes: null },
    pollMs: random.pick([2000, 5000, 9000]),
    lostAfterMs: LOST_AFTER_MS,
    commandTimeoutMs: 10_000,
    maxJobs: random.chance(0.2) ? random.int(theme.shape === "forecast" ? 2 : 1, 3) : null,
    ...(name === "packed" && random.chance(0.5) && { maxLaunchesPerNode: 1 }),
    maxQueueTimeMs: null,
    submitErrors: { permanent: [], wait: [] },
    ...(name !== "local" &&
      (theme.overSsh || random.chance(0.25)) && { ssh: { hosts: ["far"], config: null, workdir: "flow", node: null } }),
    pilots: name !== "packed" ? [] : hasTwoKinds ? [pilot("steady"), pilot("killable")] : [pilot("steady")],
  };
}

/** Makes a task's request that of a user's script, with the keys that it has so far on top. */
function asScript(random: Random, fields: Task["fields"]): void {
  const given = (["time", "nodes", "queue"] as const).filter((key) => fields[key] !== undefined);
  const options: Header["options"] = [
    { text: "--comment=own", keys: [] },
    { text: "--mem=100M", keys: ["memory"] },
  ];
  if (random.chance(0.5)) {
    options.push({ text: "--time=00:01:00", keys: ["time"] });
    fields.time ??= "1m";
  }
  Object.assign(fields, { memory: "100M", header: { scheduler: "slurm", options, given } });
}

function randomTask(random: Random, shape: Shape["tasks"][number], site: Site): Task {
  const fields: Task["fields"] = { site: site.name, directives: [] };
  const checkpoints = site.name !== "local" && shape.each.length === 0 && random.chance(0.15);
  if (checkpoints ? site.name === "batch" : random.chance(0.3)) fields.time = "15s";
  if (site.node && random.chance(0.2))
    fields.gpus = [...(site.pilots[0]?.gpuModel ? [random.pick(site.pilots).gpuModel] : []), 1].join(":");
  else if (site.node && random.chance(0.25))
    fields.ranks = String(2 * Math.max(1, ...site.pilots.map(({ nodes }) => nodes)));
  else if (site.pilots.some(({ nodes }) => nodes === 2) && random.chance(0.2))
    Object.assign(fields, { ranks: "2", nodes: "2" });
  if (site.name === "batch" && random.chance(0.06))
    Object.assign(fields, random.pick([{ nodes: "5" }, { queue: "nosuch" }]));
  if (site.name === "batch" && random.chance(0.25)) asScript(random, fields);
  const files = { stage: [["to", "from"]], inputs: ["in"], outputs: ["out"], stdout: "log", stderr: "errors" };
  const checks = [
    { expect: { stdout: ["ok"], stderr: [], not: [] } },
    { files },
    { metrics: [{ name: "rate", match: "(.)", file: null, unit: null, references: [], lower: null, upper: null }] },
  ];
  return {
    run: "work",
    setup: null,
    fields,
    env: [],
    cwd: [
      shape.name,
      ...shape.each.flatMap((axis) => ("names" in axis ? axis.names : [axis.name])).map((name) => `\${${name}}`),
    ].join("/"),
    container: null,
    maxRunning: random.chance(0.15) ? random.int(1, 2) : null,
    retries: {
      count: shape.until ? 0 : random.pick([0, 0, 1, 2]),
      delayMs: random.chance(0.3) ? 4000 : 0,
      on: ["exit", "timeout", "memory"],
      grow: { memory: random.pick([1, 2]), time: 1 },
      interruptions: 1000,
    },
    checkpoint: checkpoints ? { signal: "USR1", beforeMs: 3000 } : null,
    ...(random.chance(0.07) && { notBefore: "2026-01-01T00:00:20Z" }),
    ...(!shape.until && random.chance(0.15) && random.pick(checks)),
    ...(!shape.until && site.ssh && random.chance(0.3) && { files }),
    ...shape,
  };
}

function randomFate(
  random: Random,
  task: Task,
  { id, params }: Instance,
  isAfar: boolean,
  theme: Theme,
  lastCycle: number,
): Fate {
  const failures: Fate["ends"] = ["exit", "exit", "signal"];
  if (task.fields.time && !task.checkpoint) failures.push("overrun", "overrun");
  if (task.fields.site === "batch") failures.push("memory");
  if (task.expect?.stdout.length) failures.push("bad output", "bad output");
  const count =
    task.name === theme.failing || id === OLD_FAILURE ? 3 : theme.healthy ? 0 : random.pick([0, 0, 0, 0, 0, 1, 1, 3]);
  const ends = Array.from({ length: count }, () => random.pick(failures));
  const isLast = task.name === "model" && task.each.some(isOpen) && Number(params.cycle) >= lastCycle;
  const again = task.until !== undefined && Number(params.iter) < PASSES - 1;
  const badFile = isAfar && task.files && random.chance(0.2) ? random.pick(["input", "output"] as const) : undefined;
  return {
    badFile,
    durationMs: task.checkpoint
      ? task.fields.time
        ? 20_000
        : 65_000
      : lastCycle > LAST_CYCLE
        ? 5
        : random.pick([5, 300, 2000, 5000, 9000, task.fields.time ? 9000 : 30_000]),
    ends: isLast ? ["exit"] : again ? ["again"] : badFile ? ["bad output"] : [...ends, "success"],
    onTerm: random.pick(["die", "exit 0", "exit 0", "ignore"] as const),
    checkpoints: task.checkpoint !== null,
  };
}

/** Every instance that the task can come to have. */
function instancesOf({ name, each, exclude = [] }: Task, lastCycle: number): Instance[] {
  const axes = each.map((axis) =>
    "path" in axis
      ? { kind: "list" as const, name: axis.name, values: GLOBBED }
      : axis.kind === "nodes"
        ? { kind: "list" as const, name: axis.name, values: NODES }
        : axis,
  );
  const space = new Space(name, axes, {
    windows: [["cycle", 1, 2 * lastCycle + 20]],
    passes: [["iter", PASSES + 1]],
    read: [],
    early: [],
  });
  const indices = Array.from({ length: space.size }, (_, index) => index).filter(
    (index) => !space.matches(index, exclude),
  );
  return indices.map((index) => ({ id: space.id(index), name, params: Object.fromEntries(space.params(index)) }));
}

export function randomScenario(random: Random, theme: Theme): Scenario {
  const names =
    theme.sites ??
    random.pick([
      ["batch"],
      ["batch"],
      ["batch"],
      ["local"],
      ["packed"],
      ["packed"],
      ["local", "batch"],
      ["local", "batch", "packed"],
    ] as const);
  const sites = names.map((name) => randomSite(random, name, theme));
  const {
    tasks: shapes,
    runahead,
    limits,
    isForecast = false,
    isSuite = false,
    lastCycle = LAST_CYCLE,
  } = randomShape(random, theme);
  const siteFor = ({ name }: Shape["tasks"][number]) =>
    theme.steadyPilot ? sites.at(["until_iter", "report"].includes(name) ? 0 : -1) : random.pick(sites);
  const drawn = shapes.map((shape) => randomTask(random, shape, siteFor(shape)));
  const tasks = isForecast ? drawn.map(inForecast) : drawn;
  const extra = randomTask(random, { name: "extra", each: [], after: null, added: true }, random.pick(sites));
  const instances = new Map<string, Instance & { fate: Fate }>();
  const stages = Array.from({ length: theme.stages || random.chance(0.15) ? 3 : 0 }, (_, at) =>
    randomTask(random, { name: `stage${at + 1}`, each: [], after: null, added: true }, sites.at(-1)),
  );
  const siteOf = (task: Task) => sites.find(({ name }) => name === task.fields.site);
  for (const task of [...tasks, extra, ...stages])
    for (const each of instancesOf(task, lastCycle)) {
      const usual = randomFate(random, task, each, siteOf(task).ssh !== undefined, theme, lastCycle);
      const fate = isSuite ? fateInSuite(random, task, each.params.node, usual) : usual;
      instances.set(each.id, { ...each, fate: isForecast && !task.added ? fateInForecast(random, task, fate) : fate });
    }
  const failFast = random.chance(0.05);
  const hooks =
    theme.hooks || random.chance(0.3) ? { task_failed: "tell", run_ended: "tell", stalled: "tell" } : undefined;
  return {
    plan: { name: "sim", file: "/work/flow.yaml", dir: "/work", vars: [], sites, tasks, runahead, hooks, limits },
    extra,
    stages,
    instances,
    hookMs: random.pick([1, 1, 2000, 40_000]),
    takesNoUploads:
      !theme.longIdle &&
      sites.every(({ ssh, pilots }) => ssh && pilots[0]?.min === 0 && pilots.length === 1) &&
      random.chance(0.4),
    failFast,
    isForecast,
    isSuite,
    stay: !failFast && random.chance(isForecast ? 0.4 : 0.05),
  };
}
