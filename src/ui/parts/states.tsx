import type { JSX } from "preact";
import type { Counts, TaskState } from "../../model/assignment.ts";
import { leadingState, presentStates } from "../../views/graph-states.ts";
import type { RunState } from "../../views/status.ts";

/** A shape for each state, so that none depends on its colour. Paths in a box of 12 by 12, to be stroked. */
const GLYPHS: Record<TaskState, string> = {
  waiting: "M5.6 6h.8",
  queued: "M6 3a3 3 0 1 0 .01 0z",
  running: "M4.5 3.5v5l4-2.5z",
  succeeded: "M3 6.3l2 2 4-4.4",
  failed: "M3.5 3.5l5 5m0-5l-5 5",
  skipped: "M3.5 6h5",
  cancelled: "M3.5 8.5l5-5",
};

/** A failure that does not fail the run is `handled`. */
export type Look = TaskState | RunState | "handled" | "held";

const LOOKS: Partial<Record<Look, TaskState>> = { stopped: "queued", cancelling: "cancelled" };
export const PATHS = { ...GLYPHS, handled: GLYPHS.failed, held: "M4.5 3.5v5m3-5v5" };

export function Glyph({ state }: { state: Look }): JSX.Element {
  const look = LOOKS[state] ?? (state as keyof typeof PATHS);
  return (
    <svg class={`glyph ${look}`} viewBox="0 0 12 12" aria-hidden="true">
      <rect width="12" height="12" rx="3" />
      <path d={PATHS[look]} />
    </svg>
  );
}

export function Badge({ state, count }: { state: Look; count?: number }): JSX.Element {
  const word = state === "handled" ? "failed, handled" : state;
  return (
    <span class="badge">
      <Glyph state={state} />
      {count === undefined ? word : `${count.toLocaleString("en")} ${word}`}
    </span>
  );
}

/** Counts, with how many of the failed are handled and how many of the waiting are held. */
export interface Tallied {
  counts: Counts;
  handled?: number;
  held?: number;
}

function piecesOf({ counts, handled = 0, held = 0 }: Tallied): [Look, number][] {
  const pieces = presentStates(counts).flatMap((state): [Look, number][] => {
    const [part, count]: [Look, number] =
      state === "failed" ? ["handled", handled] : ["held", state === "waiting" ? held : 0];
    return [
      [state, counts[state] - count],
      [part, count],
    ];
  });
  return pieces.filter(([, count]) => count > 0);
}

/** What stands out among them. A handled failure does only once all else has ended. */
export function lookOf({ counts, handled = 0, held = 0 }: Tallied): Look {
  const state = leadingState({ ...counts, failed: counts.failed - handled });
  if (state === "waiting" && held > 0) return "held";
  return handled > 0 && state !== "failed" && counts.waiting + counts.queued + counts.running === 0 ? "handled" : state;
}

export function Stale({ count }: { count: number | boolean }): JSX.Element | null {
  return count ? <span class="remark">{count === true ? "stale" : `${count.toLocaleString("en")} stale`}</span> : null;
}

export function Tally(tallied: Tallied): JSX.Element {
  return (
    <span class="tally">
      {piecesOf(tallied).map(([state, count]) => (
        <Badge key={state} state={state} count={count} />
      ))}
    </span>
  );
}

/** Each piece is a class and its weight. What it shows must also be said in words nearby. */
export function Bar({ pieces }: { pieces: [string, number][] }): JSX.Element {
  const total = pieces.reduce((sum, [, weight]) => sum + weight, 0);
  return (
    <div class="bar" aria-hidden="true">
      {pieces.map(
        ([kind, weight]) =>
          weight > 0 && <span key={kind} class={kind} style={{ flexGrow: (1000 * weight) / total }} />,
      )}
    </div>
  );
}

export function Progress(tallied: Tallied): JSX.Element {
  return <Bar pieces={piecesOf(tallied)} />;
}

export function lookOfOne({ state, handled, held }: { state: TaskState; handled: boolean; held: boolean }): Look {
  return handled ? "handled" : held && state === "waiting" ? "held" : state;
}
