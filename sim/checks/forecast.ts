import type { State } from "../../src/engine/state/state.ts";
import type { Event } from "../../src/model/events.ts";
import type { TaskStatus } from "../../src/views/status.ts";
import { FEEDS, LATE, MARKED, SKIPPED } from "../forecast.ts";
import type { Scenario } from "../workflow.ts";
import type { Ground } from "../world/ground.ts";
import type { Execution } from "../world/tasks.ts";
import { taskOf } from "./expected.ts";

/** What must hold in the forecast of `sim/forecast.ts`, said in the plainest way. */
export class ForecastChecks {
  /** The user has marked a cycle in turn, and has been told that it stands. */
  mark: "none" | "asked" | "stands" = "none";

  constructor(
    private readonly ground: Ground,
    private readonly scenario: Scenario,
  ) {}

  private check(holds: boolean, message: () => string): void {
    this.ground.kernel.check(holds, "the forecast", message);
  }

  /** For a run that nobody has steered, and whose journal is whole. */
  starting({ instance, cutOff, disturbed }: Execution): void {
    const { tasks, kernel } = this.ground;
    const [name, cycle] = instance.split("/");
    const hasEmitted = (id: string) => tasks.of(id).some((each) => each.hasEmitted);
    const isInFeeds = (id: string) => taskOf(this.scenario, id).families?.includes(FEEDS);
    if (cutOff || disturbed) return;
    this.check(instance !== SKIPPED && instance !== LATE, () => `${instance} starts, though it is skipped on purpose`);
    this.check(instance !== MARKED || this.mark !== "stands", () => `${instance} starts, though it is marked`);
    const rival =
      isInFeeds(instance) &&
      tasks.executions.find((each) => each.end === null && !each.disturbed && isInFeeds(each.instance));
    this.check(!rival, () => `${instance} starts beside ${Object(rival).instance}, beyond its family's limit`);
    this.check(
      kernel.now >= (tasks.fateOf(instance).arrivesAt ?? 0),
      () => `${instance} starts before its wait_for has passed`,
    );
    if (name === "watch" || (name === "db" && cycle))
      this.check(hasEmitted(`model/${cycle}`), () => `${instance} starts before model/${cycle} has emitted`);
    if (name === "watch" && this.scenario.instances.has("db/1"))
      this.check(hasEmitted(`db/${cycle}`), () => `${instance} starts before its service`);
    if (name === "digest" && cycle !== "1")
      this.check(tasks.isDone(`sonde/${Number(cycle) - 1}`), () => `${instance} starts without the sonde before it`);
    if (name !== "model") return;
    const earlier = Array.from({ length: Number(cycle) - 1 }, (_, at) => `model/${at + 1}`);
    const sonde = Number(cycle) % 2 === 1 || Number(cycle) % 4 === 0 ? [`sonde/${cycle}`] : [];
    const isExcused = (id: string) => id === SKIPPED || id === LATE || (id === MARKED && this.mark !== "none");
    const undone = ["install/1", `obs/${cycle}`, ...sonde, ...earlier].find(
      (id) => !isExcused(id) && !tasks.isDone(id),
    );
    this.check(undone === undefined, () => `${instance} starts before ${undone} has succeeded`);
  }

  /** For a run in which nothing has been cancelled, steered or doomed. */
  final(all: TaskStatus[]): void {
    const { tasks, kernel } = this.ground;
    const stateOf = (id: string) => all.find((each) => each.id === id)?.state;
    for (const { id, name, state, params, emitted } of all) {
      const last = tasks.of(id).at(-1);
      const hasWritten = name === "model" && last?.hasEmitted && !last.disturbed;
      this.check(!hasWritten || emitted.includes("ready"), () => `what ${id} emitted was never heard`);
      const watch = `watch/${params.cycle}`;
      this.check(
        !hasWritten || stateOf(watch) !== "skipped" || (stateOf(`db/${params.cycle}`) ?? stateOf("db")) === "failed",
        () => `${watch} is skipped`,
      );
      this.check(
        name !== "db" || state !== "failed" || last?.disturbed !== false,
        () => `the service ${id} has failed`,
      );
    }
    this.check(stateOf("digest/1") !== "skipped", () => "what lies before the first cycle has not counted as done");
    const hasFailure = all.some(({ state, params }) => state === "failed" && Number(params.cycle) <= 3);
    this.check(
      hasFailure || stateOf("model/3") === "succeeded",
      () => "a skipped cycle or a late observation has ended the forecast",
    );
    if (!hasFailure) kernel.mark("skipped cycle passed over");
  }
}

/** A name is journalled once. Gives a listener for the events of one controller, which knows what the journal has so far. */
export function watchEmits({ kernel }: Ground, { attempts }: State): (event: Event) => void {
  const known = new Set(
    [...attempts.values()].flatMap(({ id, place }) => (place?.instances.notes.get(place.index)?.emitted ? id : [])),
  );
  return (event) => {
    if (event.type !== "emitted") return;
    kernel.check(
      !known.has(event.attempt),
      "the forecast",
      () => `the name of attempt ${event.attempt} is journalled twice`,
    );
    known.add(event.attempt);
  };
}
