import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync, statSync } from "node:fs";
import { localFiles } from "../hosts/local-files.ts";
import { isOpenChain, readChain } from "../journal/chain.ts";
import { InputError } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";
import { isRun, readerOf } from "./folders.ts";

/** As for a bug of ours. */
const KILLED = 70;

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
  closeSync(log);
  const code = await new Promise<number | null>((resolve, reject) => {
    child.on("message", () => resolve(null)).on("error", reject);
    child.on("exit", (status) => resolve(status ?? KILLED));
  });
  return {
    pid: child.pid,
    code,
    said: code === null ? Buffer.of() : readFileSync(layout.controllerLog).subarray(from),
  };
}

export async function hasController(layout: Layout): Promise<boolean> {
  return (await readerOf(layout).controller()) !== null || isOpenChain(await readChain(localFiles, layout));
}

/** Has a controller go on with the run as it is, unless one does. True if it has started one. */
export async function ensureController(layout: Layout, flags: string[] = []): Promise<boolean> {
  if (isRun(layout.dir) && (await hasController(layout))) return false;
  const { code, said } = await startController(layout, "continue", flags);
  // Another may have been quicker, and either will do.
  if (code !== null && said.length > 0 && !(await hasController(layout)) && code > 1)
    throw new InputError(`the controller has not started: ${said.toString().trim()}`);
  return code === null;
}
