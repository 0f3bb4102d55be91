import { Controller } from "../../controller/controller.ts";
import { localWorld } from "../../controller/local-world.ts";
import type { World } from "../../controller/world.ts";
import { Layout } from "../../model/layout.ts";
import { noticesOfRemembered, originOfRun, type PlanOptions, Source } from "../../runs/choose-plan.ts";
import { CANCEL_TIMEOUT_MS, inboxMessageOf } from "../../runs/client.ts";
import { isRun, readerOf } from "../../runs/folders.ts";
import { originOfAdded } from "../../runs/origin.ts";
import { type Prepared, prepareRun, RunHeld } from "../../runs/prepare-run.ts";
import { listChanges } from "../../runs/revision.ts";
import { detach } from "../detach.ts";
import { EXIT, exitCodeOf } from "../exit-codes.ts";
import { shortPath } from "../find-run.ts";
import { openSource } from "../find-workflow.ts";
import { tellOfWait } from "../intervene.ts";
import { sayMetrics } from "../metrics.ts";
import { Progress } from "../progress.ts";
import { obeySignals } from "../signals.ts";
import { sayStale } from "../stale.ts";
import { sayEnd, warnOfSurvivors } from "../summary.ts";
import { say, warn, warnOfNotices } from "../terminal.ts";

export interface RunFlags extends PlanOptions {
  detach?: boolean;
  fresh?: boolean;
  failFast?: boolean;
  stay?: boolean;
  keepOpen?: boolean;
  closesWhenIdle?: boolean;
  cancelOnExit?: boolean;
  changed?: "rerun" | "keep";
}

export async function run(named: string | undefined, targets: string[], flags: RunFlags): Promise<number> {
  const world = localWorld();
  const source = await openSource(named, flags);
  try {
    const asJob = flags.asJob === undefined ? null : await import("../as-job.ts");
    await asJob?.checkSite(source, flags);
    const prepared = await prepareRun(world, source, {
      ...flags,
      targets,
      onWait: tellOfWait,
      onArchived: (folder) => say(`The old run is now in ${shortPath(folder)}.`),
    });
    // One that is started in the background has had this said for it.
    if (!process.connected) sayProspect(prepared, flags);
    if (asJob) return await asJob.runAsJob(world, source.layout, prepared, flags);
    if (!flags.detach) return await control(world, source.layout, prepared, flags);
    await prepared.lease.release();
    return await detach(source.layout, argsOf(named === undefined ? source.fileIfAny : [named, ...targets], flags));
  } catch (error) {
    if (!(error instanceof RunHeld)) throw error;
    warn(`drover: ${error.message}`);
    return EXIT.held;
  }
}

/** The controller that `drover add` and the dashboard start. It takes the run as it is, and reads no workflow. */
export async function continueAsItIs({ dir, open }: { dir: string; open?: boolean }): Promise<number> {
  const [world, layout] = [localWorld(), new Layout(dir)];
  const state = isRun(dir) ? (await readerOf(layout).read()).state : null;
  const source = await (state?.isPlanned
    ? Source.open(originOfRun(state.plan), { dir, jobs: state.choices.cores })
    : Source.open(originOfAdded(), { dir }));
  // What is added has to run, whatever the last `drover run` was limited to.
  const targets = open ? [] : state?.lastTargets;
  const flags = { keepOpen: open, closesWhenIdle: open };
  try {
    return await control(
      world,
      layout,
      await prepareRun(world, source, { ...flags, targets, keepsFailures: true }),
      flags,
    );
  } catch (error) {
    if (error instanceof RunHeld) return EXIT.held;
    throw error;
  }
}

function sayProspect({ start, prospect }: Prepared, flags: RunFlags): void {
  warnOfNotices([
    ...(start.plan.notices ?? []),
    ...noticesOfRemembered(start.choices, flags),
    ...(prospect?.notices ?? []),
  ]);
  for (const line of prospect ? listChanges(prospect, "runs again: ") : []) say(line);
}

async function control(
  world: World,
  layout: Layout,
  { lease, opened, start }: Prepared,
  flags: RunFlags,
): Promise<number> {
  const { state } = opened;
  const began = performance.now();
  const progress = new Progress(state);
  const wasDone = state.end === "succeeded";
  let resumed = false;
  const controller = new Controller(world, layout, lease, opened, {
    start,
    failFast: flags.failFast,
    stay: flags.stay,
    keepOpen: flags.keepOpen,
    closesWhenIdle: flags.closesWhenIdle,
    onEvents(events) {
      resumed ||= events.some(({ type }) => type === "resumed");
      progress.note(events);
    },
    onSaving: (failure) => progress.tellOfSaving(failure),
    onUnderWay: () => process.connected && process.send?.("under way"),
  });
  const giveUpLater = (): unknown => world.clock.after(CANCEL_TIMEOUT_MS, () => controller.stop());
  if (state.cancelling) {
    say("Finishing the cancel that was left unfinished.");
    giveUpLater();
  }
  const cancel = (): void => {
    controller.intervene(inboxMessageOf({ type: "cancel", targets: [] }));
    giveUpLater();
  };
  const endQuestion = obeySignals({ cancel, stop: () => controller.stop() }, progress, flags.cancelOnExit ?? false);

  const { why, unsaved, unkept } = await controller.run().finally(() => {
    endQuestion();
    progress.end();
  });
  if (unsaved !== null) warn(`drover: the last events could not be saved: ${unsaved}`);
  if (unkept !== undefined)
    warn(`drover: the results could not be added to the history, which --fresh will try again: ${unkept}`);
  if (why === "displaced") {
    warn("drover: another drover has taken this run over, or its folder has gone; this one has stopped");
    return EXIT.unfinished;
  }
  if (state.cancelling) {
    warnOfSurvivors(layout, state);
    return EXIT.unconfirmed;
  }
  if (wasDone && !resumed && state.targetsEnd === null) {
    if (start.findings?.verdicts.length) await sayMetrics(layout, state);
    say(`Nothing ran: ${state.plan.name} has already succeeded. --fresh runs it anew.`);
    sayStale(layout, state);
  } else await sayEnd(layout, state, performance.now() - began);
  return exitCodeOf(state.targetsEnd ?? state.end);
}

/** The same command, for a controller in the background. */
function argsOf(words: string[], flags: RunFlags): string[] {
  const options = [
    ...(flags.set ?? []).map(([name, value]) => `--set=${name}=${value}`),
    flags.site !== undefined && `--site=${flags.site}`,
    flags.jobs !== undefined && `--jobs=${flags.jobs}`,
    flags.changed !== undefined && `--changed=${flags.changed}`,
    flags.failFast === true && "--fail-fast",
    flags.stay === true && "--stay",
    flags.keepOpen === true && "--keep-open",
    flags.cancelOnExit === true && "--cancel-on-exit",
  ].filter((arg) => arg !== false);
  return [...options, "--", ...words];
}
