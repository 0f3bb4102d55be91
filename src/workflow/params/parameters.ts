import { nodesAxisOf } from "../../model/nodes.ts";
import type { Axis } from "../../model/plan.ts";
import { isOpen, isUnread } from "../../model/space.ts";
import { parametersOf } from "../../model/variants.ts";
import { CYCLE } from "../cycles/cycles.ts";
import type { TaskKey } from "../schema/schema.ts";
import type { Section } from "../schema/section.ts";
import type { Location } from "../source/problems.ts";
import { child, entriesOf } from "../source/tree.ts";
import { readParameter } from "./each.ts";
import { lateTableOf } from "./late-table.ts";
import { readTable } from "./table.ts";

export interface Parameters {
  axes: Axis[];
  /** Those with bad values too, so that one mistake is not reported again at each use. Null if they cannot be told. */
  names: string[] | null;
  isSound: boolean;
}

/** The axes of a task: the passes of its `repeat`, its `cycle` (null if that is wrong), then `each`, then `table`. */
export async function readParameters(
  keys: Section<TaskKey>,
  waits: boolean,
  pass: string | null,
  cycle: Axis | null | undefined,
  isWrittenBefore: (path: string) => Promise<boolean>,
): Promise<Parameters> {
  const { problems } = keys.context;
  const before = problems.reports;
  const axes: Axis[] = pass === null ? [] : [{ kind: "passes", name: pass }];
  const sources = new Map(pass === null ? [] : [[pass, "its repeat"]]);
  let isWhole = (keys.get("each")?.kind ?? "map") === "map";

  function add(axis: Axis | null, names: string[], source: string, location: Location): void {
    for (const name of names) {
      const first = sources.get(name);
      if (first !== undefined) problems.add(location, `the parameter ${name} comes from ${first} already; rename one`);
      sources.set(name, source);
    }
    const conflict = axis && conflictOf(axis, axes);
    if (conflict) problems.add(location, conflict);
    if (axis === null) isWhole = false;
    else axes.push(axis);
  }

  if (cycle !== undefined) add(cycle, [CYCLE], "graph", keys.location);
  for (const entry of entriesOf(keys.get("each"))) {
    const axis = readParameter(entry, waits, keys.context);
    const standIn: Axis = {
      kind: entry.value.kind === "map" && !child(entry.value, "nodes") ? "glob" : "lines",
      name: entry.key,
      path: "",
    };
    add(axis, parametersOf(axis ?? standIn), "each", entry.location);
  }
  const written = keys.get("table");
  const table =
    written && ((await lateTableOf(keys, axes, isWrittenBefore)) ?? (await readTable(written, keys.context)));
  if (table !== undefined) add(table, table ? parametersOf(table) : [], "table", keys.locationOf("table"));
  return { axes, names: table === null ? null : [...sources.keys()], isSound: isWhole && problems.reports === before };
}

/** A task's instances can grow during a run in one way only. */
function conflictOf(axis: Axis, earlier: Axis[]): string | null {
  const describe = (each: Axis): string | null => {
    if (isOpen(each)) return `${each.name} has no end`;
    if (each.kind === "nodes") return `the nodes of ${each.name} are listed during the run`;
    if (isUnread(each))
      return `${each.kind === "table" ? each.path : each.name} is read once the tasks in "after" have ended`;
    return each.kind === "passes" ? "the task is in a repeat" : null;
  };
  if (axis.kind === "nodes" && nodesAxisOf({ each: earlier }))
    return "a task can list nodes only once; make it two tasks";
  const other = earlier.find((each) => describe(each) !== null && !(isUnread(each) && isUnread(axis)));
  if (other === undefined || describe(axis) === null) return null;
  const remedy = isOpen(axis) || isOpen(other) ? "give the range an end" : "list the values, or loop over them in run";
  return `${describe(axis)} and ${describe(other)}, which one task cannot have together; ${remedy}`;
}
