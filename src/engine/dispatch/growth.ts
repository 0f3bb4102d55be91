import { formatCondition } from "../../model/conditions.ts";
import { nodeQueryOf } from "../../model/nodes.ts";
import { NO_GROUP } from "../../model/pairing.ts";
import type { Axis, Task } from "../../model/plan.ts";
import { type Filling, isOpen, isRereading, withEarlierValues } from "../../model/space.ts";
import { refuseInstances } from "../attempts/ending.ts";
import { READ_AGAIN_MS } from "../core/limits.ts";
import { LONG_AGO, remembered } from "../core/memory.ts";
import type { Observation } from "../core/protocol.ts";
import type { Step } from "../core/step.ts";
import { type Edge, edgesOf, type Gate, truthOf } from "../graph/edge.ts";
import type { Graph } from "../graph/graph.ts";
import type { Instances } from "../graph/instances.ts";
import { withoutOwnOutputs } from "../graph/own-outputs.ts";
import { Flag, Status } from "../graph/status.ts";
import { regraph } from "../rework/regraph.ts";
import { slide } from "./open-ranges.ts";

class GrowthWatch {
  /** The tasks whose files are being read; how those stood when that began, and the number of the last result. */
  readonly reading = new Map<string, { filling: Filling; results: number }>();
  /** On our own clock, when a triggered task that has no file yet looks again. */
  readonly readAgainAt = new Map<string, number>();
  /** When a scheduler that has not listed its nodes is asked again. */
  asksAgainAt = LONG_AGO;
  /** The graph that was last searched for missing targets, and how many tasks it had. */
  checked: { graph: Graph | null; tasks: number } = { graph: null, tasks: 0 };
}

const growthWatch = remembered(() => new GrowthWatch());

/** Brings into being the instances that could not be known at the start. */
export function grow(step: Step): void {
  const { state } = step;
  const watch = growthWatch(step);
  for (const [name] of state.plan.runahead ?? []) while (slide(step, name));
  for (const { instances } of state.graph.having(Status.Unread)) readAxes(step, instances);
  for (const [name] of state.graph.extents.early) {
    const instances = state.graph.byTask.get(name);
    const filling = instances && fillingOf(instances);
    if (instances === undefined || instances.filling === filling) continue;
    if (isRereading(instances.filling)) rereadIfDue(step, instances);
    else if (filling === "under way") step.emit({ type: "extended", early: [name, filling] });
    else readAxes(step, instances);
  }
  const { graph } = state;
  const checked = watch.checked.graph === graph ? watch.checked.tasks : 0;
  if (graph.extents.read.length + graph.extents.windows.length > 0)
    refuseUnpaired(step, graph.plan.tasks.slice(checked));
  watch.checked = { graph, tasks: graph.plan.tasks.length };
}

function producersOf(gate: Gate | null): Edge[] {
  return edgesOf(gate).filter((edge) => edge.from !== edge.to && !edge.isToClients);
}

/** What a task that has failed has left is not read. */
function rereadIfDue(step: Step, instances: Instances): void {
  const filling = fillingOf(instances);
  if (filling === "under way") return;
  const mayRun = (status: number, index: number): boolean =>
    status !== Status.Absent && truthOf(instances.gate, index) !== false;
  const wasTriggered = (_: number, index: number): boolean =>
    instances.has(index, Flag.Forced) || instances.notes.get(index)?.isEarly === true;
  const { name } = instances.task;
  if (filling === "done" || instances.statuses.some(mayRun)) readAxes(step, instances);
  else {
    // What was triggered on a part of its files still has only that part.
    step.emit({
      type: "extended",
      ...(instances.statuses.some(wasTriggered) ? { early: [name, filling] } : { reread: name }),
    });
    // That may decide what an earlier entry waits for.
    step.wakeAt = step.now.monotonic;
  }
}

function onReread(step: Step, instances: Instances, axes: Axis[] | null, results: number): void {
  const { task, space, filling, gate } = instances;
  const hasRunSince = ({ from }: Edge): boolean => from.results.some((number) => number > results);
  if (fillingOf(instances) === "under way" || producersOf(gate).some(hasRunSince)) return;
  const found = axes && withoutOwnOutputs(step.state.graph, instances, axes);
  const values = found && filling === "more" ? withEarlierValues(found, task.each, space.axes) : found;
  if (values) regraph(step, { type: "extended", read: [task.name, values], reread: task.name });
  else regraph(step, { type: "extended", [filling === "more" ? "reread" : "unread"]: task.name });
}

