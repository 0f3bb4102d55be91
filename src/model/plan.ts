import type { CalendarName } from "./calendars.ts";
import type { Calibration } from "./calibration.ts";
import type { Expect, Metric } from "./checks.ts";
import type { Condition } from "./conditions.ts";
import type { Span } from "./dates.ts";

/** A checked workflow, as plain data. It goes into the journal, so a run never needs its workflow file again. */
export interface Plan {
  name: string;
  /** The workflow file and its folder, both absolute. */
  file: string;
  dir: string;
  description?: string;
  /** The tool whose variables, folders and command its tasks get. */
  emulate?: "cylc";
  calibration?: Calibration;
  vars: Pairs;
  /** The vars that went into other keys as the workflow was read, such as the end of a range. */
  settings?: string[];
  sites: Site[];
  /** Every task comes after the tasks that it waits for, but for earlier values; otherwise they are in the file's order. */
  tasks: Task[];
  /** By parameter, the most values that are under way at once. Every parameter with no end has an entry. */
  runahead?: [name: string, values: number][];
  hooks?: Partial<Record<HookName, string>>;
  /** By family, the most instances of its members that run at once. */
  limits?: [family: string, limit: number][];
  /** What `now` stands for in its ranges, if they use it. */
  now?: number;
  /** What will not go as the user wrote it, each with its place. */
  notices?: string[];
}

export type HookName = "task_failed" | "run_ended" | "stalled";

/** Names with values. A list, because order counts and users' names are unsafe as object keys. */
export type Pairs = [name: string, value: string][];

export interface Task {
  name: string;
  run: string;
  setup: string | null;
  after: Condition | null;
  /** Its instances are the product of these; the last varies fastest. */
  each: Axis[];
  fields: Fields;
  /** Templates, which may also name inherited variables. */
  env: Pairs;
  /** A template; relative to the workflow's folder. */
  cwd: string | null;
  /** A template: the image to run in. */
  container: string | null;
  maxRunning: number | null;
  retries: Retries;
  checkpoint: Checkpoint | null;

  // The rest are left out where a task does not use them.
  /** Combinations of values that have no instance. */
  exclude?: Pairs[];
  /** A template for `parseClockTime`. */
  notBefore?: string;
  notAfter?: string;
  waitFor?: WaitFor;
  priority?: number;
  description?: string;
  /** The command of its own hook `task_failed`. */
  onFailure?: string;
  /** The nearest first. */
  families?: string[];
  emits?: string[];
  service?: true;
  /** It has asked for `$DROVER_UPSTREAM` by the key. */
  upstream?: true;
  when?: When;
  /** Only in a variant. */
  skip?: true;
  minSuccess?: { count: number } | { percent: number };
  stopStragglers?: number;
  optional?: true;
  files?: TaskFiles;
  /** The tasks that write its inputs, where `after` does not already say so. */
  reads?: Reading[];
  expect?: Expect;
  metrics?: Metric[];
  /** A digest of the batch script that `run` starts, so that a change to it is noticed. */
  script?: string;
  /** Missing beside `script` in older runs, whose `run` starts the file itself. */
  batchScript?: BatchScript;
  /** The `until` command of a `repeat`: exit 1 adds a pass to the parameter `as`, up to `max` passes. */
  until?: { as: string; max: number };
  /** Added to the run by a program, and so kept when the workflow is read again. */
  added?: true;
}

export interface WaitFor {
  run: string;
  everyMs: number;
  timeoutMs: number | null;
}

/** Other settings for some of a task's instances. */
export interface When {
  /** For each entry, the values that parameters must have. */
  tests: [name: string, values: string[]][][];
  /** For each set of entries that an instance can match, by their numbers as in `0,2`: all of its settings. */
  variants: [matched: string, settings: Partial<Task>][];
}

/** An instance waits for the end of the instances of `task` that write one of its inputs, whatever their results. */
export interface Reading {
  task: string;
  /** Its position in `inputsOf`; null to wait for all of them. */
  input: number | null;
  /** The parameters of cycles and passes that both have. Only instances that agree on these are ordered. */
  within: string[];
}

