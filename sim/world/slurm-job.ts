import type { AgentId } from "../../src/model/ids.ts";
import type { Layout } from "../../src/model/layout.ts";
import { Agent } from "./agent.ts";
import { LONGEST_LAG_MS } from "./disk.ts";
import type { Fault } from "./faults.ts";
import type { Ground } from "./ground.ts";
import type { Execution } from "./tasks.ts";
import { type Child, Wrapper } from "./wrapper.ts";

const KILL_WAIT_MS = 5000;
const LIVE = new Set(["PENDING", "RUNNING", "COMPLETING", "SUSPENDED", "NEW_STATE"]);
const PASSING_REASONS: [reason: string, asked: string][] = [
  ["PartitionTimeLimit", "batch,short;normal;10:00;0:00;1"],
  ["QOSMaxWallDurationPerJobLimit", "batch;normal,debug;10:00;0:00;1"],
  ["PartitionConfig", "batch;normal;10:00;0:00;1"],
  ["InvalidAccount", "batch;normal;10:00;0:00;1"],
];

/** What the scheduler read in the job's script. */
export interface Script {
  folder: string;
  name: string;
  nodes: number;
  timeMs: number | null;
  beatMs: number;
  limitMs: number;
  warnMs: number;
  /** Null for a pilot. */
  member: { instance: string; attempt: number; emitFile?: string } | null;
  waitMs: number;
  queue?: string;
  host?: string;
  options: string[];
  gpuModel?: string;
}

/** One start of a job on a node. It can outlive the scheduler's knowledge of it. */
interface Start {
  wrapper: Wrapper;
  /** By the node's clock. */
  at: number;
  execution?: Execution;
  agent?: Agent;
  /** A fault has struck it, perhaps before its task began. */
  disturbed?: boolean;
  /** Its task was evicted and exited 0, and its wrapper heard nothing. */
  missed?: boolean;
  /** What the scheduler will say once the processes are gone. */
  verdict?: { state: string; requeue: boolean };
}

export class SlurmJob {
  state = "PENDING";
  reason = "Priority";
  /** Its partitions, QOS, time, least time and CPUs. */
  asked = "batch;normal;10:00;0:00;1";
  /** It will run, though its reason sounds final. */
  readonly isMisjudged: boolean;
  exitCode = 0;
  /** What accounting knows: a row for each start, and when it learns of it. */
  readonly accounts: { at: number; state: string; exitCode: number }[] = [];
  listed = true;
  /** Whether the last listing left it out. */
  /** The processes whose last listing left it out. */
  readonly omittedFor = new Set<string>();
  /** It arrived, or came back, after drover had reason to think it gone. */
  late = false;
  unanswered = false;
  /** It landed after its submit had timed out or its controller had died, and may have been replaced by then. */
  delayed = false;
  readonly starts: Start[] = [];
  hasIgnoredKill = false;
  readonly submittedAt: number;
  /** It shows as ended, and will yet be requeued. */
  private isComingBack = false;
  private current: Start | null = null;
  private callOff = () => {};

  constructor(
    private readonly ground: Ground,
    readonly id: string,
    readonly index: number,
    readonly script: Script,
    private readonly purgeMs: number,
  ) {
    const { kernel } = ground;
    this.submittedAt = kernel.now;
    const waitsMs = kernel.strikes("job waits long in the queue", id) ? [45_000, 100_000] : [50, 500, 2000, 12_000];
    const downMs = script.host === undefined ? 0 : ground.nodes.downUntil(script.host) - kernel.now;
    if (script.nodes > 4) this.reason = "PartitionNodeLimit";
    else if (downMs === Number.POSITIVE_INFINITY) this.reason = `ReqNodeNotAvail, UnavailableNodes:${script.host}`;
    else this.callOff = kernel.after(Math.max(downMs, kernel.random.pick(waitsMs)), () => this.run());
    this.isMisjudged = script.nodes <= 4 && kernel.strikes("waiting job shows a reason that passes", id);
    if (this.isMisjudged) [this.reason, this.asked] = kernel.random.pick(PASSING_REASONS);
  }

  get isAlive(): boolean {
    return this.listed && LIVE.has(this.state);
  }

  get agent(): Agent | undefined {
    return this.current?.agent;
  }

  private get layout(): Layout {
    return this.script.folder.startsWith("/far/") ? this.ground.farLayout : this.ground.layout;
  }

