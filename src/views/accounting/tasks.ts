import type { Graph } from "../../engine/read.ts";
import { isChecked } from "../../model/checks.ts";
import { type InstanceId, taskOfInstance } from "../../model/ids.ts";
import type { Measurement } from "../../model/work.ts";
import { type Balance, isWasted, type Span } from "./balance.ts";
import { type Books, emptyBooks, inSeconds } from "./books.ts";
import { type Spread, spreadOf } from "./spread.ts";

/** Of the attempt that came nearest to its limit, or with no limit, that used most. */
export interface Use {
  asked: number | null;
  used: number;
}

export interface TaskReport extends Books {
  name: string;
  attempts: number;
  /** Those that failed or were interrupted. */
  wastedAttempts: number;
  /** Those that have not ended, and so may need any time. */
  runningAttempts: number;
  estimated: boolean;
  /** From being sent out to starting. */
  wait: Spread | null;
  /** Of the successful attempts. */
  duration: Spread | null;
  /** In seconds. */
  time: Use | null;
  /** In cores, on average. */
  cpu: Use | null;
  /** In bytes, of the largest process of any rank. */
  memory: Use | null;
}

export interface MetricReport extends Measurement {
  /** A later attempt has ended without measuring it. */
  isOutdated: boolean;
  checked: boolean;
  id: InstanceId;
  site: string;
}

function nearer(use: Use | null, asked: number | null, used: number): Use {
  return use && use.used / (use.asked ?? 1) >= used / (asked ?? 1) ? use : { asked, used };
}

function reportOn(name: string, spans: Span[], books: Books, estimated: boolean): TaskReport {
  const durations: number[] = [];
  let [time, memory]: (Use | null)[] = [null, null];
  const measured = { cpuMs: 0, coreMs: 0, ms: 0 };
  for (const { booking, from, to } of spans) {
    const outcome = booking.result?.outcome;
    const { timeMs, memoryBytes, ranks, cores } = booking.request.resources;
    time = nearer(time ?? null, timeMs === null ? null : timeMs / 1000, (to - from) / 1000);
    // One that was killed for its memory has used it all, whatever was measured.
    if (outcome === "memory" && memoryBytes !== null) memory = nearer(memory ?? null, memoryBytes, memoryBytes);
    if (outcome !== "success") continue;
    durations.push(to - from);
    if (booking.usage === undefined) continue;
    const { cpuMs, peakBytes, rankBytes = peakBytes } = booking.usage;
    if (rankBytes !== null) memory = nearer(memory ?? null, memoryBytes, rankBytes);
    measured.cpuMs += cpuMs;
    measured.coreMs += ranks * cores * (to - from);
    measured.ms += to - from;
  }
  const onAverage = (ms: number): number => Math.round((100 * ms) / measured.ms) / 100;
  return {
    name,
    attempts: spans.length,
    wastedAttempts: spans.reduce((count, { booking }) => count + Number(isWasted(booking)), 0),
    runningAttempts: spans.reduce((count, { booking }) => count + Number(booking.result === null), 0),
    estimated,
    ...inSeconds(books),
    wait: spreadOf(spans.map(({ booking, from }) => Math.max(0, from - booking.queuedAt))),
    duration: spreadOf(durations),
    time: time ?? null,
    cpu: measured.ms > 0 ? { asked: onAverage(measured.coreMs), used: onAverage(measured.cpuMs) } : null,
    memory: memory ?? null,
  };
}

/** For each task that has started anything, in the plan's order. Tasks that a later plan dropped come last. */
export function taskReports(graph: Graph, { accounts, tasks }: Balance): TaskReport[] {
  const byName = new Map<string, Span[]>([...graph.byTask.keys(), ...tasks.keys()].map((name) => [name, []]));
  const estimated = new Set<string>();
  for (const { spans, guess, allocation } of accounts) {
    for (const span of spans) {
      const name = taskOfInstance(span.booking.instance);
      byName.get(name)?.push(span);
      // An attempt that an agent has timed from start to end is exact, whatever is unknown of its pilot.
      if (guess !== null && (guess === "clocks" || allocation.kind === "job" || span.booking.to === null))
        estimated.add(name);
    }
  }
  return [...byName].flatMap(([name, spans]) =>
    spans.length > 0 ? [reportOn(name, spans, tasks.get(name) ?? emptyBooks(), estimated.has(name))] : [],
  );
}

/** What each instance's latest attempt with any metrics measured. */
export function metricReports({ accounts }: Balance): MetricReport[] {
  const ended = accounts.flatMap(({ spans }) => spans.flatMap(({ booking }) => (booking.result ? booking : [])));
  const measured = ended.filter(({ result }) => result?.metrics).sort((a, b) => a.attempt - b.attempt);
  const latest = new Map(measured.map((booking) => [booking.instance, booking]));
  const outdated = new Set(
    ended.flatMap(({ instance, attempt }) => (attempt > (latest.get(instance)?.attempt ?? attempt) ? instance : [])),
  );
  return [...latest.values()].flatMap(({ instance, request, result }) =>
    (result?.metrics ?? []).map((metric) => ({
      id: instance,
      site: request.site,
      ...metric,
      checked: isChecked(metric),
      isOutdated: outdated.has(instance),
    })),
  );
}
