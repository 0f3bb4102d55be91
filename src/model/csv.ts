import { printable } from "./text.ts";

const NUMBER = /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i;

/** A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first. */
function field(cell: string | number | null): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = printable(/^\s*[=+\-@]|^[\t\n]/.test(cell) && !NUMBER.test(cell) ? `'${cell}` : cell);
  return /[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function csvLine(cells: (string | number | null)[]): string {
  return `${cells.map(field).join(",")}\n`;
}
