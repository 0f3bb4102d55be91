import type { Agent, State } from "../engine/read.ts";
import type { History } from "../history/history.ts";
import { type OnEvent, Replay } from "../history/replay.ts";
import type { Try } from "../history/tries.ts";
import { type Chain, readChain } from "../journal/chain.ts";
import type { Follower } from "../journal/follower.ts";
import { type LeaseState, readLease, SILENCE_MS } from "../journal/lease.ts";
import { type HookOutcome, outcomeOfHook } from "../model/hooks.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import type { HookName } from "../model/plan.ts";
import type { Clock, Files, Processes, ProcessId } from "../model/world.ts";

export type { State };

/** A run at one moment, as anyone who can read its folder sees it. */
export interface RunView {
  state: State;
  history: Pick<History, "latest" | "lastCancel">;
  /** Oldest first. */
  triesOf(instance: InstanceId): Promise<Try[]>;
  /** The live controller, if there is one. */
  controller: ProcessId | null;
  /** With no controller: the jobs that are to be one, under `--as-job`. */
  chain: Chain | null;
  now: number;
  /** `now` is the time of its last news. */
  isFrozen?: boolean;
  damage: string[];
  /** Who cannot write, and why: an agent, or with null the controller. */
  faults: { agent: Agent | null; code: string }[];
  /** With no controller: how the hooks stand that are still due. */
  hooks: { name: HookName; at: number; outcome: HookOutcome }[];
}

export interface Onlooker {
  files: Files;
  clock: Clock;
  processes: Processes;
}

export interface ReaderOptions {
  /** With this the whole journal is read, for a snapshot does not say how it came about. */
  onEvent?: OnEvent;
}

/** Attribute caches can hide a lease's renewals from another host for a minute, and two clocks may differ. */
const TRUSTED_AGE_MS = 5 * 60_000;

export class RunReader {
  private follower: Follower<Replay>;
  private watched: { name: string; since: number } | null = null;

  constructor(
    private readonly world: Onlooker,
    private readonly layout: Layout,
    options: ReaderOptions = {},
  ) {
    this.follower = Replay.follower(world.files, layout, options.onEvent);
  }

  /** The lease comes first, so that a controller which is gone has nothing more to add to the journal. */
  async read(): Promise<RunView> {
    const lease = await readLease(this.world.files, this.layout.lease);
    const controller = this.holderOf(lease);
    const { follower } = this;
    const replay = await follower.catchUp(lease?.saved);
    const { state, history } = replay;
    const now = this.world.clock.wall();
    const faults = await this.faultsOfAgents(state);
    if (controller && lease?.fault) faults.push({ agent: null, code: lease.fault });
    const hooks = controller ? [] : await this.hooksOf(state, now);
    const chain = controller ? null : await readChain(this.world.files, this.layout);
    return {
      state,
      history,
      triesOf: replay.triesReader((whole) => {
        this.follower = whole;
      }),
      controller,
      chain,
      now,
      damage: follower.damage,
      faults,
      hooks,
    };
  }

  async controller(): Promise<ProcessId | null> {
    return this.holderOf(await readLease(this.world.files, this.layout.lease));
  }

  /** A disk that is full for them is full for the journal too, so their leases are read. */
  private async faultsOfAgents({ agents }: State): Promise<RunView["faults"]> {
    const faults: RunView["faults"] = [];
    for (const agent of agents.values()) {
      const lease = agent.site.ssh ? null : await readLease(this.world.files, this.layout.agent(agent.id).lease);
      if (lease?.fault) faults.push({ agent, code: lease.fault });
    }
    return faults;
  }

  private async hooksOf(state: State, now: number): Promise<RunView["hooks"]> {
    const hooks: RunView["hooks"] = [];
    for (const [id, { hook, at }] of state.hooks) {
      const record = (await this.world.files.read(this.layout.hook(id)))?.toString() ?? null;
      hooks.push({ name: hook.event, at, outcome: outcomeOfHook(record, at, now) });
    }
    return hooks;
  }

  private holderOf(lease: LeaseState | null): ProcessId | null {
    const { clock, processes } = this.world;
    if (!lease?.holder) return null;
    const liveness = processes.liveness(lease.holder);
    if (liveness !== "elsewhere") return liveness === "dead" ? null : lease.holder;
    // At a first look there is only the other host's clock to go by; from then on, whether the lease changes.
    const first = this.watched === null;
    if (this.watched?.name !== lease.name) {
      const stale = first && clock.wall() - lease.renewedAt > TRUSTED_AGE_MS;
      this.watched = { name: lease.name, since: stale ? Number.NEGATIVE_INFINITY : clock.monotonic() };
    }
    return clock.monotonic() - this.watched.since < 4 * SILENCE_MS ? lease.holder : null;
  }
}
