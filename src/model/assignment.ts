import type { Expect, Metric } from "./checks.ts";
import type { JobRef } from "./events.ts";
import type { AgentId } from "./ids.ts";
import type { LogPlace } from "./messages.ts";
import type { TaskFiles } from "./plan.ts";
import type { Member, Work } from "./work.ts";

export type TaskState = "waiting" | "queued" | "running" | "succeeded" | "failed" | "skipped" | "cancelled";
export type Counts = Record<TaskState, number>;

/** An instance that another waits for. The file that `DROVER_UPSTREAM` names has its whole `ResultRow`. */
export interface Upstream {
  id: string;
  name: string;
  params: Record<string, string>;
  state: TaskState;
}

/** A row of `drover results`. What is not known is null. */
export interface ResultRow extends Upstream {
  metrics: Record<string, number>;
  values: Record<string, string>;
  site: string | null;
  hosts: string[] | null;
  started: string | null;
  seconds: number | null;
  cpuSeconds: number | null;
  peakBytes: number | null;
}

/** `Work` as the engine gives it out: its paths are as written, for the folders of its site are not the engine's business. */
export interface Assignment extends Omit<Work, "members"> {
  attempts: AssignedAttempt[];
  /** The streams on which patterns will be tried. */
  searched: ("out" | "err")[];
  emits?: true;
  /** The exit codes that are a success, if not just 0. */
  goodExits?: number[];
}

export interface FilledFiles extends TaskFiles {
  /** For the inputs and outputs that are globs, unless they exist as they are written. */
  globs?: [path: string, patterns: string[]][];
}

export interface AssignedAttempt extends Member {
  /** Relative to the workflow's folder, unless it is absolute. */
  cwd: string;
  files?: FilledFiles;
  upstream?: Upstream[];
}

/** Where an attempt's output is. */
export type LogSource = (JobRef & { start: number; agent?: undefined }) | (LogPlace & { agent: AgentId });

/** What stands between an attempt's exit and its success. */
export interface Checklist extends Pick<AssignedAttempt, "cwd" | "files"> {
  expect: Expect<string>;
  /** For a reference from `history`, whoever examines the attempt puts its passes there. */
  metrics: (Omit<Metric<string>, "references"> & { reference: number | null; history?: number[] })[];
}
