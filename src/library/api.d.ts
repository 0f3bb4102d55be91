import type { Task, Workflow } from "./workflow.d.ts";

/** Returns the workflow as it is, checked by the compiler: `export default defineWorkflow({ tasks: ... })`. */
export declare function defineWorkflow(workflow: Workflow): Workflow;

/**
 * Starts a workflow, given as an object or a file, or continues its run as `drover run` would. This process is the
 * run's controller until the run ends or is stopped.
 *
 *     const run = await start({ tasks: { hello: { run: "echo hello" } } });
 *     const { state } = await run.wait();
 */
export declare function start(workflow: Workflow | string, options?: StartOptions): Promise<Run>;

/** Opens the run in a folder such as `.drover/NAME`, whether or not it has a controller. */
export declare function attach(dir: string): Promise<Run>;

/** Something that the caller can mend. The message says where, and how. */
export declare class InputError extends Error {}

/** From `start`: a live controller already holds the run. `attach` to `dir` instead. */
export declare class RunHeld extends Error {
  private constructor();
  readonly dir: string;
}

export interface StartOptions {
  /** The run's folder. By default `.drover/NAME` in the workflow's folder. */
  dir?: string | undefined;
  /** The folder of a workflow that is given as an object, where its paths start. By default the current one. */
  workflowDir?: string | undefined;
  /** Keeps the run from ending until `wait` is called, so that there is time to `add` tasks. */
  keepOpen?: boolean | undefined;
  /** Cancels the run when it aborts. */
  signal?: AbortSignal | undefined;
  /** As `--set`, and likewise remembered. */
  set?: Readonly<Record<string, string | number | boolean>> | undefined;
  /** As `--site`, and likewise remembered. */
  site?: string | undefined;
  /** As `-j`: the cores to use on this machine. */
  cores?: number | undefined;
  fresh?: boolean | undefined;
  failFast?: boolean | undefined;
  /** What becomes of results that a change to the workflow makes stale. */
  changed?: "rerun" | "keep" | undefined;
}

/** A target is a task's name, an instance's id, a glob or `fit[file=a.h5]`. None means the whole run. */
export interface Run {
  readonly dir: string;
  status(): Promise<RunStatus>;
  /** Instances as they are now. With no target, the old cycles of an open range are left out. */
  tasks(...targets: string[]): Promise<TaskResult[]>;
  /** The rows of `drover results`. */
  results(...targets: string[]): Promise<ResultRow[]>;
  /** All that has happened and then all that happens, until the run has no controller or `signal` aborts. */
  events(options?: { signal?: AbortSignal | undefined }): AsyncIterable<RunEvent>;
  /**
   * Adds tasks by name, and gives their instances once all have ended, in whatever way. Adding the same task again
   * runs nothing and gives the same results, after a crash too. Rejects if the controller leaves before then.
   */
  add(tasks: Readonly<Record<string, Task>>): Promise<TaskResult[]>;
  /** This and the next five do what the commands of their names do, and give the number of instances touched. */
  hold(...targets: string[]): Promise<number>;
  release(...targets: string[]): Promise<number>;
  trigger(...targets: string[]): Promise<number>;
  retry(targets?: string | string[], options?: RetryOptions): Promise<number>;
  mark(target: string, result: Mark, options?: MarkOptions): Promise<number>;
  rerun(targets: string | string[], options?: RerunOptions): Promise<number>;
  /** Resolves once the jobs are seen to be gone, and rejects if five minutes were not enough for that. */
  cancel(...targets: string[]): Promise<void>;
  /** Ends the controller, and leaves the jobs running. */
  stop(): Promise<void>;
  /** Lets a run that was kept open end, and resolves once it has no controller. A failed run is no error. */
  wait(): Promise<RunStatus>;
}

export interface RetryOptions {
  /** Tolerated and handled failures too. */
  all?: boolean | undefined;
}

export type Mark = "succeeded" | "failed" | "up-to-date";

export interface MarkOptions {
  /** It counts as succeeded when its turn comes, without running. */
  inTurn?: boolean | undefined;
}

export interface RerunOptions {
  /** Keeps all that follows, marked as stale. */
  only?: boolean | undefined;
  /** Also repeats what follows through an offset, or in later passes. */
  onward?: boolean | undefined;
  /** Only the results that are stale; with no target, all of them. */
  stale?: boolean | undefined;
}

export type TaskState = "waiting" | "queued" | "running" | "succeeded" | "failed" | "skipped" | "cancelled";

export interface RunStatus {
  name: string;
  state: "running" | "stopped" | "cancelling" | "succeeded" | "failed" | "cancelled";
  counts: Record<TaskState, number>;
}

/** What is not known is null. */
export interface ResultRow {
  /** Such as `solve/7`. */
  id: string;
  name: string;
  params: Record<string, string>;
  state: TaskState;
  /** The metrics for which a number was found. */
  metrics: Record<string, number>;
  /** The `name=value` lines that it has written to `$DROVER_EMIT`. */
  values: Record<string, string>;
  site: string | null;
  hosts: string[] | null;
  /** In ISO 8601. */
  started: string | null;
  seconds: number | null;
  cpuSeconds: number | null;
  peakBytes: number | null;
}

export interface TaskResult extends ResultRow {
  /** Why it is in that state, for people to read. */
  reason: string;
  /** Why its result may not be what a fresh run would give; null if it is up to date. */
  stale: string | null;
  held: boolean;
  /** It has failed, and that does not fail the run. */
  handled: boolean;
  description: string | null;
  /** The names that it has written to `$DROVER_EMIT`. */
  emitted: string[];
  /** Of its last attempt, as are the rest. */
  exitCode: number | null;
  /** Such as `success`, `exit`, `timeout` or `memory`. */
  outcome: string | null;
  stdout(): Promise<string>;
  stderr(): Promise<string>;
}

export interface RunEvent {
  time: Date;
  /** As in `drover events --json`: `submitted`, `settled`, `ended` and others. Later versions may add more. */
  type: string;
  /** The ids of the instances that it is about. */
  tasks: string[];
  /** For people to read. */
  message: string;
}
