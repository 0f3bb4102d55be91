// Reads `calibrate` into the parts that its steps are told.

import { numberIn, parseDistribution } from "../../calibration/distributions.ts";
import { inflationsOf } from "../../calibration/smoother.ts";
import type { Ensemble, Measured, Method } from "../../model/calibration.ts";
import { bare } from "../../model/calibration.ts";
import { InputError } from "../../model/errors.ts";
import { parseCount } from "../../model/request.ts";
import { plural } from "../../model/units.ts";
import { readTable } from "../params/table.ts";
import { checkVariable } from "../schema/names.ts";
import { suggest } from "../schema/nearest.ts";
import type { CalibrateKey } from "../schema/schema.ts";
import type { Section } from "../schema/section.ts";
import { readScalar } from "../schema/section.ts";
import { Problems } from "../source/problems.ts";
import { entriesOf } from "../source/tree.ts";

const MOST_MEMBERS = 100_000;
const OBSERVATION_COLUMNS = ["response", "index", "value", "error"];
/** The steps have these as parameters. */
const TAKEN = ["member", "iter"];

export type Keys = Section<CalibrateKey>;

function within(least: number, most: number, words: string): (text: string) => number {
  return (text) => {
    const value = numberIn(text);
    if (value === null || value <= least || value > most) throw new InputError(`"${text}" does not fit; give ${words}`);
    return value;
  };
}

const positive = within(0, Number.POSITIVE_INFINITY, "a number above 0");

async function rowsOf(keys: Keys, key: "observations" | "design"): Promise<Map<string, string[]> | null> {
  const written = keys.get(key);
  const table = written && written.kind !== "map" ? await readTable(written, keys.context, key) : null;
  if (table?.kind !== "rows") return null;
  return new Map(table.names.map((name, at) => [name, table.rows.map((row) => row[at] ?? "")]));
}

function readMembers(keys: Keys, design: Map<string, string[]> | null): number[] {
  const count = keys.read("members", (text) => parseCount(text, 1));
  const [rows] = design?.values() ?? [];
  if (!keys.has("members") && !keys.has("design"))
    keys.refuse("members", "members is missing; say how many there are, as in members: 100");
  const numbers = design?.get("member")?.map((text) => (/^\d+$/.test(text) ? Number(text) : -1));
  if (numbers && (numbers.includes(-1) || new Set(numbers).size < numbers.length))
    keys.refuse("design", "its column member must hold whole numbers from 0, each once");
  if (rows && count !== null && count !== rows.length)
    keys.refuse("members", `the design has ${plural(rows.length, "row")}, which are the members; leave members out`);
  const size = rows?.length ?? count ?? 1;
  if (size > MOST_MEMBERS || numbers?.some((number) => number > 10 * MOST_MEMBERS))
    keys.refuse(rows ? "design" : "members", `that is over ${MOST_MEMBERS} members; use fewer`);
  return numbers ?? Array.from({ length: Math.min(size, MOST_MEMBERS) }, (_, at) => at);
}

/** Under ERT any name will do, but not every one can be a variable. */
export function variablesOfErt(names: string[], vars: Map<string, string>): (string | null)[] {
  const counts = new Map<string, number>();
  for (const name of names.map(bare)) counts.set(name, (counts.get(name) ?? 0) + 1);
  return names.map(bare).map((name, at) => {
    const key = counts.get(name) === 1 ? name : (names[at] ?? "").replace(":", "_");
    const problems = new Problems();
    checkVariable("parameter", { key, location: { file: "", line: 1, column: 1 } }, problems);
    return problems.reports > 0 || TAKEN.includes(key) || vars.has(key) ? null : key;
  });
}

