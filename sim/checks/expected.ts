import { type Condition, type Dependency, dependenciesOf } from "../../src/model/conditions.ts";
import type { Task } from "../../src/model/plan.ts";
import type { TaskStatus } from "../../src/views/status.ts";
import { PASSES } from "../shapes.ts";
import type { Instance, Scenario } from "../workflow.ts";
import { endOf } from "../world/tasks.ts";

export function taskOf({ plan, extra, stages }: Scenario, instance: string): Task {
  return [...plan.tasks, extra, ...stages].find(({ name }) => name === instance.split("/")[0]);
}

/** Whether an instance fails if it runs, by its fate and its retries alone. */
export function failsByItself(scenario: Scenario, id: string): boolean {
  const { retries, fields, until } = taskOf(scenario, id);
  // What stands for a task whose values have not been read never runs.
  if (!scenario.instances.has(id)) return false;
  const ends = Array.from({ length: retries.count + 1 }, (_, at) => endOf(scenario.instances.get(id).fate, at + 1));
  const impossible =
    scenario.instances.get(id).fate.nodeGoes === "for good" || fields.nodes !== undefined || fields.queue !== undefined;
  return impossible || !(ends.includes("success") || (ends.includes("again") && until.max >= PASSES));
}

/** The instances that one instance waits for: those with its values, but for the offset, for the parameters that both have. */
export function partners<T extends Instance>(all: T[], of: Instance, { task, where = [] }: Dependency): T[] {
  const candidates = all.filter(({ name }) => name === task);
  const wanted = { ...of.params };
  for (const choice of where)
    wanted[choice.name] =
      "by" in choice
        ? String(Number(of.params[choice.name]) + Number(choice.by))
        : candidates.at(-1).params[choice.name];
  return candidates.filter(({ params }) =>
    Object.entries(params).every(([name, value]) => (wanted[name] ?? value) === value),
  );
}

/** Whether enough members of the same pass of the ensemble have succeeded, and this one's own did not. */
function isTolerated(all: TaskStatus[], { name, params }: TaskStatus): boolean {
  const members = all.filter(
    (each) => each.name === "sim" && each.params.iter === params.iter && ["sim", "post"].includes(name),
  );
  const good = members.filter(({ state }) => state === "succeeded");
  return good.length >= 2 && !good.some((each) => each.params.member === params.member);
}

/** Reads a condition in the plainest way, as a second opinion on the engine's counters. */
export function holds(condition: Condition | null, all: TaskStatus[], of: TaskStatus): boolean {
  if (condition === null) return true;
  if (condition.kind !== "task")
    return condition.of[condition.kind === "all" ? "every" : "some"]((part) => holds(part, all, of));
  const group = partners(all, of, condition);
  switch (condition.milestone) {
    case "success":
      return group.every((each) => each.state === "succeeded" || (group.length > 1 && isTolerated(all, each)));
    case "fail":
      return group.some(({ state }) => state === "failed");
    case "start":
      // Damage to an agent's reports can take a start, and leave the end.
      return group.every(({ attempts }) =>
        attempts.some(({ startedAt, exitCode, signal }) => (startedAt ?? exitCode ?? signal) !== null),
      );
    default:
      return group.some(({ state }) => state === "succeeded" || state === "failed");
  }
}

/** Whether some failure has nothing at all to cover it. */
export function hasUnhandledFailure(scenario: Scenario, all: TaskStatus[]): boolean {
  const text = JSON.stringify(scenario.plan.tasks);
  const isCovered = (each: TaskStatus) =>
    taskOf(scenario, each.id).optional || isTolerated(all, each) || text.includes(`"${each.name}","milestone":"fail"`);
  return all.some((each) => each.state === "failed" && !isCovered(each));
}

/** Whether a task's result needs files that are fetched over SSH. */
export function isCheckedAfar({ plan }: Scenario, { fields, files, expect, metrics }: Task): boolean {
  return Boolean((files || expect || metrics) && plan.sites.find(({ name }) => name === fields.site)?.ssh);
}

/** The tasks that come after any of these, by whatever way. The passes of a loop all come after each other. */
export function followersOf({ plan, extra, stages }: Scenario, names: string[]): Set<string> {
  const all = [...plan.tasks, extra, ...stages];
  const isInLoop = (name: string) => all.find((task) => task.name === name).each[0]?.kind === "passes";
  const found = new Set<string>();
  const queue = [...names];
  for (const name of queue) {
    for (const task of all.filter((each) => !found.has(each.name))) {
      const waits = dependenciesOf(task.after).some((dependency) => dependency.task === name);
      if (!waits && !(isInLoop(name) && isInLoop(task.name))) continue;
      queue.push(task.name);
      found.add(task.name);
    }
  }
  return found;
}
