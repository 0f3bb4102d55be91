import { existsSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import type { State } from "../engine/index.ts";
import { InputError } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";
import type { Chosen } from "./choose-plan.ts";
import { NO_FILE, Source } from "./choose-plan.ts";

/** A run's workflow, which may have been moved along with it. Null if a program made it. */
export function fileOfRun(layout: Layout, { plan, dir }: State): string | null {
  if (basename(plan.file) === NO_FILE) return null;
  const moved = resolve(layout.dir, relative(dir, plan.file));
  return relative(process.cwd(), existsSync(moved) ? moved : plan.file);
}

/** The run's workflow as its file has it now. */
export async function reread(layout: Layout, state: State): Promise<Chosen> {
  const file = fileOfRun(layout, state);
  if (file === null)
    throw new InputError("a program made this workflow, so there is no file to read; start that program again");
  // `-j` belongs to the controller that is running, so its effect is kept.
  const source = await Source.open(file, { dir: layout.dir, jobs: state.choices.cores ?? undefined });
  return source.choose(state.choices, state.plan);
}
