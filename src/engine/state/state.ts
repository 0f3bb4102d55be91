import type { LogSource } from "../../model/assignment.ts";
import type { Choices, Exit, JobRef, LivePhase, PilotOrder, RunEnd, Trouble } from "../../model/events.ts";
import type { HookEvent } from "../../model/hooks.ts";
import type { AgentId, AttemptId, InstanceId, JobId, Token } from "../../model/ids.ts";
import type { Holding, NodeInfo } from "../../model/messages.ts";
import type { HookName, Plan, Site } from "../../model/plan.ts";
import type { Request, Resources } from "../../model/request.ts";
import type { Cluster } from "../../model/sightings.ts";
import type { Result } from "../../model/work.ts";
import { Graph, type Place } from "../graph/graph.ts";
import type { Shelves } from "../graph/shelf.ts";

/** Who has an attempt: a job, an agent, or once it has exited 0, the controller for its checks. */
export type Stage =
  | { kind: "job"; submission: Submission; index: number }
  | { kind: "agent"; agent: Agent }
  | { kind: "checking"; exit: Exit };

export interface AttemptStart {
  /** When we heard of it. */
  at: number;
  /** By the clock of its own node, where that is known. */
  nodeAt: number | undefined;
  log: LogSource;
  /** Where an agent has placed it. */
  holds: Holding[] | null;
  /** Where its own job ran it, once that has ended. */
  hosts?: string[];
}

/** One try at an instance, from the intent to start it until it is settled. */
export interface Attempt {
  id: AttemptId;
  instance: InstanceId;
  /** Null once a new plan has dropped the instance. */
  place: Place | null;
  request: Request;
  /** Where it was sent. */
  site: Site;
  stage: Stage;
  /** When it was sent out, or its job was last requeued. */
  queuedAt: number;
  /** Its job's or its pilot's, once `stage` may no longer lead to that. */
  jobId: JobId | null;
  /** Its latest start; null until we have heard of one. */
  start: AttemptStart | null;
  /** Set once we have decided to end it, to the result that it will then have. */
  ending: Result | null;
  /** A new plan has changed its task: whatever its result, the instance runs again. */
  outdated: boolean;
}

/** One submit: a job or an array. It stays open until all of its jobs are over. */
export interface Submission {
  token: Token;
  name: string;
  site: Site;
  cluster: Cluster;
  isPilot: boolean;
  at: number;
  size: number;
  /** Whether the scheduler has ever acknowledged or listed it. */
  confirmed: boolean;
  jobs: Map<number, Job>;
}

export type Job = TaskJob | PilotJob;

interface AnyJob {
  submission: Submission;
  index: number;
  id: JobId | null;
  phase: LivePhase;
  reason: string;
  /** When the phase began. */
  since: number;
  start: number;
}

export interface TaskJob extends AnyJob {
  kind: "task";
  attempt: Attempt;
}

export interface PilotJob extends AnyJob {
  kind: "pilot";
  order: PilotOrder;
  /** See `Attempt.ending`. */
  ending: Result | null;
  /** The last start that an agent was opened for. */
  agentStart: number;
  hasJoined: boolean;
  /** The agent of its present start has left. */
  left: { at: number; reason: string } | null;
  agent: Agent | null;
}

export interface Agent {
  id: AgentId;
  site: Site;
  /** Kept after the job has ended, until the agent's last reports are in. */
  pilot: { job: PilotJob; start: number } | null;
  /** `at` is when we heard of it, by our own clock. */
  joined: { at: number; nodes: NodeInfo[]; timeLeftMs: number | null } | null;
  /** How much of its reports has been dealt with. */
  offset: number;
  draining: string | null;
  hasWorked: boolean;
  /** Some of its reports are lost. */
  isDamaged: boolean;
  waiting: Set<Attempt>;
  running: Set<Attempt>;
  /** The same attempts, counted by `textOf`. */
  load: Map<string, { need: Resources; waiting: number; running: number }>;
}

const texts = new WeakMap<Resources | Site, string>();

/** The same text for requests that take the same room, and for sites with the same settings. */
export function textOf(value: Resources | Site): string {
  let text = texts.get(value);
  if (text === undefined) {
    text = JSON.stringify(value);
    texts.set(value, text);
  }
  return text;
}

export interface FalseStarts {
  count: number;
  message: string;
}

/** What the successes of a task have taken, in node-seconds. */
export interface Cost {
  successes: number;
  seconds: number;
  /** The part of that which a scheduler gave. */
  scheduled: number;
}

