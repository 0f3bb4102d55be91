import { relative } from "node:path";
import {
  type Change,
  changeOf,
  checkRunTargets,
  type Graph,
  NOTHING_FOUND,
  type Remaking,
  Revising,
  remake,
  type State,
  trialOn,
  withOtherChecks,
} from "../engine/index.ts";
import { InputError } from "../model/errors.ts";
import type { OnChange, Revision } from "../model/events.ts";
import { readable } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { quote } from "../model/text.ts";
import { HOUR, plural, SECOND } from "../model/units.ts";
import { some } from "../model/words.ts";
import type { RunView } from "../views/run.ts";
import type { Chosen } from "./choose-plan.ts";
import { readerOf } from "./folders.ts";
import { noticesOfGaps, noticesOfLateEdits } from "./from-now-on.ts";
import { lookAtInputs, lookAtLiveInputs } from "./inputs.ts";
import { lookAtLists } from "./lists.ts";
import { describeGap, lookAtOutputs, noticesOfGoneValues } from "./outputs.ts";
import { lookAtPrograms } from "./programs.ts";

const CHANGES_LISTED = 30;

/** What would come of taking up a workflow that has been read anew, and the user's files as they are now. */
export interface Prospect {
  revision: Revision;
  /** As it would then be. */
  graph: Graph;
  /** What runs again, and why. */
  changes: Change[];
  changedInputs: string[];
  notices: string[];
  /** The user has to give `--changed`, for these reasons besides the changes. */
  question: string[] | null;
  /** Why the run cannot go on as it is. */
  obstacle: string | null;
}

export function describeChange({ task, why, succeeded, live }: Change): string {
  const lost = [succeeded > 0 && `${succeeded} succeeded`, live > 0 && `${live} queued or running`].filter(Boolean);
  return `${task}: ${why}${lost.length > 0 ? ` (${lost.join(", ")})` : ""}`;
}

/** `60 results, which took 1.5 node-hours` */
export function describeCost(changes: Change[]): string {
  const hours = (changes.reduce((sum, { seconds }) => sum + seconds, 0) * SECOND) / HOUR;
  const took = hours < 0.01 ? "under 0.01" : String(Number(hours.toPrecision(hours < 1000 ? 3 : 6)));
  return `${plural(
    changes.reduce((sum, { succeeded }) => sum + succeeded, 0),
    "result",
  )}, which took ${took} node-hours`;
}

/** `prefix` stands before each task. */
export function listChanges(
  { changes, changedInputs }: Pick<Prospect, "changes" | "changedInputs">,
  prefix = "",
): string[] {
  const more = changes.length - CHANGES_LISTED;
  return [
    ...changes.slice(0, CHANGES_LISTED).map((change) => prefix + describeChange(change)),
    ...(more > 0 ? [`and ${more} more`] : []),
    ...(changedInputs.length > 0 ? [describeChangedInputs(changedInputs)] : []),
  ];
}

export function changesOfRemaking(state: State, { remake: gone }: Remaking): Change[] {
  const byTask = new Map<string, Remaking["remake"]>();
  for (const each of gone)
    if (!byTask.get(each.place.instances.task.name)?.push(each)) byTask.set(each.place.instances.task.name, [each]);
  return [...byTask.values()].flatMap(([first, ...others]) => {
    if (first === undefined) return [];
    const path = relative(state.plan.dir, first.path);
    const why = others.length > 0 ? `its outputs are gone, such as ${path}` : `its output ${path} is gone`;
    return changeOf(
      state,
      first.place.instances,
      why,
      [first, ...others].map(({ place }) => place),
    );
  });
}

export interface Asked {
  onChange?: OnChange;
  /** Null for a reload. */
  targets: string[] | null;
  /** By default the run's folder is asked. */
  triesOf?: RunView["triesOf"];
}

