import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { acquire } from "../../controller/acquire.ts";
import { localWorld } from "../../controller/local-world.ts";
import type { World } from "../../controller/world.ts";
import { isOpenChain } from "../../journal/chain.ts";
import { Lease } from "../../journal/lease.ts";
import { InputError, messageOf, whyUnsaved } from "../../model/errors.ts";
import { ARCHIVE, Layout, RUNS_FOLDER, TRIALS } from "../../model/layout.ts";
import type { Remote, Site } from "../../model/plan.ts";
import { some } from "../../model/words.ts";
import type { ProcessId } from "../../model/world.ts";
import { commandFor, isRun, keepResultsOf, readerOf, runsIn, shortPath } from "../../runs/folders.ts";
import type { RunView } from "../../views/run.ts";
import { nameOfJob } from "../../views/words.ts";
import { cleanOldLogs } from "../clean/old-logs.ts";
import {
  HalfRemoved,
  HoldsStranger,
  isRemnant,
  remoteName,
  removeFolder,
  removeRemnant,
  removeRemote,
  strangersAmong,
} from "../clean/remove.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunOptions } from "../find-run.ts";
import { tellOfWait } from "../intervene.ts";
import { explain } from "../system-errors.ts";
import { say, toJson, warn } from "../terminal.ts";

/** A folder, here or as `host:path`, and why it stays; null if it goes. */
interface Fate {
  dir: string;
  reason: string | null;
  /** It should have gone. */
  failed?: boolean;
}

function failure(dir: string, error: unknown): Fate {
  const [left, cause] = error instanceof HalfRemoved ? [error.remnant, error.cause] : [dir, error];
  return { dir: left, reason: explain(cause) ?? messageOf(cause), failed: true };
}

function tell({ dir, reason, failed }: Fate, dryRun: boolean): void {
  const name = isAbsolute(dir) ? shortPath(dir) : dir;
  if (reason === null) say(`${dryRun ? "Would remove" : "Removed"} ${name}`);
  else say(`${failed ? "Could not remove" : "Kept"} ${name}: ${reason}`);
}

export async function clean({
  dir,
  dryRun = false,
  json,
  olderThan,
}: RunOptions & { dryRun?: boolean; olderThan?: number }): Promise<number> {
  const runs = runsFrom(resolve(dir ?? "."));
  if (dir !== undefined && runs.length === 0) throw new InputError(`${dir} holds no run; check the path`);
  const world = localWorld();
  if (olderThan !== undefined) return cleanOldLogs(world, runs.filter(isRun), Date.now() - olderThan, { dryRun, json });
  const fates: Fate[] = [];
  for (const run of runs) {
    const own = await (isRemnant(run) ? cleanRemnant(run, dryRun) : cleanRun(world, new Layout(run), dryRun)).catch(
      (error) => [failure(run, error)],
    );
    fates.push(...own);
    if (!json) for (const fate of own) tell(fate, dryRun);
  }
  const kept = fates.filter(({ reason }) => reason !== null).map(({ dir, reason }) => ({ dir, reason }));
  if (json) say(toJson({ dryRun, removed: fates.flatMap(({ dir, reason }) => (reason === null ? [dir] : [])), kept }));
  else if (runs.length === 0) say("There is no run here.");
  return fates.some(({ failed }) => failed) ? EXIT.failed : EXIT.done;
}

/** Unlike the other commands, this one never looks in the folders above. */
function runsFrom(folder: string): string[] {
  const entries = (name: string): string[] => {
    const parent = join(folder, RUNS_FOLDER, name);
    return existsSync(parent) ? readdirSync(parent).map((entry) => join(parent, entry)) : [];
  };
  const old = [ARCHIVE, TRIALS].flatMap(entries);
  const remnants = [folder, ...entries("."), ...old].filter(isRemnant);
  return [...new Set([...runsIn(folder), ...old.filter(isRun), ...remnants])];
}

async function cleanRemnant(dir: string, dryRun: boolean): Promise<Fate[]> {
  const reason = reasonOfStrangers(dir);
  if (reason === null && !dryRun) removeRemnant(dir);
  return [{ dir, reason }];
}

