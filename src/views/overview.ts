import { type Agent, countsOf, Flag, type Instances, type State, Status, stateOf } from "../engine/read.ts";
import type { Counts } from "../model/assignment.ts";
import type { RunEnd } from "../model/events.ts";
import type { Site } from "../model/plan.ts";
import { cycleParameters } from "./cycles.ts";
import { type GraphEdge, type GraphTask, taskGraph } from "./graph.ts";
import { Reasons } from "./reasons.ts";
import type { RunView } from "./run.ts";
import { describeStale, staleGroups } from "./stale.ts";
import { type RunStatus, runStatus, tellingIndex } from "./status.ts";
import { describeTroubles } from "./troubles.ts";
import { describeJob } from "./waits.ts";
import { age, nameOfJob, titleOf } from "./words.ts";

const STALE_LISTED = 20;

/** Why work that could otherwise go on does not, the most pressing first. */
const HOLD_UPS = [
  ["held", Status.Held],
  ["clock", Status.Early],
  ["wait_for", Status.Polling],
  ["retry", Status.Delayed],
  ["queued", Status.Queued],
  ["running", Status.Running],
] as const;
export const BLOCKER_KINDS = ["failed", ...HOLD_UPS.map(([kind]) => kind)] as const;

/** An instance that holds the run back. */
export interface Blocker {
  id: string;
  kind: (typeof BLOCKER_KINDS)[number];
  reason: string;
}

export interface TaskSummary extends GraphTask {
  /** The nearest first. */
  families: string[];
  blocker: Blocker | null;
  counts: Counts;
  held: number;
  stale: number;
  /** How many of its failures do not fail the run. */
  handled: number;
  /** The instance that says most about the task. */
  telling: { id: string; reason: string } | null;
}

export interface NodeSummary {
  host: string;
  cores: number;
  gpus: number;
  busyCores: number;
  busyGpus: number;
}

/** A pilot, or the agent of a `local` site. */
export interface AllocationSummary {
  title: string;
  state: "queued" | "running" | "ending";
  reason: string;
  running: number;
  nodes: NodeSummary[];
}

export interface SiteSummary {
  name: string;
  scheduler: string;
  queued: number;
  running: number;
  troubles: string[];
  allocations: AllocationSummary[];
}

export interface RunSummary extends RunStatus {
  /** Another after `--fresh`. */
  runId: string;
  /** Instances that a hold keeps from starting, and whether one is on the whole run. */
  held: number;
  isHeld: boolean;
  /** The parameters that it cycles over. */
  cycles: string[];
  /** The tasks that the last `drover run` was limited to, and how those have ended. */
  targets: string[];
  targetsEnd: RunEnd | null;
  startedAt: string;
  /** A line for each task and reason. */
  stale: string[];
  tasks: TaskSummary[];
  edges: GraphEdge[];
  sites: SiteSummary[];
}

function nodesOf(agent: Agent | null): NodeSummary[] {
  const nodes = new Map(
    agent?.joined?.nodes.map(({ host, cores, gpus }) => [host, { host, cores, gpus, busyCores: 0, busyGpus: 0 }]),
  );
  for (const { start } of agent?.running ?? []) {
    for (const { host, cores, gpus } of start?.holds ?? []) {
      const node = nodes.get(host);
      if (node)
        Object.assign(node, { busyCores: node.busyCores + cores.length, busyGpus: node.busyGpus + gpus.length });
    }
  }
  return [...nodes.values()];
}

function allocationsOn(view: RunView, name: string): AllocationSummary[] {
  const { state, now } = view;
  const summary = (
    agent: Agent | null,
    title: string,
    phase: AllocationSummary["state"],
    reason: string,
  ): AllocationSummary => ({
    title,
    state: agent?.draining ? "ending" : phase,
    reason: reason + (agent?.draining ? `; it is leaving: ${agent.draining}` : ""),
    running: agent?.running.size ?? 0,
    nodes: nodesOf(agent),
  });
  const pilots = state.pilots().filter(({ submission }) => submission.site.name === name);
  const agents = [...state.agents.values()].filter(({ site, pilot }) => !pilot && site.name === name);
  return [
    ...pilots.map((job) =>
      summary(
        job.agent,
        `Pilot: ${nameOfJob(job)}${job.start > 1 || (job.start > 0 && job.phase === "queued") ? ", requeued" : ""}`,
        job.ending || job.phase === "other" ? "ending" : job.phase,
        describeJob(job, now),
      ),
    ),
    ...agents.map((agent) =>
      summary(agent, "Agent", "running", agent.joined ? `joined ${age(agent.joined.at, now)} ago` : "starting"),
    ),
  ];
}

