import { writeFile } from "node:fs/promises";
import { balance } from "../../views/accounting/balance.ts";
import { Bookkeeper } from "../../views/accounting/ledger.ts";
import { type Report, reportOf } from "../../views/accounting/report.ts";
import { seriesOf } from "../../views/accounting/series.ts";
import { inOrderOfNeed, lasting, metricsTable, type TextTable, tablesOf } from "../../views/accounting/tables.ts";
import { calibrationTables } from "../../views/calibration-tables.ts";
import { EXIT } from "../exit-codes.ts";
import { findRun, type RunOptions, readerOf, shortPath, viewOf } from "../find-run.ts";
import { paint, paintState, pour, say, sayTable, toJson, widthOf } from "../terminal.ts";

const ROWS_SHOWN = 40;

function sayText({ title, head, rows }: TextTable): void {
  const shown = rows.slice(0, ROWS_SHOWN);
  const widths = head.map((name, at) => Math.max(name.length, ...shown.map((row) => widthOf(row[at] ?? ""))));
  const aligned = (row: string[]): string[] => row.map((cell, at) => (at > 0 ? cell.padStart(widths[at] ?? 0) : cell));
  say();
  say(paint("bold", title));
  sayTable([aligned(head).map((name) => paint("dim", name)), ...shown.map(aligned)]);
  if (shown.length < rows.length) say(paint("dim", `  and ${rows.length - shown.length} more; --json lists all`));
}

function sayList(title: string, lines: string[]): void {
  if (lines.length === 0) return;
  say();
  say(paint("bold", title));
  for (const line of lines) say(`  ${line}`);
}

function sayReport(report: Report): void {
  say(paint("bold", report.name), " ", paintState(report.state), ` after ${lasting(report.elapsed)}`);
  if (report.cores.allocated === 0) say("Nothing has been allocated yet.");
  for (const table of report.calibration ? calibrationTables(report.calibration) : []) sayText(table);
  for (const table of tablesOf(report)) sayText(table);
  if (report.metrics.length > 0) sayText(metricsTable({ metrics: inOrderOfNeed(report.metrics) }));
  sayList("Estimated (~)", report.estimated);
  sayList("Advice", report.advice);
}

export async function report({ dir, json, html }: RunOptions & { html?: string }): Promise<number> {
  const layout = findRun(dir);
  const keeper = new Bookkeeper();
  const view = await viewOf(layout, readerOf(layout, keeper));
  const balanced = balance(view, keeper.of(view.state));
  const made = reportOf(view, balanced);
  if (html !== undefined) {
    const { reportPage } = await import("../../ui/report-page.tsx");
    await writeFile(html, reportPage(made, seriesOf(balanced.accounts, view.state.createdAt)));
  }
  if (json) await pour(`${toJson(made)}\n`);
  else if (html === undefined) sayReport(made);
  else say(`Wrote ${shortPath(html)}.`);
  return EXIT.done;
}
