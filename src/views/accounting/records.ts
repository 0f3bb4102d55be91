import type { AttemptId, InstanceId, JobId } from "../../model/ids.ts";
import type { Request } from "../../model/request.ts";
import type { Usage } from "../../model/usage.ts";
import type { Result } from "../../model/work.ts";

export interface Size {
  cores: number;
  gpus: number;
}

/** So much of one node. */
export interface Share extends Size {
  host: string;
}

/** One start of a job or a pilot, or the life of an agent on `local`. Times are in milliseconds. */
export interface Allocation extends Size {
  kind: "job" | "pilot" | "local";
  site: string;
  queue: string | null;
  job: JobId | null;
  /** Which start of its job this is, from 1. */
  start: number;
  /** Known once an agent has joined. */
  nodes: Share[];
  bookings: Booking[];
  /** Whether the scheduler may have given more than its size says. */
  mayBeLarger?: boolean;
  /** The time that its job has asked for. */
  limitMs?: number | null;
  /** How a pilot has ended, in words. */
  fate?: string;

  // By the controller's clock.
  queuedAt: number;
  heardAt: number;
  goneAt: number | null;
  /** When it was listed as COMPLETING. Slurm has stopped charging by then, though the processes may need longer to end. */
  completingAt: number | null;
  /** The last news before a controller went away, if nothing has been heard of it since. */
  silentAt: number | null;

  // By its own clock.
  from: number | null;
  joinedAt: number | null;
  leftAt: number | null;
  to: number | null;
  /** The least by which the controller's clock was ahead when it heard of something. */
  leastLagMs: number;
  /** By how much its clock has jumped since `from`; null if it never did. Its times are kept as if it had not. */
  jumpedMs: number | null;
  hasLostReports: boolean;
}

/** One start of an attempt, with what it held. */
export interface Booking extends Size {
  attempt: AttemptId;
  instance: InstanceId;
  request: Request;
  /** Empty for a job of its own. */
  shares: Share[];
  /** Where a job of its own ran. */
  hosts?: string[];
  /** Null while it runs, or is being checked. */
  result: Result | null;
  usage: Usage | undefined;

  // By the controller's clock.
  queuedAt: number;
  settledAt: number | null;

  // By its allocation's clock; null for a job of its own, which lasts as long as that.
  /** When the last of its cores had come free. */
  freeAt: number | null;
  from: number | null;
  to: number | null;
}

export function newAllocation(
  known: Pick<
    Allocation,
    "kind" | "site" | "queue" | "job" | "start" | "queuedAt" | "heardAt" | "mayBeLarger" | "limitMs" | keyof Size
  >,
): Allocation {
  return {
    ...known,
    nodes: [],
    bookings: [],
    goneAt: null,
    completingAt: null,
    silentAt: null,
    from: null,
    joinedAt: null,
    leftAt: null,
    to: null,
    jumpedMs: null,
    hasLostReports: false,
    leastLagMs: Number.POSITIVE_INFINITY,
  };
}

export function totalOf(sizes: Size[]): Size {
  const total = { cores: 0, gpus: 0 };
  for (const { cores, gpus } of sizes) {
    total.cores += cores;
    total.gpus += gpus;
  }
  return total;
}
