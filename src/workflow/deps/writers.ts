import type { Condition, Dependency } from "../../model/conditions.ts";
import { holdsEarly } from "../../model/conditions.ts";
import { InputError } from "../../model/errors.ts";
import { pairByFiles } from "../../model/file-pairing.ts";
import { inputsOf, meetings, type NamedPath, PathIndex, resolveIn, writtenBy } from "../../model/paths.ts";
import type { Task } from "../../model/plan.ts";
import { isUnread, SeriesDimension } from "../../model/space.ts";
import type { Lookup } from "../../model/template.ts";
import { parametersOf, someVariant } from "../../model/variants.ts";
import { sampleOf } from "../params/sample.ts";
import type { Context } from "../schema/section.ts";
import { variantsOf } from "../tasks/requests.ts";
import type { Draft } from "../tasks/task.ts";
import type { Link } from "./graph.ts";

// Which tasks write the inputs of which.

/** The paths of a task with more instances than this are compared as templates first. */
const FEW = 2000;
/** Stand for a parameter's value in a path: one with no slash, and any. No path holds these. */
const [NAME, PATH] = ["\u0001", "\u0002"];

/** `waiting` has an input that `target` writes. */
export interface FileLink extends Link {
  /** Its position in `inputsOf`. */
  input: number;
  /** False if it depends on values that have yet to be read. */
  isCertain: boolean;
}

const isLate = ({ task }: Draft): boolean => task.each.some(isUnread);
const isListed = (draft: Draft): boolean => !isLate(draft) && sampleOf(draft.task).size <= FEW;

/** Leaves out those that `after` has ordered already. */
export function fileLinksOf(drafts: Draft[], context: Context): FileLink[] {
  const readers = drafts.filter(({ task }) =>
    someVariant(task, ({ files }) => files && files.inputs.length + files.stage.length > 0),
  );
  const writers = drafts.filter(({ task }) =>
    someVariant(task, ({ files }) => files && (files.outputs.length > 0 || files.stdout || files.stderr)),
  );
  if (readers.length === 0 || writers.length === 0) return [];
  const links = [...amongListed(readers.filter(isListed), writers.filter(isListed), context)];
  const shapes = new Map<Draft, { read: string[]; written: string[] }>();
  const shapesOf = (draft: Draft): { read: string[]; written: string[] } => {
    const known = shapes.get(draft) ?? shapesIn(draft.task, context);
    shapes.set(draft, known);
    return known;
  };
  const unlisted = writers.filter((writer) => !isListed(writer));
  for (const waiting of readers) {
    for (const target of isListed(waiting) ? unlisted : writers) {
      for (const [input, shape] of shapesOf(waiting).read.entries()) {
        const link = { waiting, target, input, isCertain: shapesOf(target).written.includes(shape) };
        if (!shapesOf(target).written.some((other) => mayMeet(shape, other)) || isOrdered(link, context)) continue;
        if (isLate(waiting) || isLate(target)) links.push(link);
        else if (isReal(link, context)) links.push({ ...link, isCertain: true });
      }
    }
  }
  return links.filter((link) => !isOrdered(link, context));
}

function* amongListed(readers: Draft[], writers: Draft[], { dir, vars }: Context): Generator<FileLink> {
  function* lookupsOf({ task }: Draft): Generator<Lookup> {
    const space = sampleOf(task);
    const names = space.dimensions.map(({ name }) => name);
    for (const { lookup } of variantsOf(space, names, vars, task.exclude)) yield lookup;
  }
  const read: [NamedPath, { waiting: Draft; input: number; targets: Set<Draft> }][] = [];
  const written: [NamedPath, Draft][] = [];
  const inputs: (typeof read)[number][1][] = [];
  for (const waiting of writers.length > 0 ? readers : []) {
    const first = inputs.length;
    for (const lookup of lookupsOf(waiting)) {
      for (const [input, path] of inputsOf(waiting.task, dir, lookup).entries()) {
        const owner = inputs[first + input] ?? { waiting, input, targets: new Set<Draft>() };
        inputs[first + input] = owner;
        read.push([path, owner]);
      }
    }
  }
  for (const target of read.length > 0 ? writers : [])
    for (const lookup of lookupsOf(target))
      for (const path of writtenBy(target.task, dir, lookup)) written.push([path, target]);
  const distinct = new WeakMap<object, Set<(typeof inputs)[number]>>();
  for (const [owners, targets] of meetings(read, written)) {
    const each = distinct.get(owners) ?? new Set(owners);
    distinct.set(owners, each);
    for (const owner of each) for (const target of targets) owner.targets.add(target);
  }
  for (const { waiting, input, targets } of inputs) {
    for (const target of targets) {
      const link = { waiting, target, input, isCertain: true };
      // An instance may rewrite its own input.
      if (target !== waiting || isReal(link, { dir, vars })) yield link;
    }
  }
}

function isReal({ waiting, target, input }: FileLink, { dir, vars }: Pick<Context, "dir" | "vars">): boolean {
  const [from, to] = [target, waiting].map(({ task }) => ({ task, space: sampleOf(task) }));
  if (!from || !to) return false;
  const pairing = pairByFiles({ task: target.task.name, input, within: [] }, from, to, { dir, vars: [...vars] });
  for (let index = 0; index < to.space.size; index++) if (pairing.groupFor(index) >= 0) return true;
  return false;
}

