import { type Survivor, survivorsOf } from "../history/cancels.ts";
import type { RunView } from "../views/run.ts";
import { describeTroubles } from "../views/troubles.ts";
import { describeJob } from "../views/waits.ts";
import type { CancelStatus, Doomed } from "./api.ts";

const JOBS_SHOWN = 200;
/** A scheduler that works needs far less than this to end a job. */
const PATIENCE_MS = 60_000;

function doomedOf({ task, job, site }: Survivor, now: number): Doomed {
  const otherwise = site === null ? "its submit had no clear answer, so a job may yet appear" : `on ${site}`;
  return { task, job: job?.id ?? null, gone: false, reason: job ? describeJob(job, now) : otherwise };
}

/** Sets the journal's last cancel against those that this process has been asked for. */
export class CancelWatch {
  private delivering = 0;
  /** Ours. `after` is the number of the journal's cancel, if that was over when we were asked. */
  private asked: { targets: string[]; at: number; after: number | null; failure: string | null } | null = null;
  private lastNumber = 0;

  /** `delivery` gives what went wrong, or null. */
  async during(view: RunView, targets: string[], delivery: Promise<string | null>): Promise<void> {
    const isOver = this.status(view)?.state === "confirmed";
    const asked = { targets, at: view.now, after: isOver ? this.lastNumber : null, failure: null as string | null };
    this.asked = asked;
    this.delivering++;
    asked.failure = await delivery;
    this.delivering--;
  }

  status({ state, history: { lastCancel }, controller, now }: RunView): CancelStatus | null {
    if (lastCancel.number !== this.lastNumber && this.delivering === 0) this.asked = null;
    this.lastNumber = lastCancel.number;
    // A whole run that has ended has no jobs, whatever became of our own request.
    if (state.end && this.asked) this.asked.failure = null;
    const recorded = this.asked?.after === lastCancel.number ? null : lastCancel;
    const survivors = survivorsOf(state);
    const isPending = survivors.size > 0 || state.cancelling !== null || this.delivering > 0;
    const since = recorded?.since ?? this.asked?.at ?? (isPending ? now : null);
    if (since === null) return null;
    const problems = isPending ? describeTroubles(state, now).map(({ site, text }) => `${site}: ${text}`) : [];
    if (this.asked?.failure) problems.push(this.asked.failure);
    if (isPending && controller === null && this.delivering === 0) problems.push("No controller is at work on it.");
    if (isPending && problems.length === 0 && now - since > PATIENCE_MS)
      problems.push("It has taken over a minute so far.");
    const gone = [...(recorded?.doomed ?? [])].flatMap(([key, doomed]) => (survivors.has(key) ? [] : [doomed]));
    const jobs = [
      ...[...survivors.values()].slice(0, JOBS_SHOWN).map((survivor) => doomedOf(survivor, now)),
      ...gone.slice(0, JOBS_SHOWN).map((doomed) => ({ ...doomed, gone: true, reason: "" })),
    ];
    const isWhole = state.cancelling !== null || recorded?.isWhole || this.asked?.targets.length === 0;
    const named = this.asked?.targets ?? [...new Set(jobs.map(({ task }) => task))];
    return {
      targets: isWhole ? [] : named,
      since: new Date(since).toISOString(),
      state: problems.length > 0 ? "unconfirmed" : isPending ? "working" : "confirmed",
      problems,
      left: survivors.size,
      gone: gone.length,
      jobs: jobs.slice(0, JOBS_SHOWN),
    };
  }
}
