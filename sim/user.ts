import { acquire } from "../src/controller/acquire.ts";
import { Controller } from "../src/controller/controller.ts";
import { deliver } from "../src/controller/deliver.ts";
import { openRun } from "../src/controller/open.ts";
import type { World } from "../src/controller/world.ts";
import { Status, UNFINISHED } from "../src/engine/graph/status.ts";
import type { State } from "../src/engine/state/state.ts";
import { Lease } from "../src/journal/lease.ts";
import { UnusableRun } from "../src/model/errors.ts";
import type { Event, Intervention } from "../src/model/events.ts";
import { sleep } from "../src/model/world.ts";
import { watchAgeing } from "./checks/ageing.ts";
import type { Checks } from "./checks/checks.ts";
import { checkCounters } from "./checks/counters.ts";
import { watchEmits } from "./checks/forecast.ts";
import { markPaths } from "./checks/paths.ts";
import { watchTroubles } from "./checks/troubles.ts";
import { MARKED } from "./forecast.ts";
import { OLD_FAILURE } from "./shapes.ts";
import { worldOf } from "./user-world.ts";
import type { Scenario } from "./workflow.ts";
import type { Ground } from "./world/ground.ts";
import type { Process } from "./world/process.ts";
import type { Slurm } from "./world/slurm.ts";

/** Types drover's commands on the login nodes. Each runs the real code, in a simulated process. */
export class User {
  /** The processes of `drover run`, with their controllers once they have one. */
  readonly runs = new Map<Process, Controller | null>();
  readonly commands = new Set<Process>();
  /** Whether the last `drover run` saw the run end. */
  sawEnd = false;
  /** Whether the last cancel was of the whole run, and was confirmed. */
  isAllCancelled = false;
  /** The journal's first entry is gone. */
  hasLostStart = false;
  private messages = 0;
  private releases = 0;
  private releasesAnswered = 0;
  private runsTyped = 0;
  private steps = 0;
  private hasRetriedOld = false;

  constructor(
    private readonly ground: Ground,
    private readonly slurm: Slurm,
    private readonly scenario: Scenario,
    private readonly checks: Checks,
  ) {}

  run(host: string): Process {
    const { kernel, layout } = this.ground;
    this.runsTyped++;
    this.sawEnd = false;
    const process = this.command("run", host, async (world) => {
      await world.files.makeDir(layout.dir);
      let waited = false;
      const lease = await acquire(world, layout, {
        onWait: () => {
          waited = true;
        },
      });
      if (!(lease instanceof Lease)) return kernel.mark("second run refused");
      if (waited) kernel.mark("lease taken from a silent holder");
      const opened = await openRun(world, layout, lease);
      if (opened.state.end !== null) this.checks.continuing();
      if (opened.replay.effort < 12 && this.ground.disk.exists(layout.snapshot)) kernel.mark("restart from a snapshot");
      if (opened.state.agents.size > 0) kernel.mark("agent adopted");
      const { stay } = this.scenario;
      // As the controller that a repeated `drover add` starts, which nobody closes.
      const closesWhenIdle = this.scenario.stages.every(({ name }) => opened.state.graph.byTask.has(name));
      const hearEmits = watchEmits(this.ground, opened.state);
      const hearTrouble = watchTroubles(kernel, opened.state);
      const controller = new Controller(world, layout, lease, opened, {
        start: {
          runId: "simulate",
          plan: this.scenario.plan,
          choices: { set: [], site: null },
        },
        failFast: this.scenario.failFast,
        stay,
        keepOpen: this.scenario.stages.length > 0,
        closesWhenIdle,
        snapshotEvents: kernel.random.chance(0.15) ? 12 : undefined,
        onEvents: (events) => {
          events.forEach(hearTrouble);
          if (!this.checks.isDamaged) events.forEach(hearEmits);
          if (stay) this.stayBy(process, events);
          this.tell(process, events, opened.state);
        },
      });
      this.runs.set(process, controller);
      watchAgeing(this.ground, process, opened.state);
      const running = controller.run();
      if (!closesWhenIdle) void this.drive(process, controller);
      const { why } = await running;
      kernel.log(process.name, `leaves: ${why}`);
      if (why === "displaced") kernel.mark("controller displaced");
      this.sawEnd = why === "ended";
    });
    this.runs.set(process, null);
    process.onDeath.push(() => this.runs.delete(process));
    return process;
  }

