import type { Layout } from "../model/layout.ts";
import { startController } from "../runs/background.ts";
import { EXIT } from "./exit-codes.ts";
import { commandFor, shortPath } from "./find-run.ts";
import { say } from "./terminal.ts";

/** Starts `drover run` in the background, and says so. `args` follow the run's folder. */
export async function detach(layout: Layout, args: string[]): Promise<number> {
  const { pid, code, said } = await startController(layout, "run", args);
  if (code !== null) {
    (code === EXIT.done ? process.stdout : process.stderr).write(said);
    return code;
  }
  say(`Running in the background as process ${pid}, with its messages in ${shortPath(layout.controllerLog)}.`);
  say(`\`${commandFor(layout, "status")}\` shows how it is going.`);
  return EXIT.done;
}
