import type { Site } from "../../model/plan.ts";
import { assignmentOf, batchOf } from "../attempts/assignments.ts";
import type { Step } from "../core/step.ts";
import type { Lane } from "../graph/lane.ts";
import type { Agent, Attempt } from "../state/state.ts";
import { order } from "./agents.ts";
import { agentWatch, openingWatch } from "./watches.ts";

// What dispatch may ask of an agent.

export function takesWork(step: Step, agent: Agent): boolean {
  const watch = agentWatch(step, agent);
  const ready = agent.joined !== null || (agent.pilot === null && !agent.site.allocation && !agent.site.ssh);
  return ready && agent.draining === null && watch.briefed && watch.revoking === null && !agent.pilot?.job.ending;
}

/** False for a while after one could not be opened there. */
export function mayOpenAgent(step: Step, site: Site): boolean {
  return step.reached(openingWatch(step, site.name).openAfter);
}

/** Null if its time has no end. */
export function timeLeftMs(step: Step, agent: Agent): number | null {
  if (agent.joined?.timeLeftMs == null) return null;
  const watch = agentWatch(step, agent);
  watch.deadline ??= step.monotonicOf(agent.joined.at) + agent.joined.timeLeftMs;
  return watch.deadline - step.now.monotonic;
}

export function hasDeclined(step: Step, agent: Agent, lane: Lane): boolean {
  return agentWatch(step, agent).declined.has(lane);
}

/** What has kept its work from being put in place for at least so long; null if nothing has. */
export function failureToSend(step: Step, agent: Agent, forMs: number): string | null {
  const { unprepared, unpreparedSince } = agentWatch(step, agent);
  return unpreparedSince !== null && step.reached(unpreparedSince + forMs) ? unprepared : null;
}

export function give(step: Step, agent: Agent, lane: Lane, count: number): void {
  const batch = batchOf(step.state, lane, count);
  step.emit({ type: "assigned", agent: agent.id, batch });
  agentWatch(step, agent).orderedAt = step.now.monotonic;
  order(step, agent, [{ type: "run", assignment: assignmentOf(step.state.graph, lane.instances, batch) }]);
}

/** Asks for attempts back, once for each. */
export function recall(step: Step, agent: Agent, attempts: Attempt[]): void {
  const { recalled } = agentWatch(step, agent);
  const fresh = attempts.filter((attempt) => !recalled.has(attempt));
  for (const attempt of fresh) recalled.add(attempt);
  if (fresh.length > 0) order(step, agent, [{ type: "recall", attempts: fresh.map(({ id }) => id) }]);
}

/** Keeps an idle agent from leaving after `idleMs`. */
export function keepAlive(step: Step, agent: Agent, idleMs: number): void {
  const watch = agentWatch(step, agent);
  if (!takesWork(step, agent) || agent.running.size > 0 || !step.reached(watch.toldToStayAt + idleMs / 3)) return;
  watch.toldToStayAt = step.now.monotonic;
  order(step, agent, [{ type: "stay" }]);
}
