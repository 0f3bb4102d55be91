import type { JSX } from "preact";
import { readable } from "../../model/ids.ts";
import { titleOfTask } from "../../views/graph-formats.ts";
import type { Blocker, TaskSummary } from "../../views/overview.ts";
import type { Overview } from "../api.ts";
import { Progress, Stale, Tally } from "../parts/states.tsx";
import { linkTo, timeOf } from "./client.ts";
import { usePage } from "./ensemble.tsx";

export const HOLD_UP_WORDS: Record<Blocker["kind"], string> = {
  failed: "failed",
  held: "held",
  clock: "waits for the clock",
  wait_for: "waits for its wait_for",
  retry: "waits to retry",
  queued: "still queued",
  running: "still running",
};

const BLOCKERS_SHOWN = 8;

export function Blockers({ run, tasks }: { run: string; tasks: TaskSummary[] }): JSX.Element | null {
  const kinds = Object.keys(HOLD_UP_WORDS);
  const blockers = tasks
    .flatMap(({ blocker }) => blocker ?? [])
    .sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
  return blockers.length === 0 ? null : (
    <section class="card" aria-label="What holds the run back">
      <h2>What holds the run back</h2>
      {blockers.slice(0, BLOCKERS_SHOWN).map(({ id, kind, reason }) => (
        <p key={id}>
          <span class={`blocker ${kind === "failed" ? "failed" : ""}`}>{HOLD_UP_WORDS[kind]}</span>{" "}
          <a href={linkTo(run, "instance", id)}>{readable(id)}</a>: {reason}
        </p>
      ))}
      {blockers.length > BLOCKERS_SHOWN && <p class="muted">and {blockers.length - BLOCKERS_SHOWN} more</p>}
    </section>
  );
}

export function Summary({ run, overview }: { run: string; overview: Overview }): JSX.Element {
  const [tasks, pager] = usePage(overview.tasks);
  return (
    <>
      <Blockers run={run} tasks={overview.tasks} />
      <section class="card">
        <h2>Tasks</h2>
        <table class="stacking">
          <tbody>
            {tasks.map((task) => {
              const telling = task.blocker ?? task.telling;
              return (
                <tr key={task.name} class={task.blocker ? "blocking" : ""}>
                  <td class="narrow">
                    <a href={linkTo(run, "tasks", task.name)}>{titleOfTask(task)}</a>
                  </td>
                  <td>
                    <Progress {...task} />
                  </td>
                  <td>
                    <Tally {...task} />
                    <Stale count={task.stale} />
                  </td>
                  <td class="muted wide">
                    {telling && (
                      <>
                        <a href={linkTo(run, "instance", telling.id)}>{readable(telling.id)}</a>: {telling.reason}
                      </>
                    )}
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
        {pager}
      </section>
      <section class="card">
        <h2>Latest events</h2>
        <table>
          <tbody>
            {overview.events.map(({ at, message }, row) => (
              <tr key={row}>
                <td class="muted narrow">{timeOf(at)}</td>
                <td>{message}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </section>
    </>
  );
}
