import { type Dependency, holdsEarly, isOnMishap } from "../../model/conditions.ts";
import { type Groups, NO_GROUP, Pairing } from "../../model/pairing.ts";
import type { Axis } from "../../model/plan.ts";
import { parametersOf } from "../../model/variants.ts";
import type { Instances } from "./instances.ts";
import { Flag, isSettled, Status, TOLERANCE } from "./status.ts";

/** Whether something holds: yes, never, or not yet known. */
export type Truth = boolean | null;

/** A task's condition, with an edge for each dependency. */
export type Gate = Edge | { kind: "all" | "any"; of: Gate[] };

/** One dependency between two tasks. Each group of upstream instances keeps counts, so all-to-all costs no more than one. */
export class Edge {
  readonly kind = "edge";
  /** Whether a dependant waits for several instances, so that `min_success` can stand in for some. */
  readonly gathers: boolean;
  readonly hasOffset: boolean;
  /** It leads from a service to its clients. */
  readonly isToClients: boolean;
  private readonly sizes: Int32Array;
  private readonly yes: Int32Array;
  private readonly no: Int32Array;
  private stale: Int32Array | undefined;
  /** The members that are skipped on purpose, and those of them with each of the flags `BeforeTurn` and `NoTurn`. */
  private left: { out: Int32Array; beforeTurn: Int32Array; noTurn: Int32Array } | undefined;

  constructor(
    readonly dependency: Dependency,
    readonly from: Instances,
    readonly to: Instances,
    readonly pairing: Groups = new Pairing(dependency, from.space, to.space),
  ) {
    const { count } = this.pairing.upstream;
    [this.sizes, this.yes, this.no] = [new Int32Array(count), new Int32Array(count), new Int32Array(count)];
    for (let index = 0; index < from.space.size; index++) {
      const group = this.groupOf(index);
      if (from.status(index) !== Status.Absent) this.sizes[group] = (this.sizes[group] ?? 0) + 1;
    }
    this.gathers = this.sizes.some((size) => size > 1);
    this.hasOffset = dependency.where?.some((choice) => "by" in choice) ?? false;
    this.isToClients = from.task.service === true && holdsEarly(dependency);
  }

  /** Whether a dependant has just one partner, and so is skipped with it. */
  private get isPaired(): boolean {
    const isShared = (axis: Axis): boolean => parametersOf(axis).some((name) => this.pairing.names.includes(name));
    return !this.gathers && !this.hasOffset && !this.dependency.inFamily && this.from.space.axes.every(isShared);
  }

  groupOf(upstream: number): number {
    return this.pairing.upstream.of(upstream);
  }

  /** The group that a downstream instance waits for, or one of `NO_GROUP`. */
  groupFor(dependant: number): number {
    const group = this.pairing.groupFor(dependant);
    return this.sizes[group] === 0 ? NO_GROUP.missing : group;
  }

  *members(group: number): Generator<number> {
    for (const index of group < 0 ? [] : this.pairing.upstream.members(group))
      if (this.from.status(index) !== Status.Absent) yield index;
  }

  *dependants(group: number): Generator<number> {
    for (const index of this.pairing.dependants(group)) if (this.to.status(index) !== Status.Absent) yield index;
  }

