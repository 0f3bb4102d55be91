import type { OnChange, Reach, Stale } from "../../model/events.ts";
import { isRereading, isUnread, type Rereading } from "../../model/space.ts";
import { HOUR, SECOND } from "../../model/units.ts";
import type { Step } from "../core/step.ts";
import { edgesOf } from "../graph/edge.ts";
import type { Graph, Place } from "../graph/graph.ts";
import type { Instances } from "../graph/instances.ts";
import { selectionOf } from "../graph/selection.ts";
import { Flag, hasWork, isLive, Status } from "../graph/status.ts";
import type { State } from "../state/state.ts";
import { type Effect, Effects, NEW, type Root } from "./effects.ts";
import { backfill, hasReturned, withFollowers } from "./past.ts";

/** Of a scheduler's nodes: drover repeats no more than this without the user's word. */
const SECONDS_UNASKED = HOUR / SECOND;

/** The work of one task that runs again for one reason. */
export interface Change {
  task: string;
  why: string;
  succeeded: number;
  live: number;
  /** The node-seconds that those successes took, going by the task's mean. */
  seconds: number;
}

export interface FollowUp {
  changes: Change[];
  /** Without `--changed`, those are only marked as stale and due. */
  needsWord: boolean;
}

export function changeOf({ costs }: State, { task }: Instances, why: string, places: Place[]): Change {
  const count = (test: (status: Status) => boolean): number =>
    places.reduce((sum, { instances, index }) => sum + Number(test(instances.status(index))), 0);
  const [succeeded, live] = [count((status) => status === Status.Succeeded), count(isLive)];
  const cost = costs.get(task.name);
  return { task: task.name, why, succeeded, live, seconds: cost ? (succeeded * cost.seconds) / cost.successes : 0 };
}

const holdsWork = ({ instances, index }: Place): boolean => hasWork(instances.status(index));

function weigh(state: State, effects: Effects): FollowUp {
  const changes: Change[] = [];
  let [needsWord, scheduled] = [false, 0];
  for (const [{ why, isEdit }, instances, places] of effects.groups("again")) {
    const lost = places.filter(holdsWork);
    if (lost.length === 0) continue;
    const change = changeOf(state, instances, why, lost);
    const last = changes.at(-1);
    if (last?.task !== change.task || last.why !== why) changes.push(change);
    else for (const key of ["succeeded", "live", "seconds"] as const) last[key] += change[key];
    const cost = state.costs.get(change.task);
    if (cost) scheduled += (change.succeeded * cost.scheduled) / cost.successes;
    needsWord ||= change.live > 0 || (change.succeeded > 0 && (isEdit === true || lost.some(hasReturned)));
  }
  return { changes, needsWord: needsWord || scheduled > SECONDS_UNASKED };
}

/**
 * Runs again what these changes reach, or marks it as stale: it is the one place that decides which. The window of an
 * open range may be left wide.
 */
export function followUp(step: Step, given: Root[], choice: OnChange | undefined, reach: Reach = "follow"): FollowUp {
  if (given.length === 0) return { changes: [], needsWord: false };
  const roots = withFollowers(step, given);
  const { graph } = step.state;
  const effects = new Effects(graph, roots, reach);
  const weighed = weigh(step.state, effects);
  const way = choice ?? (weighed.needsWord ? "due" : "rerun");
  const [running, wasStale] = [new Set<string>(), new Set<string>()];
  for (const [effect, instances, places] of [...effects.groups("again")]) {
    const { name } = instances.task;
    if (effect !== NEW) running.add(name);
    if (places.some(({ index }) => instances.staleOf(index))) wasStale.add(name);
    if (way === "rerun") discard(step, places, effect);
    else if (way === "keep") markStale(step, places, { why: `${effect.why}, and --changed keep kept it` }, true);
    else markStale(step, places, { why: effect.why, due: effect.isEdit ? "edit" : "follow" }, true);
  }
  effects.leaveRestStale(way === "rerun" ? "has run again since" : "has changed since");
  for (const [{ why, unlessStartedAfter }, , places] of effects.groups("stale"))
    markStale(step, places, { why, unlessStartedAfter });
  if (way !== "rerun") return weighed;
  for (const passes of effects.passes) step.emit({ type: "extended", passes });
  backfill(step);
  readAgain(step, "anew", (producer) => running.has(producer), wasStale);
  return weighed;
}

