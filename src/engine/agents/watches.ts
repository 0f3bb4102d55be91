import type { Result } from "../../model/work.ts";
import { LONG_AGO, remembered, watches } from "../core/memory.ts";
import type { Lane } from "../graph/lane.ts";
import type { Agent, Attempt, Job } from "../state/state.ts";

class AgentWatch {
  /** Its folder is being made, or its reports read. */
  busy = false;
  readAt = LONG_AGO;
  /** Asked for attention. */
  wantsRead = false;
  /** Whether the orders of earlier controllers have been repeated. */
  briefed = false;
  orderAfter = LONG_AGO;
  orderedAt = LONG_AGO;
  /** Opened by this controller, and whether that failed. */
  ours = false;
  unopened = false;
  lease: string | null = null;
  wasTaken = false;
  /** Time across successful reads with no sign of life. */
  quietMs = 0;
  lastGoodRead: number | null = null;
  /** Why it is to be revoked, and what that makes of its running attempts. */
  revoking: { force: boolean; result: Result } | null = null;
  /** After a revocation: when it must have noticed. */
  closeAt: number | null = null;
  /** On our own clock, when its time is up. */
  deadline: number | null = null;
  /** When its latest attempts ended, and how many; and the sum of those. */
  readonly ends: [at: number, count: number][] = [];
  pace = 0;
  readonly told = new WeakSet<Attempt>();
  readonly recalled = new WeakSet<Attempt>();
  /** Lanes whose work it gave back unasked, or that can never fit it. */
  readonly declined = new WeakSet<Lane>();
  /** Why its last orders could not be made ready, on a host that answered. */
  unprepared: string | null = null;
  unpreparedSince: number | null = null;
  /** On our own clock, since when its reports have stopped at a bad line. */
  stuckSince: number | null = null;
  toldToLeave = false;
  toldToStayAt = LONG_AGO;
}

class SiteWatch {
  /** When an agent may be opened again, after one could not be. */
  openAfter = LONG_AGO;
}

export const agentWatch = watches(() => new WeakMap<Agent, AgentWatch>(), AgentWatch);
export const openingWatch = watches(() => new Map<string, SiteWatch>(), SiteWatch);
/** The pilots that have been counted as a false start. */
export const falselyStarted = remembered(() => new WeakSet<Job>());