  /** Whether one upstream instance has reached the milestone. */
  reached(index: number): Truth {
    const { from } = this;
    const status = from.status(index);
    const { milestone, emitted = "", any, all } = this.dependency;
    const hasEmitted = milestone === "emit" && from.notes.get(index)?.emitted?.includes(emitted) === true;
    if (this.isToClients) {
      if (status === Status.Running)
        return (from.has(index, Flag.Started) && (hasEmitted || milestone === "start")) || null;
      // One that has been ended starts again for a client that comes later.
      return isSettled(status) && status !== Status.Succeeded && !from.has(index, Flag.Unneeded) ? false : null;
    }
    if (hasEmitted || (milestone === "start" && from.has(index, Flag.Started))) return true;
    if (milestone === "expire" && from.has(index, Flag.Started)) return false;
    if (!isSettled(status)) return null;
    if (milestone === "emit") return false;
    if (milestone === "expire") return status === Status.Skipped && from.has(index, Flag.Expired);
    if (milestone === "fail") return status === Status.Failed;
    if (status === Status.Succeeded || milestone === "end" || (milestone === "finish" && status === Status.Failed))
      return true;
    if (milestone !== "success" || any || all || !this.gathers || !from.has(index, TOLERANCE)) return false;
    return from.has(index, Flag.Tolerated) || null;
  }

  /** Adds an upstream instance to its group's counts, or with -1 takes it out. */
  tally(index: number, group: number, sign: 1 | -1): void {
    const { from } = this;
    const add = (counts: Int32Array): void => {
      counts[group] = (counts[group] ?? 0) + sign;
    };
    if (from.has(index, Flag.Stale)) {
      this.stale ??= new Int32Array(this.sizes.length);
      add(this.stale);
    }
    const reached = this.reached(index);
    if (reached === null || from.status(index) === Status.Absent) return;
    if (reached || !from.has(index, Flag.OnPurpose)) {
      add(reached ? this.yes : this.no);
      return;
    }
    const counts = (): Int32Array => new Int32Array(this.sizes.length);
    this.left ??= { out: counts(), beforeTurn: counts(), noTurn: counts() };
    add(this.left.out);
    if (from.has(index, Flag.BeforeTurn)) add(this.left.beforeTurn);
    if (from.has(index, Flag.NoTurn)) add(this.left.noTurn);
  }

  /** Undefined if all of the group have dropped out. They do so from an offset only in their turn, which keeps cycles in order. */
  truth(group: number): Truth | undefined {
    const filling = this.from === this.to ? null : this.from.filling;
    if (group < 0 || (filling !== null && this.from.isFilling)) return null;
    if (filling === "cut short" && this.dependency.milestone === "success") return false;
    const out = this.left?.out[group] ?? 0;
    if (out === 0) return this.truthOfRest(group);
    if (this.dependency.all) return false;
    const hasNoOthers = out === this.sizeOf(group);
    if (this.isPaired || (hasNoOthers && (this.dependency.any || isOnMishap(this.dependency)))) return false;
    const turn = this.hasOffset ? this.turn(group) : true;
    return turn !== true ? turn : hasNoOthers ? undefined : this.truthOfRest(group);
  }

  /** As `truth`, if those that are skipped on purpose counted as having run when their turn came. */
  turn(group: number): Truth | undefined {
    const { out, beforeTurn, noTurn } = this.left ?? {};
    if (!out?.[group]) return this.truth(group);
    if (noTurn?.[group] && (this.isPaired || this.hasOffset)) return false;
    const rest = out[group] === this.sizeOf(group) || this.truthOfRest(group);
    return rest && beforeTurn?.[group] ? null : rest;
  }

  /** Changes whenever something does that a dependant goes by. */
  standing(group: number): Truth | undefined | string {
    return this.left?.out[group] ? `${this.truth(group)} ${this.turn(group)}` : this.truth(group);
  }

  /** Success and start need every member. The others wait for all to end, and then need one; so does a task still to be read. */
  private truthOfRest(group: number): Truth {
    const { dependency } = this;
    const hasOne = (this.yes[group] ?? 0) > 0;
    if (dependency.any && hasOne) return true;
    const needsAll =
      dependency.all || ((dependency.milestone === "success" || holdsEarly(dependency)) && !dependency.any);
    const hasMiss = (this.no[group] ?? 0) > 0;
    if (needsAll && !this.to.space.isUnread && hasMiss) return false;
    return this.pending(group) > 0 ? null : hasOne && !(dependency.all && hasMiss);
  }