/** A task's paths, with a mark for each value of a parameter, and for each wildcard. */
function shapesIn(written: Task, { dir, vars }: Context): { read: string[]; written: string[] } {
  const task = withPlainPlaceholders(written);
  const lookup: Lookup = (name) => {
    const dimension = sampleOf(task).dimension(name);
    const late = task.each
      .filter(isUnread)
      .find((axis) => (axis.kind === "table" ? axis.names.includes(name) : axis.name === name));
    if (late) return late.kind === "glob" && !late.path.includes("{") ? withMarks(late.path) : PATH;
    if (dimension === undefined) return vars.get(name);
    for (let at = 0; at < dimension.size && !(dimension instanceof SeriesDimension); at++)
      if (/\/|^\.*$/.test(dimension.value(at))) return PATH;
    return NAME;
  };
  const shapes = (paths: NamedPath[]): string[] =>
    paths.map(({ path, globs }) => (globs ? withMarks(path.replace(/\{.*\}/s, PATH)) : path));
  return { read: shapes(inputsOf(task, dir, lookup)), written: shapes(writtenBy(task, dir, lookup)) };
}

/** A mark is no date, so `${cycle-P1D:%Y/%m}` becomes `${cycle}/${cycle}`. */
function withPlainPlaceholders(task: Task): Task {
  const parameters = task.each.flatMap(parametersOf);
  const plain = (_: string, value: unknown): unknown =>
    typeof value !== "string"
      ? value
      : value.replace(/\$\{(\w+)[^{}:]*(?::([^{}]*))?\}/g, (all, name: string, format = "%s") =>
          parameters.includes(name) ? format.replace(/%\d*./g, `\${${name}}`) : all,
        );
  return { ...task, ...JSON.parse(JSON.stringify({ cwd: task.cwd, files: task.files }), plain) };
}

/** `path` starts from the workflow's folder, and may be a glob. */
export function mayWrite({ task }: Draft, path: string, context: Context): boolean {
  return shapesIn(task, context).written.some((shape) => mayMeet(withMarks(resolveIn(context.dir, path)), shape));
}

/** Whether some instance is sure to write a file, whose path starts from the workflow's folder. */
export function writes(task: Task, path: string, { dir, vars }: Context): boolean {
  if (!someVariant(task, ({ files }) => files)) return false;
  const space = sampleOf(task);
  const names = space.size <= FEW ? space.dimensions.map(({ name }) => name) : [];
  const written = new PathIndex<true>();
  try {
    for (const { lookup } of variantsOf(space, names, vars, task.exclude))
      for (const each of writtenBy(task, dir, lookup)) written.add(each, true);
  } catch (error) {
    // The task's own checks say what is wrong with its paths.
    if (!(error instanceof InputError)) throw error;
  }
  return !written.covering(resolveIn(dir, path)).next().done;
}

function withMarks(glob: string): string {
  return glob.replaceAll("**", PATH).replace(/[*?]|\[[^/]+\]/g, NAME);
}

/** Whether one may be the other, or a folder above it. */
function mayMeet(a: string, b: string): boolean {
  const agree = (x: string, y: string, end: "startsWith" | "endsWith"): boolean => x[end](y) || y[end](x);
  const others = b.split("/");
  for (const [at, part] of a.split("/").entries()) {
    const other = others[at];
    if (other === undefined) break;
    const [ours = [], theirs = []] = [part, other].map((each) => each.replaceAll(PATH, NAME).split(NAME));
    if (ours.length + theirs.length === 2 && part !== other) return false;
    if (!agree(ours[0] ?? "", theirs[0] ?? "", "startsWith")) return false;
    if ((part + other).includes(PATH)) return true;
    if (!agree(ours.at(-1) ?? "", theirs.at(-1) ?? "", "endsWith")) return false;
  }
  return true;
}

function required(condition: Condition | null): Dependency[] {
  if (condition === null || condition.kind === "any") return [];
  return condition.kind === "task" ? [condition] : condition.of.flatMap(required);
}

/** Whether `after` has it wait for the end of all the writer's instances, or of the one whose values are in the path. */
function isOrdered({ waiting, target, input }: FileLink, { dir, vars }: Context): boolean {
  const waits = required(waiting.task.after).some(
    (each) =>
      each.task === target.task.name &&
      !holdsEarly(each) &&
      !each.any &&
      !each.only &&
      (each.where ?? []).every((choice) => "last" in choice),
  );
  if (!waits) return false;
  const shared = target.parameters?.filter((name) => waiting.parameters?.includes(name)) ?? [];
  const lookupIn =
    ({ parameters }: Draft): Lookup =>
    (name) =>
      parameters?.includes(name) ? `${NAME}${name}${NAME}` : vars.get(name);
  const path = inputsOf(withPlainPlaceholders(waiting.task), dir, lookupIn(waiting))[input]?.path;
  return (
    shared.length === 0 ||
    writtenBy(withPlainPlaceholders(target.task), dir, lookupIn(target)).some((each) => each.path === path)
  );
}
