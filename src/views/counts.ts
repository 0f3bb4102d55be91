import { AllInstances, countsOf, type State, Status, stateOf, UNFINISHED } from "../engine/read.ts";
import type { Counts } from "../model/assignment.ts";

export function countsIn({ graph }: State): Counts {
  return countsOf(graph.totals);
}

/** Without the instances that have left the window of an open range. */
export function presentCountsIn({ graph }: State): Counts {
  return countsOf(graph.counts);
}

export function haveEnded({ graph }: State, tasks: string[]): boolean {
  return tasks.every((name) => graph.byTask.get(name)?.count(...UNFINISHED) === 0);
}

export function pollingIn({ graph }: State): number {
  return graph.count(Status.Polling);
}

/** How many of those that the targets name, or of all, have yet to be sent out. */
export function waitingAmong({ graph }: State, targets: string[]): number {
  let count = 0;
  for (const { status } of new AllInstances(graph).matches(targets.length > 0 ? targets : ["*"]))
    if (stateOf(status) === "waiting") count++;
  return count;
}
