import type { Findings, OnChange, Revision } from "../../model/events.ts";
import type { InstanceId } from "../../model/ids.ts";
import { type Extents, isOpen } from "../../model/space.ts";
import type { Step } from "../core/step.ts";
import { awaitsFiles } from "../dispatch/growth.ts";
import type { Graph, Place } from "../graph/graph.ts";
import { culprits } from "../graph/run-outcome.ts";
import { select, selectIn } from "../graph/selection.ts";
import { Flag, hasWork, Status } from "../graph/status.ts";
import { editBetween, editsSince, withAdded } from "../rework/changes.ts";
import type { Effect, Root } from "../rework/effects.ts";
import { extentsFor } from "../rework/extents.ts";
import { dueRoots, type FollowUp, followUp, retry } from "../rework/follow-up.ts";
import { hasReturned, narrow, widenFully } from "../rework/past.ts";
import { type Before, compareGraphs, readAgainAfter } from "../rework/regraph.ts";
import { awaitsRemake, remake } from "./remake.ts";
import { aimAt } from "./targets.ts";
import { Verdicts } from "./verdicts.ts";

export const NOTHING_FOUND: Findings = {
  lists: [],
  inputs: [],
  overtaken: [],
  fingerprints: [],
  programs: [],
  verdicts: [],
  remake: [],
};

const INPUTS_CHANGED: Effect = { kind: "again", why: "its inputs changed", isEdit: true };
/** A task may write into its own input folder, so a restart does not ask about this. */
const OVERTAKEN: Effect = { kind: "stale", why: "its inputs were written while it was under way" };

const statusOf = ({ instances, index }: Place): Status => instances.status(index);
const isWanted = ({ instances, index }: Place): boolean => instances.wanted?.[index] !== 0;

/** The failures that made the run fail, and the cancelled instances. What they held back follows by itself. */
export function toRunAgain(graph: Graph): Place[] {
  const recent = [...graph.having(Status.Cancelled)].filter((place) => !hasReturned(place));
  return [...culprits(graph), ...recent];
}

/**
 * Takes up a workflow that has been read anew, in steps. Whoever looks at the user's files goes through them on a fork
 * of the state, to learn what to look at and what to ask. The controller then goes through them with the findings.
 */
export class Revising {
  /** The tasks whose own new keys may outdate results. Each gives the reason for an instance that they do. */
  private readonly edits = new Map<string, (place: Place) => string | undefined>();
  private before: Before;
  private windows: Extents["windows"];
  /** Whether the last `drover run` came to an end, and whether that left failures to retry. */
  private readonly last: { hasEnded: boolean; hasFailed: boolean };

  /** `targets` is null for a reload, which retries nothing. */
  constructor(
    private readonly step: Step,
    private readonly targets: string[] | null,
  ) {
    const { graph, shelves, end, targetsEnd } = step.state;
    this.before = { graph, shelves };
    this.windows = graph.extents.windows;
    const hasFailed = end === "failed" || end === "cancelled" || (end === null && targetsEnd !== null);
    this.last = { hasEnded: hasFailed || end !== null, hasFailed };
  }

  takePlan({ plan: read, choices, keepsFailures }: Revision): void {
    if (keepsFailures) this.last.hasEnded = false;
    const { step } = this;
    const { state } = step;
    const plan = withAdded(read, state.plan);
    if (JSON.stringify([plan, choices]) === JSON.stringify([state.plan, state.choices])) return;
    const editOf = editsSince(state.plan.vars, plan);
    for (const task of plan.tasks) {
      const old = state.graph.byTask.get(task.name);
      const edit = old && editBetween(old.task, task, editOf);
      if (edit) this.edits.set(task.name, edit);
      // The cycles beyond a new end are shelved from the graph.
      if (old?.retired.stretches.length && !task.each.some(isOpen)) widenFully(step);
    }
    this.before = { graph: state.graph, shelves: state.shelves };
    step.emit({ type: "planned", plan, choices, extents: extentsFor(state, plan) });
  }

  isEdited(place: Place): boolean {
    return this.edits.get(place.instances.task.name)?.(place) !== undefined;
  }

  isAllEdited(task: string): boolean {
    return this.edits.has(task) && [...select(this.step.state.graph, [task])].every((place) => this.isEdited(place));
  }

  takeLists(lists: Findings["lists"]): void {
    const { step, targets } = this;
    for (const read of lists) {
      const instances = step.state.graph.byTask.get(read[0]);
      if (instances && !instances.space.isUnread && !instances.isFilling)
        step.emit({ type: "extended", read, reread: read[0] });
    }
    if (targets !== null) aimAt(step, targets);
    if (targets?.length) this.windows = step.state.graph.extents.windows;
  }

