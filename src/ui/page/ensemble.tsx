import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { presentStates } from "../../views/graph-states.ts";
import type { Cells, Instances, Overview, TaskSummary } from "../api.ts";
import { Badge, lookOfOne, Stale, Tally } from "../parts/states.tsx";
import { Actions } from "./actions.tsx";
import { getJson, linkTo, type Polled, useJson, usePoll } from "./client.ts";
import { Grid } from "./grid.tsx";
import { Freshness } from "./notices.tsx";

export const PAGE = 50;

interface Letters {
  version: number;
  byTask: Map<string, Uint8Array>;
}

/** A task that has not changed keeps its array, and so is not drawn again. */
function useLetters(run: string): Polled<Letters> {
  return usePoll<Letters>(run, async (last) => {
    const { version, tasks } = await getJson<Cells>(`runs/${run}/cells?capitals=true&since=${last?.version ?? 0}`);
    const patched = tasks.map(({ name, size, changes }): [string, Uint8Array] => {
      const old = last?.byTask.get(name);
      if (old?.length === size && changes.length === 0) return [name, old];
      const letters = new Uint8Array(size);
      letters.set(old?.subarray(0, size) ?? []);
      for (const [at, text] of changes) letters.set(new TextEncoder().encode(text), at);
      return [name, letters];
    });
    return { version, byTask: new Map(patched) };
  });
}

export function Pager(props: { offset: number; total: number; move(offset: number): void }): JSX.Element | null {
  const { offset, total, move } = props;
  return total <= PAGE && offset === 0 ? null : (
    <div class="buttons">
      <button type="button" disabled={offset === 0} onClick={() => move(offset - PAGE)}>
        Previous
      </button>
      <button type="button" disabled={offset + PAGE >= total} onClick={() => move(offset + PAGE)}>
        Next
      </button>
      <span class="muted">
        {Math.min(total, offset + 1)} to {Math.min(total, offset + PAGE)} of {total}
      </span>
    </div>
  );
}

/** A page of a list, and the buttons that turn it. */
export function usePage<T>(items: T[]): [T[], JSX.Element] {
  const [offset, move] = useState(0);
  return [items.slice(offset, offset + PAGE), <Pager key="pager" offset={offset} total={items.length} move={move} />];
}

/** The state that it is filtered by is in the address, so that Back returns to it. */
function InstanceList({ run, task, state }: { run: string; task: TaskSummary; state: string }): JSX.Element {
  const [offset, move] = useState(0);
  const query = new URLSearchParams({
    match: task.name,
    offset: `${offset}`,
    limit: `${PAGE}`,
    ...(state && { state }),
  });
  const polled = useJson<Instances>(`runs/${run}/instances?${query}`, 2000);
  return (
    <section class="card">
      <div class="buttons">
        {[...new Set(["", ...presentStates(task.counts), state])].map((each) => (
          <button
            key={each}
            type="button"
            aria-pressed={each === state}
            onClick={() => location.replace(linkTo(run, "tasks", task.name, each))}
          >
            {each || "all"}
          </button>
        ))}
      </div>
      <Freshness of={polled} />
      <table class="stacking">
        <tbody>
          {polled.value?.instances.map(({ id, state, reason, stale, handled, held }) => (
            <tr key={id}>
              <td>
                <a href={linkTo(run, "instance", id)}>{readable(id)}</a>
              </td>
              <td>
                <Badge state={lookOfOne({ state, handled, held })} />
                <Stale count={stale !== null} />
              </td>
              <td class="muted wide">{reason === state ? stale : reason}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <Pager offset={offset} total={polled.value?.total ?? 0} move={move} />
    </section>
  );
}

/** The grids of all tasks, or that of `only` with a list of its instances. */
export function Ensemble({
  run,
  overview,
  only,
  state,
}: {
  run: string;
  overview: Overview;
  only: string;
  state: string;
}): JSX.Element {
  const polled = useLetters(run);
  const [tasks, pager] = usePage(overview.tasks.filter(({ name }) => only === "" || name === only));
  return (
    <>
      {tasks.map((task) => {
        const letters = polled.value?.byTask.get(task.name);
        return (
          <section class="card" key={task.name}>
            <div class="heading">
              <h2>{only ? task.name : <a href={linkTo(run, "tasks", task.name)}>{task.name}</a>}</h2>
              <Tally {...task} />
              <Stale count={task.stale} />
              {only && <Actions run={run} overview={overview} target={task.name} {...task} />}
            </div>
            {letters && <Grid run={run} task={task.name} letters={letters} />}
          </section>
        );
      })}
      {pager}
      {only &&
        (tasks[0] ? (
          <InstanceList key={state} run={run} task={tasks[0]} state={state} />
        ) : (
          <p class="muted">The run has no such task.</p>
        ))}
    </>
  );
}
