import type { Batch, Event } from "../../model/events.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { Site } from "../../model/plan.ts";
import type { Result } from "../../model/work.ts";
import { awaitedWriter, truthOf } from "../graph/edge.ts";
import type { Place } from "../graph/graph.ts";
import type { Instances, Notes, Spent } from "../graph/instances.ts";
import { Flag, isLive, OF_ONE_START, Status } from "../graph/status.ts";
import { charge } from "./costs.ts";
import { NO_INSTANCE } from "./repair.ts";
import { type Attempt, type AttemptStart, agentOf, kindKey, type Stage, type State, textOf } from "./state.ts";

export const CANCELLED: Result = { outcome: "cancelled" };

type AttemptEvent = Event & {
  type: "assigned" | "started" | "checking" | "ending" | "withdrawn" | "settled" | "emitted";
};

export function applyToAttempts(state: State, event: AttemptEvent, at: number): void {
  if (event.type === "assigned") {
    const agent = state.agents.get(event.agent);
    if (agent === undefined) return;
    const stage: Stage = { kind: "agent", agent };
    for (const attempt of openAttempts(state, event.batch, agent.site, () => stage, at))
      moveOnAgent(attempt, "waiting");
  } else if (event.type === "started") {
    const attempt = state.attempts.get(event.attempt);
    if (attempt?.stage.kind !== "agent") return;
    const log = { file: event.log.file, from: event.log.from, agent: attempt.stage.agent.id };
    attempt.jobId = attempt.stage.agent.pilot?.job.id ?? null;
    markStarted(state, attempt, { at, nodeAt: event.at, log, holds: event.holds });
  } else if (event.type === "checking") {
    const attempt = state.attempts.get(event.attempt);
    if (attempt === undefined) return;
    moveOnAgent(attempt, null);
    if (attempt.start?.log.agent) attempt.start.log.to = event.logTo;
    attempt.stage = {
      kind: "checking",
      exit: {
        at: event.at,
        logTo: event.logTo,
        usage: event.usage,
        detail: event.detail,
        exitCode: event.exitCode,
        failure: event.failure,
      },
    };
    state.checking.add(attempt);
  } else if (event.type === "emitted") {
    const { place, outdated } = state.attempts.get(event.attempt) ?? {};
    if (!place || outdated) return;
    const earlier = place.instances.notes.get(place.index)?.emitted ?? [];
    state.graph.setEmitted(place, [...new Set([...earlier, ...event.names])], at);
  } else if (event.type === "settled") {
    settle(state, event, at);
  } else {
    for (const id of event.attempts) {
      const attempt = state.attempts.get(id);
      if (attempt === undefined) continue;
      if (event.type === "withdrawn") withdraw(state, attempt, at);
      else markEnding(state, attempt, event.result);
      // A service that is on its way out is no longer there for new clients.
      if (attempt.place?.instances.task.service) state.graph.flag(attempt.place, 0, Flag.Started, at);
    }
  }
}

export function openAttempts(
  state: State,
  { request, first, instances }: Batch,
  site: Site,
  stageOf: (offset: number) => Stage,
  at: number,
): Attempt[] {
  state.nextAttempt = Math.max(state.nextAttempt, first + instances.length) as AttemptId;
  return instances.map((instance, offset) => {
    const place = state.graph.find(instance);
    const id = (first + offset) as AttemptId;
    // A repair may open again one that was left half concluded.
    const earlier = state.attempts.get(id);
    if (earlier) close(state, earlier);
    if (place) overtake(state, place, id, at);
    const attempt: Attempt = {
      id,
      instance,
      place,
      request,
      site,
      stage: stageOf(offset),
      queuedAt: at,
      jobId: null,
      start: null,
      ending: null,
      outdated: false,
    };
    state.attempts.set(id, attempt);
    if (state.delayed.size > 0) state.delayed.delete(instance);
    if (place) sendOut(state, place, at);
    return attempt;
  });
}

const TRIGGERED_EARLY: Notes = { stale: { why: "it was triggered while its condition did not hold" }, isEarly: true };
const afterStale = new WeakMap<Instances, Notes>();