  /** At drover's request. */
  cancel(): void {
    const { execution, agent } = this.current ?? {};
    for (const each of [execution, ...(agent?.executions ?? [])]) {
      if (each?.end === null) this.ground.tasks.onEnded(each, `its job ${this.id} was cancelled`);
    }
    const isWanted = this.ground.cancelAsked || this.ground.tasks.mayBeStopped(this.script.member?.instance);
    if (isWanted && this.isAlive) this.disturb();
    this.kill("CANCELLED", false);
  }

  /** The scheduler has crashed and knows nothing of it. */
  forget(): void {
    this.callOff();
    this.listed = false;
    const last = this.starts.findLast(({ wrapper }) => wrapper.start > 0);
    if (last?.missed) this.ground.tasks.misleading.add(last.execution.instance);
  }

  private log(what: string): void {
    this.ground.kernel.log(`job ${this.id}`, what);
  }

  private disturb(): void {
    for (const start of this.starts) {
      start.disturbed = true;
      if (start.execution) start.execution.disturbed = true;
      start.agent?.disturb();
    }
  }

  private run(): void {
    const { kernel, disk, machines } = this.ground;
    const { script } = this;
    const host = script.host ?? `node${kernel.random.int(1, 3)}`;
    Object.assign(this, { state: "RUNNING", reason: "None" });
    this.log(`runs on ${host}`);
    const start: Start = {
      at: machines.wall(host),
      wrapper: new Wrapper(kernel, disk, {
        ...script,
        needs: [`${script.folder}/task.sh`, this.layout.environmentScript],
        job: this.id,
        index: this.index,
        host,
        lagMs: kernel.strikes("file appears late") ? kernel.random.int(500, LONGEST_LAG_MS) : 0,
        wall: () => machines.wall(host),
        spawn: (number, onEnd) => this.spawn(start, host, number, onEnd),
        onExit: (code) => this.exited(start, code),
        onSuperseded: () => {
          if (start.execution) this.ground.tasks.onEnded(start.execution, "it was sealed out");
          // A cancel may reach a pilot by its seal before any kill does.
          if (this.ground.cancelAsked) start.agent?.disturb();
        },
      }),
    };
    this.current = start;
    this.starts.push(start);
    const whileRunning = (ms: number, run: () => void) =>
      kernel.after(ms, () => this.current === start && !start.verdict && run());
    if (script.timeMs !== null)
      whileRunning(script.timeMs + kernel.random.int(0, 3000), () => {
        start.agent?.disturb();
        this.kill("TIMEOUT", false);
      });
    for (const [fault, strike] of Object.entries(this.strikes(start)) as [Fault, () => void][]) {
      if (this.starts.length > 3 || !kernel.rolls(fault)) continue;
      whileRunning(kernel.random.int(0, script.member ? 6000 : 25_000), () => {
        if (kernel.calm) return;
        kernel.hit(fault, `job ${this.id}`);
        strike();
      });
    }
  }

  private spawn(
    start: Start,
    host: string,
    number: number,
    onEnd: (code: number, signal: string | null) => void,
  ): Child {
    const { member, nodes, waitMs, name, gpuModel } = this.script;
    if (this.unanswered) this.ground.kernel.mark("unanswered submit adopted");
    if (member === null) {
      const hosts = Array.from({ length: nodes }, (_, at) => (at === 0 ? host : "node4"));
      start.agent = new Agent(
        this.ground,
        this.layout,
        `${name.split(".")[1]}.${number}` as AgentId,
        hosts,
        { waitMs, jobStartedAt: start.at, gpuModel },
        onEnd,
      );
      if (start.disturbed || this.current !== start) start.agent.disturb();
      return start.agent;
    }
    this.checkOwnLines();
    start.execution = this.ground.tasks.start(
      member.instance,
      member.attempt,
      `job ${this.id}`,
      (code, signal, end) => {
        if (end === "memory") start.verdict ??= { state: "OUT_OF_MEMORY", requeue: false };
        onEnd(code, signal);
      },
    );
    start.execution.emitBy((line) => this.ground.disk.append(member.emitFile, line, `job ${this.id}`));
    start.execution.disturbed = start.disturbed || this.current !== start;
    start.execution.orphaned = this.current !== start;
    return start.execution;
  }

  /** A user's script keeps its lines, but for one that a retry has outgrown. */
  private checkOwnLines(): void {
    const { options, member } = this.script;
    if (!options.includes("--comment=own")) return;
    const { kernel } = this.ground;
    const sizes = options.filter((option) => /^--(mem|ntasks|cpus)/.test(option)).join(" ");
    const isGrown = /^--mem=[24]00M$/.test(sizes) && member.attempt > 1;
    kernel.mark(isGrown ? "script's line outgrown" : "script sent as written");
    kernel.check(
      isGrown || sizes === "--mem=100M",
      "a script is sent as written",
      () => `job ${this.id} asks for ${sizes}`,
    );
  }

