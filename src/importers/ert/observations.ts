// GEN_DATA, and the general observations of it.

import { numberIn } from "../../calibration/distributions.ts";
import { InputError } from "../../model/errors.ts";
import type { Pairs } from "../../model/plan.ts";
import { plural } from "../../model/units.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import type { Location, Problems } from "../../workflow/source/problems.ts";
import type { Config } from "./config.ts";
import { optionsOf, pathIn, textOf, withoutComment } from "./lines.ts";

/** By name, the file of each response. One with report steps is a response for each, named `KEY@STEP`. */
export function responsesOf(config: Config): Map<string, string> {
  return new Map(
    config.all("GEN_DATA").flatMap((line): Pairs => {
      const { plain, options } = optionsOf(line.words);
      const [[key = ""], file, steps] = [plain, options.get("RESULT_FILE"), options.get("REPORT_STEPS")];
      if (file === undefined) config.refuse(line, "needs RESULT_FILE:name; add it");
      else if (file.includes("%d") !== (steps !== undefined))
        config.refuse(line, "needs both %d in RESULT_FILE and REPORT_STEPS, or neither");
      else if (steps === undefined) return [[key, file]];
      else
        return numbersOf(steps, line.location, config.problems).map((step) => [
          `${key}@${step}`,
          file.replace("%d", `${step}`),
        ]);
      return [];
    }),
  );
}

/** Reads `0,2,5-7`. */
function numbersOf(text: string, location: Location, problems: Problems): number[] {
  return text
    .split(/[\s,]+/)
    .filter(Boolean)
    .flatMap((item) => {
      const [, from, to = from] = /^(\d{1,7})(?:-(\d{1,7}))?$/.exec(item) ?? [];
      if (from === undefined) problems.add(location, `"${item}" is no whole number or range; write them as 0,2,5-7`);
      return Array.from({ length: Number(to) - Number(from) + 1 }, (_, at) => Number(from) + at);
    });
}

interface Block {
  kind: string;
  name: string;
  keys: Map<string, string>;
  location: Location;
}

function blocksOf(file: string, by: Location, problems: Problems): Block[] {
  const text = textOf(file, by, problems).split("\n").map(withoutComment).join("\n");
  const block = /(\s*)([A-Z_]+)\s+([^\s{};]+)\s*(?:\{((?:[^{}]|\{[^{}]*\})*)\}\s*)?;/y;
  const blocks: Block[] = [];
  const breaks = (part: string): number => part.split("\n").length - 1;
  for (let [at, line] = [0, 1]; text.slice(at, at + 1) !== ""; at = block.lastIndex) {
    const [all, space = "", kind = "", name = "", body = ""] = block.exec(text) ?? [];
    if (all === undefined) {
      const [gap = ""] = /^\s*/.exec(text.slice(at)) ?? [];
      if (at + gap.length < text.length)
        problems.add(
          { file, line: line + breaks(gap), column: 1 },
          "this is no observation; write GENERAL_OBSERVATION NAME { KEY = value; };",
        );
      break;
    }
    const keys = body
      .split(";")
      .filter((pair) => pair.trim())
      .map((pair): [string, string] => {
        const [key = "", ...value] = pair.split("=");
        return [key.trim(), value.join("=").trim()];
      });
    blocks.push({ kind, name, keys: new Map(keys), location: { file, line: line + breaks(space), column: 1 } });
    line += breaks(all);
  }
  return blocks;
}

const KEYS = ["DATA", "RESTART", "VALUE", "ERROR", "INDEX_LIST", "INDEX_FILE", "OBS_FILE"];

function rowsOf({ keys, location }: Block, responses: string[], problems: Problems): Record<string, string>[] {
  const strange = [...keys.keys()].find((key) => !KEYS.includes(key));
  if (strange)
    throw new InputError(`${strange} is not taken; ${suggest(strange, KEYS, "name a report step with RESTART")}`);
  if ([...keys.values()].some((value) => value.includes("=")))
    throw new InputError('a ";" is missing; end each key with one');
  const [data = "", step = "0"] = [keys.get("DATA"), keys.get("RESTART")];
  const response = step === "0" && responses.includes(data) ? data : `${data}@${Number(step)}`;
  if (!responses.includes(response))
    throw new InputError(
      `no GEN_DATA gives ${keys.has("RESTART") ? `${data} at report step ${step}` : data}; ${suggest(data, responses)}`,
    );
  const read = (key: string): string | undefined => {
    const path = keys.get(key);
    return path && textOf(pathIn(location, path), location, problems).replace(/#.*/g, "");
  };
  const numbers =
    read("OBS_FILE")?.split(/\s+/).filter(Boolean) ??
    [keys.get("VALUE"), keys.get("ERROR")].filter((text) => text !== undefined);
  const bad = numbers.find((text) => numberIn(text) === null);
  if (bad !== undefined)
    throw new InputError(`"${bad}" is not a number; write a value and its error, with points for their decimals`);
  if (numbers.length === 0 || numbers.length % 2 === 1)
    throw new InputError("each value needs an error; give VALUE and ERROR, or an OBS_FILE of pairs");
  const listed = keys.get("INDEX_LIST") ?? read("INDEX_FILE");
  const count = numbers.length / 2;
  const indices =
    listed === undefined ? Array.from({ length: count }, (_, at) => at) : numbersOf(listed, location, problems);
  if (indices.length !== count)
    throw new InputError(`it has ${plural(count, "value")}, and its index has ${indices.length}; give as many of each`);
  return indices.map((index, at) => ({
    response,
    index: `${index}`,
    value: numbers[2 * at] ?? "",
    error: numbers[2 * at + 1] ?? "",
  }));
}

/** The rows of `calibrate`'s observations. */
export function observationsOf(config: Config, responses: string[], updates: boolean): Record<string, string>[] {
  const { problems } = config;
  const line = config.last("OBS_CONFIG");
  const blocks = line ? blocksOf(pathIn(line.location, line.words[0] ?? ""), line.location, problems) : [];
  return blocks.flatMap((block) => {
    const { kind, name, location } = block;
    if (kind === "GENERAL_OBSERVATION")
      return (
        problems.catching(location, name, () => rowsOf(block, responses, problems).map((row) => ({ name, ...row }))) ??
        []
      );
    if (updates)
      problems.add(
        location,
        `${kind} ${name} is not taken, since drover reads no simulator's files; write the value to a GEN_DATA file in the forward model`,
      );
    else problems.notice(location, `${kind} ${name} is passed over`);
    return [];
  });
}
