import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { printable } from "../../model/text.ts";
import { some } from "../../model/words.ts";
import { lasting } from "../../views/accounting/tables.ts";
import { countsBy } from "../../views/graph-states.ts";
import type { AttemptStatus, TaskStatus } from "../../views/status.ts";
import type { Overview } from "../api.ts";
import { Badge, lookOfOne, Stale } from "../parts/states.tsx";
import { Actions } from "./actions.tsx";
import { linkTo, timeOf, useJson } from "./client.ts";
import { Log } from "./log.tsx";
import { Freshness } from "./notices.tsx";

function cellsOf(
  { site, job, hosts, startedAt, endedAt, outcome, exitCode, signal, detail, metrics }: AttemptStatus,
  now: number,
): string[] {
  const how = signal ? ` SIG${signal}` : exitCode ? ` ${exitCode}` : "";
  const measured = metrics.map(({ name, value, unit }) => `; ${name} = ${value ?? "?"} ${unit ?? ""}`).join("");
  return [
    [site, job && `job ${job}`, some(hosts)].filter(Boolean).join(", "),
    startedAt ? timeOf(startedAt) : "",
    startedAt
      ? lasting(((endedAt ? Date.parse(endedAt) : Math.max(now, Date.parse(startedAt))) - Date.parse(startedAt)) / 1000)
      : "",
    outcome ? `${outcome}${how}${detail ? `: ${detail}` : ""}${measured}` : startedAt ? "running" : "queued",
  ];
}

export function Instance({ run, id, overview }: { run: string; id: string; overview: Overview }): JSX.Element {
  const query = new URLSearchParams({ id });
  const polled = useJson<TaskStatus>(`runs/${run}/instance?${query}`);
  // The choice lapses when there is a new attempt.
  const [chosen, choose] = useState<{ attempt: number; of: number } | null>(null);
  if (polled.value === undefined) return <Freshness of={polled} />;
  const { name, state, reason, stale, handled, held, dropped, params, attempts, description, emitted } = polled.value;
  const shown = chosen?.of === attempts.length ? chosen.attempt : attempts.length;
  const now = overview.controller ? Date.now() : Date.parse(overview.updatedAt);
  const counts = countsBy((each) => Number(each === state));
  return (
    <>
      <section class="card">
        <div class="heading">
          <h2 class="subject">
            <a href={linkTo(run, "tasks", name)}>{name}</a>
            {readable(id.slice(name.length))}
          </h2>
          <Badge state={lookOfOne(polled.value)} />
          <Stale count={stale !== null} />
          {!dropped && (
            <Actions
              run={run}
              overview={overview}
              target={id}
              offersMore
              counts={counts}
              handled={Number(handled)}
              held={Number(held)}
            />
          )}
        </div>
        {description !== null && <p>{printable(description)}</p>}
        {emitted.length > 0 && <p>Emitted: {emitted.join(", ")}</p>}
        {reason !== state && <p>{reason}</p>}
        {stale !== null && <p>Stale: {stale}</p>}
        {Object.entries(params).map(([key, value]) => (
          <code key={key}>{printable(`${key} = ${value}`)}</code>
        ))}
        {attempts.length > 0 && (
          <table>
            <thead>
              <tr>
                {["attempt", "where", "started", "ran", "outcome"].map((head) => (
                  <th key={head}>{head}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {attempts.map((attempt, at) => (
                <tr key={at}>
                  <td>
                    <button
                      type="button"
                      aria-label={`Show attempt ${at + 1}`}
                      aria-pressed={at + 1 === shown}
                      onClick={() => choose({ attempt: at + 1, of: attempts.length })}
                    >
                      {at + 1}
                    </button>
                  </td>
                  {cellsOf(attempt, now).map((cell, column) => (
                    <td key={column}>{cell}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </section>
      {attempts[shown - 1]?.startedAt &&
        ["stderr", "stdout"].map((stream) => (
          <Log
            key={`${stream} ${attempts[shown - 1]?.startedAt}`}
            label={`${stream} of attempt ${shown}`}
            path={`runs/${run}/log?${query}&attempt=${shown}&stream=${stream}`}
          />
        ))}
    </>
  );
}
