import {
  type Attempt,
  admit,
  agentOf,
  awaitedWriter,
  culprits,
  type Edge,
  edgesWith,
  Flag,
  isSettled,
  isSkippedItself,
  jobOf,
  type Lane,
  notAfterOf,
  notBeforeOf,
  type Place,
  retryDelayOf,
  Status,
  stateOf,
  truthOf,
  type Wait,
} from "../engine/read.ts";
import { formatCondition, isOnMishap } from "../model/conditions.ts";
import { formatDate } from "../model/dates.ts";
import type { Trouble } from "../model/events.ts";
import { type InstanceId, readable } from "../model/ids.ts";
import { nodesAxisOf } from "../model/nodes.ts";
import { NO_GROUP } from "../model/pairing.ts";
import { isOpen, isRereading } from "../model/space.ts";
import { formatDuration } from "../model/units.ts";
import { describeResult } from "../model/words.ts";
import type { RunView } from "./run.ts";
import { describeTroubles } from "./troubles.ts";
import { describeJob, describeWait } from "./waits.ts";
import { age, nameOfJob } from "./words.ts";

/** For a failure that does not fail the run. */
export function handlingOf({ instances, index }: Place): string {
  if (instances.has(index, Flag.Tolerated)) return "min_success tolerates that";
  if (instances.has(index, Flag.MaybeTolerated)) return "min_success may tolerate that";
  return instances.taskAt(index).optional
    ? "that is tolerated, since it is optional"
    : "that is handled by a :fail branch";
}

/** Says for any instance what it waits for and since when, or how it ended. */
export class Reasons {
  private readonly live = new Map<InstanceId, Attempt>();
  private readonly waits = new Map<Lane, Wait>();
  /** Many instances wait for the same group, which is looked through only once. */
  private readonly examples = new Map<Edge, Map<string, number | undefined>>();

  private culprits: Set<InstanceId> | undefined;

  constructor(private readonly view: RunView) {
    for (const attempt of view.state.attempts.values()) this.live.set(attempt.instance, attempt);
  }

  /** It has failed, and as things stand that does not fail the run. */
  isHandled({ instances, index }: Place): boolean {
    if (instances.status(index) !== Status.Failed) return false;
    this.culprits ??= new Set(culprits(this.view.state.graph).map((each) => each.instances.space.id(each.index)));
    return !this.culprits.has(instances.space.id(index));
  }

  /** It lies beyond the window of an open range. */
  isToCome({ instances, index }: Place): boolean {
    const { graph } = this.view.state;
    const series = instances.task.each.find(isOpen);
    if (series === undefined || graph.byTask.get(instances.task.name) === instances) return false;
    const to = graph.extents.windows.find(([name]) => name === series.name)?.[2] ?? series.from;
    return (instances.space.dimension(series.name)?.ordinalIn(index) ?? to) > to;
  }

  of(place: Place): string {
    const { instances, index } = place;
    const status = instances.status(index);
    const isToCome = this.isToCome(place) && !isSkippedItself(instances, index);
    const inTurn = instances.has(index, Flag.InTurn) && (isToCome || !isSettled(status));
    if (isToCome && !inTurn && instances.notes.get(index)?.isMarked)
      return `it is still to come, and is marked as ${stateOf(status)}`;
    if (isToCome && this.view.state.end !== null) return `the run has ended before it came, as ${this.view.state.end}`;
    const reason = isToCome ? this.describeToCome(place) : this.describe(place);
    return inTurn ? `${reason}; it will then count as succeeded, without running` : reason;
  }

  private describeToCome({ instances, index }: Place): string {
    const name = instances.task.each.find(isOpen)?.name;
    const runahead = this.view.state.graph.runaheads.find((each) => each.name === name);
    const present = runahead?.values[runahead.base];
    const where =
      present === undefined ? "" : `: the run is at ${name} ${present}, and runahead allows ${runahead?.limit} at once`;
    return `it is still to come${where}${instances.has(index, Flag.Held) ? "; it will be held" : ""}`;
  }

