import { plural } from "../../model/units.ts";
import type { CalibrationReport } from "../calibration.ts";
import { calibrationOf } from "../calibration.ts";
import type { RunView } from "../run.ts";
import { type RunState, runStateOf } from "../status.ts";
import { adviceOn } from "./advice.ts";
import { type Account, type Balance, type Guess, horizonOf } from "./balance.ts";
import { addBooks, type Books, emptyBooks, inSeconds } from "./books.ts";
import { criticalPath, type PathStep } from "./critical-path.ts";
import { type Spread, spreadOf } from "./spread.ts";
import type { StageReport } from "./stages.ts";
import { stageReports } from "./stages.ts";
import { type MetricReport, metricReports, type TaskReport, taskReports } from "./tasks.ts";

export interface SiteReport extends Books {
  name: string;
  /** Starts of jobs that ran one task, and of pilots. */
  jobs: number;
  pilots: number;
  queueWait: Spread | null;
  estimated: boolean;
}

export interface PilotReport extends Books {
  site: string;
  queue: string | null;
  job: string | null;
  start: number;
  nodes: string[];
  queueWait: number;
  duration: number;
  attempts: number;
  estimated: boolean;
}

/** `report --json`. Times are in seconds. */
export interface Report extends Books {
  name: string;
  state: RunState;
  startedAt: string;
  elapsed: number;
  /** The part that a scheduler has allocated. */
  charged: Books;
  /** What was not measured, in words. Empty if all was. */
  estimated: string[];
  sites: SiteReport[];
  pilots: PilotReport[];
  tasks: TaskReport[];
  stages: StageReport[];
  criticalPath: PathStep[];
  metrics: MetricReport[];
  advice: string[];
  calibration: CalibrationReport | null;
}

function sumOf(accounts: Account[]): Books {
  const sum = emptyBooks();
  for (const { books } of accounts) addBooks(sum, books);
  return inSeconds(sum);
}

export function queueWaitMs({ allocation, from }: Account): number {
  return Math.max(0, Math.round(from - allocation.queuedAt));
}

function siteReport(name: string, all: Account[]): SiteReport {
  const accounts = all.filter(({ allocation }) => allocation.site === name);
  const queued = accounts.filter(({ allocation }) => allocation.kind !== "local");
  const pilots = queued.filter(({ allocation }) => allocation.kind === "pilot").length;
  return {
    name,
    jobs: queued.length - pilots,
    pilots,
    ...sumOf(accounts),
    queueWait: spreadOf(queued.map(queueWaitMs)),
    estimated: accounts.some(({ guess }) => guess !== null),
  };
}

function pilotReport(account: Account): PilotReport {
  const { site, queue, job, start, nodes } = account.allocation;
  return {
    site,
    queue,
    job,
    start,
    nodes: nodes.map(({ host }) => host),
    queueWait: queueWaitMs(account) / 1000,
    duration: (account.to - account.from) / 1000,
    attempts: account.spans.length,
    estimated: account.guess !== null,
    ...inSeconds(account.books),
  };
}

function estimates(view: RunView, accounts: Account[]): string[] {
  const texts: Record<Guess, string> = {
    live: `not yet seen to end, counted up to ${view.controller ? "now" : "the last news"}, with running attempts as work`,
    unrecorded: "with a start or an end that left no record, timed by when drover heard of it",
    clocks: "by a clock that jumped, with the jump taken out or the times cut to fit",
    size: "counted as asked for, though `exclusive` with no `node` on the site, or `directives`, may have taken more",
  };
  return Object.entries(texts).flatMap(([guess, text]) => {
    const count = accounts.filter((account) => account.guess === guess).length;
    return count > 0 ? [`${plural(count, "allocation")} ${text}`] : [];
  });
}

export function reportOf(view: RunView, balanced: Balance): Report {
  const { state } = view;
  const { accounts } = balanced;
  const sites = Array.from(new Set(accounts.map(({ allocation }) => allocation.site)), (name) =>
    siteReport(name, accounts),
  );
  const tasks = taskReports(state.graph, balanced);
  const neverJoined = accounts.flatMap(({ allocation: { kind, site, goneAt, nodes } }) =>
    kind === "pilot" && goneAt !== null && nodes.length === 0 ? site : [],
  );
  return {
    name: state.plan.name,
    state: runStateOf(view),
    startedAt: new Date(state.createdAt).toISOString(),
    elapsed: Math.max(0, Math.round(horizonOf(view) - state.createdAt)) / 1000,
    ...sumOf(accounts),
    charged: sumOf(accounts.filter(({ allocation }) => allocation.kind !== "local")),
    estimated: estimates(view, accounts),
    sites,
    pilots: accounts.filter(({ allocation }) => allocation.kind === "pilot").map(pilotReport),
    tasks,
    stages: stageReports(state.graph, accounts, state.createdAt),
    criticalPath: criticalPath(state.graph, accounts, state.createdAt),
    metrics: metricReports(balanced).filter(({ id }) => !state.plan.calibration || !id.startsWith("misfit/")),
    calibration: calibrationOf(state),
    advice: adviceOn(sites, tasks, state.end === "cancelled", neverJoined),
  };
}
