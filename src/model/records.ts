import { expandHostList } from "./host-list.ts";
import type { JobId } from "./ids.ts";
import type { Site } from "./plan.ts";
import { SECOND } from "./units.ts";
import type { Usage } from "./usage.ts";

/** The target of the claim by which the controller closes an attempt to further starts. */
export const SEAL = "sealed";
/** The wrapper's exit code when it could not write its claim or its record, and so ran nothing. */
export const CANNOT_RECORD = 75;

/** Several beats must fit into `lost_after`. */
export function beatMsOf(site: Site): number {
  return Math.max(250, Math.min(30 * SECOND, Math.floor(site.lostAfterMs / 4)));
}

/** A smaller change of a clock is not worth a word. */
export const JUMP_MS = 5 * SECOND;
/** More than two beats. */
const LONGEST_GAP_MS = 75 * SECOND;

/** How much of a start's length, by its node's clock, did not pass. A gap is taken to have been half a beat. */
export function jumpOf({ gaps = [] }: StartRecord, beatMs: number): number {
  return gaps.reduce((sum, gap) => sum + gap - Math.round(beatMs / 2), 0);
}

/** What the wrapper wrote about one start. */
export interface StartRecord {
  startedAt: number | null;
  /** When the site's `setup` had run, if there is one. */
  readyAt?: number;
  /** The time of its last line. */
  lastAt: number | null;
  host: string | null;
  /** All the nodes of its job, if there are several. */
  hosts?: string[];
  /** Of the task's own processes, until the notes of its ranks are added. */
  usage?: Usage;
  /** Whether `$LAUNCH` has started ranks, which leave those. */
  hasRanks?: true;
  /** The first signal that reached the wrapper itself. */
  signal: string | null;
  /** Why the wrapper ended the task. */
  stop: "timeout" | "superseded" | "orphaned" | null;
  /** How long the task had run when a signal came or it was last seen. */
  ranMs: number;
  beats: number;
  /** The times between two lines that no beat accounts for: its clock jumped, or it was suspended. */
  gaps?: number[];
  /** Whether the task was sent its checkpoint signal. */
  warned: boolean;
  /** Whether the task succeeded and left processes to be killed, which its stderr names. */
  cut?: true;
  exit: { code: number; signal: string | null; at: number } | null;
  /** Grows with every line, so a change is a sign of life. */
  lines: number;
}

/** All that a job's own files say. */
export interface Evidence {
  /** The last start; 0 if there was none. */
  start: number;
  holder: JobId | null;
  sealed: boolean;
  record: StartRecord;
  /** The starts before the last, once it is sealed. */
  earlier: StartRecord[];
  /** The end of the last start's stderr if it failed or is `cut`, or of the scheduler's log if nothing started. */
  stderr: string;
}

/** A claim points at `JOB HOST PID`. */
export function holderOfClaim(target: string): JobId {
  return (target.split(" ")[0] ?? "") as JobId;
}

/** Whether to seal a job. One that is given up for never having started is spared if it has started after all. */
export type Sealing = boolean | "if unstarted";

/** Only whole lines count: the last may still be on its way. */
export function parseRecord(text: string): StartRecord {
  const record: StartRecord = {
    startedAt: null,
    lastAt: null,
    host: null,
    signal: null,
    stop: null,
    ranMs: 0,
    beats: 0,
    warned: false,
    exit: null,
    lines: 0,
  };
  for (const line of text.split("\n").slice(0, -1)) {
    if (line.includes("\0")) break;
    const [, kind, seconds, first, second] =
      /^([a-z]+) (\d{1,12}(?:\.\d{1,9})?)(?: (\S+))?(?: (\S+))?$/.exec(line) ?? [];
    if (kind === undefined) continue;
    const at = Math.round(Number(seconds) * 1000);
    record.lines++;
    const gap = at - (record.lastAt ?? at);
    if (record.signal === null && (gap > LONGEST_GAP_MS || gap < -JUMP_MS)) record.gaps = [...(record.gaps ?? []), gap];
    record.lastAt = at;
    if (kind === "start") [record.startedAt, record.host] = [at, first ?? null];
    // Both times are from the clock of one node.
    else if (record.signal === null) record.ranMs = Math.max(0, at - (record.startedAt ?? at));
    if (kind === "signal") record.signal ??= first ?? "TERM";
    if (kind === "beat") record.beats++;
    if (kind === "ready") record.readyAt = at;
    if (kind === "cut") record.cut = true;
    if (kind === "nodes" && first) record.hosts = [...new Set(expandHostList(first))];
    if (kind === "launched") record.hasRanks = true;
    if (kind === "used" && /^\d+$/.test(first ?? ""))
      record.usage = { cpuMs: Number(first), peakBytes: 1024 * Number(second) || null };
    if (kind === "warned") record.warned = true;
    if (kind === "timeout" || kind === "superseded" || kind === "orphaned") record.stop ??= kind;
    if (kind === "exit" && /^\d{1,3}$/.test(first ?? ""))
      record.exit = { code: Number(first), signal: second ?? null, at };
  }
  return record;
}
