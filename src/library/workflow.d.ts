/** A number, or text such as `"${size}"` that gives one. */
type Count = number | string;
/** Reaches the task as text. Quote a number whose spelling matters, such as `"1.10"`. */
type Value = string | number | boolean;
/** Tried on each line. It may have no flags. */
type Pattern = string | RegExp;
type Some<Item> = Item | readonly Item[];
type Named<Item> = Readonly<Record<string, Item>>;
/** A file, or its rows. */
type Rows = string | readonly Named<Value>[];
/** Every key may be left out, and `null` unsets a default. */
type Keys<Shape> = { readonly [Key in keyof Shape]?: Shape[Key] | null | undefined };

/** What a workflow file holds. The keys are those of `docs/workflow.md`. */
export type Workflow = Keys<{
  name: string;
  description: string;
  /** Files to merge under this workflow. */
  include: Some<string>;
  /** Gives tasks the variables, folders and command of that tool. */
  emulate: "cylc";
  vars: Named<Value>;
  sites: Named<Site>;
  defaults: Task;
  tasks: Named<Task>;
  /** Task keys for the members of each. */
  families: Named<Task | null>;
  cycles: Keys<{ from: Count | Date; to: Count | Date; calendar: string }>;
  /** Lines such as `a => b & c`; with `cycles`, by recurrence. */
  graph: Some<string> | Named<Some<string> | null>;
  /** By parameter, the most values that are under way at once. */
  runahead: Named<Count>;
  repeat: Some<{ tasks: Some<string>; as?: string; until: string; max?: Count }>;
  /** Fits the parameters of a model to observations. */
  calibrate: Keys<{
    task: Some<string>;
    members: Count;
    seed: Count;
    /** Such as `{a: "uniform 0 1"}`. */
    parameters: Named<string>;
    design: Rows;
    /** Files in the model's folder, with a number on each line. */
    responses: Named<string>;
    observations: Rows;
    weights: Some<Count>;
    fixed: Some<string>;
    truncation: Count;
    localisation: boolean | Count;
    outliers: false | Count;
    least_spread: Count;
    ert: Keys<{ defines: Named<Value>; templates: Named<string> }>;
  }>;
  /** Commands, given the event as JSON on stdin. */
  hooks: Keys<{ task_failed: string; run_ended: string; stalled: string }>;
}>;

export type Task = Keys<Settings & Structure>;

/** What is the same for all instances of a task. */
interface Structure {
  /** Conditions that must all hold: `"a"`, `"a:fail"`, `"sim[step-1]"`. */
  after: Some<string>;
  /** For each parameter a list, a range such as `"1..100"`, or files to read. */
  each: Named<Some<Value | Date> | { glob: string } | { lines: string } | { nodes: string }>;
  /** A CSV, TSV or `.xlsx` file, its rows, or a Latin hypercube. */
  table: Rows | Keys<{ sample: Count; seed: Count; parameters: Named<string> }>;
  exclude: Some<Named<Some<Value | Date>>>;
  family: Some<string>;
  /** Other keys for the instances that match `if`. */
  when: Some<Keys<Settings & { if: Named<Some<Value | Date>>; skip: boolean | string }>>;
  emits: Some<string>;
  service: boolean | string;
  /** Gives it `$DROVER_UPSTREAM`, with the results of what it waits for. */
  upstream: boolean | string;
  max_running: Count;
  /** A count, or a percentage such as `"90%"`. */
  min_success: Count;
  stop_stragglers: Count;
}

interface Settings {
  /** Bash. Parameters and vars reach it as environment variables. */
  run: string;
  /** The `#SBATCH` lines or the like, for a task with `run`. */
  header: string;
  /** Variables whose values bash works out, after `setup`. */
  export: Named<Value>;
  /** An existing batch script, in place of `run`. */
  script: string;
  args: Some<Value>;
  description: string;
  site: string;
  queue: string;
  account: string;
  /** The one node to run on. */
  host: string;
  directives: Some<string>;
  ranks: Count;
  /** For each rank, as are `threads`, `gpus` and `memory`. */
  cores: Count;
  threads: Count;
  gpus: Count;
  /** Such as `"4G"`. */
  memory: string;
  nodes: Count;
  ranks_per_node: Count;
  exclusive: boolean | string;
  /** Such as `"1h30m"`. */
  time: string;
  priority: Count;
  not_before: string | Date;
  not_after: string | Date;
  /** A command that must exit 0 before the task starts. */
  wait_for: string | Keys<{ run: string; every: string; timeout: string }>;
  hooks: Keys<{ task_failed: string }>;
  env: Named<Value | null>;
  setup: string;
  container: string;
  cwd: string;
  /** Destinations, with their sources. */
  stage: Named<string | null>;
  /** As `stage`, with `${name}` replaced in the files. */
  templates: Named<string | null>;
  inputs: Some<string>;
  outputs: Some<string>;
  stdout: string;
  stderr: string;
  retries:
    | Count
    | Keys<{
        count: Count;
        delay: Some<string>;
        on: Some<"exit" | "timeout" | "memory">;
        grow: Keys<{ memory: Count; time: Count }>;
        interruptions: Count;
      }>;
  checkpoint: Keys<{ signal: string; before: string }>;
  optional: boolean | string;
  expect: Keys<{ stdout: Some<Pattern>; stderr: Some<Pattern>; not: Some<Pattern>; exit: Some<Count>; skip: Count }>;
  metrics: Named<Keys<{
    /** Has one group, which holds the number. */
    match: Pattern;
    take: "last" | "first" | "min" | "max" | "mean" | "sum" | "count";
    file: string;
    unit: string;
    /** A number or `"history"`, or those by site. */
    reference: Count | Named<Count | null>;
    lower: Count;
    upper: Count;
  }> | null>;
}

export type Site = Keys<{
  scheduler: "local" | "slurm" | "lsf" | "pbs" | "sge" | "condor" | "flux" | `${string}\${${string}`;
  dialect: string;
  preset: string;
  extends: string;
  ssh: Some<string>;
  ssh_config: string;
  workdir: string;
  node_path: string;
  queue: string;
  account: string;
  directives: Some<string>;
  setup: string;
  login_shell: boolean | string;
  scheduler_setup: string;
  env: Named<Value | null>;
  launcher: string;
  container_runtime: string;
  node: Keys<{ cores: Count; threads: Count; gpus: Count; memory: string }>;
  smp_pe: string;
  mpi_pe: string;
  memory_resource: string;
  gpu_resource: string;
  gpu_model_resource: string;
  memory_unit: string;
  memory_per_slot: boolean | string;
  poll: string;
  lost_after: string;
  command_timeout: string;
  max_jobs: Count;
  max_array_running: Count;
  max_launches_per_node: Count;
  max_queue_time: string;
  submit_errors: Keys<{ permanent: Some<Pattern>; wait: Some<Pattern> }>;
  pilots: readonly Keys<{
    queue: string;
    nodes: Count;
    time: string;
    min: Count;
    max: Count;
    idle: string;
    gpu_model: string;
    directives: Some<string>;
  }>[];
  allocation: boolean | string;
}>;
