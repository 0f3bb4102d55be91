import { randomInt } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { acquire } from "../controller/acquire.ts";
import { Controller } from "../controller/controller.ts";
import { lastResort } from "../controller/last-resort/index.ts";
import { type OpenRun, openRun } from "../controller/open.ts";
import type { World } from "../controller/world.ts";
import { agentOf, type Start, State } from "../engine/index.ts";
import { ownTargets } from "../importers/targets.ts";
import { type Chain, ChainFolder } from "../journal/chain.ts";
import { Lease } from "../journal/lease.ts";
import { InputError, UnusableRun } from "../model/errors.ts";
import type { OnChange } from "../model/events.ts";
import { RUN_ID_LENGTH } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { ARCHIVE } from "../model/layout.ts";
import { SECOND } from "../model/units.ts";
import { some } from "../model/words.ts";
import type { ProcessId } from "../model/world.ts";
import { nameOfJob } from "../views/words.ts";
import type { Chosen, Source } from "./choose-plan.ts";
import { commandFor, isRun, keepResultsOf, makeRunFolder } from "./folders.ts";
import { agreedProspect, type Prospect, prospectOf } from "./revision.ts";

/** Long enough for two listings, which is what it takes to believe that a job has gone. */
const LAST_LOOK_MS = 8 * SECOND;

export class RunHeld extends Error {
  readonly dir: string;

  constructor(layout: Layout, holder: ProcessId | Chain) {
    const who =
      "pid" in holder
        ? `process ${holder.pid} on ${holder.host} is already running`
        : `the job ${holder.jobs.at(-1)} on ${holder.site.name} is about to run`;
    super(`${who} this; \`${commandFor(layout, "status")}\` shows it, and \`drover stop\` ends it`);
    this.dir = layout.dir;
  }
}

export interface Prepared {
  lease: Lease;
  opened: OpenRun;
  start: Start;
  /** Null while a cancel is being finished, and with `keepsFailures`. */
  prospect: Prospect | null;
}

interface PrepareOptions {
  fresh?: boolean;
  changed?: OnChange;
  targets?: string[];
  keepOpen?: boolean;
  /** Nothing that has ended runs again, so none of the user's files is looked at. */
  keepsFailures?: boolean;
  onWait?(holder: ProcessId): void;
  onArchived?(folder: string): void;
}

async function take(
  world: World,
  layout: Layout,
  { onWait }: PrepareOptions,
): Promise<Pick<Prepared, "lease" | "opened">> {
  if (!isRun(layout.dir)) makeRunFolder(layout);
  const lease = await acquire(world, layout, { onWait });
  if (!(lease instanceof Lease)) throw new RunHeld(layout, lease);
  const chain = existsSync(new ChainFolder(layout).settings)
    ? await (await import("./as-job.ts")).clearChain(world, layout)
    : null;
  if (chain) {
    await lease.release();
    throw new RunHeld(layout, chain);
  }
  return { lease, opened: await openRun(world, layout, lease) };
}

function liveWork(state: State): string[] {
  const onAgents = [...state.attempts.values()].filter(agentOf).map(({ instance }) => instance);
  return [...Array.from(state.jobs(), nameOfJob), ...onAgents];
}

/** What the old run still has alive. If nothing, its lease is left free. */
async function stillAlive(world: World, layout: Layout, options: PrepareOptions): Promise<string[]> {
  const { lease, opened } = await take(world, layout, options);
  if (liveWork(opened.state).length > 0 || opened.repairs.some(({ type }) => type === "repaired")) {
    // They may have ended while no controller was looking.
    const controller = new Controller(world, layout, lease, opened, {
      start: null,
      until: (state) => liveWork(state).length === 0,
    });
    const callOff = world.clock.after(LAST_LOOK_MS, () => controller.stop());
    const { why } = await controller.run().finally(callOff);
    return why === "displaced" ? stillAlive(world, layout, options) : liveWork(controller.state);
  }
  await lease.release();
  return [];
}

