import type { JSX } from "preact";
import { type Book, PART_TITLES, PARTS, percentages, UNITS } from "../../views/accounting/books.ts";
import type { Report } from "../../views/accounting/report.ts";
import type { Series } from "../../views/accounting/series.ts";
import { metricsTable, scaleOf, type TextTable, tablesOf, UNIT_TITLES } from "../../views/accounting/tables.ts";
import type { MetricReport } from "../../views/accounting/tasks.ts";
import type { CalibrationReport } from "../../views/calibration.ts";
import { calibrationTables } from "../../views/calibration-tables.ts";
import { CalibrationPlots } from "./calibration.tsx";
import { TimePlots } from "./plots.tsx";
import { Bar, Glyph } from "./states.tsx";

const ROWS_SHOWN = 300;

function Split({ title, book }: { title: string; book: Book }): JSX.Element {
  const { name, format } = scaleOf(book);
  const shares = percentages(book);
  return (
    <section class="card">
      <h2>
        <span class="large">{format(book.allocated)}</span> {title}-{name} allocated
      </h2>
      <Bar pieces={PARTS.map((part) => [part, book.parts[part]])} />
      <div class="tally">
        {PARTS.map((part) => (
          <span key={part} class={`key ${part}`}>
            {PART_TITLES[part]} <b>{shares[part].toFixed(1)}%</b>
          </span>
        ))}
      </div>
    </section>
  );
}

export function Figures({ table, extra }: { table: TextTable; extra?: (row: number) => JSX.Element }): JSX.Element {
  const { title, head, rows } = table;
  return (
    <section class="card">
      <h2>{title}</h2>
      <table class="figures">
        <thead>
          <tr>
            {head.map((name) => (
              <th key={name}>{name}</th>
            ))}
            {extra && <th>against its reference</th>}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, ROWS_SHOWN).map((row, at) => (
            <tr key={at}>
              {row.map((cell, column) => (
                <td key={column}>{cell}</td>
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
function Gauge({ metric: { value, reference, lower, upper, passed } }: { metric: MetricReport }): JSX.Element {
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

export function ReportView({ report, series }: { report: Report; series: Series }): JSX.Element {
  if (report.cores.allocated === 0) return <p class="card muted">Nothing has been allocated yet.</p>;
  const tables = tablesOf(report);
  const isWide = ({ head }: TextTable): boolean => head.length > 4;
  const metrics = report.metrics.toSorted((a, b) => Number(a.passed) - Number(b.passed));
  return (
    <>
      {report.calibration && <CalibrationView calibration={report.calibration} />}
      <div class="columns">
        {UNITS.map(
          (unit) => report[unit].allocated > 0 && <Split key={unit} title={UNIT_TITLES[unit]} book={report[unit]} />,
        )}
      </div>
      <Notes title="Advice" lines={report.advice} />
      <TimePlots series={series} />
      {metrics.length > 0 && (
        <Figures table={metricsTable({ metrics })} extra={(row) => <Gauge metric={metrics[row] as MetricReport} />} />
      )}
      {tables.map((table) => isWide(table) && <Figures key={table.title} table={table} />)}
      <div class="columns">{tables.map((table) => !isWide(table) && <Figures key={table.title} table={table} />)}</div>
      <Notes title="Estimated (~)" lines={report.estimated} />
    </>
  );
}
