import type { HookEvent } from "./hooks.ts";
import type { AgentId, AttemptId, InstanceId, JobId, Token } from "./ids.ts";
import type { Holding, LogPlace, NodeInfo } from "./messages.ts";
import type { Pairs, PilotKind, Plan, Site, Task } from "./plan.ts";
import type { Request } from "./request.ts";
import type { Extents } from "./space.ts";
import type { Usage } from "./usage.ts";
import type { Result } from "./work.ts";
import type { ProcessId } from "./world.ts";

/** Instances of the current plan, as runs of consecutive numbers within each task. */
export type Selection = { task: string; runs: [first: number, count: number][] }[];

/** The flags of `drover run` that a run remembers. */
export interface Choices {
  set: Pairs;
  site: string | null;
  /** `-j`, which holds only until the next `drover run`. */
  cores?: number;
}

/** New attempts, numbered from `first`. */
export interface Batch {
  request: Request;
  first: AttemptId;
  instances: InstanceId[];
}

export interface PilotOrder {
  /** Its position among the site's `pilots`. */
  position: number;
  kind: PilotKind;
  /** Nodes to stay away from. */
  avoid: string[];
}

export interface JobRef {
  token: Token;
  /** The member of the array, from 0. */
  index: number;
}

export type LivePhase = "queued" | "running" | "other";
export type RunEnd = "succeeded" | "failed" | "cancelled";
/** What becomes of an instance when its attempt ends. A retry spends `retries`, a restart `interruptions`. */
export type Next = "succeeded" | "failed" | "cancelled" | "skipped" | "retry" | "restart";

/** Something that keeps a site from working for now. */
export interface Trouble {
  site: string;
  kind: "listing" | "submit" | "kill" | "agent" | "files" | "nodes";
  /** Whose files, so that one's success does not clear another's failure. */
  about?:
    | [what: "orders" | "reports" | "writes", AgentId]
    | [what: "records", Token]
    | [what: "check", AttemptId]
    | [what: "emits", AttemptId];
  message: string;
}

/** What the user has said is to become of the results that a change reaches. */
export type OnChange = "rerun" | "keep";

/** Why a result that is kept may not be what a fresh run would give. */
export interface Stale {
  why: string;
  /** Nobody has decided to keep it. `drover run` takes it up as an `edit`, or as what has to `follow` one. */
  due?: "edit" | "follow";
  /** For an attempt whose start has yet to be heard of: it is not stale if that was after this time. */
  unlessStartedAfter?: number;
}

/** What changed checks make of an attempt's kept output. */
export interface Verdict {
  instance: InstanceId;
  attempt: AttemptId;
  result: Result;
  /** Its metrics are no longer the numbers that they were. */
  hasOtherMetrics?: true;
}

/** A file beside the workflow that tasks start. */
export interface Program {
  /** From the workflow's folder. */
  path: string;
  fingerprint: string;
  /** If it has changed: those that start it. */
  tasks: string[];
}

/** What a look at the user's files has found. */
export interface Findings {
  /** The late globs and lists that have gained values. */
  lists: Extents["read"];
  /** The instances whose inputs have changed. */
  inputs: InstanceId[];
  /** The live ones whose inputs have been written since they were sent. */
  overtaken: InstanceId[];
  fingerprints: [instance: InstanceId, fingerprint: string][];
  /** Those that are new or have changed. A change bears on its tasks, `except` for what has started since `changedAt`. */
  programs: (Program & { except: InstanceId[]; changedAt: number })[];
  /** With the number of the result that was judged. The verdict is null if the output is gone. */
  verdicts: [instance: InstanceId, number: number, verdict: Verdict | null][];
  /** The instances whose outputs are gone, and needed. */
  remake: InstanceId[];
}

/** A workflow that has been read anew. The engine works out which results it reaches. */
export interface Revision {
  plan: Plan;
  choices: Choices;
  onChange?: OnChange;
  findings?: Findings;
  /** What has failed or was cancelled is not tried again. */
  keepsFailures?: boolean;
}

/** How far `rerun` goes: to what follows but for offsets, through those too, or no further. */
export type Reach = "follow" | "onward" | "only";

