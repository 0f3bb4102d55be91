// The rows of `drover results`, as the dashboard takes them.

import { historyFolderOf } from "../../history/kept-results.ts";
import type { ResultRow } from "../../model/assignment.ts";
import type { Layout } from "../../model/layout.ts";
import type { RunView } from "../run.ts";
import type { ResultColumn } from "./columns.ts";
import { columnsOf, sorted } from "./columns.ts";
import { historyRows, resultRows } from "./rows.ts";
import type { Trend } from "./trends.ts";
import { trendsOf } from "./trends.ts";

const MOST_TRENDS = 24;

export interface ResultsPage {
  total: number;
  columns: { title: string; group: ResultColumn["group"] }[];
  /** The first cell of each is its id. */
  rows: (string | number | null)[][];
}

export async function resultsPageOf(
  view: RunView,
  match: string | undefined,
  sort: string | undefined,
  limit: number,
): Promise<ResultsPage> {
  const all = resultRows(view, match === undefined ? [] : [match]);
  const kept: ResultRow[] = [];
  let total = 0;
  for await (const row of (sort === undefined ? all : await sorted(all, await columnsOf(all), sort))())
    if (total++ < limit) kept.push(row);
  const columns = await columnsOf(() => kept);
  return {
    total,
    columns: columns.map(({ title, group }) => ({ title, group })),
    rows: kept.map((row) => columns.map(({ read }) => read(row))),
  };
}

/** Of the metrics that have several results, those whose latest has failed first. */
export async function leadingTrends(layout: Layout, view: RunView, match: string | undefined): Promise<Trend[]> {
  const rows = historyRows(
    historyFolderOf(layout, view.state.plan.name),
    view,
    match === undefined ? [] : [match],
    () => {},
  );
  const trends = (await trendsOf(rows)).filter(({ count }) => count > 1);
  return trends.sort((a, b) => Number(a.points.at(-1)?.passed) - Number(b.points.at(-1)?.passed)).slice(0, MOST_TRENDS);
}
