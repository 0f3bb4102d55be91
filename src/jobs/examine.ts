import { posix } from "node:path";
import { localFiles } from "../hosts/local-files.ts";
import type { SiteHost } from "../hosts/site-host.ts";
import { dropSpare, type Output, readOutput } from "../journal/continued-log.ts";
import { type Chunks, readChunks, readLog } from "../journal/logs.ts";
import type { Stream } from "../journal/packed-log.ts";
import type { Checklist, LogSource } from "../model/assignment.ts";
import type { Bound } from "../model/checks.ts";
import { codeOf, messageOf, UnreadableOutput } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import { keptStreamsOf } from "../model/layout.ts";
import type { Examined, Measurement, Result } from "../model/work.ts";
import { expand, namedPath } from "./expand.ts";
import { fetchOutputs } from "./fetch-outputs.ts";
import type { Fingerprints } from "./fingerprint.ts";
import { scan, TooSlow } from "./scanner.ts";
import { taken } from "./search/found.ts";
import type { Search } from "./search/matches.ts";

export interface Examination {
  attempt: AttemptId;
  exitCode: number;
  log: LogSource | null;
  checklist: Checklist;
  /** On this machine. */
  workflowDir: string;
}

type FilledMetric = Checklist["metrics"][number];

function searchFor({ match, take }: FilledMetric): Search {
  return { pattern: match, isForAll: take !== undefined };
}

function measure({ name, unit, reference, lower, upper, history }: FilledMetric, value: number | null): Measurement {
  const limit = (bound: Bound | null): number | null =>
    bound === null || reference === null
      ? null
      : Number((reference + (bound.absolute ? bound.by : bound.by * Math.abs(reference))).toPrecision(12));
  const [least, most] = [limit(lower), limit(upper)];
  const passed = value !== null && value >= (least ?? value) && value <= (most ?? value);
  return { name, value, unit, reference, lower: least, upper: most, passed, ...(history && { history }) };
}

function complaintOf({ name, value, unit, reference, lower, upper, history }: Measurement): string {
  if (value === null) return `no number was found for the metric ${name}`;
  const side = lower !== null && value < lower ? `below ${lower}` : `above ${upper}`;
  const source = history ? `, the median of its last ${history.length} passes` : "";
  return `${name} is ${value}${unit ? ` ${unit}` : ""}, ${side} (the reference is ${reference}${source})`;
}

async function* wholeLog({ attempt, log }: Examination, { host, layout }: SiteHost, stream: Stream): Chunks {
  if (log === null) return;
  // Listing a folder makes a network file system forget that a name was missing.
  await host.files.list(log.agent === undefined ? layout.job(log.token).dir : layout.agent(log.agent).dir);
  let reached = log.agent === undefined ? 0 : log.from;
  for await (const chunk of readLog(host.files, layout, attempt, log, stream)) {
    reached = chunk.next;
    yield chunk;
  }
  if (log.agent !== undefined && reached < (log.to ?? 0))
    throw new UnreadableOutput(`the end of ${layout.agent(log.agent).dir}/${log.file} cannot be read yet`);
}

function fileOf({ checklist: { files } }: Examination, stream: Stream): string | null {
  return (stream === "out" ? files?.stdout : files?.stderr) ?? null;
}

function outputOf(examination: Examination, siteHost: SiteHost, stream: Stream): Output {
  const read = (): Chunks => wholeLog(examination, siteHost, stream);
  return { ...siteHost, attempt: examination.attempt, isOver: true, read };
}

async function* output(examination: Examination, siteHost: SiteHost, stream: Stream): Chunks {
  const file = fileOf(examination, stream);
  if (file === null) return yield* wholeLog(examination, siteHost, stream);
  // For a network file system, as above.
  await siteHost.host.files.list(posix.dirname(`${siteHost.layout.dir}/${keptStreamsOf(examination.attempt)}`));
  for await (const chunk of readOutput(outputOf(examination, siteHost, stream))) {
    if (chunk.remark) throw new UnreadableOutput(`${file} cannot be read as the task printed it`);
    yield chunk;
  }
}

/** A copy that cannot be removed only takes space. */
async function dropSpares(examination: Examination, siteHost: SiteHost): Promise<void> {
  const { expect, metrics } = examination.checklist;
  if (expect.stdout.length + expect.stderr.length + expect.not.length + metrics.length === 0) return;
  for (const stream of ["out", "err"] as const)
    if (fileOf(examination, stream) !== null) await dropSpare(outputOf(examination, siteHost, stream)).catch(() => {});
}

