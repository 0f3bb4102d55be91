import { CANNOT_RECORD, type Evidence, type StartRecord } from "../../model/records.ts";
import { isAlive, type Sighting } from "../../model/sightings.ts";
import { lastWords } from "../../model/text.ts";
import { formatDuration, MINUTE } from "../../model/units.ts";
import { cutOffIn, isOwnFailure, type Result } from "../../model/work.ts";
import { LISTINGS_TO_BELIEVE, REQUEUE_MS } from "../core/limits.ts";

/** Everything that is known about a job whose end is in question. */
export interface Case {
  /** From the latest good listing. The evidence was read after it. */
  sighting: Sighting | null;
  /** An earlier listing's, or accounting's, word that the job has ended. */
  lastEnd: Sighting | null;
  absences: number;
  evidence: Evidence;
  /** Whether it has shown no sign of life for `lost_after`. */
  quiet: boolean;
  /** Whether the scheduler has ever acknowledged it. */
  confirmed: boolean;
  /** Whether it was last listed as queued again, with no start since. */
  requeued: boolean;
  ending: Result | null;
  timeMs: number | null;
  beatMs: number;
  /** Whether it came back after it was sealed, so that we set about killing it. */
  givenUp: boolean;
  /** Whether a new attempt follows at once, because the workflow has changed. */
  outdated: boolean;
  /** How long it has shown no sign of life, and whether a kill of it was accepted. */
  silentMs: number;
  killed: boolean;
  /** Whether it had left the listings before we set about ending it. */
  wasGone: boolean;
}

/** `seal`: it is over for the scheduler, but may still be running, and must be told to stop. */
export type Assessment = "wait" | "seal" | "withdraw" | Result;

const GIVEN_UP: Result = { outcome: "lost", detail: "the job had been given up" };

/** Weighs the two witnesses, the scheduler and the job's own record. */
export function assess(known: Case): Assessment {
  const { sighting, evidence, ending } = known;
  if (sighting && isAlive(sighting)) return "wait";
  if (!sighting && known.absences < LISTINGS_TO_BELIEVE) return "wait";
  const end = sighting ?? known.lastEnd;
  // With no kill of ours behind it, "cancelled" may be the first half of a requeue.
  if (ending && end?.phase === "cancelled" && !known.killed && known.silentMs < REQUEUE_MS) return "wait";
  if (evidence.start === 0) return assessUnstarted(known, end);

  const { record } = evidence;
  const undisturbed = record.signal === null && record.stop === null && !record.warned;
  const byItself = end === null || end.phase === "completed" || end.phase === "failed";
  // Then the job was requeued, and its next start left no trace.
  const unrecorded = end?.phase === "failed" && end.exitCode === CANNOT_RECORD;
  if (record.exit && unrecorded) return ending ?? { outcome: "lost", detail: "the job could not record its start" };
  if (record.exit && known.requeued && ending) return ending;
  if (record.exit && undisturbed && byItself) return resultOfExit(record.exit, evidence.stderr);
  if ((!ending || known.outdated) && mayLinger(known, end)) return "wait";
  if (record.stop === "timeout") return timedOut(known);
  if (!ending) return assessKilled(known, end);
  // No kill has worked, and only its absence says that it is gone. If it lives, it will meet the seal at its next beat.
  if (end === null && !record.exit && !known.killed && known.silentMs < 2 * known.beatMs) return "wait";
  // It may have ended by itself before it was told to, with its record still on the way.
  const mayHaveEnded = end === null ? known.wasGone && record.signal === null : end.phase === "completed";
  return mayHaveEnded && !record.exit && !known.quiet ? "wait" : ending;
}

/** A start can outlive its node's daemon, out of the scheduler's reach. It ends at its first beat after a seal or a later start. */
function mayLinger({ evidence, requeued, ending, silentMs, beatMs }: Case, end: Sighting | null): boolean {
  const { record, earlier } = evidence;
  const isOpen = ({ exit, signal }: StartRecord): boolean => exit === null && signal === null;
  const isStopping = record.stop === "timeout" && end?.phase !== "timeout";
  // A failed node's job that we are not ending has yet to be sealed, and has a wait of its own.
  const wasLeft = isStopping || (end?.phase === "node-failure" ? ending !== null : requeued);
  return silentMs < 2 * beatMs && (earlier.some(isOpen) || (wasLeft && isOpen(record)));
}

