import {
  countsOf,
  Flag,
  type Instances,
  isSettled,
  type PilotJob,
  type Place,
  type State,
  Status,
  stateOf,
} from "../engine/read.ts";
import { hostsOf, type Try } from "../history/tries.ts";
import type { Counts, TaskState } from "../model/assignment.ts";
import { isChecked } from "../model/checks.ts";
import type { RunEnd } from "../model/events.ts";
import { readable } from "../model/ids.ts";
import type { Measurement, Outcome } from "../model/work.ts";
import { Reasons } from "./reasons.ts";
import type { RunView } from "./run.ts";
import { troublesOf } from "./troubles.ts";
import { describeJob } from "./waits.ts";

export type RunState = "running" | "stopped" | "cancelling" | RunEnd;

export interface AttemptStatus {
  site: string;
  job: string | null;
  outcome: Outcome | null;
  exitCode: number | null;
  signal: string | null;
  detail: string | null;
  startedAt: string | null;
  endedAt: string | null;
  /** What it held on each node, where an agent placed it. */
  holds: { host: string; cores: number[]; gpus: string[] }[];
  /** The nodes that it ran on, as far as they are known. */
  hosts: string[];
  /** One is `checked` if it was held to a bound. */
  metrics: (Measurement & { checked: boolean })[];
  /** The last value of each name that it emitted with one, once it has ended. */
  values: Record<string, string>;
}

export interface TaskStatus {
  id: string;
  name: string;
  params: Record<string, string>;
  state: TaskState;
  reason: string;
  /** Why its result may not be what a fresh run would give. */
  stale: string | null;
  held: boolean;
  /** It has failed, and that does not fail the run. */
  handled: boolean;
  /** It has run, and the workflow no longer has it. */
  dropped?: boolean;
  description: string | null;
  emitted: string[];
  attempts: AttemptStatus[];
}

export interface PilotStatus {
  site: string;
  queue: string | null;
  job: string | null;
  state: "queued" | "running" | "ending";
  nodes: number;
  reason: string;
}

/** `status --json`, but for `tasks`, which can be too many to hold at once. */
export interface RunStatus {
  name: string;
  state: RunState;
  counts: Counts;
  pilots: PilotStatus[];
  controller: { host: string; pid: number } | null;
  updatedAt: string;
  troubles: { site: string; message: string }[];
}

export function runStateOf({ state, controller }: Pick<RunView, "state" | "controller">): RunState {
  return state.end ?? (state.cancelling ? "cancelling" : controller ? "running" : "stopped");
}

const TELLING = [
  Status.Failed,
  Status.Queued,
  Status.Running,
  Status.Held,
  Status.Polling,
  Status.Early,
  Status.Unread,
  Status.Delayed,
  Status.Ready,
  Status.Blocked,
  Status.Standby,
  Status.Unwanted,
  Status.Skipped,
];

/** The instance that says most about a task; -1 if none has anything to say. */
export function tellingIndex(instances: Instances, reasons: Reasons): number {
  for (const index of instances.having(Status.Failed)) if (!reasons.isHandled({ instances, index })) return index;
  const status = TELLING.find((each) => instances.count(each) > 0);
  return status === undefined ? -1 : instances.statuses.indexOf(status);
}

/** A line for each task; where there are too many, for the first of those that have not succeeded. */
export function taskLines(view: RunView, most: number): { name: string; counts: Counts; about: string }[] {
  const tasks = [...view.state.graph.byTask.values()];
  const isOpen = (instances: Instances): boolean => instances.count(Status.Succeeded) < instances.space.size;
  const reasons = new Reasons(view);
  return (tasks.length > most ? tasks.filter(isOpen) : tasks).slice(0, most).map((instances) => {
    const { task, space, totals } = instances;
    const index = tellingIndex(instances, reasons);
    const about =
      index < 0 ? "" : `${space.size > 1 ? `${readable(space.id(index))}: ` : ""}${reasons.of({ instances, index })}`;
    return { name: task.name, counts: countsOf(totals), about };
  });
}

export function pilotsOf(state: State, now: number): PilotStatus[] {
  const pilotState = (job: PilotJob): PilotStatus["state"] =>
    job.ending || job.agent?.draining || job.phase === "other" || (job.left && job.phase === "running")
      ? "ending"
      : job.phase;
  return state.pilots().map((job) => ({
    site: job.submission.site.name,
    queue: job.order.kind.queue ?? job.submission.site.queue,
    job: job.id,
    state: pilotState(job),
    nodes: job.order.kind.nodes,
    reason: describeJob(job, now) + (job.agent?.draining ? `; it is leaving: ${job.agent.draining}` : ""),
  }));
}

export function runStatus(view: RunView): RunStatus {
  const { state, controller, now } = view;
  return {
    name: state.plan.name,
    state: runStateOf(view),
    counts: countsOf(state.graph.totals),
    pilots: pilotsOf(state, now),
    controller: controller && { host: controller.host, pid: controller.pid },
    updatedAt: new Date(state.updatedAt).toISOString(),
    troubles: troublesOf(view).map(({ site, text }) => ({ site, message: text })),
  };
}

export function attemptStatus(row: Try): AttemptStatus {
  const { site, job, result, startedAt, endedAt, holds } = row;
  const iso = (ms: number | null): string | null => (ms === null ? null : new Date(ms).toISOString());
  return {
    site,
    job,
    outcome: result?.outcome ?? null,
    exitCode: result?.exitCode ?? null,
    signal: result?.signal ?? null,
    detail: result?.detail ?? null,
    startedAt: iso(startedAt),
    endedAt: iso(endedAt),
    holds: holds ?? [],
    hosts: hostsOf(row),
    metrics: result?.metrics?.map((metric) => ({ ...metric, checked: isChecked(metric) })) ?? [],
    values: Object.fromEntries(result?.values ?? []),
  };
}

export async function taskStatus(view: RunView, reasons: Reasons, place: Place): Promise<TaskStatus> {
  const { instances, index } = place;
  const id = instances.space.id(index);
  return {
    id,
    name: instances.task.name,
    params: Object.fromEntries(instances.space.params(index)),
    state: stateOf(instances.status(index)),
    reason: reasons.of(place),
    stale: instances.staleOf(index)?.why ?? null,
    held: instances.has(index, Flag.Held) && !isSettled(instances.status(index)),
    handled: reasons.isHandled(place),
    description: instances.taskAt(index).description ?? null,
    emitted: instances.notes.get(index)?.emitted ?? [],
    attempts: (await view.triesOf(id)).map(attemptStatus),
  };
}
