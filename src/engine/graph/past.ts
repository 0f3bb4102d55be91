import { InputError } from "../../model/errors.ts";
import { type InstanceId, taskOfInstance } from "../../model/ids.ts";
import { NO_GROUP } from "../../model/pairing.ts";
import { spell, termOf } from "../../model/series.ts";
import { isOpen, movedTo, Space } from "../../model/space.ts";
import { type Edge, edgesOf } from "./edge.ts";
import { Graph, type Place } from "./graph.ts";
import type { Instances } from "./instances.ts";
import { spaceAt, stretchesIn, valuesOf } from "./retired.ts";
import { isGlob, matcher, select, selectIn } from "./selection.ts";
import { aheadIn, aheadOf, reachOf, spanOf } from "./spans.ts";
import { Flag, isSettled, Status } from "./status.ts";

/** How many values of the past one graph is built for. */
const VALUES_AT_ONCE = 16;
const GRAPHS_KEPT = 256;

/** An instance that has left the window. Its id is worked out only when it is asked for. */
export interface Retiree {
  name: string;
  ordinal: number;
  status: Status;
  isStale: boolean;
  id(): InstanceId;
}

/** The retired instances of a task that targets name, oldest first; with `statuses`, only those that have one. */
export function* selectRetired(instances: Instances, targets: string[], statuses?: Status[]): Generator<Retiree> {
  const { task, retired } = instances;
  const name = retired.stretches.at(-1)?.series.name;
  if (name === undefined) return;
  const possible = targets.filter((target) => matcher(target, instances) !== false);
  const namesAll = possible.some((target) => matcher(target, instances) === true);
  const spans = possible.map((target) => spanOf(target, instances, name));
  const [least, most] = [Math.min(...spans.map(([each]) => each)), Math.max(...spans.map(([, each]) => each))];
  const isWanted = (status: number): boolean =>
    status !== Status.Absent && (statuses?.includes(status as Status) ?? true);
  for (const stretch of stretchesIn(retired, least, most)) {
    for (const ordinal of stretch.statuses.some(isWanted) ? valuesOf(stretch, least, most) : []) {
      let made: Space | undefined;
      const space = (): Space => {
        made ??= spaceAt(task.name, stretch, ordinal);
        return made;
      };
      const tests = namesAll ? [true] : possible.map((target) => matcher(target, { task, space: space() }));
      for (let index = 0; index < stretch.statuses.length; index++) {
        const status = stretch.statuses[index] as Status;
        if (isWanted(status) && tests.some((test) => (typeof test === "function" ? test(index) : test)))
          yield {
            name,
            ordinal,
            status,
            isStale: ((stretch.flags[index] ?? 0) & Flag.Stale) !== 0,
            id: () => space().id(index),
          };
      }
    }
  }
}

function isMatched(graph: Graph, target: string): boolean {
  if (!select(graph, [target]).next().done || aheadOf(graph, [target]).length > 0) return true;
  return [...graph.byTask.values()].some((instances) => !selectRetired(instances, [target]).next().done);
}

function firstOf(instances: Instances): InstanceId {
  if (instances.space.size === 0) return new Space(instances.task.name, instances.task.each).id(0);
  return instances.space.id(selectIn(instances, ["*"]).next().value?.index ?? 0);
}

