import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { printable } from "../../model/text.ts";
import { digitsBetween, roughly } from "../../model/units.ts";
import type { CalibrationReport } from "../../views/calibration.ts";
import type { ResultsPage } from "../../views/results/page.ts";
import type { Trend } from "../../views/results/trends.ts";
import type { Overview } from "../api.ts";
import { type Axis, dateAxis, extentOf, fittingAxis, linearAxis, namesAxis } from "../parts/axes.ts";
import { dotsOf, lineOf, Plot, type Point } from "../parts/plot.tsx";
import { CalibrationView } from "../parts/report.tsx";
import { linkTo, useJson } from "./client.ts";
import { usePage } from "./ensemble.tsx";
import { Freshness } from "./notices.tsx";

const MOST_ROWS = 2000;
const HIDDEN = ["id", "name", "started"];
const TIMES = ["seconds", "cpuSeconds", "peakBytes"];

type Value = ResultsPage["rows"][number][number];

const isNumber = (value: Value | undefined): boolean =>
  value !== null && value !== "" && Number.isFinite(Number(value));

function Choice(props: { label: string; options: string[]; value: string; choose(value: string): void }): JSX.Element {
  return (
    <label>
      {props.label}{" "}
      <select value={props.value} onChange={({ currentTarget }) => props.choose(currentTarget.value)}>
        {props.options.map((option) => (
          <option key={option} value={option}>
            {option || "all"}
          </option>
        ))}
      </select>
    </label>
  );
}

function Scatter({ columns, rows }: ResultsPage): JSX.Element | null {
  const [chosen, choose] = useState({ x: "", y: "" });
  const cellsOf = (title: string): Value[] =>
    rows.map((row) => row[columns.findIndex((column) => column.title === title)] ?? null);
  const titles = (...groups: (string | null)[]): string[] =>
    columns.flatMap(({ title, group }) => (groups.includes(group) ? title : []));
  const xs = titles("params", "values").filter((title) => new Set(cellsOf(title)).size > 1);
  const ys = [...titles("metrics", "values"), ...TIMES].filter((title) => cellsOf(title).some(isNumber));
  const [xTitle, yTitle] = [xs.includes(chosen.x) ? chosen.x : xs[0], ys.includes(chosen.y) ? chosen.y : ys[0]];
  if (xTitle === undefined || yTitle === undefined) return null;
  const [across, up, states] = [cellsOf(xTitle), cellsOf(yTitle), cellsOf("state")];
  const shown = rows.flatMap((_, at) => (across[at] !== null && isNumber(up[at]) ? at : []));
  const names = shown.map((at) => String(across[at]));
  const numbers = names.every(isNumber) ? fittingAxis(xTitle, names.map(Number)) : null;
  const x: Axis<string> = numbers
    ? { ...numbers, at: (name) => numbers.at(Number(name)) }
    : namesAxis(xTitle, names.toSorted());
  const y = fittingAxis(
    yTitle,
    shown.map((at) => Number(up[at])),
  );
  const dots = (hasSucceeded: boolean): string =>
    dotsOf(
      shown
        .filter((at) => (states[at] === "succeeded") === hasSucceeded)
        .map((at) => [x.at(String(across[at])), y.at(Number(up[at]))]),
    );
  const legend = dots(false)
    ? [
        { label: "succeeded", kind: "running" },
        { label: "did not", kind: "failed" },
      ]
    : [];
  return (
    <>
      <div class="buttons">
        <Choice label="Plot" options={ys} value={yTitle} choose={(value) => choose({ ...chosen, y: value })} />
        <Choice label="against" options={xs} value={xTitle} choose={(value) => choose({ ...chosen, x: value })} />
      </div>
      <Plot title={`${yTitle} against ${xTitle}`} x={x} y={y} legend={legend} height={220}>
        <path class="dots running" d={dots(true)} />
        <path class="dots failed" d={dots(false)} />
      </Plot>
    </>
  );
}