  /** Whether every upstream instance has reached the milestone or missed it. */
  get isDecided(): boolean {
    return !this.from.isFilling && this.sizes.every((_, group) => this.pending(group) === 0);
  }

  /** Whether some group has missed the milestone, or may count as having done so. */
  get hasMisses(): boolean {
    return this.from.filling === "cut short" || this.no.some((count) => count > 0);
  }

  hasStale(group: number): boolean {
    return (this.stale?.[group] ?? 0) > 0;
  }

  sizeOf(group: number): number {
    return this.sizes[group] ?? 0;
  }

  /** How many members of the group have yet to reach the milestone or miss it. */
  pending(group: number): number {
    return this.sizeOf(group) - (this.yes[group] ?? 0) - (this.no[group] ?? 0) - (this.left?.out[group] ?? 0);
  }
}

type Reading = (edge: Edge, index: number) => Truth | undefined;

/** What a gate comes to, if each of its edges is read in this way. Undefined where all have dropped out. */
export function evaluate(gate: Gate | null, index: number, read: Reading): Truth | undefined {
  if (gate === null) return undefined;
  if (gate.kind === "edge") return read(gate, index);
  const decisive = gate.kind === "any";
  let truth: Truth | undefined;
  for (const part of gate.of) {
    const each = evaluate(part, index, read);
    if (each === decisive) return decisive;
    if (each !== undefined && truth !== null) truth = each;
  }
  return truth;
}

export const readTruth: Reading = (edge, index) => {
  const group = edge.groupFor(index);
  // What has left the window was settled, and whatever it decided stands.
  if (group === NO_GROUP.retired) return edge.to.status(index) !== Status.Skipped;
  if (group === NO_GROUP.dropped) return edge.dependency.all;
  return group !== NO_GROUP.never && edge.truth(group);
};

const readTurn: Reading = (edge, index) => {
  const [group, { to }] = [edge.groupFor(index), edge];
  if (group >= 0) return edge.turn(group);
  return (
    (group === NO_GROUP.retired && to.has(index, Flag.OnPurpose) && !to.has(index, Flag.NoTurn)) ||
    readTruth(edge, index)
  );
};

export function truthOf(gate: Gate | null, index: number): Truth | undefined {
  return evaluate(gate, index, readTruth);
}

/** The flags of `PURPOSE` for an instance that is skipped. */
export function purposeOf(instances: Instances, index: number): number {
  const turn = evaluate(instances.gate, index, readTurn);
  if (turn !== false) return Flag.OnPurpose | (turn === null ? Flag.BeforeTurn : 0);
  return isSkippedItself(instances, index) ? Flag.OnPurpose | Flag.NoTurn : 0;
}

/** Whatever its condition says. */
export function isSkippedItself(instances: Instances, index: number): boolean {
  const { skip, expect } = instances.taskAt(index);
  const byExitCode = expect?.skip === undefined ? 0 : Flag.SkippedItself;
  return instances.has(index, Flag.Expired | Flag.Unneeded | byExitCode) || skip === true;
}

export function edgesOf(gate: Gate | null): Edge[] {
  if (gate === null) return [];
  return gate.kind === "edge" ? [gate] : gate.of.flatMap(edgesOf);
}

/** The edge from a task that has yet to write one of an instance's inputs. */
export function awaitedWriter(instances: Instances, index: number): Edge | undefined {
  return instances.readings.find(
    (edge) => (edge.from !== instances && edge.from.isFilling) || edge.pending(edge.groupFor(index)) > 0,
  );
}

/** The edges that give a condition its truth. An alternative that holds blames nothing, and nor does a part that is met. */
export function edgesWith(truth: false | null, gate: Gate | null, index: number): Edge[] {
  if (gate === null || truthOf(gate, index) !== truth) return [];
  return gate.kind === "edge" ? [gate] : gate.of.flatMap((part) => edgesWith(truth, part, index));
}
