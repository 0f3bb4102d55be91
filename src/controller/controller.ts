import {
  type Action,
  Engine,
  hasEffect,
  type Now,
  type Observation,
  onlyEndsWork,
  type Start,
  type State,
  type Step,
} from "../engine/index.ts";
import { removeCopies } from "../jobs/script-copies.ts";
import { discard, type InboxMessage, readInbox } from "../journal/inbox.ts";
import { FORMAT, JournalWriter } from "../journal/journal.ts";
import { type Lease, RENEW_MS } from "../journal/lease.ts";
import { codeOf, messageOf, whyUnsaved } from "../model/errors.ts";
import type { Event } from "../model/events.ts";
import type { Layout } from "../model/layout.ts";
import { SECOND } from "../model/units.ts";
import { schedulerOf } from "../schedulers/index.ts";
import type { OpenRun } from "./open.ts";
import { Performer } from "./performer.ts";
import type { World } from "./world.ts";

/** Replaying this many takes about a fifth of the time that a command needs to start. */
const SNAPSHOT_EVENTS = 5000;
const SAVE_AGAIN_MS = SECOND;
/** On the way out, how long a submit in flight may take to answer. After that the next controller looks for it. */
const WIND_DOWN_MS = 5 * SECOND;

export interface ControllerOptions {
  /** Null for a controller that only sees an intervention through. */
  start: Start | null;
  failFast?: boolean;
  stay?: boolean;
  /** How many events may pass between two snapshots. */
  snapshotEvents?: number;
  /** The run does not end until `close` is called, for more tasks may be added. */
  keepOpen?: boolean;
  closesWhenIdle?: boolean;
  /** Leaves as soon as this holds, even though the run goes on. */
  until?(state: State): boolean;
  onEvents?(events: Event[]): void;
  /** The start is in the journal, for others to see. */
  onUnderWay?(): void;
  /** New events are in the journal. */
  onSaved?(): void;
  /** The journal cannot be written, or with null, can be again. */
  onSaving?(failure: string | null): void;
}

export interface Exit {
  why: "ended" | "stopped" | "displaced";
  /** Why the last events could not be saved. */
  unsaved: string | null;
  /** Why the results could not be added to the history. */
  unkept?: string;
}

/** Joins the engine to the world: observe, decide, save, check the lease, act. */
export class Controller {
  readonly state: State;
  private readonly engine: Engine;
  private readonly journal: JournalWriter;
  private readonly performer: Performer;
  private observations: Observation[] = [];
  /** Actions that wait for their events to be saved. */
  private deferred: Action[] = [];
  /** Interventions whose files go once they are saved. */
  private readonly messages = new Set<string>();
  private readonly inFlight = new Set<Action>();
  private wake: () => void = () => {};
  private crash: { error: unknown } | null = null;
  private unsaved: string | null = null;
  /** A result is waiting to be synced: what users have seen settled must stay so. */
  private unsynced = false;
  /** When the inbox is next read, and the lease renewed with it, so that an idle controller wakes once for both. */
  private roundAt = 0;
  private leaveBy: number | null = null;
  /** The run has come to an end with results that its history lacks. */
  private hasNewResults = false;

  constructor(
    private readonly world: World,
    private readonly layout: Layout,
    private readonly lease: Lease,
    private readonly opened: OpenRun,
    private readonly options: ControllerOptions,
  ) {
    this.state = opened.state;
    this.engine = new Engine(opened.state, {
      epoch: lease.epoch,
      dispatch: options.start !== null,
      failFast: options.failFast ?? false,
      stay: options.stay,
      keepOpen: options.keepOpen ?? false,
      closesWhenIdle: options.closesWhenIdle,
      clusterName: (site, directives) => schedulerOf(site).clusterName(directives),
      onEvent: (event, at) => opened.replay.note(event, at),
    });
    this.journal = new JournalWriter(world.files, layout.journal, lease.epoch, opened.end);
    this.performer = new Performer(world, layout, lease, opened, (agent) => this.observe({ type: "wake-up", agent }));
  }