export async function readEnsemble(keys: Keys): Promise<Ensemble> {
  const { context } = keys;
  const design = await rowsOf(keys, "design");
  const members = readMembers(keys, design);
  const isErt = keys.has("ert");
  const priors = entriesOf(keys.get("parameters")).flatMap((entry) => {
    const { key, location, value } = entry;
    if (!isErt) checkVariable("parameter", entry, context.problems);
    if (!isErt && (TAKEN.includes(key) || context.vars.has(key) || design?.has(key)))
      context.problems.add(location, `${key} is already a var, a column of the design, member or iter; rename one`);
    const prior = value.kind === "scalar" ? readScalar(value, key, parseDistribution, context) : null;
    return prior ? { key, prior } : [];
  });
  const columns = [...(design ?? [])].flatMap(([key, values]) =>
    key === "member" ? [] : { key, prior: null, values },
  );
  if (columns.some(({ values }) => values.some((value) => value.includes("\n"))))
    keys.refuse("design", "a cell has several lines; keep each value on one");
  const all = [...priors, ...columns];
  const names = all.map(({ key }) => key);
  const variables = isErt ? variablesOfErt(names, context.vars) : names;
  return {
    seed: keys.read("seed", String) ?? "0",
    members,
    parameters: all.map((each, at) => ({ ...each, variable: variables[at] ?? null })),
  };
}

export async function readMeasured(keys: Keys): Promise<Measured> {
  const responses = entriesOf(keys.get("responses")).map(({ key }) => key);
  const table = await rowsOf(keys, "observations");
  if (table === null) return { responses, observations: [] };
  const columns = new Map([...table].map(([name, cells]) => [name.toLowerCase(), cells]));
  const lacking = OBSERVATION_COLUMNS.filter((name) => !columns.has(name));
  if (lacking.length > 0) {
    keys.refuse(
      "observations",
      `they have no ${lacking.join(" and no ")}; the headings are ${OBSERVATION_COLUMNS.join(",")}`,
    );
    return { responses, observations: [] };
  }
  const observations = (columns.get("response") ?? []).flatMap((response, at) => {
    const [index = "", value = "", error = ""] = OBSERVATION_COLUMNS.slice(1).map((name) => columns.get(name)?.[at]);
    const observed = {
      response,
      index: Number(index),
      value: numberIn(value) ?? Number.NaN,
      error: numberIn(error) ?? 0,
    };
    const fault = [
      !responses.includes(response) &&
        `there is no response "${response}"; ${suggest(response, responses, "name its file under responses")}`,
      !/^\d+(\.0*)?$/.test(index) && "the index must be a whole number, from 0",
      Number.isNaN(observed.value) && "the value must be a number, with a point for its decimals",
      observed.error <= 0 && "the error must be a number above 0, in the unit of the value",
    ].find(Boolean);
    if (fault)
      keys.refuse("observations", `in row ${at + 1} (${[response, index, value, error].join(", ")}), ${fault}`);
    return fault ? [] : observed;
  });
  return { responses, observations };
}

export function readMethod(keys: Keys, { parameters, members }: Ensemble): Method {
  const weights = keys
    .readList("weights", (text) =>
      text
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(positive),
    )
    .flat();
  const fixed = keys.readList("fixed", (key) => {
    if (parameters.some((each) => each.key === key)) return key;
    throw new InputError(
      `there is no parameter ${key}; ${suggest(
        key,
        parameters.map((each) => each.key),
      )}`,
    );
  });
  if (weights.length > 0) {
    const kept = new Set(fixed);
    if (!keys.has("observations"))
      keys.refuse("weights", "an update needs observations; name their file, or leave weights out");
    if (members.length < 2) keys.refuse("weights", "an update needs at least two members; add some");
    if (keys.context.problems.reports === 0 && parameters.every(({ key, prior }) => !prior || kept.has(key)))
      keys.refuse("weights", "there is no parameter to update; give one a distribution");
  }
  const threshold = within(0, 1, "true, false, or the least correlation, up to 1");
  return {
    inflations: inflationsOf(weights),
    truncation: keys.read("truncation", within(0, 1, "a share above 0, up to 1")) ?? 1,
    localisation: keys.read("localisation", (text) =>
      /^true$/i.test(text) ? "adaptive" : /^false$/i.test(text) ? null : threshold(text),
    ),
    outliers: /^false$/i.test(keys.written("outliers") ?? "") ? null : (keys.read("outliers", positive) ?? 3),
    leastSpread: keys.read("least_spread", positive) ?? 1e-6,
    fixed,
  };
}
