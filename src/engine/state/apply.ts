import { UnusableRun } from "../../model/errors.ts";
import type { Entry, Event } from "../../model/events.ts";
import { Flag } from "../graph/status.ts";
import { applyToAgents } from "./apply-agents.ts";
import { applyToAttempts, detach } from "./apply-attempts.ts";
import { applyPolled, applyToInstances, applyToPlan, cancelAll, setTargets } from "./apply-instances.ts";
import { applyToJobs } from "./apply-jobs.ts";
import { applyToResults } from "./apply-results.ts";
import { type State, troubleKey } from "./state.ts";

/** The events that show when a controller last knew how the work stood. */
const NEWS = new Set<Event["type"]>([
  "created",
  "stopped",
  "submitted",
  "job-seen",
  "job-started",
  "agent-read",
  "settled",
  "recovered",
]);

// Damage may take the end of a cancel, or the note that an ended run went on. What follows then shows it.
const NEVER_AFTER_THE_END: Event["type"][] = ["submitting", "agent-opened", "assigned"];
const NEVER_IN_A_CANCEL: Event["type"][] = ["resumed", "reset", "planned", "added", "triggered", "marked", "discarded"];

/**
 * Folds one event into the state; `at` is the wall time of its entry. It makes no decision: an event about
 * something unknown is passed over, so that what is left of a damaged journal can still be read.
 */
export function apply(state: State, event: Event, at: number): void {
  if (state.cancelling && NEVER_IN_A_CANCEL.includes(event.type)) state.cancelling = null;
  if (state.end && NEVER_AFTER_THE_END.includes(event.type)) state.end = null;
  state.updatedAt = at;
  if (NEWS.has(event.type)) state.heardAt = at;
  switch (event.type) {
    case "created":
      state.runId = event.run;
      state.createdAt = at;
      break;
    case "copied":
      state.runId = event.run;
      break;
    case "controller":
      state.dir = event.dir;
      state.format = event.format ?? 1;
      setTargets(state, [], at);
      break;
    case "targeted":
      state.targetsEnd = null;
      state.lastTargets = event.targets;
      setTargets(state, event.targets, at);
      break;
    case "targets-ended":
      state.targetsEnd = event.end;
      setTargets(state, [], at);
      break;
    case "stopped":
      setTargets(state, [], at);
      break;
    case "stalled":
      state.stalled = event.reason;
      break;
    case "clock-jumped":
    case "environment-lost":
      break;
    case "planned":
    case "added":
    case "extended":
    case "backfilled":
      applyToPlan(state, event, at);
      break;
    case "fingerprinted":
    case "programs-seen":
    case "discarded":
    case "stale":
    case "judged":
      applyToResults(state, event, at);
      break;
    case "resumed":
      state.end = null;
      state.falseStarts.clear();
      for (const each of [...state.hooks.values(), ...state.hookFailures.values()]) each.isOld = true;
      break;
    case "cancelling":
      cancelAll(state, event.end, at);
      break;
    case "ended":
      if (state.end === null) state.endedAt = at;
      state.end = event.end;
      state.cancelling = null;
      state.stalled = null;
      state.troubles.clear();
      setTargets(state, [], at);
      break;
    case "intervened":
      state.interventions.set(event.id, { count: event.count, refusal: event.refusal });
      break;
    case "repaired":
      for (const place of event.damage) state.repaired.add(place);
      for (const id of event.overtaken) detach(state, id, at);
      if (event.nextAttempt > state.nextAttempt) state.nextAttempt = event.nextAttempt;
      break;
    case "trouble": {
      const key = troubleKey(event.trouble);
      const earlier = state.troubles.get(key);
      state.troubles.set(key, {
        ...event.trouble,
        since: earlier?.since ?? at,
        heardAt: earlier?.heardAt ?? event.heardAt,
      });
      break;
    }
    case "recovered":
      state.troubles.delete(troubleKey(event));
      break;
    case "hook-due":
      state.hooks.set(event.id, { command: event.command, hook: event.hook, at, isOld: false });
      break;
    case "hook-done":
      hookDone(state, event, at);
      break;
    case "reset":
    case "due":
    case "dropped":
    case "refused":
    case "held":
    case "triggered":
    case "marked":
    case "called":
      applyToInstances(state, event, at);
      break;
    case "expired":
      for (const place of state.graph.places(event.instances)) state.graph.flag(place, Flag.Expired, 0, at);
      break;
    case "polled":
      applyPolled(state, event, at);
      break;
    case "emitted":
    case "assigned":
    case "started":
    case "checking":
    case "ending":
    case "withdrawn":
    case "settled":
      applyToAttempts(state, event, at);
      break;
    case "submitting":
    case "submitted":
    case "job-seen":
    case "job-started":
    case "pilot-ending":
    case "job-ended":
    case "closed":
    case "swept":
      applyToJobs(state, event, at);
      break;
    case "agent-opened":
    case "agent-joined":
    case "agent-read":
    case "agent-draining":
    case "agent-closed":
    case "false-start":
      applyToAgents(state, event, at);
      break;
    default:
      refuseUnknown(event);
  }
}

/** To pass over it could run again what it says has run. */
function refuseUnknown(event: never): never {
  const { type } = event as Event;
  throw new UnusableRun(
    `the journal has an event that this drover does not know ("${type}"); use the version that wrote it, or a later one`,
  );
}

function hookDone(
  { hooks, hookFailures }: State,
  { id, name, failure }: Event & { type: "hook-done" },
  at: number,
): void {
  const due = hooks.get(id);
  hooks.delete(id);
  if (!due?.isOld && hookFailures.get(name)?.isOld) hookFailures.delete(name);
  if (failure === null) return;
  const { count = 0, isOld = true } = hookFailures.get(name) ?? {};
  // One from before this `drover run` may have ended long before it was seen to.
  const when = due?.isOld ? { at: due.at, isOld } : { at, isOld: false };
  hookFailures.set(name, { count: count + 1, last: failure, ...when });
}

export function applyEntry(state: State, { at, events }: Entry): void {
  for (const event of events) apply(state, event, at);
}