function Table({
  run,
  page,
  sort,
  sortBy,
}: {
  run: string;
  page: ResultsPage;
  sort: string;
  sortBy(sort: string): void;
}): JSX.Element {
  const [rows, pager] = usePage(page.rows);
  const digitsOf = (at: number): number =>
    digitsBetween(...extentOf(page.rows.map((row) => row[at]).filter((cell) => typeof cell === "number")));
  const shown = page.columns.flatMap(({ title, group }, at) =>
    (group === null && HIDDEN.includes(title)) || page.rows.every((row) => row[at] === null)
      ? []
      : { title, at, digits: digitsOf(at) },
  );
  return (
    <section class="card">
      <table class="results" aria-label="Results">
        <thead>
          <tr>
            {[{ title: "id" }, ...shown].map(({ title }) => (
              <th
                key={title}
                aria-sort={sort === title ? "ascending" : sort === `-${title}` ? "descending" : undefined}
              >
                <button type="button" class="sorter" onClick={() => sortBy(sort === title ? `-${title}` : title)}>
                  {title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row[0]}>
              <td>
                <a href={linkTo(run, "instance", String(row[0]))}>{readable(String(row[0]))}</a>
              </td>
              {shown.map(({ at, digits }) => (
                <td key={at}>{typeof row[at] === "number" ? roughly(row[at], digits) : printable(row[at] ?? "")}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {pager}
      {page.total > page.rows.length && (
        <p class="muted">
          The table and the plot have the first {page.rows.length} of {page.total} in this order;{" "}
          <code>drover results</code> has all.
        </p>
      )}
    </section>
  );
}

function TrendPlot({ id, metric, unit, points }: Trend): JSX.Element {
  const x = dateAxis(
    "started (UTC)",
    points.map(({ started }) => Date.parse(started)),
  );
  // From zero, so that noise does not look like a cliff.
  const y = linearAxis(unit ?? metric, [0, ...points.map(({ value }) => value)]);
  const at = ({ started, value }: Trend["points"][number]): Point => [x.at(Date.parse(started)), y.at(value)];
  const failed = points.filter(({ passed }) => !passed);
  return (
    <Plot
      title={`${readable(id)}: ${metric} over the runs`}
      x={x}
      y={y}
      height={120}
      legend={failed.length > 0 ? [{ label: "failed", kind: "failed" }] : []}
    >
      <path class="line running" d={lineOf(points.map(at))} />
      <path class="dots running" d={dotsOf(points.map(at))} />
      <path class="dots failed" d={dotsOf(failed.map(at))} />
    </Plot>
  );
}

export function Results({ run, overview, task }: { run: string; overview: Overview; task: string }): JSX.Element {
  const [sort, sortBy] = useState("");
  const match: Record<string, string> = task ? { match: task } : {};
  const polled = useJson<ResultsPage>(
    `runs/${run}/results?${new URLSearchParams({ ...match, ...(sort && { sort }), limit: `${MOST_ROWS}` })}`,
    5000,
  );
  const trends = useJson<Trend[]>(`runs/${run}/trends?${new URLSearchParams(match)}`, 15_000).value ?? [];
  const { calibration } =
    useJson<{ calibration: CalibrationReport | null }>(`runs/${run}/calibration`, 5000).value ?? {};
  // The old rows stay while they are being sorted.
  const last = useRef<ResultsPage | undefined>(undefined);
  last.current = polled.value ?? last.current;
  return (
    <>
      {calibration && task === "" && <CalibrationView calibration={calibration} />}
      <Choice
        label="Task"
        options={["", ...overview.tasks.map(({ name }) => name)]}
        value={task}
        choose={(name) => location.assign(linkTo(run, "results", name))}
      />
      <Freshness of={{ ...polled, value: last.current }} />
      {last.current && <Scatter {...last.current} />}
      {last.current && <Table key={sort} run={run} page={last.current} sort={sort} sortBy={sortBy} />}
      <div class="columns">
        {trends.map((trend) => (
          <TrendPlot key={`${trend.id} ${trend.site} ${trend.metric} ${trend.unit}`} {...trend} />
        ))}
      </div>
    </>
  );
}
