// Makes tasks of what `drover add` is given.

import { createHash } from "node:crypto";
import { basename, isAbsolute } from "node:path";
import { buffer } from "node:stream/consumers";
import { InputError } from "../model/errors.ts";
import type { Pairs } from "../model/plan.ts";
import { quote } from "../model/text.ts";
import type { TasksToAdd } from "../workflow/load.ts";
import { readDocument } from "../workflow/source/document.ts";
import { treeOfObject } from "../workflow/source/object.ts";
import { textOfBytes } from "../workflow/source/text-file.ts";
import { child, entriesOf, mappingOf } from "../workflow/source/tree.ts";
import { parseYaml } from "../workflow/source/yaml/parse.ts";

/** The task keys that are flags too. */
const KEYS = [
  "site",
  "queue",
  "account",
  "ranks",
  "nodes",
  "cores",
  "gpus",
  "memory",
  "time",
  "retries",
  "after",
] as const;

export type TaskFlags = { name?: string; each?: Pairs } & Partial<Record<(typeof KEYS)[number], string | string[]>>;

/** One word of a command for bash, in which only `${name}` of a parameter means anything. */
function wordOf(word: string, parameters: string[]): string {
  const pieces = word.split(/\$\{(\w+)\}/).map((piece, at) => {
    if (at % 2 === 0) return piece && quote(piece);
    return parameters.includes(piece) ? `"\${${piece}}"` : quote(`\${${piece}}`);
  });
  return pieces.join("") || "''";
}

function valuesOf(text: string): unknown {
  if (/[*?]/.test(text)) return { glob: text };
  return text.includes(",") ? text.split(",").map((value) => value.trim()) : text;
}

/** `cwd` is this folder, as seen from the workflow's. */
export function taskOfCommand(words: string[], flags: TaskFlags, cwd: string): TasksToAdd {
  const each = flags.each ?? [];
  const parameters = each.map(([name]) => name);
  if (cwd !== "" && each.some(([, text]) => /[*?]/.test(text) && !isAbsolute(text)))
    throw new InputError("the run belongs to another folder, so give the files of --each by their whole path");
  const task = {
    ...Object.fromEntries(KEYS.map((key) => [key, flags[key]])),
    run: words.length === 1 ? words[0] : words.map((word) => wordOf(word, parameters)).join(" "),
    each: each.length > 0 ? Object.fromEntries(each.map(([name, text]) => [name, valuesOf(text)])) : undefined,
    cwd: cwd.replaceAll("${", "$$${") || undefined,
  };
  // The same command gets the same name, and so runs once.
  const program = /[A-Za-z]\w{0,23}/.exec(basename(words[0]?.trim().split(/\s/)[0] ?? ""))?.[0] ?? "task";
  const name =
    flags.name ?? `${program}-${createHash("sha256").update(JSON.stringify(task)).digest("hex").slice(0, 8)}`;
  return (problems) => treeOfObject({ tasks: { [name]: task } }, "drover add", problems);
}

/** A map of tasks by name, in a file or with `-` on stdin. */
export async function tasksOfFile(words: string[], flags: TaskFlags): Promise<TasksToAdd> {
  const [file = ""] = words;
  const asCommand = `a command goes after --, as in \`drover add -- ${words.map(quote).join(" ") || "./sim 7"}\``;
  if (words.length !== 1) throw new InputError(`name one file of tasks; ${asCommand}`);
  const flag = (["name", "each", ...KEYS] as const).find((key) => flags[key] !== undefined);
  if (flag) throw new InputError(`--${flag} is for a command, and a file's tasks have their own keys; ${asCommand}`);
  const piped = file === "-" ? textOfBytes(await buffer(process.stdin)) : null;
  return (problems) => {
    const tree = piped === null ? readDocument(file, problems) : parseYaml(piped, "stdin", problems);
    if (tree === undefined) throw new InputError(`there is no file ${file}; ${asCommand}`);
    if (tree === null) return null;
    const { location } = tree;
    if (entriesOf(tree).length === 0)
      throw new InputError(
        `${piped === null ? file : "stdin"} holds no tasks, such as \`a: {run: date}\`; ${asCommand}`,
      );
    // As in a workflow, they may stand under `tasks`.
    const inner = entriesOf(child(tree, "tasks"));
    const isWrapped = inner.length > 0 && inner.every(({ value }) => value.kind === "map");
    const other = isWrapped && entriesOf(tree).find(({ key }) => key !== "tasks");
    if (other) problems.add(other.location, `only tasks can be added; remove "${other.key}", or use \`drover run\``);
    return other ? null : isWrapped ? tree : mappingOf([{ key: "tasks", location, value: tree }], location);
  };
}
