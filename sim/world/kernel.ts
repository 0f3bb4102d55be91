import { FAULTS, type Fault, type Path } from "./faults.ts";
import { Random } from "./random.ts";

class Violation extends Error {}

interface Timer {
  at: number;
  order: number;
  run: (() => void) | null;
}

const earlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Simulated time, the seed's randomness, and the record of what happened. */
export class Kernel {
  now = 0;
  readonly random: Random;
  readonly enabled = new Set<Fault>();
  readonly often = new Set<Fault>();
  readonly reached = new Set<Fault | Path>();
  /** Once set, no more faults strike. */
  calm = false;
  failure: Error | null = null;
  /** Set by whatever may have woken a promise. */
  stirred = false;
  private readonly heap: Timer[] = [];
  private timers = 0;

  constructor(
    readonly seed: number,
    readonly timeline: ((line: string) => void) | null,
  ) {
    this.random = new Random(seed);
    // Few faults at once find other bugs than many do.
    const share = this.random.pick([0.08, 0.2, 0.2, 0.35, 0.6]);
    for (const fault of Object.keys(FAULTS) as Fault[]) if (this.random.chance(share)) this.enabled.add(fault);
  }

  log(who: string, what: string): void {
    this.timeline?.(`${(this.now / 1000).toFixed(3).padStart(9)}  ${who.padEnd(18)} ${what}`);
  }

  /** Whether the fault could strike this time. `hit` records that it did. */
  rolls(fault: Fault): boolean {
    if (this.calm) return false;
    return this.often.has(fault)
      ? this.random.chance(0.8)
      : this.enabled.has(fault) && this.random.chance(FAULTS[fault]);
  }

  hit(fault: Fault, about = ""): void {
    this.reached.add(fault);
    this.log("FAULT", about ? `${fault}: ${about}` : fault);
  }

  strikes(fault: Fault, about = ""): boolean {
    if (!this.rolls(fault)) return false;
    this.hit(fault, about);
    return true;
  }

  mark(path: Path): void {
    this.reached.add(path);
  }

  fail(error: Error): void {
    if (this.failure === null) this.log("VIOLATION", error.message);
    this.failure ??= error;
  }

  check(holds: boolean, promise: string, message: () => string): void {
    if (!holds) this.fail(new Violation(`${promise}: ${message()}`));
  }

  after(ms: number, run: () => void): () => void {
    const timer: Timer = { at: this.now + Math.max(0, ms), order: this.timers++, run };
    const { heap } = this;
    let at = heap.length;
    for (; at > 0 && earlier(timer, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = timer;
    return () => {
      timer.run = null;
    };
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) =>
      this.after(ms, () => {
        this.stirred = true;
        resolve();
      }),
    );
  }

  private pop(): Timer {
    const { heap } = this;
    const first = heap[0];
    const last = heap.pop() as Timer;
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && earlier(heap[child + 1], heap[child])) child++;
      if (!earlier(heap[child], last)) break;
      heap[at] = heap[child];
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }

  /** Runs timers in order, letting every promise settle in between, until `done` holds or nothing is left. */
  async run(done: () => boolean): Promise<void> {
    this.stirred = true;
    for (let sameMoment = 0; ; ) {
      // A tick that is queued from a promise runs only when no other promise is left to run.
      if (this.stirred) await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
      this.stirred = false;
      if (this.failure || this.heap.length === 0 || done()) return;
      const { at, run } = this.pop();
      if (run === null) continue;
      sameMoment = at === this.now ? sameMoment + 1 : 0;
      this.check(sameMoment < 20_000, "never hangs", () => "something spins without letting time pass");
      this.now = at;
      run();
    }
  }
}
