import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import type { CycleCell, Cycles } from "../../views/cycles.ts";
import { countsBy } from "../../views/graph-states.ts";
import type { Overview } from "../api.ts";
import { Glyph, lookOf, type Tallied, Tally } from "../parts/states.tsx";
import { Actions } from "./actions.tsx";
import { linkTo, useJson } from "./client.ts";
import { usePage } from "./ensemble.tsx";
import { Freshness } from "./notices.tsx";

/** A task, or with `*` all of them, in one cycle. */
interface Choice {
  task: string;
  value: string;
}

function sumOf(cells: CycleCell[]): Tallied {
  const sum = (count: (cell: CycleCell) => number): number => cells.reduce((total, cell) => total + count(cell), 0);
  const counts = countsBy((state) => sum((cell) => cell.counts[state]));
  return { counts, handled: sum((cell) => cell.handled), held: sum((cell) => cell.held) };
}

export function CyclesView({
  run,
  overview,
  from,
  named,
}: {
  run: string;
  overview: Overview;
  from: string;
  named: string;
}): JSX.Element {
  const parameter = named || (overview.cycles[0] ?? "");
  const count = Math.max(3, Math.min(12, Math.floor((innerWidth - 160) / 90)));
  const polled = useJson<Cycles>(
    `runs/${run}/cycles?${new URLSearchParams({ parameter, count: `${count}`, ...(from && { from }) })}`,
  );
  const [chosen, choose] = useState<Choice | null>(null);
  const [tasks, pager] = usePage(polled.value?.tasks ?? []);
  const { values = [], earlier, later } = polled.value ?? {};
  const go = (value: string | null | undefined): void => location.assign(linkTo(run, "cycles", value ?? "", parameter));
  const cells = (polled.value?.tasks ?? []).flatMap(({ name, cells }) =>
    chosen && [name, "*"].includes(chosen.task) ? (cells[values.indexOf(chosen.value)] ?? []) : [],
  );
  const target = chosen && `${chosen.task}[${parameter}=${chosen.value}]`;
  const button = (task: string, value: string, label: string, content: JSX.Element | string): JSX.Element => (
    <button
      type="button"
      class="cell"
      aria-label={label}
      title={label}
      aria-pressed={chosen?.task === task && chosen.value === value}
      onClick={() => choose({ task, value })}
    >
      {content}
    </button>
  );
  return (
    <section class="card">
      <div class="buttons">
        {overview.cycles.length > 1 &&
          overview.cycles.map((name) => (
            <button
              key={name}
              type="button"
              aria-pressed={name === parameter}
              onClick={() => location.assign(linkTo(run, "cycles", "", name))}
            >
              {name}
            </button>
          ))}
        <button type="button" disabled={!earlier} onClick={() => go(earlier)}>
          Earlier
        </button>
        <button type="button" disabled={from === ""} onClick={() => go("")}>
          Present
        </button>
        <button type="button" disabled={!later} onClick={() => go(later)}>
          Later
        </button>
        <input
          aria-label={`Go to ${parameter}`}
          placeholder={`Go to ${values[0] ?? parameter}`}
          onChange={({ currentTarget }) => go(currentTarget.value.trim())}
        />
      </div>
      <Freshness of={polled} />
      {target && cells[0] ? (
        <div class="heading">
          <b>{target}</b>
          <Tally {...sumOf(cells)} />
          {chosen.task !== "*" && <a href={linkTo(run, "instance", cells[0].id)}>Open {readable(cells[0].id)}</a>}
          <Actions key={target} run={run} overview={overview} target={target} offersMore {...sumOf(cells)} />
        </div>
      ) : (
        <p class="muted">Choose a cell, or a cycle's heading, to open, rerun or skip it.</p>
      )}
      <table class="cycles">
        <thead>
          <tr>
            <th>{parameter}</th>
            {values.map((value) => (
              <th key={value}>{button("*", value, `All of ${value}`, value.replace("T", "\n"))}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {tasks.map(({ name, cells }) => (
            <tr key={name}>
              <td>{name}</td>
              {cells.map((cell, at) => (
                <td key={at}>
                  {cell &&
                    button(
                      name,
                      values[at] ?? "",
                      `${name} at ${values[at]}: ${lookOf(cell)}`,
                      <Glyph state={lookOf(cell)} />,
                    )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {pager}
    </section>
  );
}
