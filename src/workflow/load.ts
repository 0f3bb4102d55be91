import { basename, dirname, join, parse, resolve } from "node:path";
import { InputError } from "../model/errors.ts";
import type { Pairs, Plan, Site, Task } from "../model/plan.ts";
import { oneLine } from "../model/request.ts";
import { quote } from "../model/text.ts";
import { parametersOf } from "../model/variants.ts";
import type { Environment } from "../model/world.ts";
import { checkTasks } from "./checks/tasks.ts";
import { readCycles } from "./cycles/cycles.ts";
import { readRunahead } from "./deps/runahead.ts";
import type { KeptRows } from "./params/comments.ts";
import { sizeOf } from "./params/expand.ts";
import { checkVariable } from "./schema/names.ts";
import { suggest } from "./schema/nearest.ts";
import { workflowSchema } from "./schema/schema.ts";
import { oneOf, Section } from "./schema/section.ts";
import { checkShape } from "./schema/shape.ts";
import { Settled } from "./settled.ts";
import { Sites } from "./sites/sites.ts";
import { readDocument, readUserSites } from "./source/document.ts";
import { withIncludes } from "./source/includes.ts";
import { isModule, readModule } from "./source/module.ts";
import { treeOfObject } from "./source/object.ts";
import { keepOutline } from "./source/outline.ts";
import { Problems } from "./source/problems.ts";
import { child, entriesOf, merge, type Tree } from "./source/tree.ts";
import { readTasks } from "./tasks/all-tasks.ts";
import { Families } from "./tasks/families.ts";
import { clauseOf, type Draft } from "./tasks/task.ts";

export { WorkflowError } from "./source/problems.ts";

/** Reading more, only to list further faults, would keep the user from the first ones for many seconds. */
const MOST_TASKS_READ_IN_VAIN = 50_000;

export interface LoadOptions {
  set: Pairs;
  /** Replaces the default site. */
  site: string | null;
  /** `-j` */
  cores: number | null;
  /** The whole environment of this process, the variables of an enclosing job included. */
  env: Environment;
  /** Those of the run that this workflow is for, if there is one. */
  keptRows?: KeptRows;
  now?: number;
  /** A site to have in the plan, though no task may use it. */
  alsoSite?: string;
  /** Only the graph is wanted, so another tool's file may name places that are no sites yet. */
  isOnlyShown?: boolean;
}

/** Reads and checks a workflow. Throws a `WorkflowError` that lists all that is wrong with it. */
export async function loadWorkflow(file: string, options: LoadOptions): Promise<Plan> {
  const problems = new Problems();
  const read = isModule(file) ? await readModule(file, problems) : readDocument(file, problems);
  const root = read && withIncludes(read, file, problems);
  keepOutline(file, root ?? undefined);
  if (root === undefined) problems.add(null, `${file}: there is no such file; check the path`);
  if (root?.kind !== "map" && root !== undefined && /\.(sh|bash|sbatch|slurm|pbs|lsf|job|py)$/.test(file))
    throw new InputError(
      `${file} is a script, not a workflow; \`drover init --script ${quote(file)}\` writes one for it`,
    );
  return planOfTree(root, { file, dir: dirname(file) }, options, problems);
}

/** As `loadWorkflow`, for a workflow that a program made. Errors name `at.file`, and paths start from `at.dir`. */
export async function planOfObject(
  object: unknown,
  at: { file: string; dir: string },
  options: LoadOptions,
): Promise<Plan> {
  const problems = new Problems();
  const root = treeOfObject(object, at.file, problems);
  return planOfTree(root && withIncludes(root, join(at.dir, basename(at.file)), problems), at, options, problems);
}

/** By name, or what reads a map with the one key `tasks`. */
export type TasksToAdd = Readonly<Record<string, unknown>> | ((problems: Problems) => Tree | null);

/**
 * Checks tasks that a program adds to a live run. One may bear the name of a task that was added before, and then
 * stands for it. Gives them in order, with the sites that the plan lacks; a site that it has stays as it is.
 */
export async function planAdditions(
  tasks: TasksToAdd,
  inherited: Partial<Record<"defaults" | "sites" | "families", unknown>>,
  plan: Plan,
  options: LoadOptions,
): Promise<{ tasks: Task[]; sites: Site[] }> {
  const problems = new Problems();
  const own = typeof tasks === "function" ? tasks(problems) : treeOfObject({ tasks }, plan.file, problems);
  const rest = treeOfObject(inherited, plan.file, problems);
  const [root, userSites] = checked(own && rest && merge(rest, own), options, problems);
  const run = Settled.of(plan);
  const context = {
    problems,
    vars: new Map(plan.vars),
    dir: plan.dir,
    keptRows: run.keptRows,
    now: { ms: plan.now ?? options.now },
  };
  const top = new Section(root, root.location, context);
  const known = new Sites(
    [userSites, top.get("sites")],
    root.location,
    { ...options, workflow: plan },
    context,
    plan.sites,
  );
  const replaced = new Set<Task>();
  for (const { key, location } of entriesOf(top.get("tasks"))) {
    const task = run.byName.get(key);
    if (task) replaced.add(task);
    if (task && !task.added) problems.add(location, `the workflow has a task ${key}; give this one another name`);
  }
  const others = (all: Task[]): Task[] => all.filter((task) => !replaced.has(task));
  const draftOf = (task: Task, waits: Draft["waits"] = []): Draft => {
    const keys = new Section(undefined, root.location, context);
    return { task, keys, waits, parameters: task.each.flatMap(parametersOf), hasInstances: true };
  };
  const instances = [...replaced].reduce((sum, { each }) => sum - sizeOf(each), run.instances);
  const families = new Families(top.get("families"), context);
  const drafts = await readTasks(top, {
    sites: known,
    site: options.site,
    families,
    cycles: null,
    others: plan.tasks,
    instances,
  });
  const near = run.near(drafts);
  const added = checkTasks(drafts, {
    context,
    sites: known,
    env: options.env,
    runahead: new Map(plan.runahead),
    limits: plan.limits ?? [],
    settled: others(near ?? plan.tasks).map((task) =>
      draftOf(task, task.after && near === null ? clauseOf(task.after, root.location).waits : []),
    ),
    rivalsOf: (writers) => others(run.rivalsOf(writers, draftOf, context)).map((task) => draftOf(task)),
  });
  problems.throwIfAny();
  return {
    tasks: added.tasks.map((task) => ({ ...task, added: true })),
    sites: added.sites.filter(({ name }) => !plan.sites.some((site) => site.name === name)),
  };
}