/** How far the tasks have come that make this one's files. */
function fillingOf({ gate, statuses }: Instances): Filling {
  const edges = producersOf(gate);
  if (edges.some((edge) => !edge.isDecided)) return "under way";
  const isMissed = (status: number, index: number): boolean =>
    status !== Status.Absent && truthOf(gate, index) === false;
  return edges.some((edge) => edge.hasMisses) && statuses.some(isMissed) ? "cut short" : "done";
}

function readAxes(step: Step, instances: Instances): void {
  const { reading, readAgainAt } = growthWatch(step);
  const { name, each } = instances.task;
  if (reading.has(name) || !step.reached(readAgainAt.get(name) ?? step.now.monotonic)) return;
  reading.set(name, { filling: fillingOf(instances), results: step.state.results });
  const { plan } = step.state;
  step.act({ type: "read-axes", task: name, axes: each, dir: plan.dir, nodes: nodeQueryOf(plan, instances.task) });
}

export function onAxesRead(
  step: Step,
  { task, asked, axes, failure, silentSite }: Observation & { type: "read-axes" },
): void {
  const { reading, readAgainAt } = growthWatch(step);
  const { filling = "done", results = 0 } = reading.get(task) ?? {};
  reading.delete(task);
  const instances = step.state.graph.byTask.get(task);
  if (!instances || (instances.filling === null && instances.status(0) !== Status.Unread)) return;
  if (JSON.stringify(instances.task.each) !== JSON.stringify(asked)) return;
  const { site } = nodeQueryOf(step.state.plan, instances.task) ?? {};
  if (site) step.note(site.name, "nodes", silentSite ? failure : null);
  if (silentSite) {
    growthWatch(step).asksAgainAt = step.now.monotonic + silentSite.pollMs;
    readAgainAt.set(task, growthWatch(step).asksAgainAt);
    return;
  }
  const wasTriggered = instances.filling !== null || instances.has(0, Flag.Forced);
  if (isRereading(instances.filling)) onReread(step, instances, axes, results);
  else if (axes) step.emit({ type: "extended", read: [task, axes], ...(wasTriggered && { early: [task, filling] }) });
  else if (instances.filling !== null) step.emit({ type: "extended", unread: task });
  else if (wasTriggered && filling === "under way") readAgainAt.set(task, step.now.monotonic + READ_AGAIN_MS);
  else refuseInstances(step, [{ instances, index: 0 }], failure ?? "");
}

/** Whether some task's files are still to be read again. */
export function awaitsFiles(step: Step): boolean {
  const { graph } = step.state;
  const isAwaited = ([name]: [string, Filling]): boolean => {
    const instances = graph.byTask.get(name);
    // What the targets do not need will not end.
    return !!instances?.isFilling && (graph.count(Status.Unwanted) === 0 || fillingOf(instances) !== "under way");
  };
  return isReading(step) || graph.extents.early.some(isAwaited);
}

export function isReading(step: Step): boolean {
  const { reading, asksAgainAt } = growthWatch(step);
  return reading.size > 0 || !step.reached(asksAgainAt);
}

/** Whether a task may yet get more instances: by another pass, another value of an open range, or more files. */
export function mayGetMore(graph: Graph, instances: Instances): boolean {
  const growing = ({ task }: Instances): string[] =>
    task.each.flatMap((axis) => (axis.kind === "passes" || isOpen(axis) ? [axis.name] : []));
  const names = growing(instances);
  const goesOn = (other: Instances): boolean => other.toDo > 0 && growing(other).some((name) => names.includes(name));
  return instances.isFilling || (names.length > 0 && [...graph.byTask.values()].some(goesOn));
}

/** A target that is missing only shows once the values are known. */
function refuseUnpaired(step: Step, tasks: Task[]): void {
  for (const instances of tasks.flatMap(({ name }) => step.state.graph.byTask.get(name) ?? [])) {
    for (const edge of isRereading(instances.filling) ? [] : edgesOf(instances.gate)) {
      if (isRereading(edge.from.filling)) continue;
      const unpaired = [...instances.having(Status.Blocked)].filter(
        (index) => edge.groupFor(index) === NO_GROUP.missing,
      );
      const detail = `it waits for ${formatCondition(edge.dependency)}, which has no instance with its values`;
      refuseInstances(
        step,
        unpaired.map((index) => ({ instances, index })),
        detail,
      );
    }
  }
}
