// The results that outlive a run. Each run has one file, which it replaces whole, so runs need no lock between them.

import { randomBytes } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, readdirSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import type { Place, State } from "../engine/read.ts";
import { AllInstances, upstreamEntryOf } from "../engine/read.ts";
import type { ResultRow } from "../model/assignment.ts";
import { messageOf } from "../model/errors.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { ARCHIVE, HISTORY, TRIALS } from "../model/layout.ts";
import type { TriesOf } from "./replay.ts";
import { presentTry, resultRowOf } from "./result-rows.ts";
import type { Try } from "./tries.ts";

const ENDING = ".jsonl.gz";
const CHUNK_CHARACTERS = 1 << 16;

/** A result with a date, and what it takes to compare it with others. */
export interface KeptRow extends ResultRow {
  started: string;
  /** The id of its run. */
  run: string;
  /** By metric. */
  units?: Record<string, string>;
  families?: string[];
}

export function historyFolderOf({ dir }: Layout, name: string): string {
  return join(dirname(dir), HISTORY, name);
}

/** Oldest first: an instance's present result, and the earlier ones that succeeded or measured something. */
export function keptRowsAt(place: Place, tries: Try[], run: string): KeptRow[] {
  const entry = upstreamEntryOf(place);
  const present = presentTry(place, tries);
  const { families } = place.instances.task;
  return tries.flatMap((each) => {
    const { result } = each;
    if (result === null || (each !== present && result.outcome !== "success" && !result.metrics)) return [];
    const state = each === present ? entry.state : result.outcome === "success" ? "succeeded" : "failed";
    const { started, ...row } = resultRowOf({ ...entry, state }, each);
    const units = result.metrics?.flatMap(({ name, unit }) => (unit === null ? [] : [[name, unit]])) ?? [];
    if (started === null) return [];
    return {
      ...row,
      started,
      run,
      ...(units.length > 0 && { units: Object.fromEntries(units) }),
      ...(families && { families }),
    };
  });
}

function fileOf(folder: string, { createdAt, runId }: State): string {
  return join(folder, `${new Date(createdAt).toISOString().replace(/[-:]/g, "")}-${runId}${ENDING}`);
}

/** The rows that a run has kept of instances which have left its graph since. */
export async function* formerRowsOf(
  folder: string,
  state: State,
  tell: (fault: string) => void,
): AsyncGenerator<KeptRow> {
  const file = fileOf(folder, state);
  if (!existsSync(file)) return;
  const all = new AllInstances(state.graph);
  for await (const row of rowsIn(file, tell)) if (!all.find(row.id as InstanceId)) yield row;
}

/** Writes a run's file anew. A run that has no result yet leaves none. */
export async function keepResults(layout: Layout, state: State, triesOf: TriesOf): Promise<void> {
  if (state.results === 0 || [ARCHIVE, TRIALS].includes(basename(dirname(layout.dir)))) return;
  const folder = historyFolderOf(layout, state.plan.name);
  async function* lines(): AsyncGenerator<string> {
    // A damaged file is about to be replaced.
    for await (const row of formerRowsOf(folder, state, () => {})) yield `${JSON.stringify(row)}\n`;
    let text = "";
    for (const place of new AllInstances(state.graph).places(["*"])) {
      const tries = await triesOf(place.instances.space.id(place.index));
      for (const row of keptRowsAt(place, tries, state.runId)) text += `${JSON.stringify(row)}\n`;
      if (text.length < CHUNK_CHARACTERS) continue;
      yield text;
      text = "";
    }
    yield text;
  }
  const draft = join(folder, `.${randomBytes(6).toString("hex")}`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  try {
    await pipeline(lines, createGzip({ level: 1 }), createWriteStream(draft, { mode: 0o600, flush: true }));
    await rename(draft, fileOf(folder, state));
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** The rows of all runs but one, in the order in which the runs began. A file that cannot be read is told of, and passed over. */
export async function* keptRowsIn(
  folder: string,
  except: string,
  tell: (fault: string) => void,
): AsyncGenerator<KeptRow> {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  for (const name of names.filter((each) => each.endsWith(ENDING) && !each.endsWith(`-${except}${ENDING}`)).sort())
    yield* rowsIn(join(folder, name), tell);
}

async function* rowsIn(file: string, tell: (fault: string) => void): AsyncGenerator<KeptRow> {
  try {
    const text = createGunzip().setEncoding("utf8");
    // A fault of either stream comes out of the loop below.
    pipeline(createReadStream(file), text).catch(() => {});
    let rest = "";
    for await (const chunk of text) {
      const lines = `${rest}${chunk}`.split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  } catch (error) {
    tell(`${file} cannot be read (${messageOf(error)}); restore it, or remove it`);
  }
}
