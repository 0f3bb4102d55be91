import { attemptOf, type Job, jobOf, type State } from "../engine/read.ts";
import type { Event } from "../model/events.ts";

/** Something that a cancel must see gone: an attempt, a pilot, or a submit that had no clear answer. */
export interface Survivor {
  key: string;
  task: string;
  job: Job | null;
  /** Where it is, if it has no job. */
  site: string | null;
}

/** What a cancel, whoever asked for it, has yet to see gone. */
export function survivorsOf(state: State): Map<string, Survivor> {
  const survivors = new Map<string, Survivor>();
  const add = (key: string, task: string, job: Job | null, site: string | null = null): void =>
    void survivors.set(key, { key, task, job, site });
  for (const attempt of state.ending) {
    // An attempt is also ended when it overruns or straggles, which is nobody's cancel.
    if (state.cancelling || attempt.ending?.outcome === "cancelled")
      add(String(attempt.id), attempt.instance, jobOf(attempt), attempt.site.name);
  }
  for (const { token, name, confirmed, jobs } of state.cancelling ? state.submissions.values() : []) {
    if (!confirmed && jobs.size === 0) add(token, name, null);
    for (const job of jobs.values())
      add(job.kind === "task" ? String(job.attempt.id) : token, attemptOf(job)?.instance ?? "pilot", job);
  }
  return survivors;
}

export interface LastCancel {
  /** Rises whenever an earlier cancel stops being news: work starts again, or another cancel begins. */
  number: number;
  since: number | null;
  /** It is of the whole run. */
  isWhole?: boolean;
  /** By `Survivor.key`. */
  doomed: Map<string, { task: string; job: string | null }>;
  /** What the last event dooms has not been noted yet. */
  isDooming: boolean;
}

export function noCancel(): LastCancel {
  return { number: 0, since: null, doomed: new Map(), isDooming: false };
}

/** Takes an event in, given the state as it was before it. */
export function noteCancel(cancel: LastCancel, state: State, event: Event, at: number): void {
  if (cancel.isDooming)
    for (const { key, task, job } of survivorsOf(state).values())
      cancel.doomed.set(key, { task, job: job?.id ?? null });
  cancel.isDooming = event.type === "cancelling" || (event.type === "ending" && event.result.outcome === "cancelled");
  const isAnother = cancel.isDooming && state.cancelling === null && state.ending.size === 0;
  if (isAnother || event.type === "resumed" || event.type === "reset") {
    cancel.number++;
    cancel.since = null;
    cancel.isWhole = false;
    cancel.doomed.clear();
  }
  if (cancel.isDooming) cancel.since ??= at;
  if (event.type === "cancelling") cancel.isWhole = true;
}
