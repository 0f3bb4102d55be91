// How a calibration stands, from the files that its steps have left.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { State } from "../engine/read.ts";
import { Status } from "../engine/read.ts";
import {
  LEFT_OUT_FILE,
  type LeftOut,
  meanOf,
  type Observed,
  SUMMARY_FILE,
  type Summary,
} from "../model/calibration.ts";
import type { InstanceId } from "../model/ids.ts";

const BINS = 20;
const MOST_POINTS = 400;
const MOST_SHOWN = 24;

/** Of the members: a tenth lie below `low`, and a tenth above `high`. */
export interface Band {
  low: number;
  median: number;
  high: number;
}

export interface Sampled {
  mean: number;
  deviation: number;
  /** The share of the members in each bin. */
  shares: number[];
}

/** The prior is the first iteration, and the posterior the latest that has ended; null if that is the same. */
export interface CalibrationReport {
  iterations: { iter: number; members: number; misfit: (Band & { mean: number }) | null; leftOut: LeftOut[] }[];
  /** Of many, those that have moved most. The bins reach from `least` to `most`. */
  parameters: { name: string; least: number; most: number; prior: Sampled; posterior: Sampled | null }[];
  parameterCount: number;
  responses: { name: string; indices: number[]; prior: Band[]; posterior: Band[] | null; observations: Observed[] }[];
}

function bandOf(values: number[]): Band {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  return { low: at(0.1), median: at(0.5), high: at(0.9) };
}

function sampledOf(values: number[], least: number, most: number): Sampled {
  const mean = meanOf(values);
  const shares = new Array<number>(BINS).fill(0);
  for (const value of values) {
    const bin = Math.min(BINS - 1, Math.floor((BINS * (value - least)) / (most - least)));
    shares[bin] = (shares[bin] ?? 0) + 1 / values.length;
  }
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, deviation: Math.sqrt(squares / Math.max(1, values.length - 1)), shares };
}

function parametersOf(first: Summary, last: Summary | null): CalibrationReport["parameters"] {
  const later = new Map(last?.parameters);
  const all = first.parameters.flatMap(([name, before]) => {
    const after = later.get(name);
    const both = [...before, ...(after ?? [])].sort((a, b) => a - b);
    const [least = 0, most = 0] = [both[0], both.at(-1)];
    if (least === most) return [];
    return {
      name,
      least,
      most,
      prior: sampledOf(before, least, most),
      posterior: after ? sampledOf(after, least, most) : null,
    };
  });
  const moved = ({ prior, posterior }: (typeof all)[number]): number =>
    posterior
      ? (Math.abs(posterior.mean - prior.mean) + Math.abs(posterior.deviation - prior.deviation)) /
        (prior.deviation || 1)
      : 0;
  return all.length > MOST_SHOWN ? all.sort((a, b) => moved(b) - moved(a)).slice(0, MOST_SHOWN) : all;
}

function responsesOf(first: Summary, last: Summary | null): CalibrationReport["responses"] {
  const later = new Map(last?.responses);
  const all = first.responses.map(([name, before]) => {
    const after = later.get(name);
    const length = [...before, ...(after ?? [])].reduce(
      (least, series) => Math.min(least, series.length),
      before[0]?.length ?? 0,
    );
    const count = Math.min(length, MOST_POINTS);
    const indices = Array.from({ length: count }, (_, at) => Math.round((at * (length - 1)) / Math.max(1, count - 1)));
    const bands = (members: number[][]): Band[] =>
      indices.map((index) => bandOf(members.map((series) => series[index] ?? 0)));
    const observations = (last ?? first).observations.filter(({ response }) => response === name);
    return { name, indices, prior: bands(before), posterior: after ? bands(after) : null, observations };
  });
  return all.sort((a, b) => Math.sign(b.observations.length) - Math.sign(a.observations.length)).slice(0, MOST_SHOWN);
}

/** Null if the user has removed it. */
function readIfThere<Value>(path: string): Value | null {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return null;
  }
}

/** The files may be large, and the dashboard asks again and again. */
const known = new WeakMap<State, { results: number; report: CalibrationReport | null }>();

/** Null until an iteration has ended. Files of an earlier run may lie there too, so the run says which count. */
export function calibrationOf(state: State): CalibrationReport | null {
  const { plan, graph, results } = state;
  if (plan.calibration === undefined) return null;
  const cached = known.get(state);
  if (cached?.results === results) return cached.report;
  const { folder, iterations: count } = plan.calibration;
  function read<Value>(task: string, iter: number, file: string): Value | null {
    const place = graph.find(`${task}/${iter}` as InstanceId);
    const status = place?.instances.status(place.index);
    // An update that fails for want of observations has listed them.
    const hasEnded = status === Status.Succeeded || (status === Status.Failed && task === "update");
    return hasEnded ? readIfThere(join(plan.dir, folder, `${iter}`, file)) : null;
  }
  const iterations: CalibrationReport["iterations"] = [];
  let first: Summary | null = null;
  let last: Summary | null = null;
  for (let iter = 0; iter < count; iter++) {
    const summary = read<Summary>("summary", iter, SUMMARY_FILE);
    if (summary === null) break;
    const { members, misfits } = summary;
    const misfit = misfits.length > 0 ? { ...bandOf(misfits), mean: meanOf(misfits) } : null;
    iterations.push({ iter, members: members.length, misfit, leftOut: read("update", iter, LEFT_OUT_FILE) ?? [] });
    if (iter === 0) first = summary;
    else last = summary;
  }
  const report = first && {
    iterations,
    parameters: parametersOf(first, last),
    parameterCount: first.parameters.length,
    responses: responsesOf(first, last),
  };
  known.set(state, { results, report });
  return report;
}
