import { holdsEarly } from "../../model/conditions.ts";
import { pairByFiles } from "../../model/file-pairing.ts";
import { type Groups, Pairing } from "../../model/pairing.ts";
import type { Reading } from "../../model/plan.ts";
import { isOpen, isUnread } from "../../model/space.ts";
import { axisOf, sampleOf } from "../params/sample.ts";
import type { Context } from "../schema/section.ts";
import { entriesOf, scalarsOf } from "../source/tree.ts";
import type { Draft } from "../tasks/task.ts";
import { depthFirst, knotsOf, type Link, linksOf } from "./graph.ts";
import type { Edge } from "./partners.ts";
import { type FileLink, fileLinksOf, mayWrite } from "./writers.ts";

/** In a knot of more instances than this, any circle of tasks counts as one of instances. */
const MOST_WALKED = 2_000_000;

interface Order extends Link {
  reading: Reading;
  link: FileLink;
}

const isOrder = (each: Edge | Order): each is Order => "reading" in each;

/** Has each task wait for those that write its inputs, where that cannot make anything wait for ever. */
export function orderByFiles(drafts: Draft[], edges: Edge[], runahead: Map<string, number>, context: Context): void {
  const links = fileLinksOf(drafts, context).filter(
    ({ waiting, target, isCertain }) => isCertain || waiting !== target,
  );
  if (links.length === 0) return;
  function drop({ waiting, target, input, isCertain }: FileLink, why: string): void {
    const written = [
      ...scalarsOf(waiting.keys.get("inputs")),
      ...[...entriesOf(waiting.keys.get("stage")), ...entriesOf(waiting.keys.get("templates"))].flatMap(({ value }) =>
        scalarsOf(value),
      ),
    ];
    const { text = "", location = waiting.keys.location } = written[input] ?? {};
    const fact = `${waiting.task.name} reads ${text}, which ${target.task.name} writes`;
    if (isCertain) context.problems.notice(location, `${fact}, and does not wait for it: ${why}`);
  }

  const followers = linksOf<Link>([...edges, ...links], "target");
  // What follows a task's start may be meant to run beside it, as a client does beside its server.
  const watchers = linksOf(
    edges.filter(({ dependency }) => holdsEarly(dependency)),
    "target",
  );
  const afterwards = linksOf<Link>(edges, "target");
  const orders = links.flatMap((link): Order[] => {
    const { waiting, target, input } = link;
    const starters = [...(watchers.get(target)?.keys() ?? [])];
    if (starters.includes(waiting)) return [];
    if ([...depthFirst(starters, afterwards)].includes(waiting)) {
      drop(
        link,
        `it comes after ${target.task.name}:${[...(watchers.get(target)?.values() ?? [])][0]?.dependency.emitted ?? "start"}`,
      );
      return [];
    }
    const passes = target.task.each.flatMap((axis) => (axis.kind === "passes" ? axis.name : []));
    const cyclic = [...runahead.keys(), ...passes].filter((name) => axisOf(target.task, name));
    const within = cyclic.filter((name) => axisOf(waiting.task, name));
    const [gathered] = cyclic.filter((name) => !within.includes(name));
    const order = { waiting, target, link, reading: { task: target.task.name, input, within } };
    if (gathered === undefined) return [order];
    // It has to wait for passes that are still to come.
    const until = drafts.find(({ task }) => task.until?.as === gathered);
    if (until) return [order, { ...order, target: until, reading: { task: until.task.name, input: null, within: [] } }];
    const isEndless = target.task.each.some((axis) => isOpen(axis) && axis.name === gathered);
    if (!isEndless && ![...depthFirst([waiting], followers)].some(({ task }) => axisOf(task, gathered))) return [order];
    drop(link, isEndless ? `${gathered} has no end` : `under runahead, ${gathered} would never move on`);
    return [];
  });

  const dropped = new Set<FileLink>();
  for (const knot of knotsOf([...edges, ...orders])) {
    const kept: (Edge | Order)[] = knot.filter((each) => !isOrder(each));
    const pairings = new Map<Edge | Order, Groups>();
    const keep = (some: Order[]): void => {
      if (!knotsOf([...kept, ...some]).some((each) => each.some(isOrder) && hasCircle(each, pairings, context)))
        for (const order of some) kept.push(order);
      else if (some.length === 1) dropped.add((some[0] as Order).link);
      else for (const half of [some.slice(0, some.length >> 1), some.slice(some.length >> 1)]) keep(half);
    };
    keep(knot.filter(isOrder).sort((a, b) => Number(b.link.isCertain) - Number(a.link.isCertain)));
  }
  for (const link of dropped) drop(link, "that would close a circle");
  for (const { waiting, link, reading } of orders)
    if (!dropped.has(link)) waiting.task.reads = [...(waiting.task.reads ?? []), reading];
  for (const link of links) if (!dropped.has(link)) noticeEarlyList(link, context);
}

