import { dependenciesOf } from "../../model/conditions.ts";
import type { Plan, Task } from "../../model/plan.ts";
import { namesInFields } from "../../model/request.ts";
import { namesIn } from "../../model/template.ts";
import { allVariantsOf, namesOfAxis, variantOf } from "../../model/variants.ts";
import type { Place } from "../graph/graph.ts";

// What differs between two plans.

const DECIDES_RESULT = ["skip", "script", "run", "setup", "env", "cwd", "container"] as const;

/** Older runs start a script by other words, and over SSH from a staged copy. Neither is a change of the user's. */
function inPresentTerms(old: Task, { run, batchScript }: Task): Task {
  if (old.script === undefined || old.batchScript || !batchScript) return old;
  const stage = old.files?.stage.filter(([to]) => !to.startsWith(`.drover-${old.name}-`)) ?? [];
  return { ...old, run, ...(old.files && { files: { ...old.files, stage } }) };
}

function changedKey(old: Task, task: Task): string | undefined {
  const differ = (before: unknown, now: unknown): boolean => JSON.stringify(before) !== JSON.stringify(now);
  const files = (["templates", "stage", "inputs"] as const).find((key) =>
    differ(old.files?.[key] ?? [], task.files?.[key] ?? []),
  );
  const host = differ(old.fields.host, task.fields.host) ? "host" : undefined;
  return DECIDES_RESULT.find((key) => differ(old[key], task[key])) ?? files ?? host ?? changedParameters(old, task);
}

/** An id holds values and no names, so under other names the same id is another instance. */
function changedParameters(old: Task, task: Task): string | undefined {
  const namesOf = ({ each }: Task): string[] => each.flatMap(namesOfAxis);
  const [before, now] = [namesOf(old), namesOf(task)];
  return before.length === now.length && before.join() !== now.join() ? "parameters" : undefined;
}

/** `sign` is a pattern for what must stand before the name. */
function mentions(task: Task, name: string, sign = "\\b"): boolean {
  const word = new RegExp(`${sign}${name}\\b`);
  const texts = [DECIDES_RESULT.map((key) => task[key]), Object.values(task.files ?? {})].flat(3);
  return texts.some((text) => typeof text === "string" && word.test(text));
}

function namesInChecks(task: Task): string[] {
  return allVariantsOf(task)
    .flatMap(({ metrics = [] }) => metrics)
    .flatMap(({ file, references }) => [file ?? "", ...references.map(([, text]) => text)].flatMap(namesIn));
}

function varsChanged(before: Plan["vars"], plan: Plan): string[] {
  const after = new Map(plan.vars);
  return before.flatMap(([name, value]) => ((after.get(name) ?? value) === value ? [] : [name]));
}

function varsInOnlyOne(before: Plan["vars"], { vars }: Plan): string[] {
  const [old, now] = [new Map(before), new Map(vars)];
  return [...old.keys(), ...now.keys()].filter((name) => old.has(name) !== now.has(name));
}

/** Gives the reason why a task, as it was under other vars, would now give another result. */
export function editsSince(vars: Plan["vars"], plan: Plan): (old: Task, task: Task) => string | undefined {
  const [changed, comeOrGone] = [varsChanged(vars, plan), varsInOnlyOne(vars, plan)];
  const variants = changed.length > 0 ? plan.tasks.flatMap(allVariantsOf) : [];
  const isOnlyASetting = (name: string): boolean =>
    plan.settings?.includes(name) ||
    variants.some((task) => [...namesInFields(task.fields), ...namesInChecks(task)].includes(name));
  // A var that nothing names must be read by a script, so by any.
  const unnamed = changed.find((name) => !isOnlyASetting(name) && !variants.some((task) => mentions(task, name)));
  return (old, task) => {
    const key = changedKey(inPresentTerms(old, task), task);
    const name =
      unnamed ??
      // The text of a template is not at hand, and may name any var.
      changed.find((each) => task.files?.templates || mentions(task, each)) ??
      comeOrGone.find((each) => mentions(task, each, "\\$\\{?"));
    return key === "skip"
      ? "when now skips it, or no longer does"
      : key
        ? `its ${key} changed`
        : name && `the var ${name} changed`;
  };
}

/** For each instance, why its own settings would now give another result. Undefined if that is so for none. */
export function editBetween(
  old: Task,
  task: Task,
  editOf: ReturnType<typeof editsSince>,
): ((place: Place) => string | undefined) | undefined {
  if (!old.when && !task.when) {
    const why = editOf(old, task);
    return why === undefined ? undefined : () => why;
  }
  const [before, now] = [allVariantsOf(old), allVariantsOf(task)];
  const isAsItWas =
    JSON.stringify(old.when?.tests) === JSON.stringify(task.when?.tests) && before.length === now.length;
  if (isAsItWas && before.every((variant, at) => !editOf(variant, now[at] ?? task))) return undefined;
  const known = new Map(before.map((variant) => [variant, new Map<Task, string | undefined>()]));
  return ({ instances, index }) => {
    const [was, is] = [variantOf(old, instances.lookup(index)), instances.taskAt(index)];
    if (!known.get(was)?.has(is)) known.get(was)?.set(is, editOf(was, is));
    return known.get(was)?.get(is);
  };
}

/** A variant that leaves them as they are does not count. */
export function checksOf(task: Task): string {
  const [own = "", ...others] = allVariantsOf(task).map(({ expect, metrics }) => JSON.stringify([expect, metrics]));
  return others.every((each) => each === own) ? own : JSON.stringify([own, others, task.when?.tests]);
}

/** The tasks whose `expect` or `metrics` differ. */
export function withOtherChecks(old: Plan, plan: Plan): string[] {
  const changed = varsChanged(old.vars, plan);
  const before = new Map(old.tasks.map((task) => [task.name, task]));
  return plan.tasks.flatMap((task) => {
    const differs = checksOf(before.get(task.name) ?? task) !== checksOf(task);
    return differs || namesInChecks(task).some((name) => changed.includes(name)) ? [task.name] : [];
  });
}

/** A workflow that is read anew keeps the tasks that a program has added to its run. */
export function withAdded(plan: Plan, old: Plan): Plan {
  const names = new Set(plan.tasks.map(({ name }) => name));
  const added = old.tasks.filter((task) => {
    const stays =
      task.added &&
      !names.has(task.name) &&
      dependenciesOf(task.after).every((each) => names.has(each.task) || each.task === task.name);
    return stays && names.add(task.name);
  });
  if (added.length === 0) return plan;
  const sites = old.sites.filter(({ name }) => !plan.sites.some((site) => site.name === name));
  return { ...plan, tasks: [...plan.tasks, ...added], sites: [...plan.sites, ...sites] };
}
