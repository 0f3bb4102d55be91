import type { AttemptId } from "../model/ids.ts";
import type { AgentSettings, LogPlace, NodeInfo } from "../model/messages.ts";
import type { Usage } from "../model/usage.ts";
import type { Member, Result, Slot, Work } from "../model/work.ts";
import type { Clock, Files, ProcessId } from "../model/world.ts";

/** The leader's only way to the outside. The simulation supplies its own. */
export interface AgentWorld {
  files: Files;
  clock: Clock;
  self: ProcessId;
  /** Rejects, with the evidence as its message, if they cannot all be made ready. */
  openNodes(settings: AgentSettings, hear: (event: NodeEvent) => void): Promise<Nodes>;
  /** Registers the one listener for signals to end, which are named without `SIG`. */
  onTermination(listener: (signal: string) => void): void;
  /** Tells of changed files in a folder; false if it cannot. */
  watch?(dir: string, changed: (name: string) => void): boolean;
  /** For faults that cannot go into a report. */
  complain(message: string): void;
}

export interface NodeDescription {
  info: NodeInfo;
  /** As tasks see them. */
  gpuNames: string[];
}

/**
 * The nodes of an allocation, or this machine, as the leader sees them. Nodes are numbered by their place in `all`.
 * No call fails or waits; what comes of it is told as a `NodeEvent`.
 */
export interface Nodes {
  readonly all: NodeDescription[];
  /** What the scheduler said just now, in an allocation that is no pilot; otherwise null. */
  readonly timeLeftMs: number | null;
  /** `started` and `ended` follow, the second never from within this call. The node enforces the task's `time`. */
  start(work: Work, member: Member, slots: Slot[]): void;
  /** Sends a checkpoint signal, named without `SIG`. */
  warn(attempt: AttemptId, signal: string): void;
  /** TERM, and KILL a few seconds later. */
  stop(attempt: AttemptId): void;
  /** `pong` follows, if the node is well. */
  ping(node: number, serial: number): void;
  /** Gives a node up, with the attempts whose first rank is on it. Nothing more is heard of either. */
  drop(node: number): void;
  /** Kills whatever is left, and returns when it is gone. */
  close(): Promise<void>;
}

export type NodeEvent =
  | { type: "started"; attempt: AttemptId; log: LogPlace }
  /** `nodeFault`: it could not be started, for a reason that lies with the node. */
  | { type: "ended"; attempt: AttemptId; result: Result; logTo?: number; usage?: Usage; nodeFault?: boolean }
  /** The node's log cannot be written, for the reason that this code gives; with null, it can be again. */
  | { type: "stuck"; node: number; fault: string | null }
  | { type: "pong"; node: number; serial: number }
  /** The node's agent got a signal to end. It still obeys. */
  | { type: "terminated"; node: number; signal: string }
  | { type: "lost"; node: number; reason: string };
