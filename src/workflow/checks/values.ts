import type { CheckText } from "../../model/checks.ts";
import { parseClockTime } from "../../model/dates.ts";
import { InputError } from "../../model/errors.ts";
import { globsOf } from "../../model/globs.ts";
import type { Site, Task } from "../../model/plan.ts";
import { oneLine, resolveRequest } from "../../model/request.ts";
import { SeriesDimension, Space } from "../../model/space.ts";
import { fill, fillKnown, type Lookup, namesIn, reworkedIn } from "../../model/template.ts";
import type { Environment } from "../../model/world.ts";
import { isLate, sampleOf } from "../params/sample.ts";
import { keysOf, namesOf, nearestOr, suggest } from "../schema/nearest.ts";
import type { TaskKey } from "../schema/schema.ts";
import { parsePath } from "../schema/section.ts";
import type { Location } from "../source/problems.ts";
import { child, entriesOf, type Scalar, scalarsOf } from "../source/tree.ts";
import { variantsOf } from "../tasks/requests.ts";
import { FIELD_KEYS } from "../tasks/settings.ts";
import { parseReference } from "../tasks/success.ts";
import type { Draft } from "../tasks/task.ts";

/** A range of bad values is one mistake, which a few examples show. */
export const MOST_EXAMPLES = 3;

export const NOT_INHERITED = "export it first, declare it under vars, or use it in setup";

const PATH_KEYS = ["cwd", "inputs", "outputs", "stdout", "stderr"] as const;
const LIST_KEYS = ["directives", "inputs", "outputs"];
/** In these, one value of a range is as good as any other. */
const FREE_TEXT = [
  "queue",
  "account",
  "directives",
  "container",
  "not_before",
  "not_after",
  "stage",
  "templates",
  "args",
  "file",
  ...PATH_KEYS,
];
const NO_FIELDS = { site: "local", directives: [] };

type Check = (template: string, lookup: Lookup) => unknown;

const asPath: Check = (template, lookup) => parsePath(fill(template, lookup));
const asPathOrGlob: Check = (template, lookup) => {
  asPath(template, lookup);
  globsOf(template, lookup);
};

/** Checks every value that each of a task's templates can take. Gives the keys that have a bad one. */
export function checkValues(draft: Draft): Set<string> {
  const bad = new Set<string>();
  function checkAll(key: string, values: Pick<Scalar, "text" | "location">[], parse: Check): void {
    for (const value of values) if (!checkTemplate(draft, key, value, parse)) bad.add(key);
  }
  function check(key: TaskKey, parse: Check): void {
    const tree = draft.keys.get(key);
    if (tree === undefined) return;
    if ((tree.kind !== "scalar" && !LIST_KEYS.includes(key)) || scalarsOf(tree).some(({ isNull }) => isNull))
      bad.add(key);
    else checkAll(key, scalarsOf(tree), parse);
  }
  for (const key of ["site", ...FIELD_KEYS] as const) {
    check(key, (template, lookup) => resolveRequest({ ...NO_FIELDS, [key]: template }, lookup));
  }
  check("directives", (template, lookup) => oneLine(fill(template, lookup)));
  check("container", (template, lookup) => checkImage(fill(template, lookup)));
  for (const key of ["not_before", "not_after"] as const)
    check(key, (template, lookup) => parseClockTime(fill(template, lookup)));
  for (const key of PATH_KEYS) check(key, LIST_KEYS.includes(key) ? asPathOrGlob : asPath);
  checkAll("args", scalarsOf(draft.keys.get("args")), fill);
  for (const copies of ["stage", "templates"] as const) {
    for (const { key, location } of entriesOf(draft.keys.get(copies)))
      checkAll(copies, [{ text: key, location }, ...scalarsOf(child(draft.keys.get(copies), key))], asPath);
  }
  for (const { value: metric } of entriesOf(draft.keys.get("metrics"))) {
    const reference = child(metric, "reference");
    const references = [reference, ...entriesOf(reference).map(({ key }) => child(reference, key))].flatMap(scalarsOf);
    checkAll("reference", references, (template, lookup) => parseReference(fill(template, lookup)));
    checkAll("file", scalarsOf(child(metric, "file")), asPath);
  }
  for (const [key, pattern] of textsOfChecks(draft.task))
    for (const piece of typeof pattern === "string" ? [] : pattern)
      if (typeof piece !== "string" && (piece.offsets ?? piece.format) !== undefined) {
        const text = `\${${piece.name}${piece.offsets ?? ""}${piece.format ? `:${piece.format}` : ""}}`;
        checkAll(key, [{ text, location: draft.keys.locationOf(key) }], fill);
      }
  return bad;
}

function textsOfChecks({ expect, metrics = [] }: Task): ["expect" | "metrics", CheckText][] {
  const patterns = expect ? [...expect.stdout, ...expect.stderr, ...expect.not] : [];
  return [
    ...patterns.map((text): ["expect", CheckText] => ["expect", text]),
    ...metrics.flatMap(({ match, unit }) =>
      [match, unit ?? ""].map((text): ["metrics", CheckText] => ["metrics", text]),
    ),
  ];
}

