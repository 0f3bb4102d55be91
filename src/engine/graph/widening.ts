import type { Event } from "../../model/events.ts";
import { isOpen, movedTo } from "../../model/space.ts";
import type { Graph } from "./graph.ts";
import { selectRetired } from "./past.ts";
import { select } from "./selection.ts";
import { reachOf } from "./spans.ts";
import type { Status } from "./status.ts";

/** The events that bring back the retired instances that `targets` name, and what those named by `inWindow` wait for. */
export function wideningFor(
  graph: Graph,
  targets: string[],
  statuses: Status[] | undefined,
  inWindow: string[],
): Event[] {
  const oldest = new Map<string, number>();
  const note = (name: string, ordinal: number): unknown =>
    oldest.set(name, Math.min(ordinal, oldest.get(name) ?? ordinal));
  const withPast = [...graph.byTask.values()].filter(({ retired }) => retired.stretches.length > 0);
  for (const instances of withPast) {
    const first = selectRetired(instances, targets, statuses).next().value;
    if (first) note(first.name, first.ordinal);
  }
  // One at the window's edge needs those that it waits for.
  for (const { instances, index } of withPast.length > 0 ? select(graph, inWindow) : []) {
    const dimension = instances.space.dimension(instances.task.each.find(isOpen)?.name ?? "");
    if (dimension && (statuses?.includes(instances.status(index)) ?? true))
      note(dimension.name, dimension.ordinal(dimension.positionIn(index)) ?? Number.POSITIVE_INFINITY);
  }
  return graph.extents.windows.flatMap((window): Event[] => {
    const [name, began, to] = window;
    const from = (oldest.get(name) ?? Number.POSITIVE_INFINITY) - reachOf(graph.plan, name);
    return from < began ? [{ type: "extended", window: movedTo(window, from, to) }] : [];
  });
}