  intervene(message: InboxMessage): void {
    this.observe({ type: "intervention", ...message });
  }

  close(): void {
    this.engine.close();
    this.wake();
  }

  /** Ends the controller, and leaves the jobs running. */
  stop(): void {
    this.leaveBy ??= this.world.clock.monotonic() + WIND_DOWN_MS;
    this.engine.stop();
    this.wake();
  }

  async run(): Promise<Exit> {
    const { world, lease } = this;
    const endWatch = world.watch(this.layout.inbox, () => {
      this.roundAt = 0;
      this.wake();
    });
    try {
      const arrived: Event = {
        type: "controller",
        epoch: lease.epoch,
        process: world.processes.self,
        dir: this.layout.dir,
        format: FORMAT,
      };
      this.record(this.engine.begin([arrived, ...this.opened.repairs], this.options.start, this.now()));
      const hasLease = await this.commit(false, true);
      if (this.state.end === null) this.options.onUnderWay?.();
      const why = hasLease ? await this.loop() : "displaced";
      await this.performer.hooks.leave(why !== "displaced" && this.unsaved === null);
      // A copy that stays behind does no harm.
      if (why === "ended") await removeCopies(world.files, this.layout, this.state.plan).catch(() => undefined);
      const unkept = why !== "displaced" && this.hasNewResults ? await this.keepResults() : undefined;
      if (why !== "displaced") await lease.release().catch(() => undefined);
      return { why, unsaved: this.unsaved, unkept };
    } finally {
      endWatch();
      this.performer.keepLinks(new Set());
    }
  }

  /** That takes seconds for a million rows, during which the lease must not look abandoned. */
  private async keepResults(): Promise<string | undefined> {
    const { world, lease } = this;
    let renewal: Promise<unknown> = Promise.resolve();
    let callOff = (): void => {};
    const renewLater = (): void => {
      callOff = world.clock.after(RENEW_MS, () => {
        renewal = renewal.then(() => lease.renew()).catch(() => undefined);
        renewLater();
      });
    };
    renewLater();
    const failure = await world
      .keepResults(this.layout, this.state, this.opened.replay.triesReader())
      .catch(whyUnsaved);
    callOff();
    await renewal;
    return failure ?? undefined;
  }

  private async loop(): Promise<Exit["why"]> {
    const { state, world } = this;
    for (;;) {
      if (this.crash) throw this.crash.error;
      const isRound = world.clock.monotonic() >= this.roundAt;
      if (isRound) await this.checkInbox();
      const step = this.engine.decide(this.observations.splice(0), this.now());
      this.record(step);
      if (this.options.until?.(state)) this.engine.stop();
      if (this.engine.isStopping || state.end !== null) this.leaveBy ??= world.clock.monotonic() + WIND_DOWN_MS;
      // A retry may come while the last hooks are waited for.
      else this.leaveBy = null;
      const leaving = this.leaveBy !== null && (!this.isBusy || world.clock.monotonic() >= this.leaveBy);
      const fingerprints = leaving ? await world.doubtInputs() : [];
      if (fingerprints.length > 0)
        this.record(this.engine.begin([{ type: "fingerprinted", fingerprints }], null, this.now()));
      if (leaving && state.end === null && this.options.start)
        this.record(this.engine.begin([{ type: "stopped" }], null, this.now()));
      if (!(await this.commit(leaving, isRound))) return "displaced";
      if (step.events.length > 0) this.options.onSaved?.();
      if (this.unsaved === null) await this.snapshotIfDue(leaving);
      // A finished run waits for room to say so. A cancel does not keep its user waiting for that.
      const mayLeave = this.unsaved === null || state.end === "cancelled" || this.engine.isStopping;
      if (leaving && mayLeave) return state.end === null ? "stopped" : "ended";
      const again = this.unsaved === null ? Number.POSITIVE_INFINITY : world.clock.monotonic() + SAVE_AGAIN_MS;
      await this.sleepUntil(Math.min(step.wakeAt, this.roundAt, again, leaving ? again : (this.leaveBy ?? again)));
    }
  }

