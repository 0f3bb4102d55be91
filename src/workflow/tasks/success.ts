import type { Bound, CheckText, Expect, Metric } from "../../model/checks.ts";
import { FROM_HISTORY, isGoodExit, TAKES } from "../../model/checks.ts";
import { InputError } from "../../model/errors.ts";
import type { Pairs, Task } from "../../model/plan.ts";
import { oneLine, parseCount, parseFlag } from "../../model/request.ts";
import { fillKnown, namesIn } from "../../model/template.ts";
import { keysOf, nearestOr, suggest } from "../schema/nearest.ts";
import type { MetricKey, TaskKey } from "../schema/schema.ts";
import type { Parse } from "../schema/section.ts";
import { oneOf, parsePattern, Section } from "../schema/section.ts";
import { child, type Entry, entriesOf, scalarsOf } from "../source/tree.ts";
import { parseFactor } from "./retries.ts";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** How many of a task's instances must succeed. */
export function readQuorum(keys: Section<TaskKey>): Pick<Task, "minSuccess" | "stopStragglers"> {
  const minSuccess = keys.read("min_success", parseMinimum);
  const stopStragglers = keys.read("stop_stragglers", parseMultiple);
  if (stopStragglers !== null && !keys.has("min_success")) {
    keys.refuse("stop_stragglers", "stop_stragglers acts once enough instances have succeeded; add min_success");
  }
  return { ...(minSuccess && { minSuccess }), ...(stopStragglers && { stopStragglers }) };
}

/** What counts as an instance's success. */
export function readChecks(
  keys: Section<TaskKey>,
  parameters: string[],
  siteNames: ReadonlySet<string>,
): Pick<Task, "optional" | "expect" | "metrics"> {
  const expect = readExpect(keys.section("expect"), parameters);
  const metrics = entriesOf(keys.get("metrics"))
    .filter(({ value }) => value.kind === "map")
    .map((entry) => readMetric(entry, new Section(entry.value, entry.location, keys.context), parameters, siteNames));
  return {
    ...(keys.read("optional", parseFlag) && { optional: true }),
    ...(Object.values(expect).flat().length > 0 && { expect }),
    ...(metrics.length > 0 && { metrics }),
  };
}

function readExpect(keys: Section<keyof Expect>, parameters: string[]): Expect {
  const patterns = (key: "stdout" | "stderr" | "not"): CheckText[] => readTexts(keys, key, parameters, parseExpected);
  const [exit, skip] = [keys.readList("exit", parseExitCode), keys.read("skip", parseExitCode)];
  if (skip !== null && isGoodExit(exit.length > 0 ? { exit } : {}, skip))
    keys.refuse("skip", `skip: the exit code ${skip} is a success already; choose another, such as 77`);
  return {
    stdout: patterns("stdout"),
    stderr: patterns("stderr"),
    not: patterns("not"),
    ...(exit.length > 0 && { exit }),
    ...(skip !== null && { skip }),
  };
}

/** Fills in the vars, and leaves the parameters, for which `check` is given a stand-in. */
function readTexts<Key extends string>(
  keys: Section<Key>,
  key: Key,
  parameters: string[],
  check: Parse<unknown>,
): CheckText[] {
  const { problems, vars, settings } = keys.context;
  const read = (text: string): CheckText => {
    const names = namesIn(text).filter((name) => !parameters.includes(name));
    const unknown = names.find((name) => !vars.has(name));
    if (unknown !== undefined) {
      const remedy = suggest(unknown, [...parameters, keysOf(vars)], "declare it under each or vars");
      throw new InputError(`\${${unknown}} is neither a parameter nor a var; ${remedy}`);
    }
    for (const name of names) settings?.add(name);
    const pieces = fillKnown(text, (name) => (names.includes(name) ? vars.get(name) : undefined));
    check(pieces.map((piece) => (typeof piece === "string" ? piece : "1")).join(""));
    return pieces.every((piece) => typeof piece === "string") ? pieces.join("") : pieces;
  };
  return scalarsOf(keys.get(key))
    .map(({ text, location, isNull }) => (isNull ? null : problems.catching(location, key, () => read(text))))
    .filter((text) => text !== null);
}

function parseExitCode(text: string): number {
  if (/^\d{1,3}$/.test(text) && Number(text) < 256) return Number(text);
  throw new InputError(`"${text}" is no exit code; write a number from 0 to 255, or for exit a list such as [0, 1]`);
}

