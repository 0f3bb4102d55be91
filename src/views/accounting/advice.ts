import { formatDuration, formatSize, MEBIBYTE, MINUTE, plural } from "../../model/units.ts";
import type { Book, Part } from "./books.ts";
import type { SiteReport } from "./report.ts";
import type { TaskReport } from "./tasks.ts";

/** A peak includes the agent's own size, so one below this says only that the task needs no more. */
export const MEMORY_FLOOR = 80 * MEBIBYTE;
/** Less than a core-minute is not worth anyone's attention. */
const TRIFLE_SECONDS = 60;

const lasting = (seconds: number): string => formatDuration(seconds * 1000);
const percent = (share: number): string => `${Math.round(100 * share)}%`;

function shareOf({ allocated, parts }: Book, ...wanted: Part[]): number {
  const seconds = wanted.reduce((sum, part) => sum + parts[part], 0);
  return seconds < TRIFLE_SECONDS ? 0 : seconds / allocated;
}

function* onTask(
  { time, memory, cpu, duration, cores, gpus, attempts, wastedAttempts, runningAttempts }: TaskReport,
  isCancelled: boolean,
): Generator<string> {
  if (memory?.asked) {
    const enough = 2 ** Math.ceil(Math.log2(1.5 * Math.max(memory.used, MEMORY_FLOOR)));
    const peak = `peak ${memory.used < MEMORY_FLOOR ? `under ${formatSize(MEMORY_FLOOR)}` : formatSize(memory.used)}`;
    const facts = `asked for ${formatSize(memory.asked)}, ${peak}`;
    if (enough <= memory.asked / 2) yield `${facts}; if it is one process, \`memory: ${formatSize(enough)}\` would do`;
    else if (memory.used >= MEMORY_FLOOR && memory.used > 0.9 * memory.asked) yield `${facts}; raise \`memory\``;
  }
  if (time?.asked) {
    const enoughMs = Math.max(1, Math.ceil(time.used / 30)) * MINUTE;
    const facts = `asked for ${lasting(time.asked)}, longest ${lasting(time.used)}`;
    if (duration !== null && runningAttempts === 0 && enoughMs <= (time.asked * 1000) / 4)
      yield `${facts}; \`time: ${formatDuration(enoughMs)}\` would do, and fits into more gaps`;
    else if (time.used > 0.9 * time.asked) yield `${facts}; raise \`time\``;
  }
  const isLongOnCores = gpus.allocated === 0 && (duration?.p50 ?? 0) >= 10;
  if (cpu?.asked && cpu.asked >= 2 && cpu.used < cpu.asked / 2 && isLongOnCores)
    yield `asked for ${plural(cpu.asked, "core")}, kept ${cpu.used} busy; check its threads, or lower \`cores\``;
  if (shareOf(cores, "wasted") > 0.2 && !isCancelled)
    yield `${percent(shareOf(cores, "wasted"))} of its time went to failed or interrupted attempts (${wastedAttempts} of ${attempts}); \`drover why\` has the causes, and \`checkpoint\` saves interrupted work`;
}

function* onSite({ cores, gpus, queueWait, jobs, pilots }: SiteReport, falseStarts: number): Generator<string> {
  // Their time counts as start-up, and no tuning would win it back.
  if (falseStarts > pilots / 2 && shareOf(cores, "startup", "idle") > 0) {
    yield `${falseStarts} of its ${plural(pilots, "pilot")} ended before taking a task; \`drover events\` says why`;
    return;
  }
  // A node whose GPUs are busy is in use, however many of its cores are not.
  const [title, book] = shareOf(gpus, "work") * cores.allocated > cores.parts.work ? ["GPU", gpus] : ["core", cores];
  if (pilots > 0 && shareOf(book, "idle") > 0.3)
    yield `${percent(shareOf(book, "idle"))} of its ${title} time was idle; try pilots with fewer \`nodes\`, a lower \`max\` or a shorter \`idle\``;
  if (pilots > 0 && shareOf(book, "startup", "shutdown") > 0.15)
    yield `${percent(shareOf(book, "startup", "shutdown"))} of its ${title} time went to starting and ending pilots; try fewer and longer ones, or a quicker \`setup\``;
  if (shareOf(book, "overhead") > 0.2)
    yield `${percent(shareOf(book, "overhead"))} of its ${title} time passed between tasks; give each task more to do`;
  if (jobs + pilots > 0 && shareOf(gpus, "idle") > 0.99)
    yield "no task held any of its GPUs; ask for `gpus`, or use nodes that have none";
  if (jobs >= 20 && queueWait && queueWait.p50 > 60)
    yield `${plural(jobs, "job")} waited a median of ${lasting(queueWait.p50)} in the queue; with \`pilots\` many tasks share one wait`;
}

/** `neverJoined` has the site of each pilot that ended with no agent. */
export function adviceOn(
  sites: SiteReport[],
  tasks: TaskReport[],
  isCancelled: boolean,
  neverJoined: string[] = [],
): string[] {
  return [
    ...sites.flatMap((site) =>
      Array.from(
        onSite(site, neverJoined.filter((name) => name === site.name).length),
        (text) => `site ${site.name}: ${text}`,
      ),
    ),
    ...tasks.flatMap((task) => Array.from(onTask(task, isCancelled), (text) => `${task.name}: ${text}`)),
  ];
}
