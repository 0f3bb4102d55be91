import { type Attempt, agentOf, attemptOf, jobOf, type State } from "../engine/read.ts";
import type { LogSource } from "../model/assignment.ts";
import type { Event } from "../model/events.ts";
import type { AttemptId, InstanceId, JobId } from "../model/ids.ts";
import type { Holding } from "../model/messages.ts";
import type { Site } from "../model/plan.ts";
import type { Usage } from "../model/usage.ts";
import { overAllRanks } from "../model/usage.ts";
import type { Result } from "../model/work.ts";

/** An attempt as users see it. Each start of a requeued job is one of its own. */
export interface Try {
  attempt: AttemptId | null;
  site: string;
  /** The site as it was then; null if nothing was sent. */
  sentTo: Site | null;
  job: JobId | null;
  queuedAt: number;
  startedAt: number | null;
  endedAt: number | null;
  result: Result | null;
  log: LogSource | null;
  holds: Holding[] | null;
  /** Where its own job ran it. */
  hosts: string[] | null;
  usage?: Usage;
}

const REQUEUED: Result = { outcome: "preempted", detail: "the job was requeued" };

/** The try that an attempt is at now. */
export function tryOf(attempt: Attempt): Try {
  const { id, request, site, jobId, queuedAt, start } = attempt;
  return {
    attempt: id,
    site: request.site,
    sentTo: site,
    job: jobId ?? (jobOf(attempt) ?? agentOf(attempt)?.pilot?.job)?.id ?? null,
    queuedAt,
    startedAt: start && (start.nodeAt ?? start.at),
    endedAt: null,
    result: null,
    log: start?.log ?? null,
    holds: start?.holds ?? null,
    hosts: start?.hosts ?? null,
  };
}

export function hostsOf({ holds, hosts }: Try): string[] {
  return holds?.map((holding) => holding.host) ?? hosts ?? [];
}

/** Passes on each try that an event ends, given the state as it was before the event. */
export function endTries(state: State, event: Event, at: number, take: (id: InstanceId, row: Try) => void): void {
  if (event.type === "settled") {
    const attempt = state.attempts.get(event.attempt);
    if (attempt === undefined) return;
    const row = tryOf(attempt);
    row.endedAt = event.at ?? at;
    row.result = event.result;
    row.usage = overAllRanks(event.usage, attempt.request.resources);
    const { log } = row;
    if (log?.agent) row.log = { agent: log.agent, file: log.file, from: log.from, to: event.logTo };
    take(attempt.instance, row);
  } else if (event.type === "job-started") {
    const job = state.job(event.job);
    const attempt = attemptOf(job);
    if (!job || !attempt || state.attempts.get(attempt.id) !== attempt) return;
    for (let start = Math.max(1, job.start); start < event.start; start++) {
      const unseen = start > job.start && { startedAt: at, log: { ...event.job, start } };
      const queuedAt = start > Math.max(1, job.start) ? at : attempt.queuedAt;
      take(attempt.instance, { ...tryOf(attempt), ...unseen, queuedAt, endedAt: at, result: REQUEUED });
    }
  } else if (event.type === "refused") {
    const { site, result } = event;
    const unsent = { attempt: null, sentTo: null, job: null, startedAt: null, log: null, holds: null, hosts: null };
    for (const { instances, index } of state.graph.places(event.instances))
      take(instances.space.id(index), { ...unsent, site, queuedAt: at, endedAt: at, result });
  }
}
