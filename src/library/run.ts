import { setTimeout as sleep } from "node:timers/promises";
import type { Controller } from "../controller/controller.ts";
import type { World } from "../controller/world.ts";
import { happeningOf } from "../history/timeline.ts";
import { InputError } from "../model/errors.ts";
import type { Intervention } from "../model/events.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { mayRunOn } from "../model/variants.ts";
import { some } from "../model/words.ts";
import type { Addition } from "../runs/additions.ts";
import { additionOf, hasAll } from "../runs/additions.ts";
import { countOf, inboxMessageOf, RunClient } from "../runs/client.ts";
import { commandFor, readerOf } from "../runs/folders.ts";
import { type Inherited, inheritedFrom } from "../runs/inherited.ts";
import { markingOf, rerunningOf } from "../runs/steering.ts";
import { LOOK_MS, Watch } from "../runs/watch.ts";
import { countsIn, haveEnded } from "../views/counts.ts";
import { resultRows } from "../views/results/rows.ts";
import type { RunView } from "../views/run.ts";
import { runStateOf } from "../views/status.ts";
import { stateOfId } from "../views/targets.ts";
import { nameOfJob } from "../views/words.ts";
import type {
  Mark,
  MarkOptions,
  RerunOptions,
  ResultRow,
  RetryOptions,
  Run,
  RunEvent,
  RunStatus,
  TaskResult,
  TaskState,
} from "./api.d.ts";
import { resultsAt, resultsOf } from "./results.ts";
import type { Task } from "./workflow.d.ts";

const INSTANCES_EACH_MS = 200;

/** The controller, where it is in this process. */
export interface Own {
  controller: Controller;
  /** Settles once it has left. */
  left: Promise<void>;
  hasLeft(): boolean;
  /** The controller nudges it. */
  watch: Watch;
}

export class Handle implements Run {
  readonly dir: string;
  readonly #world: World;
  readonly #layout: Layout;
  readonly #client: RunClient;
  readonly #own: Own | null;
  #inherited: Inherited | null;
  readonly #watch: Watch;
  /** Additions are made one at a time, for each may come after the one before. */
  #adding: Promise<unknown> = Promise.resolve();

  constructor(world: World, layout: Layout, own: Own | null, inherited: Inherited | null) {
    this.dir = layout.dir;
    this.#world = world;
    this.#layout = layout;
    this.#own = own;
    this.#inherited = inherited;
    this.#watch = own?.watch ?? new Watch(layout);
    this.#client = new RunClient(layout, () => this.#watch.look(), undefined, world);
  }

  async status(): Promise<RunStatus> {
    const view = await this.#watch.look();
    return { name: view.state.plan.name, state: runStateOf(view), counts: countsIn(view.state) };
  }