  /** Whether something is under way whose outcome should be recorded, or which should not be cut short. */
  private get isBusy(): boolean {
    const matters = (action: Action): boolean => hasEffect(action) && action.type !== "inspect";
    return (
      [...this.inFlight].some(matters) ||
      (this.unsaved === null && this.deferred.some(matters)) ||
      this.observations.length > 0
    );
  }

  private now(): Now {
    return { wall: Math.round(this.world.clock.wall()), monotonic: this.world.clock.monotonic() };
  }

  private observe(observation: Observation): void {
    this.observations.push(observation);
    this.wake();
  }

  private record({ events, actions, now }: Step): void {
    this.deferred.push(...actions);
    if (events.length === 0) return;
    this.journal.add({ at: now.wall, events });
    this.unsynced ||= events.some(({ type }) => type === "settled");
    this.hasNewResults ||= events.some(({ type }) => type === "ended" || type === "targets-ended" || type === "judged");
    this.options.onEvents?.(events);
  }

  private async checkInbox(): Promise<void> {
    this.roundAt = this.world.clock.monotonic() + RENEW_MS;
    for (const message of await readInbox(this.world.files, this.layout.inbox).catch(() => [])) {
      if (!this.messages.has(message.id)) this.intervene(message);
      this.messages.add(message.id);
    }
  }

  /** Saves, makes sure that we are still the controller, and only then acts. False if we are not. */
  private async commit(last: boolean, renews: boolean): Promise<boolean> {
    const acting = last || this.unsynced || this.messages.size > 0 || this.deferred.some(hasEffect);
    const { journal, lease } = this;
    const error = await journal.save(acting).catch((thrown: unknown) => thrown);
    let failure = error === undefined ? null : messageOf(error);
    lease.notes = { saved: journal.synced ?? lease.notes.saved, fault: codeOf(error) };
    if (acting || renews) {
      const renewed = await lease.renew().catch(messageOf);
      if (renewed === false) return false;
      if (renewed !== true) failure ??= renewed;
    }
    if ((failure === null) !== (this.unsaved === null)) this.options.onSaving?.(failure);
    this.unsaved = failure;
    if (failure === null) this.unsynced = false;

    const mayGo = (action: Action): boolean => failure === null || !hasEffect(action) || onlyEndsWork(action);
    const going = last ? [] : this.deferred.filter(mayGo);
    this.deferred = this.deferred.filter((action) => !mayGo(action));
    for (const action of going) this.perform(action);
    this.performer.keepLinks(this.state.agents);
    for (const id of failure === null ? [...this.messages] : []) {
      await discard(this.world.files, this.layout.inbox, id).catch(() => undefined);
      this.messages.delete(id);
    }
    return true;
  }

  /** A snapshot costs in proportion to the run, so a larger run takes them less often. One that fails is no loss. */
  private async snapshotIfDue(leaving: boolean): Promise<void> {
    const { state, journal } = this;
    const { replay } = this.opened;
    const cost = 10 * state.attempts.size + state.graph.size / 40 + 10 * state.plan.tasks.length;
    const every = this.options.snapshotEvents ?? SNAPSHOT_EVENTS + cost;
    if (replay.effort < (leaving ? every / 8 : every)) return;
    replay.effort = 0;
    await journal
      .save(true)
      .then(() => replay.saveSnapshot(journal.position))
      .catch(() => undefined);
  }

  private perform(action: Action): void {
    this.inFlight.add(action);
    this.performer.perform(action).then(
      (observation) => {
        this.inFlight.delete(action);
        if (observation) this.observations.push(observation);
        this.wake();
      },
      (error: unknown) => {
        // A bug of ours must be loud: a loop that lived on without this answer would hang in silence.
        this.crash = { error };
        this.wake();
      },
    );
  }

  private sleepUntil(monotonic: number): Promise<void> {
    if (this.observations.length > 0 || this.crash) return Promise.resolve();
    return new Promise((resolve) => {
      const callOff = this.world.clock.after(monotonic - this.world.clock.monotonic(), resolve);
      this.wake = () => {
        callOff();
        resolve();
      };
    });
  }
}
