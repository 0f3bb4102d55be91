import { AllInstances } from "../../src/engine/graph/past.ts";
import type { Condition } from "../../src/model/conditions.ts";
import type { Task } from "../../src/model/plan.ts";
import { isOpen } from "../../src/model/space.ts";
import { Bookkeeper } from "../../src/views/accounting/ledger.ts";
import { Reasons } from "../../src/views/reasons.ts";
import { type ReaderOptions, RunReader } from "../../src/views/run.ts";
import { type RunStatus, runStatus, type TaskStatus, taskStatus } from "../../src/views/status.ts";
import { MARKED } from "../forecast.ts";
import { GLOBBED } from "../shapes.ts";
import { checkSuite } from "../suite.ts";
import type { Scenario } from "../workflow.ts";
import type { Ground } from "../world/ground.ts";
import type { Slurm } from "../world/slurm.ts";
import { type Execution, endOf } from "../world/tasks.ts";
import { checkBooks } from "./books.ts";
import { checkCaches } from "./caches.ts";
import { failsByItself, followersOf, hasUnhandledFailure, holds, isCheckedAfar, partners, taskOf } from "./expected.ts";
import { ForecastChecks } from "./forecast.ts";
import { checkHooks } from "./hooks.ts";
import { Silence } from "./silence.ts";

const CANCELLED = "1, cancelled means gone";
const NO_NEWS = "2, no answer is no news";
const ONCE = "3, a task runs once";
const ORDINARY = "4, requeue and preemption are ordinary";
const RESTART = "5, a restart changes nothing";
const SILENCE = "6, it never hangs in silence";
const UNUSED = "7, no hour burns unused";
const GRAPH = "the graph";

const taskNameOf = (instance: string) => instance.split("/")[0];

/** A check for each promise. They know the world's truth and what `drover status --json` says, and nothing of drover's insides. */
export class Checks {
  /** How often a user has given failed or cancelled tasks a fresh start. */
  reopenings = 0;
  /** Tasks that a user has triggered, marked or changed, which sets the ordinary rules aside for them and for what follows. */
  private readonly steered = new Set<string>();
  /** The tasks that are held, each with the instances that it had under way then. */
  readonly held = new Map<string, string[]>();
  private retryAsked = false;
  private damageMustShow = false;
  /** The tasks that a confirmed cancel named; empty for all. */
  private cancelled: string[] | null = null;
  private settled = new Map<string, string>();
  private reader: RunReader;
  private readonly keeper = new Bookkeeper();
  private readonly silence: Silence;
  private looks = 0;
  readonly forecast: ForecastChecks;

  constructor(
    private readonly ground: Ground,
    private readonly slurm: Slurm,
    private readonly scenario: Scenario,
  ) {
    this.reader = this.newReader();
    this.silence = new Silence(ground);
    this.forecast = new ForecastChecks(ground, scenario);
    ground.tasks.onStart = (execution) => this.starting(execution);
    ground.tasks.mayBeStopped = (id) =>
      scenario.failFast || (!!id && (this.task(id).stopStragglers ?? this.task(id).service) !== undefined);
    const mayEnd = (id: string) =>
      ground.cancelAsked || this.isDamaged || this.isSteered || ground.tasks.mayBeStopped(id);
    slurm.onDequeued = ({ id, script }) =>
      this.check(
        mayEnd(script.member.instance) || ground.tasks.fateOf(script.member.instance).nodeGoes === "for good",
        NO_NEWS,
        () => `job ${id} has lost its place in the queue`,
      );
    ground.tasks.onEnded = (execution, how) => {
      this.check(
        mayEnd(execution.instance) || execution.disturbed || endOf(execution.fate, execution.attempt) === "overrun",
        NO_NEWS,
        () => `${execution.instance} was healthy, and ${how}`,
      );
      execution.disturbed = true;
    };
  }

