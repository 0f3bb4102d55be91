import type { Event, JobRef } from "../../model/events.ts";
import { type Cluster, isAlive, type Sighting } from "../../model/sightings.ts";
import { formatDuration } from "../../model/units.ts";
import { endJob } from "../attempts/ending.ts";
import { HURRIED_LISTINGS, LISTINGS_TO_BELIEVE, REQUEUE_MS } from "../core/limits.ts";
import type { Step } from "../core/step.ts";
import { attemptOf, endingOf, type Job } from "../state/state.ts";
import { clusterWatch, jobWatch } from "./watches.ts";

// What a listing, or a look at the claims, says of one job.

const NONE: readonly Sighting[] = [];

export function refOf(job: Job): JobRef {
  return { token: job.submission.token, index: job.index };
}

/** Among copies of one job, only the holder of the claim counts. */
export function sightingOf(step: Step, job: Job): Sighting | null {
  const { sightings, evidence } = jobWatch(step, job);
  if (evidence?.holder) return sightings?.find(({ id }) => id === evidence.holder) ?? null;
  return sightings?.find(isAlive) ?? sightings?.[0] ?? null;
}

/** The copies that a listing showed alive and that should be killed. */
export function unwantedCopies(step: Step, job: Job): readonly Sighting[] {
  const { sightings, evidence } = jobWatch(step, job);
  const isDoomed = endingOf(job) !== null || evidence?.sealed;
  if (sightings === null || !(isDoomed || evidence?.holder)) return NONE;
  return sightings.filter((each) => isAlive(each) && (isDoomed || each.id !== evidence?.holder));
}

/** Takes in what a good listing showed of one job. Returns whether its own records must be read. */
export function sight(
  step: Step,
  job: Job,
  sightings: Sighting[],
  seen: Map<string, Event & { type: "job-seen" }>,
): boolean {
  const watch = jobWatch(step, job);
  const cluster = clusterWatch(step, job.submission.cluster.key);
  // The old list is kept where it says the same, for new ones by the thousand keep the garbage collector busy.
  if (!sayTheSame(sightings, watch.sightings)) watch.sightings = sightings;
  const sighting = sightingOf(step, job);
  watch.absences = sighting ? 0 : watch.absences + 1;
  watch.wasGone = sighting === null && (watch.wasGone || !endingOf(job));
  if (sighting === null || !isAlive(sighting)) {
    watch.lastEnd = sighting ?? (watch.isEndInDoubt && !endingOf(job) ? null : watch.lastEnd);
    watch.quietFrom ??= cluster.goodMs;
    watch.isEndInDoubt = sighting?.phase === "cancelled" && cluster.goodMs - watch.quietFrom < REQUEUE_MS;
    if (sighting?.phase === "cancelled") showCancel(job, sighting, seen);
    return true;
  }
  watch.lastEnd = null;
  watch.quietFrom = null;
  watch.isGivenUp ||= watch.evidence?.sealed === true;
  const { id, phase, reason } = sighting;
  // A listing that began before the start was noticed may be older than the start.
  watch.perhapsRequeued = phase === "queued" && cluster.listed <= watch.startedAtListing ? id : undefined;
  if (watch.perhapsRequeued === undefined && (id !== job.id || phase !== job.phase || reason !== job.reason)) {
    const { token } = job.submission;
    const key = `${token} ${phase} ${reason}`;
    const event = seen.get(key) ?? { type: "job-seen", token, jobs: [], phase, reason };
    event.jobs.push([job.index, id]);
    seen.set(key, event);
  }
  watchQueueing(step, job, sighting);
  // A second copy, or one that waits although the job has started, may be a duplicate.
  return !watch.evidence?.holder && (sightings.length > 1 || (job.start > 0 && phase === "queued"));
}

/** Someone else's cancel is not believed at once, but the job must not be shown as running meanwhile. */
function showCancel(job: Job, { id, reason }: Sighting, seen: Map<string, Event & { type: "job-seen" }>): void {
  if (endingOf(job) || job.start === 0 || job.phase === "queued" || job.reason === reason) return;
  const { token } = job.submission;
  const key = `${token} cancelled ${reason}`;
  const event = seen.get(key) ?? { type: "job-seen", token, jobs: [], phase: "other", reason, cancelled: true };
  event.jobs.push([job.index, id]);
  seen.set(key, event);
}

function sayTheSame(sightings: Sighting[], old: Sighting[] | null): boolean {
  const [one, other] = [sightings[0], old?.[0]];
  if (sightings.length !== 1 || old?.length !== 1) return false;
  if (one !== other)
    for (const key in one) if (one[key as keyof Sighting] !== other?.[key as keyof Sighting]) return false;
  return true;
}

function watchQueueing(step: Step, job: Job, { phase, reason, hopeless }: Sighting): void {
  const watch = jobWatch(step, job);
  const { site, cluster } = job.submission;
  watch.hopeless = hopeless ? watch.hopeless + 1 : 0;
  watch.queuedAt =
    phase === "queued"
      ? (watch.queuedAt ?? step.monotonicOf(job.phase === "queued" ? job.since : step.now.wall))
      : null;
  if (watch.hopeless >= LISTINGS_TO_BELIEVE) {
    endJob(step, job, { outcome: "rejected", detail: `the job can never start: ${reason}` });
  } else if (hopeless) {
    hurry(step, cluster, 1);
  } else if (
    watch.queuedAt !== null &&
    step.now.monotonic - watch.queuedAt > (site.maxQueueTimeMs ?? Number.POSITIVE_INFINITY)
  ) {
    const limit = formatDuration(site.maxQueueTimeMs ?? 0);
    endJob(step, job, {
      outcome: "rejected",
      detail: `the job waited longer than max_queue_time (${limit}): ${reason}`,
    });
  }
}

export function hurry(step: Step, cluster: Cluster, listings: number): void {
  const watch = clusterWatch(step, cluster.key);
  watch.hurry = Math.max(watch.hurry, listings);
}

/** Takes in a start and, perhaps, its exit, from a scan or from the record. */
export function noteStart(step: Step, job: Job, start: number, exited: boolean): void {
  const watch = jobWatch(step, job);
  const { cluster } = job.submission;
  if (start > job.start) {
    const endedBefore = job.start > 0;
    if (!job.submission.confirmed) step.note(job.submission.site.name, "submit", null);
    step.emit({ type: "job-started", job: refOf(job), start });
    watch.queuedAt = null;
    watch.perhapsRequeued = undefined;
    watch.startedAtListing = clusterWatch(step, cluster.key).begun;
    // What the scheduler said of an earlier start says nothing of this one.
    if (endedBefore) watch.lastEnd = null;
    const place = attemptOf(job)?.place;
    if (
      place &&
      place.instances.spentBy(place.index).interruptions > place.instances.taskAt(place.index).retries.interruptions
    ) {
      endJob(step, job, { outcome: "preempted", detail: "requeued too often" });
    }
  }
  if (exited && start === job.start && watch.exitedStart !== start) {
    watch.exitedStart = start;
    hurry(step, cluster, HURRIED_LISTINGS);
  }
}

/** Its latest start has exited, though the scheduler may not show that yet. */
export function hasExited(step: Step, job: Job): boolean {
  return jobWatch(step, job).exitedStart === job.start;
}

export function isListedAsOver(step: Step, job: Job): boolean {
  return jobWatch(step, job).lastEnd !== null;
}