  private describe(place: Place): string {
    const { instances, index } = place;
    const { now } = this.view;
    const id = instances.space.id(index);
    const since = age((instances.since[index] ?? 0) * 1000, now);
    const failure = instances.notes.get(index)?.failure;
    switch (instances.status(index)) {
      case Status.Blocked:
        return `has waited ${since} for ${this.awaited(place)}${instances.has(index, Flag.Held) ? "; it is also held" : ""}`;
      case Status.Early:
        return `has waited ${since} for its not_before, ${formatDate(Number(notBeforeOf(place)) || 0)}`;
      case Status.Held:
        return `has been held for ${since}; \`drover release\` lets it start`;
      case Status.Unread:
        if (nodesAxisOf(instances.task)) return `has waited ${since} for its nodes to be listed`;
        return `has waited ${since} for ${instances.has(index, Flag.Forced) ? "its first file" : "its files to be read"}`;
      case Status.Polling: {
        const output = instances.notes.get(index)?.polled;
        return `has waited ${since} for its wait_for${output === undefined ? "" : `, which last ${output}`}`;
      }
      case Status.Standby:
        return `has waited ${since} for a client with nothing else to wait for`;
      case Status.Unwanted:
        return "the targets of this `drover run` do not need it";
      case Status.Ready:
        return `has been ready for ${since}: ${this.holdUp(place)}`;
      case Status.Delayed:
        return `has waited ${since} of the ${formatDuration(retryDelayOf(place))} before its retry`;
      case Status.Queued:
      case Status.Running:
        return this.describeLive(this.live.get(id), since);
      case Status.Skipped:
        return this.describeSkip(place);
      case Status.Cancelled:
        return "cancelled";
      default:
        if (instances.has(index, Flag.InTurn) && instances.status(index) === Status.Succeeded)
          return "it was marked, and did not run";
        if (instances.status(index) !== Status.Failed || failure === undefined) return stateOf(instances.status(index));
        return describeResult(failure) + (this.isHandled(place) ? `; ${handlingOf(place)}` : this.shortfall(place));
    }
  }

  private shortfall({ instances, index }: Place): string {
    const standing = instances.quorum?.standing(index);
    return standing?.truth === false
      ? `; ${standing.succeeded} of its group succeeded, and min_success needs ${standing.needed}`
      : "";
  }

  private example(edge: Edge, group: number, reached: false | null): number | undefined {
    const known = this.examples.get(edge) ?? new Map<string, number | undefined>();
    this.examples.set(edge, known);
    const key = `${group} ${reached}`;
    if (!known.has(key)) {
      known.set(key, undefined);
      for (const member of edge.members(group)) {
        if (edge.reached(member) !== reached) continue;
        known.set(key, member);
        break;
      }
    }
    return known.get(key);
  }

  private awaited({ instances, index }: Place): string {
    const behind =
      truthOf(instances.gate, index) !== null &&
      this.view.state.graph.runaheads.find((each) => !each.allows(instances, index));
    if (behind && !this.view.state.plan.runahead?.some(([name]) => name === behind.name))
      return `the pass with ${behind.name} ${behind.values[behind.base]} to finish`;
    if (behind)
      return `${behind.name} ${behind.values[behind.base]} to finish, since runahead allows ${behind.limit} at once`;
    const parts = edgesWith(null, instances.gate, index).flatMap((edge) => {
      const group = edge.groupFor(index);
      if (group === NO_GROUP.ahead) return [formatCondition(edge.dependency)];
      if (group < 0 || edge.truth(group) !== null) return [];
      if (edge.from.filling === "under way" && edge.from !== instances)
        return [`${edge.from.task.name}, which was triggered and may get more files`];
      if (edge.from.isFilling && edge.from !== instances)
        return [`the files of ${edge.from.task.name} to be read again`];
      const { milestone, emitted, any } = edge.dependency;
      const more = edge.pending(group) - 1;
      const first = readable(
        edge.from.space.id(this.example(edge, group, null) ?? this.example(edge, group, false) ?? 0),
      );
      if (more < 0) return [`the turn of ${first}, which is skipped`];
      const what = milestone === "success" ? "" : ` to ${milestone}${emitted ? ` ${emitted}` : ""}`;
      return [`${first}${more > 0 ? ` ${any ? "or one of" : "and"} ${more} more` : ""}${what}`];
    });
    const { gate } = instances;
    const isChoice = (part: typeof gate): boolean =>
      !!part &&
      part.kind !== "edge" &&
      truthOf(part, index) === null &&
      (part.kind === "any" || part.of.some(isChoice));
    const { after } = instances.task;
    if (after && parts.length > 1 && isChoice(gate)) return formatCondition(after);
    return parts.join(", ") || this.awaitedFiles({ instances, index });
  }

  private awaitedFiles({ instances, index }: Place): string {
    const edge = awaitedWriter(instances, index);
    if (edge === undefined) return isRereading(instances.filling) ? "its files to be read again" : "its turn";
    const writer = this.example(edge, edge.groupFor(index), null);
    return `${writer === undefined ? edge.from.task.name : readable(edge.from.space.id(writer))}, which writes one of its inputs`;
  }