function reasonOfStrangers(dir: string): string | null {
  const strangers = strangersAmong(readdirSync(dir));
  return strangers.length > 0 ? `it holds files that are not drover's (${some(strangers)}); move them away` : null;
}

function heldBy({ pid, host }: ProcessId): string {
  return `process ${pid} on ${host} is running it`;
}

function reasonToKeep(layout: Layout, { state, damage, hooks, chain }: RunView): string | null {
  const remedy = `\`${commandFor(layout, "cancel")}\` ends it`;
  if (isOpenChain(chain)) return `the job ${chain.jobs.at(-1)} is to take it up; ${remedy}`;
  const live = [
    ...Array.from(state.jobs(), nameOfJob),
    ...Array.from(state.attempts.values(), ({ stage, instance }) => (stage.kind === "agent" ? instance : null)),
  ];
  const names = live.filter((name) => name !== null);
  if (names.length > 0) return `${some(names)} may be alive; ${remedy}`;
  if (state.clusters.size > 0) return `its jobs have not all been seen to be gone; ${remedy}`;
  if (damage.some((place) => !state.repaired.has(place)) || (!state.isPlanned && existsSync(layout.jobs)))
    return "its journal is damaged, and may hide live jobs; once it has none, remove it by hand, with any folder of its on an SSH site";
  if (hooks.some(({ outcome }) => outcome === "running"))
    return "its hooks are still running; try again when they have ended";
  const isAside = [ARCHIVE, TRIALS].includes(basename(dirname(layout.dir)));
  if (state.isPlanned && state.end === null && !isAside) return `it is unfinished; ${remedy}`;
  return reasonOfStrangers(layout.dir);
}

async function cleanRun(world: World, layout: Layout, dryRun: boolean): Promise<Fate[]> {
  const { dir } = layout;
  // From the journal, for a site may have left the workflow since work was sent to it.
  const far = new Map<string, [Site, Remote]>();
  const reader = readerOf(layout, {
    onEvent(_, event) {
      const site = event.type === "submitting" || event.type === "agent-opened" ? event.site : null;
      if (site?.ssh) far.set(JSON.stringify([site.ssh.hosts, site.ssh.workdir]), [site, site.ssh]);
    },
  });
  const view = await reader.read();
  const reason = view.controller ? heldBy(view.controller) : reasonToKeep(layout, view);
  if (reason !== null) return [{ dir, reason }];
  const { runId } = view.state;
  if (dryRun) {
    const remotes = Array.from(far.values(), ([, ssh]) => remoteName(ssh, runId));
    return [dir, ...remotes].map((each) => ({ dir: each, reason: null }));
  }

  const lease = await acquire(world, layout, { onWait: tellOfWait });
  if (!(lease instanceof Lease)) return [{ dir, reason: heldBy(lease) }];
  const fates: Fate[] = [];
  try {
    // A controller may have come and gone since the first look.
    const late = reasonToKeep(layout, await reader.read());
    if (late !== null) return [{ dir, reason: late }];
    // A full disk is a reason to clean, and must not stand in its way.
    await keepResultsOf(layout).catch((error) =>
      warn(`drover: the history may lack the results of ${shortPath(dir)}: ${whyUnsaved(error)}`),
    );
    if (!(await lease.renew())) return [{ dir, reason: "another drover has taken it over" }];
    removeFolder(dir);
    fates.push({ dir, reason: null });
  } catch (error) {
    if (!(error instanceof HalfRemoved)) throw error;
    // The journal may have gone, and with it the only record of the folders over SSH.
    fates.push(failure(dir, error));
  } finally {
    await lease.release();
  }
  // Only now, for nothing can take the run up again, however long a login takes.
  for (const [site, ssh] of far.values()) {
    const outcome = await removeRemote(world, site, ssh, runId).then(
      () => ({ reason: null }),
      (error) => ({ reason: `${messageOf(error)}; remove it by hand`, failed: !(error instanceof HoldsStranger) }),
    );
    fates.push({ dir: remoteName(ssh, runId), ...outcome });
  }
  return fates;
}
