// A table that an earlier task writes. Its columns are not known until then.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../../model/errors.ts";
import type { Axis } from "../../model/plan.ts";
import { isOpen } from "../../model/space.ts";
import { namesOfAxis, parametersOf } from "../../model/variants.ts";
import { suggest } from "../schema/nearest.ts";
import type { TaskKey } from "../schema/schema.ts";
import type { Section } from "../schema/section.ts";
import { parsePath } from "../schema/section.ts";
import { Problems } from "../source/problems.ts";
import type { Tree } from "../source/tree.ts";
import { entriesOf, itemsOf } from "../source/tree.ts";
import { readAxes } from "./expand.ts";
import { readTableFile } from "./table.ts";

/** Bash reads these, and `env` may name inherited variables as well as columns. */
const NO_TEMPLATES = ["run", "setup", "export", "wait_for", "hooks", "header", "description", "env", "each", "table"];

/** The names that some keys of a task take for parameters or vars. */
function namesUsedIn(keys: Tree | undefined): string[] {
  const inText = (text: string): string[] =>
    Array.from(text.matchAll(/(?<!\$)\$\{([A-Za-z_]\w*)/g), ([, name = ""]) => name);
  const within = (tree: Tree): string[] =>
    tree.kind === "scalar"
      ? inText(tree.text)
      : [
          ...entriesOf(tree).flatMap(({ key, value }) => [...inText(key), ...within(value)]),
          ...(tree.kind === "list" ? tree.items.flatMap(within) : []),
        ];
  return entriesOf(keys).flatMap(({ key, value }) => {
    if (key === "when") return itemsOf(value).flatMap(namesUsedIn);
    if (key !== "if" && key !== "exclude") return NO_TEMPLATES.includes(key) ? [] : within(value);
    return itemsOf(value).flatMap((item) => entriesOf(item).flatMap((each) => (each.key === "site" ? [] : each.key)));
  });
}

/** Null if the task's table is to be read now. `others` are its other axes. */
export async function lateTableOf(
  keys: Section<TaskKey>,
  others: Axis[],
  isWrittenBefore: (path: string) => Promise<boolean>,
): Promise<Axis | null> {
  const path = keys.read("table", parsePath);
  if (path === null || !(await isWrittenBefore(path))) return null;
  const { vars, dir } = keys.context;
  const known = others.flatMap(parametersOf);
  const names = [...new Set(namesUsedIn(keys.tree))].filter((name) => !known.includes(name) && !vars.has(name));
  // Such a task cannot have a late table, and has always had the file as it stands.
  const isNeededNow =
    others.some((axis) => isOpen(axis) || axis.kind === "passes") ||
    names.some((name) => keys.written("site")?.includes(`\${${name}}`));
  return isNeededNow && existsSync(resolve(dir, path)) ? null : { kind: "table", names, path };
}

/** Throws an `InputError` if it is no good table, or does not fit the task that has these `axes`. */
export async function readLateTable(
  { names, path }: Axis & { kind: "table" },
  axes: Axis[],
  dir: string,
): Promise<Axis> {
  const problems = new Problems();
  const table = await readTableFile(path, path, { problems, dir });
  problems.throwIfAny();
  if (table?.kind !== "rows") throw new InputError(`${path} is no table`);
  const missing = names.find((name) => !table.names.includes(name));
  if (missing !== undefined)
    throw new InputError(`${path} has no column "${missing}", which the task uses; ${suggest(missing, table.names)}`);
  const taken = axes.flatMap(namesOfAxis).find((name) => table.names.includes(name));
  if (taken !== undefined) throw new InputError(`${path} has a column "${taken}", and so has each; rename one`);
  return problems.notices.length > 0 ? { ...table, notices: problems.notices } : table;
}

/** As `readAxes`, with any table. Nodes must have been listed already. */
export async function readLateAxes(axes: Axis[], dir: string): Promise<Axis[]> {
  const withRows = axes.map((axis) => (axis.kind === "table" ? readLateTable(axis, axes, dir) : axis));
  return readAxes(await Promise.all(withRows), dir);
}
