import type { KeptRow } from "../../history/kept-results.ts";
import { PASSES, referenceFrom } from "../../model/checks.ts";
import type { Rows } from "./rows.ts";

const POINTS_KEPT = 30;
const BARS = "▁▂▃▄▅▆▇█";

/** One metric of one instance on one site, over the runs. */
export interface Trend {
  id: string;
  site: string | null;
  metric: string;
  unit: string | null;
  /** How many results it has had. Only the latest are among the `points`, oldest first. */
  count: number;
  points: { started: string; value: number; passed: boolean }[];
}

export async function trendsOf(rows: Rows<KeptRow>): Promise<Trend[]> {
  const trends = new Map<string, Trend>();
  for await (const { id, site, started, state, metrics, units = {} } of rows()) {
    for (const [metric, value] of Object.entries(metrics)) {
      const unit = Object.hasOwn(units, metric) ? (units[metric] ?? null) : null;
      const key = JSON.stringify([id, site, metric, unit]);
      const trend = trends.get(key) ?? { id, site, metric, unit, count: 0, points: [] };
      trends.set(key, trend);
      trend.count++;
      trend.points.push({ started, value, passed: state === "succeeded" });
      trend.points = trend.points.sort((a, b) => a.started.localeCompare(b.started)).slice(-POINTS_KEPT);
    }
  }
  return [...trends.values()];
}

/** The median of the passes before the last point, as `reference: history` would have it. */
export function usualOf({ points }: Trend): number | null {
  const passes = points.slice(0, -1).flatMap(({ value, passed }) => (passed ? value : []));
  return referenceFrom(passes.slice(-PASSES.most));
}

/** A bar for each value. The scale spans at least a fifth of the largest, so that noise does not look like a cliff. */
export function barsOf(values: number[]): string {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(most - least, Math.abs(most) / 5) || 1;
  return values.map((value) => BARS[Math.round((BARS.length - 1) * (1 - (most - value) / span))]).join("");
}

/** As in `-12.5%`. Empty where there is nothing to compare with. */
export function describeDifference(value: number | null, reference: number | null): string {
  if (value === null || !reference) return "";
  const change = (100 * (value - reference)) / Math.abs(reference);
  return `${change > 0 ? "+" : ""}${change.toFixed(1)}%`;
}