export type Intervention =
  /** With no targets, the first four are about the whole run. */
  | { type: "cancel"; targets: string[] }
  | { type: "retry"; targets: string[]; all?: boolean; remake?: InstanceId[] }
  | { type: "hold"; targets: string[] }
  | { type: "release"; targets: string[] }
  | { type: "trigger"; targets: string[] }
  | { type: "mark"; targets: string[]; as: "succeeded" | "failed"; inTurn?: boolean }
  /** With `stale`, only those of the targets that are. */
  | { type: "rerun"; targets: string[]; reach: Reach; stale?: boolean; remake?: InstanceId[] }
  | { type: "accept"; targets: string[] }
  | { type: "reload"; revision: Revision }
  | { type: "add"; tasks: Task[]; sites: Site[] }
  /** No more tasks will be added. */
  | { type: "close" }
  | { type: "stop" };

/** A target that names one value of an open range, which is still to come. */
export type Ahead = [target: string, name: string, ordinal: number];

/** How an attempt's processes ended. */
export interface Exit {
  at?: number;
  logTo?: number;
  usage?: Usage;
  detail?: string;
  /** If it is not 0. */
  exitCode?: number;
  failure?: Result;
}

export interface Submitting {
  type: "submitting";
  token: Token;
  name: string;
  site: Site;
  /** The scheduler's name for the cluster, where that is not the default one. */
  cluster: string | null;
  load: { batch: Batch; pilot?: undefined } | { pilot: PilotOrder; batch?: undefined };
}

export interface AgentOpened {
  type: "agent-opened";
  agent: AgentId;
  site: Site;
  pilot: { token: Token; start: number } | null;
}

