import { AllInstances, checkTargets, isSettled, type Match, Status, stateOf } from "../engine/read.ts";
import type { TaskState } from "../model/assignment.ts";
import { type InstanceId, taskOfInstance } from "../model/ids.ts";
import { Reasons } from "./reasons.ts";
import type { RunView } from "./run.ts";
import { attemptStatus, type TaskStatus, taskStatus } from "./status.ts";

/** For the id of an instance that has run, and that the workflow no longer has. */
export async function droppedStatus(view: RunView, target: string): Promise<TaskStatus | null> {
  const id = target as InstanceId;
  if (!new AllInstances(view.state.graph).places([target]).next().done) return null;
  const tries = await view.triesOf(id);
  if (tries.length === 0) return null;
  const outcome = tries.at(-1)?.result?.outcome;
  const ended = outcome === "success" ? "succeeded" : outcome === "cancelled" ? "cancelled" : "failed";
  const state = outcome === undefined ? "running" : ended;
  const reason = "it is no longer in the workflow";
  return {
    id,
    name: taskOfInstance(id),
    params: {},
    state,
    reason,
    stale: null,
    held: false,
    handled: false,
    dropped: true,
    description: null,
    emitted: [],
    attempts: tries.map(attemptStatus),
  };
}

/** What targets name, of all that the run has ever had. An `InputError` if one names nothing. */
export async function idsOf(view: RunView, targets: string[]): Promise<InstanceId[]> {
  const { graph } = view.state;
  const dropped: string[] = [];
  for (const target of targets) if (await droppedStatus(view, target)) dropped.push(target);
  const others = targets.filter((target) => !dropped.includes(target));
  checkTargets(graph, others);
  return [...(dropped as InstanceId[]), ...Array.from(new AllInstances(graph).matches(others), ({ id }) => id())];
}

/** With no target, those in the window: what is polled must not grow with a run's age. */
export async function* statusesOf(view: RunView, targets: string[]): AsyncGenerator<TaskStatus> {
  const reasons = new Reasons(view);
  const { graph } = view.state;
  checkTargets(graph, targets);
  const all = new AllInstances(graph);
  for (const place of targets.length > 0 ? all.places(targets) : all.present())
    yield await taskStatus(view, reasons, place);
}

/** Of those that the graph has. */
export async function* statusesOfIds(view: RunView, ids: InstanceId[]): AsyncGenerator<TaskStatus> {
  const reasons = new Reasons(view);
  for (const place of ids.flatMap((id) => view.state.graph.find(id) ?? []))
    yield await taskStatus(view, reasons, place);
}

export function stateOfId({ state }: RunView, id: InstanceId): TaskState | null {
  const place = state.graph.find(id);
  return place && stateOf(place.instances.status(place.index));
}

export async function statusOfId(view: RunView, id: InstanceId): Promise<TaskStatus | null> {
  const place = new AllInstances(view.state.graph).find(id);
  return place ? taskStatus(view, new Reasons(view), place) : droppedStatus(view, id);
}

export interface Page {
  state?: TaskState;
  offset: number;
  limit: number;
}

/** A page of what a target names. The window comes before the past, so that the first page shows the present. */
export async function pageOf(
  view: RunView,
  target: string,
  { state, offset, limit }: Page,
): Promise<{ total: number; instances: TaskStatus[] }> {
  const all = new AllInstances(view.state.graph);
  const shown: Match[] = [];
  let total = 0;
  for (const match of all.matches([target], "present first")) {
    if (state !== undefined && stateOf(match.status) !== state) continue;
    if (total++ >= offset && shown.length < limit) shown.push(match);
  }
  const reasons = new Reasons(view);
  const places = shown.flatMap((match) => match.place() ?? []);
  return { total, instances: await Promise.all(places.map((place) => taskStatus(view, reasons, place))) };
}

export function isOver({ state }: RunView, id: InstanceId): boolean {
  const place = state.graph.find(id);
  return place === null || isSettled(place.instances.status(place.index));
}

/** Completes "it …", for an instance that has no output. */
export function whyNotStarted(view: RunView, id: InstanceId): string {
  const place = new AllInstances(view.state.graph).find(id);
  if (place === null) return "never started";
  const status = place.instances.status(place.index);
  const what = status === Status.Skipped ? "was skipped" : isSettled(status) ? "never started" : "has not started";
  return `${what}: ${new Reasons(view).of(place)}`;
}
