import type { Counts } from "../model/assignment.ts";
import type { JobRow } from "../views/accounting/jobs.ts";
import type { Report } from "../views/accounting/report.ts";
import type { Series } from "../views/accounting/series.ts";
import type { RunSummary } from "../views/overview.ts";
import type { RunState, TaskStatus } from "../views/status.ts";

// What the server and the page agree on. `openapi.ts` describes the same to everyone else.

export type { Cells } from "../views/cells.ts";
export { CAPITALS, LETTERS, NO_INSTANCE } from "../views/letters.ts";
export type { AllocationSummary, NodeSummary, SiteSummary, TaskSummary } from "../views/overview.ts";

export const ACTIONS = ["cancel", "retry", "hold", "release", "rerun", "skip", "reload", "continue"] as const;
export type Action = (typeof ACTIONS)[number];

export interface RunEntry {
  id: string;
  name: string;
  dir: string;
  state: RunState;
  counts: Counts;
  startedAt: string;
  updatedAt: string;
  held: number;
  isHeld: boolean;
  cancel: CancelStatus["state"] | null;
}

export interface Doomed {
  /** An instance's id, or `pilot`. */
  task: string;
  job: string | null;
  gone: boolean;
  reason: string;
}

export interface CancelStatus {
  state: "working" | "confirmed" | "unconfirmed";
  /** The tasks that it is about; none for the whole run. */
  targets: string[];
  since: string;
  /** Why it is not getting anywhere. */
  problems: string[];
  left: number;
  gone: number;
  /** Those that are left come first. */
  jobs: Doomed[];
}

export interface Overview extends RunSummary {
  dir: string;
  cancel: CancelStatus | null;
  events: { at: string; message: string }[];
}

export interface Instances {
  total: number;
  instances: TaskStatus[];
}

export interface Accounting {
  report: Report;
  series: Series;
}

export interface Answer {
  done: boolean;
  count: number | null;
  /** Of those, how many a cancel did end, or a hold keeps from starting. */
  affected: number | null;
  problem: string | null;
}

/** What reading the workflow's file again would do. */
export interface Changes {
  file: string | null;
  hasChanged: boolean;
  /** What would run again. */
  lines: string[];
  /** Why it cannot be read. */
  problem: string | null;
}

export interface Jobs {
  total: number;
  jobs: JobRow[];
}
