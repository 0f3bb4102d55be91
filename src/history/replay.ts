import { apply, restore, State, save, sizeOf } from "../engine/read.ts";
import { Follower } from "../journal/follower.ts";
import type { Position } from "../journal/journal.ts";
import { packSnapshot, readSnapshot } from "../journal/snapshot.ts";
import type { Entry, Event } from "../model/events.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import type { Files } from "../model/world.ts";
import { History, type SavedHistory } from "./history.ts";
import type { Try } from "./tries.ts";

/** Given the state as it was before the event. */
export type OnEvent = (state: State, event: Event, at: number) => void;

export type TriesOf = (instance: InstanceId) => Promise<Try[]>;

export interface Snapshot {
  model: Replay;
  position: Position;
}

/** Building a graph takes as long as this many other events do, and then as one for each few instances. */
const GRAPH_EFFORT = 250;
const INSTANCES_PER_EVENT = 4;
const BUILD_A_GRAPH = new Set<Event["type"]>(["planned", "extended", "backfilled", "targeted"]);

function effortOf(event: Event, { graph }: State): number {
  if (BUILD_A_GRAPH.has(event.type)) return GRAPH_EFFORT + graph.size / INSTANCES_PER_EVENT;
  if (event.type === "fingerprinted") return 1 + event.fingerprints.length / INSTANCES_PER_EVENT;
  return 1 + ("instances" in event ? sizeOf(event.instances) / INSTANCES_PER_EVENT : 0);
}

/** All that a journal adds up to. A snapshot is a saved one. */
export class Replay {
  /** What a reader must do to get here from the last snapshot, in plain events. */
  effort = 0;

  constructor(
    private readonly files: Files,
    private readonly layout: Layout,
    readonly state = new State(),
    readonly history = new History(files, layout),
  ) {}

  static fromSnapshot(files: Files, layout: Layout): Promise<Snapshot | null> {
    return readSnapshot(files, layout, (plain) => {
      const { state, history } = plain as { state: unknown; history: SavedHistory };
      return new Replay(files, layout, restore(state), new History(files, layout, history));
    });
  }

  /** With `onEvent` it begins at the journal's start, and else at the snapshot. */
  static follower(files: Files, layout: Layout, onEvent?: OnEvent): Follower<Replay> {
    return new Follower(
      files,
      layout.journal,
      () => new Replay(files, layout),
      (replay, entry) => replay.take(entry, onEvent),
      onEvent ? undefined : () => Replay.fromSnapshot(files, layout),
    );
  }

  take({ at, events }: Entry, onEvent?: OnEvent): void {
    for (const event of events) {
      this.note(event, at);
      onEvent?.(this.state, event, at);
      apply(this.state, event, at);
    }
  }

  /** For an event that is about to be applied to the state. */
  note(event: Event, at: number): void {
    const { state } = this;
    this.history.note(state, event, at);
    this.effort += effortOf(event, state);
  }

  /** Gives an instance's tries, oldest first. Where the index fails, the journal answers. */
  triesReader(onWhole?: (follower: Follower<Replay>) => void): TriesOf {
    let whole: Promise<Replay> | undefined;
    const readWhole = async (): Promise<Replay> => {
      const follower = Replay.follower(this.files, this.layout, () => {});
      const read = await follower.catchUp();
      onWhole?.(follower);
      return read;
    };
    return async (instance) => {
      const tries = whole ? null : await this.triesOf(instance);
      if (tries) return tries;
      whole ??= readWhole();
      return (await (await whole).triesOf(instance)) ?? [];
    };
  }

  triesOf(instance: InstanceId): Promise<Try[] | null> {
    return this.history.triesOf(this.state, instance);
  }

  /** `position` is where the journal stands. */
  async saveSnapshot(position: Position): Promise<void> {
    const history = await this.history.save(position.epoch);
    await this.files.replace(
      this.layout.snapshot,
      save(this.state, (state) => packSnapshot({ state, history }, position)),
    );
  }
}