/** Tries it on a fork of the state. Throws if a target names nothing. */
export async function prospectOf(state: State, layout: Layout, chosen: Chosen, asked: Asked): Promise<Prospect> {
  const { onChange, targets } = asked;
  let view: Promise<RunView> | undefined;
  const triesOf: RunView["triesOf"] = async (id) => {
    if (asked.triesOf) return asked.triesOf(id);
    view ??= readerOf(layout).read();
    return (await view).triesOf(id);
  };
  const step = trialOn(state);
  const revising = new Revising(step, targets);
  const trial = step.state;
  revising.takePlan(chosen);
  const { lists, notices: ofLists } = await lookAtLists(trial, layout);
  revising.takeLists(lists);
  checkRunTargets(trial.graph);

  const { inputs, fingerprints, changed, notices } = await lookAtInputs(trial.graph, (place) =>
    revising.isEdited(place),
  );
  const toJudge = withOtherChecks(state.plan, trial.plan).filter(
    (name) => onChange === "keep" || !revising.isAllEdited(name),
  );
  const judged =
    toJudge.length > 0 && state.isPlanned
      ? await (await import("./verdicts.ts")).judgeAgain(trial, toJudge, layout, triesOf)
      : null;
  const { overtaken, noted } = await lookAtLiveInputs(trial);
  for (const each of noted) fingerprints.push(each);
  const programs = await lookAtPrograms(trial, triesOf);
  const findings = {
    ...NOTHING_FOUND,
    lists,
    inputs,
    overtaken,
    fingerprints,
    programs,
    verdicts: judged?.verdicts ?? [],
  };
  const dropped = [...trial.attempts.values()].filter(({ id, place }) => !place && !state.attempts.get(id)?.ending);
  const { changes, needsWord } = revising.decide(findings, onChange);

  const remaking = lookAtOutputs(trial.graph);
  const remade = changesOfRemaking(trial, remaking);
  findings.remake = remaking.remake.map(({ place }) => place.instances.space.id(place.index));
  remake(step, findings.remake);
  const gapsOf = (isForRemake: boolean): Remaking["gaps"] =>
    remaking.gaps.filter((gap) => gap.isForRemake === isForRemake);
  const [[obstacle], [gap]] = [gapsOf(true), gapsOf(false)];
  const ids = readable(some(dropped.map(({ instance }) => instance)));
  const ofDropped =
    dropped.length > 0
      ? [`${ids}: no longer in the workflow, so ${plural(dropped.length, "live job")} would be cancelled either way`]
      : [];
  return {
    revision: { ...chosen, onChange, findings },
    graph: trial.graph,
    changes: [...(onChange === "keep" ? [] : changes), ...remade],
    changedInputs: onChange === "keep" ? [] : changed,
    notices: [
      ...notices,
      ...ofLists,
      ...(judged?.notices ?? []),
      ...noticesOfGaps(state.graph, trial.graph),
      ...noticesOfLateEdits(state.graph, trial.graph),
      ...noticesOfGoneValues(trial.graph),
      ...(gap ? [describeGap(gap, trial.plan.dir)] : []),
    ],
    question: onChange === undefined && (needsWord || dropped.length > 0) ? ofDropped : null,
    obstacle: obstacle ? describeObstacle(obstacle, trial.plan.dir) : null,
  };
}

function describeObstacle(gap: Remaking["gaps"][number], dir: string): string {
  const name = readable(gap.neededBy.instances.space.id(gap.neededBy.index));
  return `an output of ${name} is gone, and is needed. ${describeGap(gap, dir)}, and \`drover mark ${quote(name)} succeeded\` goes on without it`;
}

/** As `prospectOf`. Throws if that would discard work and the user has not said what is to happen. */
export async function agreedProspect(state: State, layout: Layout, chosen: Chosen, asked: Asked): Promise<Prospect> {
  const prospect = await prospectOf(state, layout, chosen, asked);
  const { question, obstacle } = prospect;
  if (question === null && obstacle === null) return prospect;
  if (question === null) throw new InputError(obstacle ?? "");
  const whole = await prospectOf(state, layout, chosen, { ...asked, onChange: "rerun" });
  const lines = [...listChanges(whole), ...question].map((line) => `  ${line}\n`).join("");
  const cost = whole.changes.some(({ succeeded }) => succeeded > 0) ? `That is ${describeCost(whole.changes)}.\n` : "";
  throw new InputError(
    `the workflow has changed, and running these again would discard work:\n${lines}${cost}` +
      "Add --changed rerun to run them again, or --changed keep to keep their results and use the change from now on.",
  );
}

export function describeChangedInputs(paths: string[]): string {
  return `the inputs that changed: ${some(paths)}`;
}
