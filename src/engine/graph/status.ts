import type { Counts, TaskState } from "../../model/assignment.ts";

export const Status = {
  /** Its condition does not hold yet, or `runahead` keeps it back. */
  Blocked: 0,
  Ready: 1,
  /** Before its `not_before`. */
  Early: 2,
  Held: 3,
  /** Stands for the instances of a task whose files or globs are now due to be read. */
  Unread: 4,
  /** The targets of this `drover run` do not need it. */
  Unwanted: 5,
  /** Its `wait_for` has yet to exit 0. */
  Polling: 6,
  /** A service that no client is ready for. */
  Standby: 7,
  /** Waiting out the delay before a retry. */
  Delayed: 8,
  Queued: 9,
  Running: 10,
  Succeeded: 11,
  Failed: 12,
  Skipped: 13,
  Cancelled: 14,
  /** Left out by `exclude`. */
  Absent: 15,
} as const;
export type Status = (typeof Status)[keyof typeof Status];
export const STATUS_COUNT = 16;

export const WAITING: Status[] = [
  Status.Blocked,
  Status.Ready,
  Status.Early,
  Status.Held,
  Status.Unread,
  Status.Unwanted,
  Status.Polling,
  Status.Standby,
  Status.Delayed,
];
export const UNFINISHED: Status[] = [...WAITING, Status.Queued, Status.Running];

export function isSettled(status: Status): boolean {
  return status >= Status.Succeeded;
}

export function isLive(status: Status): boolean {
  return status === Status.Queued || status === Status.Running;
}

/** Whether it has a result, or one on the way, that a change could outdate. */
export function hasWork(status: Status): boolean {
  return status >= Status.Queued && status <= Status.Failed;
}

/** These follow from the conditions and the flags alone, so they need no events, and a retry undoes them. */
export function isDerived(status: Status): boolean {
  return status < Status.Delayed || status === Status.Skipped;
}

export const Flag = {
  Started: 1,
  Held: 2,
  /** Triggered: it runs whatever its condition says. */
  Forced: 4,
  /** Its `not_before` has passed. */
  Due: 8,
  /** It did not succeed, and `min_success` may yet tolerate that, or does. */
  MaybeTolerated: 16,
  Tolerated: 32,
  /** It has come back into the window, and is as it left. If skipped or absent it stays so, whatever the plan now says. */
  Returned: 64,
  /** Its result may not be what a fresh run would give. Its notes say why. */
  Stale: 128,
  /** It is skipped by `when` or `not_after`, or with a partner that is. */
  OnPurpose: 1 << 8,
  /** For such a one: what it would have waited for is still under way, or has gone wrong. */
  BeforeTurn: 1 << 9,
  NoTurn: 1 << 10,
  /** Its `not_after` has passed; or that no longer counts, since it has run before or was asked for. */
  Expired: 1 << 11,
  NeverExpires: 1 << 12,
  /** It succeeds when its turn comes, without running. */
  InTurn: 1 << 13,
  /** Its `wait_for` has exited 0. */
  Polled: 1 << 14,
  /** A service that a client is ready for, or that none is left to need. */
  Called: 1 << 15,
  Unneeded: 1 << 16,
  /** It has run, and exited with the code of its `expect.skip`. */
  SkippedItself: 1 << 17,
} as const;
export const PURPOSE = Flag.OnPurpose | Flag.BeforeTurn | Flag.NoTurn;
/** What an instance loses with a fresh start. */
export const OF_ONE_START =
  Flag.Started | Flag.Expired | Flag.InTurn | Flag.Polled | Flag.Called | Flag.Unneeded | Flag.SkippedItself;
export const TOLERANCE = Flag.MaybeTolerated | Flag.Tolerated;

export function countIn(counts: number[], statuses: Status[]): number {
  return statuses.reduce<number>((sum, status) => sum + (counts[status] ?? 0), 0);
}

const STATES: TaskState[] = ["queued", "running", "succeeded", "failed", "skipped", "cancelled"];

/** What users are told of a status. An absent instance is never shown. */
export function stateOf(status: Status): TaskState {
  return STATES[status - Status.Queued] ?? "waiting";
}

export function countsOf(byStatus: number[]): Counts {
  const counts: Counts = { waiting: 0, queued: 0, running: 0, succeeded: 0, failed: 0, skipped: 0, cancelled: 0 };
  for (const [status, count] of byStatus.entries())
    if (status !== Status.Absent) counts[stateOf(status as Status)] += count;
  return counts;
}
