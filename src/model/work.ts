import type { AttemptId, InstanceId } from "./ids.ts";
import type { BatchScript, Checkpoint, Pairs } from "./plan.ts";
import type { Resources } from "./request.ts";
import type { Template } from "./template.ts";

/** All that a job or an agent needs to run some instances of one task. */
export interface Work {
  task: string;
  run: string;
  setup: string | null;
  workflowDir: string;
  vars: Pairs;
  resources: Resources;
  checkpoint: Checkpoint | null;
  script?: BatchScript;
  service?: true;
  members: Member[];
}

export interface Member {
  attempt: AttemptId;
  instance: InstanceId;
  /** Absolute; created if it is missing. */
  cwd: string;
  container: string | null;
  /** The names that are left in these are inherited variables. */
  env: [name: string, value: Template][];
  params: Pairs;
  /** `DROVER_ATTEMPT` */
  number: number;
  /** `DROVER_RESTART` */
  restarts: number;
}

/** The attempts that were left out of some work, because a file of theirs cannot be sent. */
export type FileFaults = [attempt: AttemptId, message: string][];

export type Outcome =
  | "success"
  | "exit"
  | "signal"
  | "timeout"
  | "memory"
  | "check"
  | "rejected"
  | "preempted"
  | "lost"
  | "cancelled"
  | "skipped";

/** Starts the last line of stderr when a `setup` has failed, which tells that apart from a failed task. */
export const SETUP_FAILED = "drover: setup failed: ";

/** Likewise, when a file that the task names is missing or left over. */
export const CHECK_FAILED = "drover: check failed: ";

/** Comes before the names of processes, on the last line of stderr of a task that succeeded and left them behind. */
export const CUT_OFF = "drover: killed what still ran in the background: ";

/** Likewise before the names that a task wrote to `$DROVER_EMIT`, and does not have under `emits`. */
export const STRAY_EMIT = "drover: passed over what is not under emits: ";

export function cutOffIn(stderr: string): Pick<Result, "detail"> {
  const at = stderr.lastIndexOf(CUT_OFF);
  return at < 0 ? {} : { detail: stderr.slice(at).split("\n", 1)[0] };
}

export function hasCutOff({ outcome, detail }: Result): boolean {
  return outcome === "success" && detail?.startsWith(CUT_OFF) === true;
}

export function isOwnFailure(lastLine: string): boolean {
  return lastLine.startsWith(SETUP_FAILED) || lastLine.startsWith(CHECK_FAILED);
}

/** How an attempt ended. */
export interface Result {
  outcome: Outcome;
  exitCode?: number;
  /** Without `SIG`: `KILL`. */
  signal?: string;
  /** What the outcome alone does not say, such as the scheduler's own words. */
  detail?: string;
  metrics?: Measurement[];
  /** The last value of each name that it emitted with one. */
  values?: Pairs;
}

export interface Measurement {
  name: string;
  /** Null if nothing matched. */
  value: number | null;
  unit: string | null;
  reference: number | null;
  /** The least and the most that pass. */
  lower: number | null;
  upper: number | null;
  passed: boolean;
  /** Under `reference: history`: the passes that the reference is made of, oldest first. */
  history?: number[];
}

/** The cores and GPUs that one rank holds. */
export interface Slot {
  /** The node's position in its allocation, from 0. */
  node: number;
  /** Positions among the node's usable cores. */
  cores: number[];
  /** Positions in the node's list of GPUs. */
  gpus: number[];
}

/** What has been found of an attempt that exited 0. */
export interface Examined {
  result: Result;
  /** Of its inputs. */
  fingerprint?: string;
  /** If some of its outputs are globs: how many files each output stands for. */
  matches?: number[];
}
