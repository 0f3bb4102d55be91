import { InputError } from "../../model/errors.ts";
import { nodesAxisOf } from "../../model/nodes.ts";
import type { Axis, Fields, Pairs, Task, TaskFiles, WaitFor } from "../../model/plan.ts";
import { parseFlag } from "../../model/request.ts";
import { MINUTE, parseDuration } from "../../model/units.ts";
import type { SETTINGS } from "../../model/variants.ts";
import { parametersOf } from "../../model/variants.ts";
import { checkVariable } from "../schema/names.ts";
import type { TaskKey } from "../schema/schema.ts";
import { type Context, positiveDuration, type Section } from "../schema/section.ts";
import { entriesOf, scalarsOf, type Tree } from "../source/tree.ts";
import { readCheckpoint, readRetries } from "./retries.ts";
import { readChecks } from "./success.ts";

/** The keys of `Fields` that hold one value and have no default of ours. */
export const FIELD_KEYS = [
  "queue",
  "account",
  "host",
  "ranks",
  "cores",
  "threads",
  "gpus",
  "memory",
  "nodes",
  "ranks_per_node",
  "exclusive",
  "time",
] as const;

export type Settings = Pick<Task, (typeof SETTINGS)[number]>;

/** What may differ between the instances of a task, but for what its script adds. */
export function readSettings(keys: Section<TaskKey>, each: Axis[], siteNames: ReadonlySet<string>): Settings {
  const [files, notBefore, notAfter] = [readFiles(keys), keys.written("not_before"), keys.written("not_after")];
  const [waitFor, priority] = [readWaitFor(keys.section("wait_for")), keys.read("priority", parsePriority)];
  const [description, onFailure] = [keys.written("description")?.trim(), keys.section("hooks").written("task_failed")];
  return {
    run: keys.written("run") ?? "",
    setup: readSetup(keys),
    fields: readFields(keys, each),
    env: readEnv(keys.get("env"), keys.context),
    cwd: keys.written("cwd"),
    container: keys.written("container"),
    retries: readRetries(keys.section("retries")),
    checkpoint: readCheckpoint(keys.section("checkpoint")),
    ...(notBefore !== null && { notBefore }),
    ...(notAfter !== null && { notAfter }),
    ...(waitFor && { waitFor }),
    ...(priority && { priority }),
    ...(description && { description }),
    ...(onFailure?.trim() && { onFailure }),
    ...(keys.read("skip", parseFlag) && { skip: true }),
    ...(files && { files }),
    ...readChecks(keys, each.flatMap(parametersOf), siteNames),
  };
}

/** `export` is the end of the setup. A value stands in double quotes, but for a `~` at its start. */
function readSetup(keys: Section<TaskKey>): string | null {
  const exports = readEnv(keys.get("export"), keys.context).map(([name, value]) => {
    const [home = ""] = /^~[\w.-]*(\/|$)/.exec(value) ?? [];
    // `export name=$(…)` would hide the failure of that command.
    return `export ${name}; ${name}=${home}${value === home ? "" : `"${value.slice(home.length)}"`}`;
  });
  const setup = keys.written("setup");
  return exports.length === 0 ? setup : [...(setup === null ? [] : [setup.trimEnd()]), ...exports].join("\n");
}

function parsePriority(text: string): number {
  if (/^[+-]?\d{1,9}$/.test(text)) return Number(text);
  throw new InputError(`"${text}" is no priority; write a whole number, such as 10 or -1. Higher goes first`);
}

function readWaitFor(keys: Section): WaitFor | null {
  if (keys.tree === undefined) return null;
  const run = keys.written("run") ?? "";
  if (run.trim() === "")
    keys.refuse("run", 'wait_for: it has no "run"; give a command that exits 0 when the task may start');
  return {
    run,
    everyMs: keys.read("every", positiveDuration) ?? MINUTE,
    timeoutMs: keys.read("timeout", parseDuration),
  };
}

function readFields(keys: Section<TaskKey>, each: Axis[]): Fields {
  const directives = scalarsOf(keys.get("directives")).map(({ text }) => text);
  const fields: Fields = { site: keys.written("site") ?? "local", directives };
  for (const key of FIELD_KEYS) {
    const text = keys.written(key);
    if (text !== null) fields[key] = text;
  }
  // A node can be reached only through a queue that has it.
  const queue = nodesAxisOf({ each })?.queue;
  if (queue && fields.host !== undefined) fields.queue = queue;
  return fields;
}

function readEnv(env: Tree | undefined, { problems }: Context): Pairs {
  return entriesOf(env).flatMap((entry): Pairs => {
    checkVariable("variable", entry, problems);
    return entry.value.kind === "scalar" ? [[entry.key, entry.value.text]] : [];
  });
}

function readFiles(keys: Section<TaskKey>): TaskFiles | null {
  const paths = (key: TaskKey): string[] => scalarsOf(keys.get(key)).map(({ text }) => text);
  const copies = (key: TaskKey): Pairs =>
    entriesOf(keys.get(key)).flatMap(
      ({ key, value }): Pairs => (value.kind === "scalar" && !value.isNull ? [[key, value.text]] : []),
    );
  const templates = copies("templates");
  const stage = [...copies("stage"), ...templates];
  const [stdout, stderr] = [keys.written("stdout"), keys.written("stderr")];
  const files = {
    stage,
    inputs: paths("inputs"),
    outputs: paths("outputs"),
    stdout,
    stderr,
    ...(templates.length > 0 && { templates: templates.map(([to]) => to) }),
  };
  return Object.values(files).some((value) => value !== null && value.length > 0) ? files : null;
}
