import { existsSync, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import type { KeptRow } from "../../history/kept-results.ts";
import { historyFolderOf } from "../../history/kept-results.ts";
import { ownTargets } from "../../importers/targets.ts";
import type { ResultRow } from "../../model/assignment.ts";
import { csvLine } from "../../model/csv.ts";
import { InputError } from "../../model/errors.ts";
import { HISTORY, Layout, RUNS_FOLDER } from "../../model/layout.ts";
import { isRun, runsIn, shortPath } from "../../runs/folders.ts";
import { describeNodes } from "../../views/nodes.ts";
import { columnsOf, sorted } from "../../views/results/columns.ts";
import type { Rows } from "../../views/results/rows.ts";
import { historyRows, resultRows } from "../../views/results/rows.ts";
import { trendsOf } from "../../views/results/trends.ts";
import type { RunView } from "../../views/run.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunOptions } from "../find-run.ts";
import { findRun, viewOf } from "../find-run.ts";
import { sayTrends, tableOf } from "../results-table.ts";
import { jsonList, paint, pour, pourAll, say, warn } from "../terminal.ts";

interface ResultsFlags extends RunOptions {
  sort?: string;
  history?: boolean;
  csv?: boolean;
}

async function print<Row extends ResultRow>(
  all: Rows<Row>,
  { sort, history = false, csv, json }: ResultsFlags,
): Promise<void> {
  const columns = json && sort === undefined ? [] : await columnsOf(all);
  const rows = sort === undefined ? all : await sorted(all, columns, sort);
  async function* csvLines(): AsyncGenerator<string> {
    yield csvLine(columns.map(({ title }) => title));
    for await (const row of rows()) yield csvLine(columns.map(({ read }) => read(row)));
  }
  await pourAll(json ? jsonList(rows()) : csv ? csvLines() : tableOf(rows, columns, history));
  if (json) await pour("\n");
}

/** Where `clean` has left a history and no run: beside the run that `--dir` names, or else the only one here. */
function historyAlone(dir: string | undefined): string | null {
  const named = dir === undefined ? null : historyFolderOf(new Layout(resolve(dir)), basename(resolve(dir)));
  if (named !== null && existsSync(named)) return isRun(dir ?? "") ? null : named;
  const folder = resolve(dir ?? ".");
  const histories = join(folder, RUNS_FOLDER, HISTORY);
  const names = runsIn(folder).length === 0 && existsSync(histories) ? readdirSync(histories).sort() : [];
  if (names.length < 2) return names[0] === undefined ? null : join(histories, names[0]);
  const choices = names.map((name) => `  --dir ${shortPath(join(folder, RUNS_FOLDER, name))}`);
  throw new InputError(`several runs have left their results here; choose one:\n${choices.join("\n")}`);
}

/** The run's history, and the run itself if it is still there. */
async function findHistory(dir: string | undefined): Promise<[folder: string, view: RunView | null]> {
  const alone = historyAlone(dir);
  if (alone !== null) return [alone, null];
  const layout = findRun(dir);
  const view = await viewOf(layout);
  return [historyFolderOf(layout, view.state.plan.name), view];
}

async function printHistory(written: string[], flags: ResultsFlags): Promise<void> {
  const [folder, view] = await findHistory(flags.dir);
  const targets = view ? await ownTargets(written, view.state.plan) : written;
  const faults = new Set<string>();
  const rowsOf = (some: string[]): Rows<KeptRow> => historyRows(folder, view, some, (fault) => faults.add(fault));
  const isEmpty = async (rows: Rows): Promise<boolean> => {
    for await (const _ of rows()) return false;
    return true;
  };
  for (const target of targets) {
    if (!(await isEmpty(rowsOf([target])))) continue;
    if (view === null) throw new InputError(`no result matches "${target}"; leave it out to see all`);
    // One that the run has is no mistake, though it has no result yet.
    resultRows(view, [target]);
  }
  const rows = rowsOf(targets);
  const isForPeople = !flags.json && !flags.csv;
  if (isForPeople && (await isEmpty(rows))) say("Nothing has ended yet.");
  else await print(rows, flags);
  if (isForPeople) sayTrends(await trendsOf(rows));
  for (const fault of faults) warn(`drover: ${fault}`);
}

export async function results(written: string[], flags: ResultsFlags): Promise<number> {
  if (flags.history) await printHistory(written, flags);
  else {
    const view = await viewOf(findRun(flags.dir));
    await print(resultRows(view, await ownTargets(written, view.state.plan)), flags);
    if (!flags.json && !flags.csv && written.length === 0)
      for (const line of describeNodes(view.state)) say(paint("yellow", line));
  }
  return EXIT.done;
}