/** Moves the old run aside. Its outputs are elsewhere, and stay. */
async function archive(world: World, layout: Layout, options: PrepareOptions): Promise<void> {
  const live = await stillAlive(world, layout, options).catch(async (error: unknown) => {
    if (!(error instanceof UnusableRun)) throw error;
    return (await lastResort(world, layout, [], null)).left;
  });
  if (live.length > 0) {
    throw new InputError(
      `--fresh would lose track of what is still alive (${some(live)}); first \`${commandFor(layout, "cancel")}\`. ` +
        `If a site is gone for good, move ${layout.dir} away`,
    );
  }
  // The archive has them too, and a run that cannot be read has none.
  await keepResultsOf(layout).catch(() => undefined);
  const stamp = new Date().toISOString().replace(/[-:]/g, "");
  const target = join(dirname(layout.dir), ARCHIVE, `${basename(layout.dir)}-${stamp}`);
  mkdirSync(dirname(target), { recursive: true });
  renameSync(layout.dir, target);
  options.onArchived?.(target);
}

export function newRunId(): string {
  const [letters, digits] = ["abcdefghijklmnopqrstuvwxyz", "0123456789"];
  return Array.from({ length: RUN_ID_LENGTH }, (_, at) =>
    (letters + digits).charAt(randomInt(at === 0 ? 26 : 36)),
  ).join("");
}

/** A `--site` with which nothing runs is not remembered, for it would surprise at the next retry. */
async function prospectFor(state: State, source: Source, chosen: Chosen, options: PrepareOptions): Promise<Prospect> {
  const asked = { onChange: options.changed, targets: options.targets ?? [] };
  const prospect = await agreedProspect(state, source.layout, chosen, asked);
  const { site } = chosen.choices;
  const mayRun = prospect.graph.toDo > 0 || options.keepOpen || (state.end === null && state.targetsEnd === null);
  const before =
    mayRun || site === state.choices.site ? null : await source.chooseWithoutSite(state.choices, state.plan);
  if (before === null) return prospect;
  const { notices, ...rest } = await agreedProspect(state, source.layout, before, asked);
  return { ...rest, notices: [...notices, `--site ${site} is not remembered, since nothing runs`] };
}

/** Takes the run's lease, and works out what this `drover run` brings to it. Nothing is submitted or recorded yet. */
export async function prepareRun(world: World, source: Source, options: PrepareOptions): Promise<Prepared> {
  const { layout } = source;
  const isFresh = options.fresh && isRun(layout.dir);
  // A mistake must neither move the old run nor leave a folder behind.
  if (isFresh || (options.targets?.length && !isRun(layout.dir))) {
    const chosen = await source.choose({ set: [], site: null });
    await prospectOf(new State(), layout, chosen, { targets: await ownTargets(options.targets ?? [], chosen.plan) });
  }
  if (isFresh) await archive(world, layout, options);
  const { lease, opened } = await take(world, layout, options);
  try {
    // Jobs have the old path in their scripts.
    if (
      opened.movedFrom !== null &&
      [...opened.state.jobs()].some(({ submission }) => submission.site.ssh === undefined)
    ) {
      throw new InputError(
        `this run was in ${opened.movedFrom} when its jobs were submitted; move it back, or \`drover cancel\` them first`,
      );
    }
    const { state } = opened;
    const chosen = await source.choose(state.choices, state.plan);
    const targets = await ownTargets(options.targets ?? [], chosen.plan);
    if (options.keepsFailures) {
      const start: Start = { runId: newRunId(), targets, ...chosen, onChange: "keep", keepsFailures: true };
      return { lease, opened, prospect: null, start };
    }
    const prospect = state.cancelling ? null : await prospectFor(state, source, chosen, { ...options, targets });
    return { lease, opened, prospect, start: { runId: newRunId(), targets, ...(prospect?.revision ?? chosen) } };
  } catch (error) {
    await lease.release();
    throw error;
  }
}