  /** What it tells of is the part that the targets need. A question about the rest is left for a later `drover run`. */
  decide(findings: Findings, choice: OnChange | undefined): FollowUp {
    const { step } = this;
    const { state } = step;
    const verdicts = new Verdicts(step, findings.verdicts);
    verdicts.takeAllButFailures();
    if (findings.fingerprints.length > 0) step.emit({ type: "fingerprinted", fingerprints: findings.fingerprints });

    if (this.reachesPast(findings)) widenFully(step);
    const regraph = compareGraphs(step, this.before);
    const roots = [
      ...this.editRoots(),
      ...this.rootsOf(findings.inputs, INPUTS_CHANGED),
      ...dueRoots(state.graph),
      ...regraph.roots,
      ...verdicts.followers(),
      ...verdicts.skipping(),
    ];
    const all = [...roots, ...retry(step, this.failures())];
    const unwanted = choice === undefined ? all.filter(({ place }) => !isWanted(place)) : [];
    const later = unwanted.map(({ place, effect }) => [place.instances.space.id(place.index), effect] as const);
    const outcome = followUp(step, later.length > 0 ? all.filter(({ place }) => isWanted(place)) : all, choice);
    followUp(
      step,
      later.flatMap(([id, effect]) => this.rootsOf([id], effect)),
      undefined,
    );
    if (choice !== "keep") readAgainAfter(step, regraph);

    verdicts.takeFailures();
    const overtaken = this.rootsOf(findings.overtaken, OVERTAKEN);
    followUp(
      step,
      [...verdicts.unjudged(), ...verdicts.readers(), ...overtaken, ...this.programRoots(findings.programs)],
      "keep",
    );
    narrow(step, this.windows);
    return outcome;
  }

  /** Whether the run has anything to do that it had not when it ended. */
  get givesWork(): boolean {
    const { graph } = this.step.state;
    const isOpened = ([name]: Extents["windows"][number]): boolean =>
      !this.before.graph.extents.windows.some((window) => window[0] === name);
    return graph.unfinished > 0 || awaitsFiles(this.step) || graph.extents.windows.some(isOpened);
  }

  private reachesPast({ programs }: Findings): boolean {
    const changed = new Set([...this.edits.keys(), ...programs.flatMap(({ tasks }) => tasks)]);
    return [...this.step.state.graph.byTask].some(
      ([name, { retired }]) =>
        (changed.has(name) && retired.stretches.length > 0) ||
        (retired.staleCount > 0 && retired.stretches.some(({ notes }) => notes.some(([, { stale }]) => stale?.due))),
    );
  }

  private rootsOf(ids: InstanceId[], effect: Effect): Root[] {
    return ids.flatMap((id) => this.step.state.graph.find(id) ?? []).map((place) => ({ place, effect }));
  }

  /** A task that has not run, such as a branch that was not taken, outdates nothing. */
  private editRoots(): Root[] {
    return [...this.edits].flatMap(([name, whyOf]) => {
      const effects = new Map<string, Effect>();
      const places = [...select(this.step.state.graph, [name])];
      const hasRun = (place: Place): boolean =>
        hasWork(statusOf(place)) ||
        statusOf(place) === Status.Delayed ||
        place.instances.has(place.index, Flag.SkippedItself) ||
        awaitsRemake(place);
      return places.filter(hasRun).flatMap((place) => {
        const why = whyOf(place);
        if (why === undefined) return [];
        const effect = effects.get(why) ?? { kind: "again", why, isEdit: true };
        effects.set(why, effect);
        return { place, effect };
      });
    });
  }

  private programRoots(programs: Findings["programs"]): Root[] {
    const { step } = this;
    const seen = programs.map(({ path, fingerprint, tasks }) => ({ path, fingerprint, tasks }));
    if (seen.length > 0) step.emit({ type: "programs-seen", programs: seen });
    return programs.flatMap(({ path, tasks, except, changedAt }) => {
      const ran: Effect = { kind: "stale", why: `${path} has changed since it ran` };
      const [queued, fresh] = [{ ...ran, unlessStartedAfter: changedAt }, new Set(except)];
      return (step.state.graph.named(tasks) ?? [])
        .flatMap((instances) => [...selectIn(instances, ["*"])])
        .filter(
          (place) =>
            (hasWork(statusOf(place)) || awaitsRemake(place)) && !fresh.has(place.instances.space.id(place.index)),
        )
        .map((place) => ({ place, effect: statusOf(place) === Status.Queued ? queued : ran }));
    });
  }

  /** The failures of a run that succeeded were tolerated, and stay so unless they are targets. */
  private failures(): Place[] {
    const { graph } = this.step.state;
    if (this.targets === null || !this.last.hasEnded) return [];
    const isFailed = (place: Place): boolean =>
      statusOf(place) === Status.Failed && !place.instances.has(place.index, Flag.Tolerated) && !hasReturned(place);
    const named = this.targets.length > 0 ? [...select(graph, this.targets)].filter(isFailed) : [];
    return [...(this.last.hasFailed ? toRunAgain(graph).filter(isWanted) : []), ...named];
  }
}

/** Goes through all the steps. True if the run now has work that it had not. */
export function revise(step: Step, revision: Revision, targets: string[] | null): boolean {
  const { findings = NOTHING_FOUND } = revision;
  const revising = new Revising(step, targets);
  revising.takePlan(revision);
  revising.takeLists(findings.lists);
  revising.decide(findings, revision.onChange);
  remake(step, findings.remake);
  return revising.givesWork;
}
