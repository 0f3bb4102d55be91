import { InputError } from "../../model/errors.ts";
import { ordinalOf, signOf } from "../../model/series.ts";
import { isOpen } from "../../model/space.ts";
import type { Step } from "../core/step.ts";
import { lastWanted } from "../dispatch/open-ranges.ts";
import type { Graph } from "../graph/graph.ts";
import { checkTargets } from "../graph/past.ts";
import { aheadOf, choicesOf, MOST_VALUES_AHEAD, reachOf } from "../graph/spans.ts";
import { mayNameLater } from "../graph/wanted.ts";
import { reachAhead, widenFor } from "../rework/past.ts";

/** Limits this `drover run` to some targets, and brings the cycles that they name or may wait for into the window. */
export function aimAt(step: Step, targets: string[]): void {
  const { state } = step;
  if (targets.length > 0) widenFor(step, targets);
  const open = targets.length > 0 ? state.plan.tasks.flatMap(({ each }) => each.filter(isOpen)) : [];
  for (const [name, { calendar }] of new Map(open.map((series) => [series.name, series]))) {
    const choices = choicesOf(state.plan, name);
    const fixed = choices.flatMap((choice) => ("value" in choice ? (ordinalOf(choice.value, calendar) ?? []) : []));
    const forwards = choices.filter((choice) => "by" in choice && signOf(choice.by) > 0).length;
    const last = Math.max(
      ...fixed,
      ...targets.map((target) => lastWanted(state.graph, target, name)).filter(Number.isFinite),
    );
    reachAhead(step, name, last + forwards * reachOf(state.plan, name));
  }
  if (targets.length + state.graph.targets.length + state.lastTargets.length > 0 || state.targetsEnd !== null)
    step.emit({ type: "targeted", targets });
}

export const tooFar = (target: string): string =>
  `${target} lies more than ${MOST_VALUES_AHEAD} cycles ahead; name a nearer one`;

/** As `checkTargets`, but a target of `drover run` may name what is still to come. */
export function checkRunTargets(graph: Graph): void {
  const [far] = aheadOf(graph, graph.targets);
  if (far) throw new InputError(tooFar(far[0]));
  const isToCome = (target: string): boolean => [...graph.byTask.values()].some((each) => mayNameLater(each, target));
  checkTargets(
    graph,
    graph.targets.filter((target) => !isToCome(target)),
  );
}
