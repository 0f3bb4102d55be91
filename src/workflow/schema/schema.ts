import * as z from "zod/mini";

// The shape of a file: its keys, and what is a value, a list or a map. Values are read later, once `${name}` is filled in.
// Each schema's error text is what it expects, and `shape.ts` makes a sentence of it.

export const ONE_VALUE = "one value";
const scalar = z.union([z.string(ONE_VALUE), z.number(ONE_VALUE), z.boolean(ONE_VALUE)], ONE_VALUE);
/** The user's own data, where `null` is a spelling like any other. */
const datum = z.nullable(scalar);
const scalars = z.union([scalar, z.array(scalar)], "one value or a list");
const variables = z.record(z.string(), datum, "a map of names to values");

type Unsettable<Shape> = { [Key in keyof Shape]: z.ZodMiniType };

/** Every key may be left out or unset. For an unknown key, the error text is the known ones. */
function keys<Shape extends Record<string, z.ZodMiniType>>(
  shape: Shape,
): z.ZodMiniObject<Unsettable<Shape>, z.core.$strict> {
  const entries = Object.entries(shape).map(([key, schema]) => [key, z.nullish(schema)]);
  return z.strictObject(Object.fromEntries(entries) as Unsettable<Shape>, {
    error: (issue) => (issue.code === "unrecognized_keys" ? Object.keys(shape).join(" ") : "a map of keys"),
  });
}

const retries = keys({
  count: scalar,
  delay: scalars,
  on: scalars,
  grow: keys({ memory: scalar, time: scalar }),
  interruptions: scalar,
});

const values = z.union(
  [datum, z.array(datum), keys({ glob: scalar, lines: scalar, nodes: scalar })],
  "a list, a range, one value, {glob: ...}, {lines: ...} or {nodes: ...}",
);
const data = z.union([datum, z.array(datum)], "one value or a list");
const combination = z.record(z.string(), data, "a map of parameters to values");

const metric = keys({
  match: scalar,
  take: scalar,
  file: scalar,
  unit: scalar,
  reference: z.union(
    [scalar, z.record(z.string(), z.nullable(scalar))],
    "a number, history, or a map of sites to those",
  ),
  lower: scalar,
  upper: scalar,
});

/** The keys that may differ between the instances of one task. */
const settings = {
  run: scalar,
  script: scalar,
  args: data,
  description: scalar,
  site: scalar,
  queue: scalar,
  account: scalar,
  host: scalar,
  directives: scalars,
  header: scalar,
  ranks: scalar,
  cores: scalar,
  threads: scalar,
  gpus: scalar,
  memory: scalar,
  nodes: scalar,
  ranks_per_node: scalar,
  exclusive: scalar,
  time: scalar,
  priority: scalar,
  not_before: scalar,
  not_after: scalar,
  wait_for: z.union([scalar, keys({ run: scalar, every: scalar, timeout: scalar })], "a command or a map"),
  env: variables,
  setup: scalar,
  export: variables,
  container: scalar,
  cwd: scalar,
  stage: z.record(z.string(), z.nullable(scalar), "a map of destinations to sources"),
  templates: z.record(z.string(), z.nullable(scalar), "a map of destinations to sources"),
  inputs: scalars,
  outputs: scalars,
  stdout: scalar,
  stderr: scalar,
  retries: z.union([scalar, retries], "a count or a map"),
  checkpoint: keys({ signal: scalar, before: scalar }),
  optional: scalar,
  expect: keys({ stdout: scalars, stderr: scalars, not: scalars, exit: scalars, skip: scalar }),
  metrics: z.record(z.string(), z.nullable(metric), "a map of names to metrics"),
  hooks: keys({ task_failed: scalar }),
};

const override = keys({ if: combination, skip: scalar, ...settings });

const priors = z.record(z.string(), scalar, "a map of names to distributions, such as {a: uniform 0 1}");

