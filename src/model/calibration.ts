// What the steps of a calibration are told, and what they leave in its folder.

import type { Pairs } from "./plan.ts";

export const DISTRIBUTIONS = {
  uniform: ["min", "max"],
  loguniform: ["min", "max"],
  normal: ["mean", "deviation"],
  lognormal: ["mean", "deviation"],
  truncated_normal: ["mean", "deviation", "min", "max"],
  clipped_normal: ["mean", "deviation", "min", "max"],
  triangular: ["min", "mode", "max"],
  discrete_uniform: ["steps", "min", "max"],
  constant: ["value"],
} as const;

export interface Distribution {
  kind: keyof typeof DISTRIBUTIONS;
  numbers: number[];
}

export interface Parameter {
  /** As written. ERT's have their group before a colon. */
  key: string;
  /** Its name as a variable and in results; null if it cannot be one. */
  variable: string | null;
  /** Null for a column of the design. */
  prior: Distribution | null;
  /** The design's values, in the order of the members. */
  values?: string[];
}

export interface Observed {
  response: string;
  index: number;
  value: number;
  error: number;
}

/** All that decides the prior, and the files that a member is given. */
export interface Ensemble {
  seed: string;
  members: number[];
  parameters: Parameter[];
  /** The files are written as ERT writes them. */
  ert?: { defines: Pairs; templates: string[]; runPath: string };
}

export interface Measured {
  responses: string[];
  observations: Observed[];
}

export interface Method {
  /** By iteration, the factor on the observations' variance. */
  inflations: number[];
  truncation: number;
  /** The least correlation that counts; `adaptive` is 3 / sqrt(members). */
  localisation: number | "adaptive" | null;
  /** How many deviations make an outlier. */
  outliers: number | null;
  leastSpread: number;
  /** The keys of the parameters that keep their prior. */
  fixed: string[];
}

export interface Calibration {
  /** From the workflow's folder. It has one for each iteration. */
  folder: string;
  iterations: number;
  /** By its digest, each part that a step is told. A step names only those that it needs, so an edit repeats no other. */
  parts: Record<string, Ensemble | Measured | Method>;
}

/** The members that have come through one iteration. */
export interface Summary {
  members: number[];
  /** A value for each member, of the parameters that are numbers. */
  parameters: [name: string, values: number[]][];
  /** A series for each member. */
  responses: [name: string, series: number[][]][];
  observations: Observed[];
  misfits: number[];
}

/** An observation that an update has not used. */
export interface LeftOut extends Observed {
  why: "outlier" | "no spread";
}

/** The `name=value` lines of a member, as they are staged into its folder. */
export const VALUES_FILE = ".drover-values";
export const SUMMARY_FILE = "summary.json";
export const LEFT_OUT_FILE = "left-out.json";

/** A parameter's key without its group. */
export function bare(key: string): string {
  return key.slice(key.indexOf(":") + 1);
}

/** Replaces ERT's `<NAME>`, in the values too. What is not known stays. */
export function substitute(text: string, lookup: (name: string) => string | undefined, depth = 20): string {
  return text.replace(/<([^<>\s]+)>/g, (all, name: string) => {
    const value = depth > 0 ? lookup(name) : undefined;
    return value === undefined ? all : substitute(value, lookup, depth - 1);
  });
}

export function meanOf(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