/** What a task's batch script is given when it starts. */
export interface BatchScript {
  /** Relative to the workflow's folder, unless it is absolute. */
  path: string;
  /** The one whose lines it has; null if it has none. */
  scheduler: SchedulerName | null;
  /** Whether its own job has the environment of the shell that submits it. */
  inherits: boolean;
  /** Whether a bare `mpirun` finds a slot for each core, and not one for each rank. */
  slotPerCore: boolean;
  /** How many of the CPUs that it counts make one core. */
  cpusPerCore: number;
  /** Whether it asks for any, which need not come to a whole number for each rank. */
  hasGpus: boolean;
  /** Whether each rank of a bare `srun` sees only its own GPUs. */
  bindsGpus: boolean;
  /** The variables that it uses, and in which Slurm repeats one of its lines. */
  lineVariables: Pairs;
  /** What it has asked Slurm to send to the script alone, and how long before its time is up. */
  warning: Checkpoint | null;
}

/** A batch script's own request, which goes to its own scheduler as it is written. */
export interface Header {
  scheduler: SchedulerName;
  /** Each stands unless one of its `keys` is given. An item of a list, as in `-l a=1,b=2`, has the `whole` too. */
  options: { text: string; keys: FieldKey[]; whole?: string }[];
  /** The keys that come from the workflow, for which drover writes the options. */
  given: FieldKey[];
}

/** Templates. The sources of `stage` are relative to the workflow's folder, and all others to `cwd`. */
export interface TaskFiles {
  stage: [destination: string, source: string][];
  /** The destinations among those whose `${name}` is replaced. */
  templates?: string[];
  inputs: string[];
  outputs: string[];
  stdout: string | null;
  stderr: string | null;
}

/** What a task asks of its site, as written: each may hold `${name}`. `request.ts` reads them. */
export interface Fields {
  site: string;
  queue?: string;
  account?: string;
  host?: string;
  directives: string[];
  ranks?: string;
  cores?: string;
  threads?: string;
  gpus?: string;
  memory?: string;
  nodes?: string;
  ranks_per_node?: string;
  exclusive?: string;
  time?: string;
  /** No template. With it, the keys that are not `given` only say how drover has read the script's lines. */
  header?: Header;
}

export type FieldKey = Exclude<keyof Fields, "header">;

/** The values at even steps either way from `from` that lie between two ordinals, both included. */
export interface Progression {
  from: number;
  step: Offset;
  least: number;
  most: number | null;
}

export interface Recurrence extends Progression {
  except?: Progression[];
}

/** Rising values from `from`. With a `count` of null there is no end. */
export type Series = { name: string; from: number; count: number | null; calendar?: CalendarName } & (
  | /** Padded with zeros to `width` digits. */ { kind: "range"; step: number; width: number }
  | { kind: "dates"; step: Span }
  | { kind: "recurrences"; of: Recurrence[]; hasDates: boolean }
);

export type Axis =
  | Series
  /**
   * With `stems` the values are paths, and give a second parameter, `NAME_stem`. One that was read during a run has its
   * own `notices`, and if it is of nodes, those that were `down`, with the reasons.
   */
  | { kind: "list"; name: string; values: string[]; stems?: true; notices?: string[]; down?: Pairs }
  /** A table: several parameters that vary together. */
  | { kind: "rows"; names: string[]; rows: string[][]; notices?: string[] }
  /** To be read once the tasks in `after` have ended. The path is relative to the workflow's folder. */
  | { kind: "glob"; name: string; path: string }
  | { kind: "lines"; name: string; path: string }
  /** Its columns are not known yet. `names` are those that the task's keys use. */
  | { kind: "table"; names: string[]; path: string }
  /** The nodes that are up in a queue, or with null in the one that jobs go to unasked. */
  | { kind: "nodes"; name: string; queue: string | null }
  /** The passes of a `repeat`, from 0. */
  | { kind: "passes"; name: string };

/** Signed; a number for whole numbers, and a span for dates. */
export type Offset = number | Span;

export type RetryCause = "exit" | "timeout" | "memory";

export interface Retries {
  count: number;
  delayMs: number;
  /** Before the second retry and later ones, if those differ. The last stands for all that follow. */
  laterDelaysMs?: number[];
  on: RetryCause[];
  /** Factors applied after an attempt ran out of memory or of time. */
  grow: { memory: number; time: number };
  interruptions: number;
}

