import { dirname, resolve } from "node:path";
import type { Layout } from "../model/layout.ts";
import { RUNS_FOLDER } from "../model/layout.ts";
import { quote } from "../model/text.ts";
import { hasController } from "../runs/background.ts";
import { noticesOfRemembered } from "../runs/choose-plan.ts";
import { fileOfRun } from "../runs/reread.ts";
import type { State } from "../views/run.ts";
import { detach } from "./detach.ts";
import { EXIT } from "./exit-codes.ts";
import { shortPath } from "./find-run.ts";
import { say, warn, warnOfNotices } from "./terminal.ts";

export interface ResumeFlags {
  dir?: string;
  resume?: boolean;
}

/** The whole command that continues a run from here. */
export function commandToContinue(layout: Layout, state: State): string {
  const file = fileOfRun(layout, state);
  const isBeside = file !== null && resolve(dirname(file), RUNS_FOLDER, state.plan.name) === layout.dir;
  const words = [
    file !== null && quote(file.startsWith("../../") ? resolve(file) : file),
    !isBeside && `--dir ${shortPath(layout.dir)}`,
  ];
  return ["drover run", ...words].filter(Boolean).join(" ");
}

/**
 * After an intervention: starts a controller if that is asked for and there is none, or says how. `tell` is given the
 * words for when work will start. Without `givesWork` there is nothing to say of that.
 */
export async function goOn(
  layout: Layout,
  state: State,
  { resume }: ResumeFlags,
  givesWork: boolean,
  tell: (when: string) => void,
): Promise<number> {
  const isLive = await hasController(layout);
  tell(isLive || resume ? "" : " at the next `drover run`");
  // To run one that has ended would retry what was just cancelled or marked.
  if (state.end !== null) return EXIT.done;
  if (givesWork) warnOfNotices(noticesOfRemembered(state.choices));
  if (isLive) return EXIT.done;
  if (resume) {
    const code = await detach(layout, []);
    if (code === EXIT.badInput)
      warn(`The run has not been resumed. Any flag goes on \`${commandToContinue(layout, state)}\`.`);
    return code;
  }
  if (givesWork)
    say(`No controller is running. \`${commandToContinue(layout, state)}\` continues the run, and so does --resume.`);
  return EXIT.done;
}