function parseMinimum(text: string): Task["minSuccess"] {
  if (/^0*[1-9]\d{0,8}$/.test(text)) return { count: parseCount(text, 1) };
  const percent = Number(/^(\d+(?:\.\d+)?) ?%$/.exec(text)?.[1]);
  if (percent > 0 && percent <= 100) return { percent };
  throw new InputError(`"${text}" is no count or percentage; write it like 80 or 80%, or for none use optional: true`);
}

function parseMultiple(text: string): number {
  if (Number(text) > 1) return parseFactor(text);
  throw new InputError(`"${text}" is no multiple of the mean time; write a number above 1, such as 1.25`);
}

function parseExpected(text: string): string {
  if (text === "") throw new InputError("an empty pattern matches anything; write the text to look for");
  if (text.includes("\n")) throw new InputError("a pattern is tried on one line at a time; write a list of patterns");
  parsePattern(text);
  return text;
}

function readMetric(
  { key: name, location }: Entry,
  keys: Section<MetricKey>,
  parameters: string[],
  siteNames: ReadonlySet<string>,
): Metric {
  const { problems } = keys.context;
  problems.catching(location, "the name of a metric", () => oneLine(name));
  if (!keys.has("match")) keys.refuse("match", `the metric ${name} has no "match"; give a pattern with one group`);
  const lower = keys.read("lower", (text) => parseBound(text, "lower"));
  const upper = keys.read("upper", (text) => parseBound(text, "upper"));
  if ((lower || upper) && !keys.has("reference")) {
    keys.refuse(lower ? "lower" : "upper", `a bound is a distance from the reference; give ${name} a "reference"`);
  }
  if (lower && upper && lower.absolute === upper.absolute && lower.by > upper.by) {
    keys.refuse("lower", `no value of ${name} can pass; make "lower" less than "upper"`);
  }
  const single = keys.written("reference");
  const references: Pairs = single === null ? [] : [["*", single]];
  for (const { key: site, location } of entriesOf(keys.get("reference"))) {
    // A suite that centres share names sites that this user lacks, so only what looks like a slip is worth a word.
    const unnamed = [...siteNames].filter((each) => child(keys.get("reference"), each) === undefined);
    const doubt = site === "*" || siteNames.has(site) ? "" : nearestOr(site, unnamed, "");
    if (doubt !== "")
      problems.notice(location, `reference: there is no site "${site}" here, so it is not used; ${doubt}`);
    const value = child(keys.get("reference"), site);
    if (value?.kind === "scalar") references.push([site, value.text]);
  }
  const take = keys.read("take", oneOf(TAKES)) ?? "last";
  const [match = ""] = readTexts(keys, "match", parameters, take === "count" ? parseExpected : parseMatch);
  const [unit = null] = readTexts(keys, "unit", parameters, oneLine);
  return { name, match, ...(take !== "last" && { take }), file: keys.written("file"), unit, references, lower, upper };
}

function parseMatch(text: string): string {
  const groups = (parsePattern(`|${parseExpected(text)}`).exec("")?.length ?? 1) - 1;
  if (groups === 1) return text;
  const remedy =
    groups === 0 ? "put ( ) around the number" : "keep the one around the number, and write others as (?: )";
  throw new InputError(`"${text}" has ${groups} groups; ${remedy}`);
}

/** JSON and JavaScript have no plus sign, so an upper bound may do without it. */
function parseBound(text: string, key: "lower" | "upper"): Bound {
  const number = text.replace(/ ?%$/, "");
  const by = NUMBER.test(number) ? Number(number) + 0 : Number.NaN;
  if (!Number.isFinite(by)) throw new InputError(`"${text}" is no bound; write it like -5%, +10% or -0.5`);
  if (key === "lower" && by > 0 && !text.startsWith("+")) {
    throw new InputError(`"${text}" has no sign; write -${text} for that far below the reference`);
  }
  return number === text ? { by, absolute: true } : { by: Number((by / 100).toPrecision(15)), absolute: false };
}

export function parseReference(text: string): void {
  if (text !== FROM_HISTORY && !(NUMBER.test(text) && Number.isFinite(Number(text)))) {
    throw new InputError(
      `"${text}" is not a number; write it like 12.5, 1e9 or history, and give its unit under "unit"`,
    );
  }
}