/** What is made from a stale result is stale. */
function staleAtStart({ instances, index }: Place): Notes | undefined {
  const truth =
    !instances.has(index, Flag.Forced) || (!awaitedWriter(instances, index) && truthOf(instances.gate, index));
  if (truth === false || truth === null) return TRIGGERED_EARLY;
  const { until, incoming } = instances;
  const isInStalePass = until?.has(instances.passOf(index) - 1, Flag.Stale);
  const from =
    incoming.find((edge) => edge.hasStale(edge.groupFor(index)))?.from ?? (isInStalePass ? until : null) ?? undefined;
  if (from && !afterStale.has(from))
    afterStale.set(from, { stale: { why: `it ran after a stale result of ${from.task.name}` } });
  return from && afterStale.get(from);
}

function sendOut({ graph }: State, place: Place, at: number): void {
  const notes = staleAtStart(place);
  if (place.instances.notes.get(place.index)?.fingerprint)
    place.instances.note(place.index, { fingerprint: undefined });
  if (notes) place.instances.note(place.index, notes);
  if (place.instances.task.service) graph.setEmitted(place, undefined, at);
  graph.set(place, Status.Queued, at, notes ? Flag.Stale : 0, (notes ? 0 : Flag.Stale) | Flag.SkippedItself);
}

/** The instance stays taken until its old attempt is gone, so that two never run at once. */
export function outdate(state: State, attempt: Attempt, detail: string, at: number): void {
  attempt.outdated = true;
  markEnding(state, attempt, { outcome: "cancelled", detail });
  if (attempt.place) state.graph.set(attempt.place, Status.Queued, at, 0, Flag.Started | Flag.Stale);
}

export function markStarted(state: State, attempt: Attempt, start: AttemptStart): void {
  attempt.start = start;
  const { place } = attempt;
  const agent = agentOf(attempt);
  const isLeaving = place?.instances.task.service && attempt.ending;
  if (place && !attempt.outdated) state.graph.set(place, Status.Running, start.at, isLeaving ? 0 : Flag.Started);
  if (agent === null) return;
  moveOnAgent(attempt, "running");
  if (agent.hasWorked) return;
  agent.hasWorked = true;
  state.falseStarts.delete(kindKey(agent.site.name, agent.pilot?.job.order.position ?? null));
}

/** The first reason for ending an attempt is the one that stands. */
export function markEnding(state: State, attempt: Attempt, result: Result): void {
  attempt.ending ??= result;
  state.ending.add(attempt);
}

export function spend({ instances, index }: Place, what: keyof Spent, count = 1): void {
  const spent = instances.spentBy(index);
  instances.note(index, { spent: { ...spent, [what]: spent[what] + count } });
}

/** The wait before the retry that it has last spent. */
export function retryDelayOf({ instances, index }: Place): number {
  const { delayMs, laterDelaysMs = [] } = instances.taskAt(index).retries;
  return [delayMs, ...laterDelaysMs].slice(0, Math.max(1, instances.spentBy(index).retries)).at(-1) ?? 0;
}

export function resetInstance(state: State, place: Place, at: number, raise = 0, lower = 0): void {
  const hasRun = place.instances.has(place.index, Flag.Started) ? Flag.NeverExpires : 0;
  // Its notes decide its lane and its group's mean, so it must be in neither while they go.
  state.graph.set(place, Status.Queued, at);
  state.graph.setEmitted(place, undefined, at);
  place.instances.notes.delete(place.index);
  state.graph.set(place, Status.Blocked, at, raise | hasRun, (OF_ONE_START | lower) & ~raise);
}

function moveOnAgent(attempt: Attempt, to: "waiting" | "running" | null): void {
  const { request } = attempt;
  const agent = agentOf(attempt);
  if (agent === null) return;
  const shape = textOf(request.resources);
  const load = agent.load.get(shape) ?? { need: request.resources, waiting: 0, running: 0 };
  if (agent.running.delete(attempt)) load.running--;
  else if (agent.waiting.delete(attempt)) load.waiting--;
  if (to !== null) {
    agent[to].add(attempt);
    load[to]++;
  }
  if (load.waiting + load.running > 0) agent.load.set(shape, load);
  else agent.load.delete(shape);
}

