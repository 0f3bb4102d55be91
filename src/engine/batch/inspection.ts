import type { JobId } from "../../model/ids.ts";
import { beatMsOf, type Evidence, jumpOf, parseRecord, type Sealing } from "../../model/records.ts";
import { type Cluster, isAlive, type Sighting } from "../../model/sightings.ts";
import { HOUR } from "../../model/units.ts";
import type { Result } from "../../model/work.ts";
import { pilotEnded } from "../agents/closing.ts";
import { finish } from "../attempts/settling.ts";
import { pauseAfter, REQUEUE_MS } from "../core/limits.ts";
import type { HistoryQuery, Observation } from "../core/protocol.ts";
import type { Step } from "../core/step.ts";
import { noteFiles } from "../core/troubles.ts";
import { endingOf, type Job } from "../state/state.ts";
import { type Assessment, assess } from "./assess.ts";
import { noteStart, refOf, sightingOf } from "./sightings.ts";
import { clusterWatch, jobWatch, submissionWatch, submitWatch } from "./watches.ts";

/**
 * Accounting is asked about jobs that left the queue unseen. Some schedulers list no job that has ended, so it is spared
 * those that ended undisturbed, as their records show, while this controller was listing without a break.
 */
function historyFor(step: Step, cluster: Cluster, jobs: Job[]): HistoryQuery | null {
  const isPlain = (job: Job): boolean => {
    const { record } = jobWatch(step, job).evidence ?? {};
    const watched = submissionWatch(step, job.submission).isOurs && !clusterWatch(step, cluster.key).hasFailed;
    return watched && (record === undefined || (record.exit?.code === 0 && record.signal === null));
  };
  const idOf = (job: Job): JobId | null => jobWatch(step, job).evidence?.holder ?? job.id;
  const unseen = jobs
    .filter((job) => !isPlain(job))
    .filter(
      (job) => jobWatch(step, job).sightings?.length === 0 && idOf(job) !== null && (job.start > 0 || !endingOf(job)),
    );
  if (unseen.length === 0 || step.now.monotonic < clusterWatch(step, cluster.key).historyAfter) return null;
  const earliest = unseen.reduce((least, job) => Math.min(least, job.submission.at), step.now.wall);
  return { ids: unseen.flatMap((job) => idOf(job) ?? []), ageMs: step.now.wall - earliest + HOUR };
}

export function inspect(step: Step, cluster: Cluster, jobs: Job[], seal: boolean): void {
  if (jobs.length === 0) return;
  const watch = clusterWatch(step, cluster.key);
  const history = seal ? null : historyFor(step, cluster, jobs);
  watch.busy = "inspect";
  watch.askedHistory = history !== null;
  const sealingOf = (job: Job): Sealing => seal && (job.start > 0 || endingOf(job) !== null || "if unstarted");
  step.act({ type: "inspect", cluster, jobs: jobs.map((job) => ({ ...refOf(job), seal: sealingOf(job) })), history });
}

export function onInspected(
  step: Step,
  cluster: Cluster,
  { jobs, history, failures }: Observation & { type: "inspect" },
): void {
  const watch = clusterWatch(step, cluster.key);
  const { site } = cluster;
  watch.busy = null;
  if (watch.askedHistory && history === null) watch.historyAfter = step.now.monotonic + site.lostAfterMs / 4;
  for (const [token, failure] of [...new Map(jobs.map(({ token }) => [token, null])), ...failures])
    noteFiles(step, step.state.submissions.get(token)?.site.name ?? site.name, ["records", token], failure);
  if (failures.length > 0) watch.sealAfter = step.now.monotonic + pauseAfter(2, site.pollMs);

  const accounts = new Map(history?.map((row) => [`${row.token} ${row.id}`, row]));
  const toSeal: Job[] = [];
  for (const { evidence, ...ref } of jobs) {
    const job = step.state.job(ref);
    if (job === undefined) continue;
    takeEvidence(step, job, evidence, accounts.get(`${ref.token} ${evidence.holder ?? job.id}`));
    const assessment = assessmentOf(step, job, evidence);
    if (assessment === "wait") continue;
    if (!evidence.sealed) toSeal.push(job);
    else if (assessment !== "seal") conclude(step, job, assessment, evidence);
  }
  inspect(step, cluster, toSeal, true);
}

function takeEvidence(step: Step, job: Job, evidence: Evidence, account: Sighting | undefined): void {
  const watch = jobWatch(step, job);
  const before = watch.evidence;
  const changed = evidence.start !== (before?.start ?? 0) || evidence.record.lines !== (before?.record.lines ?? 0);
  if (changed && watch.quietFrom !== null) watch.quietFrom = clusterWatch(step, job.submission.cluster.key).goodMs;
  // A start that is newer than the listing makes the listing old news.
  if (before && before.start > 0 && evidence.start > before.start)
    Object.assign(watch, { sightings: null, absences: 0 });
  watch.evidence = evidence;
  noteStart(step, job, evidence.start, evidence.record.exit !== null);
  if (evidence.holder && watch.lastEnd?.id !== evidence.holder) watch.lastEnd = null;
  if (account && !isAlive(account) && (account.starts ?? 1) >= evidence.start) watch.lastEnd ??= account;
}

