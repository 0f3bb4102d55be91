import type { JSX } from "preact";
import { type Book, PART_MEANINGS, PART_TITLES, PARTS, percentages, UNITS } from "../../views/accounting/books.ts";
import type { Report } from "../../views/accounting/report.ts";
import type { Series } from "../../views/accounting/series.ts";
import {
  inOrderOfNeed,
  lasting,
  metricsTable,
  scaleOf,
  type TextTable,
  tablesOf,
  UNIT_TITLES,
} from "../../views/accounting/tables.ts";
import type { MetricReport } from "../../views/accounting/tasks.ts";
import type { CalibrationReport } from "../../views/calibration.ts";
import { calibrationTables } from "../../views/calibration-tables.ts";
import { CalibrationPlots } from "./calibration.tsx";
import { Bar, Glyph } from "./states.tsx";
import { TimePlots } from "./time-plots.tsx";

const ROWS_SHOWN = 300;

function Split({ title, book, whose }: { title: string; book: Book; whose: string }): JSX.Element {
  const { name, format } = scaleOf(book);
  const shares = percentages(book);
  return (
    <section class="card">
      <h2>
        <span class="large">{format(book.allocated)}</span> {title}-{name} {whose}
      </h2>
      <Bar pieces={PARTS.map((part) => [part, book.parts[part]])} />
      <div class="parts">
        {PARTS.map((part) => (
          <p key={part}>
            <span class={`key ${part}`}>
              {PART_TITLES[part]} <b>{shares[part].toFixed(1)}%</b>
            </span>{" "}
            <small class="muted">{PART_MEANINGS[part]}</small>
          </p>
        ))}
      </div>
    </section>
  );
}

/** What a scheduler has allocated, or if there is none of that, this machine. */
function Headline({ report }: { report: Report }): JSX.Element {
  const isCharged = report.charged.cores.allocated > 0;
  const books = isCharged ? report.charged : report;
  const local = report.cores.parts.work - books.cores.parts.work;
  const whose = isCharged ? "allocated by the scheduler" : "on this machine";
  return (
    <>
      <div class="columns">
        {UNITS.map(
          (unit) =>
            books[unit].allocated > 0 && (
              <Split key={unit} title={UNIT_TITLES[unit]} book={books[unit]} whose={whose} />
            ),
        )}
      </div>
      {local > 0 && (
        <p class="muted">
          Tasks on this machine did {lasting(local)} of work on a core besides. That is not in the figures above, or in
          the plot of cores.
        </p>
      )}
    </>
  );
}

interface FiguresProps {
  table: TextTable;
  /** Where a row's first cell leads. */
  link?: (row: number) => string | undefined;
  extra?: (row: number) => JSX.Element;
}

function Figures({ table: { title, head, rows }, link, extra }: FiguresProps): JSX.Element {
  return (
    <section class="card">
      <h2>{title}</h2>
      <table class="figures">
        <thead>
          <tr>
            {head.map((name, column) => (
              <th key={column}>{name}</th>
            ))}
            {extra && <th>against its reference</th>}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, ROWS_SHOWN).map((row, at) => (
            <tr key={at}>
              {row.map((cell, column) => (
                <td key={column}>{column === 0 && link?.(at) ? <a href={link(at)}>{cell}</a> : cell}</td>
              ))}
              {extra && <td>{extra(at)}</td>}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > ROWS_SHOWN && (
        <p class="muted">
          and {rows.length - ROWS_SHOWN} more; <code>drover report --json</code> lists all
        </p>
      )}
    </section>
  );
}

/** The band that passes, a tick for the reference and a dot for the value. */
function Gauge({ metric }: { metric: MetricReport }): JSX.Element {
  const { value, reference, lower, upper } = metric;
  const passed = metric.passed && !metric.isOutdated;
  const centre = reference ?? 0;
  const reach = Math.max(...[value, lower, upper].map((each) => Math.abs((each ?? centre) - centre))) * 1.2 || 1;
  const x = (at: number): number => 80 + (80 * (at - centre)) / reach;
  const [from, to] = [lower === null ? 0 : x(lower), upper === null ? 160 : x(upper)];
  return (
    <span class="badge">
      {value !== null && reference !== null && (
        <svg class="gauge" viewBox="0 0 160 14" aria-hidden="true">
          <rect x={from} width={Math.max(0, to - from)} y="3" height="8" rx="2" />
          <path d="M80 0v14" />
          <circle class={passed ? "succeeded" : "failed"} cx={x(value)} cy="7" r="4.5" />
        </svg>
      )}
      <Glyph state={passed ? "succeeded" : "failed"} />
    </span>
  );
}

function Notes({ title, lines }: { title: string; lines: string[] }): JSX.Element | null {
  const withCode = (line: string): (string | JSX.Element)[] =>
    line.split("`").map((piece, at) => (at % 2 === 1 ? <code key={at}>{piece}</code> : piece));
  return lines.length === 0 ? null : (
    <section class="card">
      <h2>{title}</h2>
      <ul>
        {lines.map((line) => (
          <li key={line}>{withCode(line)}</li>
        ))}
      </ul>
    </section>
  );
}

export function CalibrationView({ calibration }: { calibration: CalibrationReport }): JSX.Element {
  return (
    <>
      <CalibrationPlots calibration={calibration} />
      <div class="columns">
        {calibrationTables(calibration).map((table) => (
          <Figures key={table.title} table={table} />
        ))}
      </div>
    </>
  );
}

/** `linkTo` gives the address of an instance, where there is a dashboard. */
export function ReportView({
  report,
  series,
  linkTo,
}: {
  report: Report;
  series: Series;
  linkTo?: (id: string) => string;
}): JSX.Element {
  if (report.cores.allocated === 0) return <p class="card muted">Nothing has been allocated yet.</p>;
  const tables = tablesOf(report);
  const isWide = ({ head }: TextTable): boolean => head.length > 4;
  const metrics = inOrderOfNeed(report.metrics);
  return (
    <>
      {report.calibration && <CalibrationView calibration={report.calibration} />}
      <Headline report={report} />
      <Notes title="Advice" lines={report.advice} />
      <TimePlots series={series} />
      {metrics.length > 0 && (
        <Figures
          table={metricsTable({ metrics })}
          link={(row) => linkTo?.(metrics[row]?.id ?? "")}
          extra={(row) => <Gauge metric={metrics[row] as MetricReport} />}
        />
      )}
      {tables.map((table) => isWide(table) && <Figures key={table.title} table={table} />)}
      <div class="columns">{tables.map((table) => !isWide(table) && <Figures key={table.title} table={table} />)}</div>
      <Notes title="Estimated (~)" lines={report.estimated} />
    </>
  );
}
