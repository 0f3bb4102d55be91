import { basename, dirname, join, parse, resolve } from "node:path";
import { remoteSiteHost } from "../hosts/site-host.ts";
import { ERT_SETTINGS, isCylc, isErt, nameOfCylc } from "../importers/files.ts";
import { jobSpecOf } from "../jobs/job-files.ts";
import { InputError } from "../model/errors.ts";
import type { Choices, Submitting } from "../model/events.ts";
import { type AttemptId, jobName, type Token } from "../model/ids.ts";
import { Layout, RUNS_FOLDER } from "../model/layout.ts";
import type { Pairs, Plan, Site } from "../model/plan.ts";
import { quote } from "../model/text.ts";
import type { Environment } from "../model/world.ts";
import { schedulerOf } from "../schedulers/index.ts";
import { type LoadOptions, loadWorkflow } from "../workflow/load.ts";
import { keptRowsOf } from "../workflow/params/comments.ts";
import { outlineOf } from "../workflow/source/outline.ts";
import { distinctRequests } from "../workflow/tasks/requests.ts";
import { isRun } from "./folders.ts";

export interface PlanOptions {
  dir?: string;
  set?: Pairs;
  site?: string;
  jobs?: number;
  /** A site that the plan must have, for the controller's jobs. */
  asJob?: string;
  isOnlyShown?: boolean;
}

export interface Chosen {
  plan: Plan;
  choices: Choices;
}

/** Stands for the file of a workflow that a program gave as an object. */
export const NO_FILE = "<workflow>";

/** Where a workflow comes from: a file, or a program. */
export interface Origin {
  file: string;
  dir: string;
  read(options: LoadOptions): Promise<Plan>;
  /** `vars` is null for a template, which takes any. */
  outline(): { name: string; vars: string[] | null };
}

export function originOf(file: string): Origin {
  if (isCylc(file)) {
    const read = async (options: LoadOptions): Promise<Plan> =>
      (await (await import("../importers/cylc/load.ts")).loadCylc(file, options)).plan;
    return { file, dir: dirname(file), read, outline: () => ({ name: nameOfCylc(file), vars: null }) };
  }
  if (isErt(file)) {
    const read = async (options: LoadOptions): Promise<Plan> =>
      (await (await import("../importers/ert/load.ts")).loadErt(file, options)).plan;
    return { file, dir: dirname(file), read, outline: () => ({ name: parse(file).name, vars: ERT_SETTINGS }) };
  }
  return { file, dir: dirname(file), read: (options) => loadWorkflow(file, options), outline: () => outlineOf(file) };
}

/** A workflow with this command's flags, and the folder of its run. */
export class Source {
  private constructor(
    private readonly origin: Origin,
    private readonly options: PlanOptions,
    readonly layout: Layout,
    private readonly first: Chosen | InputError,
  ) {}

  /** Throws for a bad workflow, unless there is a run whose remembered flags might yet make it good. */
  static async open(from: string | Origin, options: PlanOptions): Promise<Source> {
    const origin = typeof from === "string" ? originOf(from) : from;
    const first = await load(origin, options, { set: options.set ?? [], site: options.site ?? null }).catch(
      (error: unknown) => {
        if (error instanceof InputError) return error;
        throw error;
      },
    );
    const name = first instanceof InputError ? origin.outline().name : first.plan.name;
    const layout = layoutOf(origin, options, name);
    if (first instanceof InputError && !isRun(layout.dir)) throw first;
    return new Source(origin, options, layout, first);
  }

  /** Empty for a workflow that a program made. */
  get fileIfAny(): string[] {
    return basename(this.origin.file) === NO_FILE ? [] : [this.origin.file];
  }

  /** The plan under the flags that the run remembers, with this command's on top. `earlier` is the plan that it has. */
  async choose(remembered: Choices, earlier?: Plan): Promise<Chosen> {
    const keptRows = earlier && keptRowsOf(earlier);
    if (remembered.set.length === 0 && remembered.site === null && !keptRows?.size && earlier?.now === undefined) {
      if (this.first instanceof InputError) throw this.first;
      return this.first;
    }
    const { vars } = this.origin.outline();
    const set = new Map([
      ...remembered.set.filter(([name]) => vars?.includes(name) ?? true),
      ...(this.options.set ?? []),
    ]);
    return load(
      this.origin,
      this.options,
      { set: [...set], site: this.options.site ?? remembered.site },
      { keptRows, now: earlier?.now },
    );
  }

