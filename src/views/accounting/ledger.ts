import { type Attempt, attemptOf, type Job, type State } from "../../engine/read.ts";
import type { Batch, Event } from "../../model/events.ts";
import type { AgentId, AttemptId } from "../../model/ids.ts";
import type { Holding } from "../../model/messages.ts";
import type { Usage } from "../../model/usage.ts";
import { overAllRanks } from "../../model/usage.ts";
import { describeResult } from "../../model/words.ts";
import type { Result } from "../../model/work.ts";
import { askedFor, limitOf, mayBeLarger, queueOfJob, sizeOf } from "./asked.ts";
import type { JobRow } from "./jobs.ts";
import { waitingRowOf } from "./jobs.ts";
import { type Allocation, type Booking, newAllocation, type Share, type Size, totalOf } from "./records.ts";

const REQUEUED: Result = { outcome: "preempted", detail: "the job was requeued" };

type EventOf<Type> = Event & { type: Type };

/** An agent's allocation, and by host the booking that last held each core. */
interface Floor {
  allocation: Allocation;
  holders: Map<string, Booking[]>;
}

/** One of an agent's times, as it would be had its clock not jumped. */
function steady({ jumpedMs }: Allocation, theirs: number): number {
  return theirs - (jumpedMs ?? 0);
}

function hear(allocation: Allocation, theirs: number, ours: number): number {
  allocation.leastLagMs = Math.min(allocation.leastLagMs, ours - theirs);
  allocation.silentAt = null;
  return Math.round(theirs);
}

/** Who held what and when, as the events tell it. `balance` makes books of that. */
export class Ledger {
  readonly allocations: Allocation[] = [];
  /** Jobs that ended in the queue. */
  readonly unstarted: JobRow[] = [];
  private readonly starts = new WeakMap<Job, Allocation[]>();
  /** By agent. A repair may open one again that has been closed. */
  private readonly local = new Map<string, Allocation>();
  /** When a job was last seen to enter the queue again. */
  private readonly requeued = new WeakMap<Job, number>();
  private readonly floors = new Map<AgentId, Floor>();
  private readonly assigned = new Map<AttemptId, number>();
  private readonly open = new Map<AttemptId, { booking: Booking; allocation: Allocation }>();
  /** A million bookings have few different shares and results between them. */
  private readonly shares = new Map<string, Share[]>();
  private success: Result | undefined;

  /** Takes an event in, given the state as it was before it. */
  note(state: State, event: Event, at: number): void {
    switch (event.type) {
      case "controller":
        for (const { allocation } of this.floors.values()) allocation.silentAt ??= state.updatedAt;
        break;
      case "job-seen":
        for (const [index] of event.jobs) this.seen(state.job({ token: event.token, index }), event, at);
        break;
      case "job-started":
        this.startOf(state.job(event.job), event.start, at);
        break;
      case "job-ended":
        this.jobEnded(state.job(event.job), event, at);
        break;
      case "agent-opened":
        this.agentOpened(event.pilot ? state.job({ token: event.pilot.token, index: 0 }) : undefined, event, at);
        break;
      case "agent-joined":
      case "agent-closed":
        this.agentNews(event, at);
        break;
      case "clock-jumped": {
        const allocation = this.floors.get(event.agent)?.allocation;
        if (allocation) allocation.jumpedMs = (allocation.jumpedMs ?? 0) + event.byMs;
        break;
      }
      case "agent-draining": {
        const allocation = this.floors.get(event.agent)?.allocation;
        if (allocation && event.damaged) allocation.hasLostReports = true;
        break;
      }
      case "assigned":
        this.assign(event.batch, at);
        break;
      case "withdrawn":
        for (const attempt of event.attempts) this.assigned.delete(attempt);
        break;
      case "started":
        this.started(state.attempts.get(event.attempt), event, at);
        break;
      case "judged": {
        const results = new Map(event.verdicts.map(({ attempt, result }) => [attempt, result]));
        for (const booking of this.allocations.flatMap(({ bookings }) => bookings))
          if (booking.result !== REQUEUED) booking.result = results.get(booking.attempt) ?? booking.result;
        break;
      }
      case "checking":
      case "settled":
        this.ended(event, at);
        break;
    }
  }

  private assign({ first, instances }: Batch, at: number): void {
    for (let offset = 0; offset < instances.length; offset++) this.assigned.set((first + offset) as AttemptId, at);
  }