function checkImage(image: string): void {
  if (oneLine(image).startsWith("-")) throw new InputError(`"${image}" is an option; name an image alone`);
}

function checkTemplate(
  draft: Draft,
  key: string,
  { text, location }: Pick<Scalar, "text" | "location">,
  parse: Check,
): boolean {
  const { problems, vars } = draft.keys.context;
  const { task } = draft;
  const names = problems.catching(location, key, () => namesIn(text));
  if (names === null) return false;
  const parameters = draft.parameters ?? names;
  // No shell reads these values, so `$name` would arrive as it stands.
  for (const [, name = ""] of text.matchAll(/(?<!\$)\$([A-Za-z_]\w*)/g)) {
    if (!draft.parameters?.includes(name) && !vars.has(name)) continue;
    problems.add(location, `${key}: no shell reads this, so $${name} would stay as it is; write \${${name}}`);
    return false;
  }
  const unknown = names.filter((name) => !parameters.includes(name) && !vars.has(name));
  for (const name of unknown) {
    const remedy = suggest(name, [...parameters, keysOf(vars)], "declare it under each or vars");
    problems.add(location, `${key}: \${${name}} is neither a parameter of ${task.name} nor a var; ${remedy}`);
  }
  const varies = names.some((name) => parameters.includes(name));
  if (unknown.length > 0 || (varies && !draft.hasInstances)) return false;
  const late = names.find((name) => isLate(task, name));
  if (late !== undefined && key === "site") {
    problems.add(
      location,
      `site: ${late} is read during the run, and sites are needed before it; name the site itself`,
    );
  }
  if (!checkReworked(draft, key, text, location)) return false;
  if (late !== undefined) return key !== "site";
  const space = varies ? sampleOf(task) : new Space(task.name, []);
  const walked = names.filter((name) => !(FREE_TEXT.includes(key) && space.dimension(name) instanceof SeriesDimension));
  let faults = 0;
  for (const { lookup, index } of variantsOf(space, walked, vars, task.exclude)) {
    try {
      parse(text, lookup);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.add(location, `${key}${varies ? ` of ${space.id(index)}` : ""}: ${error.message}`);
      if (++faults === MOST_EXAMPLES) break;
    }
  }
  return faults === 0;
}

/** An offset or a format is for a value that is known now, so that one which does not fit is found now. */
function checkReworked({ task, keys, parameters }: Draft, key: string, text: string, location: Location): boolean {
  const isKnown = (name: string): boolean =>
    parameters?.includes(name) ? !isLate(task, name) : keys.context.vars.has(name);
  const name = reworkedIn(text).find((each) => !isKnown(each));
  if (name !== undefined)
    keys.context.problems.add(
      location,
      `${key}: ${name} is not known before the run, and so takes no offset or format; work it out in run`,
    );
  return name === undefined;
}

/** A site's `setup` or login profile may set any variable, and what another machine has cannot be seen from here. */
export function mayInherit(
  name: string,
  { setup, loginShell, env, ssh }: Pick<Site, "setup" | "loginShell" | "env" | "ssh">,
  here: Environment,
): boolean {
  return Object.hasOwn(here, name) || setup !== null || loginShell || !!ssh || env.some(([key]) => key === name);
}

/** Checks the names in a task's `env`, for each site that it runs on. */
export function checkEnv(draft: Draft, sites: Site[], env: Environment): void {
  const { problems, vars } = draft.keys.context;
  const mayBeColumn = draft.task.each.some(({ kind }) => kind === "table");
  // These are set before `env` is, and its entries are set in order.
  const known = new Set([...(draft.parameters ?? []), "DROVER_RUN_DIR", "DROVER_WORKFLOW_DIR"]);
  for (const { key, value } of entriesOf(draft.keys.get("env"))) {
    const names = value.kind === "scalar" ? problems.catching(value.location, key, () => namesIn(value.text)) : null;
    for (const name of (draft.parameters && names) ?? []) {
      if (known.has(name) || mayBeColumn || vars.has(name) || sites.every((site) => mayInherit(name, site, env)))
        continue;
      const inherited = namesOf(env, () => Object.keys(env));
      const remedy = nearestOr(name, [...known, keysOf(vars), inherited], NOT_INHERITED);
      problems.add(value.location, `${key}: \${${name}} is no parameter, var or inherited variable; ${remedy}`);
    }
    if (
      names &&
      value.kind === "scalar" &&
      draft.hasInstances &&
      checkReworked(draft, key, value.text, value.location)
    ) {
      const reworked = reworkedIn(value.text);
      const space = sampleOf(draft.task);
      const walked = reworked.filter((name) => !(space.dimension(name) instanceof SeriesDimension));
      for (const { lookup } of reworked.length > 0 ? variantsOf(space, walked, vars, draft.task.exclude) : [])
        if (problems.catching(value.location, key, () => fillKnown(value.text, lookup)) === null) break;
    }
    known.add(key);
  }
}
