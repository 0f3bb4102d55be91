// GEN_KW and DESIGN_MATRIX.

import { parseDistribution } from "../../calibration/distributions.ts";
import { InputError } from "../../model/errors.ts";
import type { Pairs } from "../../model/plan.ts";
import { readSheets } from "../../workflow/params/workbook.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import type { Config } from "./config.ts";
import { type Line, linesOf, optionsOf, pathIn } from "./lines.ts";

export interface Priors {
  /** By `GROUP:name`. */
  parameters: Map<string, string>;
  fixed: string[];
  /** Destinations, with their sources. */
  templates: Pairs;
}

function priorOf([kind = "", ...numbers]: string[]): string {
  if (/^D?ERRF$/.test(kind)) throw new InputError(`${kind} is not taken; use TRIANGULAR or TRUNCATED_NORMAL`);
  // ERT's moves what lies outside the bounds onto them.
  const name = kind === "RAW" ? "normal 0 1" : kind === "TRUNCATED_NORMAL" ? "clipped_normal" : kind;
  const { kind: own, numbers: values } = parseDistribution([name, ...numbers].join(" "));
  return [own, ...values].join(" ");
}

export function priorsOf(config: Config): Priors {
  const { problems } = config;
  const priors: Priors = { parameters: new Map(), fixed: [], templates: [] };
  for (const line of config.all("GEN_KW")) {
    const { plain, options } = optionsOf(line.words);
    const [group, template = "", destination = ""] = plain;
    const strange = [...options.keys()].find((key) => key !== "UPDATE");
    if (strange) config.refuse(line, `takes no ${strange}; give values of your own in a DESIGN_MATRIX`);
    if (plain.length === 4) priors.templates.push([destination, config.near(pathIn(line.location, template))]);
    else if (plain.length !== 2) {
      config.refuse(line, "needs a name and a file of priors, with or without a template and its target between them");
      continue;
    }
    for (const { keyword, words, location } of linesOf(
      pathIn(line.location, plain.at(-1) ?? ""),
      line.location,
      problems,
    )) {
      const key = `${group}:${keyword}`;
      if (priors.parameters.has(key)) problems.add(location, `${keyword} has a prior already; remove one`);
      priors.parameters.set(key, problems.catching(location, keyword, () => priorOf(words)) ?? "");
      if (/^FALSE$/i.test(options.get("UPDATE") ?? "")) priors.fixed.push(key);
    }
  }
  return priors;
}

type Design = Map<string, Record<string, string>>;

/** By realization. `sampled` are the names whose priors beat this matrix, if it says so. */
async function readDesign(line: Line, sampled: string[]): Promise<Design> {
  const { plain, options } = optionsOf(line.words);
  const file = pathIn(line.location, plain[0] ?? "");
  const sheets = await readSheets(file, file);
  function sheet(name: string): string[][] {
    const rows = sheets.get(name);
    if (!rows) throw new InputError(`${file} has no sheet ${name}; ${suggest(name, sheets.keys())}`);
    return rows.filter((row) => row.some(Boolean));
  }
  const [headings = [], ...rows] = sheet(options.get("DESIGN_SHEET") ?? "DesignSheet");
  const defaults = options.has("DEFAULT_SHEET")
    ? sheet(options.get("DEFAULT_SHEET") ?? "").map(([name = "", value = ""]) => [name, value])
    : [];
  const columns = headings
    .map((name, at) => ({ name, at }))
    .filter(({ name, at }) => name || rows.some((row) => row[at]));
  if (rows.length === 0 || columns.some(({ name, at }) => name === "" || headings.indexOf(name) < at))
    throw new InputError(`${file} needs rows, and a heading of its own over each column`);
  const beaten = options.get("PRIORITY") === "sampled" ? sampled : [];
  const design: Design = new Map();
  for (const [number, row] of rows.entries()) {
    const cells = [...defaults, ...columns.map(({ name, at }) => [name, row[at] ?? ""])];
    const empty = cells.find(([, value]) => value === "");
    if (empty)
      throw new InputError(`${file} has no value of ${empty[0]} in row ${number + 1} under its headings; fill it in`);
    const { REAL = `${number}`, ...values } = Object.fromEntries(cells.filter(([name = ""]) => !beaten.includes(name)));
    if (design.has(REAL)) throw new InputError(`${file} has REAL ${REAL} twice; remove one`);
    design.set(REAL, values);
  }
  return design;
}

/** The rows of `calibrate`'s design: the realizations that every matrix has. Null if there is no matrix. */
export async function designOf(
  config: Config,
  sampled: string[],
  count: number,
): Promise<Record<string, string>[] | null> {
  let all: Design | null = null;
  for (const line of config.all("DESIGN_MATRIX")) {
    try {
      const design = await readDesign(line, sampled);
      const before: Design = all ?? design;
      all = new Map(
        [...design].flatMap(([member, values]) => {
          const others = before.get(member);
          const clash = others && Object.keys(values).find((name) => (others[name] ?? values[name]) !== values[name]);
          if (clash) throw new InputError(`an earlier one has other values of ${clash}; keep it in one`);
          return others && !(Number(member) >= count) ? [[member, { ...others, ...values }]] : [];
        }),
      );
      if (all.size === 0)
        throw new InputError("none of its realizations is under NUM_REALIZATIONS and in every matrix; check REAL");
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      config.problems.add(line.location, `DESIGN_MATRIX: ${error.message}`);
    }
  }
  return all && Array.from(all, ([member, values]) => ({ member, ...values }));
}
