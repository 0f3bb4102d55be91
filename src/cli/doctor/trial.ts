import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Controller } from "../../controller/controller.ts";
import { SiteAccess } from "../../controller/site-access.ts";
import type { World } from "../../controller/world.ts";
import { InputError } from "../../model/errors.ts";
import type { Event } from "../../model/events.ts";
import type { JobId } from "../../model/ids.ts";
import { Layout, RUNS_FOLDER, TRIALS } from "../../model/layout.ts";
import type { Plan, Site } from "../../model/plan.ts";
import { quote } from "../../model/text.ts";
import { MINUTE, SECOND } from "../../model/units.ts";
import { describeResult, flatten } from "../../model/words.ts";
import { Source } from "../../runs/choose-plan.ts";
import { inboxMessageOf } from "../../runs/client.ts";
import { type Prepared, prepareRun } from "../../runs/prepare-run.ts";
import type { State } from "../../views/run.ts";
import { describeJob } from "../../views/waits.ts";
import { planAdditions } from "../../workflow/load.ts";
import { distinctRequests } from "../../workflow/tasks/requests.ts";
import { loadOptions } from "../init/detect.ts";

/** Short enough for most queues. A job whose doctor was killed ends by itself after this. */
export const TRIAL_MS = 5 * MINUTE;
const ANSWER = "doctor.answer";

/** What a trial's task does: bash whose output is its answer, and any further keys. */
export interface Errand {
  script: string;
  keys?: { queue?: string; [key: string]: unknown };
}

/** It says where it is, and whether our Node runs there. */
export function greeting(site: Site, { node }: World): Errand {
  const tryNode = `${quote(node)} --version 2>&1 || true`;
  return { script: `echo "$HOSTNAME"; ${site.ssh ? "" : tryNode}` };
}

/** A queue may allow less than a trial's usual time, so it asks for no more than the workflow does there. */
function minutesIn(plan: Plan, site: Site, queue: string | null): number {
  const requests = plan.tasks.flatMap((task) => distinctRequests(plan, task).map(({ request }) => request));
  const pilots = plan.sites.find(({ name }) => name === site.name)?.pilots ?? [];
  const ofTasks = requests.flatMap(({ site: name, queue, resources: { timeMs } }) =>
    name === site.name && timeMs !== null ? [{ queue, timeMs }] : [],
  );
  const asked = (pilots.length > 0 ? pilots : ofTasks).filter((job) => (job.queue ?? site.queue) === queue);
  const longest = asked.reduce((most, { timeMs }) => Math.max(most, timeMs), 0);
  return Math.ceil(Math.min(longest || TRIAL_MS, TRIAL_MS) / MINUTE);
}

/** The plan of one task, which answers and then waits to be cancelled. */
async function planOf(subject: Plan, site: Site, { script, keys }: Errand): Promise<Plan> {
  const { file, dir, vars } = subject;
  const run = [
    `answer=$DROVER_RUN_DIR/${ANSWER}`,
    `{ ${script}\n} >"$answer.part"`,
    'mv "$answer.part" "$answer"',
    `sleep ${(TRIAL_MS - MINUTE) / SECOND}`,
  ].join("\n");
  // Only a job needs a time. An allocation would refuse a task that asks for more than it has left.
  const isJob = site.scheduler !== "local" && site.pilots.length === 0;
  const time = isJob && { time: `${minutesIn(subject, site, keys?.queue ?? site.queue)}m` };
  const doctor = { ...keys, site: site.name, run, ...time };
  const empty: Plan = { name: "doctor", file, dir, vars, sites: [site], tasks: [] };
  const { tasks } = await planAdditions({ doctor }, {}, empty, loadOptions());
  return { ...empty, tasks };
}

/** Whether the site, as it is described, has room for it. */
export async function isPossible(plan: Plan, site: Site, errand: Errand): Promise<boolean> {
  try {
    await planOf(plan, site, errand);
    return true;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

/** A run of one tiny task under the real controller, in a folder of its own beside the workflow's runs. */
export class Trial {
  readonly access: SiteAccess;
  readonly state: State;
  /** The job's id, once the scheduler has taken it. */
  job: JobId | null = null;
  /** The first thing that went wrong. */
  failure: string | null = null;
  hasLeft = false;
  private controller: Controller | null = null;
  private left: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly world: World,
    readonly site: Site,
    readonly layout: Layout,
    private readonly prepared: Prepared,
  ) {
    this.state = prepared.opened.state;
    this.access = new SiteAccess(world, layout, prepared.opened);
  }

  static async prepare(world: World, subject: Plan, given: Site, errand: Errand): Promise<Trial> {
    const site = { ...given, pollMs: Math.min(given.pollMs, 5 * SECOND) };
    const plan = await planOf(subject, site, errand);
    const { file, dir } = plan;
    const origin = {
      file,
      dir,
      read: async () => plan,
      outline: () => ({ name: "doctor", vars: [] }),
    };
    const layout = new Layout(join(dir, RUNS_FOLDER, TRIALS, randomBytes(4).toString("hex")));
    return new Trial(world, site, layout, await prepareRun(world, await Source.open(origin, { dir: layout.dir }), {}));
  }

  get hasBegun(): boolean {
    return this.controller !== null;
  }

  get isQueued(): boolean {
    return [...this.state.jobs()].some(({ phase }) => phase === "queued");
  }

  begin(): void {
    const { lease, opened, start } = this.prepared;
    const onEvents = (events: Event[]): void => events.forEach(this.note, this);
    const onSaving = (failure: string | null): void => {
      this.failure ??= failure;
    };
    this.controller = new Controller(this.world, this.layout, lease, opened, { start, onEvents, onSaving });
    this.left = this.controller.run().then(() => {
      this.hasLeft = true;
    });
  }

  /** The lines that the task wrote, or null if they cannot be seen yet. */
  async answer(): Promise<string[] | null> {
    const { host, layout } = await this.access.siteHost(this.site);
    const text = await host.files.read(`${layout.dir}/${ANSWER}`);
    return text === null ? null : text.toString().trimEnd().split("\n");
  }

  /** How its job stands, and what holds it up. */
  describe(): string {
    const jobs = Array.from(this.state.jobs(), (job) => describeJob(job, Date.now()));
    return [...jobs, ...Array.from(this.state.troubles.values(), ({ message }) => message)].join("; ");
  }

  cancel(): void {
    this.controller?.intervene(inboxMessageOf({ type: "cancel", targets: [] }));
  }

  async stop(): Promise<void> {
    this.controller?.stop();
    await this.left;
  }

  private note(event: Event): void {
    if (event.type === "submitted") this.job ??= event.jobs[0] ?? null;
    else if (event.type === "settled" || event.type === "refused")
      this.failure ??= `it ${describeResult(event.result)}`;
    else if (event.type === "false-start") this.failure ??= flatten(event.message);
    else if (event.type === "trouble" && event.trouble.kind !== "listing")
      this.failure ??= flatten(event.trouble.message);
  }
}
