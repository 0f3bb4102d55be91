import type { ComponentChildren, JSX } from "preact";
import { useRef } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { plural } from "../../model/units.ts";
import { some } from "../../model/words.ts";
import type { CancelStatus } from "../api.ts";
import { Glyph } from "../parts/states.tsx";
import type { Polled } from "./client.ts";

export function Notice(props: {
  tone: "failed" | "queued" | "succeeded";
  title: string;
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <section class={`card notice ${props.tone}`}>
      <div role={props.tone === "failed" ? "alert" : "status"}>
        <h2>{props.title}</h2>
      </div>
      {props.children}
    </section>
  );
}

/** Says that something is still loading, or that what is shown is no longer fresh. */
export function Freshness({ of: { value, problem } }: { of: Polled<unknown> }): JSX.Element | null {
  if (problem === undefined) return value === undefined ? <p class="muted">Loading…</p> : null;
  return (
    <Notice tone="failed" title={problem}>
      {value !== undefined && <p>What you see here is out of date.</p>}
    </Notice>
  );
}

const NEWS_MS = 30_000;

/** That of a whole run stays, as the run's state does. That of some tasks goes soon after it is confirmed. */
export function CancelNotice({ cancel }: { cancel: CancelStatus }): JSX.Element | null {
  const { state, problems, left, gone, jobs, targets, since } = cancel;
  const lastNews = useRef(0);
  lastNews.current = state === "confirmed" ? Math.max(lastNews.current, Date.parse(since)) : Date.now();
  if (targets.length > 0 && Date.now() - lastNews.current > NEWS_MS) return null;
  const of = targets.length > 0 ? ` of ${readable(some(targets))}` : "";
  const [tone, title] = (
    {
      working: [
        "queued",
        left > 0
          ? `The cancel${of} is under way: ${left} of ${left + gone} not yet seen to be gone`
          : `The cancel${of} is under way…`,
      ],
      unconfirmed: [
        "failed",
        `The cancel${of} is NOT confirmed: ${left > 0 ? plural(left, "job") : "jobs"} may still be alive`,
      ],
      confirmed: ["succeeded", `The cancel${of} is confirmed: none of its jobs is left`],
    } as const
  )[state];
  return (
    <Notice tone={tone} title={title}>
      {problems.map((problem) => (
        <p key={problem}>{problem}</p>
      ))}
      {jobs.length > 0 && (
        <details open={state !== "confirmed"}>
          <summary>
            {left} left, {gone} gone{jobs.length < left + gone && ` (the first ${jobs.length} are listed)`}
          </summary>
          <div class="scroll">
            <table>
              <tbody>
                {jobs.map((each, at) => (
                  <tr key={at}>
                    <td>{each.task}</td>
                    <td>{each.job}</td>
                    <td>
                      <span class="badge">
                        <Glyph state={each.gone ? "succeeded" : "queued"} />
                        {each.gone ? "gone" : "not yet gone"}
                      </span>
                    </td>
                    <td class="muted">{each.reason}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        </details>
      )}
    </Notice>
  );
}