const task = keys({
  ...settings,
  after: scalars,
  each: z.record(z.string(), values, "a map of parameters"),
  table: z.union(
    [scalar, z.array(variables), keys({ sample: scalar, seed: scalar, parameters: priors })],
    "the name of a file, a list of maps, or {sample: ...}",
  ),
  exclude: z.union([z.array(combination), combination], "a list of maps"),
  family: scalars,
  when: z.union([z.array(override), override], "a list of maps"),
  emits: scalars,
  service: scalar,
  upstream: scalar,
  max_running: scalar,
  min_success: scalar,
  stop_stragglers: scalar,
});

export const OF_WHOLE_TASKS: string[] = Object.keys(task.shape).filter((key) => !(key in settings));

const rows = z.union([scalar, z.array(variables)], "the name of a file, or a list of maps");

const calibrate = keys({
  task: scalars,
  members: scalar,
  seed: scalar,
  parameters: priors,
  design: rows,
  responses: z.record(z.string(), scalar, "a map of names to files"),
  observations: rows,
  weights: scalars,
  fixed: scalars,
  truncation: scalar,
  localisation: scalar,
  outliers: scalar,
  least_spread: scalar,
  ert: keys({ defines: variables, templates: z.record(z.string(), scalar, "a map of destinations to sources") }),
});

const loop = keys({ tasks: scalars, as: scalar, until: scalar, max: scalar });

const pilot = keys({
  queue: scalar,
  nodes: scalar,
  time: scalar,
  min: scalar,
  max: scalar,
  idle: scalar,
  gpu_model: scalar,
  directives: scalars,
});

const site = keys({
  scheduler: scalar,
  dialect: scalar,
  preset: scalar,
  extends: scalar,
  ssh: scalars,
  ssh_config: scalar,
  workdir: scalar,
  node_path: scalar,
  queue: scalar,
  account: scalar,
  directives: scalars,
  setup: scalar,
  login_shell: scalar,
  scheduler_setup: scalar,
  env: variables,
  launcher: scalar,
  container_runtime: scalar,
  node: keys({ cores: scalar, threads: scalar, gpus: scalar, memory: scalar }),
  smp_pe: scalar,
  mpi_pe: scalar,
  memory_resource: scalar,
  gpu_resource: scalar,
  gpu_model_resource: scalar,
  memory_unit: scalar,
  memory_per_slot: scalar,
  poll: scalar,
  lost_after: scalar,
  command_timeout: scalar,
  max_jobs: scalar,
  max_array_running: scalar,
  max_launches_per_node: scalar,
  max_queue_time: scalar,
  submit_errors: keys({ permanent: scalars, wait: scalars }),
  pilots: z.array(pilot, "a list of maps"),
  allocation: scalar,
});

export const sitesSchema = z.record(z.string(), z.nullable(site), "a map of names to sites");

export const workflowSchema = keys({
  name: scalar,
  description: scalar,
  include: scalars,
  emulate: scalar,
  vars: variables,
  sites: sitesSchema,
  defaults: task,
  tasks: z.record(z.string(), z.nullable(task), "a map of names to tasks"),
  families: z.record(z.string(), z.nullable(task), "a map of names to families"),
  cycles: keys({ from: scalar, to: scalar, calendar: scalar }),
  graph: z.union(
    [scalar, z.array(scalar), z.record(z.string(), z.nullable(scalars))],
    "lines, or a map of recurrences to lines",
  ),
  runahead: z.record(z.string(), scalar, "a map of parameters to counts, such as {cycle: 3}"),
  repeat: z.union([z.array(loop), loop], "a list of maps"),
  calibrate,
  hooks: keys({ task_failed: scalar, run_ended: scalar, stalled: scalar }),
});

export type TaskKey = keyof typeof task.shape | "skip";
export type SiteKey = keyof typeof site.shape;
export type CalibrateKey = keyof typeof calibrate.shape;
export type LoopKey = keyof typeof loop.shape;
export type MetricKey = keyof typeof metric.shape;
export type PilotKey = keyof typeof pilot.shape;
