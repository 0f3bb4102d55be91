import type { Intervention } from "../../model/events.ts";
import type { Step } from "../core/step.ts";
import type { Place } from "../graph/graph.ts";
import { select, selectionOf, targetFor } from "../graph/selection.ts";
import { aheadOf } from "../graph/spans.ts";
import { Flag, isDerived, Status } from "../graph/status.ts";
import { cannotBeAsked, type Effect } from "../rework/effects.ts";
import { type FollowUp, followUp, retry } from "../rework/follow-up.ts";
import { backfill, cameTooLate, narrow, narrowingAfter, reachAhead, widenFor, widenFully } from "../rework/past.ts";
import { remake } from "./remake.ts";
import { toRunAgain } from "./revision.ts";

// The interventions that run ended instances again, or accept them as they are.

export interface Again extends FollowUp {
  count: number;
}

const RETRIED: Status[] = [Status.Failed, Status.Cancelled];
const ASKED: Effect = { kind: "again", why: "it was asked for", isEdit: true, isAsked: true };
const isStale = ({ instances, index }: Place): boolean => instances.staleOf(index) !== null;

export function retryNamed(step: Step, { targets, all, remake: gone }: Intervention & { type: "retry" }): Again {
  const names = targets.length === 0 && all ? ["*"] : targets;
  widenFor(step, names, RETRIED);
  const { graph } = step.state;
  const isRetried = ({ instances, index }: Place): boolean => RETRIED.includes(instances.status(index));
  const places = names.length > 0 ? [...select(graph, names)].filter(isRetried) : toRunAgain(graph);
  const outcome = narrowingAfter(step, () => followUp(step, retry(step, places), undefined));
  remake(step, gone);
  return { ...outcome, count: places.length };
}

export function rerun(step: Step, { targets, reach, stale, remake: gone }: Intervention & { type: "rerun" }): Again {
  const { state } = step;
  const { windows } = state.graph.extents;
  // That is how a mark on a cycle to come is taken back.
  for (const [, name, ordinal] of aheadOf(state.graph, targets))
    if (state.graph.holds.marks.some((mark) => mark[2] === ordinal)) reachAhead(step, name, ordinal);
  const whole = state.plan.tasks.flatMap((task) =>
    targets.some((each) => targetFor(each, task) === task.name) ? task.name : [],
  );
  // A task that came too late for old cycles has nothing there that a name could find.
  if (whole.length > 0) widenFully(step);
  else widenFor(step, targets);
  const late = (state.graph.named(stale ? [] : whole) ?? []).flatMap((instances) =>
    Array.from(instances.having(Status.Absent), (index) => ({ instances, index })).filter(cameTooLate),
  );
  if (late.length > 0) backfill(step, late);
  const places = [...select(state.graph, targets)].filter(
    (place) => (!stale || isStale(place)) && !cannotBeAsked(place),
  );
  const isLate = new Set(late.map(({ instances, index }) => instances.space.id(index)));
  const ended = places.filter(
    ({ instances, index }) =>
      !isDerived(instances.status(index)) ||
      instances.has(index, Flag.Expired | Flag.InTurn | Flag.SkippedItself) ||
      isLate.has(instances.space.id(index)),
  );
  const outcome = followUp(
    step,
    ended.map((place) => ({ place, effect: ASKED })),
    "rerun",
    reach,
  );
  narrow(step, windows);
  remake(step, gone);
  return { ...outcome, count: ended.length };
}

/** The user vouches for stale results. */
export function accept(step: Step, targets: string[]): number {
  return narrowingAfter(step, () => {
    widenFor(step, targets);
    const places = [...select(step.state.graph, targets)].filter(isStale);
    if (places.length > 0) step.emit({ type: "stale", instances: selectionOf(places), stale: null });
    return places.length;
  });
}
