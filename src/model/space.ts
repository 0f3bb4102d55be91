import type { CalendarName } from "./calendars.ts";
import { encodeValue, type InstanceId } from "./ids.ts";
import type { Axis, Pairs, Series } from "./plan.ts";
import { hasTerm, isSeries, ordinalOf, spell, termOf, termsBelow } from "./series.ts";

/** How far the axes that grow during a run have got. */
export interface Extents {
  /** For a parameter with no end: the stretch of its values, as ordinals, that is in memory. */
  windows: Window[];
  /** For the parameter of a `repeat`: how many passes there are. */
  passes: [name: string, count: number][];
  /** For a task whose files or globs have been read: its axes, with their values. */
  read: [task: string, axes: Axis[]][];
  /** For such a task that was triggered: how its files stood when they were read. Or that they are to be read again. */
  early: [task: string, Filling][];
}

/** If old values have been brought back, `present` is where it would begin without them. */
export type Window = [name: string, from: number, to: number, present?: number];

export function movedTo([name, began, , present = began]: Window, from: number, to: number): Window {
  return from < present ? [name, from, to, present] : [name, from, to];
}

/** `cut short`: what makes the files has failed, so they may not be all. */
export type Filling = "under way" | "done" | "cut short" | Rereading;

/** Once what the task waits for has ended, its values are read `anew`, or for `more` while it keeps those that it has. */
export type Rereading = "anew" | "more";

export function isRereading(filling: Filling | null | undefined): filling is Rereading {
  return filling === "anew" || filling === "more";
}

/** The values that a task has now, and then those that it had and that are gone. */
export function withEarlierValues(axes: Axis[], written: Axis[], earlier: Axis[]): Axis[] {
  return axes.map((axis, at) => {
    const [source, old] = [written[at], earlier[at]];
    if (!old || !source || !isUnread(source)) return axis;
    if (axis.kind === "rows" && old.kind === "rows") {
      const rows = new Map([...axis.rows, ...old.rows].map((row) => [row.join("\0"), row]));
      const hasMore = rows.size > old.rows.length && axis.names.join() === old.names.join();
      return hasMore ? { ...axis, rows: [...rows.values()] } : old;
    }
    if (axis.kind !== "list" || old.kind !== "list") return axis;
    const values = [...new Set([...axis.values, ...old.values])];
    return values.length > old.values.length ? { ...axis, values } : old;
  });
}

export const NO_EXTENTS: Extents = { windows: [], passes: [], read: [], early: [] };

export function isOpen(axis: Axis): axis is Series {
  return isSeries(axis) && axis.count === null;
}

/** An axis whose values the run has yet to read. */
export type Unread = Axis & { kind: "glob" | "lines" | "table" | "nodes" };

export function isUnread(axis: Axis): axis is Unread {
  return axis.kind === "glob" || axis.kind === "lines" || axis.kind === "table" || axis.kind === "nodes";
}

/** One parameter of a task: its distinct values, and which of them each instance has. */
export abstract class Dimension {
  /** How far apart two instances lie that differ by one step along its axis. */
  stride = 1;
  /** The length of its axis. More than `size` where values repeat, as in a column of a table. */
  steps = 1;
  calendar: CalendarName | undefined;

  constructor(
    readonly name: string,
    readonly size: number,
  ) {}

  abstract value(position: number): string;
  /** -1 if the parameter never has this value. */
  abstract position(value: string): number;
  abstract ordinal(position: number): number | null;
  abstract positionOfOrdinal(ordinal: number): number;
  /** The least of its values, those that have left the window included. */
  abstract get origin(): number;

  /** Whether it has this value, in the window or not. */
  has(ordinal: number): boolean {
    return this.positionOfOrdinal(ordinal) >= 0;
  }

  /** Of an instance's value. */
  ordinalIn(index: number): number | null {
    return this.ordinal(this.positionIn(index));
  }

  positionIn(index: number): number {
    return Math.floor(index / this.stride) % this.size;
  }
}

