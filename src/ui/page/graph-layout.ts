import dagre from "@dagrejs/dagre";
import { plural } from "../../model/units.ts";
import type { GraphEdge } from "../../views/graph.ts";
import { titleOfTask } from "../../views/graph-formats.ts";
import { countsBy } from "../../views/graph-states.ts";
import type { TaskSummary } from "../api.ts";

export const BOX_HEIGHT = 64;
/** Above a box, for the loop by which it waits for itself. */
const LOOP_HEIGHT = 24;

/** A task, or a family that is folded. */
export interface Box extends Pick<TaskSummary, "name" | "counts" | "handled" | "held" | "blocker"> {
  title: string;
  /** Those that it stands for. */
  tasks: string[];
  isFamily: boolean;
}

export interface Drawing {
  width: number;
  height: number;
  /** By name: a box's corner and width, and what is written on its loop. */
  places: Map<string, { x: number; y: number; width: number; loop: string | null }>;
  lines: (GraphEdge & { path: string; x: number; y: number })[];
}

/** A task goes into the outermost of its families that is folded. */
export function fold(
  tasks: TaskSummary[],
  edges: GraphEdge[],
  folded: Set<string>,
): { boxes: Box[]; edges: GraphEdge[] } {
  const boxOf = new Map(
    tasks.map(({ name, families }) => [name, families.findLast((family) => folded.has(family)) ?? name]),
  );
  const boxes = new Map<string, Box>();
  for (const task of tasks) {
    const name = boxOf.get(task.name) ?? task.name;
    const box = boxes.get(name);
    const members = [...(box?.tasks ?? []), task.name];
    boxes.set(name, {
      name,
      tasks: members,
      isFamily: name !== task.name,
      title: name === task.name ? titleOfTask(task) : `${name} (${plural(members.length, "task")})`,
      counts: countsBy((state) => task.counts[state] + (box?.counts[state] ?? 0)),
      handled: task.handled + (box?.handled ?? 0),
      held: task.held + (box?.held ?? 0),
      blocker: box?.blocker ?? task.blocker,
    });
  }
  const between = edges
    .map((edge) => ({ ...edge, from: boxOf.get(edge.from) ?? edge.from, to: boxOf.get(edge.to) ?? edge.to }))
    .filter(({ from, to, label }) => from !== to || !folded.has(from) || label.includes("["));
  return {
    boxes: [...boxes.values()],
    edges: [...new Map(between.map((edge) => [JSON.stringify(edge), edge])).values()],
  };
}

/** Rounds the corners between the points. It ends in a straight piece, from which the arrowhead takes its direction. */
function curve(points: { x: number; y: number }[]): string {
  const steps = points.map(({ x, y }, at) => {
    const next = points[at + 1];
    if (at === 0 || next === undefined) return `${at === 0 ? "M" : "L"}${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  return steps.join("");
}

export function layOut(boxes: Box[], edges: GraphEdge[]): Drawing {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 20, ranksep: 36, marginx: 12, marginy: 12 });
  const loops = new Map<string, string[]>();
  for (const { from, to, label } of edges) if (from === to) loops.set(to, [...(loops.get(to) ?? []), label]);
  const loopOf = (name: string): string | null => loops.get(name)?.join(", ") ?? null;
  // The library keeps its nodes in plain objects, where a task's own name might not be safe as a key.
  for (const { name, title } of boxes) {
    const width = Math.max(160, 8.5 * title.length + 28, 6.5 * (loopOf(name)?.length ?? 0) + 56);
    graph.setNode(`t:${name}`, { width, height: BOX_HEIGHT + (loops.has(name) ? 2 * LOOP_HEIGHT : 0) });
  }
  const between = edges.filter(({ from, to }) => from !== to);
  // What waits for an earlier cycle must not decide the order within one.
  const isBack = ({ label }: GraphEdge): boolean => /\[[^\]=]*-/.test(label);
  const ends = (edge: GraphEdge): [string, string] =>
    isBack(edge) ? [`t:${edge.to}`, `t:${edge.from}`] : [`t:${edge.from}`, `t:${edge.to}`];
  for (const [at, edge] of between.entries())
    graph.setEdge(...ends(edge), { width: 7 * edge.label.length, height: edge.label ? 14 : 0, labelpos: "c" }, `${at}`);
  dagre.layout(graph);

  const places: Drawing["places"] = new Map();
  for (const { name } of boxes) {
    const { x, y, width } = graph.node(`t:${name}`);
    places.set(name, { x: x - width / 2, y: y - BOX_HEIGHT / 2, width, loop: loopOf(name) });
  }
  /** A line meets the box itself, and not the room that is kept around it. */
  const onBox = ({ x, y }: { x: number; y: number }, name: string): { x: number; y: number } => {
    const top = places.get(name)?.y ?? y;
    return { x, y: Math.max(top, Math.min(top + BOX_HEIGHT, y)) };
  };
  const lines = between.map((edge, at) => {
    const { points, x = 0, y = 0 } = graph.edge(...ends(edge), `${at}`);
    const [first, ...inner] = isBack(edge) ? points.toReversed() : points;
    return {
      ...edge,
      x,
      y,
      path: curve([onBox(first, edge.from), ...inner.slice(0, -1), onBox(inner.at(-1), edge.to)]),
    };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, places, lines };
}
