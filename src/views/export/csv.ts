import { printable } from "../../model/text.ts";
import type { Cell, DataTable } from "./tables.ts";

const NUMBER = /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i;

/** A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first. */
function field(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = printable(/^\s*[=+\-@]|^[\t\n]/.test(cell) && !NUMBER.test(cell) ? `'${cell}` : cell);
  return /[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function csvLine(cells: Cell[]): string {
  return `${cells.map(field).join(",")}\n`;
}

export function* csvOf({ columns, rows }: DataTable): Generator<string> {
  yield csvLine(columns.map(({ name }) => name));
  for (const row of rows()) yield csvLine(row);
}
