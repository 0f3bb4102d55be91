import { type Condition, type Dependency, dependenciesOf } from "../../model/conditions.ts";
import { InputError } from "../../model/errors.ts";
import type { Series, Task } from "../../model/plan.ts";
import { parseFlag } from "../../model/request.ts";
import { piecesOf, settingsOf, withSettings } from "../../model/variants.ts";
import type { Cycles } from "../cycles/cycles.ts";
import { allOf, MILESTONES, parseCondition } from "../deps/condition.ts";
import { readExclude } from "../params/exclude.ts";
import { MOST_INSTANCES, sizeOf, TOO_MANY } from "../params/expand.ts";
import { readParameters } from "../params/parameters.ts";
import { checkName } from "../schema/names.ts";
import type { TaskKey } from "../schema/schema.ts";
import { atLeast, type Context, readScalar, Section } from "../schema/section.ts";
import type { Sites } from "../sites/sites.ts";
import type { Location } from "../source/problems.ts";
import { type Entry, mappingOf, merge, scalarsOf, type Tree } from "../source/tree.ts";
import type { Family } from "./families.ts";
import { below, layered } from "./layers.ts";
import { readSettings } from "./settings.ts";
import { readQuorum } from "./success.ts";
import { readOverrides } from "./when.ts";

/** Each is checked as a task of its own. */
const MOST_PIECES = 2000;

export interface Wait {
  /** The very object that is in the task's condition. */
  dependency: Dependency;
  location: Location;
}

/** One part of a task's condition, from its `after` or from `graph`. */
export interface Clause {
  condition: Condition;
  waits: Wait[];
}

/** A task that is read but not yet checked against its parameters, its site and the other tasks. */
export interface Draft {
  task: Task;
  /** With `defaults` merged in. */
  keys: Section<TaskKey>;
  waits: Wait[];
  /** Their names, those with bad values too. Null if they cannot be told. */
  parameters: string[] | null;
  /** False if a parameter was wrong, or the instances are too many to look at. */
  hasInstances: boolean;
  /** If `graph` gives it `cycle`. */
  cycles?: Cycles;
  /** If it has a `when`: its instances, in pieces that have the same settings, but for those that are skipped. */
  pieces?: Draft[];
}

/** What the rest of the workflow says of a task. */
export interface Surroundings {
  context: Context;
  sites: Sites;
  defaults: Tree | undefined;
  /** The nearest first. */
  families: Family[];
  /** From `graph`. Its `cycle` is null if that is wrong. */
  clauses: Clause[];
  cycle: { series: Series; cycles: Cycles } | null | undefined;
  /** Puts families' members in their places. */
  resolve(clause: Clause): Clause | null;
  /** Whether one of these tasks declares a file as an output, or one that they wait for in turn. */
  isWrittenBefore(path: string, tasks: string[]): Promise<boolean>;
  /** The parameter of its `repeat`. */
  pass: string | null;
  /** Those of the tasks that were read before it. */
  instances: number;
}

export async function readTask(entry: Entry, around: Surroundings): Promise<Draft> {
  const { context, defaults, families } = around;
  checkName("task", entry, context.problems);
  const written = entry.value.kind === "map" ? entry.value : mappingOf([], entry.location);
  const layers = [...families.map(({ keys }) => keys).reverse(), written];
  const own = layers.reduce(layered, undefined) as Tree;
  const isMisshapen = entry.value.kind !== "map" && !(entry.value.kind === "scalar" && entry.value.isNull);
  const draft = await withCommand(entry, own, around, isMisshapen, (keys) => draftOf(entry.key, keys, around));
  const all = defaults ? [defaults, ...layers] : layers;
  if (draft.hasInstances && draft.keys.has("when")) await addVariants(draft, entry, own, all, around);
  return draft;
}

/** Reads a task with `read`, and again if its script asks for something. The script's lines beat `defaults` alone. */
async function withCommand(
  entry: Entry,
  own: Tree,
  { context, defaults, sites }: Surroundings,
  isMisshapen: boolean,
  read: (keys: Section<TaskKey>) => Promise<Draft>,
): Promise<Draft> {
  const lower = defaults && below(defaults, own);
  const keys = new Section<TaskKey>(merge(lower, own), entry.location, context);
  if (!isMisshapen) checkCommand(entry, keys);
  const draft = await read(keys);
  if (!keys.has("script") && !keys.has("header")) return draft;
  // Which of a script's lines count depends on the task's site, which may depend on its parameters.
  const { readHeader, readScript } = await import("../script/script.ts");
  const script = (keys.has("script") ? readScript : readHeader)(draft, own, sites);
  const whole = script?.keys
    ? await read(new Section(merge(merge(lower, script.keys), own), keys.location, context))
    : draft;
  script?.startIn(whole.task);
  return whole;
}

