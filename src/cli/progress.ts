import { happeningOf, noticesIn } from "../history/timeline.ts";
import type { Event } from "../model/events.ts";
import { readable } from "../model/ids.ts";
import { formatDuration, plural, SECOND } from "../model/units.ts";
import { hasCutOff } from "../model/work.ts";
import { countsIn, pollingIn, presentCountsIn } from "../views/counts.ts";
import { handlingOfId } from "../views/ending.ts";
import type { State } from "../views/run.ts";
import { pilotsOf } from "../views/status.ts";
import { describeTroubles } from "../views/troubles.ts";
import { describeJob } from "../views/waits.ts";
import { clockTime, isTerminal, type Piece, paint, paintCounts, render, widthOf } from "./terminal.ts";

const BAR_WIDTH = 24;
const TASKS_TO_ESTIMATE = 3;
const REDRAW_MS = 200;
/** In a pipe, the counts are printed at most this often. */
const LINE_MS = 5 * SECOND;
/** A sweep in which everything fails would otherwise bury its own summary. */
const FAILURES_TOLD = 20;
const CUTS_TOLD = 5;
const NOTABLE = new Set<Event["type"]>([
  "trouble",
  "recovered",
  "repaired",
  "environment-lost",
  "hook-done",
  "cancelling",
  "refused",
  "false-start",
  "agent-joined",
  "agent-draining",
  "intervened",
  "expired",
  "stalled",
]);

/** What the run is waiting for, if not simply for running tasks. */
function holdUps(state: State, now: number): string[] {
  const lines = describeTroubles(state, now).map(({ site, text }) => `${site}: ${text}`);
  for (const { site, reason } of pilotsOf(state, now).slice(0, 4)) lines.push(`${site} pilot: ${reason}`);
  for (const job of state.jobs()) {
    if (job.kind === "pilot" || job.phase === "running") continue;
    lines.push(`${readable(job.attempt.instance)}: ${describeJob(job, now)}`);
    break;
  }
  if (state.delayed.size > 0) lines.push(`${plural(state.delayed.size, "task")} waiting to be retried`);
  const polling = pollingIn(state);
  if (polling > 0) lines.push(`${plural(polling, "task")} waiting for wait_for`);
  if (state.stalled !== null) lines.push(`stalled: ${state.stalled}`);
  if (state.graph.toDo === 0 && state.end === null && state.clusters.size > 0)
    lines.push("making sure that no job is left in the queue");
  return lines;
}

/** At a terminal, a few lines that are redrawn below the notable events; in a pipe, plain lines. */
export class Progress {
  private readonly live = isTerminal();
  private readonly began = performance.now();
  private doneAtStart: number | null = null;
  /** Made when a task ends, so that the time left counts down, and is dropped once it has proved wrong. */
  private estimate = { done: 0, endsAt: 0 };
  private drawn = 0;
  private lastLine = "";
  private lastTold = "";
  private failuresTold = 0;
  private cutsTold = 0;
  private paused = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly state: State) {}

  note(events: Event[]): void {
    this.doneAtStart ??= this.done;
    for (const event of events) {
      const failure =
        event.type === "settled" &&
        event.result.outcome !== "success" &&
        !["cancelled", "skipped"].includes(event.next);
      const cutOff = event.type === "settled" && hasCutOff(event.result);
      const happening =
        NOTABLE.has(event.type) ||
        noticesIn(event).length > 0 ||
        (failure && this.failuresTold++ < FAILURES_TOLD) ||
        (cutOff && this.cutsTold++ < CUTS_TOLD)
          ? happeningOf(this.state, event)
          : null;
      const handling = happening && failure ? handlingOfId(this.state, event.instance) : "";
      if (happening && happening.message + handling !== this.lastTold) this.tell(happening.message + handling);
    }
    this.timer ??= this.later(this.live ? REDRAW_MS : LINE_MS);
  }

  tell(message: string): void {
    this.lastTold = message;
    this.erase();
    const time = clockTime(Date.now());
    process.stdout.write(`${render([paint("dim", this.live ? time.slice(11) : time), " ", message])}\n`);
  }

  tellOfSaving(failure: string | null): void {
    this.tell(
      failure === null
        ? "the journal can be written again"
        : `nothing more can start until the journal can be written: ${failure}`,
    );
  }

  /** Keeps the screen still, for a question. */
  pause(paused: boolean): void {
    this.erase();
    this.paused = paused;
  }

  end(): void {
    clearTimeout(this.timer);
    this.erase();
  }

  private get done(): number {
    const { succeeded, failed, skipped, cancelled } = presentCountsIn(this.state);
    return succeeded + failed + skipped + cancelled;
  }

  private later(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.update(), ms).unref();
  }

  private update(): void {
    const counts = paintCounts(countsIn(this.state));
    const waits = holdUps(this.state, Date.now());
    // Ages change all the time, and are no news.
    const line = render([counts]) + waits.join().replace(/\d+[dhms]/g, "");
    const changed = line !== this.lastLine;
    this.lastLine = line;
    if (this.live && !this.paused)
      this.draw([
        [this.bar(), " ", counts, paint("dim", this.times())],
        ...waits.map((text) => [paint("dim", `  ${text}`)]),
      ]);
    else if (!this.live && changed) this.tell([render([counts]), ...waits].join("; "));
    this.timer = this.later(this.live ? (changed ? REDRAW_MS : SECOND) : LINE_MS);
  }

  private bar(): Piece {
    const total = this.done + this.state.graph.toDo;
    const full = Math.floor((BAR_WIDTH * this.done) / Math.max(1, total));
    return paint("cyan", `${"█".repeat(full)}${"░".repeat(BAR_WIDTH - full)} ${this.done}/${total}`);
  }

  private times(): string {
    const elapsed = performance.now() - this.began;
    const whole = (ms: number): string => formatDuration(Math.ceil(ms / SECOND) * SECOND);
    const doneHere = this.done - (this.doneAtStart ?? 0);
    if (doneHere >= TASKS_TO_ESTIMATE && doneHere !== this.estimate.done)
      this.estimate = { done: doneHere, endsAt: elapsed * (1 + this.state.graph.toDo / doneHere) };
    const left = this.estimate.endsAt - elapsed;
    return `  ${whole(elapsed)}${left > 0 ? `, about ${whole(left)} left` : ""}`;
  }

  private draw(lines: Piece[][]): void {
    const columns = process.stdout.columns || 80;
    const rows = (line: Piece[]): number =>
      Math.max(1, Math.ceil(line.reduce((sum, piece) => sum + widthOf(piece), 0) / columns));
    process.stdout.write(`${this.erasure()}${lines.map((line) => `${render(line)}\n`).join("")}`);
    this.drawn = lines.reduce((sum, line) => sum + rows(line), 0);
  }

  private erasure(): string {
    return this.drawn > 0 ? `\x1b[${this.drawn}A\r\x1b[J` : "";
  }

  private erase(): void {
    if (this.drawn > 0) process.stdout.write(this.erasure());
    this.drawn = 0;
  }
}