function assessUnstarted({ evidence, ending, confirmed, quiet, givenUp }: Case, end: Sighting | null): Assessment {
  if (end === null && !confirmed) return "withdraw";
  if (ending) return ending;
  // It landed after its seal, so the cancel is our own.
  if (givenUp && end?.phase === "cancelled") return "withdraw";
  if (end === null) return quiet ? { outcome: "lost", detail: "the job left the queue without ever starting" } : "wait";
  if (end.phase === "cancelled") return quiet ? cancelledByOthers(end) : "wait";
  if (end.phase === "preempted") return { outcome: "preempted", detail: end.reason };
  if (end.phase !== "failed" || end.exitCode === CANNOT_RECORD) {
    const why = /^drover: (.* is missing or damaged)$/m.exec(evidence.stderr)?.[1];
    return { outcome: "lost", detail: why ?? `the job ended (${end.reason}) before it could record its start` };
  }
  const words = lastWords(evidence.stderr) || "check that the compute nodes can write to the run folder";
  return { outcome: "rejected", detail: `the job ended (${end.reason}) before its script could start: ${words}` };
}

function assessKilled(known: Case, end: Sighting | null): Assessment {
  const { quiet, evidence } = known;
  const { record } = evidence;
  if (end?.phase === "cancelled" && end.mayBeTimeout && ranItsTime(record, known)) return timedOut(known);
  switch (end?.phase) {
    case "timeout":
      return timedOut(known);
    case "memory":
      return { outcome: "memory", detail: end.reason };
    case "preempted":
      return { outcome: "preempted", detail: end.reason };
    // Slurm can list a job as cancelled just before it requeues it.
    case "cancelled":
      return quiet ? (known.givenUp ? GIVEN_UP : cancelledByOthers(end)) : "wait";
    case "node-failure":
      if (record.exit || (quiet && evidence.sealed)) return { outcome: "lost", detail: end.reason };
      return evidence.sealed ? "wait" : "seal";
  }
  // A scheduler that has forgotten the job will not end it at its time limit, so the seal must.
  const isOverdue = known.timeMs !== null && record.beats * known.beatMs > known.timeMs;
  if (record.exit && record.stop === "superseded") return isOverdue ? timedOut(known) : GIVEN_UP;
  if (isOverdue && !record.exit && !evidence.sealed && !quiet && end === null) return "seal";
  if (record.exit && record.warned && end) return timedOut(known);
  if (record.exit && end)
    return { outcome: "signal", signal: record.signal ?? "KILL", detail: "the job was signalled" };
  // The record may only be late, and a job that is in no listing may be in the middle of a requeue.
  if (!quiet) return "wait";
  if (end?.phase === "failed" && end.exitCode !== CANNOT_RECORD) {
    return { outcome: "signal", detail: `the job died without a result: ${end.reason}` };
  }
  if (ranItsTime(record, known)) return timedOut(known);
  return {
    outcome: "lost",
    detail: record.signal ? `the job got ${record.signal} and is gone` : "the job is gone and left no result",
  };
}

/** A scheduler's clock starts a little before the wrapper's. Some kill with no warning, which leaves only the last beat. */
function ranItsTime(record: StartRecord, { timeMs, beatMs }: Case): boolean {
  if (timeMs === null) return false;
  // Schedulers are told whole minutes, so any other limit would have been the wrapper's own to enforce.
  const unseenMs = record.signal !== null ? 0 : timeMs % MINUTE === 0 ? beatMs : Number.NEGATIVE_INFINITY;
  // Beats are paced by sleeps. Far more time than they account for is a jump of the node's clock, or a suspension.
  const ranMs = record.ranMs > 2 * (record.beats + 1) * beatMs ? record.beats * beatMs : record.ranMs;
  return ranMs + unseenMs >= timeMs - Math.min(MINUTE, timeMs / 20);
}

function resultOfExit({ code, signal }: NonNullable<StartRecord["exit"]>, stderr: string): Result {
  if (code === 0) return { outcome: "success", exitCode: 0, ...cutOffIn(stderr) };
  if (signal !== null) return { outcome: "signal", signal };
  const last = lastWords(stderr, 1);
  return isOwnFailure(last) ? { outcome: "exit", exitCode: code, detail: last } : { outcome: "exit", exitCode: code };
}

function timedOut({ timeMs, evidence }: Case): Result {
  // A task that was told to save its state goes on in another job.
  if (evidence.record.warned) return { outcome: "preempted", detail: "its job's time ran out" };
  return { outcome: "timeout", detail: timeMs === null ? "the queue's own limit" : formatDuration(timeMs) };
}

function cancelledByOthers(end: Sighting): Result {
  return { outcome: "cancelled", detail: `not by drover: ${end.reason}` };
}
