import type { Assignment, Checklist, LogSource } from "../../model/assignment.ts";
import type { Emissions, EmitsCursor } from "../../model/emits.ts";
import type { AgentOpened, Intervention, JobRef, Submitting } from "../../model/events.ts";
import type { HookOutcome } from "../../model/hooks.ts";
import type { AgentId, AttemptId, InstanceId, JobId, Token } from "../../model/ids.ts";
import type { AgentSettings, Order, Report } from "../../model/messages.ts";
import type { Axis, Site } from "../../model/plan.ts";
import type { Evidence, Sealing } from "../../model/records.ts";
import type { Cluster, Listing, NodeListing, NodeQuery, Sighting, SubmitReply } from "../../model/sightings.ts";
import type { Examined, FileFaults } from "../../model/work.ts";

/** What the engine wants done. Each is answered by the observation of the same type, where there is one. */
export type Action =
  /** `assignment` is null for a pilot. */
  | { type: "submit"; intent: Submitting; assignment: Assignment | null }
  | { type: "read-axes"; task: string; axes: Axis[]; dir: string; nodes: NodeQuery | null }
  | { type: "list-nodes"; key: string; query: NodeQuery }
  | {
      type: "check";
      attempt: AttemptId;
      instance: InstanceId;
      exitCode: number;
      site: Site;
      log: LogSource | null;
      checklist: Checklist;
      workflowDir: string;
    }
  /** One call of a `wait_for`, on the site's login host. */
  | { type: "poll"; instance: InstanceId; site: Site; assignment: Assignment; timeoutMs: number }
  | { type: "read-emits"; site: Site; attempts: { attempt: AttemptId; from: EmitsCursor; isOver: boolean }[] }
  | { type: "prune-emits"; site: Site; attempt: AttemptId }
  | { type: "hook"; id: string }
  | { type: "prune-hook"; id: string }
  /** Touches the files that the run still needs: here, or in the folders of an SSH site. */
  | { type: "refresh"; site: Site | null; tokens: Token[]; agents: AgentId[] }
  | { type: "list"; cluster: Cluster }
  /** By id, fresh from a listing; or by job name, which carries the token. */
  | { type: "kill"; cluster: Cluster; jobs: { id: JobId; name: string | null }[]; names: string[] }
  /** Looks at the names in the claim folders, which is cheap. */
  | { type: "scan"; cluster: Cluster; tokens: Token[] }
  /** Asks accounting about `history`, and after that reads the jobs' own records, sealing those that say so. */
  | { type: "inspect"; cluster: Cluster; jobs: (JobRef & { seal: Sealing })[]; history: HistoryQuery | null }
  | { type: "prune"; site: Site; token: Token }
  | { type: "open-agent"; intent: AgentOpened; settings: AgentSettings }
  | { type: "order"; agent: AgentId; site: Site; orders: Instruction[] }
  /** With `revoke`, first takes the agent's lease: if it still has this name, or for `true` in any case. */
  | { type: "read-agent"; agent: AgentId; site: Site; offset: number; revoke: string | boolean; skipsDamage: boolean };

/** An order whose work has yet to be fitted to its site. */
export type Instruction = Exclude<Order, { type: "run" }> | { type: "run"; assignment: Assignment };

export interface HistoryQuery {
  ids: JobId[];
  /** How far back to look. */
  ageMs: number;
}

export interface Scanned extends JobRef {
  start: number;
  ended: boolean;
}

export interface AgentNews {
  reports: Report[];
  offset: number;
  /** Whether there may be more reports to read at once. */
  more: boolean;
  /** The reading has met a bad line, or has ended before what the agent says that it wrote. */
  damaged: boolean;
  /** Why it cannot write, as a code such as `ENOSPC`. */
  fault: string | null;
  /** The name of its lease file, which changes as long as it lives; empty if there is none. */
  lease: string;
  /** No agent has ever taken the lease. */
  untaken: boolean;
  /** One has, for certain. Neither holds for a lease that we have revoked and that nobody held. */
  wasTaken: boolean;
  /** Its process is known to be gone. */
  dead: boolean;
  /** `swept`: revoked, and its processes have been ended too. */
  revoked: "no" | "yes" | "swept";
  /** The end of its stderr, once it is revoked. */
  stderr: string;
}

export type Observation =
  | { type: "submit"; token: Token; reply: SubmitReply }
  | { type: "list"; cluster: string; listing: Listing }
  | { type: "kill"; cluster: string; failure: string | null }
  | { type: "scan"; cluster: string; jobs: Scanned[] }
  /** Jobs whose files could not be read are left out, and `failures` says why. */
  | {
      type: "inspect";
      cluster: string;
      jobs: (JobRef & { evidence: Evidence })[];
      history: Sighting[] | null;
      failures: [Token, string][];
    }
  | { type: "open-agent"; agent: AgentId; failure: string | null; final: boolean }
  /** `unprepared`: an SSH host answered, but what the work needs could not be put there. */
  | { type: "order"; agent: AgentId; failure: string | null; unprepared: boolean; faults: FileFaults }
  | { type: "read-agent"; agent: AgentId; news: AgentNews | null; failure: string | null }
  /** With `silentSite`, its scheduler gave no answer, which is no news of its nodes. */
  | { type: "read-axes"; task: string; asked: Axis[]; axes: Axis[] | null; failure: string | null; silentSite?: Site }
  | { type: "list-nodes"; key: string; listing: NodeListing }
  /** If `checked` is null the check could not be made, and `failure` says why; `unreadable` if the output lacks its end. */
  | {
      type: "check";
      attempt: AttemptId;
      checked: Examined | null;
      failure: string | null;
      unreadable: boolean;
    }
  /** `output` ends with how the command ended. If the host was `away`, that says nothing of what is waited for. */
  | { type: "poll"; instance: InstanceId; outcome: "passed" | "failed" | "away"; output: string }
  | {
      type: "read-emits";
      attempts: { attempt: AttemptId; isOver: boolean; read: Emissions | null; failure: string | null }[];
    }
  | { type: "hook"; id: string; outcome: HookOutcome }
  | { type: "wake-up"; agent: AgentId }
  | { type: "intervention"; id: string; intervention: Intervention };

/** Whether an action may change anything. One that does waits until the events before it are safe on disk. */
export function hasEffect(action: Action): boolean {
  if (action.type === "inspect") return action.jobs.some((job) => job.seal);
  if (action.type === "read-agent") return action.revoke !== false;
  return !["list", "scan", "read-axes", "list-nodes", "check", "refresh", "poll", "read-emits"].includes(action.type);
}

/** Whether an action only ends work, and so is still right when nothing can be saved. */
export function onlyEndsWork(action: Action): boolean {
  if (action.type === "order") return action.orders.every((order) => order.type !== "run");
  return action.type === "kill" || action.type === "inspect" || action.type === "read-agent";
}