/** A pilot has no result to wait for. Once it is known to be over, only a requeue could bring it back. */
function patienceWith({ kind, submission: { site } }: Job, end: Sighting | null, { record }: Evidence): number {
  const isOver = kind === "pilot" && (end?.phase === "cancelled" || record.exit !== null);
  return isOver ? Math.min(site.lostAfterMs, REQUEUE_MS) : site.lostAfterMs;
}

function assessmentOf(step: Step, job: Job, evidence: Evidence): Assessment {
  const { submission } = job;
  const watch = jobWatch(step, job);
  const cluster = clusterWatch(step, submission.cluster.key);
  const { refusal, inFlight } = submissionWatch(step, submission);
  if (inFlight) return "wait";
  if (refusal?.final && evidence.start === 0) {
    if (job.kind === "task" && job.attempt.ending?.outcome === "rejected") return job.attempt.ending;
    return refusal.refusal === "permanent" && !endingOf(job)
      ? { outcome: "rejected", detail: refusal.message }
      : "withdraw";
  }
  const silentMs = cluster.goodMs - (watch.quietFrom ?? cluster.goodMs);
  const assessment = assess({
    sighting: sightingOf(step, job),
    lastEnd: watch.lastEnd,
    absences: watch.absences,
    evidence,
    quiet: silentMs >= patienceWith(job, watch.lastEnd, evidence),
    silentMs,
    killed: watch.isKilled,
    wasGone: watch.wasGone,
    givenUp: watch.isGivenUp,
    outdated: job.kind === "task" && job.attempt.outdated,
    confirmed: submission.confirmed,
    requeued:
      (job.phase === "queued" && job.id === evidence.holder) ||
      (watch.perhapsRequeued === evidence.holder && !evidence.record.exit),
    ending: endingOf(job),
    beatMs: beatMsOf(submission.site),
    timeMs: job.kind === "task" ? job.attempt.request.resources.timeMs : job.order.kind.timeMs,
  });
  const givenUp = assessment === "withdraw" && refusal?.refusal === "permanent" && !endingOf(job);
  return givenUp ? { outcome: "rejected", detail: refusal.message } : assessment;
}

export function concludeUnsent(step: Step, job: Job): void {
  const evidence: Evidence = {
    start: 0,
    holder: null,
    sealed: false,
    record: parseRecord(""),
    earlier: [],
    stderr: "",
  };
  const assessment = assessmentOf(step, job, evidence);
  if (assessment !== "wait" && assessment !== "seal") conclude(step, job, assessment, evidence);
}

function conclude(
  step: Step,
  job: Job,
  assessment: "withdraw" | Result,
  { start, holder, record, earlier, stderr }: Evidence,
): void {
  const result = assessment === "withdraw" ? null : assessment;
  const endedAt = record.lastAt ?? undefined;
  // A scheduler stops charging for a job when it signals it.
  const starts = [...earlier, record].map(
    ({ startedAt, readyAt, lastAt, signal, ranMs }): [number, number, number?] | null => {
      if (startedAt === null || lastAt === null) return null;
      const to = signal === null ? lastAt : startedAt + ranMs;
      return readyAt === undefined ? [startedAt, to] : [startedAt, to, readyAt];
    },
  );
  const jumps = [...earlier, record].map((each) => jumpOf(each, beatMsOf(job.submission.site)));
  step.emit({
    type: "job-ended",
    job: refOf(job),
    id: holder ?? job.id,
    result,
    startedAt: record.startedAt ?? undefined,
    endedAt,
    starts: starts.slice(0, start),
    host: record.host ?? undefined,
    hosts: record.hosts,
    ...(jumps.some(Boolean) && { jumps }),
  });
  // A duplicate that is still queued is a stray from now on, and the next listing must look for it.
  if (jobWatch(step, job).sightings?.some(isAlive)) clusterWatch(step, job.submission.cluster.key).unwanted = null;
  // A place in a full queue may have come free.
  if (result && submitWatch(step, job.submission.site.name).full)
    submitWatch(step, job.submission.site.name).submitAfter = 0;
  if (job.kind === "pilot") pilotEnded(step, job, result, stderr);
  // After damage to the journal, a job can outlast its attempt.
  else if (step.state.attempts.get(job.attempt.id) !== job.attempt || job.attempt.stage.kind !== "job") return;
  else if (result) finish(step, job.attempt, result, { at: endedAt, usage: record.usage });
  else step.emit({ type: "withdrawn", attempts: [job.attempt.id] });
}
