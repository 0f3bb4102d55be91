import { isChecked, PASSES } from "../model/checks.ts";
import { type InstanceId, readable } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { plural } from "../model/units.ts";
import type { Measurement } from "../model/work.ts";
import { measuredIds } from "../views/ending.ts";
import { barsOf, describeDifference } from "../views/results/trends.ts";
import type { State } from "../views/run.ts";
import { commandFor, readerOf } from "./find-run.ts";
import { type Piece, paint, say, sayTable, widthOf } from "./terminal.ts";

const INSTANCES_SHOWN = 30;

function verdictOf(metric: Measurement): Piece {
  const { passed, history, reference } = metric;
  if (!passed) return paint("red", "FAIL");
  if (history && reference === null) return paint("dim", `recorded; a reference takes ${PASSES.fewest} earlier passes`);
  return paint("green", isChecked(metric) ? "pass" : "");
}

function rowOf(id: InstanceId, metric: Measurement): Piece[] {
  const { name, value, unit, reference, lower, upper, history = [] } = metric;
  return [
    readable(id),
    name,
    value === null ? "not found" : `${value} ${unit ?? ""}`.trim(),
    `${reference ?? ""}`,
    describeDifference(value, reference),
    isChecked(metric) ? `${lower ?? ""}..${upper ?? ""}` : "",
    history.length > 0 && value !== null ? barsOf([...history, value]) : "",
    verdictOf(metric),
  ];
}

/** The metrics of each instance's last attempt. Where there are too many, the failures come first. */
export async function sayMetrics(layout: Layout, state: State): Promise<void> {
  const { ids: shown, total } = measuredIds(state, INSTANCES_SHOWN);
  if (total === 0) return;
  const view = await readerOf(layout).read();
  const rows: Piece[][] = [];
  for (const id of shown)
    for (const metric of (await view.triesOf(id)).at(-1)?.result?.metrics ?? []) rows.push(rowOf(id, metric));
  if (rows.length === 0) return;
  const head = ["task", "metric", "value", "reference", "change", "allowed", "trend", "verdict"];
  const isUsed = (_: unknown, column: number): boolean => rows.some((row) => widthOf(row[column] ?? "") > 0);
  say();
  sayTable([head.map((word) => paint("bold", word)), ...rows].map((row) => row.filter(isUsed)));
  if (total > shown.length)
    say(paint("dim", `  and ${plural(total - shown.length, "more task")}: ${commandFor(layout, "results")}`));
  say();
}