  private strikes(start: Start): Partial<Record<Fault, () => void>> {
    const { kernel, tasks } = this.ground;
    const evict = (state: string, requeue: boolean) => {
      this.disturb();
      this.kill(state, requeue, kernel.rolls("task exits 0 before its wrapper hears"));
    };
    const doom = () => {
      if (this.script.member) tasks.doomed.add(this.script.member.instance);
      else this.ground.agentFaults++;
    };
    const loseNode = () => {
      this.disturb();
      this.current = null;
      for (const execution of [start.execution ?? [], start.agent?.executions ?? []].flat()) execution.orphaned = true;
      this.callOff = kernel.after(kernel.random.pick([300, 1000, 4000, 12_000]), () =>
        this.end("NODE_FAIL", 0, kernel.random.chance(0.5)),
      );
    };
    return {
      "job is requeued": () => evict(kernel.random.pick(["PREEMPTED", "REQUEUED"]), true),
      "job shows CANCELLED before a requeue": () => evict("CANCELLED", true),
      "job is preempted for good": () => evict("PREEMPTED", false),
      "job is cancelled by someone else": () => {
        doom();
        this.disturb();
        this.kill("CANCELLED", false);
      },
      "wrapper is killed": () => {
        doom();
        this.disturb();
        start.wrapper.kill();
        this.exited(start, 137);
      },
      "node dies and the job runs on": loseNode,
      "node dies with the job": () => {
        loseNode();
        start.wrapper.kill();
      },
      "job is moved to an unknown state": () => {
        this.state = kernel.random.pick(["SUSPENDED", "NEW_STATE"]);
      },
    };
  }

  /** TERM to every process, and KILL later. With `unheard`, the wrapper's signal comes too late for it. */
  private kill(state: string, requeue: boolean, unheard = false) {
    const { kernel } = this.ground;
    const start = this.current;
    if (!this.listed || (!LIVE.has(this.state) && !this.isComingBack)) return;
    this.log(`is being ended: ${state}${requeue ? ", to be requeued" : ""}`);
    if (start === null) return this.end(state, 0, false);
    const signalled = start.verdict !== undefined;
    start.verdict = { state, requeue };
    this.state = "COMPLETING";
    if (signalled) return;
    // Only a requeue leaves a mark that outlasts a scheduler with no memory, so only then may the wrapper miss it all.
    const missed = unheard && requeue && start.execution?.end === null && start.execution.fate.onTerm === "exit 0";
    start.missed = missed;
    if (missed) kernel.hit("task exits 0 before its wrapper hears");
    else kernel.after(kernel.random.int(0, 15), () => start.wrapper.signal("TERM"));
    start.execution?.signal("TERM");
    start.agent?.terminateTasks();
    kernel.after(KILL_WAIT_MS, () => {
      start.wrapper.kill();
      this.exited(start, 137);
    });
  }

  private exited(start: Start, code: number): void {
    if (this.current !== start) return;
    this.current = null;
    // A result that could not be written down is lost, through no fault of drover's.
    if (!start.wrapper.recorded) this.disturb();
    this.end(start.verdict?.state ?? (code === 0 ? "COMPLETED" : "FAILED"), code, start.verdict?.requeue ?? false);
  }

  private end(state: string, exitCode: number, requeue: boolean): void {
    const { kernel } = this.ground;
    this.callOff();
    this.log(`${state}, code ${exitCode}`);
    const lagMs = kernel.strikes("accounting lags") ? kernel.random.int(2000, 60_000) : 0;
    this.accounts.push({
      at: Math.max(this.accounts.at(-1)?.at ?? 0, kernel.now + lagMs),
      state: requeue && state === "CANCELLED" ? "REQUEUED" : state,
      exitCode,
    });
    Object.assign(this, { state, exitCode, reason: "None", isComingBack: requeue });
    const comeBack = () => {
      Object.assign(this, { state: "PENDING", reason: "BeginTime", isComingBack: false });
      this.callOff = kernel.after(kernel.random.int(200, 10_000), () => this.run());
    };
    if (!requeue) this.callOff = kernel.after(this.purgeMs, () => this.forget());
    else if (state === "CANCELLED") {
      this.callOff = kernel.after(kernel.random.int(500, 6000), () => {
        // A kill that was accepted and a listing that said CANCELLED are believed together. It must still run nothing.
        this.late ||= this.hasIgnoredKill;
        if (this.hasIgnoredKill) kernel.mark("killed job came back");
        comeBack();
      });
    } else comeBack();
  }
}
