import type { Resources } from "./request.ts";

/** What an attempt has used, over all of its ranks. */
export interface Usage {
  cpuMs: number;
  /** The sum of each rank's largest process. Null if it ended too soon to be measured. */
  peakBytes: number | null;
  /** The peak is its agent's own size, which the kernel counts for a process up to its `exec`. It needed no more. */
  isCeiling?: true;
  /** The peak of the largest rank, if `$LAUNCH` has started any. */
  rankBytes?: number | null;
}

export function knownPeakOf(usage: Usage | undefined): number | null {
  return usage === undefined || usage.isCeiling ? null : usage.peakBytes;
}

/** Undefined for what was measured of the launcher alone, as earlier releases did. */
export function overAllRanks(usage: Usage | undefined, { ranks }: Resources): Usage | undefined {
  return ranks > 1 && usage?.rankBytes === undefined ? undefined : usage;
}

/** Stands for notes that cannot be read: a launch that has heard from none of its ranks. */
export const LOST_NOTES = "launch lost 1";

interface Launch {
  missing: number;
  peaks: number[];
}

/**
 * Adds to a task's own usage what `placement/measure.sh` has noted, in a file for each node. A task's launches are taken
 * to follow each other. Undefined if some rank has left no note.
 */
export function withRanks(own: Usage | undefined, notes: string[]): Usage | undefined {
  const launches = new Map<string, Launch>();
  let cpuMs = own?.cpuMs ?? 0;
  for (const line of notes.flatMap((text) => text.split("\n"))) {
    const [, kind, id = "", number, kilobytes] = /^(launch|rank) (\S+) (\d+)(?: (\d+))?$/.exec(line) ?? [];
    if (kind === undefined) continue;
    const launch = launches.get(id) ?? { missing: 0, peaks: [] };
    launches.set(id, launch);
    launch.missing += kind === "launch" ? Number(number) : -1;
    if (kind === "launch") continue;
    cpuMs += Number(number);
    launch.peaks.push(1024 * Number(kilobytes ?? 0));
  }
  if (launches.size === 0) return own;
  if (own === undefined || [...launches.values()].some(({ missing }) => missing !== 0)) return undefined;
  const measured = [...launches.values()].map(({ peaks }) => peaks).filter((peaks) => peaks.some(Boolean));
  if (measured.length === 0) return { cpuMs, peakBytes: null, rankBytes: null };
  const most = (all: number[]): number => all.reduce((a, b) => Math.max(a, b), knownPeakOf(own) ?? 0);
  const sums = measured.map((peaks) => peaks.reduce((a, b) => a + b));
  return { cpuMs, peakBytes: most(sums), rankBytes: most(measured.flat()) };
}
