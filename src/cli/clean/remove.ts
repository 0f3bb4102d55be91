import { existsSync, realpathSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import type { World } from "../../controller/world.ts";
import { remoteSiteHost } from "../../hosts/site-host.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { Layout } from "../../model/layout.ts";
import type { Remote, Site } from "../../model/plan.ts";
import type { RemoteHost } from "../../model/world.ts";
import { isRun } from "../../runs/folders.ts";
import { explain } from "../system-errors.ts";

/** What drover itself puts into a run's folder, here or over SSH. */
const OURS =
  /^(journal|lease|inbox|origin|environment|jobs|agents?|controller|hooks|remotes|snapshot|upstream|staged|streams|scripts|doctor|emits|chain|cleaned|calls|calibration|cylc)(\.|$)|^\./;

/** The entries of a run's folder that a task or a user has put there. */
export function strangersAmong(names: string[]): string[] {
  return names.filter((name) => !OURS.test(name));
}

/** What a removal that failed or was killed has left of a run. */
export function isRemnant(dir: string): boolean {
  return /\.removed-\d+$/.test(dir) && existsSync(dir) && !isRun(dir);
}

/** A run has left its place, and some of its files are still in `remnant`. */
export class HalfRemoved extends InputError {
  constructor(
    readonly remnant: string,
    cause: unknown,
  ) {
    super(`${remnant} is only partly removed: ${explain(cause) ?? messageOf(cause)}`, { cause });
  }
}

/** It leaves its place in one step, so that a `drover run` never meets half a run. */
export function removeFolder(dir: string): void {
  const real = realpathSync(dir);
  const aside = `${real}.removed-${process.pid}`;
  renameSync(real, aside);
  removeRemnant(aside, real === dir ? [] : [dir]);
  removeEmptyAbove(dir);
}

export function removeRemnant(dir: string, links: string[] = []): void {
  const { journal, lease, inbox } = new Layout(dir);
  try {
    for (const link of links) rmSync(link, { force: true });
    // Without the first three, no command takes what is left for a run.
    for (const path of [journal, lease, inbox, dir]) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  } catch (error) {
    throw new HalfRemoved(dir, error);
  }
  removeEmptyAbove(dir);
}

function removeEmptyAbove(dir: string): void {
  try {
    for (let above = dirname(dir); /\/\.drover(\/\.[a-z]+)?$/.test(above); above = dirname(above)) rmdirSync(above);
  } catch {
    // It holds other runs, or is not ours to remove. The run itself has gone.
  }
}

/** A folder is left alone, because of a file that a task or a user has put there. */
export class HoldsStranger extends Error {}

export function remoteName({ hosts, workdir }: Remote, runId: string): string {
  return `${hosts[0]}:${workdir}/.drover/${runId}`;
}

/** Removes a run's folder over SSH, and the copy of Node beside it once no run is left to use that. Rejects if it cannot. */
export async function removeRemote({ hosts }: World, site: Site, ssh: Remote, runId: string): Promise<void> {
  if (!/^\w+$/.test(runId)) throw new Error("the run has no id");
  const remote = await hosts.remote(ssh, site.commandTimeoutMs);
  const { dir } = remoteSiteHost((await remote.login()).home, ssh, runId).layout;
  const [stranger] = strangersAmong((await remote.files.list(dir)) ?? []);
  if (stranger !== undefined) throw new HoldsStranger(`it holds ${stranger}, which is not drover's`);
  await remote.files.remove(dir);
  const runs = dirname(dir);
  if ((await remote.files.list(runs))?.join() === "node") await remote.files.remove(`${runs}/node`);
  await removeIfEmpty(remote, site, [runs]);
}

export async function removeIfEmpty(remote: RemoteHost, site: Site, dirs: string[]): Promise<void> {
  const { environment: env } = await remote.login();
  await remote.run({ argv: ["rmdir", "--", ...dirs], env, cwd: "/", timeoutMs: site.commandTimeoutMs });
}