function faultsOf({ falseStarts, nodeFaults }: State, name: string): string[] {
  return [
    ...[...falseStarts]
      .filter(([key]) => key.slice(key.indexOf(" ") + 1) === name)
      .map(([, { count, message }]) => `${count} in a row could not start: ${message}`),
    ...Array.from(nodeFaults.get(name) ?? [], ([host, count]) => `pilots have lost the node ${host} (${count}×)`),
  ];
}

function siteSummary(view: RunView, { name, scheduler }: Site): SiteSummary {
  const { state, now } = view;
  const attempts = [...state.attempts.values()].filter(({ site }) => site.name === name);
  const running = attempts.filter(({ place }) => place?.instances.status(place.index) === Status.Running).length;
  const troubles = describeTroubles(state, now).filter(({ site }) => site === name);
  return {
    name,
    scheduler: titleOf(scheduler),
    queued: attempts.length - running,
    running,
    troubles: [...troubles.map(({ text }) => text), ...faultsOf(state, name)],
    allocations: allocationsOn(view, name),
  };
}

/** What is already queued or running is not held back, whatever it has been told. */
export function heldIn(instances: Instances): number {
  let count = 0;
  for (let index = 0; index < instances.space.size; index++)
    if (
      instances.has(index, Flag.Held) &&
      stateOf(instances.status(index)) === "waiting" &&
      instances.status(index) !== Status.Absent
    )
      count++;
  return count;
}

export function heldInRun({ graph }: State): Pick<RunSummary, "held" | "isHeld"> {
  const held = Array.from(graph.byTask.values(), heldIn).reduce((sum, count) => sum + count, 0);
  return { held, isHeld: graph.holds.all && graph.unfinished > 0 };
}

function blockerOf(instances: Instances, reasons: Reasons): Blocker | null {
  const blocker = (kind: Blocker["kind"], index: number): Blocker => ({
    id: instances.space.id(index),
    kind,
    reason: reasons.of({ instances, index }),
  });
  for (const index of instances.having(Status.Failed))
    if (!reasons.isHandled({ instances, index })) return blocker("failed", index);
  const isAwaited = instances.outgoing.some(({ to }) => to.count(Status.Blocked) > 0);
  // Work under way holds nothing back unless something waits for it.
  const [kind, status] =
    HOLD_UPS.find(([, each]) => instances.count(each) > 0 && (isAwaited || stateOf(each) === "waiting")) ?? [];
  return kind === undefined || status === undefined ? null : blocker(kind, instances.statuses.indexOf(status));
}

function aboutTable(instances: Instances, reasons: Reasons): Omit<TaskSummary, Exclude<keyof GraphTask, "counts">> {
  const index = tellingIndex(instances, reasons);
  const { retired } = instances;
  const handled = [...instances.having(Status.Failed)].filter((at) => reasons.isHandled({ instances, index: at }));
  return {
    counts: countsOf(instances.totals),
    families: instances.task.families ?? [],
    blocker: blockerOf(instances, reasons),
    held: heldIn(instances),
    stale: instances.staleCount + retired.staleCount,
    handled: handled.length + (retired.counts[Status.Failed] ?? 0),
    telling: index < 0 ? null : { id: instances.space.id(index), reason: reasons.of({ instances, index }) },
  };
}

export function overviewOf(view: RunView): RunSummary {
  const { graph, plan, createdAt } = view.state;
  const { tasks, edges } = taskGraph(graph, true);
  const reasons = new Reasons(view);
  return {
    ...runStatus(view),
    startedAt: new Date(createdAt).toISOString(),
    runId: view.state.runId,
    ...heldInRun(view.state),
    cycles: cycleParameters(plan),
    targets: view.state.lastTargets,
    targetsEnd: view.state.targetsEnd,
    stale: staleGroups(graph).slice(0, STALE_LISTED).map(describeStale),
    tasks: tasks.map((task) => ({ ...task, ...aboutTable(graph.byTask.get(task.name) as Instances, reasons) })),
    edges,
    sites: plan.sites.map((site) => siteSummary(view, site)),
  };
}
