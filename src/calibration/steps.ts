// The tasks that `calibrate` adds. Each runs in the workflow's folder, and leaves its work in the calibration's.
import { existsSync, readFileSync } from "node:fs";
import type { Upstream } from "../model/assignment.ts";
import type { Ensemble, LeftOut, Measured, Method, Summary } from "../model/calibration.ts";
import { LEFT_OUT_FILE, meanOf, SUMMARY_FILE } from "../model/calibration.ts";
import { csvLine } from "../model/csv.ts";
import { InputError } from "../model/errors.ts";
import { plural } from "../model/units.ts";
import { numberIn } from "./distributions.ts";
import type { Drawn } from "./member-files.ts";
import { readJson, valuesOf, writeMembers, writeWhole } from "./member-files.ts";
import { normals } from "./random.ts";
import { update, whyLeftOut } from "./smoother.ts";

/** What one member has given. */
interface Given {
  series: number[][];
  misfit: number | null;
}

export function sample(folder: string, ensemble: Ensemble): void {
  const { seed, members, parameters } = ensemble;
  const drawn = parameters.map(({ key, prior }) => (prior ? normals([seed, "prior", key], members) : []));
  writeMembers(folder, 0, ensemble, { members, normals: drawn });
}

function readSeries(file: string): number[] {
  if (!existsSync(file)) throw new InputError(`the response ${file} is missing`);
  const text = new TextDecoder().decode(readFileSync(file)).trim();
  if (text === "") throw new InputError(`the response ${file} is empty`);
  return text.split(/\r\n?|\n/).flatMap((whole, at) => {
    const line = whole.replace(/#.*/, "").trim();
    if (line === "" && whole.includes("#")) return [];
    const value = numberIn(line);
    if (value === null)
      throw new InputError(
        `${file}:${at + 1}: "${line.slice(0, 40)}" is not a number; a response has one on each line`,
      );
    return value;
  });
}

/** Checks one member's responses, and keeps them. Its misfit is the mean of the squared residuals, in units of the errors. */
export function misfit(folder: string, iter: number, member: number, measured: Measured, files: string[]): void {
  const series = files.map(readSeries);
  // ERT's way of saying that some values are no values.
  const masks = files.map((file) => (existsSync(`${file}_active`) ? readSeries(`${file}_active`) : []));
  const squares = measured.observations.map(({ response, index, value, error }) => {
    const at = measured.responses.indexOf(response);
    const simulated = series[at]?.[index];
    if (simulated === undefined)
      throw new InputError(
        `${files[at]} has ${plural(series[at]?.length ?? 0, "number")}, but ${response} is observed at index ${index}, which counts from 0`,
      );
    if (masks[at]?.[index] === 0)
      throw new InputError(`${files[at]}_active says that there is no value at index ${index}, which is observed`);
    return ((simulated - value) / error) ** 2;
  });
  const given: Given = { series, misfit: squares.length > 0 ? meanOf(squares) : null };
  if (given.misfit === Number.POSITIVE_INFINITY)
    throw new InputError(`the numbers of ${files.join(", ")} are too large`);
  writeWhole(`${folder}/${iter}/${member}.responses`, JSON.stringify(given));
  if (given.misfit !== null) console.log(`misfit ${given.misfit}`);
}

function among({ members, normals }: Drawn, kept: number[]): Drawn {
  const columns = new Map(members.map((member, at) => [member, at]));
  return {
    members: kept,
    normals: normals.map((row) => (row.length === 0 ? row : kept.map((member) => row[columns.get(member) ?? -1] ?? 0))),
  };
}

export function summarise(
  folder: string,
  iter: number,
  ensemble: Ensemble,
  measured: Measured,
  upstream: Upstream[],
): void {
  const here = `${folder}/${iter}`;
  const all = readJson<Drawn>(`${here}/normals.json`);
  const succeeded = new Set(
    upstream.flatMap(({ state, params }) => (state === "succeeded" ? Number(params.member) : [])),
  );
  // One that was marked as succeeded has given nothing.
  const hasGiven = (member: number): boolean =>
    measured.responses.length === 0 || existsSync(`${here}/${member}.responses`);
  const members = all.members.filter((member) => succeeded.has(member) && hasGiven(member));
  const given =
    measured.responses.length > 0 ? members.map((member) => readJson<Given>(`${here}/${member}.responses`)) : [];
  const table = valuesOf(ensemble, among(all, members));
  const names = ensemble.parameters.map(({ key, variable }) => variable ?? key);
  const summary: Summary = {
    members,
    parameters: names.flatMap((name, row): Summary["parameters"] => {
      const values = table[row]?.map((value) => (typeof value === "number" ? value : numberIn(value))) ?? [];
      return values.every((value) => value !== null) ? [[name, values]] : [];
    }),
    responses: measured.responses.map((name, at) => [name, given.map(({ series }) => series[at] ?? [])]),
    observations: measured.observations,
    misfits: given.flatMap(({ misfit }) => misfit ?? []),
  };
  writeWhole(`${here}/${SUMMARY_FILE}`, JSON.stringify(summary));
  const rows = members.map((member, column) => csvLine([member, ...table.map((row) => row[column] ?? "")]));
  writeWhole(`${here}/parameters.csv`, [csvLine(["member", ...names]), ...rows].join(""));
  console.log(`members ${members.length}`);
  if (summary.misfits.length > 0) console.log(`misfit ${meanOf(summary.misfits)}`);
}

export function assimilate(folder: string, iter: number, ensemble: Ensemble, method: Method): void {
  const here = `${folder}/${iter}`;
  const { members, responses, observations } = readJson<Summary>(`${here}/${SUMMARY_FILE}`);
  if (members.length < 2) throw new InputError(`an update needs two members, and ${members.length} came through`);
  const byName = new Map(responses);
  const repeats = new Map<string, number>();
  const judged = observations.map((observed) => {
    const { response, index } = observed;
    const simulated = byName.get(response)?.map((series) => series[index] ?? 0) ?? [];
    // Two observations of one value have errors of their own.
    const place = `${response} ${index}`;
    repeats.set(place, (repeats.get(place) ?? 0) + 1);
    const noise = normals([ensemble.seed, "noise", iter, place, repeats.get(place) ?? 0], members);
    return { observed, simulated, noise, why: whyLeftOut(observed, simulated, method) };
  });
  const leftOut = judged.flatMap(({ observed, why }): LeftOut[] => (why ? [{ ...observed, why }] : []));
  writeWhole(`${here}/${LEFT_OUT_FILE}`, JSON.stringify(leftOut));
  for (const { response, index, value, why } of leftOut)
    console.log(`left out: ${response}[${index}] = ${value} (${why})`);
  const used = judged.filter(({ why }) => why === null);
  if (used.length === 0)
    throw new InputError(
      "every observation is an outlier or has no spread in the ensemble; check them and their errors, or widen the priors",
    );

  const drawn = among(readJson<Drawn>(`${here}/normals.json`), members);
  const fixed = new Set(method.fixed);
  const rows = ensemble.parameters.flatMap(({ key, prior }, row) => (prior && !fixed.has(key) ? row : []));
  const evidence = {
    observations: used.map(({ observed }) => observed),
    simulated: used.map(({ simulated }) => simulated),
    noise: used.map(({ noise }) => noise),
  };
  const moved = update(
    rows.map((row) => drawn.normals[row] ?? []),
    evidence,
    method.inflations[iter] ?? 1,
    method,
  );
  for (const [at, row] of rows.entries()) drawn.normals[row] = moved[at] ?? [];
  writeMembers(folder, iter + 1, ensemble, drawn);
  console.log(`used ${used.length}\nleft_out ${leftOut.length}`);
}
