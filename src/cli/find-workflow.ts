import { existsSync } from "node:fs";
import { join } from "node:path";
import { CYLC_FILES } from "../importers/files.ts";
import { InputError } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";
import { originOfRun, type PlanOptions, Source } from "../runs/choose-plan.ts";
import { addedRunIn, isRun, readerOf, runsIn } from "../runs/folders.ts";
import { fileOfRun } from "../runs/reread.ts";
import { findRun, SeveralRuns } from "./find-run.ts";

export const DEFAULT_FILE = "flow.yaml";

/** Cylc's users name a workflow by its folder. */
export function fileIn(path: string, names = CYLC_FILES): string {
  return names.map((name) => join(path, name)).find((file) => existsSync(file)) ?? path;
}

/** With no file: that of the run in this folder, or `flow.yaml`, or that of the nearest run above. */
export async function openSource(file: string | undefined, options: PlanOptions): Promise<Source> {
  if (file !== undefined && /^[\w-]+$/.test(file) && !existsSync(file) && existsSync(DEFAULT_FILE))
    throw new InputError(
      `${file}: there is no such file; a task's name goes after the workflow's: ${DEFAULT_FILE} ${file}`,
    );
  if (file !== undefined) return Source.open(fileIn(file), options);
  const { dir } = options;
  const hasRun = dir === undefined ? runsIn(process.cwd()).length > 0 : isRun(dir);
  const here = fileIn(".", [DEFAULT_FILE, ...CYLC_FILES]);
  // What has been added with no file does not hide the workflow beside it.
  const runs = dir === undefined ? runsIn(process.cwd()) : [];
  const isOnlyAdded = runs.length > 0 && runs.every((run) => run === addedRunIn(process.cwd()));
  if ((!hasRun || isOnlyAdded) && here !== ".") return Source.open(here, options);
  let layout: Layout;
  try {
    layout = findRun(dir);
  } catch (error) {
    if (hasRun || !(error instanceof InputError) || error instanceof SeveralRuns) throw error;
    throw new InputError(
      `there is no run and no ${DEFAULT_FILE} here; name a workflow, or write one with \`drover init\``,
    );
  }
  const { state } = await readerOf(layout).read();
  const from = state.isPlanned ? (fileOfRun(layout, state) ?? originOfRun(state.plan)) : DEFAULT_FILE;
  return Source.open(from, { ...options, dir: layout.dir });
}
