import type { LivePhase } from "./events.ts";
import type { JobId, Token } from "./ids.ts";
import type { Site } from "./plan.ts";
import type { FileFaults } from "./work.ts";

/** One scheduler's queue, which a single listing covers. Several sites may share it. */
export interface Cluster {
  key: string;
  site: Site;
  name: string | null;
}

export function clusterOf(site: Site, name: string | null): Cluster {
  // A site's `env` or `scheduler_setup` can point the scheduler's commands at another cluster.
  const { scheduler, dialect, ssh, env, schedulerSetup } = site;
  const parts = [scheduler, dialect, name, ssh && JSON.stringify(ssh), env.length > 0 && JSON.stringify(env)];
  return { key: [...parts, schedulerSetup].filter(Boolean).join(" "), site, name };
}

/** The ways of ending that a scheduler can name. */
export type JobEnd = "completed" | "failed" | "timeout" | "memory" | "preempted" | "node-failure" | "cancelled";

/** What a scheduler says about one job. A state that is not known to be final is alive, with the phase `other`. */
export interface Sighting {
  token: Token;
  index: number;
  id: JobId;
  phase: LivePhase | JobEnd;
  /** The scheduler's own words for the state and its reason. */
  reason: string;
  /** Queued, and will never start. */
  hopeless?: boolean;
  exitCode?: number;
  /** Said to be cancelled, by a scheduler that says the same of a job that it killed at its time limit. */
  mayBeTimeout?: boolean;
  /** From accounting: how many starts it knows of. Fewer than there were means that it lags. */
  starts?: number;
}

export function isAlive(sighting: Sighting): sighting is Sighting & { phase: LivePhase } {
  return sighting.phase === "queued" || sighting.phase === "running" || sighting.phase === "other";
}

/** "Could not tell" is a value, and never an empty list. */
export type Listing = { sightings: Sighting[]; failure?: undefined } | { failure: string; sightings?: undefined };

export type Refusal =
  /** It will never be accepted. */
  | "permanent"
  /** A cap on the number of jobs. */
  | "full"
  | "array too large"
  /** The files of some members cannot be sent. The others can go without them. */
  | "files"
  /** The scheduler was not reached. */
  | "unreachable"
  /** The job may exist: the reply was lost. */
  | "unanswered"
  /** The job may exist: the reply was not understood. */
  | "unrecognised";

export type SubmitReply =
  | {
      refusal?: undefined;
      jobs: JobId[];
      cluster: string | null;
    } /** `unsent`: it failed before the scheduler's command was run. */
  | { refusal: Refusal; message: string; unsent?: true; faults?: FileFaults };

export interface NodeState {
  name: string;
  /** Why it takes no jobs, in the scheduler's words; null if it is up, however busy. */
  down: string | null;
}

/** With `isFinal`, asking again will not help. */
export type NodeListing =
  { nodes: NodeState[]; failure?: undefined } | { failure: string; isFinal?: boolean; nodes?: undefined };

/** Whose nodes to list. The directives may name another cluster, or a reservation. */
export interface NodeQuery {
  site: Site;
  queue: string | null;
  directives: string[];
}