  private describeSkip(place: Place): string {
    const { instances, index } = place;
    if (instances.has(index, Flag.Expired)) {
      const time = notAfterOf(place);
      if (Number(time) > this.view.now)
        return "on purpose, for it was too late by an earlier not_after; `drover rerun` runs it";
      return `on purpose, for it had not started by its not_after${Number.isFinite(time) ? `, ${formatDate(Number(time))}` : ""}`;
    }
    if (instances.has(index, Flag.Unneeded)) return "no client needed it";
    const code = instances.taskAt(index).expect?.skip;
    if (code !== undefined && instances.has(index, Flag.SkippedItself)) return `on purpose, by its exit code ${code}`;
    if (instances.taskAt(index).skip) return "on purpose, by its when";
    return (instances.has(index, Flag.OnPurpose) ? "on purpose, for " : "") + this.missed(place);
  }

  private missed({ instances, index }: Place): string {
    const parts = edgesWith(false, instances.gate, index).flatMap((edge) => {
      const group = edge.groupFor(index);
      if (group === NO_GROUP.never) return [`there is no such cycle for ${formatCondition(edge.dependency)}`];
      if (edge.truth(group) === false && edge.from.filling === "cut short")
        return [`${edge.from.task.name} may lack files, for what makes them did not succeed`];
      const member = edge.truth(group) === false ? this.example(edge, group, false) : undefined;
      if (member === undefined) return [];
      const { milestone, emitted } = edge.dependency;
      const state = stateOf(edge.from.status(member));
      if (isOnMishap(edge.dependency) && !edge.from.has(member, Flag.OnPurpose))
        return [
          `${edge.sizeOf(group) > 1 ? edge.from.task.name : readable(edge.from.space.id(member))} did not ${milestone}`,
        ];
      if (emitted && state === "succeeded")
        return [`${readable(edge.from.space.id(member))} ended without emitting ${emitted}`];
      return [`${readable(edge.from.space.id(member))} ${state === "failed" ? state : `was ${state}`}`];
    });
    return parts.join(", and ") || "what it waits for did not come about, in an earlier cycle";
  }

  private holdUp({ instances, index }: Place): string {
    const { state, controller, now } = this.view;
    const lane = instances.laneOf(index);
    const { site } = lane.request;
    if (controller === null) return "no controller is running; `drover run` continues";
    if (this.view.faults.some(({ agent }) => agent === null)) return "the journal cannot be written";
    const wait = this.waits.get(lane) ?? admit(state, lane).wait;
    this.waits.set(lane, wait);
    // A site's trouble is the cause behind all of its waits.
    const trouble =
      wait.kind !== "max_running" &&
      wait.kind !== "priority" &&
      describeTroubles(state, now).find((each) => each.site === site);
    return trouble ? trouble.text : describeWait(state, wait, site, now);
  }

  private describeLive(attempt: Attempt | undefined, since: string): string {
    const { state, controller, now } = this.view;
    if (attempt === undefined) return `was sent out ${since} ago`;
    const [agent, job] = [agentOf(attempt), jobOf(attempt)];
    const pilot = agent?.pilot?.job;
    const where = pilot ? `in the pilot ${nameOfJob(pilot)}` : `on ${attempt.request.site}`;
    if (attempt.stage.kind === "checking")
      return `has ended, and its outputs are being fetched and checked (it started ${since} ago)`;
    const awaited = agent?.joined ? "room" : "its agent to start";
    const onAgent =
      attempt.start !== null ? `has run for ${since} ${where}` : `has waited ${since} for ${awaited} ${where}`;
    const parts = [job ? describeJob(job, now) : onAgent];
    const isMute = ({ about }: Trouble): boolean => about?.[0] === "writes" && about[1] === agent?.id;
    if (agent && (this.view.faults.some((each) => each.agent === agent) || [...state.troubles.values()].some(isMute)))
      parts.push("it may have ended, for its agent cannot write its reports");
    if (attempt.ending)
      parts.push(
        attempt.ending.outcome === "success"
          ? `it is being ended, for ${attempt.ending.detail}`
          : attempt.ending.outcome === "cancelled"
            ? "it is being cancelled"
            : `it ${describeResult(attempt.ending)}`,
      );
    const silent = [...state.troubles.values()].find(({ kind }) => kind === "listing");
    if (this.view.isFrozen) parts.push("that was when a controller last ran");
    else if (controller === null)
      parts.push(`this news is ${age(state.heardAt, now)} old, for no controller is running`);
    else if (silent && job) parts.push(`this news is ${age(silent.heardAt ?? silent.since, now)} old`);
    return parts.join("; ");
  }
}