export interface Checkpoint {
  /** Without `SIG`: `USR1`. */
  signal: string;
  beforeMs: number;
}

export type SchedulerName = "local" | "slurm" | "lsf" | "pbs" | "sge" | "condor" | "flux";
export type LauncherName = "srun" | "mpirun" | "mpiexec" | "mpiexec-pals" | "jsrun" | "jsrun-erf" | "flux";

/** The value of LSF_UNIT_FOR_LIMITS. Where it is `unset`, limits are in KB and reservations in MB. */
export type MemoryUnit = "KB" | "MB" | "GB" | "TB" | "unset";

export interface NodeShape {
  /** Usable physical cores. */
  cores: number;
  /** Hardware threads for each core. */
  threads: number;
  gpus: number;
  gpuModel?: string;
  memoryBytes: number | null;
  /** Its Slurm gives a whole core for each CPU that is asked for, where others give a hardware thread. */
  cpuIsCore?: true;
  /** A known machine's: a job has it to itself, whatever it asks for. */
  isExclusive?: true;
  /** For each GPU, the usable cores (counted from 0) that are nearest to it. */
  gpuCores?: number[][];
}

export interface PilotKind {
  queue: string | null;
  /** `auto` is already worked out. */
  nodes: number;
  timeMs: number;
  min: number;
  max: number;
  idleMs: number;
  gpuModel?: string;
  directives: string[];
}

/** The whole description of a place to run. Every submit keeps its own copy. */
export interface Site {
  name: string;
  scheduler: SchedulerName;
  /** A variant of the scheduler whose options differ: `summit` is LSF with `-nnodes`. */
  dialect: string | null;
  /** On `local`: use the batch allocation that `drover run` was typed in, with all of its nodes. */
  allocation: boolean;
  queue: string | null;
  account: string | null;
  directives: string[];
  setup: string | null;
  /** Whether `setup` is preceded by the login profile. */
  loginShell: boolean;
  /** Bash that makes the scheduler's commands available, on the host where they are run. */
  schedulerSetup?: string;
  /** Templates that name inherited variables only. */
  env: Pairs;
  /** Null: the scheduler's own. */
  launcher: LauncherName | null;
  containerRuntime: string;
  /** Always known on `local` (but for an allocation) and on a site with pilots. */
  node: NodeShape | null;
  /** What a Grid Engine site calls its parallel environments for one node and for several, and two of its resources. */
  smpPe?: string;
  mpiPe?: string;
  memoryResource?: string;
  gpuResource?: string;
  /** What a PBS or Grid Engine site calls the resource that holds a GPU's model. */
  gpuModelResource?: string;
  /** How LSF reads a bare size, and whether it multiplies memory by the slots. */
  memoryUnit?: MemoryUnit;
  memoryPerSlot?: boolean;
  pollMs: number;
  lostAfterMs: number;
  commandTimeoutMs: number;
  maxJobs: number | null;
  /** How many members of one array the scheduler is told to run at once. */
  maxArrayRunning?: number;
  /** In a pilot: how many tasks that span several nodes may share one. */
  maxLaunchesPerNode?: number;
  maxQueueTimeMs: number | null;
  /** Patterns for refusals that only this site gives. */
  submitErrors: { permanent: string[]; wait: string[] };
  pilots: PilotKind[];
  /** Left out for a site that is reached from this machine. */
  ssh?: Remote;
}

export interface Remote {
  /** Login hosts that share a file system, to be tried in order. */
  hosts: string[];
  /** An absolute path on this machine. */
  config: string | null;
  /** The folder over there that stands for the workflow's: absolute, or relative to the home folder. */
  workdir: string;
  /** The path of Node over there, if it is not to be looked for. */
  node: string | null;
}

/** The tasks that one waits for because they write its inputs. */
export function writersOf({ reads = [] }: Task): string[] {
  return [...new Set(reads.flatMap(({ task, input }) => (input === null ? [] : task)))];
}

/** `mesh & setup; obs (for its inputs)` */
export function formatWaits(after: string | null, writers: string[]): string {
  return [after, writers.length > 0 && `${writers.join(", ")} (for its inputs)`].filter(Boolean).join("; ");
}