  /** Under `--stay` no failure ends the run. The user then stops it, and goes on without. */
  private stayBy(process: Process, events: Event[]): void {
    const { kernel } = this.ground;
    kernel.check(
      !events.some((event) => event.type === "ended" && event.end === "failed"),
      "--stay",
      () => "a failure has ended the run",
    );
    if (events.some((event) => event.type === "stalled" && event.reason !== null)) {
      this.ground.kernel.mark("run stalled");
      this.scenario.stay = false;
    }
    if (!this.scenario.stay) process.clock.after(5000, () => this.runs.get(process)?.stop());
  }

  /** A program that adds a stage, waits for it, and thinks, until it closes the run. Started again, it replays. */
  private async drive(process: Process, controller: Controller): Promise<void> {
    const { kernel } = this.ground;
    for (const task of this.scenario.stages) {
      const id = `message-${++this.messages}`;
      controller.intervene({ id, intervention: { type: "add", tasks: [task], sites: [] } });
      const isRefused = () => controller.state.interventions.get(id)?.refusal !== undefined;
      while (!isRefused() && controller.state.graph.byTask.get(task.name)?.count(...UNFINISHED) !== 0)
        await sleep(process.clock, 500);
      if (isRefused()) break;
      await sleep(process.clock, kernel.random.pick([1, 1000, 4000]));
    }
    if (this.messages % 2 === 0) controller.close();
    else controller.intervene({ id: `message-${++this.messages}`, intervention: { type: "close" } });
    kernel.mark("open run closed");
  }

  intervene(host: string, intervention: Intervention, isPatient = false): Process {
    const { kernel, layout, cancelTargets } = this.ground;
    const { checks } = this;
    if (intervention.type === "cancel") {
      this.ground.cancelAsked = true;
      for (const target of intervention.targets.length > 0 ? intervention.targets : ["*"]) cancelTargets.add(target);
    }
    if (
      intervention.type === "retry" ||
      intervention.type === "add" ||
      (intervention.type === "mark" && intervention.inTurn)
    )
      checks.retrying();
    if (intervention.type === "release") checks.held.clear();
    if (intervention.type === "release") this.releases++;
    const before = { reopenings: checks.reopenings, releases: this.releases, runs: this.runsTyped, at: kernel.now };
    const isAfterReleases = this.releasesAnswered === this.releases;
    return this.command(intervention.type, host, async (world) => {
      if (this.runs.size === 0 && intervention.type === "cancel") kernel.mark("cancel without a controller");
      const message = { id: `message-${++this.messages}`, intervention };
      const timeoutMs = isPatient ? 120_000 : kernel.random.pick([15_000, 120_000]);
      const { done, unsaved, state, lastResort } = await deliver(world, layout, message, timeoutMs);
      kernel.log(`${intervention.type}`, `returns: ${done ? "done" : "not done"}${unsaved ? `, ${unsaved}` : ""}`);
      const stands = done && unsaved === null && state.interventions.get(message.id)?.refusal === undefined;
      const isAlone =
        before.reopenings === 1 && checks.reopenings === 1 && !checks.isDamaged && !this.ground.cancelAsked;
      if (intervention.type === "retry" && intervention.targets[0] === OLD_FAILURE && stands && isAlone) {
        kernel.mark("old cycle retried");
        const count = state.interventions.get(message.id)?.count;
        kernel.check(count === 1, "any instance can be named", () => `the retry of ${OLD_FAILURE} took ${count} tasks`);
      }
      if (intervention.type === "mark" && intervention.inTurn && stands && this.ground.tasks.of(MARKED).length === 0)
        checks.forecast.mark = "stands";
      if (intervention.type === "release" && done) this.releasesAnswered++;
      if (
        intervention.type === "hold" &&
        stands &&
        isAfterReleases &&
        before.releases === this.releases &&
        !checks.isSteered
      ) {
        const underWay = Array.from(state.attempts.values(), ({ instance }) => instance);
        const names =
          intervention.targets.length > 0 ? intervention.targets : this.scenario.plan.tasks.map(({ name }) => name);
        for (const name of names) checks.held.set(name, underWay);
      }
      if (intervention.type !== "cancel") return;
      kernel.mark(done ? "cancel confirmed" : "cancel unconfirmed");
      if (lastResort) kernel.mark("cancel of last resort");
      else if (unsaved) kernel.mark("cancel that could not be saved");
      if (lastResort) kernel.log("cancel", `names: ${lastResort.left.join("; ")}`);
      this.isAllCancelled = done && intervention.targets.length === 0;
      // A cancel that is not on record cannot hold back a `drover run` that is typed meanwhile.
      const holds = lastResort ? before.runs === this.runsTyped : state.isPlanned;
      if (done && holds && before.reopenings === checks.reopenings)
        checks.cancelConfirmed(intervention.targets, unsaved === null, before.at);
    });
  }