/** A range is never written out, so a million values cost nothing. */
export class SeriesDimension extends Dimension {
  constructor(
    readonly series: Series,
    /** How many of its first values have left the window. */
    readonly skipped: number,
    size: number,
  ) {
    super(series.name, size);
    this.calendar = series.calendar;
  }

  override has(ordinal: number): boolean {
    return hasTerm(this.series, ordinal);
  }

  value(position: number): string {
    return spell(this.series, this.ordinal(position));
  }

  ordinal(position: number): number {
    return termOf(this.series, this.skipped + position);
  }

  position(value: string): number {
    const at = this.positionOfOrdinal(ordinalOf(value, this.calendar) ?? Number.NaN);
    return at >= 0 && this.value(at) === value ? at : -1;
  }

  positionOfOrdinal(ordinal: number): number {
    const { series } = this;
    if (Number.isNaN(ordinal) || (series.kind === "recurrences" && ordinal > this.ordinal(this.size - 1))) return -1;
    const term =
      series.kind === "range"
        ? Math.abs(Math.round((ordinal - series.from) / series.step))
        : termsBelow(series, ordinal);
    const at = term - this.skipped;
    return at >= 0 && at < this.size && termOf(series, term) === ordinal ? at : -1;
  }

  get origin(): number {
    return Math.min(this.series.from, termOf(this.series, this.skipped + Math.max(0, this.size - 1)));
  }
}

/** A list, or a column of a table, whose values may then repeat. */
class ListDimension extends Dimension {
  private readonly values: string[];
  private readonly positions: Map<string, number>;
  private ordinals: Map<number | null, number> | undefined;
  private least: number | undefined;

  constructor(
    name: string,
    private readonly cells: string[],
  ) {
    const values = [...new Set(cells)];
    super(name, values.length);
    this.values = values;
    this.positions = new Map(values.map((value, at) => [value, at]));
  }

  value(position: number): string {
    return this.values[position] ?? "";
  }

  ordinal(position: number): number | null {
    return ordinalOf(this.value(position));
  }

  position(value: string): number {
    return this.positions.get(value) ?? -1;
  }

  positionOfOrdinal(ordinal: number): number {
    this.ordinals ??= new Map(this.values.map((value, at) => [ordinalOf(value), at]));
    return this.ordinals.get(ordinal) ?? -1;
  }

  get origin(): number {
    this.least ??= this.values.reduce((least, value) => Math.min(least, ordinalOf(value) ?? least), Infinity);
    return this.least;
  }

  override positionIn(index: number): number {
    const row = Math.floor(index / this.stride) % this.cells.length;
    return this.size === this.cells.length ? row : this.position(this.cells[row] ?? "");
  }
}

/** One axis: how many steps it has, the parameters that go into an id, and how to find a step by those. */
interface Part {
  steps: number;
  named: Dimension[];
  derived?: Dimension;
  find(values: string[]): number;
}

function partOf(axis: Exclude<Axis, Unread>, extents: Extents): Part {
  const single = (dimension: Dimension): Part => ({
    steps: dimension.size,
    named: [dimension],
    find: (values) => dimension.position(values[0] ?? ""),
  });
  if (axis.kind === "rows") {
    let rows: Map<string, number> | undefined;
    const find = (values: string[]): number => {
      rows ??= new Map(axis.rows.map((row, at) => [row.join("\0"), at]));
      return rows.get(values.join("\0")) ?? -1;
    };
    const named = axis.names.map(
      (name, column) =>
        new ListDimension(
          name,
          axis.rows.map((row) => row[column] ?? ""),
        ),
    );
    return { steps: axis.rows.length, named, find };
  }
  if (axis.kind === "list") {
    const stemOf = (path: string): string => path.replace(/^.*\/(?=.)/s, "").replace(/(?<=.)\.[^.]*$/s, "");
    const derived = axis.stems ? new ListDimension(`${axis.name}_stem`, axis.values.map(stemOf)) : undefined;
    return { ...single(new ListDimension(axis.name, axis.values)), derived };
  }
  if (axis.kind === "passes") {
    const count = extents.passes.find(([name]) => name === axis.name)?.[1] ?? 1;
    return single(new SeriesDimension({ kind: "range", name: axis.name, from: 0, step: 1, count, width: 0 }, 0, count));
  }
  if (axis.count !== null) return single(new SeriesDimension(axis, 0, axis.count));
  const [, from = axis.from, to = axis.from] = extents.windows.find(([name]) => name === axis.name) ?? [];
  const skipped = termsBelow(axis, from);
  return single(new SeriesDimension(axis, skipped, Math.max(0, termsBelow(axis, to + 1) - skipped)));
}

