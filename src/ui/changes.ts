import { basename } from "node:path";
import { InputError } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";
import type { Plan } from "../model/plan.ts";
import { fileOfRun, reread } from "../runs/reread.ts";
import { listChanges, prospectOf } from "../runs/revision.ts";
import type { RunView } from "../views/run.ts";
import type { Changes } from "./api.ts";

export async function changesOf(layout: Layout, { state }: RunView): Promise<Changes> {
  const path = fileOfRun(layout, state);
  const same = { file: path && basename(path), hasChanged: false, lines: [], problem: null };
  if (path === null) return same;
  try {
    const chosen = await reread(layout, state);
    // The sites may differ just because the dashboard runs on another machine.
    const textOf = ({ tasks, vars, hooks, sites }: Plan): string =>
      JSON.stringify([
        tasks.filter(({ added }) => !added),
        vars,
        hooks,
        chosen.plan.sites.map(
          ({ name, scheduler }) => scheduler === "local" || sites.find((site) => site.name === name),
        ),
      ]);
    if (textOf(chosen.plan) === textOf(state.plan)) return same;
    const prospect = await prospectOf(state, layout, chosen, { onChange: "rerun", targets: null });
    return { ...same, hasChanged: true, lines: listChanges(prospect) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...same, hasChanged: true, problem: error.message };
  }
}
