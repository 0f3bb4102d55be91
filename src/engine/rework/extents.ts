import { nodesAxisOf } from "../../model/nodes.ts";
import type { Axis, Plan, Task } from "../../model/plan.ts";
import { ordinalOf } from "../../model/series.ts";
import { decodeValue, type Extents, isOpen, isUnread, movedTo } from "../../model/space.ts";
import type { Instances } from "../graph/instances.ts";
import { isDerived, Status } from "../graph/status.ts";
import type { State } from "../state/state.ts";

/** How far a new plan's ranges, loops and lists have got, so that every instance that has run keeps its place. */
export function extentsFor(state: State, plan: Plan): Extents {
  const { extents, byTask } = state.graph;
  const names = new Set(plan.tasks.flatMap(({ each }) => each.filter(isOpen).map(({ name }) => name)));
  const next: Extents = {
    windows: [...names].flatMap((name) => windowFor(state, plan, name)),
    passes: extents.passes.filter(([as]) => plan.tasks.some(({ until }) => until?.as === as)),
    read: [],
    early: [],
  };
  const sourcesOf = ({ each, fields }: Task): string =>
    JSON.stringify([each.filter(isUnread), nodesAxisOf({ each }) && fields.site]);
  for (const task of plan.tasks) {
    const old = byTask.get(task.name);
    const axes = old && task.each.some(isUnread) && valuesFrom(old, task);
    if (!axes) continue;
    next.read.push([task.name, axes]);
    const filling = sourcesOf(old.task) === sourcesOf(task) ? old.filling : "anew";
    if (filling !== null) next.early.push([task.name, filling]);
  }
  return next;
}

/** A task's axes, with the values that have been read for them; null if some have not. */
function valuesFrom({ space }: Instances, { each }: Task): Axis[] | null {
  const axes = each.flatMap((axis) => {
    const isRead = (old: Axis): boolean =>
      axis.kind === "table"
        ? old.kind === "rows" && axis.names.every((name) => old.names.includes(name))
        : old.kind === "list" && old.name === Object(axis).name && (old.stems ?? false) === (axis.kind === "glob");
    return isUnread(axis) ? space.axes.filter(isRead) : [axis];
  });
  return axes.length === each.length ? axes : null;
}

function windowFor({ graph, shelves }: State, plan: Plan, name: string): Extents["windows"] {
  const open = plan.tasks.flatMap((task) =>
    task.each
      .filter(isOpen)
      .flatMap((axis) => (axis.name === name ? [{ axis, old: graph.byTask.get(task.name) }] : [])),
  );
  const first = Math.min(...open.map(({ axis }) => axis.from));
  const window = graph.extents.windows.find((each) => each[0] === name);
  const hasPast = window?.[3] !== undefined || open.some(({ old }) => old?.retired.stretches.length);
  let last = window?.[2] ?? Number.NEGATIVE_INFINITY;
  // A range that loses its end goes on from where it has got to.
  for (const { old } of open) {
    const dimension = old?.space.dimension(name);
    if (!old || !dimension || old.task.each.some(isOpen)) continue;
    for (let index = 0; index < old.space.size; index++) {
      if (!isDerived(old.status(index)) && old.status(index) !== Status.Absent)
        last = Math.max(last, dimension.ordinal(dimension.positionIn(index)) ?? last);
    }
    for (const id of shelves.get(old.task.name)?.keys() ?? [])
      last = Math.max(
        last,
        ordinalOf(decodeValue(id.split("/")[old.space.positionInId(name)] ?? ""), dimension.calendar) ?? last,
      );
  }
  if (window === undefined && last < first) return [];
  return [window && hasPast ? movedTo(window, window[1], last) : [name, first, last]];
}
