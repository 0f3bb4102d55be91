import { respellDate } from "../../model/dates.ts";
import type { Selection } from "../../model/events.ts";
import { readable } from "../../model/ids.ts";
import type { Task } from "../../model/plan.ts";
import type { Space } from "../../model/space.ts";
import type { Graph, Place } from "./graph.ts";
import type { Instances } from "./instances.ts";
import { Status } from "./status.ts";

export function selectionOf(places: Iterable<Place>): Selection {
  const byTask = new Map<string, Selection[number]["runs"]>();
  for (const { instances, index } of places) {
    const runs = byTask.get(instances.task.name) ?? [];
    byTask.set(instances.task.name, runs);
    const last = runs.at(-1);
    if (last && last[0] + last[1] === index) last[1]++;
    else runs.push([index, 1]);
  }
  return Array.from(byTask, ([task, runs]) => ({ task, runs }));
}

export function sizeOf(selection: Selection): number {
  return selection.reduce((sum, { runs }) => sum + runs.reduce((inTask, [, count]) => inTask + count, 0), 0);
}

/** `*` and `?`, in time proportional to the product of the lengths at worst. */
function matchesGlob(glob: string, text: string): boolean {
  let [inGlob, inText, star, resume] = [0, 0, -1, 0];
  while (inText < text.length) {
    if (glob[inGlob] === "*") [star, resume] = [inGlob++, inText];
    else if (glob[inGlob] === "?" || glob[inGlob] === text[inText]) [inGlob, inText] = [inGlob + 1, inText + 1];
    else if (star < 0) return false;
    else [inGlob, inText] = [star + 1, ++resume];
  }
  return /^\**$/.test(glob.slice(inGlob));
}

/** `task[name=value]`, where the task may be a glob. */
const BY_VALUES = /^([^/[]+)\[(\w+=.*)\]$/s;

/** Whether it is a glob of names and ids. */
export function isGlob(target: string): boolean {
  return /[*?]/.test(target) && !BY_VALUES.test(target);
}

/** The `name=value` of each choice in `task[…]`; null for any other target. */
export function pairsIn(target: string, task: string): string[] | null {
  const [, name, pairs] = BY_VALUES.exec(target) ?? [];
  return name !== undefined && pairs !== undefined && matchesGlob(name, task) ? pairs.split(/,\s*(?=\w+=)/) : null;
}

/** A time as ids spell it; any other text stays as it is. */
function respelled(value: string): string {
  return /^\d{4}(-\d\d|\d{4}T)/.test(value) ? respellDate(value) : value;
}

/** A target as it bears on one task. The name of a family stands for that of each member. */
export function targetFor(target: string, { name, families }: Pick<Task, "name" | "families">): string {
  const family = families?.find((each) => target.startsWith(each) && /^($|[/[])/.test(target.slice(each.length)));
  return family === undefined ? target : name + target.slice(family.length);
}

/** Which instances of a task the target names: all, none, or those that pass a test. */
export function matcher(
  written: string,
  { task, space }: { task: Pick<Task, "name" | "families">; space: Pick<Space, "id" | "params" | "indexOf"> },
): boolean | ((index: number) => boolean) {
  const target = targetFor(written, task);
  const wanted = pairsIn(target, task.name);
  if (wanted) {
    const spellings = wanted.map((pair) => [pair, pair.replace(/(?<==).*/s, respelled)]);
    return (index) => {
      const params = space.params(index).map(([name, value]) => `${name}=${value}`);
      return spellings.every((pairs) => pairs.some((pair) => params.includes(pair)));
    };
  }
  if (matchesGlob(target, task.name)) return true;
  // People write a file's path as it is, and not as its id spells it.
  const plain = (index: number): string => decodeURIComponent(space.id(index));
  const isSpelled = (index: number): boolean => {
    const parts = space.id(index).split("/");
    return plain(index) === target || parts.some((_, at) => readable(parts.slice(0, at + 1).join("/")) === target);
  };
  if (isGlob(target)) return (index) => matchesGlob(target, space.id(index)) || matchesGlob(target, plain(index));
  const exact = space.indexOf(target);
  if (exact >= 0) return (index) => index === exact;
  const spellings = [target, target.split("/").map(respelled).join("/")];
  const isNamed = (index: number): boolean => {
    const id = space.id(index);
    return spellings.some((each) => `${id}/`.startsWith(`${each}/`)) || (id.includes("%") && isSpelled(index));
  };
  return target.startsWith(`${task.name}/`) && isNamed;
}

export function* selectIn(instances: Instances, targets: string[]): Generator<Place> {
  const tests = targets.map((target) => matcher(target, instances)).filter((test) => test !== false);
  const { statuses } = instances;
  const isNamed = (index: number): boolean =>
    statuses[index] !== Status.Absent && tests.some((test) => test === true || test(index));
  const [only, other] = targets;
  const exact = only === undefined || other !== undefined || isGlob(only) ? -1 : instances.space.indexOf(only);
  const [first, end] = exact < 0 ? [0, tests.length > 0 ? statuses.length : 0] : [exact, exact + 1];
  for (let index = first; index < end; index++) if (isNamed(index)) yield { instances, index };
}

/** The instances in the window that task names, ids, globs or `task[name=value]` name, in the plan's order. */
export function* select(graph: Graph, targets: string[]): Generator<Place> {
  for (const instances of graph.named(targets) ?? graph.byTask.values()) yield* selectIn(instances, targets);
}
