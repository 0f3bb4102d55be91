// `each: {node: {nodes: QUEUE}}`

import { InputError } from "./errors.ts";
import type { Axis, Pairs, Plan, Task } from "./plan.ts";
import { lookupIn } from "./request.ts";
import type { NodeQuery, NodeState } from "./sightings.ts";
import { fill, namesIn } from "./template.ts";
import { some } from "./words.ts";

type NodesAxis = Axis & { kind: "nodes" };

export function nodesAxisOf({ each }: Pick<Task, "each">): NodesAxis | undefined {
  return each.find((axis): axis is NodesAxis => axis.kind === "nodes");
}

/** Null if the task has no such parameter. Its site and its queue cannot depend on its parameters. */
export function nodeQueryOf({ sites, vars }: Pick<Plan, "sites" | "vars">, task: Task): NodeQuery | null {
  const axis = nodesAxisOf(task);
  if (axis === undefined) return null;
  const lookup = lookupIn([], vars);
  const known = (texts: string[]): string[] =>
    texts.filter((text) => namesIn(text).every((name) => lookup(name) !== undefined)).map((text) => fill(text, lookup));
  const { queue, directives } = task.fields;
  const site = sites.find(({ name }) => name === known([task.fields.site])[0]);
  if (site === undefined) return null;
  const [own = site.queue] = known(queue === undefined ? [] : [queue]);
  return { site, queue: axis.queue ?? own, directives: [...site.directives, ...known(directives)] };
}

/** The axes, with the nodes that are up in place of the question. Throws an `InputError` if there are none. */
export function withNodes(axes: Axis[], { site, queue }: NodeQuery, nodes: NodeState[]): Axis[] {
  const where = queue === null ? `the site ${site.name}` : `the queue ${queue} of ${site.name}`;
  const sorted = nodes.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const values = sorted.flatMap(({ name, down }) => (down === null ? name : []));
  const down = sorted.flatMap(({ name, down }): Pairs => (down === null ? [] : [[name, down]]));
  if (nodes.length === 0) throw new InputError(`${where} has no nodes; check its name`);
  if (values.length === 0) throw new InputError(`no node of ${where} is up: ${describeDown(down, 3)}`);
  return axes.map((axis) =>
    axis.kind === "nodes" ? { kind: "list", name: axis.name, values, ...(down.length > 0 && { down }) } : axis,
  );
}

export function describeDown(down: Pairs, most: number): string {
  return some(
    down.map(([name, why]) => `${name} (${why})`),
    most,
  );
}

/** Schedulers and machines differ in whether a name has its domain. */
export function isSameHost(a: string, b: string): boolean {
  return a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);
}