export function checkTargets(graph: Graph, targets: string[]): void {
  const target = targets.find((each) => !isMatched(graph, each));
  if (target === undefined) return;
  const instances = graph.byTask.get(target.split(/[/[]/)[0] ?? "");
  const names = [...new Set([...graph.byTask.keys(), ...graph.plan.tasks.flatMap(({ families = [] }) => families)])];
  const first = instances && (selectRetired(instances, ["*"]).next().value?.id() ?? firstOf(instances));
  const open = instances?.task.each.find(isOpen);
  const steps =
    open && (open.kind !== "range" || open.step > 1)
      ? `, with ${open.name} ${[0, 1, 2].map((at) => spell(open, termOf(open, at))).join(", ")}, …`
      : "";
  const hint = instances
    ? `its instances run from ${first} ${open ? `on${steps}` : `to ${instances.space.id(instances.space.size - 1)}`}`
    : `the tasks are ${names.slice(0, 12).join(", ")}${names.length > 12 ? ", …" : ""}`;
  throw new InputError(`no task matches "${target}"; ${hint}`);
}

/** An instance that a target names. A retired one's place takes time to find, and is null if the plan has lost it. */
export interface Match {
  status: Status;
  isStale: boolean;
  /** It lies beyond the window. */
  isToCome?: true;
  id(): InstanceId;
  place(): Place | null;
}

/** Every instance of a run, with those that have left the window. For each of those it builds a graph as it ended. */
export class AllInstances {
  private readonly graphs = new Map<string, Graph>();

  constructor(private readonly graph: Graph) {}

  find(id: InstanceId): Place | null {
    const instances = this.graph.byTask.get(taskOfInstance(id));
    const place = this.graph.find(id);
    if (place || !instances || isGlob(id)) return place && this.withUpstream(place);
    const retiree = selectRetired(instances, [id]).next().value;
    return retiree ? this.graphAround(retiree).find(id) : (this.futureOf(instances, [id]).next().value ?? null);
  }

  *matches(targets: string[], order: "past first" | "present first" = "past first"): Generator<Match> {
    for (const instances of this.graph.named(targets) ?? this.graph.byTask.values()) {
      if (order === "past first") yield* this.pastOf(instances, targets);
      for (const place of selectIn(instances, targets))
        yield {
          status: instances.status(place.index),
          isStale: instances.has(place.index, Flag.Stale),
          id: () => instances.space.id(place.index),
          place: () => this.withUpstream(place),
        };
      for (const place of this.futureOf(instances, targets)) {
        const { space } = place.instances;
        yield {
          status: place.instances.status(place.index),
          isStale: false,
          isToCome: true,
          id: () => space.id(place.index),
          place: () => place,
        };
      }
      if (order === "present first") yield* this.pastOf(instances, targets);
    }
  }

  *places(targets: string[]): Generator<Place> {
    for (const match of this.matches(targets)) {
      const place = match.place();
      if (place) yield place;
    }
  }

  *present(): Generator<Place> {
    for (const place of select(this.graph, ["*"]))
      if (!place.instances.has(place.index, Flag.Returned)) yield this.withUpstream(place);
  }

  private *pastOf(instances: Instances, targets: string[]): Generator<Match> {
    for (const retiree of selectRetired(instances, targets)) {
      const { status, isStale, id } = retiree;
      yield { status, isStale, id, place: () => this.graphAround(retiree).find(id()) };
    }
  }

  private *futureOf(instances: Instances, targets: string[]): Generator<Place, undefined> {
    for (const target of targets) {
      const [, name, ordinal] = aheadIn(this.graph, instances, target) ?? [];
      if (name === undefined || ordinal === undefined) continue;
      const then = this.graphOf(name, ordinal, ordinal).byTask.get(instances.task.name);
      if (then) yield* selectIn(then, [target]);
    }
  }

  /** At the window's start an instance has lost sight of what it waited for. */
  private withUpstream(place: Place): Place {
    const { instances, index } = place;
    const series = instances.retired.stretches.at(-1)?.series;
    const dimension = series && instances.space.dimension(series.name);
    const isCutOff = (edge: Edge): boolean => edge.groupFor(index) === NO_GROUP.retired;
    if (!dimension || !isSettled(instances.status(index)) || !edgesOf(instances.gate).some(isCutOff)) return place;
    const ordinal = dimension.ordinal(dimension.positionIn(index)) ?? 0;
    return this.graphAround({ name: dimension.name, ordinal }).find(instances.space.id(index)) ?? place;
  }

  private graphAround({ name, ordinal }: Pick<Retiree, "name" | "ordinal">): Graph {
    const { plan } = this.graph;
    const series = plan.tasks.flatMap(({ each }) => each.filter(isOpen)).find((axis) => axis.name === name);
    const width = series ? termOf(series, VALUES_AT_ONCE) - series.from : 1;
    const from = Math.floor(ordinal / width) * width;
    const reach = reachOf(plan, name);
    return this.graphOf(name, from - reach, from + width - 1 + reach);
  }

  private graphOf(name: string, from: number, to: number): Graph {
    const { plan, extents, byTask, holds } = this.graph;
    const key = `${from} ${to} ${name}`;
    let graph = this.graphs.get(key);
    if (graph === undefined) {
      const window = movedTo(extents.windows.find((each) => each[0] === name) ?? [name, from, to], from, to);
      const windows = [...extents.windows.filter((each) => each[0] !== name), window];
      graph = new Graph(plan, 0, { extents: { ...extents, windows }, byTask, holds });
      if (this.graphs.size >= GRAPHS_KEPT) this.graphs.clear();
      this.graphs.set(key, graph);
    }
    return graph;
  }
}
