import type { ResultRow } from "../model/assignment.ts";
import { readable } from "../model/ids.ts";
import { printable } from "../model/text.ts";
import { digitsBetween, formatSize, roughly, USUAL_DIGITS } from "../model/units.ts";
import { some } from "../model/words.ts";
import { lasting } from "../views/accounting/tables.ts";
import type { ResultColumn } from "../views/results/columns.ts";
import type { Rows } from "../views/results/rows.ts";
import type { Trend } from "../views/results/trends.ts";
import { barsOf, describeDifference, usualOf } from "../views/results/trends.ts";
import type { Piece } from "./terminal.ts";
import { clockTime, paint, paintState, render, say, sayTable } from "./terminal.ts";

const TITLES = new Map(Object.entries({ id: "task", seconds: "time", cpuSeconds: "cpu", peakBytes: "memory" }));
/** Said once beneath the table, if all rows agree. */
const OFTEN_ALIKE = ["state", "site", "hosts"];
const WIDEST = 60;

function textOf({ group, name, read }: ResultColumn, row: ResultRow, digits: number): string {
  const cell = read(row);
  if (cell === null) return "";
  if (group !== null) {
    const text = typeof cell === "number" ? roughly(cell, digits) : printable(cell.replace(/[\t\n]/g, " "));
    return text.length > WIDEST ? `${text.slice(0, WIDEST - 1)}…` : text;
  }
  if (typeof cell === "number") return name === "peakBytes" ? formatSize(cell) : lasting(cell);
  if (name === "started") return clockTime(Date.parse(cell));
  return printable(name === "hosts" ? some(row.hosts ?? []) : name === "id" ? readable(cell) : cell);
}

interface Measured {
  column: ResultColumn;
  title: string;
  width: number;
  /** What all rows so far have there; null if they differ. */
  only: string | null | undefined;
  isNumeric: boolean;
  least: number;
  most: number;
  digits: number;
}

async function measure(
  rows: Rows,
  columns: ResultColumn[],
  digits: number[] = [],
): Promise<{ all: Measured[]; count: number }> {
  const isFree = (title: string | undefined): title is string =>
    !!title && columns.every((each) => each.title !== title);
  const all = columns.map((column, at): Measured => {
    const short = column.group === null ? TITLES.get(column.name) : undefined;
    const title = printable(isFree(short) ? short : column.title);
    const range = { least: Number.POSITIVE_INFINITY, most: Number.NEGATIVE_INFINITY };
    return {
      column,
      title,
      width: title.length,
      only: undefined,
      isNumeric: true,
      ...range,
      digits: digits[at] ?? USUAL_DIGITS,
    };
  });
  let count = 0;
  for await (const row of rows()) {
    count++;
    for (const each of all) {
      const [cell, text] = [each.column.read(row), textOf(each.column, row, each.digits)];
      each.width = Math.max(each.width, text.length);
      each.only = each.only === undefined || each.only === text ? text : null;
      each.isNumeric &&= Number.isFinite(Number(cell));
      if (typeof cell !== "number" || each.column.group === null) continue;
      each.least = Math.min(each.least, cell);
      each.most = Math.max(each.most, cell);
    }
  }
  const needed = all.map(({ least, most }) => digitsBetween(least, most));
  // More digits make wider columns. That is rare, so the rows are read again rather than kept.
  return digits.length === 0 && needed.some((each) => each > USUAL_DIGITS)
    ? measure(rows, columns, needed)
    : { all, count };
}

/** An aligned table, without the columns that say nothing. Dates are of interest only `overTime`. */
export async function* tableOf(rows: Rows, columns: ResultColumn[], overTime: boolean): AsyncGenerator<string> {
  const isOfUse = ({ group, name }: ResultColumn): boolean =>
    group !== null || (name !== "name" && (overTime || name !== "started"));
  const { all, count } = await measure(rows, columns.filter(isOfUse));
  const isAlike = ({ column: { group, name }, only }: Measured): boolean =>
    count > 1 && only !== null && (group === "params" || (group === null && OFTEN_ALIKE.includes(name)));
  const filled = all.filter(({ only }) => only !== "");
  const shown = filled.filter((each) => !isAlike(each));
  const lineOf = (cell: (each: Measured) => string, colour: (text: string, each: Measured) => Piece): string => {
    const cells = shown.map((each, at) => {
      const text = each.isNumeric
        ? cell(each).padStart(each.width)
        : at === shown.length - 1
          ? cell(each)
          : cell(each).padEnd(each.width);
      return render([colour(text, each)]);
    });
    return `${cells.join("  ").trimEnd()}\n`;
  };
  yield lineOf(
    ({ title }) => title,
    (text) => paint("bold", text),
  );
  for await (const row of rows())
    yield lineOf(
      ({ column, digits }) => textOf(column, row, digits),
      (text, { column }) => (column.title === "state" ? paintState(row.state, text) : text),
    );
  const alike = filled.filter(isAlike).map(({ title, only }) => `${title} ${only}`);
  if (alike.length > 0) yield `${render([paint("dim", `All ${count} have ${alike.join(", ")}.`)])}\n`;
}

export function sayTrends(trends: Trend[]): void {
  const hasSites = new Set(trends.map(({ site }) => site)).size > 1;
  const rows = trends.map((trend): Piece[] => {
    const { id, site, metric, unit, count, points } = trend;
    const [{ value = 0, passed = true } = {}, usual] = [points.at(-1), usualOf(trend)];
    return [
      `${readable(id)}${hasSites ? ` on ${site}` : ""}`,
      metric,
      String(count),
      barsOf(points.map((point) => point.value)),
      usual === null ? "" : roughly(usual),
      `${roughly(value)} ${unit ?? ""}`.trim(),
      describeDifference(value, usual),
      passed ? "" : paint("red", "failed"),
    ];
  });
  if (rows.length === 0) return;
  say();
  sayTable(
    [["task", "metric", "results", "trend", "usual", "latest", "change"].map((word) => paint("bold", word)), ...rows],
    "",
  );
}
