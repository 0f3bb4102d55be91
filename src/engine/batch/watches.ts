import type { JobId } from "../../model/ids.ts";
import type { Evidence } from "../../model/records.ts";
import type { Refusal, Sighting } from "../../model/sightings.ts";
import { LARGEST_ARRAY } from "../core/limits.ts";
import { LONG_AGO, watches } from "../core/memory.ts";
import type { Job, Submission } from "../state/state.ts";

class ClusterWatch {
  /** A listing and the inspections that follow from it make one round; rounds do not overlap. */
  busy: "list" | "inspect" | null = null;
  /** Counts the listings that have begun, so that "began after" needs no clock. */
  begun = 0;
  begunAt = LONG_AGO;
  /** The number of the last good one. */
  listed = 0;
  failures = 0;
  failedAt = LONG_AGO;
  hasFailed = false;
  /** No submit can have made a job on it since it was last seen to be free of our jobs. */
  isUntouched = false;
  /** The clock of the loss timers. It advances only from one good listing to the next. */
  goodMs = 0;
  lastGood: { monotonic: number; wall: number } | null = null;
  hurry = 0;
  /** Jobs of this run that the last good listing showed alive and that should not be. Null before the first. */
  unwanted: Sighting[] | null = null;
  /** The last good listing, and the one before it. */
  sightings: [Sighting[], Sighting[]] = [[], []];
  /** The jobs that the kill in flight is meant for. */
  killing: Job[] | null = null;
  scanning = false;
  scannedAt = LONG_AGO;
  historyAfter = LONG_AGO;
  askedHistory = false;
  sealAfter = LONG_AGO;
}

class SubmissionWatch {
  inFlight = false;
  /** Sent by this controller. */
  isOurs = false;
  /** Only listings numbered above this began after the submit had returned. */
  answeredAt = 0;
  refusal: { refusal: Refusal; message: string; final: boolean } | null = null;
  /** The cluster's `goodMs` at the first good listing after the submit. */
  doubtedFrom: number | null = null;
  /** The cluster's count of failed listings when it was last killed by name. */
  killedAtFailure = -1;
}

class JobWatch {
  /** What the last good listing showed; null if no listing has covered the job yet. */
  sightings: Sighting[] | null = null;
  /** The last word that it had ended, from a listing or from accounting; it outlasts the job's place in the listing. */
  lastEnd: Sighting | null = null;
  /** It was listed as cancelled, too briefly to rule out a requeue. That word does not outlast the listing. */
  isEndInDoubt = false;
  /** A kill that was meant for it has been accepted. */
  isKilled = false;
  /** It left the listings while we still wanted it to run. */
  wasGone = false;
  /** It was listed alive after it had been sealed. */
  isGivenUp = false;
  absences = 0;
  hopeless = 0;
  /** The cluster's `goodMs` when the job was first neither listed alive nor showing signs of life. */
  quietFrom: number | null = null;
  evidence: Evidence | null = null;
  /** The last start that was seen to have exited. */
  exitedStart: number | null = null;
  /** On our own clock, when the job began to wait in the queue. */
  queuedAt: number | null = null;
  /** How many listings had begun when its latest start was noticed. */
  startedAtListing = 0;
  /** The copy that was last listed as queued, if that listing may be older than the start. */
  perhapsRequeued: JobId | undefined;
  /** For a pilot: listings in a row that showed it running with no agent, and `goodMs` at the first. */
  emptyListings = 0;
  emptyFrom = 0;
  /** For a pilot: listings in a row that showed it queued although it has an agent. */
  requeuedListings = 0;
}

class SubmitWatch {
  submitting = false;
  submitAfter = LONG_AGO;
  failures = 0;
  unrecognised = 0;
  full = false;
  largestArray = LARGEST_ARRAY;
  /** Shrinks while the queue is full, so that whatever room there is gets used. */
  nextArray = LARGEST_ARRAY;
}

export const clusterWatch = watches(() => new Map<string, ClusterWatch>(), ClusterWatch);
export const submissionWatch = watches(() => new WeakMap<Submission, SubmissionWatch>(), SubmissionWatch);
export const jobWatch = watches(() => new WeakMap<Job, JobWatch>(), JobWatch);
/** By site. */
export const submitWatch = watches(() => new Map<string, SubmitWatch>(), SubmitWatch);