/** Everything that the journal records. `docs/run-folder.md` explains each. */
export type Event =
  | { type: "created"; run: string }
  /** The folder is a copy, and goes on under an id of its own. */
  | { type: "copied"; run: string }
  | { type: "controller"; epoch: number; process: ProcessId; dir: string; format?: number }
  /** Format 1 has no `extents`, and names the tasks (`rerun`) and instances (`stale`) that run again. */
  | { type: "planned"; plan: Plan; choices: Choices; extents?: Extents; rerun?: string[]; stale?: InstanceId[] }
  | { type: "added"; tasks: Task[]; sites: Site[] }
  | {
      type: "extended";
      window?: Extents["windows"][number];
      passes?: Extents["passes"][number];
      read?: Extents["read"][number];
      early?: Extents["early"][number];
      /** A task whose files count as unread again. */
      unread?: string;
      /** A task whose files are no longer to be read again. */
      reread?: string;
    }
  | { type: "fingerprinted"; fingerprints: Findings["fingerprints"] }
  | { type: "programs-seen"; programs: Program[] }
  /** Until this controller leaves, only these and what they need may start. */
  | { type: "targeted"; targets: string[] }
  | { type: "targets-ended"; end: RunEnd }
  | { type: "resumed" }
  /** Only a person can move the run on; with null, that is so no longer. */
  | { type: "stalled"; reason: string | null }
  | { type: "stopped" }
  | { type: "cancelling"; end: "cancelled" | "failed" }
  | { type: "ended"; end: RunEnd }
  | {
      type: "intervened";
      id: string;
      intervention: { type: string; targets: string[] };
      count: number;
      refusal?: string;
    }
  /** `overtaken` attempts had ended, in the part of the journal that was lost. */
  | { type: "repaired"; damage: string[]; overtaken: AttemptId[]; nextAttempt: AttemptId }
  /** Both copies of the run's environment were unreadable, and that of this controller has taken their place. */
  | { type: "environment-lost" }
  | { type: "trouble"; trouble: Trouble; heardAt: number | null }
  /** `moot`: nothing has been seen to work, but nothing needs it any more. */
  | ({ type: "recovered"; moot?: true } & Omit<Trouble, "message">)
  | { type: "hook-due"; id: string; command: string; hook: HookEvent }
  | { type: "hook-done"; id: string; name: HookEvent["event"]; failure: string | null }
  // Instances
  | { type: "reset"; instances: Selection }
  /** Their results no longer count, and their live attempts end. */
  | { type: "discarded"; instances: Selection; why: string; isRemake?: true; isAsked?: true }
  /** With null, the user has accepted them as they are. */
  | { type: "stale"; instances: Selection; stale: Stale | null }
  /** They joined the plan after their cycle had left the window, and are needed after all. */
  | { type: "backfilled"; instances: Selection }
  | { type: "judged"; verdicts: Verdict[] }
  | { type: "due"; instances: Selection }
  | { type: "dropped"; instances: Selection }
  | { type: "refused"; instances: Selection; site: string; result: Result }
  | { type: "held"; instances: Selection; held: boolean; all: boolean; targets?: string[] }
  | { type: "triggered"; instances: Selection }
  /** `ahead` names instances of an open range that have yet to come, each with the ordinal of its value. */
  | { type: "marked"; instances: Selection; as: "succeeded" | "failed"; inTurn?: true; ahead?: Ahead[] }
  /** Their `not_after` has passed. */
  | { type: "expired"; instances: Selection }
  /** What its `wait_for` has printed, or with null, that it has exited 0. */
  | { type: "polled"; instance: InstanceId; output: string | null }
  /** Services that a client is ready for, or that none is left to need. */
  | { type: "called"; instances: Selection; isNeeded: boolean }
  // Attempts
  /** It has exited 0, and has its checks still to pass. With a `failure`, only what it emitted is still to be read. */
  | ({ type: "checking"; attempt: AttemptId } & Exit)
  | { type: "emitted"; attempt: AttemptId; names: string[] }
  | { type: "assigned"; agent: AgentId; batch: Batch }
  | { type: "started"; attempt: AttemptId; at: number; holds: Holding[]; log: LogPlace }
  | { type: "ending"; attempts: AttemptId[]; result: Result }
  | { type: "withdrawn"; attempts: AttemptId[] }
  | {
      type: "settled";
      attempt: AttemptId;
      instance: InstanceId;
      result: Result;
      next: Next;
      at?: number;
      logTo?: number;
      usage?: Usage;
      fingerprint?: string;
      /** By output, if some are globs. */
      matches?: number[];
    }
  // Jobs
  | Submitting
  | { type: "submitted"; token: Token; jobs: JobId[]; cluster: string | null }
  | {
      type: "job-seen";
      token: Token;
      jobs: [index: number, id: JobId][];
      phase: LivePhase;
      reason: string;
      /** Listed as cancelled, and not by us. It is over, unless it is being requeued. */
      cancelled?: true;
    }
  | { type: "job-started"; job: JobRef; start: number }
  | { type: "pilot-ending"; token: Token; result: Result }
  | {
      type: "job-ended";
      job: JobRef;
      id: JobId | null;
      result: Result | null;
      startedAt?: number;
      endedAt?: number;
      /** When each start began, was signalled or last heard of, and had run the site's `setup`, by its node's clock. */
      starts?: ([from: number, to: number, ready?: number] | null)[];
      /** By how much that clock jumped during each start, if it did in any. */
      jumps?: number[];
      /** The first node of its last start. */
      host?: string;
      /** All of them, if it had several. */
      hosts?: string[];
    }
  | { type: "closed"; token: Token }
  | { type: "swept"; cluster: string }
  // Agents
  | AgentOpened
  | { type: "agent-joined"; agent: AgentId; at: number; nodes: NodeInfo[]; timeLeftMs: number | null }
  | { type: "agent-read"; agent: AgentId; offset: number }
  /** `damaged`: some of its reports are lost. */
  | { type: "agent-draining"; agent: AgentId; reason: string; badHost?: string; damaged?: true }
  | { type: "clock-jumped"; agent: AgentId; byMs: number }
  | { type: "agent-closed"; agent: AgentId; reason: string; at?: number }
  /** An agent, or the pilot for one, came to nothing. `position` is the pilot's kind; null on `local`. */
  | { type: "false-start"; site: string; position: number | null; message: string; final: boolean };

/** The events of one step. They are saved together or not at all. */
export interface Entry {
  at: number;
  events: Event[];
}
