import { unreachable } from "../model/errors.ts";
import type { Event, Revision } from "../model/events.ts";
import { isOpen } from "../model/space.ts";
import { tendAgent } from "./agents/agents.ts";
import { drain } from "./agents/closing.ts";
import { observeAgent } from "./agents/reports.ts";
import { onChecked, tendChecks } from "./attempts/checks.ts";
import { onEmitsRead, tendEmits } from "./attempts/emits.ts";
import { failFast } from "./attempts/fail-fast.ts";
import { adoptHooks, announceEnd, announceStay, onHook, tendHooks } from "./attempts/hooks.ts";
import { closeOrphans } from "./attempts/settling.ts";
import { observeCluster, tendCluster } from "./batch/clusters.ts";
import { onNodesListed, tendPinnedJobs } from "./batch/pinned.ts";
import { onSubmitted } from "./batch/submits.ts";
import { LONG_AGO, Memory } from "./core/memory.ts";
import type { Observation } from "./core/protocol.ts";
import { type EngineOptions, type Now, Step } from "./core/step.ts";
import { dropMootTroubles } from "./core/troubles.ts";
import { dispatch } from "./dispatch/dispatch.ts";
import { awaitsFiles, onAxesRead } from "./dispatch/growth.ts";
import { tendPilots } from "./dispatch/pilots.ts";
import { onPolled } from "./dispatch/polls.ts";
import { countAsRefreshed } from "./dispatch/refresh.ts";
import type { Graph, Place } from "./graph/graph.ts";
import { culprits, endOfTargets, hasNothingToDo, runEndOf } from "./graph/run-outcome.ts";
import { Status } from "./graph/status.ts";
import type { State } from "./state/state.ts";
import { closeIfIdle } from "./steering/idle.ts";
import { intervene } from "./steering/interventions.ts";
import { revise } from "./steering/revision.ts";

/** What `drover run` brings to a run. */
export interface Start extends Revision {
  /** Used if the run is new. */
  runId: string;
  targets?: string[];
}

/** Every decision of a run. It has no I/O, clock or randomness: observations go in, events and actions come out. */
export class Engine {
  private readonly memory = new Memory();
  /** When the last full step asked to be woken. */
  private wakeAt = LONG_AGO;

  constructor(
    readonly state: State,
    private readonly options: EngineOptions,
  ) {}

  /** The controller should leave, for it was told to stop. */
  get isStopping(): boolean {
    return this.memory.stopping;
  }

  stop(): void {
    this.memory.stopping = true;
  }

  /** No more tasks will be added. */
  close(): void {
    this.memory.closed = true;
  }

  /** The first step of a controller: events that it found for itself, then what the user brought. */
  begin(found: Event[], start: Start | null, now: Now): Step {
    const { state } = this;
    const step = new Step(state, this.memory, this.options, now);
    for (const event of found) step.emit(event);
    if (found.some(({ type }) => type === "controller")) adoptHooks(step);
    if (found.some(({ type }) => type === "repaired")) closeOrphans(step);
    // An unfinished cancel is finished first, and nothing else happens.
    if (start === null || state.cancelling) return step;
    if (state.runId === "") {
      step.emit({ type: "created", run: start.runId });
      countAsRefreshed(step);
    }
    const givesWork = revise(step, start, start.targets ?? []);
    if (givesWork || state.end !== runEndOf(state.graph) || this.options.keepOpen) step.emit({ type: "resumed" });
    else if (state.graph.targets.length > 0) step.emit({ type: "targets-ended", end: endOfTargets(state.graph) });
    return step;
  }

  decide(observations: Observation[], now: Now): Step {
    const step = new Step(this.state, this.memory, this.options, now);
    for (const observation of observations) observe(step, observation);
    if (this.state.end !== null || this.memory.stopping) return step;
    const onlyWakeUps = observations.length > 0 && observations.every(({ type }) => type === "wake-up");
    // A wake-up changes nothing, and the next task of a chain waits for the read that follows it.
    if (onlyWakeUps && !step.reached(this.wakeAt))
      for (const agent of this.state.agents.values()) tendAgent(step, agent);
    else advance(step);
    this.wakeAt = step.wakeAt;
    return step;
  }
}

function observe(step: Step, observation: Observation): void {
  switch (observation.type) {
    case "submit":
      onSubmitted(step, observation);
      break;
    case "list":
    case "kill":
    case "scan":
    case "inspect":
      observeCluster(step, observation);
      break;
    case "open-agent":
    case "order":
    case "read-agent":
    case "wake-up":
      observeAgent(step, observation);
      break;
    case "read-axes":
      onAxesRead(step, observation);
      break;
    case "list-nodes":
      onNodesListed(step, observation);
      break;
    case "check":
      onChecked(step, observation);
      break;
    case "poll":
      onPolled(step, observation);
      break;
    case "read-emits":
      onEmitsRead(step, observation);
      break;
    case "hook":
      onHook(step, observation);
      break;
    case "intervention":
      intervene(step, observation.id, observation.intervention);
      break;
    default:
      unreachable(observation);
  }
}

function advance(step: Step): void {
  const { state, options } = step;
  tendChecks(step);
  tendEmits(step);
  tendHooks(step);
  failFast(step);
  closeIfIdle(step);
  tendPilots(step);
  if (options.dispatch && state.cancelling === null) dispatch(step);
  tendPinnedJobs(step);
  for (const cluster of [...state.clusters.values()]) tendCluster(step, cluster);
  // Only a controller that starts work can tell whether an open range has more.
  const mayGrow = !options.dispatch && state.cancelling === null;
  const expectsMore = state.cancelling === null && (step.isOpen || awaitsFiles(step));
  const done = hasNothingToDo(state.graph) && !expectsMore;
  const failed = done && options.stay && state.cancelling === null ? failuresToMend(state.graph) : [];
  if (options.dispatch && (failed.length > 0 || state.stalled !== null)) announceStay(step, failed);
  for (const agent of state.agents.values()) {
    if (done) drain(step, agent, "the work is done");
    tendAgent(step, agent);
  }
  dropMootTroubles(step);
  if (
    done &&
    failed.length === 0 &&
    (options.dispatch || state.cancelling !== null || state.stalled === null) &&
    !(mayGrow && state.graph.extents.windows.length > 0) &&
    state.attempts.size + state.agents.size + state.clusters.size === 0
  )
    end(step);
}

function failuresToMend(graph: Graph): Place[] {
  if (graph.targets.length === 0) return culprits(graph);
  return endOfTargets(graph) === "failed" ? [...graph.having(Status.Failed)] : [];
}

/** A run whose targets have ended stops, unless that was all of it. */
function end(step: Step): void {
  const { graph, cancelling } = step.state;
  if (graph.targets.length > 0 && cancelling === null) {
    step.emit({ type: "targets-ended", end: endOfTargets(graph) });
    step.memory.stopping = graph.unfinished > 0 || graph.plan.tasks.some(({ each }) => each.some(isOpen));
    if (step.memory.stopping) return;
  }
  step.emit({ type: "ended", end: cancelling ?? runEndOf(step.state.graph) });
  announceEnd(step);
}