  private newReader(options: ReaderOptions = this.keeper, syncedOnly = true): RunReader {
    const { machines, disk, layout } = this.ground;
    const onlooker = machines.spawn("status", "login3");
    const { clock, processes } = onlooker;
    return new RunReader({ files: disk.filesOf(onlooker, syncedOnly), clock, processes }, layout, options);
  }

  private check(holds: boolean, promise: string, message: () => string): void {
    this.ground.kernel.check(holds, `promise ${promise}`, message);
  }

  private task(instance: string): Task {
    return taskOf(this.scenario, instance);
  }

  /** `drover run` has been typed on a run that had ended. */
  continuing(): void {
    this.ground.kernel.mark("ended run continued");
    this.reopenings++;
    this.cancelled = null;
  }

  journalDamaged(mustShow: boolean): void {
    this.damageMustShow = mustShow;
    this.ground.damagedAt = this.ground.kernel.now;
    this.cancelled = null;
    this.reader = this.newReader();
  }

  /** A retry can wait in the inbox, and take effect at any later time. */
  retrying(): void {
    this.retryAsked = true;
    this.reopenings++;
    this.cancelled = null;
  }

  /** The journal has lost what was once synced, so what it said then need not hold. */
  get isDamaged(): boolean {
    return this.ground.damagedAt >= 0;
  }

  get isSteered(): boolean {
    return this.steered.size > 0;
  }

  steering(tasks: string[]): void {
    this.retrying();
    this.held.clear();
    for (const task of tasks) this.steered.add(task);
  }

  /** What follows a failure or a cancel runs again when that is retried. `sim/reruns` checks just what does. */
  private followsRetry(name: string): boolean {
    const { ground, scenario } = this;
    if (this.reopenings === 0) return false;
    const isSetBack = (id: string) =>
      ground.cancelAsked ||
      this.isSteered ||
      ground.agentFaults >= 3 ||
      ground.tasks.doomed.has(id) ||
      failsByItself(scenario, id) ||
      ground.tasks.of(id).some(({ end, disturbed }) => disturbed || (end !== null && end !== "success"));
    const setBack = new Set([...scenario.instances.keys()].filter(isSetBack).map(taskNameOf));
    return followersOf(scenario, [...setBack]).has(name);
  }