/** Gives a task its `when`, with the settings for each set of entries that some instance matches. Later entries win. */
async function addVariants(draft: Draft, entry: Entry, own: Tree, layers: Tree[], around: Surroundings): Promise<void> {
  const { task } = draft;
  const overrides = readOverrides(task, layers, around.sites.names, around.context);
  if (overrides.length === 0) return;
  const tests = overrides.map(({ test }) => test);
  const pieces = piecesOf(task, { tests }, MOST_PIECES);
  if (pieces === null)
    return draft.keys.refuse(
      "when",
      `when: it cuts ${task.name} into over ${MOST_PIECES} pieces; put the settings in a table`,
    );
  const variants = new Map<string, Draft>();
  for (const { matched } of pieces) {
    if (matched.length === 0 || variants.has(matched.join())) continue;
    const keys = matched.reduce((lower, at) => layered(lower, overrides[at]?.keys ?? lower), own);
    const read = async (section: Section<TaskKey>): Promise<Draft> => ({
      ...draft,
      keys: section,
      task: withSettings(task, readSettings(section, task.each, around.sites.names)),
    });
    variants.set(matched.join(), await withCommand(entry, keys, around, false, read));
  }
  draft.pieces = pieces.flatMap(({ each, exclude, matched }) => {
    const variant = variants.get(matched.join()) ?? draft;
    return variant.task.skip ? [] : { ...variant, task: { ...variant.task, each, exclude } };
  });
  task.when = { tests, variants: Array.from(variants, ([matched, variant]) => [matched, settingsOf(variant.task)]) };
}

function checkCommand({ key: name, location }: Entry, keys: Section<TaskKey>): void {
  if (keys.has("script")) {
    if (keys.has("run")) keys.refuse("script", `the task ${name} has both "run" and "script"; keep one`);
    if (keys.has("header")) keys.refuse("header", `a "script" has its own header; write more options under directives`);
  } else if (!keys.has("run") || keys.written("run")?.trim() === "") {
    keys.context.problems.add(location, `the task ${name} has nothing to run; give it a command under "run"`);
  } else if (keys.has("args")) keys.refuse("args", `"args" are for a "script"; with "run", write them in the command`);
}

async function draftOf(name: string, keys: Section<TaskKey>, around: Surroundings): Promise<Draft> {
  const { cycle, families } = around;
  const clauses = [...readAfter(keys), ...around.clauses].flatMap((clause) => around.resolve(clause) ?? []);
  const waits = keys.has("after") || clauses.length > 0;
  const { axes, names, isSound } = await readParameters(
    keys,
    waits,
    around.pass,
    cycle === null ? null : cycle?.series,
    (path) =>
      around.isWrittenBefore(
        path,
        clauses.flatMap(({ waits }) => waits.map(({ dependency }) => dependency.task)),
      ),
  );
  const emits = [...new Set(keys.readList("emits", parseEmitted))];
  const task: Task = {
    name,
    after: allOf(clauses.map(({ condition }) => condition)),
    each: axes,
    maxRunning: keys.read("max_running", atLeast(1)),
    ...readSettings(keys, axes, around.sites.names),
    ...readQuorum(keys),
    ...(families.length > 0 && { families: families.map((family) => family.name) }),
    ...(emits.length > 0 && { emits }),
    ...(keys.read("service", parseFlag) && { service: true }),
    ...(keys.read("upstream", parseFlag) && { upstream: true }),
  };
  const hasInstances = isSound && fitsRun(task, keys, around.instances);
  const written = keys.get("exclude");
  const exclude = written && hasInstances ? readExclude(task, written, keys.context) : [];
  if (exclude.length > 0) task.exclude = exclude;
  return {
    task,
    keys,
    waits: clauses.flatMap(({ waits }) => waits),
    parameters: names,
    hasInstances,
    cycles: cycle?.cycles,
  };
}

function parseEmitted(name: string): string {
  if (MILESTONES.has(name)) throw new InputError(`every task has a :${name}; give this another name`);
  if (/^\w[\w-]{0,99}$/.test(name)) return name;
  throw new InputError(`"${name}" cannot be emitted; use up to 100 ASCII letters, digits, "_" and "-"`);
}

function fitsRun({ name, each }: Task, keys: Section<TaskKey>, others: number): boolean {
  const size = sizeOf(each);
  if (others + size <= MOST_INSTANCES) return true;
  const fault = `${name} has ${size} instances${others > 0 ? `, after ${others} of other tasks` : ""}`;
  keys.refuse(keys.has("each") ? "each" : "table", `${fault}, and a run holds 10 million; ${TOO_MANY}`);
  return false;
}

function readAfter(keys: Section<TaskKey>): Clause[] {
  return scalarsOf(keys.get("after")).flatMap((item) => {
    const condition = item.isNull ? null : readScalar(item, "after", parseCondition, keys.context);
    return condition === null ? [] : [clauseOf(condition, item.location)];
  });
}

export function clauseOf(condition: Condition, location: Location): Clause {
  return { condition, waits: dependenciesOf(condition).map((dependency) => ({ dependency, location })) };
}
