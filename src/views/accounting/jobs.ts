// Every job and pilot that a run has had.
import { attemptOf, type Job } from "../../engine/read.ts";
import { describeResult } from "../../model/words.ts";
import type { RunView } from "../run.ts";
import { describeJob } from "../waits.ts";
import { limitOf, queueOfJob, sizeOf } from "./asked.ts";
import type { Account } from "./balance.ts";

/** One start of a job, or a job that has had none. Times are in seconds. */
export interface JobRow {
  site: string;
  job: string | null;
  /** From 1; null if it has not started. */
  start: number | null;
  /** The instance that it is for; null for a pilot. */
  task: string | null;
  queue: string | null;
  cores: number;
  gpus: number;
  /** Of its time limit; null if it has none, or has ended. */
  left: number | null;
  hasEnded: boolean;
  fate: string;
  coreSeconds: number;
  gpuSeconds: number;
}

export function waitingRowOf(job: Job, fate: string, hasEnded: boolean): JobRow {
  const limitMs = hasEnded ? null : limitOf(job);
  return {
    site: job.submission.site.name,
    job: job.id,
    start: null,
    task: attemptOf(job)?.instance ?? null,
    queue: queueOfJob(job),
    ...sizeOf(job),
    left: limitMs && limitMs / 1000,
    hasEnded,
    fate,
    coreSeconds: 0,
    gpuSeconds: 0,
  };
}

function rowOfAccount({ allocation, from, to, books }: Account): JobRow {
  const { kind, site, job, start, queue, cores, gpus, limitMs, goneAt, bookings } = allocation;
  const [booking] = kind === "job" ? bookings : [];
  const hasEnded = goneAt !== null;
  const ofTask =
    booking?.result && (booking.result.outcome === "success" ? "succeeded" : describeResult(booking.result));
  return {
    site,
    job,
    start,
    task: booking?.instance ?? null,
    queue,
    cores,
    gpus,
    left: hasEnded || !limitMs ? null : Math.max(0, limitMs - (to - from)) / 1000,
    hasEnded,
    fate: ofTask ?? allocation.fate ?? (hasEnded ? "requeued" : "running"),
    coreSeconds: books.cores.allocated / 1000,
    gpuSeconds: books.gpus.allocated / 1000,
  };
}

/** Those that are alive come first, and then the latest. */
export function jobRows({ state, now }: RunView, accounts: Account[], unstarted: JobRow[]): JobRow[] {
  const queued = [...state.jobs()].filter(({ phase }) => phase === "queued");
  const waiting = queued.map((job) =>
    waitingRowOf(job, `${job.start > 0 ? "requeued; " : ""}${describeJob(job, now)}`, false),
  );
  const again = new Set(waiting.map(({ site, job }) => `${site} ${job}`));
  const started = accounts
    .filter(({ allocation }) => allocation.kind !== "local")
    .map(rowOfAccount)
    .reverse();
  for (const row of started)
    if (!row.hasEnded && again.has(`${row.site} ${row.job}`))
      Object.assign(row, { hasEnded: true, left: null, fate: "requeued" });
  return [...started, ...waiting, ...unstarted.toReversed()].sort((a, b) => Number(a.hasEnded) - Number(b.hasEnded));
}
