import { ownTargets } from "../../importers/targets.ts";
import type { Layout } from "../../model/layout.ts";
import { quote } from "../../model/text.ts";
import { plural } from "../../model/units.ts";
import { type Outlook, outlookOf } from "../../runs/again.ts";
import { describeCost, listChanges } from "../../runs/revision.ts";
import type { Reaching, Steering } from "../../runs/steering.ts";
import { rerunningOf } from "../../runs/steering.ts";
import { countsIn } from "../../views/counts.ts";
import { outOfTurn } from "../../views/out-of-turn.ts";
import type { State } from "../../views/run.ts";
import { EXIT } from "../exit-codes.ts";
import { commandFor, findRun, viewOf } from "../find-run.ts";
import { clientOf, intervene } from "../intervene.ts";
import { goOn, type ResumeFlags } from "../resume.ts";
import { sayStale } from "../stale.ts";
import { say, warn, warnOfNotices } from "../terminal.ts";

function nothingToRetry(layout: Layout, state: State, { targets }: Steering): string {
  const { failed } = countsIn(state);
  if (targets.length > 0 || failed === 0) return "Nothing to retry: only failed and cancelled tasks can be.";
  const which = failed === 1 ? "the 1 failure was" : `the ${failed} failures were`;
  return `Nothing holds the run back: ${which} tolerated or handled. \`${commandFor(layout, "retry --all")}\` retries those too.`;
}

function describe(layout: Layout, state: State, intervention: Steering, count: number, when: string): string {
  const tasks = plural(count, "task");
  switch (intervention.type) {
    case "retry":
      return count > 0 ? `${tasks} will run again${when}.` : nothingToRetry(layout, state, intervention);
    case "rerun":
      if (count > 0) return `${tasks} will run again${when}.`;
      return `Nothing to run again: ${intervention.stale ? "no such result is stale" : "those have not run"}.`;
    case "hold":
      return `Holding ${tasks}. What is already queued or running goes on; \`drover release\` lets the rest start.`;
    case "release":
      return `${tasks} may start${when}.`;
    case "trigger":
      return `${tasks} will start${when}, with no regard to conditions.`;
    case "mark":
      return intervention.inTurn
        ? `${tasks} will count as succeeded in turn, without running.`
        : `Marked ${tasks} as ${intervention.as}.`;
    case "accept":
      return count > 0 ? `Marked ${tasks} as up to date.` : "None of those is stale.";
  }
}

/** What runs again along with the tasks that were named. */
function sayOutlook({ type, targets }: Steering, { changes, remade, needsWord, notices }: Outlook): void {
  const isDue = type === "retry" && needsWord;
  const all = [...(isDue ? [] : changes), ...remade];
  if (all.some(({ succeeded, live }) => succeeded + live > 0)) {
    say(`That ${type === "retry" ? "also " : ""}repeats ${describeCost(all)}:`);
    for (const line of listChanges({ changes: all, changedInputs: [] })) say(`  ${line}`);
  }
  if (isDue)
    say(
      `What follows ${targets.map(quote).join(" ") || "them"} is costly or still running, so it is only marked as stale.`,
    );
  warnOfNotices(notices);
}

/** The interventions that are done as soon as they are recorded. */
export async function steer(intervention: Steering, flags: ResumeFlags): Promise<number> {
  const layout = findRun(flags.dir);
  const isAtOnce = intervention.type === "mark" && intervention.as === "succeeded" && !intervention.inTurn;
  const before = isAtOnce ? (await viewOf(layout)).state : null;
  const early = before && outOfTurn(before, await ownTargets(intervention.targets, before.plan));
  const { count, done, unsaved, state, outlook } = await intervene(layout, intervention);
  if (!done || unsaved !== null) return EXIT.failed;
  const { type } = intervention;
  const givesWork = (count ?? 0) > 0 && type !== "hold" && type !== "accept";
  return goOn(layout, state, flags, givesWork, (when) => {
    say(describe(layout, state, intervention, count ?? 0, when));
    if (early) warn(`drover: ${early}`);
    if (outlook) sayOutlook(intervention, outlook);
    if (givesWork && type !== "release") sayStale(layout, state);
  });
}

export async function rerun(named: string[], flags: ResumeFlags & Reaching & { dryRun?: boolean }): Promise<number> {
  const intervention = rerunningOf(named, flags);
  if (!flags.dryRun) return steer(intervention, flags);
  const layout = findRun(flags.dir);
  const { state } = await viewOf(layout);
  const targets = await ownTargets(intervention.targets, state.plan);
  await clientOf(layout).check(targets);
  const outlook = outlookOf(state, { ...intervention, targets });
  say(`${plural(outlook.count, "task")} would run again. Nothing has been changed.`);
  sayOutlook(intervention, outlook);
  sayStale(layout, outlook.state);
  return EXIT.done;
}
