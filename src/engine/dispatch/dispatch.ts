import { refuse, refuseInstances } from "../attempts/ending.ts";
import { announceStall } from "../attempts/hooks.ts";
import type { Step } from "../core/step.ts";
import { hasNothingToDo } from "../graph/run-outcome.ts";
import { Status } from "../graph/status.ts";
import { wayOf } from "./admit.ts";
import { takeUpDue } from "./due.ts";
import { expire } from "./expiry.ts";
import { grow, isReading } from "./growth.ts";
import { dispatchLocally } from "./local.ts";
import { moveServices } from "./move-services.ts";
import { dispatchToPilots } from "./pilots.ts";
import { submitTasks } from "./plain-jobs.ts";
import { tendPolls } from "./polls.ts";
import { refreshIfDue } from "./refresh.ts";
import { awaitsClients, tendServices } from "./services.ts";
import { releaseDue, stopStragglers } from "./timers.ts";

/** Starts whatever may start. */
export function dispatch(step: Step): void {
  const { state } = step;
  refreshIfDue(step);
  takeUpDue(step);
  grow(step);
  while (expire(step)) grow(step);
  releaseDue(step);
  tendPolls(step);
  tendServices(step);
  stopStragglers(step);
  for (const [name, lanes] of state.graph.lanes) {
    for (const lane of state.site(name) ? [] : lanes)
      refuse(step, lane, lane.fault ?? `the workflow does not use a site "${name}"`);
  }
  for (const site of state.plan.sites) {
    if (wayOf(site) === "agent") dispatchLocally(step, site);
    else if (wayOf(site) === "pilot" && site.node) dispatchToPilots(step, site, site.node);
    else submitTasks(step, site);
  }
  // A refusal just now may have ended a service's last client.
  tendServices(step);
  moveServices(step);
  announceStall(step);
  // Checks before the run should have made this impossible; but a wait that cannot end must not go on in silence.
  const blocked = state.graph.count(Status.Blocked);
  const isStill = step.wakeAt > step.now.monotonic && !isReading(step);
  const isAllBlocked = blocked > 0 && blocked + state.graph.count(Status.Standby) === state.graph.toDo;
  if (isAllBlocked && isStill && !hasNothingToDo(state.graph) && !awaitsClients(step)) {
    refuseInstances(step, [...state.graph.having(Status.Blocked)].slice(0, 1), "what it waits for can never start");
  }
}
