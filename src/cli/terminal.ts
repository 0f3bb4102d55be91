import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import type { Counts, TaskState } from "../model/assignment.ts";
import { printable } from "../model/text.ts";
import type { RunState } from "../views/status.ts";

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Colour = keyof typeof COLOURS;

/** Text that has been made safe for a terminal, and so may hold our own colours. */
class Painted {
  constructor(readonly text: string) {}
}

export type Piece = string | Painted;

export function isTerminal(): boolean {
  return process.stdout.isTTY === true && process.env.TERM !== "dumb";
}

export function paint(colour: Colour | null, text: string): Painted {
  const coloured = colour !== null && isTerminal() && !process.env.NO_COLOR;
  return new Painted(coloured ? `\x1b[${COLOURS[colour]}m${printable(text)}\x1b[0m` : printable(text));
}

export function render(pieces: Piece[]): string {
  return pieces.map((piece) => (piece instanceof Painted ? piece.text : printable(piece))).join("");
}

/** Prints a line. Whatever users or schedulers wrote is shown, and never obeyed. */
export function say(...pieces: Piece[]): void {
  process.stdout.write(`${render(pieces)}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function warnOfNotices(notices: string[] = []): void {
  for (const notice of notices) warn(`note: ${notice}`);
}

/** For output of any length: waits while the reader is behind. */
export async function pour(data: string | Buffer): Promise<void> {
  if (!process.stdout.write(data)) await once(process.stdout, "drain");
}

/** As `pour`, for many small pieces. */
export async function pourAll(pieces: AsyncIterable<string>): Promise<void> {
  let text = "";
  for await (const piece of pieces) {
    text += piece;
    if (text.length < 1 << 16) continue;
    await pour(text);
    text = "";
  }
  await pour(text);
}

/** JSON leaves the C1 controls as they are, and some terminals obey those. */
export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(/[\u007f-\u009f]/g, (each) => `\\u00${each.charCodeAt(0).toString(16)}`);
}

/** A list in pieces, with an item on each line. */
export async function* jsonList(items: AsyncIterable<unknown> | Iterable<unknown>): AsyncGenerator<string> {
  let separator = "";
  yield "[";
  for await (const item of items) {
    yield separator + toJson(item);
    separator = ",\n";
  }
  yield "]";
}

const STATE_COLOURS: Record<TaskState | RunState, Colour | null> = {
  waiting: null,
  queued: "yellow",
  running: "cyan",
  succeeded: "green",
  failed: "red",
  skipped: "dim",
  cancelled: "yellow",
  cancelling: "yellow",
  stopped: "yellow",
};

export function paintState(state: TaskState | RunState, text: string = state): Painted {
  return paint(STATE_COLOURS[state], text);
}

const ORDER: TaskState[] = ["succeeded", "failed", "skipped", "cancelled", "running", "queued", "waiting"];

/** `46 succeeded, 2 running` */
export function paintCounts(counts: Counts): Painted {
  const parts = ORDER.filter((state) => counts[state] > 0).map(
    (state) => paintState(state, `${counts[state]} ${state}`).text,
  );
  return new Painted(parts.join(", "));
}

export function widthOf(piece: Piece): number {
  return stripVTControlCharacters(render([piece])).length;
}

/** Prints rows with their columns lined up. */
export function sayTable(rows: Piece[][], indent = "  "): void {
  const widths: number[] = [];
  for (const row of rows) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, widthOf(cell));
  for (const row of rows) {
    const cells = row.map((cell, at) => render([cell]) + " ".repeat((widths[at] ?? 0) - widthOf(cell)));
    say(new Painted(`${indent}${cells.join("  ").trimEnd()}`));
  }
}

export function clockTime(ms: number): string {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}
