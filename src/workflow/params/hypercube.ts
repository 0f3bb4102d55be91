import { parseDistribution, transform } from "../../calibration/distributions.ts";
import { stratified } from "../../calibration/random.ts";
import type { Axis } from "../../model/plan.ts";
import { parseCount } from "../../model/request.ts";
import { checkVariable } from "../schema/names.ts";
import type { Context } from "../schema/section.ts";
import { readScalar, Section } from "../schema/section.ts";
import type { Tree } from "../source/tree.ts";
import { entriesOf } from "../source/tree.ts";

const MOST_SAMPLES = 100_000;
const LEAST_DIGITS = 6;

/** Short enough for an id, and long enough to tell them apart. */
function spelled(values: number[]): string[] {
  const sorted = values.toSorted((a, b) => a - b);
  const [least = 0, most = 0] = [sorted[0], sorted.at(-1)];
  const closeness = Math.log10((Math.max(-least, most) * values.length) / (most - least));
  const digits = Math.min(17, Math.max(LEAST_DIGITS, Math.ceil(closeness) + 3));
  return values.map((value) => String(most === least ? value : Number(value.toPrecision(digits))));
}

/** `table: {sample, seed, parameters}`, as the rows of a Latin hypercube. */
export function readHypercube(table: Tree, context: Context): Axis | null {
  const keys = new Section<"sample" | "seed" | "parameters">(table, table.location, context);
  const count = keys.read("sample", (text) => parseCount(text, 1));
  const seed = keys.read("seed", String) ?? "0";
  const entries = entriesOf(keys.get("parameters"));
  if (!keys.has("sample") || entries.length === 0)
    keys.refuse(
      "sample",
      "a sample needs its size and its parameters; write it as {sample: 200, seed: 1, parameters: {a: uniform 0 1}}",
    );
  else if (count !== null && count > MOST_SAMPLES) keys.refuse("sample", `that is over ${MOST_SAMPLES}; use fewer`);
  if (count === null || count > MOST_SAMPLES) return null;
  const columns = entries.map((entry) => {
    checkVariable("parameter", entry, context.problems);
    const prior = entry.value.kind === "scalar" && readScalar(entry.value, entry.key, parseDistribution, context);
    return prior ? spelled(stratified([seed, entry.key], count).map((normal) => transform(prior, normal))) : [];
  });
  const all = Array.from({ length: count }, (_, row) => columns.map((column) => column[row] ?? ""));
  const rows = [...new Map(all.map((row) => [row.join(), row])).values()];
  if (rows.length < count && columns.every((column) => column.length > 0))
    context.problems.notice(
      table.location,
      `only ${rows.length} of the ${count} samples differ, and each of those runs once`,
    );
  return { kind: "rows", names: entries.map(({ key }) => key), rows };
}
