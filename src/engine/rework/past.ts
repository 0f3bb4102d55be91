import { type Extents, isOpen, movedTo } from "../../model/space.ts";
import type { Step } from "../core/step.ts";
import type { Edge } from "../graph/edge.ts";
import { Graph, type Place } from "../graph/graph.ts";
import type { Instances } from "../graph/instances.ts";
import { Marks } from "../graph/marks.ts";
import { culprits } from "../graph/run-outcome.ts";
import { select, selectionOf } from "../graph/selection.ts";
import { isWithinReach, reachOf, spanOf } from "../graph/spans.ts";
import { Flag, Status, UNFINISHED } from "../graph/status.ts";
import { wideningFor } from "../graph/widening.ts";

// Cycles that have left the window come back into it for whatever is to be done with them.

export function hasReturned({ instances, index }: Place): boolean {
  return instances.has(index, Flag.Returned);
}

/** Brings the retired instances that targets name back into the window. It narrows again as it next moves on. */
export function widenFor(step: Step, targets: string[], statuses?: Status[], inWindow = targets): void {
  for (const event of wideningFor(step.state.graph, targets, statuses, inWindow)) step.emit(event);
}

function namesOnlyThePast(graph: Graph, target: string): boolean {
  for (const place of select(graph, [target])) if (!hasReturned(place)) return false;
  return true;
}

/** For commands that take succeeded instances too: a task's name must not stand for a year of cycles. */
export function selectNearest(step: Step, targets: string[]): Place[] {
  const ofPast = targets.filter((target) => namesOnlyThePast(step.state.graph, target));
  widenFor(step, ofPast, undefined, targets);
  const { graph } = step.state;
  const idOf = ({ instances, index }: Place): string => instances.space.id(index);
  const wanted = new Set(Array.from(select(graph, ofPast), idOf));
  const isNamedByValue = ({ instances, index }: Place, name: string): boolean =>
    targets.some((target) => {
      const [least, most] = spanOf(target, instances, name);
      const ordinal = instances.space.dimension(name)?.ordinalIn(index) ?? Number.NaN;
      return Number.isFinite(most) && ordinal >= least && ordinal <= most;
    });
  // Nor for those that are in the window only because a later one was triggered.
  const isFar = (place: Place): boolean => {
    const name = place.instances.task.each.find(isOpen)?.name;
    const runahead = graph.runaheads.find((each) => each.name === name);
    const hasPast = graph.extents.windows.some((window) => window[3] !== undefined);
    return (
      !!runahead && !hasPast && !runahead.allows(place.instances, place.index) && !isNamedByValue(place, runahead.name)
    );
  };
  return [...select(graph, targets)].filter((place) => (hasReturned(place) ? wanted.has(idOf(place)) : !isFar(place)));
}

/** Brings a value that is still to come into the window, with all before it. False if those are too many. */
export function reachAhead(step: Step, name: string, ordinal: number): boolean {
  const { graph, plan } = step.state;
  const first = Math.min(
    ...plan.tasks.flatMap(({ each }) => each.filter(isOpen)).flatMap((axis) => (axis.name === name ? axis.from : [])),
  );
  const window = graph.extents.windows.find((each) => each[0] === name) ?? [name, first, first];
  const [, from, to] = window;
  if (ordinal <= to) return true;
  if (!isWithinReach(graph, name, to, ordinal)) return false;
  step.emit({ type: "extended", window: movedTo(window, from, ordinal) });
  return true;
}

function widestOf({ extents, byTask }: Graph): Extents["windows"] {
  const firsts = [...byTask.values()].flatMap(({ retired }) => retired.stretches.slice(0, 1));
  return extents.windows.map((window) => {
    const [name, from, to] = window;
    return movedTo(
      window,
      Math.min(from, ...firsts.flatMap((first) => (first.series.name === name ? first.from : []))),
      to,
    );
  });
}

/** A graph with all of its past, to compare with. */
export function wholeOf(graph: Graph): Graph {
  const { plan, extents, byTask, holds } = graph;
  const windows = widestOf(graph);
  if (windows.every(([, from], at) => from === extents.windows[at]?.[1])) return graph;
  return new Graph(plan, 0, { extents: { ...extents, windows }, byTask, holds });
}

export function widenFully(step: Step): void {
  const { windows } = step.state.graph.extents;
  for (const [at, window] of widestOf(step.state.graph).entries())
    if (window[1] !== windows[at]?.[1]) step.emit({ type: "extended", window });
}

/** Widens the window if old cycles follow any of these, and gives them with their places in the new graph. */
export function withFollowers<Item extends { place: Place }>(step: Step, items: Item[]): Item[] {
  const reached = new Set(items.map(({ place }) => place.instances));
  for (const instances of reached) if (instances.task.each.some(isOpen)) reached.delete(instances);
  for (const { outgoing } of reached) for (const { to } of outgoing) reached.add(to);
  if (![...reached].some(({ retired }) => retired.stretches.length > 0)) return items;
  widenFully(step);
  return items.flatMap((item) => {
    const place = step.state.graph.find(item.place.instances.space.id(item.place.index));
    return place ? { ...item, place } : [];
  });
}

/** Puts the windows back to where they began, but for the cycles that now have something to do. */
export function narrow(step: Step, before: Extents["windows"]): void {
  for (const [name, began] of before) {
    const { graph, plan } = step.state;
    const window = graph.extents.windows.find((each) => each[0] === name);
    if (window === undefined || window[1] >= began) continue;
    let needed = began;
    const reach = reachOf(plan, name);
    for (const { instances, index } of [...graph.having(...UNFINISHED), ...culprits(graph)]) {
      const dimension = instances.task.each.some(isOpen) ? instances.space.dimension(name) : undefined;
      needed = Math.min(needed, (dimension?.ordinal(dimension.positionIn(index)) ?? Number.POSITIVE_INFINITY) - reach);
    }
    if (needed > window[1]) step.emit({ type: "extended", window: movedTo(window, needed, window[2]) });
  }
}

/** For work that may widen the windows. */
export function narrowingAfter<Result>(step: Step, work: () => Result): Result {
  const { windows } = step.state.graph.extents;
  const result = work();
  narrow(step, windows);
  return result;
}

/** Whether an instance joined the plan after its cycle had left the window. */
export function cameTooLate(place: Place): boolean {
  const { instances, index } = place;
  const { task, space } = instances;
  return instances.status(index) === Status.Absent && hasReturned(place) && !space.matches(index, task.exclude ?? []);
}

/** Lets in these of the instances that came too late, and those that anything now waits for. */
export function backfill(step: Step, named: Place[] = []): void {
  const { graph } = step.state;
  const hasGaps = (instances: Instances): boolean =>
    instances.count(Status.Absent) > 0 && instances.task.each.some(isOpen);
  if (![...graph.byTask.values()].some(hasGaps)) return;
  const [late, followed] = [new Marks<Instances>(), new Marks<Edge>()];
  const queue = [...named.filter(({ instances, index }) => late.add(instances, index)), ...graph.having(...UNFINISHED)];
  for (const { instances, index } of queue) {
    for (const edge of instances.incoming) {
      const group = edge.pairing.groupFor(index);
      if (group < 0 || !hasGaps(edge.from) || !followed.add(edge, group)) continue;
      for (const member of edge.pairing.upstream.members(group)) {
        const place = { instances: edge.from, index: member };
        if (cameTooLate(place) && late.add(edge.from, member)) queue.push(place);
      }
    }
  }
  const instances = selectionOf(queue.filter(cameTooLate).sort((a, b) => a.index - b.index));
  if (instances.length > 0) step.emit({ type: "backfilled", instances });
}
