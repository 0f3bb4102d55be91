import { dependenciesOf } from "../../model/conditions.ts";
import type { Task } from "../../model/plan.ts";
import type { Cycles } from "../cycles/cycles.ts";
import { readTaskGraph } from "../cycles/recurring-graph.ts";
import { type Names, resolved } from "../deps/names.ts";
import { readLoops, untilTask } from "../deps/repeat.ts";
import { writes } from "../deps/writers.ts";
import { sizeOf } from "../params/expand.ts";
import type { Section } from "../schema/section.ts";
import type { Sites } from "../sites/sites.ts";
import { entriesOf, merge, type Tree, treeOf } from "../source/tree.ts";
import type { Families } from "./families.ts";
import { type Draft, readTask, type Surroundings } from "./task.ts";

export interface Setting {
  sites: Sites;
  /** `--site` */
  site: string | null;
  families: Families;
  cycles: Cycles | null;
  /** The tasks that the run has besides, and how many instances those have. */
  others: Task[];
  instances: number;
}

function defaultsWith(site: string | null, top: Section, sites: Sites): Tree | undefined {
  const defaults = top.get("defaults");
  if (site === null) return defaults;
  // An empty list stands for a value whose fault is recorded, so that no task reports it again.
  const chosen = sites.use(site, "--site", null) === null ? [] : site;
  return merge(defaults, treeOf({ site: chosen }, top.location));
}

export async function readTasks(
  top: Section,
  { sites, site, families, cycles, others, instances }: Setting,
): Promise<Draft[]> {
  const { context } = top;
  // The user's other sites may need vars that this workflow does not have, so only its own are read unasked.
  for (const { key, location } of entriesOf(top.get("sites"))) sites.find(key, "sites", location);
  const tasks = top.get("tasks");
  if (tasks === undefined || (tasks.kind === "map" && tasks.entries.size === 0)) {
    top.refuse("tasks", "the workflow has no tasks; add some, as in tasks: {hello: {run: echo hello}}");
  }
  const defaults = defaultsWith(site, top, sites);
  const entries = entriesOf(tasks).map((entry) => ({ entry, own: families.of(entry, defaults) }));
  const names: Names = {
    tasks: new Set(entries.map(({ entry }) => entry.key)),
    families: new Map(families.names.map((name) => [name, []])),
  };
  for (const task of names.families.size > 0 ? others : [])
    for (const family of names.tasks.has(task.name) ? [] : (task.families ?? []))
      names.families.get(family)?.push(task.name);
  for (const { entry, own } of entries) for (const { name } of own) names.families.get(name)?.push(entry.key);
  const graph = readTaskGraph(top, cycles, names);
  const loops = readLoops(top.get("repeat"), names.tasks, context);
  const around: Surroundings = {
    context,
    sites,
    defaults,
    families: [],
    clauses: [],
    cycle: undefined,
    resolve: (clause) => resolved(clause, names, graph.absent, context.problems),
    isWrittenBefore,
    pass: null,
    instances,
  };
  const present = new Map(
    entries.filter(({ entry }) => !graph.absent.has(entry.key)).map((each) => [each.entry.key, each]),
  );
  /** Null while it is being read. */
  const read = new Map<string, Draft | null>();

  async function draftOf(name: string): Promise<Draft | null> {
    const { entry, own = [] } = present.get(name) ?? {};
    if (entry === undefined || read.has(name)) return read.get(name) ?? null;
    read.set(name, null);
    const series = graph.series.get(name);
    const draft = await readTask(entry, {
      ...around,
      families: own,
      clauses: graph.clauses.get(name) ?? [],
      cycle: series && cycles && { series, cycles },
      pass: loops.find((loop) => loop.tasks.has(name))?.as ?? null,
    });
    if (draft.hasInstances) around.instances += sizeOf(draft.task.each);
    read.set(name, draft);
    return draft;
  }

  /** Reads those tasks out of their turn. */
  async function isWrittenBefore(path: string, first: string[]): Promise<boolean> {
    const awaited = new Set(first);
    for (const name of awaited) {
      const draft = await draftOf(name);
      const task = draft?.task ?? others.find((other) => other.name === name);
      if (task && draft?.hasInstances !== false && writes(task, path, context)) return true;
      for (const dependency of dependenciesOf(task?.after ?? null)) awaited.add(dependency.task);
    }
    return false;
  }

  const drafts: Draft[] = [];
  for (const name of present.keys()) drafts.push((await draftOf(name)) as Draft);
  for (const loop of loops) drafts.push(await untilTask(loop, drafts, around));
  return drafts;
}