  private seen(job: Job | undefined, { phase, reason, cancelled }: EventOf<"job-seen">, at: number): void {
    const last = job && this.starts.get(job)?.at(-1);
    if (!job || !last || job.phase === "queued") return;
    if (phase === "running") last.completingAt = null;
    else if (cancelled || (phase === "other" && reason === "COMPLETING")) last.completingAt ??= at;
    else if (phase === "queued") {
      this.requeued.set(job, at);
      last.goneAt = at;
    }
  }

  /** The allocation of one start of a job. Starts that nobody saw are made up for as well. */
  private startOf(job: Job | undefined, number: number, at: number): Allocation | undefined {
    if (job === undefined) return undefined;
    const starts = this.starts.get(job) ?? [];
    this.starts.set(job, starts);
    const { submission } = job;
    const attempt = attemptOf(job);
    while (starts.length < number) {
      const earlier = starts.at(-1);
      if (earlier) earlier.goneAt ??= at;
      if (earlier && attempt) Object.assign(earlier.bookings[0] ?? {}, { result: REQUEUED, settledAt: at });
      const allocation = newAllocation({
        kind: attempt ? "job" : "pilot",
        site: submission.site.name,
        queue: queueOfJob(job),
        job: job.id,
        start: starts.length + 1,
        queuedAt: earlier ? (this.requeued.get(job) ?? earlier.heardAt) : submission.at,
        heardAt: at,
        ...sizeOf(job),
        mayBeLarger: mayBeLarger(job),
        limitMs: limitOf(job),
      });
      this.requeued.delete(job);
      if (attempt) this.addBooking(allocation, attempt, allocation.queuedAt, askedFor(attempt.request.resources));
      starts.push(allocation);
      this.allocations.push(allocation);
    }
    return starts[number - 1];
  }

  private jobEnded(job: Job | undefined, event: EventOf<"job-ended">, at: number): void {
    if (job === undefined) return;
    const recorded = event.starts ?? [];
    const isUnrecorded = job.phase === "running" && event.result !== null;
    // A job that ran and left no record still had its allocation.
    if (isUnrecorded) this.startOf(job, 1, job.since);
    this.startOf(job, Math.max(recorded.length, event.startedAt === undefined ? 0 : 1), at);
    const starts = this.starts.get(job) ?? [];
    const result = job.kind === "pilot" ? (job.ending ?? event.result) : (job.attempt.ending ?? event.result);
    const fate = result ? (result.detail ?? describeResult(result)) : "ended";
    if (starts.length === 0) this.unstarted.push(waitingRowOf(job, `never started: ${fate}`, true));
    for (const [position, allocation] of starts.entries()) {
      const isLast = position === starts.length - 1;
      allocation.fate = isLast ? fate : "requeued";
      const [from, to, ready] = recorded[position] ?? (isLast ? [event.startedAt, event.endedAt] : []);
      allocation.job = event.id ?? job.id;
      allocation.goneAt ??= at;
      if (typeof from === "number") allocation.from = hear(allocation, from, allocation.heardAt);
      // An agent has measured the jump, where the record can only show a gap.
      allocation.jumpedMs ??= event.jumps?.[position] || null;
      if (typeof to === "number") allocation.to = hear(allocation, steady(allocation, to), at);
      if (ready !== undefined) allocation.joinedAt = ready;
      // A requeue happens after the start before it has ended, which may be all that is known of its time.
      const earlierEnd = starts[position - 1]?.to;
      if (earlierEnd && allocation.from !== null && earlierEnd <= allocation.from) allocation.queuedAt = earlierEnd;
      const [booking] = allocation.kind === "job" ? allocation.bookings : [];
      if (booking) booking.queuedAt = allocation.queuedAt;
      if (booking && isLast && event.host !== undefined) booking.hosts = event.hosts ?? [event.host];
    }
  }

  private agentOpened(job: Job | undefined, { agent, site, pilot }: EventOf<"agent-opened">, at: number): void {
    if (this.floors.has(agent)) return;
    let allocation = pilot ? this.startOf(job, pilot.start, at) : this.local.get(agent);
    if (allocation === undefined) {
      const known = { site: site.name, queue: null, job: null, start: 1, queuedAt: at, heardAt: at };
      allocation = newAllocation({ kind: "local", ...known, cores: 0, gpus: 0 });
      this.allocations.push(allocation);
      this.local.set(agent, allocation);
    }
    this.floors.set(agent, { allocation, holders: new Map() });
  }

