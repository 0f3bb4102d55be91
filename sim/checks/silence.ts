import type { RunView } from "../../src/views/run.ts";
import type { RunStatus, TaskStatus } from "../../src/views/status.ts";
import { LOST_AFTER_MS } from "../workflow.ts";
import type { Ground } from "../world/ground.ts";

const SILENCE = "promise 6, it never hangs in silence";
const LONGEST_UNTRUE_MS = 8 * LOST_AFTER_MS;

/** What `status` must not keep quiet about. */
export class Silence {
  /** Since when each instance has been shown as running, though it is not. */
  private untrueSince = new Map<string, number>();

  private keptOutSince: number | null = null;

  constructor(private readonly ground: Ground) {}

  check(view: RunView, run: RunStatus, tasks: TaskStatus[]): void {
    this.checkFullDisk(view, run);
    this.checkEnded(view, tasks);
    this.checkKeptOut(view, run, tasks);
  }

  private checkEnded({ controller }: RunView, tasks: TaskStatus[]): void {
    const { kernel, tasks: truth } = this.ground;
    const isUntrue = ({ id, state }: TaskStatus) =>
      state === "running" && truth.of(id).every(({ end }) => end !== null);
    const untrue = kernel.calm && controller ? tasks.filter(isUntrue) : [];
    const keyOf = ({ id }: TaskStatus) => `${id}, after ${truth.of(id).length} starts,`;
    this.untrueSince = new Map(untrue.map(keyOf).map((key) => [key, this.untrueSince.get(key) ?? kernel.now]));
    for (const [key, since] of this.untrueSince)
      kernel.check(
        kernel.now - since < LONGEST_UNTRUE_MS,
        SILENCE,
        () => `${key} has long ended, and is shown as running`,
      );
  }

  /** Work is ready, nothing is amiss or on its way, and still only a service runs. */
  private checkKeptOut({ controller }: RunView, { troubles, pilots }: RunStatus, tasks: TaskStatus[]): void {
    const { kernel } = this.ground;
    const live = tasks.filter(({ state }) => state === "running" || state === "queued");
    const ready = tasks.find(({ reason }) => reason.startsWith("has been ready"));
    const isStill =
      kernel.calm && controller && troubles.length === 0 && pilots.every(({ state }) => state !== "queued");
    const isKeptOut = isStill && ready && live.length > 0 && live.every(({ name }) => name === "db");
    this.keptOutSince = isKeptOut ? (this.keptOutSince ?? kernel.now) : null;
    const waitedMs = kernel.now - (this.keptOutSince ?? kernel.now);
    kernel.check(waitedMs < LONGEST_UNTRUE_MS, SILENCE, () => `${ready?.id} is ready, and only a service runs`);
  }

  /** An agent that cannot write is in no state to say so, and nor is the controller. */
  private checkFullDisk({ state }: RunView, { troubles }: RunStatus): void {
    const { kernel, disk, agents } = this.ground;
    for (const { id, complainedAt, process, layout } of disk.full ? agents : []) {
      const isMute = complainedAt >= disk.fullFrom && complainedAt < kernel.now - 2000 && !process.wasFrozen;
      const isHeld = disk.names(layout.agent(id).lease).some((name) => !name.endsWith(".free"));
      if (!isMute || !isHeld || process.state !== "alive" || layout !== this.ground.layout || !state.agents.has(id))
        continue;
      kernel.mark("full disk shown");
      const isShown = troubles.some(({ message }) => /an agent cannot write.*ENOSPC/.test(message));
      kernel.check(isShown, SILENCE, () => `the agent ${id} cannot write, and status does not say so`);
    }
  }
}