function discard(step: Step, places: Place[], { why, isEdit, isAsked }: Effect): void {
  const isLost = ({ instances, index }: Place): boolean => {
    const status = instances.status(index);
    const isOverruled = status === Status.Cancelled || instances.has(index, Flag.Forced);
    const mayHaveExpired = isAsked && instances.taskAt(index).notAfter !== undefined;
    return (
      hasWork(status) ||
      status === Status.Delayed ||
      instances.has(index, Flag.SkippedItself) ||
      (isAsked && instances.has(index, Flag.Expired | Flag.InTurn)) ||
      mayHaveExpired ||
      (isOverruled && isEdit === true)
    );
  };
  const instances = selectionOf(places.filter(isLost));
  if (instances.length > 0) step.emit({ type: "discarded", instances, why, isAsked });
}

/** One that is due stays so, unless this `decides` it. */
function markStale(step: Step, places: Place[], stale: Stale, decides = false): void {
  const isNews = ({ instances, index }: Place): boolean => {
    const old = instances.staleOf(index);
    if (old?.due !== undefined) return decides && stale.due !== old.due && stale.due !== "follow";
    if (old && stale.unlessStartedAfter !== undefined) return old.unlessStartedAfter !== undefined;
    return old?.why !== stale.why || old.unlessStartedAfter !== undefined || stale.due !== undefined;
  };
  const instances = selectionOf(places.filter((place) => holdsWork(place) && isNews(place)));
  if (instances.length > 0) step.emit({ type: "stale", instances, stale });
}

/** For what the user has asked of these alone. `what` completes "which …". */
export function leaveFollowersStale(step: Step, places: Place[], what: string): void {
  const effect: Effect = { kind: "again", why: "", isEdit: true };
  const roots = withFollowers(
    step,
    places.map((place) => ({ place, effect })),
  );
  const effects = new Effects(step.state.graph, roots, "only");
  effects.leaveRestStale(what);
  for (const [{ why }, , stale] of effects.groups("stale")) markStale(step, stale, { why });
}

/** Has the late globs and lists read again of these `tasks`, and of those that wait for a task that `isCause`. */
export function readAgain(step: Step, how: Rereading, isCause: (task: string) => boolean, tasks?: Set<string>): void {
  for (const [name] of step.state.graph.extents.read) {
    const instances = step.state.graph.byTask.get(name);
    if (!instances?.task.each.some(isUnread)) continue;
    const { filling } = instances;
    if (filling === "under way" || filling === "anew" || (isRereading(filling) && how === "more")) continue;
    const causes = edgesOf(instances.gate).filter(({ from }) => from !== instances && isCause(from.task.name));
    if (causes.length > 0 || tasks?.has(name)) step.emit({ type: "extended", early: [name, how] });
  }
}

/** The stale results in the window that nobody has decided to keep. */
export function dueRoots(graph: Graph): Root[] {
  const effects = new Map<string, Effect>();
  const roots: Root[] = [];
  for (const instances of graph.byTask.values()) {
    for (const index of instances.staleCount > 0 ? instances.notes.keys() : []) {
      const { why = "", due } = instances.staleOf(index) ?? {};
      if (due === undefined) continue;
      const effect = effects.get(due + why) ?? { kind: "again", why, isEdit: due === "edit" };
      effects.set(due + why, effect);
      roots.push({ place: { instances, index }, effect });
    }
  }
  return roots;
}

/** Gives failed or cancelled instances a new start, and returns them as the roots of what must follow. */
export function retry(step: Step, places: Place[]): Root[] {
  const all = [...places, ...places.flatMap(brokenServicesOf)];
  if (all.length > 0) step.emit({ type: "reset", instances: selectionOf(all) });
  const effect: Effect = { kind: "again", why: "it is retried" };
  // A service gives no result, so what has used it is as good as it was.
  return places.flatMap((place) => (place.instances.task.service ? [] : { place, effect }));
}

function brokenServicesOf({ instances, index }: Place): Place[] {
  return instances.incoming
    .filter(({ isToClients }) => isToClients)
    .flatMap((edge) =>
      Array.from(edge.members(edge.groupFor(index)), (member) => ({ instances: edge.from, index: member })),
    )
    .filter((service) =>
      [Status.Failed, Status.Cancelled].some((status) => status === service.instances.status(service.index)),
    );
}