const NO_PLAN: Plan = { name: "", file: "", dir: "", vars: [], sites: [], tasks: [] };

/** All that the events add up to. Only `apply` changes it. */
export class State {
  runId = "";
  createdAt = 0;
  updatedAt = 0;
  /** When it last came to an end. Commands given after that do not lengthen it. */
  endedAt = 0;
  heardAt = 0;
  /** The run's folder, as its last controller knew it. */
  dir = "";
  /** The format that its last controller wrote. */
  format = 1;
  graph = new Graph(NO_PLAN, 0);
  choices: Choices = { set: [], site: null };
  /** Set while the whole run is being cancelled, to how it will end. */
  cancelling: "cancelled" | "failed" | null = null;
  end: RunEnd | null = null;
  /** How the last `drover run` ended, if it had targets. */
  targetsEnd: RunEnd | null = null;
  /** Those of the last `drover run`. The graph forgets them when that leaves. */
  lastTargets: string[] = [];
  /** Under `--stay`: why it waits for a person. */
  stalled: string | null = null;
  nextAttempt = 1 as AttemptId;
  /** The number of the last result. */
  results = 0;
  shelves: Shelves = new Map();
  /** By task. */
  readonly costs = new Map<string, Cost>();
  /** The fingerprints of the files that tasks start, by path. */
  readonly programs = new Map<string, string>();

  readonly attempts = new Map<AttemptId, Attempt>();
  /** Those of `attempts` that are being ended. */
  readonly ending = new Set<Attempt>();
  readonly checking = new Set<Attempt>();
  readonly submissions = new Map<Token, Submission>();
  readonly agents = new Map<AgentId, Agent>();
  /** Every cluster where something of ours may still be queued. */
  readonly clusters = new Map<string, Cluster>();
  /** When each delayed instance's delay began. */
  readonly delayed = new Map<InstanceId, number>();

  /** By `troubleKey`. */
  readonly troubles = new Map<string, Trouble & { since: number; heardAt: number | null }>();
  /** By `kindKey`: the false starts since work last began on such an agent. */
  readonly falseStarts = new Map<string, FalseStarts>();
  /** By site and host: how often a pilot lost that node. */
  readonly nodeFaults = new Map<string, Map<string, number>>();
  /** The interventions that have been applied, with their answers. */
  readonly interventions = new Map<string, { count: number; refusal?: string }>();
  readonly repaired = new Set<string>();
  /** The hooks that are due, and whose end has not been seen. */
  readonly hooks = new Map<string, { command: string; hook: HookEvent; at: number; isOld: boolean }>();
  /** A success clears only what is `isOld`, which is from before the last `drover run`. */
  readonly hookFailures = new Map<HookName, { count: number; last: string; at: number; isOld: boolean }>();

  get plan(): Plan {
    return this.graph.plan;
  }

  get isPlanned(): boolean {
    return this.plan !== NO_PLAN;
  }

  site(name: string): Site | undefined {
    return this.plan.sites.find((site) => site.name === name);
  }

  *jobs(): Generator<Job> {
    for (const submission of this.submissions.values()) yield* submission.jobs.values();
  }

  job({ token, index }: JobRef): Job | undefined {
    return this.submissions.get(token)?.jobs.get(index);
  }

  pilots(): PilotJob[] {
    const pilots: PilotJob[] = [];
    for (const { jobs } of this.submissions.values()) {
      const job = jobs.get(0);
      if (job?.kind === "pilot") pilots.push(job);
    }
    return pilots;
  }
}

export function troubleKey({ site, kind, about }: Omit<Trouble, "message">): string {
  return `${kind} ${about} ${site}`;
}

export function kindKey(site: string, position: number | null): string {
  return `${position} ${site}`;
}

export function endingOf(job: Job): Result | null {
  return job.kind === "task" ? job.attempt.ending : job.ending;
}

export function attemptOf(job: Job | undefined): Attempt | undefined {
  return job?.kind === "task" ? job.attempt : undefined;
}

export function agentOf({ stage }: Attempt): Agent | null {
  return stage.kind === "agent" ? stage.agent : null;
}

/** Null once the job has ended, too. */
export function jobOf({ stage }: Attempt): Job | null {
  return (stage.kind === "job" && stage.submission.jobs.get(stage.index)) || null;
}

export function isSameSite(a: Site, b: Site): boolean {
  return a === b || textOf(a) === textOf(b);
}
