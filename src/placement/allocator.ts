import { assert } from "../model/errors.ts";
import type { NodeShape } from "../model/plan.ts";
import type { Resources } from "../model/request.ts";
import type { Slot } from "../model/work.ts";
import { sharesOf } from "./shares.ts";

interface Amount {
  cores: number;
  gpus: number;
  memoryBytes: number;
  /** Tasks that span nodes, of which a node's network may carry only a few. */
  launches: number;
}

/** A task's needs, worked out for one allocation. */
export interface Demand {
  need: Resources;
  shares: number[];
}

/** What one task takes of one node. An exclusive task takes more than its ranks use. */
interface Part extends Amount {
  node: number;
  ranks: number;
}

export interface Placement {
  slots: Slot[];
  parts: Part[];
  /** When the task's `time` is up; infinite if it has none. */
  endsAt: number;
}

/** Room that is kept for the first task in line, so that smaller ones cannot take it for ever. */
interface Reservation {
  demand: Demand;
  /** For each node, how much of its free room is kept. Negative while the awaited tasks hold more than is needed. */
  kept: Map<number, Amount>;
  /** The tasks whose end it waits for. */
  awaited: Set<Placement>;
  /** When the last of those must have ended. */
  until: number;
}

function add(to: Amount | undefined, amount: Amount, sign: 1 | -1): void {
  if (to === undefined) return;
  to.cores += sign * amount.cores;
  to.gpus += sign * amount.gpus;
  to.memoryBytes += sign * amount.memoryBytes;
  to.launches += sign * amount.launches;
}

function without(free: Amount, kept: Amount | undefined): Amount {
  if (kept === undefined) return free;
  return {
    cores: free.cores - Math.max(0, kept.cores),
    gpus: free.gpus - Math.max(0, kept.gpus),
    memoryBytes: free.memoryBytes - Math.max(0, kept.memoryBytes),
    launches: free.launches - Math.max(0, kept.launches),
  };
}

/** Which cores and GPUs of one node are taken. */
class NodeUse {
  readonly free: Amount;
  private readonly cores: Uint8Array;
  private readonly gpus: Uint8Array;

  constructor(
    readonly shape: NodeShape,
    launches: number,
  ) {
    this.free = {
      cores: shape.cores,
      gpus: shape.gpus,
      memoryBytes: shape.memoryBytes ?? Number.POSITIVE_INFINITY,
      launches,
    };
    this.cores = new Uint8Array(shape.cores);
    this.gpus = new Uint8Array(shape.gpus);
  }

  /** Every rank gets the cores near its GPUs before any rank gets others. */
  take({ node, ranks }: Part, need: Resources): Slot[] {
    const slots: Slot[] = [];
    while (slots.length < ranks) {
      const slot: Slot = { node, cores: [], gpus: [] };
      while (slot.gpus.length < need.gpus) {
        const gpu = this.bestGpu();
        this.gpus[gpu] = 1;
        slot.gpus.push(gpu);
        const wanted = Math.ceil((need.cores * slot.gpus.length) / need.gpus);
        for (const core of this.freeNear(gpu).slice(0, wanted - slot.cores.length)) this.takeCore(slot, core);
      }
      slots.push(slot);
    }
    for (const slot of slots) while (slot.cores.length < need.cores) this.takeCore(slot, this.cores.indexOf(0));
    return slots;
  }

  release(slot: Slot): void {
    for (const core of slot.cores) this.cores[core] = 0;
    for (const gpu of slot.gpus) this.gpus[gpu] = 0;
  }

  private takeCore(slot: Slot, core: number): void {
    assert(core >= 0, "a node has fewer free cores than were counted");
    this.cores[core] = 1;
    slot.cores.push(core);
  }

  private freeNear(gpu: number): number[] {
    return (this.shape.gpuCores?.[gpu] ?? []).filter((core) => this.cores[core] === 0);
  }

  /** The first free GPU that still has a free core near it, or else the first free one. */
  private bestGpu(): number {
    const near = this.gpus.findIndex((taken, gpu) => taken === 0 && this.freeNear(gpu).length > 0);
    return near >= 0 ? near : this.gpus.indexOf(0);
  }
}

/** Hands out the cores, GPUs and memory of an allocation. Times are on any one clock. */
export class Allocator {
  private readonly nodes: NodeUse[];
  /** Oldest first. */
  private readonly placed = new Set<Placement>();
  /** These end only after the tasks that need them, so nothing may wait for their room. */
  private readonly services = new Set<Placement>();
  private reservation: Reservation | null = null;
  private freeCores: number;
  /** No node before this one has a free core. */
  private firstOpen = 0;

  /** `launchesPerNode` is how many tasks that span nodes may share one. */
  constructor(
    private readonly shapes: NodeShape[],
    launchesPerNode = Number.POSITIVE_INFINITY,
  ) {
    this.nodes = shapes.map((shape) => new NodeUse(shape, launchesPerNode));
    this.freeCores = shapes.reduce((sum, shape) => sum + shape.cores, 0);
  }

  get isFull(): boolean {
    return this.freeCores === 0;
  }

  /** Null if it could not fit even with nothing else running. */
  demand(need: Resources): Demand | null {
    const shares = sharesOf(need, this.shapes);
    return shares && { need, shares };
  }

