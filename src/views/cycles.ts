// Tasks against cycles, a few cycles at a time.

import type { State } from "../engine/read.ts";
import { AllInstances, Flag, type Instances, isSettled, Status, stateOf } from "../engine/read.ts";
import type { Counts, TaskState } from "../model/assignment.ts";
import { InputError } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import { hasDates, isSeries, ordinalOf, spell, termOf, termsBelow } from "../model/series.ts";
import { isOpen } from "../model/space.ts";
import { namesOfAxis } from "../model/variants.ts";
import { countsBy, leadingState } from "./graph-states.ts";
import { Reasons } from "./reasons.ts";
import type { RunView } from "./run.ts";

/** So many cycles beyond an open range's window are shown, to be held or skipped. */
const TO_COME = 2;
const BEFORE_THE_PRESENT = 2;

export interface CycleCell {
  counts: Counts;
  handled: number;
  held: number;
  /** The instance that says most. */
  id: string;
}

export interface Cycles {
  parameter: string;
  values: string[];
  /** What to give as `from` for the pages beside this one. */
  earlier: string | null;
  later: string | null;
  /** A cell is null where the task has no such cycle. */
  tasks: { name: string; cells: (CycleCell | null)[] }[];
}

export function cycleParameters({ tasks }: Plan): string[] {
  const axes = tasks.flatMap(({ each }) => each);
  const bounded = axes.filter(
    (each) => each.kind === "passes" || (isSeries(each) && (hasDates(each) || /^(cycle|iter)$/.test(each.name))),
  );
  return [...new Set([...axes.filter(isOpen), ...bounded].flatMap(namesOfAxis))];
}

/** One task's values, in order. */
interface Terms {
  size: number;
  ordinal(at: number): number;
  below(ordinal: number): number;
  spell(at: number): string;
}

function termsOfTask({ task, space }: Instances, name: string, { graph }: State): Terms | null {
  const [series, dimension] = [task.each.filter(isSeries).find((axis) => axis.name === name), space.dimension(name)];
  if (series === undefined) {
    const size = task.each.some((axis) => axis.kind === "passes" && axis.name === name) ? (dimension?.size ?? 0) : 0;
    return size === 0
      ? null
      : { size, ordinal: Number, below: (ordinal) => Math.max(0, Math.min(size, ordinal)), spell: String };
  }
  const last = graph.extents.windows.find((window) => window[0] === name)?.[2] ?? series.from;
  const size = series.count ?? termsBelow(series, last + 1) + TO_COME;
  return {
    size,
    ordinal: (at) => termOf(series, at),
    below: (ordinal) => Math.max(0, Math.min(size, termsBelow(series, ordinal))),
    spell: (at) => spell(series, termOf(series, at)),
  };
}

/** Up to `count` values of any task, from an ordinal on, or with a negative count, before it. */
function valuesFrom(all: Terms[], ordinal: number, count: number): [ordinal: number, value: string][] {
  const found = new Map<number, string>();
  for (const terms of all) {
    const first = terms.below(ordinal);
    for (
      let at = Math.max(0, Math.min(first, first + count));
      at < Math.min(terms.size, Math.max(first, first + count));
      at++
    )
      found.set(terms.ordinal(at), terms.spell(at));
  }
  const sorted = [...found].sort(([a], [b]) => a - b);
  return count < 0 ? sorted.slice(count) : sorted.slice(0, count);
}

/** The oldest value that has not ended well, or else one past the last. */
function presentOf(tasks: Instances[], all: Terms[], name: string, reasons: Reasons): number {
  let present = Math.max(...all.map((terms) => terms.ordinal(terms.size - 1))) + 1;
  for (const instances of tasks) {
    const isOpenAt = (status: number, index: number): boolean =>
      status !== Status.Absent &&
      (!isSettled(instances.status(index)) || (status === Status.Failed && !reasons.isHandled({ instances, index })));
    const index = instances.statuses.findIndex(isOpenAt);
    if (index >= 0) present = Math.min(present, instances.space.dimension(name)?.ordinalIn(index) ?? present);
  }
  return present;
}

export function cyclesOf(
  view: RunView,
  named: string | undefined,
  from: string | undefined,
  count: number,
): Cycles | null {
  const { state } = view;
  const parameter = cycleParameters(state.plan).find((name) => name === (named ?? name));
  if (parameter === undefined) return null;
  const cycling = [...state.graph.byTask.values()].flatMap((instances) => {
    const terms = termsOfTask(instances, parameter, state);
    return terms ? { instances, terms } : [];
  });
  const [tasks, all] = [cycling.map(({ instances }) => instances), cycling.map(({ terms }) => terms)];
  const [reasons, everything] = [new Reasons(view), new AllInstances(state.graph)];
  const calendar = tasks[0]?.task.each.filter(isSeries).find(({ name }) => name === parameter)?.calendar;
  const asked = from === undefined ? presentOf(tasks, all, parameter, reasons) : ordinalOf(from, calendar);
  if (asked === null) throw new InputError(`"${from}" is no ${parameter}; write it as ${all[0]?.spell(0)}`);
  // A page is filled from the past where it would end early.
  const back = Math.max(from === undefined ? BEFORE_THE_PRESENT : 0, count - valuesFrom(all, asked, count).length);
  const first = (back > 0 ? valuesFrom(all, asked, -back)[0]?.[0] : undefined) ?? asked;
  const following = valuesFrom(all, first, count + 1).map(([, value]) => value);
  const values = following.slice(0, count);

  function cellOf(task: string, value: string): CycleCell | null {
    const counts = countsBy(() => 0);
    const ids = new Map<TaskState, () => string>();
    let [handled, held] = [0, 0];
    for (const match of everything.matches([`${task}[${parameter}=${value}]`])) {
      const state = stateOf(match.status);
      const place = (state === "failed" || state === "waiting") && match.place();
      counts[state]++;
      if (place && reasons.isHandled(place)) handled++;
      if (place && state === "waiting" && place.instances.has(place.index, Flag.Held)) held++;
      if (!ids.has(state)) ids.set(state, match.id);
    }
    const id = ids.get(leadingState(counts))?.();
    return id === undefined ? null : { counts, handled, held, id };
  }
  return {
    parameter,
    values,
    earlier: valuesFrom(all, first, -count)[0]?.[1] ?? null,
    later: following[count] ?? null,
    tasks: tasks.map(({ task: { name } }) => ({ name, cells: values.map((value) => cellOf(name, value)) })),
  };
}
