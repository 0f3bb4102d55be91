// The files that an iteration's members are given.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Ensemble } from "../model/calibration.ts";
import { bare, substitute } from "../model/calibration.ts";
import { numberIn, transform } from "./distributions.ts";

/** Each parameter's standard normal value for each member. One from the design has an empty row. */
export interface Drawn {
  members: number[];
  normals: number[][];
}

export function writeWhole(path: string, data: string | Buffer): void {
  writeFileSync(`${path}.${process.pid}`, data);
  renameSync(`${path}.${process.pid}`, path);
}

export function readJson<Value>(path: string): Value {
  return JSON.parse(readFileSync(path, "utf8"));
}

/** For each parameter, its value for each of the members. */
export function valuesOf(ensemble: Ensemble, { members, normals }: Drawn): (number | string)[][] {
  const places = new Map(ensemble.members.map((member, at) => [member, at]));
  return ensemble.parameters.map(({ prior, values = [] }, row) =>
    prior
      ? (normals[row] ?? []).map((normal) => transform(prior, normal))
      : members.map((member) => values[places.get(member) ?? 0] ?? ""),
  );
}

/** As C's `%g`, which is how ERT spells a number in text. */
export function shortly(value: number): string {
  const [digits, power] = value.toExponential(5).split("e").map(Number) as [number, number];
  if (power >= -4 && power < 6) return String(Number(value.toPrecision(6)));
  return `${digits}e${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
}

/** A text of the design is a number in JSON if it looks like one. */
const typed = (value: number | string): number | string =>
  typeof value === "string" && !/^0\d|d/i.test(value) ? (numberIn(value) ?? value) : value;

export function writeMembers(folder: string, iter: number, ensemble: Ensemble, drawn: Drawn): void {
  const { parameters, ert } = ensemble;
  const here = `${folder}/${iter}`;
  mkdirSync(here, { recursive: true });
  const table = valuesOf(ensemble, drawn);
  // As Latin-1, a template's bytes come through whatever its encoding.
  const templates = ert?.templates.map((path) => readFileSync(path, "latin1")) ?? [];
  for (const [column, member] of drawn.members.entries()) {
    const own = parameters.map((parameter, row) => ({ ...parameter, value: table[row]?.[column] ?? "" }));
    const write = (ending: string, data: string | Buffer): void => writeWhole(`${here}/${member}.${ending}`, data);
    // What it gave for other values must not be taken for these.
    rmSync(`${here}/${member}.responses`, { force: true });
    write("values", own.map(({ variable, value }) => (variable === null ? "" : `${variable}=${value}\n`)).join(""));
    const entries = own.map(({ key, value }) => (ert ? [bare(key), { value: typed(value) }] : [key, typed(value)]));
    write("json", `${JSON.stringify(Object.fromEntries(entries), null, 1)}\n`);
    if (!ert) continue;
    const texts = own.map(({ key, value }): [string, string] => [
      key,
      typeof value === "number" ? shortly(value) : value,
    ]);
    write("txt", texts.map((pair) => `${pair.join(" ")}\n`).join(""));
    const names = new Map([
      ...Object.entries({ CONFIG_PATH: resolve(), CWD: resolve(), RUNPATH: resolve(ert.runPath) }),
      ...ert.defines,
      ...Object.entries({ IENS: `${member}`, ITER: `${iter}` }),
      ...texts.map(([key, text]): [string, string] => [bare(key), text]),
    ]);
    const lookup = (name: string): string | undefined =>
      names.has(name) ? Buffer.from(names.get(name) ?? "").toString("latin1") : undefined;
    for (const [at, text] of templates.entries())
      write(`template${at}`, Buffer.from(substitute(text, lookup), "latin1"));
  }
  writeWhole(`${here}/normals.json`, JSON.stringify(drawn));
}