  private starting(execution: Execution): void {
    const { instance, attempt } = execution;
    const earlier = this.ground.tasks.of(instance);
    const task = this.task(instance);
    const twin = earlier.find(({ end, cutOff }) => end === null && !cutOff);
    // A cancel is confirmed on the scheduler's word, and a job on a dead node outlives that by a beat.
    const outlived = twin?.disturbed && this.ground.cancelAsked;
    this.check(
      twin === undefined || outlived || execution.cutOff,
      ONCE,
      () => `${instance} starts while it still runs on ${twin.where}`,
    );
    this.check(
      (this.held.get(task.name)?.includes(instance) ?? true) || this.isDamaged || execution.cutOff,
      GRAPH,
      () => `${instance} starts while it is held`,
    );
    if (this.scenario.isForecast && !task.added && !this.isSteered && !this.isDamaged)
      this.forecast.starting(execution);
    if (this.steered.has(task.name) || task.service) return;
    this.check(
      task.name !== "gather" || this.ground.tasks.isDone("update") || this.ground.kernel.reached.has("mark"),
      GRAPH,
      () => "gather starts on a part of its files",
    );
    const cycle = (id: string) => Number(this.scenario.instances.get(id).params.cycle);
    const behind = this.ground.tasks.executions.find(
      (each) =>
        each.end === null &&
        !each.disturbed &&
        cycle(instance) - cycle(each.instance) >= this.scenario.plan.runahead?.[0][1],
    );
    this.check(
      behind === undefined || this.reopenings > 0 || this.isDamaged || execution.cutOff,
      GRAPH,
      () => `${instance} starts beyond runahead of ${behind.instance}`,
    );
    const counted = earlier.filter(({ end, disturbed }) => end !== null && !disturbed);
    const stands = (each: Execution) =>
      each.end === "success"
        ? !this.mayBeUnchecked(each)
        : each.end === "again" && this.reopenings === 0 && !this.isDamaged;
    this.check(
      execution.cutOff || !counted.some(stands) || this.followsRetry(task.name),
      ONCE,
      () => `${instance} starts again after it succeeded`,
    );
    const again = counted.filter((each) => each.attempt === attempt).length;
    this.check(
      execution.cutOff || this.isDamaged || again <= this.reopenings,
      RESTART,
      () => `attempt ${attempt} of ${instance} runs again after it failed`,
    );
    const failedBefore = (number: number) =>
      earlier.some((each) => each.attempt === number && endOf(each.fate, number) !== "success");
    const earned = attempt === 1 || failedBefore(attempt - 1) || this.ground.tasks.doomed.has(instance);
    this.check(
      earned && attempt <= task.retries.count + 1,
      ORDINARY,
      () => `${instance} is at attempt ${attempt}, with no failure to account for that`,
    );
    const named = this.cancelled?.length === 0 || this.cancelled?.includes(task.name);
    this.check(!named || execution.cutOff, CANCELLED, () => `${instance} starts after its cancel was confirmed`);
    this.check(
      this.scenario.isForecast || this.mayStart(task.after, instance),
      GRAPH,
      () => `${instance} starts before what it waits for has succeeded`,
    );
    const busy = this.ground.tasks.executions.filter(
      (each) => each.end === null && !each.disturbed && taskNameOf(each.instance) === task.name,
    );
    this.check(
      execution.cutOff || this.isDamaged || busy.length < (task.maxRunning ?? Number.POSITIVE_INFINITY),
      GRAPH,
      () => `${instance} starts beyond max_running`,
    );
  }

  /** The stated limit: a cancel of the task does not wait for an SSH host that is away after its end, and has its outputs. */
  private mayBeUnchecked({ instance, endedAt }: Execution): boolean {
    const { cancelTargets, awayUntil } = this.ground;
    const task = this.task(instance);
    const wasCancelled = cancelTargets.has("*") || cancelTargets.has(task.name) || this.scenario.failFast;
    const wasShown = this.settled.get(instance) === "succeeded";
    return wasCancelled && !wasShown && endedAt < awayUntil && isCheckedAfar(this.scenario, task);
  }

  /** Whether the work that a condition needs to have succeeded has really been done. */
  private mayStart(condition: Condition | null, instance: string): boolean {
    if (condition === null) return true;
    if (condition.kind !== "task")
      return condition.of[condition.kind === "all" ? "every" : "some"]((part) => this.mayStart(part, instance));
    const { instances } = this.scenario;
    const waitedFor = partners([...instances.values()], instances.get(instance), condition);
    const done = waitedFor.filter(({ id }) => this.ground.tasks.isDone(id)).length;
    const isLoose =
      condition.milestone !== "success" ||
      condition.task === "until_iter" ||
      this.steered.has(condition.task) ||
      (condition.task === "plot" && this.steered.has("update"));
    return (
      isLoose ||
      done >= (["sim", "post"].includes(condition.task) ? Math.min(2, waitedFor.length) : waitedFor.length) ||
      this.steered.has("sim")
    );
  }

