import type { Axis } from "../../model/plan.ts";
import { oneLine } from "../../model/request.ts";
import { checkVariable } from "../schema/names.ts";
import { type Context, parsePath, readScalar, Section } from "../schema/section.ts";
import type { Entry, List } from "../source/tree.ts";
import { readAxis } from "./expand.ts";
import { parseRange, respell } from "./range.ts";

/** One parameter of `each`; null if it is wrong. The files of a task that `waits` are left to be read later. */
export function readParameter(entry: Entry, waits: boolean, context: Context): Axis | null {
  const { key: name, value } = entry;
  checkVariable("parameter", entry, context.problems);
  if (value.kind === "map") return readSource(name, new Section(value, value.location, context), waits);
  if (value.kind === "list" ? value.items.length === 0 : value.isNull && value.text === "") {
    context.problems.add(entry.location, `the parameter ${name} has no values; give it some, or remove it`);
    return null;
  }
  if (value.kind === "list") return readList(name, value, context);
  const parse = (text: string): Axis =>
    parseRange(name, text, context) ?? { kind: "list", name, values: [respell(text)] };
  const axis = readScalar(value, name, parse, context);
  const [only = ""] = axis?.kind === "list" ? axis.values : [];
  const remedy = likelyMeant(only, /^\$\{(\w+)\}$/.exec(value.text)?.[1]);
  if (remedy) context.problems.notice(value.location, `${name} has the one value "${only}"; ${remedy}`);
  return axis;
}

/** For one value that looks like several. `source` is the var that gave it. */
function likelyMeant(text: string, source: string | undefined): string | null {
  const silence =
    source === undefined ? `. If one is meant, write [${/[,:]/.test(text) ? JSON.stringify(text) : text}]` : "";
  const [, first, last] = /^(\d+) *[-:] *(\d+)$/.exec(text) ?? [];
  if (Number(first) < Number(last)) return `for a range, write ${first}..${last}${silence}`;
  if (/^P(?=.*\d)(\d+[YMWD])*(T(\d+[HMS])+)?$/.test(text))
    return `for cycles at that step, give their start, as in 2026-01-01T00Z../${text}${silence}`;
  const items = text.split(",").map((item) => item.trim());
  if (items.length < 2 || !items.every((item) => /^[\w.+-]+$/.test(item))) return null;
  const list = `[${items.join(", ")}]`;
  return source === undefined
    ? `for several, write ${list}${silence}`
    : `a var holds one value or a range, such as --set ${source}=1..4; for several, write ${list} in the workflow`;
}

function readList(name: string, list: List, context: Context): Axis | null {
  const values = new Set<string>();
  for (const item of list.items) {
    const text = item.kind === "scalar" ? readScalar(item, name, respell, context) : null;
    if (text === null) continue;
    if (values.has(text)) context.problems.add(item.location, `${name} has the value "${text}" twice; remove one`);
    values.add(text);
  }
  return values.size === list.items.length ? { kind: "list", name, values: [...values] } : null;
}

function readSource(name: string, keys: Section<"glob" | "lines" | "nodes">, waits: boolean): Axis | null {
  const [kind, other] = (["glob", "lines", "nodes"] as const).filter((key) => keys.has(key));
  if (kind === undefined || other !== undefined) {
    keys.context.problems.add(
      keys.location,
      `${name} needs one source of values; write {glob: PATTERN}, {lines: FILE} or {nodes: QUEUE}`,
    );
    return null;
  }
  if (kind === "nodes")
    return keys.read(kind, (queue) => ({ kind, name, queue: queue === "*" ? null : oneLine(queue) }));
  return keys.read(kind, (path) => {
    const axis: Axis = { kind, name, path: parsePath(path) };
    const { dir, problems, keptRows } = keys.context;
    return waits ? axis : readAxis(axis, dir, (notice) => problems.notice(null, notice), keptRows);
  });
}
