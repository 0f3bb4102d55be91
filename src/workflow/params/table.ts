import { isAbsolute, resolve } from "node:path";
import type { Axis } from "../../model/plan.ts";
import { checkVariable } from "../schema/names.ts";
import { suggest } from "../schema/nearest.ts";
import { type Context, parsePath, readScalar } from "../schema/section.ts";
import type { Location } from "../source/problems.ts";
import { entriesOf, type List, type Scalar, type Tree } from "../source/tree.ts";
import { allMarkedNotice, noticesOf } from "./comments.ts";
import { TableError } from "./csv-rows.ts";
import { readList } from "./expand.ts";

/** A file, a list of maps or a sample, as an axis. Null if it is wrong. */
export async function readTable(table: Tree, context: Context, label = "table"): Promise<Axis | null> {
  const before = context.problems.reports;
  const axis =
    table.kind === "map"
      ? (await import("./hypercube.ts")).readHypercube(table, context)
      : table.kind === "list"
        ? readMaps(table, context)
        : await readFile(table, context, label);
  return context.problems.reports === before ? axis : null;
}

async function readFile(table: Scalar, context: Context, label: string): Promise<Axis | null> {
  const path = readScalar(table, label, parsePath, context);
  if (path === null) return null;
  const file = isAbsolute(table.location.file) ? resolve(context.dir, path) : path;
  return readTableFile(path, file, context, table.location, label);
}

/** Messages call it `file`. One that cannot be read is blamed on the `key` that names it. */
export async function readTableFile(
  path: string,
  file: string,
  { problems, dir, keptRows }: Pick<Context, "problems" | "dir" | "keptRows">,
  key: Location | null = null,
  label = "table",
): Promise<Axis | null> {
  const text = /\.xls[xm]$/i.test(path)
    ? await (await import("./workbook.ts")).csvOfWorkbook(resolve(dir, path), path).catch((error: unknown) =>
        problems.catching(key, label, () => {
          throw error;
        }),
      )
    : problems.catching(key, label, () => readList(path, dir));
  if (text === null) return null;
  const { parseTable } = await import("./csv.ts");
  const locationOf = (line: number): Location => ({ file, line, column: 1 });
  try {
    const { names, line, rows, leftOut, kept, allMarkedFrom } = parseTable(text, keptRows);
    for (const [at, text] of noticesOf(leftOut, kept, "put quotes around its first cell"))
      problems.notice(locationOf(at), text);
    if (allMarkedFrom !== undefined)
      problems.notice(locationOf(allMarkedFrom), allMarkedNotice("row", "put quotes around each row's first cell"));
    for (const key of names) checkVariable("parameter", { key, location: locationOf(line) }, problems);
    return { kind: "rows", names, rows };
  } catch (error) {
    if (!(error instanceof TableError)) throw error;
    problems.add(locationOf(error.line), error.message);
    return null;
  }
}

function readMaps({ items, location }: List, context: Context): Axis | null {
  const { problems } = context;
  if (items.some((item) => item.kind !== "map")) return null;
  const names = entriesOf(items[0]).map(({ key }) => key);
  if (names.length === 0) {
    problems.add(location, "the table is empty; give it a map of parameters for each instance");
    return null;
  }
  for (const entry of entriesOf(items[0])) checkVariable("parameter", entry, problems);
  const seen = new Map<string, number>();
  const rows = items.map((item, at) => {
    const cells = new Map(entriesOf(item).map((entry) => [entry.key, entry]));
    const lacking = names.filter((name) => !cells.has(name));
    const extra = [...cells.values()].find(({ key }) => !names.includes(key));
    if (extra)
      problems.add(extra.location, `the table's first row has no "${extra.key}"; ${suggest(extra.key, lacking)}`);
    else if (lacking.length > 0)
      problems.add(item.location, `this row has no ${lacking.join(", ")}; give it every column`);
    const row = names.map((name) => {
      const value = cells.get(name)?.value;
      return (value?.kind === "scalar" && readScalar(value, name, String, context)) || "";
    });
    const first = seen.get(row.join("\0"));
    if (first !== undefined) problems.add(item.location, `this row is the same as row ${first + 1}; remove one`);
    seen.set(row.join("\0"), first ?? at);
    return row;
  });
  return { kind: "rows", names, rows };
}