  cancelConfirmed(targets: string[], saved: boolean, typedAt: number): void {
    if (this.retryAsked) return;
    // A cancel of a task is about the instances that it has so far.
    const grows = targets.some((name) => this.task(name).each.some((axis) => axis.kind === "passes" || isOpen(axis)));
    const isOld = (instance: string) => this.ground.tasks.of(instance).some(({ startedAt }) => startedAt <= typedAt);
    const named = (instance: string | undefined) =>
      targets.length === 0 || (targets.includes(taskNameOf(instance ?? "")) && (!grows || isOld(instance)));
    // A job that the scheduler has never shown or acknowledged cannot be waited for; it exits as soon as it starts.
    const survivor = this.slurm.jobs.find(
      (job) =>
        job.isAlive &&
        !job.late &&
        named(job.script.member?.instance) &&
        (targets.length === 0 || job.starts.some(({ execution }) => execution?.end === null)),
    );
    this.check(survivor === undefined, CANCELLED, () => `job ${survivor.id} is still ${survivor.state}`);
    const running = this.ground.tasks.executions.find(
      (each) => each.end === null && named(each.instance) && !each.cutOff && !each.orphaned,
    );
    this.check(running === undefined, CANCELLED, () => `${running.instance} still runs on ${running.where}`);
    if (saved && !this.isDamaged && !grows) this.cancelled = targets;
  }

  /** Looks as a user would. `steady`: no displaced controller can be writing what will not count. */
  async look(steady: boolean): Promise<{ run: RunStatus; tasks: TaskStatus[] } | null> {
    const view = await this.reader.read();
    this.check(
      !this.damageMustShow || view.damage.length > 0,
      RESTART,
      () => "a lost file of the journal is not shown",
    );
    if (!view.state.isPlanned) return null;
    if (view.state.end || ++this.looks % 8 === 0) checkBooks(this.ground, view, this.keeper.of(view.state));
    const reasons = new Reasons(view);
    const tasks = await Promise.all(
      Array.from(new AllInstances(view.state.graph).places(["*"]), (place) => taskStatus(view, reasons, place)),
    );
    const settled = new Map<string, string>();
    for (const { id, name, state, reason, attempts } of tasks) {
      const open = state === "waiting" || state === "queued" || state === "running";
      this.check(
        !open || /\d(s|m|h|d)/.test(reason),
        SILENCE,
        () => `${id} is ${state} with no reason and age: "${reason}"`,
      );
      if (this.steered.has(name) || this.task(id).service || (id === MARKED && this.forecast.mark !== "none")) continue;
      const done = this.ground.tasks.isDone(id);
      this.check(state !== "succeeded" || done, ONCE, () => `${id} counts as succeeded, and never did its work`);
      this.check(
        attempts.filter(({ outcome }) => outcome === "success").length <= 1 ||
          this.isDamaged ||
          this.followsRetry(name),
        ONCE,
        () => `${id} has two results`,
      );
      const before = this.settled.get(id);
      const stands = before === "succeeded" || before === `failed ${this.reopenings}`;
      this.check(
        !steady || this.isDamaged || !stands || before.startsWith(state) || this.followsRetry(name),
        RESTART,
        () => `${id} had ${before}, and is now ${state}`,
      );
      if (state === "succeeded") settled.set(id, state);
      if (state === "failed" && !this.retryAsked) settled.set(id, `failed ${this.reopenings}`);
    }
    if (steady) this.settled = settled;
    const run = runStatus(view);
    this.silence.check(view, run, tasks);
    return { run, tasks };
  }

  async overdue(): Promise<void> {
    const seen = await this.look(false);
    const open = seen?.tasks.filter(({ state }) => ["waiting", "queued", "running"].includes(state));
    this.check(
      false,
      SILENCE,
      () =>
        `the run is ${seen?.run.state} and does not end: ${open?.map(({ id, reason }) => `${id} ${reason}`).join("; ")}`,
    );
  }

  /** When `drover run` has just said that the run is over. */
  ended(): void {
    const left = this.slurm.jobs.find((job) => job.isAlive && !job.late);
    this.check(
      left === undefined || this.isDamaged,
      UNUSED,
      () => `the run has ended, and job ${left.id} is still ${left.state}`,
    );
  }

