import type { AttemptId } from "../model/ids.ts";
import type { NodeShape } from "../model/plan.ts";
import type { Member, Work } from "../model/work.ts";
import { Allocator, type Demand, type Placement } from "../placement/allocator.ts";

/** The waiting attempts that need the same: if the first of them finds no room, none does. */
interface Line {
  key: string;
  demand: Demand;
  /** The last moment at which one of them may start. */
  startBy: number;
  /** Oldest first. */
  waiting: Map<AttemptId, Waiting>;
}

interface Waiting {
  work: Work;
  member: Member;
  arrival: number;
  line: Line;
}

function enqueue(heads: Waiting[], line: Line): void {
  const first = line.waiting.values().next().value;
  if (first === undefined) return;
  const older = heads.findIndex(({ arrival }) => arrival < first.arrival);
  heads.splice(older < 0 ? heads.length : older, 0, first);
}

/** The attempts that an agent holds and has not started: first come, first served, with backfill. */
export class Hand {
  private readonly allocator: Allocator;
  private readonly lines = new Map<string, Line>();
  private readonly waiting = new Map<AttemptId, Waiting>();
  private arrivals = 0;
  /** Whether anything has changed since the last deal. */
  private isStale = false;

  constructor(nodes: NodeShape[], launchesPerNode?: number) {
    this.allocator = new Allocator(nodes, launchesPerNode);
  }

  get size(): number {
    return this.waiting.size;
  }

  /** When the next attempt runs out of time to start. */
  get nextExpiry(): number {
    let earliest = Number.POSITIVE_INFINITY;
    for (const line of this.lines.values()) earliest = Math.min(earliest, line.startBy);
    return earliest;
  }

  /** False if the nodes could never hold them. */
  add(work: Work, members: Member[], startBy: number): boolean {
    const key = JSON.stringify([work.resources, startBy]);
    let line = this.lines.get(key);
    if (line === undefined) {
      const demand = this.allocator.demand(work.resources);
      if (demand === null) return false;
      line = { key, demand, startBy, waiting: new Map() };
      this.lines.set(key, line);
    }
    for (const member of members) {
      const waiting = { work, member, arrival: this.arrivals++, line };
      line.waiting.set(member.attempt, waiting);
      this.waiting.set(member.attempt, waiting);
    }
    this.isStale = true;
    return true;
  }

  /** False if it is not in hand. */
  remove(attempt: AttemptId): boolean {
    const waiting = this.waiting.get(attempt);
    if (waiting === undefined) return false;
    if (this.waiting.keys().next().value === attempt) this.allocator.dropReservation();
    this.forget(waiting);
    this.isStale = true;
    return true;
  }

  /** Removes the attempts that had to start by this time. */
  expire(now: number): AttemptId[] {
    const late: AttemptId[] = [];
    for (const line of this.lines.values()) {
      if (line.startBy <= now) for (const attempt of line.waiting.keys()) late.push(attempt);
    }
    for (const attempt of late) this.remove(attempt);
    return late;
  }

  release(placement: Placement): void {
    this.allocator.release(placement);
    this.isStale = true;
  }

  /** Starts every attempt for which there is room. */
  deal(now: number, start: (work: Work, member: Member, placement: Placement) => void): void {
    if (!this.isStale) return;
    this.isStale = false;
    // The first of each line, oldest last.
    const heads: Waiting[] = [];
    for (const line of this.lines.values()) enqueue(heads, line);
    let blocked: Demand | undefined;
    for (let next = heads.pop(); next !== undefined && !this.allocator.isFull; next = heads.pop()) {
      const { demand } = next.line;
      const placement = blocked ? this.allocator.backfill(demand, blocked, now) : this.allocator.place(demand, now);
      if (placement === null) {
        if (blocked === undefined && this.allocator.fitsBesideServices(demand)) blocked = demand;
        continue;
      }
      if (next.work.service) this.allocator.markAsService(placement);
      this.forget(next);
      enqueue(heads, next.line);
      start(next.work, next.member, placement);
    }
  }

  private forget({ member, line }: Waiting): void {
    this.waiting.delete(member.attempt);
    line.waiting.delete(member.attempt);
    if (line.waiting.size === 0) this.lines.delete(line.key);
  }
}
