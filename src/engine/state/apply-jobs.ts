import type { Event, Submitting } from "../../model/events.ts";
import { clusterOf } from "../../model/sightings.ts";
import { Status } from "../graph/status.ts";
import { markStarted, openAttempts, spend } from "./apply-attempts.ts";
import { type Attempt, attemptOf, type Job, type State, type Submission } from "./state.ts";

type JobEvent = Event & {
  type: "submitting" | "submitted" | "job-seen" | "job-started" | "pilot-ending" | "job-ended" | "closed" | "swept";
};

export function applyToJobs(state: State, event: JobEvent, at: number): void {
  if (event.type === "submitting") {
    open(state, event, at);
    return;
  }
  if (event.type === "swept") {
    // A damaged journal may have lost the end of a submit, which must then be looked for again.
    if (![...state.submissions.values()].some(({ cluster }) => cluster.key === event.cluster))
      state.clusters.delete(event.cluster);
    return;
  }
  const submission = state.submissions.get("job" in event ? event.job.token : event.token);
  if (submission === undefined) return;
  switch (event.type) {
    case "submitted":
      submission.confirmed = true;
      submission.cluster = clusterOf(submission.site, event.cluster ?? submission.cluster.name);
      state.clusters.set(submission.cluster.key, submission.cluster);
      for (const job of submission.jobs.values()) job.id ??= event.jobs[job.index] ?? null;
      break;
    case "job-seen":
      submission.confirmed = true;
      for (const [index, id] of event.jobs) {
        const job = submission.jobs.get(index);
        if (job) see(state, Object.assign(job, { id }), event, at);
      }
      break;
    case "job-started": {
      const job = submission.jobs.get(event.job.index);
      if (job) start(state, job, event.start, at);
      break;
    }
    case "pilot-ending":
      for (const job of submission.jobs.values()) if (job.kind === "pilot") job.ending ??= event.result;
      break;
    case "job-ended": {
      const attempt = attemptOf(submission.jobs.get(event.job.index));
      if (attempt) attempt.jobId = event.id;
      if (attempt?.start)
        Object.assign(attempt.start, {
          nodeAt: event.startedAt,
          hosts: event.hosts ?? (event.host === undefined ? undefined : [event.host]),
        });
      submission.jobs.delete(event.job.index);
      break;
    }
    case "closed":
      state.submissions.delete(event.token);
      break;
  }
}

function open(state: State, { token, name, site, cluster, load }: Submitting, at: number): void {
  const submission: Submission = {
    token,
    name,
    site,
    cluster: clusterOf(site, cluster),
    isPilot: load.pilot !== undefined,
    at,
    size: load.batch?.instances.length ?? 1,
    confirmed: false,
    jobs: new Map(),
  };
  const queued = { submission, id: null, phase: "queued", reason: "", since: at, start: 0 } as const;
  if (load.batch) {
    const attempts = openAttempts(state, load.batch, site, (index) => ({ kind: "job", submission, index }), at);
    for (const [index, attempt] of attempts.entries())
      submission.jobs.set(index, { kind: "task", ...queued, index, attempt });
  } else {
    const unused = { ending: null, agentStart: 0, hasJoined: false, left: null, agent: null };
    submission.jobs.set(0, { kind: "pilot", ...queued, index: 0, order: load.pilot, ...unused });
  }
  state.submissions.set(token, submission);
  state.clusters.set(submission.cluster.key, submission.cluster);
}

/** After damage to the journal a job can outlast its attempt, and must then leave the instance alone. */
function openAttemptOf(state: State, job: Job): Attempt | null {
  const attempt = attemptOf(job);
  return attempt && state.attempts.get(attempt.id) === attempt ? attempt : null;
}

function see(state: State, job: Job, { phase, reason }: Event & { type: "job-seen" }, at: number): void {
  if (job.phase !== phase) job.since = at;
  job.phase = phase;
  job.reason = reason;
  const attempt = openAttemptOf(state, job);
  if (attempt?.place && !attempt.outdated && phase !== "other") {
    state.graph.set(attempt.place, phase === "running" ? Status.Running : Status.Queued, at);
  }
}

function start(state: State, job: Job, number: number, at: number): void {
  const attempt = openAttemptOf(state, job);
  const restarts = number - Math.max(1, job.start);
  if (attempt?.place && !attempt.outdated && restarts > 0) spend(attempt.place, "interruptions", restarts);
  const log = { token: job.submission.token, index: job.index, start: number };
  if (attempt && restarts > 0) attempt.queuedAt = at;
  if (attempt) markStarted(state, attempt, { at, nodeAt: undefined, log, holds: null });
  if (job.kind === "pilot") job.left = null;
  Object.assign(job, { start: number, phase: "running", reason: "", since: at });
  job.submission.confirmed = true;
}