/** A workflow whose shape is checked, and the user's own sites. Throws if either is too wrong to read on. */
function checked(root: Tree | null | undefined, { env }: LoadOptions, problems: Problems): [Tree, Tree | undefined] {
  if (root) checkShape(workflowSchema, root, problems);
  const userSites = readUserSites(env, problems);
  if (root?.kind !== "map" || userSites === null) throw problems.refusal();
  const tasks = child(root, "tasks");
  if (problems.reports > 0 && tasks?.kind === "map" && tasks.entries.size > MOST_TASKS_READ_IN_VAIN)
    problems.stop(`before the values of ${tasks.entries.size} tasks`);
  return [root, userSites];
}

/** For a workflow that has been read, with what was found wrong so far in `problems`. */
export async function planOfTree(
  tree: Tree | null | undefined,
  { file, dir }: { file: string; dir: string },
  options: LoadOptions,
  problems: Problems,
): Promise<Plan> {
  const [root, userSites] = checked(tree, options, problems);
  const context = {
    problems,
    vars: readVars(child(root, "vars"), options.set, problems),
    dir: resolve(dir),
    keptRows: options.keptRows,
    settings: new Set<string>(),
    now: { ms: options.now },
  };
  const top = new Section(root, root.location, context);
  const name = top.read("name", parseRunName) ?? parse(file).name;
  const cycles = top.has("cycles") ? readCycles(top.section("cycles")) : null;
  const families = new Families(top.get("families"), context);
  const { limits } = families;
  const description = top.written("description")?.trim();
  const emulate = top.read("emulate", oneOf(["cylc"] as const));
  const sites = new Sites(
    [userSites, top.get("sites")],
    root.location,
    { ...options, workflow: { name, file } },
    context,
  );
  const expanded = top.has("calibrate")
    ? await (await import("./calibrate/expand.ts")).expandCalibration(top, families, name)
    : null;
  const whole = expanded ? new Section(expanded.tree, root.location, context) : top;
  const drafts = await readTasks(whole, { sites, site: options.site, families, cycles, others: [], instances: 0 });
  const runahead = readRunahead(top.section("runahead"), drafts);
  const hooks = entriesOf(top.get("hooks")).flatMap(({ key }): Pairs => {
    const command = top.section("hooks").written(key);
    return command?.trim() ? [[key, command]] : [];
  });
  const { tasks, sites: used } = checkTasks(drafts, {
    context,
    sites,
    env: options.env,
    runahead,
    limits,
    settled: [],
  });
  const also = options.alsoSite === undefined ? null : sites.use(options.alsoSite, "--as-job", null);
  if (also && !used.some((site) => site.name === also.name)) used.push(also);
  problems.throwIfAny();
  return {
    name,
    file: resolve(file),
    dir: context.dir,
    ...(description && { description }),
    ...(emulate && { emulate }),
    ...(expanded && { calibration: expanded.calibration }),
    vars: [...context.vars],
    ...(context.settings.size > 0 && { settings: [...context.settings] }),
    sites: used,
    tasks,
    ...(runahead.size > 0 && { runahead: [...runahead] }),
    ...(hooks.length > 0 && { hooks: Object.fromEntries(hooks) }),
    ...(limits.length > 0 && { limits }),
    ...(context.now.ms !== undefined && { now: context.now.ms }),
    ...(problems.notices.length > 0 && { notices: problems.notices }),
  };
}

function readVars(declared: Tree | undefined, set: Pairs, problems: Problems): Map<string, string> {
  const vars = new Map<string, string>();
  for (const entry of entriesOf(declared)) {
    checkVariable("var", entry, problems);
    vars.set(entry.key, entry.value.kind === "scalar" ? entry.value.text : "");
  }
  for (const [name, value] of set) {
    if (vars.has(name)) vars.set(name, value);
    else {
      const remedy = suggest(name, vars.keys(), "declare it under vars");
      problems.add(null, `--set: the workflow has no var "${name}"; ${remedy}`);
    }
  }
  return vars;
}

function parseRunName(text: string): string {
  if (!oneLine(text).includes("/") && !/^\.\.?$/.test(text) && Buffer.byteLength(text) <= 200) return text;
  throw new InputError(`"${text}" cannot name the run's folder; use a short name with no "/"`);
}