  /** Places the first task in line, if there is room. That ends its reservation. */
  place(demand: Demand, now: number): Placement | null {
    const parts = this.findFree(demand, null);
    if (parts === null) return null;
    this.reservation = null;
    return this.take(parts, demand.need, now);
  }

  /** Places a task ahead of `first`, for which there is no room yet, but only where it cannot delay that one. */
  backfill(demand: Demand, first: Demand, now: number): Placement | null {
    const anywhere = this.findFree(demand, null);
    if (anywhere === null) return null;
    if (this.reservation?.demand !== first) this.reservation = this.reserve(first);
    const { kept, awaited, until } = this.reservation;
    const { timeMs } = demand.need;
    if (timeMs !== null && Number.isFinite(until) && now + timeMs <= until) {
      const placement = this.take(anywhere, demand.need, now);
      awaited.add(placement);
      for (const part of anywhere) add(kept.get(part.node), part, -1);
      return placement;
    }
    const aside = this.findFree(demand, kept);
    return aside && this.take(aside, demand.need, now);
  }

  markAsService(placement: Placement): void {
    this.services.add(placement);
  }

  /** Whether there would be room if only the services were running. */
  fitsBesideServices(demand: Demand): boolean {
    return this.services.size === 0 || this.partsWithout(demand, this.endingTasks()) !== null;
  }

  /** For when the first task in line has left it without starting. */
  dropReservation(): void {
    this.reservation = null;
  }

  release(placement: Placement): void {
    assert(this.placed.delete(placement), "a placement was released twice");
    this.services.delete(placement);
    const kept = this.reservation?.awaited.delete(placement) ? this.reservation.kept : null;
    for (const slot of placement.slots) this.node(slot.node).release(slot);
    for (const part of placement.parts) {
      add(this.node(part.node).free, part, 1);
      add(kept?.get(part.node), part, 1);
      this.freeCores += part.cores;
      this.firstOpen = Math.min(this.firstOpen, part.node);
    }
  }

  private node(index: number): NodeUse {
    const node = this.nodes[index];
    assert(node !== undefined, `there is no node ${index}`);
    return node;
  }

  private take(parts: Part[], need: Resources, now: number): Placement {
    const slots: Slot[] = [];
    for (const part of parts) {
      const node = this.node(part.node);
      add(node.free, part, -1);
      this.freeCores -= part.cores;
      slots.push(...node.take(part, need));
    }
    while (this.nodes[this.firstOpen]?.free.cores === 0) this.firstOpen++;
    const placement = { slots, parts, endsAt: now + (need.timeMs ?? Number.POSITIVE_INFINITY) };
    this.placed.add(placement);
    return placement;
  }

  private findFree(demand: Demand, kept: Reservation["kept"] | null): Part[] | null {
    if (demand.need.ranks * demand.need.cores > this.freeCores) return null;
    return this.find(demand, this.firstOpen, (node) => without(this.node(node).free, kept?.get(node)));
  }

  /** The first node with room for each share. Since larger shares choose first, this finds a way if there is one. */
  private find({ need, shares }: Demand, from: number, roomOn: (node: number) => Amount): Part[] | null {
    const parts: Part[] = [];
    const used = shares.length > 1 ? new Set<number>() : null;
    const launches = shares.length > 1 ? 1 : 0;
    let node = from;
    for (const ranks of shares) {
      if (ranks !== parts.at(-1)?.ranks) node = from;
      const gpus = ranks * need.gpus;
      const memoryBytes = ranks * (need.memoryBytes ?? 0);
      for (; ; node++) {
        const whole = this.shapes[node]?.cores;
        if (whole === undefined) return null;
        const cores = Math.max(ranks * need.cores, need.exclusive ? whole : 0);
        const room = roomOn(node);
        if (room.cores < cores || room.gpus < gpus || room.memoryBytes < memoryBytes || used?.has(node)) continue;
        if (room.launches < launches) continue;
        parts.push({ node, ranks, cores, gpus, memoryBytes, launches });
        used?.add(node);
        break;
      }
    }
    return parts;
  }

  private endingTasks(): Placement[] {
    return [...this.placed].filter((placement) => !this.services.has(placement));
  }

  private partsWithout(demand: Demand, ended: Placement[]): Part[] | null {
    const room = this.nodes.map(({ free }) => ({ ...free }));
    for (const { parts } of ended) for (const part of parts) add(room[part.node], part, 1);
    return this.find(demand, 0, (node) => room[node] ?? this.node(node).free);
  }

  /** Finds the fewest running tasks, in the order in which they must end, whose end makes room. */
  private reserve(demand: Demand): Reservation {
    const running = this.endingTasks().sort((a, b) => (a.endsAt === b.endsAt ? 0 : a.endsAt - b.endsAt));
    const partsAfter = (count: number): Part[] | null => this.partsWithout(demand, running.slice(0, count));
    let enough = running.length;
    for (let tooFew = 0; enough - tooFew > 1; ) {
      const count = (tooFew + enough) >> 1;
      if (partsAfter(count) === null) tooFew = count;
      else enough = count;
    }
    const parts = partsAfter(enough);
    assert(parts !== null, "a demand does not fit beside the services");
    const kept = new Map<number, Amount>(parts.map((part) => [part.node, part]));
    const awaited = running.slice(0, enough);
    for (const { parts } of awaited) for (const part of parts) add(kept.get(part.node), part, -1);
    return { demand, kept, awaited: new Set(awaited), until: awaited.at(-1)?.endsAt ?? 0 };
  }
}