/**
 * The instances of one task, numbered from 0. With no extents, an open range has its first value and a `repeat` its
 * first pass. A task whose files have not been read has one instance, with no parameters, that stands for them all.
 */
export class Space {
  readonly size: number;
  readonly dimensions: Dimension[];
  readonly isUnread: boolean;
  /** With the values that were read for them. */
  readonly axes: Axis[];
  readonly passes: Extents["passes"];
  private readonly parts: Part[];
  private readonly named: Dimension[];

  constructor(
    readonly task: string,
    written: Axis[],
    extents = NO_EXTENTS,
  ) {
    const axes = extents.read.find(([name]) => name === task)?.[1] ?? written;
    this.axes = axes;
    this.passes = extents.passes;
    this.isUnread = axes.some(isUnread);
    this.parts = this.isUnread ? [] : axes.flatMap((axis) => (isUnread(axis) ? [] : [partOf(axis, extents)]));
    let stride = 1;
    for (const { steps, named, derived } of this.parts.toReversed()) {
      for (const dimension of derived ? [...named, derived] : named) Object.assign(dimension, { stride, steps });
      stride *= steps;
    }
    this.size = stride;
    this.named = this.parts.flatMap(({ named }) => named);
    this.dimensions = this.parts.flatMap(({ named, derived }) => (derived ? [...named, derived] : named));
  }

  dimension(name: string): Dimension | undefined {
    return this.dimensions.find((dimension) => dimension.name === name);
  }

  params(index: number): Pairs {
    return this.dimensions.map((dimension) => [dimension.name, dimension.value(dimension.positionIn(index))]);
  }

  id(index: number): InstanceId {
    let id = this.task;
    for (const dimension of this.named) id += `/${encodeValue(dimension.value(dimension.positionIn(index)))}`;
    return id as InstanceId;
  }

  /** Which of an id's parts between slashes holds a parameter's value. */
  positionInId(name: string): number {
    return this.named.findIndex((dimension) => dimension.name === name) + 1;
  }

  /** -1 if the task has no such instance. */
  indexOf(id: string): number {
    if (!id.startsWith(this.task)) return -1;
    let end = this.task.length;
    let index = 0;
    for (const { named, find } of this.parts) {
      const values: string[] = [];
      while (values.length < named.length) {
        if (id[end] !== "/") return -1;
        const start = end + 1;
        end = id.indexOf("/", start);
        if (end < 0) end = id.length;
        values.push(decodeValue(id.slice(start, end)));
      }
      const step = find(values);
      if (step < 0) return -1;
      index += step * (named[0]?.stride ?? 0);
    }
    return end === id.length ? index : -1;
  }

  /** Whether an instance has all the values of any of these combinations. */
  matches(index: number, combinations: Pairs[]): boolean {
    const has = ([name, value]: Pairs[number]): boolean => {
      const dimension = this.dimension(name);
      return dimension?.value(dimension.positionIn(index)) === value;
    };
    return combinations.some((combination) => combination.every(has));
  }
}

export function decodeValue(value: string): string {
  try {
    return value.includes("%") ? decodeURIComponent(value) : value;
  } catch {
    return value;
  }
}
