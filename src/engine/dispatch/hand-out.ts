import { isSameHost } from "../../model/nodes.ts";
import type { NodeShape, Site } from "../../model/plan.ts";
import type { Resources } from "../../model/request.ts";
import { formatDuration } from "../../model/units.ts";
import { pilotMisfit, shareOf, spreadOver, timeNeededMs } from "../../placement/arithmetic.ts";
import { paceOf } from "../agents/agents.ts";
import { give, hasDeclined, recall, timeLeftMs } from "../agents/work.ts";
import { LARGEST_HAND } from "../core/limits.ts";
import type { Step } from "../core/step.ts";
import type { Lane } from "../graph/lane.ts";
import { type Agent, type Attempt, textOf } from "../state/state.ts";
import { admit, lanesOf, mayWaitInHand } from "./admit.ts";

/** Shares of a node are fractions, and their sums are not exact. */
const ROUNDING = 1e-6;

/** An agent's room, in nodes. This is a rough guide to how much to hand it; the agent does the placing. */
export class Capacity {
  readonly node: NodeShape | null;
  readonly nodes: number;
  free: number;
  /** How many attempts of each shape it has in hand. */
  private readonly inHand = new Map<string, number>();

  constructor(readonly agent: Agent) {
    this.node = agent.joined?.nodes[0] ?? agent.site.node;
    this.nodes = agent.joined?.nodes.length ?? 1;
    this.free = this.nodes;
    for (const { need, waiting, running } of agent.load.values()) {
      this.free -= running * this.share(need);
      this.take(need, waiting);
    }
  }

  share(need: Resources): number {
    return this.node ? shareOf(need, this.node) : 0;
  }

  fitsNow(need: Resources): number {
    return Math.max(0, Math.floor(this.free / this.share(need) + ROUNDING));
  }

  holds(need: Resources): number {
    return this.inHand.get(textOf(need)) ?? 0;
  }

  take(need: Resources, count: number): void {
    this.free -= count * this.share(need);
    this.inHand.set(textOf(need), this.holds(need) + count);
  }
}

/** Why this agent cannot run the lane's work; null if it can. */
export function misfitOn(step: Step, { agent, node, nodes }: Capacity, lane: Lane): string | null {
  const { request } = lane;
  const kind = agent.pilot?.job.order.kind;
  const { checkpoint } = lane.task;
  if (node === null) return "its nodes are not known yet";
  const here = agent.joined?.nodes[0]?.host;
  if (request.host !== undefined && request.host !== "localhost" && !isSameHost(request.host, here ?? ""))
    return `its host is ${request.host}, and this machine is ${here}`;
  const misfit = kind
    ? pilotMisfit(request, checkpoint, { ...kind, nodes }, node)
    : spreadOver(request.resources, node, nodes).misfit;
  if (misfit) return misfit;
  const leftMs = timeLeftMs(step, agent);
  const needMs = timeNeededMs(request.resources, checkpoint);
  if (leftMs !== null && needMs > leftMs)
    return `it needs ${formatDuration(needMs)}, and ${formatDuration(leftMs)} was left`;
  return hasDeclined(step, agent, lane) ? "the agent gave it back: it does not fit the nodes or the time left" : null;
}

function assign(step: Step, capacity: Capacity, lane: Lane, most: number): void {
  const count = Math.min(most, lane.size, admit(step.state, lane).room);
  if (count <= 0) return;
  give(step, capacity.agent, lane, count);
  capacity.take(lane.request.resources, count);
}

/** Hands ready work to a site's agents: first where it can start at once, then a little more to keep in hand. */
export function handOut(step: Step, site: Site, capacities: Capacity[], spares = true): void {
  const lanes = lanesOf(step.state.graph, site.name);
  const mayWait = mayWaitInHand(step.state.graph);
  for (const capacity of capacities) {
    for (const lane of lanes) {
      if (capacity.free <= ROUNDING) break;
      if (misfitOn(step, capacity, lane) === null)
        assign(step, capacity, lane, capacity.fitsNow(lane.request.resources));
    }
  }
  // With --fail-fast a spare would start before the failure ahead of it was known.
  for (const capacity of spares && !step.options.failFast ? capacities : []) {
    // One of each shape is always in hand, so that the agent can save room for a large task.
    const hand = 1 + Math.min(LARGEST_HAND * capacity.nodes, paceOf(step, capacity.agent));
    let passed = 0;
    for (const lane of lanes) {
      const holds = capacity.holds(lane.request.resources);
      if (holds <= hand / 2 && mayWait(lane) && misfitOn(step, capacity, lane) === null)
        assign(step, capacity, lane, hand - holds);
      else if (++passed > LARGEST_HAND) break;
    }
  }
  if (capacities.length > 1) recallSpares(step, capacities);
}

/** Takes back what one agent has in hand and cannot start, when another has the room for it. */
function recallSpares(step: Step, capacities: Capacity[]): void {
  const roomy = capacities.filter(({ free }) => free > ROUNDING);
  for (const crowded of roomy.length > 0 ? capacities.filter(({ free }) => free < -ROUNDING) : []) {
    const attempts: Attempt[] = [];
    for (const attempt of [...crowded.agent.waiting].reverse()) {
      const { place, request } = attempt;
      if (crowded.free >= -ROUNDING || place === null) break;
      const lane = place.instances.laneOf(place.index);
      const other = roomy.find((each) => each.fitsNow(request.resources) > 0 && misfitOn(step, each, lane) === null);
      if (other === undefined) continue;
      other.take(request.resources, 1);
      crowded.take(request.resources, -1);
      attempts.push(attempt);
    }
    recall(step, crowded.agent, attempts);
  }
}