  private agentNews(event: EventOf<"agent-joined" | "agent-closed">, at: number): void {
    const allocation = this.floors.get(event.agent)?.allocation;
    if (allocation === undefined) return;
    if (event.type === "agent-joined") {
      // A repair reads the agent's reports from their start, and so meets each jump of its clock again.
      if (allocation.joinedAt !== null) allocation.jumpedMs = null;
      allocation.joinedAt = hear(allocation, steady(allocation, event.at), at);
      allocation.nodes = event.nodes.map(({ host, cores, gpus }) => ({ host, cores, gpus }));
      const { cores, gpus } = totalOf(allocation.nodes);
      Object.assign(allocation, { cores: Math.max(cores, allocation.cores), gpus: Math.max(gpus, allocation.gpus) });
      return;
    }
    if (event.at !== undefined) allocation.leftAt = hear(allocation, steady(allocation, event.at), at);
    if (allocation.kind === "local") {
      allocation.to = allocation.leftAt;
      allocation.goneAt = allocation.silentAt ?? at;
    }
    this.floors.delete(event.agent);
  }

  private addBooking(allocation: Allocation, attempt: Attempt, queuedAt: number, { cores, gpus }: Size): Booking {
    const booking: Booking = {
      attempt: attempt.id,
      instance: attempt.instance,
      request: attempt.request,
      cores,
      gpus,
      shares: this.sharesOf([]),
      result: null,
      usage: undefined,
      queuedAt,
      settledAt: null,
      freeAt: null,
      from: null,
      to: null,
    };
    allocation.bookings.push(booking);
    this.open.set(attempt.id, { booking, allocation });
    return booking;
  }

  private sharesOf(holds: Holding[]): Share[] {
    const key = holds.map(({ host, cores, gpus }) => `${host} ${cores.length} ${gpus.length}`).join();
    const shares =
      this.shares.get(key) ?? holds.map(({ host, cores, gpus }) => ({ host, cores: cores.length, gpus: gpus.length }));
    this.shares.set(key, shares);
    return shares;
  }

  private started(attempt: Attempt | undefined, event: EventOf<"started">, at: number): void {
    const floor = attempt?.stage.kind === "agent" ? this.floors.get(attempt.stage.agent.id) : undefined;
    if (!attempt || !floor || this.open.has(attempt.id)) return;
    const shares = this.sharesOf(event.holds);
    const booking = this.addBooking(floor.allocation, attempt, this.assigned.get(attempt.id) ?? at, totalOf(shares));
    this.assigned.delete(attempt.id);
    booking.shares = shares;
    booking.from = hear(floor.allocation, steady(floor.allocation, event.at), at);
    for (const { host, cores } of event.holds) {
      const holders = floor.holders.get(host) ?? [];
      floor.holders.set(host, holders);
      for (const core of cores) {
        const before = holders[core];
        if (before) booking.freeAt = Math.max(booking.freeAt ?? Number.NEGATIVE_INFINITY, before.to ?? booking.from);
        holders[core] = booking;
      }
    }
  }

  private ended(event: EventOf<"checking" | "settled"> & { usage?: Usage }, at: number): void {
    const { booking, allocation } = this.open.get(event.attempt) ?? {};
    this.assigned.delete(event.attempt);
    if (booking === undefined || allocation === undefined) return;
    if (booking.from !== null && event.at !== undefined) booking.to ??= Math.round(steady(allocation, event.at));
    booking.usage ??= overAllRanks(event.usage, booking.request.resources);
    booking.settledAt = at;
    if (event.type === "checking") return;
    const isPlain = event.result.outcome === "success" && !event.result.metrics && !event.result.detail;
    if (isPlain) this.success ??= event.result;
    booking.result = (isPlain && this.success) || event.result;
    this.open.delete(event.attempt);
  }
}

/** Keeps a ledger beside a reader's state, and begins a new one whenever the reader does. */
export class Bookkeeper {
  private readonly ledgers = new WeakMap<State, Ledger>();

  readonly onEvent = (state: State, event: Event, at: number): void => this.of(state).note(state, event, at);

  of(state: State): Ledger {
    let ledger = this.ledgers.get(state);
    if (ledger === undefined) {
      ledger = new Ledger();
      this.ledgers.set(state, ledger);
    }
    return ledger;
  }
}
