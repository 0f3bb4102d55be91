import type { AgentId, AttemptId, Token } from "./ids.ts";

export const RUNS_FOLDER = ".drover";
/** Beside a run's folder: where `--fresh` puts the old runs, `doctor` its trials, and each run its results. */
export const ARCHIVE = ".archive";
export const TRIALS = ".doctor";
export const HISTORY = ".history";

/** Where everything lies in a run folder. `docs/run-folder.md` describes each file. */
export class Layout {
  readonly journal: string;
  readonly lease: string;
  readonly inbox: string;
  /** Where the folder was when it last had a controller, which tells a copy even if its journal is lost. */
  readonly origin: string;
  /** The environment of the first `drover run`: as JSON, and as bash for jobs. */
  readonly environment: string;
  readonly environmentScript: string;
  readonly jobs: string;
  readonly agents: string;
  /** Batch scripts as they were when their tasks were sent. */
  readonly scripts: string;
  /** What a detached controller prints. */
  readonly controllerLog: string;
  /** The records of hooks, and what they print. */
  readonly hooks: string;
  readonly hookLog: string;
  /** A file for each SSH site that has been sent something. */
  readonly remotes: string;
  /** A file for each live attempt of a task that emits. */
  readonly emits: string;
  /** The jobs that control a run under `--as-job`. */
  readonly chain: string;
  /** The attempts whose logs `clean --older-than` has removed. */
  readonly cleaned: string;
  /** A cache of what the journal adds up to, which only large runs have. */
  readonly snapshot: string;
  /** The part of that cache which only grows: the attempts that have ended. */
  readonly index: string;
  /** Left by a reader that has found damage, so that the next controller reads the whole journal. */
  readonly recheck: string;

  constructor(readonly dir: string) {
    this.snapshot = `${dir}/snapshot`;
    this.index = `${dir}/snapshot.index`;
    this.recheck = `${dir}/journal.recheck`;
    this.hooks = `${dir}/hooks`;
    this.emits = `${dir}/emits`;
    this.chain = `${dir}/chain`;
    this.cleaned = `${dir}/cleaned`;
    this.remotes = `${dir}/remotes`;
    this.hookLog = `${dir}/hooks.log`;
    this.journal = `${dir}/journal`;
    this.lease = `${dir}/lease`;
    this.origin = `${dir}/origin`;
    this.inbox = `${dir}/inbox`;
    this.environment = `${dir}/environment.json`;
    this.environmentScript = `${dir}/environment.sh`;
    this.jobs = `${dir}/jobs`;
    this.agents = `${dir}/agents`;
    this.scripts = `${dir}/scripts`;
    this.controllerLog = `${dir}/controller.log`;
  }

  job(token: Token): JobFolder {
    return new JobFolder(`${this.jobs}/${token}`);
  }

  emitFile(attempt: AttemptId): string {
    return `${this.emits}/${attempt}`;
  }

  hook(id: string): string {
    return `${this.hooks}/${id}`;
  }

  agent(id: AgentId): AgentFolder {
    return new AgentFolder(`${this.agents}/${id}`);
  }
}

/** Within a run folder, how the names of what is kept of an attempt's long streams start. A folder has 1,000 attempts. */
export function keptStreamsOf(attempt: AttemptId): string {
  return `streams/${Math.floor(attempt / 1000)}/${attempt}`;
}

/** The files of one submit. The wrapper in `jobs/wrapper.sh` knows these names too. */
export class JobFolder {
  readonly script: string;
  readonly manifest: string;
  readonly claims: string;
  /** The claims and records in one file, once every member is settled. */
  readonly records: string;
  /** What the scheduler and the wrapper themselves print. */
  readonly schedulerLog: string;

  constructor(readonly dir: string) {
    this.script = `${dir}/job.sh`;
    this.manifest = `${dir}/manifest.json`;
    this.claims = `${dir}/claims`;
    this.records = `${dir}/records.json`;
    this.schedulerLog = `${dir}/scheduler.log`;
  }

  claim(index: number, start: number): string {
    return `${this.claims}/${index}.${start}`;
  }

  record(index: number, start: number): string {
    return `${this.claim(index, start)}.record`;
  }

  /** Where the ranks of a start note what they have used. */
  ranks(index: number, start: number): string {
    return `${this.claim(index, start)}.ranks`;
  }

  /** A stream with no output leaves no file. */
  log(index: number, start: number, stream: "out" | "err"): string {
    return `${this.dir}/${index}.${start}.${stream}`;
  }
}

export class AgentFolder {
  readonly settings: string;
  readonly lease: string;
  readonly reports: string;
  /** Written to by an agent that wants its reports read now, not at the next poll. */
  readonly wakeUp: string;
  /** What the agent itself prints. */
  readonly stderr: string;

  constructor(readonly dir: string) {
    this.settings = `${dir}/settings.json`;
    this.lease = `${dir}/lease`;
    this.reports = `${dir}/reports`;
    // Agents of earlier releases know it by this name.
    this.wakeUp = `${dir}/bell`;
    this.stderr = `${dir}/stderr`;
  }

  /** Where the ranks of an attempt note what they have used. */
  ranks(attempt: AttemptId): string {
    return `${this.dir}/ranks.${attempt}`;
  }

  orders(epoch: number): string {
    return `${this.dir}/orders.${epoch}`;
  }

  /** The epochs that have orders among these entries of the folder, oldest first. */
  static orderEpochs(names: string[]): number[] {
    return names.flatMap((name) => (/^orders\.\d+$/.test(name) ? [Number(name.slice(7))] : [])).sort((a, b) => a - b);
  }
}