  async tasks(...targets: string[]): Promise<TaskResult[]> {
    const view = await this.#watch.look();
    // A run that waits for its first task has nothing that "*" could match.
    return resultsOf(this.#layout, view, view.state.plan.tasks.length === 0 && targets.join() === "*" ? [] : targets);
  }

  async *events({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<RunEvent> {
    const events: RunEvent[] = [];
    const reader = readerOf(this.#layout, {
      onEvent(state, event, at) {
        const happening = happeningOf(state, event);
        if (happening) events.push({ time: new Date(at), ...happening });
      },
    });
    while (!signal?.aborted) {
      const { controller } = await reader.read();
      for (const event of events.splice(0)) if (!signal?.aborted) yield event;
      if (controller === null) return await this.#own?.left;
      await sleep(LOOK_MS);
    }
  }

  async results(...targets: string[]): Promise<ResultRow[]> {
    const rows: ResultRow[] = [];
    for await (const row of resultRows(await this.#watch.look(), targets)()) rows.push(row);
    return rows;
  }

  async add(tasks: Readonly<Record<string, Task>>): Promise<TaskResult[]> {
    const names = Object.keys(tasks);
    if (names.length === 0) return [];
    await this.#recordInTurn(tasks);
    const view = await this.#watch.until(({ state }) => haveEnded(state, names));
    if (haveEnded(view.state, names)) return resultsOf(this.#layout, view, names);
    throw await this.#leftBefore(names);
  }

  /** Adds the tasks, if any, and tells of each of the instances when it runs and when it has ended. */
  async follow(tasks: Readonly<Record<string, Task>>, ids: string[], tell: (row: TaskResult) => void): Promise<void> {
    if (Object.keys(tasks).length > 0) await this.#recordInTurn(tasks);
    const open = new Map<string, TaskState>(ids.map((id) => [id, "waiting"]));
    await this.#watch.until(async (view) => {
      // Each look goes through all that are open.
      if (open.size > INSTANCES_EACH_MS) await sleep(open.size / INSTANCES_EACH_MS);
      const moved = [...open].flatMap(([id, told]) =>
        [told, "waiting", "queued"].includes(stateOfId(view, id as InstanceId) ?? told) ? [] : (id as InstanceId),
      );
      for (const row of await resultsAt(this.#layout, view, moved)) {
        if (["waiting", "queued", "running"].includes(row.state)) open.set(row.id, row.state);
        else open.delete(row.id);
        tell(row);
      }
      return open.size === 0;
    });
    if (open.size > 0) throw await this.#leftBefore([...open.keys()]);
  }

  /** Checks tasks without adding them, and says whether any would run over SSH. */
  async isRemote(written: Readonly<Record<string, Task>>): Promise<boolean> {
    const { state } = await this.#watch.look();
    const { tasks, sites } = await this.#check(written, state);
    return [...state.plan.sites, ...sites].some(({ name, ssh }) => ssh && tasks.some((task) => mayRunOn(task, name)));
  }

  async #leftBefore(names: string[]): Promise<Error> {
    await this.#own?.left;
    return new Error(`the controller left before ${some(names)} had ended; start the run again to go on`);
  }

  async #check(written: Readonly<Record<string, Task>>, state: RunView["state"]): Promise<Addition> {
    this.#inherited ??= await inheritedFrom(state.plan.file);
    return additionOf(written, this.#inherited, state, this.#world.environment);
  }

  #recordInTurn(written: Readonly<Record<string, Task>>): Promise<void> {
    const recorded = this.#adding.then(() => this.#record(written));
    this.#adding = recorded.catch(() => undefined);
    return recorded;
  }

  async #record(written: Readonly<Record<string, Task>>): Promise<void> {
    const { state, controller } = await this.#watch.look();
    const addition = await this.#check(written, state);
    if (hasAll(state, addition)) return;
    let count: number | null = null;
    if (this.#own && !this.#own.hasLeft()) {
      const message = inboxMessageOf(addition);
      this.#own.controller.intervene(message);
      count = countOf((await this.#watch.until((view) => view.state.interventions.has(message.id))).state, message);
    } else if (controller !== null) ({ count } = await this.#client.steer(addition));
    if (count === null)
      throw new InputError(
        `no controller took ${some(Object.keys(written))}; start the run with keepOpen to add tasks`,
      );
  }

  hold(...targets: string[]): Promise<number> {
    return this.#steer({ type: "hold", targets });
  }

  release(...targets: string[]): Promise<number> {
    return this.#steer({ type: "release", targets });
  }

  trigger(...targets: string[]): Promise<number> {
    return this.#steer({ type: "trigger", targets });
  }

  retry(targets: string | string[] = [], { all }: RetryOptions = {}): Promise<number> {
    return this.#steer({ type: "retry", targets: [targets].flat(), all });
  }

  async mark(target: string, as: Mark, { inTurn }: MarkOptions = {}): Promise<number> {
    return this.#steer(markingOf(target, as, inTurn));
  }

  async rerun(targets: string | string[], options: RerunOptions = {}): Promise<number> {
    return this.#steer(rerunningOf([targets].flat(), options));
  }

  async #steer(intervention: Intervention): Promise<number> {
    const { count, unsaved } = await this.#client.steer(intervention);
    if (unsaved !== null) throw new Error(`the ${intervention.type} could not be saved: ${unsaved}`);
    if (count === null) throw new Error(`the controller has not answered; the ${intervention.type} waits in its inbox`);
    return count;
  }

  async cancel(...targets: string[]): Promise<void> {
    const { state, done, lastResort } = await this.#client.steer({ type: "cancel", targets });
    if (done) return;
    const alive = some(lastResort?.left ?? Array.from(state.jobs(), nameOfJob)) || "its tasks";
    const remedy = commandFor(this.#layout, "cancel");
    throw new Error(`the cancel could not be confirmed, so ${alive} may be alive; \`${remedy}\` tries again`);
  }

  async stop(): Promise<void> {
    if (this.#own) {
      this.#own.controller.stop();
      return this.#own.left;
    }
    const { hasLeft, hadChain, linksLeft } = await this.#client.stop();
    if (linksLeft.length > 0) throw new Error(`the controller's own jobs were not seen to be gone: ${some(linksLeft)}`);
    if (!hasLeft && !hadChain) throw new Error("the controller has not answered; it is safe to kill it");
  }

  async wait(): Promise<RunStatus> {
    await this.#adding;
    this.#own?.controller.close();
    await (this.#own?.left ?? this.#watch.until(() => false));
    return this.status();
  }
}
