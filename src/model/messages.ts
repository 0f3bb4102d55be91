import type { AgentId, AttemptId } from "./ids.ts";
import type { NodeShape, Site } from "./plan.ts";
import type { Usage } from "./usage.ts";
import type { Result, Work } from "./work.ts";

/** The controller writes these into an agent's folder before anything else but the lease. */
export interface AgentSettings {
  id: AgentId;
  site: Site;
  /** The time limit of the pilot that it runs in; null outside a pilot. */
  timeMs: number | null;
  /** It leaves after this long with no task. */
  idleMs: number;
  /** Where the site's `setup` runs; by default, where the agent was started. */
  workflowDir?: string;
}

/** From controller to agent. A new controller sends its orders again, so each must be harmless when repeated. */
export type Order =
  /** An attempt that the agent has heard of before, in any order, is passed over. */
  | { type: "run"; work: Work }
  /** Ends those that run (`ended` follows) and gives back the others, also ones that it never got (`returned`). */
  | { type: "cancel"; attempts: AttemptId[] }
  /** Gives back those that have not started. */
  | { type: "recall"; attempts: AttemptId[] }
  /** Starts its idle time anew. */
  | { type: "stay" }
  /** Gives back what has not started, lets the rest end, and leaves. */
  | { type: "leave" };

export interface NodeInfo extends NodeShape {
  host: string;
}

/** The stretch of a packed log, in the agent's folder, that holds an attempt's output. */
export interface LogPlace {
  file: string;
  from: number;
  /** Known once the attempt has ended. */
  to?: number;
}

/** What an attempt holds on one node. GPUs are named as the task sees them. */
export interface Holding {
  host: string;
  cores: number[];
  gpus: string[];
}

/** From agent to controller. `at` is the agent's wall clock, and is only ever shown. */
export type Report =
  | { type: "joined"; at: number; nodes: NodeInfo[]; timeLeftMs: number | null }
  | { type: "started"; at: number; attempt: AttemptId; holds: Holding[]; log: LogPlace }
  /** Outcome `preempted` if the allocation was taken or ran out, `lost` if a node was, `cancelled` after that order. */
  | { type: "ended"; at: number; attempt: AttemptId; result: Result; logTo?: number; usage?: Usage }
  /** Never started, and never will here. */
  | { type: "returned"; attempts: AttemptId[] }
  /** It starts nothing more. `badHost` is a node that stopped answering. */
  | { type: "draining"; reason: string; badHost?: string }
  /** Comes before the first report whose time has that jump in it. */
  | { type: "clock-jumped"; byMs: number }
  /** The last report: nothing of its tasks still runs. `failure` says why it could not start, with the evidence. */
  | { type: "left"; at: number; reason: string; failure?: string };
