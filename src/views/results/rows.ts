import { AllInstances, checkTargets, matcher } from "../../engine/read.ts";
import type { KeptRow } from "../../history/kept-results.ts";
import { formerRowsOf, keptRowsAt, keptRowsIn } from "../../history/kept-results.ts";
import { resultRowAt } from "../../history/result-rows.ts";
import type { ResultRow } from "../../model/assignment.ts";
import type { InstanceId } from "../../model/ids.ts";
import type { RunView } from "../run.ts";

/** Rows that can be gone through more than once, so that a million need not be held. */
export type Rows<Row extends ResultRow = ResultRow> = () => AsyncIterable<Row> | Iterable<Row>;

/** A row for each instance that the targets name, or with none, that the run has ever had. */
export function resultRows({ state, triesOf }: RunView, targets: string[]): Rows {
  checkTargets(state.graph, targets);
  return async function* rows() {
    for (const place of new AllInstances(state.graph).places(targets.length > 0 ? targets : ["*"]))
      yield await resultRowAt(place, triesOf);
  };
}

export function rowsById({ state, triesOf }: RunView): (id: InstanceId) => Promise<ResultRow | null> {
  const all = new AllInstances(state.graph);
  return async (id) => {
    const place = all.find(id);
    return place && resultRowAt(place, triesOf);
  };
}

/** As `matcher`, for an instance that no graph has any more. */
function isNamedBy(targets: string[], { id, name, params, families }: KeptRow): boolean {
  const space = { id: () => id as InstanceId, params: () => Object.entries(params), indexOf: () => -1 };
  return targets.some((target) => {
    const test = matcher(target, { task: { name, families }, space });
    return typeof test === "function" ? test(0) : test;
  });
}

/** The rows of the earlier runs in a history's folder, and then those of the present run, if there is one. */
export function historyRows(
  folder: string,
  view: RunView | null,
  targets: string[],
  tell: (fault: string) => void,
): Rows<KeptRow> {
  return async function* rows() {
    for await (const row of keptRowsIn(folder, view?.state.runId ?? "", tell))
      if (targets.length === 0 || isNamedBy(targets, row)) yield row;
    if (view === null) return;
    for await (const row of formerRowsOf(folder, view.state, tell))
      if (targets.length === 0 || isNamedBy(targets, row)) yield row;
    for (const place of new AllInstances(view.state.graph).places(targets.length > 0 ? targets : ["*"]))
      yield* keptRowsAt(place, await view.triesOf(place.instances.space.id(place.index)), view.state.runId);
  };
}
