import type { Axis, Pairs, Task, When } from "./plan.ts";
import { isSeries } from "./series.ts";
import { isUnread, Space } from "./space.ts";
import type { Lookup } from "./template.ts";

// `when` gives some instances of a task other settings. A task with those settings in place is one of its variants.

/** What may differ between the instances of one task. */
export const SETTINGS = [
  "run",
  "setup",
  "fields",
  "env",
  "cwd",
  "container",
  "retries",
  "checkpoint",
  "notBefore",
  "notAfter",
  "waitFor",
  "priority",
  "description",
  "onFailure",
  "optional",
  "skip",
  "files",
  "expect",
  "metrics",
  "script",
  "batchScript",
] as const satisfies (keyof Task)[];

export function settingsOf(task: Task): Partial<Task> {
  return Object.fromEntries(SETTINGS.flatMap((key) => (task[key] === undefined ? [] : [[key, task[key]]])));
}

/** The task with these settings in place of all of its own. */
export function withSettings(task: Task, settings: Partial<Task>): Task {
  const { when: _, ...variant } = task;
  for (const key of SETTINGS) delete (variant as Partial<Task>)[key];
  return { ...variant, ...settings };
}

type Tests = [name: string, values: Set<string>][][];

const compiled = new WeakMap<Task, { tests: Tests; variants: Map<string, Task> }>();

const testsOf = ({ tests }: Pick<When, "tests">): Tests =>
  tests.map((test) => test.map(([name, values]) => [name, new Set(values)]));

function compile(task: Task, when: When): { tests: Tests; variants: Map<string, Task> } {
  let known = compiled.get(task);
  if (known === undefined) {
    const variants = new Map(when.variants.map(([matched, settings]) => [matched, withSettings(task, settings)]));
    known = { tests: testsOf(when), variants };
    compiled.set(task, known);
  }
  return known;
}

/** The task as the instance with these values has it. */
export function variantOf(task: Task, lookup: Lookup): Task {
  if (task.when === undefined) return task;
  const { tests, variants } = compile(task, task.when);
  const matched = tests.flatMap((test, at) =>
    test.every(([name, values]) => values.has(lookup(name) ?? "")) ? at : [],
  );
  return variants.get(matched.join()) ?? task;
}

/** The task itself, and each of its variants. */
export function allVariantsOf(task: Task): Task[] {
  return task.when ? [task, ...compile(task, task.when).variants.values()] : [task];
}

export function someVariant(task: Task, test: (variant: Task) => unknown): boolean {
  return task.when ? allVariantsOf(task).some(test) : Boolean(test(task));
}

/** Some of a task's instances, which all match the same entries of its `when`. */
export interface Piece {
  each: Axis[];
  exclude: Pairs[];
  matched: number[];
}

/** Some of the steps of one axis, and the entries that they do not rule out. */
interface Cut {
  axis: Axis;
  exclude: Pairs[];
  allows: boolean[];
}

function cutsOf(axis: Axis, tests: Tests): Cut[] {
  const names = parametersOf(axis);
  const own = tests.map((test) => test.filter(([name]) => names.includes(name)));
  const allowedBy = (params: Pairs): boolean[] =>
    own.map((test) => test.every(([name, values]) => params.some((pair) => pair[0] === name && values.has(pair[1]))));
  const grouped = <Step>(steps: Step[], paramsOf: (step: Step, at: number) => Pairs): [boolean[], Step[]][] => {
    const groups = new Map<string, [boolean[], Step[]]>();
    for (const [at, step] of steps.entries()) {
      const allows = allowedBy(paramsOf(step, at));
      if (groups.get(allows.join())?.[1].push(step) === undefined) groups.set(allows.join(), [allows, [step]]);
    }
    return [...groups.values()];
  };
  const whole: Cut = { axis, exclude: [], allows: allowedBy([]) };
  if (own.flat().length === 0) return [whole];
  if (axis.kind === "list" || axis.kind === "rows") {
    const space = new Space("", [axis]);
    const paramsOf = (_: unknown, at: number): Pairs => space.params(at);
    return axis.kind === "list"
      ? grouped(axis.values, paramsOf).map(([allows, values]) => ({ axis: { ...axis, values }, exclude: [], allows }))
      : grouped(axis.rows, paramsOf).map(([allows, rows]) => ({ axis: { ...axis, rows }, exclude: [], allows }));
  }
  const valuesOf = (name: string): string[] => [
    ...new Set(own.flat().flatMap(([each, values]) => (each === name ? [...values] : []))),
  ];
  if (isUnread(axis)) {
    // Its values are not known, so a file and a stem may come in any combination.
    const combinations = names.reduce<Pairs[]>(
      (all, name) =>
        all.flatMap((pairs) => [pairs, ...valuesOf(name).map((value): Pairs => [...pairs, [name, value]])]),
      [[]],
    );
    return grouped(combinations, (pairs) => pairs).map(([allows]) => ({ ...whole, allows }));
  }
  const { name } = axis;
  const named = valuesOf(name);
  const cuts = grouped(named, (value) => [[name, value]]).map(
    ([allows, values]): Cut => ({ axis: { kind: "list", name, values }, exclude: [], allows }),
  );
  const isUsedUp = isSeries(axis) && axis.count === named.length;
  return isUsedUp ? cuts : [{ ...whole, exclude: named.map((value) => [[name, value]]) }, ...cuts];
}

/** Those that go into an id, as far as that is known. */
export function namesOfAxis(axis: Axis): string[] {
  if (axis.kind === "table") return [];
  return axis.kind === "rows" ? axis.names : [axis.name];
}

export function parametersOf(axis: Axis): string[] {
  if (axis.kind === "table") return axis.names;
  const hasStems = axis.kind === "glob" || (axis.kind === "list" && axis.stems);
  return hasStems ? [axis.name, `${axis.name}_stem`] : namesOfAxis(axis);
}

/** Cuts a task's instances into pieces, without a look at each. Null if there would be more than `most`. */
export function piecesOf({ each, exclude = [] }: Task, when: Pick<When, "tests">, most = Infinity): Piece[] | null {
  const tests = testsOf(when);
  let pieces: Piece[] = [{ each: [], exclude, matched: [...tests.keys()] }];
  for (const cuts of each.map((axis) => cutsOf(axis, tests))) {
    if (pieces.length * cuts.length > most) return null;
    pieces = pieces.flatMap((piece) =>
      cuts.map((cut) => ({
        each: [...piece.each, cut.axis],
        exclude: [...piece.exclude, ...cut.exclude],
        matched: piece.matched.filter((at) => cut.allows[at]),
      })),
    );
  }
  return pieces;
}

/** Tasks with no `when` that together have all of this one's instances, but for those that it skips. */
export function plainTasksOf(task: Task): Task[] {
  if (task.when === undefined) return [task];
  const { variants } = compile(task, task.when);
  return (piecesOf(task, task.when) ?? []).flatMap(({ each, exclude, matched }) => {
    const variant = variants.get(matched.join()) ?? task;
    return variant.skip ? [] : { ...variant, when: undefined, each, exclude };
  });
}

export function mayRunOn(task: Task, site: string): boolean {
  return someVariant(task, ({ fields }) => fields.site === site || fields.site.includes("${"));
}
