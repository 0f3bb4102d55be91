import { formatDuration, formatSize } from "../../model/units.ts";
import { MEMORY_FLOOR } from "./advice.ts";
import { type Book, type Books, PART_TITLES, PARTS, percentages, UNITS, type Unit } from "./books.ts";
import type { Report } from "./report.ts";
import type { Spread } from "./spread.ts";
import type { MetricReport, Use } from "./tasks.ts";

/** A part of the report, as the terminal and the page both show it. */
export interface TextTable {
  title: string;
  head: string[];
  rows: string[][];
}

export const UNIT_TITLES: Record<Unit, string> = { cores: "core", gpus: "GPU" };

export function lasting(seconds: number): string {
  return seconds >= 1 && seconds < 10 ? `${Number(seconds.toFixed(1))}s` : formatDuration(Math.round(seconds * 1000));
}

/** Hours, unless the whole is too small to show in them. */
export function scaleOf({ allocated }: Book): { name: string; format(seconds: number): string } {
  const [name, size] = allocated >= 3600 ? ["hours", 3600] : ["seconds", 1];
  const digits = size === 1 || allocated >= 3600_000 ? 1 : 2;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return { name, format: (seconds) => (seconds / size).toLocaleString("en", options) };
}

function bookTable(report: Report, unit: Unit): TextTable {
  const { name, format } = scaleOf(report[unit]);
  const row = (label: string, { [unit]: book }: Books): string[][] =>
    book.allocated > 0 ? [[label, format(book.allocated), ...PARTS.map((part) => format(book.parts[part]))]] : [];
  // The cores of this machine cost nothing, so where there are both, the percentages are of the others.
  const isMixed = report.charged[unit].allocated > 0 && report.charged[unit].allocated < report[unit].allocated;
  const shares = percentages((isMixed ? report.charged : report)[unit]);
  const title = `${UNIT_TITLES[unit]}-${name}`;
  const mark = report.estimated.length > 0 ? " ~" : "";
  const whole = row(`run${mark}`, report);
  return {
    title: title.charAt(0).toUpperCase() + title.slice(1),
    head: ["", "allocated", ...PARTS.map((part) => PART_TITLES[part])],
    rows: [
      ...(isMixed ? row(`charged${mark}`, report.charged) : whole),
      ...(report[unit].allocated > 0 ? [["", "100%", ...PARTS.map((part) => `${shares[part].toFixed(1)}%`)]] : []),
      ...(isMixed ? whole : []),
      ...report.sites.flatMap((site) => row(`site ${site.name}${site.estimated ? " ~" : ""}`, site)),
      ...report.tasks.flatMap((task) => row(`task ${task.name}${task.estimated ? " ~" : ""}`, task)),
      ...report.pilots.flatMap((pilot) =>
        row(
          `pilot ${pilot.job ?? "?"}${pilot.start > 1 ? `, start ${pilot.start}` : ""}${pilot.estimated ? " ~" : ""}`,
          pilot,
        ),
      ),
    ],
  };
}

function spreadTable(title: string, spreads: [string, Spread | null][]): TextTable {
  return {
    title,
    head: ["", "count", "least", "median", "90%", "99%", "most"],
    rows: spreads.flatMap(([name, each]) =>
      each ? [[name, String(each.count), ...[each.min, each.p50, each.p90, each.p99, each.max].map(lasting)]] : [],
    ),
  };
}

function useOf(use: Use | null, format: (value: number) => string, used = format): string {
  return use ? used(use.used) + (use.asked === null ? "" : ` of ${format(use.asked)}`) : "-";
}

function peak(bytes: number): string {
  return bytes < MEMORY_FLOOR ? `<${formatSize(MEMORY_FLOOR)}` : formatSize(bytes);
}

/** Those that have any rows. */
export function tablesOf(report: Report): TextTable[] {
  const { sites, tasks, stages, criticalPath } = report;
  const total = (key: "waited" | "ran"): string => lasting(criticalPath.reduce((sum, step) => sum + step[key], 0));
  const tables: TextTable[] = [
    ...UNITS.map((unit) => bookTable(report, unit)),
    spreadTable(
      "Waits in the queue",
      sites.map(({ name, queueWait }) => [name, queueWait]),
    ),
    spreadTable(
      "Durations of successful attempts",
      tasks.map(({ name, duration }) => [name, duration]),
    ),
    {
      title: "Used, of what was asked for",
      head: ["", "longest time", "busy cores", "peak memory"],
      rows: tasks
        .filter(({ time }) => time)
        .map(({ name, time, cpu, memory }) => [
          name,
          useOf(time, lasting),
          useOf(cpu, String),
          useOf(memory, formatSize, peak),
        ]),
    },
    {
      title: "Stages",
      head: ["", "attempts", "began after", "took", "core time", "CPU time"],
      rows: (stages.length > 1 ? stages : []).map(({ name, attempts, start, elapsed, coreSeconds, cpuSeconds }) => [
        name,
        String(attempts),
        ...[start, elapsed, coreSeconds].map(lasting),
        cpuSeconds === null ? "-" : lasting(cpuSeconds),
      ]),
    },
    {
      title: `Critical path: ${total("ran")} running, ${total("waited")} waiting`,
      head: ["", "waited", "ran"],
      rows: criticalPath.map(({ id, waited, ran }) => [id, lasting(waited), lasting(ran)]),
    },
  ];
  return tables.filter(({ rows }) => rows.length > 0);
}

/** With as many digits as it takes to tell them apart. */
function distinctly(values: (number | null)[]): string[] {
  const spelled = (digits: number): string[] =>
    values.map((value) => (value === null ? "-" : String(Number(value.toPrecision(digits)))));
  let digits = 6;
  while (digits < 17 && new Set(spelled(digits)).size < new Set(values).size) digits++;
  return spelled(digits);
}

function differenceOf({ value, reference }: MetricReport): string {
  if (value === null || reference === null) return "-";
  const signed = (number: number): string => `${number > 0 ? "+" : ""}${Number(number.toPrecision(3))}`;
  return (
    signed(value - reference) +
    (reference === 0 ? "" : ` (${signed((100 * (value - reference)) / Math.abs(reference))}%)`)
  );
}

/** The failures first. */
export function inOrderOfNeed(metrics: MetricReport[]): MetricReport[] {
  return metrics.toSorted((a, b) => Number(a.passed && !a.isOutdated) - Number(b.passed && !b.isOutdated));
}

export function metricsTable({ metrics }: Pick<Report, "metrics">): TextTable {
  return {
    title: "Metrics",
    head: ["", "value", "reference", "least", "most", "difference", "result"],
    rows: metrics.map((metric) => {
      const { id, name, unit, value, reference, lower, upper, passed, checked, isOutdated } = metric;
      return [
        `${id} ${name}${unit ? ` (${unit})` : ""}`,
        ...distinctly([value, reference, lower, upper]),
        differenceOf(metric),
        isOutdated ? "A LATER ATTEMPT FAILED" : passed ? (checked ? "passed" : "recorded") : "FAILED",
      ];
    }),
  };
}