  private tell(process: Process, events: Event[], state: State): void {
    const { kernel } = this.ground;
    if (++this.steps % 4 === 0 && !this.checks.isDamaged) checkCounters(kernel, state);
    for (const event of events) {
      markPaths(kernel, event);
      if (event.type === "extended" && event.window?.[1] === 3) this.retryOldFailure(state);
      const saysKillsWork = event.type === "recovered" && event.kind === "kill" && !event.moot;
      const isTrue = process.wasFrozen || kernel.now - this.slurm.killWorkedAt < 15_000;
      kernel.check(!saysKillsWork || isTrue, "messages are true", () => "cancelling is said to work again");
      if (kernel.timeline && event.type !== "agent-read")
        kernel.log(
          process.name,
          JSON.stringify(event, (key, value) =>
            ["site", "plan", "request", "log"].includes(key) && typeof value === "object" ? undefined : value,
          ),
        );
    }
  }

  private retryOldFailure(state: State): void {
    const { kernel } = this.ground;
    const hasFailed = state.graph.byTask.get("chart")?.retired.counts[Status.Failed] > 0;
    if (this.hasRetriedOld || !hasFailed || kernel.calm) return;
    this.hasRetriedOld = true;
    kernel.after(kernel.random.pick([0, 50, 5000]), () => {
      if (!kernel.calm && !this.hasLostStart) this.intervene("login1", { type: "retry", targets: [OLD_FAILURE] });
    });
  }

  private command(role: string, host: string, main: (world: World) => Promise<void>): Process {
    const { kernel, machines } = this.ground;
    const process = machines.spawn(role, host);
    const typedAt = kernel.now;
    kernel.log(process.name, "is typed");
    this.commands.add(process);
    process.onDeath.push(() => this.commands.delete(process));
    kernel.stirred = true;
    Promise.resolve(worldOf(this.ground, this.slurm, this.scenario, process))
      .then(main)
      .catch((error) =>
        this.isFair(role, error, typedAt) ? kernel.log(process.name, `fails: ${error.message}`) : kernel.fail(error),
      )
      .then(() => process.end());
    return process;
  }

  /** A command may give up only for a cause that the world has given it, and a cancel never. */
  private isFair(role: string, error: Error & { code?: string }, typedAt: number): boolean {
    const { kernel, disk } = this.ground;
    if (role === "cancel") return false;
    if (error.code === "ENOSPC") return disk.full || disk.fullUntil >= typedAt;
    if (!(error instanceof UnusableRun) || !this.checks.isDamaged) return false;
    if (error.message.includes("Try again when that can be reached"))
      return this.ground.awayUntil > typedAt && disk.names(this.ground.layout.remotes).length > 0;
    kernel.mark("lost start refused");
    return this.hasLostStart;
  }
}