  /** When everything has come to rest. */
  async final(sawEnd: boolean): Promise<void> {
    const { run, tasks } = await this.look(true);
    const { ground, scenario } = this;
    if (!this.isDamaged && ground.disk.exists(ground.layout.snapshot)) {
      // A snapshot is never synced.
      const [cached, whole] = [this.newReader({}, false), this.newReader({ onEvent() {} }, false)];
      await checkCaches(ground.kernel, await cached.read(), await whole.read());
    }
    const cancels = ground.cancelAsked || scenario.failFast;
    // A cancel that could not be saved looks like someone else's to the next controller.
    const { reached } = ground.kernel;
    const isUnsaved = reached.has("disk is full") || reached.has("cancel on a read-only folder");
    const forgotten = cancels && (isUnsaved || this.isDamaged);
    const unfair = (id: string) =>
      forgotten ||
      this.steered.size > 0 ||
      (this.task(id).stopStragglers && ground.kernel.reached.has("straggler stopped")) ||
      ground.tasks.doomed.has(id) ||
      (ground.agentFaults >= 3 && this.task(id).fields.site !== "batch");
    const plain =
      !cancels &&
      !this.isDamaged &&
      !tasks.some(({ id }) => unfair(id)) &&
      !(this.reopenings > 0 && scenario.plan.tasks[0].stopStragglers);
    for (const status of tasks) {
      const { id, state, attempts } = status;
      const task = this.task(id);
      this.check(
        ["succeeded", "failed", "skipped", ...(cancels ? ["cancelled"] : [])].includes(state),
        SILENCE,
        () => `the run is over, and ${id} is ${state}`,
      );
      const why = () => `${id} has failed (${status.reason}), though its own attempts would have succeeded`;
      this.check(
        state !== "failed" || unfair(id) || failsByItself(scenario, id),
        attempts.length > 1 ? ORDINARY : NO_NEWS,
        why,
      );
      const ran = state === "succeeded" || state === "failed";
      this.check(
        !plain || scenario.isForecast || scenario.isSuite || ran === holds(task.after, tasks, status),
        GRAPH,
        () => `${id} is ${state}, against its condition`,
      );
    }
    if (plain && scenario.isForecast) this.forecast.final(tasks);
    if (plain && scenario.isSuite) checkSuite(ground, tasks);
    const unhandled = hasUnhandledFailure(scenario, tasks);
    this.check(!(unhandled && run.state === "succeeded"), GRAPH, () => `the run is ${run.state}`);
    this.check(
      !tasks.every(({ state }) => state === "succeeded" || state === "skipped") || cancels || run.state === "succeeded",
      GRAPH,
      () => `nothing failed, and the run is ${run.state}`,
    );
    const needed = tasks.some(({ id, state }) => state === "cancelled" && !this.task(id).optional);
    this.check(
      run.state !== "cancelled" || needed || ground.cancelTargets.has("*"),
      GRAPH,
      () => "only optional tasks were cancelled, and the run is cancelled",
    );
    const isFilled =
      tasks.some(({ id, state }) => id === "update" && state === "succeeded") && !this.steered.has("update");
    const plots = tasks.filter(({ name, params }) => name === "plot" && "file" in params).length;
    this.check(
      !isFilled || plots === 0 || plots === GLOBBED.length || run.state !== "succeeded",
      GRAPH,
      () => "the run has succeeded on a part of its files",
    );
    const failed = tasks.filter(({ name, state }) => state === "failed" && !this.steered.has(name));
    const leftInOrder = sawEnd && !reached.has("disk is full") && !reached.has("host loses power");
    if (scenario.plan.hooks && !this.isDamaged) checkHooks(ground, run, failed, leftInOrder);
    const running = ground.tasks.executions.find(({ end, cutOff }) => end === null && !cutOff);
    this.check(running === undefined, UNUSED, () => `${running.instance} still runs on ${running.where}`);
    const left = this.slurm.jobs.find((job) => job.isAlive && job.state !== "PENDING");
    this.check(left === undefined, UNUSED, () => `job ${left.id} is still ${left.state}`);
  }
}
