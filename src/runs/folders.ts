import { chmodSync, existsSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { keepResults } from "../history/kept-results.ts";
import { localClock } from "../hosts/local-clock.ts";
import { localFiles } from "../hosts/local-files.ts";
import { localProcesses } from "../hosts/local-processes.ts";
import { realHosts } from "../hosts/real-hosts.ts";
import { InputError } from "../model/errors.ts";
import { Layout, RUNS_FOLDER } from "../model/layout.ts";
import { quote } from "../model/text.ts";
import { Logs } from "../views/logs.ts";
import { type ReaderOptions, RunReader, type RunView } from "../views/run.ts";

export function isRun(dir: string): boolean {
  const layout = new Layout(dir);
  // A purge that takes both the journal and the lease may leave live jobs behind.
  const isPurged = (): boolean => existsSync(layout.inbox) && existsSync(layout.environmentScript);
  return existsSync(layout.journal) || existsSync(layout.lease) || isPurged();
}

export function runsIn(folder: string): string[] {
  const runs = join(folder, RUNS_FOLDER);
  if (isRun(folder)) return [folder];
  return existsSync(runs)
    ? readdirSync(runs)
        .map((name) => join(runs, name))
        .filter(isRun)
    : [];
}

/** A path as the user would type it from here. */
export function shortPath(path: string): string {
  const near = relative(process.cwd(), path) || ".";
  return quote(near.startsWith("../../") ? path : near);
}

/** The command that the user would type for this run, from here. */
export function commandFor(layout: Layout, words: string): string {
  const here = runsIn(process.cwd());
  return `drover ${words}${here.length === 1 && here[0] === layout.dir ? "" : ` --dir ${shortPath(layout.dir)}`}`;
}

export function logsOf(layout: Layout, state: RunView["state"]): Logs {
  return new Logs(realHosts, layout, state);
}

/** For a run that is about to lose its folder, and whose last controller may have been killed. */
export async function keepResultsOf(layout: Layout): Promise<void> {
  const { state, triesOf } = await readerOf(layout).read();
  await keepResults(layout, state, triesOf);
}

export function readerOf(layout: Layout, options?: ReaderOptions): RunReader {
  return new RunReader({ files: localFiles, clock: localClock, processes: localProcesses }, layout, options);
}

/** Refuses one that holds anything else. */
export function makeRunFolder({ dir }: Layout): void {
  if (statSync(dir, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new InputError(`${dir} is not a folder; give --dir a new or an empty one`);
  // What a rival has made so far of its lease and its log is no reason to refuse.
  if (existsSync(dir) && readdirSync(dir).some((name) => !/^(lease|controller\.log$)/.test(name)) && !isRun(dir))
    throw new InputError(`${dir} holds other files; give --dir a new or an empty folder`);
  mkdirSync(dir, { recursive: true });
  chmodSync(dir, 0o700);
}

/** The name of a run that `drover add` has started. */
export const ADDED = "added";

export function addedRunIn(folder: string): string {
  return join(folder, RUNS_FOLDER, ADDED);
}
