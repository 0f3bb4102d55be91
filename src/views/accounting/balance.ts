import { LOCAL_START_MS } from "../../engine/read.ts";
import { taskOfInstance } from "../../model/ids.ts";
import { MINUTE } from "../../model/units.ts";
import type { RunView } from "../run.ts";
import { addBooks, type Books, emptyBooks, type Part, UNITS } from "./books.ts";
import type { Ledger } from "./ledger.ts";
import type { Allocation, Booking } from "./records.ts";

/** Why an allocation's figures are not simply measured. */
export type Guess = "live" | "unrecorded" | "clocks" | "size";

/** A booking on the controller's clock, within its allocation. */
export interface Span {
  booking: Booking;
  from: number;
  to: number;
}

/** An allocation on the controller's clock, with its books. */
export interface Account {
  allocation: Allocation;
  from: number;
  to: number;
  books: Books;
  spans: Span[];
  guess: Guess | null;
}

export interface Balance {
  accounts: Account[];
  /** By task name: what its attempts held, and all of the jobs that were theirs alone. */
  tasks: Map<string, Books>;
}

/** Less than this is rounding, or the time that a record takes to be written. */
const TOLERANCE_MS = 1000;

function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

/** What to add to its clock. Nothing, unless it would start before it was asked for, or be heard of before it happened. */
function skewOf({ from, joinedAt, queuedAt, leastLagMs }: Allocation): number {
  const tooEarlyBy = queuedAt - (from ?? joinedAt ?? Number.POSITIVE_INFINITY);
  return leastLagMs < -TOLERANCE_MS || tooEarlyBy > TOLERANCE_MS ? Math.round(leastLagMs) : 0;
}

/** The four moments of an allocation, in order, on the controller's clock. */
function momentsOf(
  allocation: Allocation,
  skew: number,
  horizon: number,
): Record<"from" | "ready" | "done" | "to", number> {
  const ours = (at: number | null): number | null => (at === null ? null : at + skew);
  const joined = ours(allocation.joinedAt);
  const left = ours(allocation.leftAt);
  const from = Math.round(ours(allocation.from) ?? Math.min(allocation.heardAt, joined ?? allocation.heardAt));
  // A killed wrapper's record ends at its last beat, and its agent may have been heard from since.
  const lastHeard = allocation.bookings.reduce(
    (last, booking) => Math.max(last, ours(booking.to ?? booking.from) ?? last),
    Math.max(from, joined ?? from, left ?? from),
  );
  // Ours is the same clock for an agent on `local`, and a pilot whose agent has left is as good as over.
  const jumped = allocation.kind === "local" ? Math.max(0, allocation.jumpedMs ?? 0) : 0;
  const presumed = allocation.goneAt === null ? (left ?? horizon - jumped) : allocation.goneAt - jumped;
  const ended = Math.max(lastHeard, ours(allocation.to) ?? presumed);
  const to = Math.round(clamp(allocation.completingAt ?? ended, from, ended));
  const ready = clamp(joined ?? (allocation.kind === "job" ? from : to), from, to);
  return { from, ready, done: clamp(left ?? to, ready, to), to };
}

function accountOf(allocation: Allocation, horizon: number, booksOf: (booking: Booking) => Books): Account {
  const skew = skewOf(allocation);
  const { from, ready, done, to } = momentsOf(allocation, skew, horizon);
  const books = emptyBooks();
  const isJob = allocation.kind === "job";
  // An agent on `local` starts when it is asked for. One that is slow to join may have missed a jump of the clock.
  const isPrompt = allocation.kind === "local" && ready - from <= LOCAL_START_MS;
  const isRecorded = allocation.to !== null && !allocation.hasLostReports && (allocation.from !== null || isPrompt);
  let guess: Guess | null = allocation.goneAt === null ? "live" : isRecorded ? null : "unrecorded";
  if (isRecorded && (allocation.to ?? 0) + skew < from - TOLERANCE_MS) guess ??= "clocks";
  if (isRecorded && to > (allocation.to ?? 0) + skew + MINUTE) guess ??= "clocks";
  if (allocation.jumpedMs !== null) guess ??= "clocks";
  if (allocation.mayBeLarger) guess ??= "size";
  for (const unit of UNITS) {
    const size = allocation[unit];
    books[unit].allocated = size * (to - from);
    Object.assign(books[unit].parts, {
      startup: size * (ready - from),
      idle: size * (done - ready),
      shutdown: size * (to - done),
    });
  }
  // Whatever a booking is charged comes out of the idle time, so no clock can make the parts exceed the whole.
  const charge = (booking: Booking, part: Part, ms: number): void => {
    const task = isJob ? null : booksOf(booking);
    for (const unit of UNITS) {
      const { parts } = books[unit];
      const amount = Math.min(booking[unit] * ms, parts.idle);
      if (booking[unit] * ms - amount > booking[unit] * TOLERANCE_MS) guess ??= "clocks";
      parts.idle -= amount;
      parts[part] += amount;
      if (task === null) continue;
      task[unit].allocated += amount;
      task[unit].parts[part] += amount;
    }
  };
  const spans = allocation.bookings.map((booking): Span => {
    const begin = booking.from === null ? ready : clamp(booking.from + skew, ready, done);
    const end = isJob ? done : booking.to === null ? Math.round(booking.settledAt ?? done) : booking.to + skew;
    if (!isJob && booking.to === null) guess ??= "unrecorded";
    if (end < begin - TOLERANCE_MS) guess ??= "clocks";
    const span = { booking, from: begin, to: clamp(end, begin, done) };
    charge(booking, isWasted(booking) ? "wasted" : "work", span.to - span.from);
    return span;
  });
  for (const { booking, from: begin } of isJob ? [] : spans) {
    const couldStart = Math.max(
      ready,
      Math.round(booking.queuedAt),
      booking.freeAt === null ? ready : booking.freeAt + skew,
    );
    charge(booking, "overhead", Math.max(0, begin - couldStart));
  }
  if (isJob && allocation.bookings[0]) addBooks(booksOf(allocation.bookings[0]), books);
  return { allocation, from, to, books, spans, guess };
}

/** An attempt that still runs counts as work until it ends otherwise. */
export function isWasted({ result }: Booking): boolean {
  return result !== null && result.outcome !== "success" && result.outcome !== "skipped";
}

/** Up to when the books go: with no controller, nothing is known beyond its last entry. */
export function horizonOf({ state, controller, now }: RunView): number {
  if (state.end) return state.endedAt;
  return controller ? Math.max(now, state.updatedAt) : state.updatedAt;
}

export function balance(view: RunView, ledger: Ledger): Balance {
  const tasks = new Map<string, Books>();
  const booksOf = ({ instance }: Booking): Books => {
    const name = taskOfInstance(instance);
    if (!tasks.has(name)) tasks.set(name, emptyBooks());
    return tasks.get(name) as Books;
  };
  const horizon = horizonOf(view);
  return { accounts: ledger.allocations.map((allocation) => accountOf(allocation, horizon, booksOf)), tasks };
}
