// An agent leaves when its tasks have ended, and a service ends when its clients have. That can be a circle.

import { revoke } from "../agents/closing.ts";
import { failureToSend, takesWork } from "../agents/work.ts";
import { endJob } from "../attempts/ending.ts";
import type { Step } from "../core/step.ts";
import type { Place } from "../graph/graph.ts";
import { isLive, Status } from "../graph/status.ts";
import type { Agent, Attempt } from "../state/state.ts";
import { admit, lanesOf } from "./admit.ts";
import { isComing } from "./pilots.ts";
import { lastClientsOf } from "./services.ts";

const isService = ({ place, ending }: Attempt): boolean => place?.instances.task.service === true && ending === null;
const attemptsOn = ({ running, waiting }: Agent): Attempt[] => [...running, ...waiting];

/** Whether its site has ready work, and nothing under way there will make room for that. */
function keepsWorkOut(step: Step, agent: Agent): boolean {
  const { state } = step;
  const { name } = agent.site;
  const agents = [...state.agents.values()].filter(({ site }) => site.name === name);
  const hasAllItCanTake = (each: Agent): boolean =>
    each.draining !== null || (each.joined !== null && takesWork(step, each));
  const pilots = state.pilots().filter(({ submission }) => submission.site.name === name);
  return (
    agents.every((each) => hasAllItCanTake(each) && attemptsOn(each).every(isService)) &&
    pilots.every((job) => job.ending === null && !isComing(job)) &&
    ![...state.troubles.values()].some(({ site }) => site === name) &&
    [...lanesOf(state.graph, name)].some((lane) => admit(state, lane).room > 0)
  );
}

/** Whether a client on another site is at work, or about to be. It needs the service, and will end without this agent. */
function servesOtherSite(agent: Agent): boolean {
  const isAtWork = ({ instances, index }: Place): boolean =>
    (isLive(instances.status(index)) || instances.status(index) === Status.Ready) &&
    instances.laneOf(index).request.site !== agent.site.name;
  return attemptsOn(agent).some(
    (each) => each.place && isService(each) && [...lastClientsOf(each.place)].some(isAtWork),
  );
}

/** Why an agent with a service must go now; null if it need not. */
function reasonToEnd(step: Step, agent: Agent): string | null {
  // A pilot to which no work can be sent would leave after its `idle`, but for its services.
  const idleMs = [...agent.running].every(isService) ? agent.pilot?.job.order.kind.idleMs : undefined;
  const failure = idleMs === undefined ? null : failureToSend(step, agent, idleMs);
  if (failure !== null) return `no work can be sent to it: ${failure}`;
  // What became of the tasks of a damaged one is known only once it has gone.
  return agent.draining !== null && (agent.isDamaged || keepsWorkOut(step, agent)) ? agent.draining : null;
}

/** Ends an agent that a service would hold for ever. The service is interrupted, and starts again elsewhere. */
export function moveServices(step: Step): void {
  for (const agent of step.state.graph.services.length > 0 ? step.state.agents.values() : []) {
    const reason = attemptsOn(agent).some(isService) ? reasonToEnd(step, agent) : null;
    if (reason === null || servesOtherSite(agent)) continue;
    const detail = `a service kept its agent from leaving, though ${reason}`;
    if (agent.pilot) endJob(step, agent.pilot.job, { outcome: "cancelled", detail });
    else revoke(step, agent, { outcome: "preempted", detail });
  }
}