  /** As `choose`, had `--site` not been given; null if the workflow needs it. */
  async chooseWithoutSite(remembered: Choices, earlier: Plan): Promise<Chosen | null> {
    try {
      const options = { ...this.options, site: undefined, dir: this.layout.dir };
      return await (await Source.open(this.origin, options)).choose(remembered, earlier);
    } catch (error) {
      if (error instanceof InputError) return null;
      throw error;
    }
  }
}

/** Names the flags that apply although this command was not given them. */
export function noticesOfRemembered({ set, site }: Choices, given: PlanOptions = {}): string[] {
  const flags = [
    ...(site !== null && given.site === undefined ? [`--site ${quote(site)}`] : []),
    ...set.flatMap(([name, value]) =>
      given.set?.some(([each]) => each === name) ? [] : `--set ${name}=${quote(value)}`,
    ),
  ];
  const verb = flags.length > 1 ? "are" : "is";
  return flags.length > 0
    ? [`${flags.join(" ")} ${verb} remembered from an earlier \`drover run\`, until you give another value`]
    : [];
}

/** For a run that a program made, which has no file to be read again. */
export function originOfRun(plan: Plan): Origin {
  const outline = { name: plan.name, vars: plan.vars.map(([name]) => name) };
  return { file: plan.file, dir: plan.dir, read: async () => plan, outline: () => outline };
}

function layoutOf({ dir }: Origin, options: PlanOptions, name: string): Layout {
  return new Layout(resolve(options.dir ?? join(dir, RUNS_FOLDER, name)));
}

async function load(
  origin: Origin,
  options: PlanOptions,
  choices: Choices,
  ofRun: Pick<LoadOptions, "keptRows" | "now"> = {},
): Promise<Chosen> {
  const { file, read } = origin;
  const plan = await read({
    ...choices,
    cores: options.jobs ?? null,
    env: process.env as Environment,
    alsoSite: options.asJob,
    isOnlyShown: options.isOnlyShown,
    ...ofRun,
  });
  for (const { label, intent } of sampleSubmits(plan, 1)) {
    try {
      schedulerOf(intent.site).header(
        jobSpecOf(
          intent.site.ssh ? remoteSiteHost("", intent.site.ssh, "run").layout : layoutOf(origin, options, plan.name),
          intent,
        ),
      );
    } catch (error) {
      throw error instanceof InputError ? new InputError(`${file}: ${label}: ${error.message}`) : error;
    }
  }
  return { plan, choices: { ...choices, cores: options.jobs } };
}

/** A submit for each kind of job that the plan can lead to, with at most `members` members. */
export function* sampleSubmits(plan: Plan, members: number): Generator<{ label: string; intent: Submitting }> {
  const token = "runtoken-1-1" as Token;
  const intent = (name: string, site: Site, load: Submitting["load"]): Submitting => ({
    type: "submitting",
    token,
    name: jobName(name, token),
    site,
    cluster: null,
    load,
  });
  for (const site of plan.sites) {
    for (const [position, kind] of site.pilots.entries()) {
      yield {
        label: `pilot ${position + 1} of ${site.name}`,
        intent: intent("pilot", site, { pilot: { position, kind, avoid: [] } }),
      };
    }
  }
  for (const task of plan.sites.some(({ scheduler }) => scheduler !== "local") ? plan.tasks : []) {
    const requests = distinctRequests(plan, task);
    for (const { request, index, space } of requests) {
      const site = plan.sites.find(({ name }) => name === request.site);
      if (site === undefined || site.scheduler === "local" || site.pilots.length > 0) continue;
      const count =
        requests.length === 1
          ? Math.min(task.when ? 1 : members, space.size, task.maxRunning ?? members, site.maxJobs ?? members)
          : 1;
      const instances = Array.from({ length: count }, (_, offset) => space.id(index + offset));
      const label = `${requests.length === 1 ? task.name : space.id(index)} on ${site.name}`;
      yield { label, intent: intent(task.name, site, { batch: { request, first: 1 as AttemptId, instances } }) };
    }
  }
}