/** Only `after` has a list read late. */
function noticeEarlyList({ waiting, target }: FileLink, context: Context): void {
  if (waiting === target || waiting.task.after !== null) return;
  for (const { key, value } of entriesOf(waiting.keys.get("each"))) {
    for (const { text, location } of entriesOf(value).flatMap((source) => scalarsOf(source.value))) {
      if (!mayWrite(target, text, context)) continue;
      const fact = `the values of ${key} are read before ${target.task.name} has written ${text}`;
      context.problems.notice(location, `${fact}; add after: ${target.task.name} to have them read then`);
    }
  }
}

/** Whether the instances of a knot of tasks wait for each other. It starts all that can start, and sees if any are left. */
function hasCircle(knot: (Edge | Order)[], pairings: Map<Edge | Order, Groups>, { dir, vars }: Context): boolean {
  const tasks = [...new Set(knot.map(({ waiting }) => waiting))];
  const sizeOf = ({ task }: Draft): number => sampleOf(task).size;
  let left = tasks.reduce((sum, draft) => sum + sizeOf(draft), 0);
  if (left > MOST_WALKED || tasks.some(({ task }) => task.each.some(isUnread))) return true;
  const awaited = new Map(tasks.map((draft) => [draft, new Int32Array(sizeOf(draft))]));
  const outgoing = new Map<Draft, { waiting: Draft; groups: Groups; pending: Int32Array }[]>(
    tasks.map((draft) => [draft, []]),
  );
  for (const each of knot) {
    const sideOf = ({ task }: Draft): Parameters<typeof pairByFiles>[1] => ({ task, space: sampleOf(task) });
    const [from, to] = [sideOf(each.target), sideOf(each.waiting)];
    const groups =
      pairings.get(each) ??
      (isOrder(each)
        ? pairByFiles(each.reading, from, to, { dir, vars: [...vars] })
        : new Pairing(each.dependency, from.space, to.space));
    pairings.set(each, groups);
    const pending = new Int32Array(groups.upstream.count);
    for (let index = 0; index < from.space.size; index++) add(pending, groups.upstream.of(index), 1);
    for (let index = 0; index < to.space.size; index++)
      if ((pending[groups.groupFor(index)] ?? 0) > 0) add(awaited.get(each.waiting), index, 1);
    outgoing.get(each.target)?.push({ waiting: each.waiting, groups, pending });
  }
  const ready: [Draft, number][] = [];
  for (const [draft, counts] of awaited)
    for (const [index, count] of counts.entries()) if (count === 0) ready.push([draft, index]);
  for (const [draft, index] of ready) {
    left--;
    for (const { waiting, groups, pending } of outgoing.get(draft) ?? []) {
      const group = groups.upstream.of(index);
      for (const dependant of add(pending, group, -1) === 0 ? groups.dependants(group) : [])
        if (add(awaited.get(waiting), dependant, -1) === 0) ready.push([waiting, dependant]);
    }
  }
  return left > 0;
}

function add(counts: Int32Array | undefined, at: number, by: number): number {
  const count = (counts?.[at] ?? 0) + by;
  counts?.set([count], at);
  return count;
}
