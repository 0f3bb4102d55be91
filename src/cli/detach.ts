import { spawn } from "node:child_process";
import { openSync, readFileSync, statSync } from "node:fs";
import type { Layout } from "../model/layout.ts";
import { EXIT } from "./exit-codes.ts";
import { commandFor, shortPath } from "./find-run.ts";
import { say } from "./terminal.ts";

/** Starts a controller with no terminal. Gives its process once it has the run in hand, or else how it has ended. */
export async function startController(
  layout: Layout,
  command: string,
  args: string[],
): Promise<{ pid?: number; code: number | null; said: Buffer }> {
  const log = openSync(layout.controllerLog, "a", 0o600);
  const from = statSync(layout.controllerLog).size;
  const child = spawn(process.execPath, [process.argv[1] ?? "", command, `--dir=${layout.dir}`, ...args], {
    detached: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  const code = await new Promise<number | null>((resolve, reject) => {
    child.on("message", () => resolve(null)).on("error", reject);
    child.on("exit", (status) => resolve(status ?? EXIT.bug));
  });
  return {
    pid: child.pid,
    code,
    said: code === null ? Buffer.of() : readFileSync(layout.controllerLog).subarray(from),
  };
}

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
