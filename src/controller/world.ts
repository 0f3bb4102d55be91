import type { State } from "../engine/index.ts";
import type { TriesOf } from "../history/replay.ts";
import type { Hosts, SiteHost } from "../hosts/site-host.ts";
import type { Examination } from "../jobs/examine.ts";
import type { Assignment } from "../model/assignment.ts";
import type { HookBatch } from "../model/hooks.ts";
import type { AgentId, InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import type { Axis } from "../model/plan.ts";
import type { Examined } from "../model/work.ts";
import type { Clock, Environment, Files, Processes, ProcessId } from "../model/world.ts";

/** An agent that was started on this machine. */
export interface Launch {
  /** Asked while its lease is untaken: why it will never take it, or null if it may yet. */
  failure(): Promise<string | null>;
}

/** Everything outside the controller. The simulation has its own. */
export interface World {
  /** Holds the run folder. */
  files: Files;
  clock: Clock;
  processes: Processes;
  hosts: Hosts;
  user: string;
  environment: Environment;
  /** As `uname -sm` prints it. */
  platform: string;
  /** The path of the Node that runs us. */
  node: string;
  /** Puts the agent's files into the run folder, or mends them there. Returns their stem (`jobs/kept-agent.ts`). */
  keepAgent(layout: Layout): Promise<string>;
  /** Starts an agent on this machine, to outlive us. */
  launchAgent(layout: Layout, id: AgentId): Promise<Launch | undefined>;
  /** Ends a revoked agent on this machine, and all that it started. */
  sweepAgent(id: AgentId, holder: ProcessId | null): Promise<void>;
  /** A shortcut, which may never fire. Returns a function that ends the watch. */
  watch(path: string, onChange: () => void): () => void;
  /** Reads the globs, lists and table of a task. */
  readAxes(axes: Axis[], dir: string): Promise<Axis[]>;
  /** Called before work with files is sent. */
  noteInputs(assignment: Assignment): Promise<void>;
  /** Called before a controller leaves: new fingerprints for the instances whose inputs changed as they were sent. */
  doubtInputs(): Promise<[InstanceId, string][]>;
  examine(examination: Examination, siteHost: SiteHost): Promise<Examined>;
  /** Leaves the results where they outlive the run. */
  keepResults(layout: Layout, state: State, triesOf: TriesOf): Promise<void>;
  /** Returns once they no longer need this process. */
  startHooks(batch: HookBatch): Promise<{ ended: Promise<unknown> }>;
}
