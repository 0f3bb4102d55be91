import type { Kernel } from "./kernel.ts";

/** What an instance does when it is left alone, by attempt. The last entry stands for all later attempts. */
export interface Fate {
  durationMs: number;
  ends: ("success" | "exit" | "signal" | "overrun" | "memory" | "bad output" | "again")[];
  onTerm: "die" | "exit 0" | "ignore";
  /** Saves its progress on USR1, and goes on from there. */
  checkpoints: boolean;
  /** The file of its own that cannot cross an SSH connection. */
  badFile?: "input" | "output";
  /** The exit code of its success, if not 0. */
  goodCode?: number;
  /** What becomes of the one node that it may run on. */
  nodeGoes?: "for good" | "for a restart";
  emitsAfterMs?: number;
  /** When its `wait_for` begins to pass. */
  arrivesAt?: number;
}

export function endOf(fate: Fate, attempt: number): Fate["ends"][number] {
  return fate.ends[Math.min(attempt, fate.ends.length) - 1];
}

/** One process of a task: the world's own truth, which the checks set against what drover says. */
export class Execution {
  /** Null while it runs; "cut" if a signal ended it first. */
  end: Fate["ends"][number] | "cut" | null = null;
  endedAt = Number.POSITIVE_INFINITY;
  /** A fault struck its job or its agent, so its result may fairly be lost. */
  disturbed = false;
  /** Nothing could reach it to end it. */
  cutOff = false;
  /** Its node is dead to the scheduler, so only the files can tell it to end. */
  orphaned = false;
  hasEmitted = false;
  private readonly callOff: () => void;
  readonly startedAt: number;

  constructor(
    private readonly tasks: Tasks,
    readonly instance: string,
    readonly attempt: number,
    readonly where: string,
    private readonly onEnd: (code: number, signal: string | null, end: Execution["end"]) => void,
  ) {
    const { kernel } = tasks;
    const { fate } = this;
    const end = endOf(fate, attempt);
    this.startedAt = kernel.now;
    const codes = {
      success: [fate.goodCode ?? 0, null],
      exit: [3, null],
      signal: [139, "SEGV"],
      memory: [137, "KILL"],
      "bad output": [0, null],
      again: [1, null],
    } as const;
    const leftMs = Math.max(1, fate.durationMs - (tasks.saved.get(instance) ?? 0));
    this.callOff = end === "overrun" ? () => {} : kernel.after(leftMs, () => this.finish(end, ...codes[end]));
  }

  get fate(): Fate {
    return this.tasks.fateOf(this.instance);
  }

  /** `write` appends to its `$DROVER_EMIT`, and is false if it could not. */
  emitBy(write: (line: string) => boolean): void {
    const { emitsAfterMs } = this.fate;
    // A task that could not say that it is ready tries again.
    const emit = () => {
      if (this.end !== null) return;
      this.hasEmitted = write("ready\nready=1\n");
      if (!this.hasEmitted) this.tasks.kernel.after(1000, emit);
    };
    if (emitsAfterMs !== undefined) this.tasks.kernel.after(emitsAfterMs, emit);
  }

  signal(name: string): void {
    if (this.end !== null) return;
    const { saved, kernel } = this.tasks;
    const { onTerm, checkpoints } = this.fate;
    if (name === "USR1" && checkpoints) {
      saved.set(this.instance, (saved.get(this.instance) ?? 0) + kernel.now - this.startedAt);
      this.disturbed = true;
      this.finish("cut", 0, null);
    } else if (name === "KILL" || onTerm === "die") this.finish("cut", name === "KILL" ? 137 : 143, name);
    else if (onTerm === "exit 0") this.finish("cut", 0, null);
  }

  private finish(end: Execution["end"], code: number, signal: string | null): void {
    this.callOff();
    this.end = end;
    this.endedAt = this.tasks.kernel.now;
    this.tasks.kernel.log(this.where, `${this.instance} ends: ${end}, code ${code}`);
    this.onEnd(code, signal, end);
  }
}

export class Tasks {
  readonly executions: Execution[] = [];
  readonly saved = new Map<string, number>();
  /** Instances that a fault may fairly make fail. */
  readonly doomed = new Set<string>();
  /** Instances whose last record shows a success that was none, and whose job is gone: nothing could tell drover. */
  readonly misleading = new Set<string>();
  /** Whether the workflow itself lets drover end a job of this instance, or with none, a pilot. */
  mayBeStopped: (instance: string | undefined) => boolean = () => false;
  onStart: (execution: Execution) => void = () => {};
  /** Drover has set about ending a running task. */
  onEnded: (execution: Execution, how: string) => void = () => {};

  constructor(
    readonly kernel: Kernel,
    readonly fateOf: (instance: string) => Fate,
  ) {}

  start(
    instance: string,
    attempt: number,
    where: string,
    onEnd: ConstructorParameters<typeof Execution>[4],
  ): Execution {
    this.kernel.log(where, `${instance} starts, attempt ${attempt}`);
    if (this.saved.has(instance)) this.kernel.mark("checkpoint continued");
    const execution = new Execution(this, instance, attempt, where, onEnd);
    this.onStart(execution);
    this.executions.push(execution);
    return execution;
  }

  isDone(instance: string): boolean {
    return this.misleading.has(instance) || this.of(instance).some(({ end }) => end === "success" || end === "again");
  }

  of(instance: string): Execution[] {
    return this.executions.filter((each) => each.instance === instance);
  }
}
