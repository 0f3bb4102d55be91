import type { Fields, Pairs, Plan, Task } from "../../model/plan.ts";
import { namesInFields, type Request, resolveRequest } from "../../model/request.ts";
import { type Dimension, isOpen, isUnread, Space } from "../../model/space.ts";
import { type Lookup, namesIn } from "../../model/template.ts";
import { plainTasksOf } from "../../model/variants.ts";
import { isLate } from "../params/sample.ts";

/** Some instances that agree on the parameters asked about. */
export interface Variant {
  lookup: Lookup;
  /** The first of them. */
  index: number;
  count: number;
}

/** The steps to visit along one axis: all, or some of which one stands for the rest too. */
interface Walk {
  stride: number;
  steps: number;
  some?: { steps: number[]; forRest: number };
}

/** Walks only the axes of the parameters in `names`, in the order of the instances, and passes over excluded ones. */
export function* variantsOf(
  space: Space,
  names: string[],
  vars: Map<string, string>,
  exclude: Pairs[] = [],
): Generator<Variant> {
  const walks = walksOf(space, names, exclude).reverse();
  const variants = walks.reduce((product, { steps, some }) => product * (some?.steps.length ?? steps), 1);
  const unwalked = walks.reduce((size, { steps }) => size / steps, space.size);
  for (let variant = 0; variant < variants; variant++) {
    let [index, rest, count] = [0, variant, unwalked];
    for (const { stride, steps, some } of walks) {
      const visits = some?.steps.length ?? steps;
      const step = some?.steps[rest % visits] ?? rest % visits;
      if (step === some?.forRest) count *= steps - visits + 1;
      index += step * stride;
      rest = Math.floor(rest / visits);
    }
    if (space.matches(index, exclude)) continue;
    const lookup: Lookup = (name) => {
      const dimension = space.dimension(name);
      return dimension === undefined ? vars.get(name) : dimension.value(dimension.positionIn(index));
    };
    yield { lookup, index, count };
  }
}

function walksOf(space: Space, names: string[], exclude: Pairs[]): Walk[] {
  const excluded = exclude.flat();
  const axes = new Map<number, Dimension[]>();
  for (const dimension of space.dimensions) {
    const matters = names.includes(dimension.name) || excluded.some(([name]) => name === dimension.name);
    if (matters && dimension.steps > 1) axes.set(dimension.stride, [...(axes.get(dimension.stride) ?? []), dimension]);
  }
  return [...axes].map(([stride, dimensions]) => {
    const steps = dimensions[0]?.steps ?? 1;
    if (dimensions.some(({ name, size }) => names.includes(name) || size < steps)) return { stride, steps };
    const special = new Set(
      excluded.map(([name, value]) => dimensions.find((each) => each.name === name)?.position(value) ?? -1),
    );
    let forRest = 0;
    while (special.has(forRest)) forRest++;
    const some = [...special, forRest].filter((step) => step >= 0 && step < steps).sort((a, b) => a - b);
    return { stride, steps, some: { steps: some, forRest } };
  });
}

/** Without those that name a parameter which is not read yet. */
export function knownFields(task: Task): Fields {
  const isKnown = (template: string): boolean => !namesIn(template).some((name) => isLate(task, name));
  const { site, directives, header, ...rest } = task.fields;
  const known = Object.fromEntries(Object.entries(rest).filter(([, template]) => isKnown(template)));
  // Whichever node it will be, it is one.
  if (rest.host !== known.host) known.host = "NODE";
  // Threads mean nothing without their cores.
  if (rest.cores !== known.cores) delete known.threads;
  return { site, directives: directives.filter(isKnown), ...known, ...(header && { header }) };
}

/** Made once for all of a plan's tasks, for it may have a var for each. */
const varsOfPlans = new WeakMap<Pairs, Map<string, string>>();

export interface DistinctRequest {
  request: Request;
  /** How many instances make it, and the first of them. */
  count: number;
  index: number;
  /** The instances among which that is counted, and their settings. */
  space: Space;
  task: Task;
}

/**
 * Each different thing that a task's instances ask of their site, in the order of first asking. A parameter that has
 * no end, or is not read yet, counts as one value.
 */
export function distinctRequests(plan: Pick<Plan, "vars">, task: Task): DistinctRequest[] {
  const distinct = new Map<string, DistinctRequest>();
  for (const each of plainTasksOf(task).flatMap((plain) => [...requestsOf(plan, plain)])) {
    const key = JSON.stringify(each.request);
    const known = distinct.get(key);
    if (known === undefined) distinct.set(key, each);
    else known.count += each.count;
  }
  return [...distinct.values()];
}

function* requestsOf(plan: Pick<Plan, "vars">, task: Task): Generator<DistinctRequest> {
  const space = new Space(
    task.name,
    task.each.filter((axis) => !isUnread(axis)),
  );
  const fields = knownFields(task);
  const vars = varsOfPlans.get(plan.vars) ?? new Map(plan.vars);
  varsOfPlans.set(plan.vars, vars);
  // Of a range with no end only the first value is looked at, and it stands for the rest.
  const open = task.each.find(isOpen)?.name;
  const exclude = task.exclude?.filter((pairs) => !pairs.some(([name]) => name === open));
  for (const { lookup, index, count } of variantsOf(space, namesInFields(fields), vars, exclude))
    yield { request: resolveRequest(fields, lookup), count, index, space, task };
}
