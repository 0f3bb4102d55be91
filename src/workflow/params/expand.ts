import { resolve } from "node:path";
import { InputError } from "../../model/errors.ts";
import type { Axis } from "../../model/plan.ts";
import { MEBIBYTE } from "../../model/units.ts";
import { readTextFile } from "../source/text-file.ts";
import { allMarkedNotice, type KeptRows, noticesOf } from "./comments.ts";
import { glob } from "./glob.ts";

export const MOST_INSTANCES = 10_000_000;
/** A plan goes into the journal with all the values that it has read. */
export const MOST_VALUES = 1_000_000;
const LARGEST_LIST = 32 * MEBIBYTE;
export const TOO_MANY = "let each instance do more, or split the run";

/** The axes with their globs and files read, relative to `dir`. Throws an `InputError` if that gives no good values. */
export function readAxes(axes: Axis[], dir: string): Axis[] {
  const read = axes.map((axis) => {
    const notices: string[] = [];
    const values = readAxis(axis, dir, (notice) => notices.push(notice));
    return notices.length > 0 && values.kind === "list" ? { ...values, notices } : values;
  });
  const size = sizeOf(read);
  if (size > MOST_INSTANCES)
    throw new InputError(`that makes ${size} instances, and a run holds 10 million; ${TOO_MANY}`);
  return read;
}

type Tell = (notice: string) => void;

export function readAxis(axis: Axis, dir: string, tell: Tell, keptRows: KeptRows = new Set()): Axis {
  if (axis.kind === "glob") return { kind: "list", name: axis.name, values: readGlob(axis.path, dir), stems: true };
  return axis.kind === "lines"
    ? { kind: "list", name: axis.name, values: readLines(axis.path, dir, tell, keptRows) }
    : axis;
}

/** How many instances the axes make. One that has no end, or is not read yet, counts as one value. */
export function sizeOf(axes: Axis[]): number {
  const stepsOf = (axis: Axis): number =>
    "rows" in axis ? axis.rows.length : "values" in axis ? axis.values.length : "count" in axis ? (axis.count ?? 1) : 1;
  return axes.reduce((product, axis) => product * stepsOf(axis), 1);
}

function readGlob(pattern: string, dir: string): string[] {
  const paths = new Set<string>();
  for (const path of glob(pattern, dir)) {
    if (paths.add(path).size > MOST_VALUES) throw new InputError(`over a million files match ${pattern}; ${TOO_MANY}`);
  }
  if (paths.size > 0) return [...paths].sort();
  throw new InputError(`no file matches ${pattern}; check the pattern, which starts from ${dir}`);
}

function readLines(path: string, dir: string, tell: Tell, keptRows: KeptRows): string[] {
  const lineOf = new Map<string, number>();
  const lines = readList(path, dir)
    .split("\n")
    .map((line) => line.trim());
  const mayHaveComments = lines.some((value) => value !== "" && !value.startsWith("#"));
  const [leftOut, kept]: [number[], number[]] = [[], []];
  for (const [at, value] of lines.entries()) {
    if (mayHaveComments && value.startsWith("#")) {
      (keptRows.has(value) ? kept : leftOut).push(at + 1);
      if (!keptRows.has(value)) continue;
    }
    if (lineOf.has(value)) {
      throw new InputError(`${path}:${at + 1}: "${value}" is on line ${lineOf.get(value)} already; remove one`);
    }
    if (value !== "") lineOf.set(value, at + 1);
  }
  for (const [line, text] of noticesOf(leftOut, kept, "make the file a table, and put quotes around it"))
    tell(`${path}:${line}: ${text}`);
  const [first] = lineOf.values();
  if (!mayHaveComments && first !== undefined)
    tell(`${path}:${first}: ${allMarkedNotice("line", "make the file a table, and put quotes around each value")}`);
  return [...lineOf.keys()];
}

/** The text of a list or a table, which is not empty. */
export function readList(path: string, dir: string): string {
  let text: string | null;
  try {
    text = readTextFile(resolve(dir, path), LARGEST_LIST, TOO_MANY);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}`) : error;
  }
  if (text === null) throw new InputError(`there is no file ${path}; check the path, which starts from ${dir}`);
  if (text.trim() === "") throw new InputError(`${path} is empty; give it a line for each instance`);
  if (/[\0\p{Cs}]/u.test(text)) throw new InputError(`${path} is not plain text; save it as CSV or as text`);
  let lines = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) {
    // A million rows leave room for a heading and a title.
    if (++lines > MOST_VALUES + 100) throw new InputError(`${path} has over a million lines; ${TOO_MANY}`);
  }
  return text;
}