/** Parts an attempt from its instance, which a later attempt has overtaken. */
export function detach(state: State, id: AttemptId, at: number): void {
  const attempt = state.attempts.get(id);
  if (attempt === undefined) return;
  const { place, instance } = attempt;
  Object.assign(attempt, { place: null, instance: NO_INSTANCE });
  const isTaken = [...state.attempts.values()].some((other) => other.instance === instance);
  if (place && !isTaken && isLive(place.instances.status(place.index))) state.graph.set(place, Status.Blocked, at);
}

/** Only a hole in the journal leaves an attempt open when its instance is retried or sent again. It must not undo that. */
export function overtake(state: State, { instances, index }: Place, by: AttemptId, at: number): void {
  if (!isLive(instances.status(index))) return;
  for (const { id, place } of state.attempts.values())
    if (id < by && place?.instances === instances && place.index === index) detach(state, id, at);
}

function close(state: State, attempt: Attempt): void {
  state.attempts.delete(attempt.id);
  state.ending.delete(attempt);
  state.checking.delete(attempt);
  moveOnAgent(attempt, null);
}

/** The attempt never started, and costs nothing. */
function withdraw(state: State, attempt: Attempt, at: number): void {
  close(state, attempt);
  if (attempt.place === null) return;
  const isCancelled = attempt.ending !== null && attempt.ending.outcome !== "success" && !attempt.outdated;
  state.graph.set(attempt.place, state.cancelling || isCancelled ? afterCancel(attempt.place) : Status.Blocked, at);
}

/** One that was ended for its `not_after` goes back to waiting, and so is skipped. */
function afterCancel({ instances, index }: Place): Status {
  return instances.has(index, Flag.Expired) ? Status.Blocked : Status.Cancelled;
}

function settle(state: State, event: Event & { type: "settled" }, at: number): void {
  const { attempt: id, instance, result, next, fingerprint } = event;
  const attempt = state.attempts.get(id);
  if (attempt) close(state, attempt);
  state.nextAttempt = Math.max(state.nextAttempt, id + 1) as AttemptId;
  const place = attempt ? attempt.place : state.graph.find(instance);
  if (place === null) return;
  const { graph } = state;
  if (attempt === undefined) {
    overtake(state, place, id, at);
    graph.set(place, Status.Queued, at);
  }
  // One that was noted while it was under way is nearer to what it read.
  if (fingerprint !== undefined && (!attempt || place.instances.notes.get(place.index)?.fingerprint === undefined))
    place.instances.note(place.index, { fingerprint });
  if (next === "succeeded" && attempt) {
    const onNode = (event.at ?? Number.NaN) - (attempt.start?.nodeAt ?? Number.NaN);
    const tookMs = Math.max(0, onNode >= 0 ? onNode : at - (attempt.start?.at ?? at));
    if (place.instances.task.stopStragglers !== undefined) place.instances.note(place.index, { tookMs });
    charge(state, place.instances.task.name, attempt, tookMs);
  }
  place.instances.results[place.index] = ++state.results;
  const { isRemade, matches } = place.instances.notes.get(place.index) ?? {};
  if (place.instances.task.until || isRemade) place.instances.note(place.index, { endedAt: at });
  if (event.matches || matches) place.instances.note(place.index, { matches: event.matches });
  const changedAt = place.instances.staleOf(place.index)?.unlessStartedAfter ?? Number.POSITIVE_INFINITY;
  if ((attempt?.start?.nodeAt ?? 0) >= changedAt) graph.flag(place, 0, Flag.Stale, at);
  if (next === "succeeded") graph.set(place, Status.Succeeded, at, Flag.Started, Flag.Forced | Flag.Expired);
  else if (next === "failed") graph.fail(place, result, at);
  else if (next === "skipped")
    graph.set(place, Status.Blocked, at, Flag.Started | Flag.SkippedItself, Flag.Forced | Flag.Expired);
  else if (next === "cancelled") graph.set(place, afterCancel(place), at, 0, Flag.Forced);
  else if (attempt?.outdated) resetInstance(state, place, at);
  else if (next === "restart") {
    spend(place, "interruptions");
    graph.set(place, Status.Blocked, at);
  } else {
    spend(place, "retries");
    if (result.outcome === "memory") spend(place, "grownMemory");
    if (result.outcome === "timeout") spend(place, "grownTime");
    const waits = retryDelayOf(place) > 0;
    if (waits) state.delayed.set(instance, at);
    graph.set(place, waits ? Status.Delayed : Status.Blocked, at);
  }
}
