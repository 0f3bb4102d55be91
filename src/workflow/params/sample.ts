import type { Axis, Task } from "../../model/plan.ts";
import { termOf } from "../../model/series.ts";
import { type Extents, isOpen, isUnread, Space } from "../../model/space.ts";
import { parametersOf } from "../../model/variants.ts";

/** How much is checked of what grows during a run. An offset that misses does so within a few steps. */
const OPEN_VALUES = 500;
const PASSES = 3;

const samples = new WeakMap<Axis[], Space>();

/** A task's instances for checking: the start of what grows, and two stand-ins for what is not read yet. */
export function sampleOf({ name, each }: Pick<Task, "name" | "each">): Space {
  const known = samples.get(each);
  if (known !== undefined) return known;
  const extents: Extents = {
    windows: each.filter(isOpen).map((axis) => [axis.name, axis.from, termOf(axis, OPEN_VALUES - 1)]),
    passes: each.flatMap((axis): Extents["passes"] => (axis.kind === "passes" ? [[axis.name, PASSES]] : [])),
    read: [],
    early: [],
  };
  const axes = each.map((axis): Axis => {
    if (!isUnread(axis)) return axis;
    const standIn = (parameter: string, count: number): string =>
      `${name.replaceAll(".", "_")}_${parameter}_${count}`.toUpperCase();
    if (axis.kind === "table") {
      // A table has some column, though the task may name none.
      const names = axis.names.length > 0 ? axis.names : [" "];
      return { kind: "rows", names, rows: [1, 2].map((count) => names.map((each) => standIn(each, count))) };
    }
    const values = [1, 2].map((count) => standIn(axis.name, count));
    return { kind: "list", name: axis.name, values, ...(axis.kind === "glob" && { stems: true }) };
  });
  const space = new Space(name, axes, extents);
  samples.set(each, space);
  return space;
}

export function axisOf({ each }: Pick<Task, "each">, parameter: string): Axis | undefined {
  return each.find((axis) => parametersOf(axis).includes(parameter));
}

/** Whether a parameter's values are known only once the run has read them. */
export function isLate(task: Pick<Task, "each">, parameter: string): boolean {
  const axis = axisOf(task, parameter);
  return axis !== undefined && isUnread(axis);
}
