import { messageOf } from "../model/errors.ts";
import type { Intervention } from "../model/events.ts";
import type { Layout } from "../model/layout.ts";
import { ensureController } from "../runs/background.ts";
import { RunClient } from "../runs/client.ts";
import { readerOf } from "../runs/folders.ts";
import { reread } from "../runs/reread.ts";
import { agreedProspect } from "../runs/revision.ts";
import { rerunningOf } from "../runs/steering.ts";
import { balance } from "../views/accounting/balance.ts";
import type { JobRow } from "../views/accounting/jobs.ts";
import { jobRows } from "../views/accounting/jobs.ts";
import { Bookkeeper } from "../views/accounting/ledger.ts";
import { reportOf } from "../views/accounting/report.ts";
import { seriesOf } from "../views/accounting/series.ts";
import { CellBlocks } from "../views/cells.ts";
import { countsIn, waitingAmong } from "../views/counts.ts";
import { heldInRun, overviewOf } from "../views/overview.ts";
import type { RunReader, RunView } from "../views/run.ts";
import { runStateOf } from "../views/status.ts";
import type { Accounting, Action, Answer, Overview, RunEntry } from "./api.ts";
import { CancelWatch } from "./cancel-watch.ts";
import type { Asked } from "./requests.ts";

/** Lets callers share a read that is under way, since a reader can do only one at a time. */
export function sharedReads(reader: RunReader): () => Promise<RunView> {
  let reading: Promise<RunView> | null = null;
  return () => {
    reading ??= reader.read().finally(() => {
      reading = null;
    });
    return reading;
  };
}

/** With no controller nothing is heard, so no age may grow. */
export function asOfLastNews(view: RunView): RunView {
  return view.controller ? view : { ...view, now: view.state.updatedAt, isFrozen: true };
}

/** A run that somebody is looking at. Each look reads only what the journal has gained. */
export class WatchedRun {
  readonly cells = new CellBlocks();
  readonly read: () => Promise<RunView>;
  private readonly cancel = new CancelWatch();
  /** The accounts need the whole journal, so they are kept only once somebody has asked for them. */
  private readonly keeper = new Bookkeeper();
  private readonly readWhole: () => Promise<RunView>;

  constructor(readonly layout: Layout) {
    this.read = sharedReads(readerOf(layout));
    this.readWhole = sharedReads(readerOf(layout, this.keeper));
  }

  overview(view: RunView): Overview {
    const events = view.history.latest.map(({ at, message }) => ({ at: new Date(at).toISOString(), message }));
    return {
      ...overviewOf(asOfLastNews(view)),
      dir: this.layout.dir,
      cancel: this.cancel.status(view),
      events: events.reverse(),
    };
  }

  entry(id: string, view: RunView): RunEntry {
    const { state } = view;
    return {
      id,
      name: state.plan.name,
      dir: this.layout.dir,
      state: runStateOf(view),
      counts: countsIn(state),
      startedAt: new Date(state.createdAt).toISOString(),
      updatedAt: new Date(state.updatedAt).toISOString(),
      ...heldInRun(state),
      cancel: this.cancel.status(view)?.state ?? null,
    };
  }

  async jobs(): Promise<JobRow[]> {
    const view = await this.readWhole();
    const ledger = this.keeper.of(view.state);
    return jobRows(asOfLastNews(view), balance(view, ledger).accounts, ledger.unstarted);
  }

  async accounting(): Promise<Accounting> {
    const view = await this.readWhole();
    const balanced = balance(view, this.keeper.of(view.state));
    return { report: reportOf(view, balanced), series: seriesOf(balanced.accounts, view.state.createdAt) };
  }

  private async interventionOf(
    { state }: RunView,
    type: Exclude<Action, "continue">,
    { targets, all, changed }: Asked,
  ): Promise<Intervention> {
    if (type === "retry") return { type, targets, all };
    if (type === "rerun") return rerunningOf(targets, {});
    if (type === "skip") return { type: "mark", targets, as: "succeeded", inTurn: true };
    if (type !== "reload") return { type, targets };
    const chosen = await reread(this.layout, state);
    return {
      type,
      revision: (await agreedProspect(state, this.layout, chosen, { onChange: changed, targets: null })).revision,
    };
  }

  /** It goes on to its end, whether or not anyone still waits for the answer. */
  async intervene(view: RunView, asked: Asked): Promise<Answer> {
    const { type, targets, timeout, resume } = asked;
    if (type === "continue") {
      if (view.state.end === null) await ensureController(this.layout);
      return { done: true, count: 0, affected: 0, problem: null };
    }
    const client = new RunClient(this.layout, async () => view);
    // A mistake in a name must not show as a cancel that failed.
    await client.check(targets);
    const cancelled = countsIn(view.state).cancelled;
    const answering = client
      .steer(await this.interventionOf(view, type, asked), timeout * 1000)
      .then(async ({ done, count, unsaved, lastResort, state }): Promise<Answer> => {
        const left = lastResort?.left.map((what) => ` This may still be alive: ${what}.`).join("") ?? "";
        const unheard = count === null ? `The controller has not answered; the ${type} waits in its inbox.` : null;
        const problem = unsaved ? `The ${type} could not be saved: ${unsaved}${left}` : unheard;
        if (resume && problem === null && state.end === null) await ensureController(this.layout);
        // Some may turn out to have ended by themselves, or be under way already.
        const affected =
          type === "cancel"
            ? countsIn(state).cancelled - cancelled
            : type === "hold"
              ? waitingAmong(state, targets)
              : count;
        return { done, count, affected: count === null ? null : affected, problem };
      });
    if (type === "cancel")
      await this.cancel.during(
        view,
        targets,
        answering.then(({ problem }) => problem, messageOf),
      );
    return answering;
  }
}
