import { Layout } from "../../src/model/layout.ts";
import { Nodes } from "../suite.ts";
import type { Agent } from "./agent.ts";
import { Disk } from "./disk.ts";
import { Hooks } from "./hooks.ts";
import type { Kernel } from "./kernel.ts";
import { Machines, type Process } from "./process.ts";
import { type Fate, Tasks } from "./tasks.ts";

/** What all parts of the simulated world share. */
export class Ground {
  readonly layout = new Layout("/work/run");
  /** The run's folder on the far side of SSH. */
  readonly farLayout = new Layout("/far/flow/.drover/simulate");
  readonly hooks = new Hooks(this);
  readonly nodes = new Nodes(this);
  /** Every agent that has been started, in a pilot or not. */
  readonly agents: Agent[] = [];
  /** Each time that a controller kept the run's files from ageing. */
  readonly touches: { process: Process; dir: string; folders: string }[] = [];
  readonly machines: Machines;
  readonly disk: Disk;
  readonly tasks: Tasks;
  /** Whether a user has ever asked for something to be ended. */
  cancelAsked = false;
  /** The tasks that cancels have named, with `*` for the whole run. */
  readonly cancelTargets = new Set<string>();
  /** How many agents were kept from working. Enough of those make drover give a site up. */
  agentFaults = 0;
  /** Until when the host of a site that is reached over SSH is away. */
  awayUntil = 0;
  /** When the journal last lost something that was synced. */
  damagedAt = -1;

  constructor(
    readonly kernel: Kernel,
    fateOf: (instance: string) => Fate,
  ) {
    this.machines = new Machines(kernel);
    this.disk = new Disk(kernel);
    this.tasks = new Tasks(kernel, fateOf);
  }
}