async function judgeOutput(
  examination: Examination,
  siteHost: SiteHost,
): Promise<{ complaints: string[]; metrics: Measurement[] }> {
  const { expect, metrics, cwd } = examination.checklist;
  const complaints: string[] = [];
  const values = new Map<string, number | null>();
  for (const [stream, wanted] of [
    ["out", expect.stdout],
    ["err", expect.stderr],
  ] as const) {
    const own = stream === "out" ? metrics.filter(({ file }) => file === null) : [];
    const found = await scan(output(examination, siteHost, stream), [
      ...[...wanted, ...expect.not].map((pattern) => ({ pattern })),
      ...own.map(searchFor),
    ]);
    for (const pattern of wanted)
      if (!found.shift()) complaints.push(`std${stream} has no line that matches /${pattern}/`);
    for (const pattern of expect.not) {
      const match = found.shift();
      if (match) complaints.push(`std${stream} has a line that matches /${pattern}/: ${match.line}`);
    }
    for (const { name, take = "last" } of own) values.set(name, taken(found.shift() ?? null, take));
  }
  for (const metric of metrics) {
    const { name, file, take = "last" } = metric;
    if (file === null) continue;
    const path = posix.resolve(siteHost.workflowDir, cwd, file);
    const isThere =
      (await siteHost.host.files.list(posix.dirname(path)))?.includes(posix.basename(path)) &&
      (await siteHost.host.files.list(path)) === null;
    if (!isThere) continue;
    const [found = null] = await scan(readChunks(siteHost.host.files, path), [searchFor(metric)]);
    values.set(name, taken(found, take));
  }
  const measured = metrics.map((metric) => measure(metric, values.get(metric.name) ?? null));
  return {
    complaints: [...complaints, ...measured.filter(({ passed }) => !passed).map(complaintOf)],
    metrics: measured,
  };
}

/** `missing` are the complaints of a fetch. */
async function judge(examination: Examination, siteHost: SiteHost, missing: string[]): Promise<Result> {
  const { complaints, metrics } = await judgeOutput(examination, siteHost).catch((error: unknown) => {
    if (error instanceof TooSlow) return { complaints: [error.message], metrics: [] };
    // A file of the task's own that cannot be read will be no better the next time.
    if (/^(EACCES|ELOOP|EISDIR|ENAMETOOLONG|EPERM)$/.test(codeOf(error) ?? ""))
      return { complaints: [messageOf(error)], metrics: [] };
    throw error;
  });
  const detail = [...missing, ...complaints].join("; ");
  const facts = { exitCode: examination.exitCode, ...(metrics.length > 0 && { metrics }) };
  return detail === "" ? { outcome: "success", ...facts } : { outcome: "check", ...facts, detail };
}

/** Fetches the outputs of an attempt that has exited well, and checks what it printed. Rejects if that cannot be done now. */
export async function examine(
  examination: Examination,
  siteHost: SiteHost,
  fingerprints: Fingerprints,
): Promise<Examined> {
  const result = await judge(examination, siteHost, await fetchOutputs(examination, siteHost));
  if (result.outcome === "success") await dropSpares(examination, siteHost);
  const matches = await countMatches(examination);
  return { result, fingerprint: await fingerprints.ofEnded(examination.attempt, examination.checklist), matches };
}

/** Counted on this machine, where they will be looked for. */
async function countMatches({ checklist, workflowDir }: Examination): Promise<number[] | undefined> {
  const outputs = checklist.files?.outputs.map((path) => namedPath(workflowDir, checklist, path)) ?? [];
  if (outputs.every(({ globs }) => globs === null)) return undefined;
  return Promise.all(outputs.map(async (output) => (await expand(localFiles, output).catch(() => [])).length));
}

/** Tries other checks on what an attempt has left. Null if that is gone. One that `failed` may still lack its outputs here. */
export async function examineAgain(
  examination: Examination,
  siteHost: SiteHost,
  failed: boolean,
): Promise<Result | null> {
  const { log, checklist } = examination;
  const { host, layout, workflowDir } = siteHost;
  const needed = checklist.metrics.flatMap(({ file }) =>
    file === null ? [] : posix.resolve(workflowDir, checklist.cwd, file),
  );
  if (log === null) return null;
  if (log.agent === undefined) needed.push(layout.job(log.token).log(log.index, log.start, "out"));
  for (const path of needed)
    if (!(await host.files.list(posix.dirname(path)))?.includes(posix.basename(path))) return null;
  return judge(examination, siteHost, failed ? await fetchOutputs(examination, siteHost) : []).catch(
    (error: unknown) => {
      if (error instanceof UnreadableOutput) return null;
      throw error;
    },
  );
}
