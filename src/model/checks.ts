import type { Pairs } from "./plan.ts";
import type { Lookup, Template } from "./template.ts";
import { fillOne } from "./template.ts";
import type { Measurement } from "./work.ts";

/** A regular expression or a unit. It is in pieces if it names parameters; its vars are filled in already. */
export type CheckText = string | Template;

export interface Expect<Text = CheckText> {
  stdout: Text[];
  stderr: Text[];
  not: Text[];
  /** The exit codes that are a success, if not just 0. */
  exit?: number[];
  /** The one that skips the instance on purpose. */
  skip?: number;
}

export const TAKES = ["last", "first", "min", "max", "mean", "sum", "count"] as const;
export type Take = (typeof TAKES)[number];

export interface Metric<Text = CheckText> {
  name: string;
  /** Has one group, and is tried on each line. */
  match: Text;
  /** Left out for `last`. */
  take?: Take;
  /** A template, relative to `cwd`; null for stdout. */
  file: string | null;
  unit: Text | null;
  /** Templates of a number or of `history`, by site; the site `*` stands for any other. */
  references: Pairs;
  /** How far the value may lie from the reference: a share of it (-0.05), or with `absolute` in its own unit. */
  lower: Bound | null;
  upper: Bound | null;
}

export interface Bound {
  by: number;
  absolute: boolean;
}

export const FROM_HISTORY = "history";
/** How many of its last passes make a reference from history. */
export const PASSES = { fewest: 3, most: 10 };

/** Null if there are too few. */
export function referenceFrom(passes: number[]): number | null {
  const sorted = passes.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  if (sorted.length < PASSES.fewest) return null;
  return Number((((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2).toPrecision(15));
}

export function fillText(text: CheckText, lookup: Lookup, spell = (value: string): string => value): string {
  if (typeof text === "string") return text;
  return text.map((piece) => (typeof piece === "string" ? piece : spell(fillOne(piece, lookup) ?? ""))).join("");
}

/** A parameter's value stands for itself, so `c++` and `1.5` are no patterns. */
export function fillPattern(pattern: CheckText, lookup: Lookup): string {
  return fillText(pattern, lookup, (value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
}

export function isGoodExit(expect: Pick<Expect, "exit"> | undefined, code: number): boolean {
  return (expect?.exit ?? [0]).includes(code);
}

export function describeBadExit(expect: Pick<Expect, "exit"> | undefined, code: number): string {
  return `it exited with code ${code}, where ${(expect?.exit ?? [0]).join(" or ")} is expected`;
}

/** Whether a value was held to any bound. One that was not has `passed` by being found. */
export function isChecked({ lower, upper }: Pick<Measurement, "lower" | "upper">): boolean {
  return lower !== null || upper !== null;
}
