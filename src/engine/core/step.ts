import type { Event, Trouble } from "../../model/events.ts";
import { makeToken, type Token } from "../../model/ids.ts";
import type { Site } from "../../model/plan.ts";
import { apply } from "../state/apply.ts";
import { type State, troubleKey } from "../state/state.ts";
import type { Memory } from "./memory.ts";
import type { Action } from "./protocol.ts";

export interface Now {
  wall: number;
  monotonic: number;
}

export interface EngineOptions {
  epoch: number;
  /** False for a controller that only sees an intervention through, and starts nothing. */
  dispatch: boolean;
  failFast: boolean;
  /** Where a failure would end the run, it waits for a person. */
  stay?: boolean;
  /** A program may add more tasks, so the run does not end until it is closed. */
  keepOpen: boolean;
  /** An open run closes by itself once it has had nothing to do for a while. */
  closesWhenIdle?: boolean;
  /** The cluster that a job with these directives goes to, where that is not the default one. */
  clusterName(site: Site, directives: string[]): string | null;
  /** Called while the state is still as it was before the event. */
  onEvent?(event: Event, at: number): void;
}

/** One round of decisions. Events take effect as they are emitted, so each decision sees the ones before it. */
export class Step {
  readonly events: Event[] = [];
  readonly actions: Action[] = [];
  /** On the monotonic clock, when the engine wants another step even if nothing has happened. */
  wakeAt = Number.POSITIVE_INFINITY;

  constructor(
    readonly state: State,
    readonly memory: Memory,
    readonly options: EngineOptions,
    readonly now: Now,
  ) {}

  /** A program may still add tasks. */
  get isOpen(): boolean {
    return this.options.keepOpen && !this.memory.closed;
  }

  emit(event: Event): void {
    this.options.onEvent?.(event, this.now.wall);
    apply(this.state, event, this.now.wall);
    this.events.push(event);
  }

  act(action: Action): void {
    this.actions.push(action);
  }

  /** Whether a time has come; if not, asks to be woken then. */
  reached(monotonic: number): boolean {
    if (monotonic <= this.now.monotonic) return true;
    this.wakeAt = Math.min(this.wakeAt, monotonic);
    return false;
  }

  /** Carries a recorded wall time over to our own clock. A clock that was set back cannot make it lie ahead. */
  monotonicOf(wall: number): number {
    return this.now.monotonic - Math.max(0, this.now.wall - wall);
  }

  newToken(): Token {
    return makeToken(this.state.runId, this.options.epoch, ++this.memory.tokens);
  }

  /** Records that a site has a trouble, or with null that it is over. Only changes reach the journal. */
  note(site: string, kind: Trouble["kind"], message: string | null, heardAt: number | null = null): void {
    this.noteOf({ site, kind }, message, heardAt);
  }

  noteOf(trouble: Omit<Trouble, "message">, message: string | null, heardAt: number | null = null): void {
    const known = this.state.troubles.get(troubleKey(trouble));
    if (message === null) {
      if (known) this.emit({ type: "recovered", ...trouble });
    } else if (known?.message.replace(/\d+/g, "") !== message.replace(/\d+/g, "")) {
      this.emit({ type: "trouble", trouble: { ...trouble, message }, heardAt });
    }
  }
}
