// The door for those who show a run: a state to fold the journal into, and questions to ask of it. Nothing here decides.

export { assignmentOf, pathsOf, upstreamEntryOf } from "./attempts/assignments.ts";
export { LOCAL_START_MS } from "./core/limits.ts";
export { admit, type Wait } from "./dispatch/admit.ts";
export { notAfterOf, notBeforeOf } from "./graph/clock-times.ts";
export { awaitedWriter, type Edge, edgesOf, edgesWith, isSkippedItself, truthOf } from "./graph/edge.ts";
export { Graph, type Place } from "./graph/graph.ts";
export type { Instances } from "./graph/instances.ts";
export type { Lane } from "./graph/lane.ts";
export { AllInstances, checkTargets, type Match } from "./graph/past.ts";
export { valuesIn } from "./graph/retired.ts";
export { culprits, isCulprit } from "./graph/run-outcome.ts";
export { matcher, select, sizeOf } from "./graph/selection.ts";
export { countsOf, Flag, isLive, isSettled, STATUS_COUNT, Status, stateOf, UNFINISHED } from "./graph/status.ts";
export { mayNameLater } from "./graph/wanted.ts";
export { apply } from "./state/apply.ts";
export { retryDelayOf } from "./state/apply-attempts.ts";
export { restore, save } from "./state/snapshot.ts";
export {
  type Agent,
  type Attempt,
  agentOf,
  attemptOf,
  type Job,
  jobOf,
  type PilotJob,
  State,
  textOf,
  troubleKey,
} from "./state/state.ts";
