import { environmentFor, Gateway, type GatewayOptions, type Listings } from "../gateway/gateway.ts";
import { withUpstreamRows } from "../history/result-rows.ts";
import { type SiteHost, siteHostOf } from "../hosts/site-host.ts";
import { keptCommand } from "../jobs/kept-agent.ts";
import { type Prepared, prepareWork } from "../jobs/work.ts";
import type { Assignment } from "../model/assignment.ts";
import { environmentToKeep } from "../model/environment.ts";
import { InputError, messageOf } from "../model/errors.ts";
import type { AgentId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import type { Plan, Site } from "../model/plan.ts";
import type { NodeListing, NodeQuery } from "../model/sightings.ts";
import { clusterOf } from "../model/sightings.ts";
import { HOUR, MINUTE, SECOND } from "../model/units.ts";
import type { Environment } from "../model/world.ts";
import { installCalibration } from "./calibration-program.ts";
import { keepEnvironment, remoteEnvironment } from "./environment.ts";
import type { OpenRun } from "./open.ts";
import { launchRemoteAgent, sendAgent } from "./remote-agent.ts";
import { runSchedulerSetup, type SchedulerSetup, SetupRefused } from "./scheduler-setup.ts";
import { noteRemote } from "./sent.ts";
import type { Launch, World } from "./world.ts";

/** How often the agent's files are mended for pilots that wait in the queue. Over SSH a look costs some commands. */
const MEND_MS = { here: 10 * SECOND, overSsh: MINUTE };

/** Remembers what has worked, and tries again what has not. */
function once<T>(done: Map<string, Promise<T>>, key: string, make: () => Promise<T>): Promise<T> {
  const making = done.get(key) ?? make();
  done.set(key, making);
  making.catch(() => done.delete(key));
  return making;
}

/** The controller's way to each site: its folders, its scheduler's commands and its agents. All of these may reject. */
export class SiteAccess {
  private readonly environments = new Map<string, Promise<Environment>>();
  private readonly listings: Listings = new Map();
  private readonly sending = new Map<string, Promise<string[]>>();
  private readonly mendedAt = new Map<string, number>();
  private readonly setups = new Map<string, Promise<SchedulerSetup>>();
  private readonly calibrations = new Map<string, Promise<void>>();
  private emulated: { plan: Plan; hour: number; hosts: Map<string, Promise<void>> } | undefined;

  constructor(
    private readonly world: World,
    private readonly layout: Layout,
    private readonly run: Pick<OpenRun, "state" | "environment"> & Partial<Pick<OpenRun, "replay">>,
  ) {}

  siteHost(site: Site): Promise<SiteHost> {
    return siteHostOf(this.world.hosts, this.layout, this.run.state, site);
  }

  /** As `siteHost`, for work that is about to be sent. It makes sure of the environment, which a purge may have taken. */
  async readyForWork(site: Site): Promise<SiteHost> {
    const siteHost = await this.siteHost(site);
    const { host, remote, layout } = siteHost;
    const environment = remote
      ? await once(this.environments, JSON.stringify(site.ssh), async () => {
          await noteRemote(this.world.files, this.layout, { site, runId: this.run.state.runId });
          await remote.files.makeDir(layout.dir);
          return remoteEnvironment(remote, layout);
        })
      : this.run.environment;
    await keepEnvironment(host.files, layout, environment);
    if (this.run.state.plan.emulate) await this.emulate(site, siteHost);
    return siteHost;
  }

  /** Once for each plan, and anew each hour, in case of a purge. Hooks need it on this machine too. */
  private async emulate(site: Site, siteHost: SiteHost): Promise<void> {
    const { plan } = this.run.state;
    const hour = Math.floor(this.world.clock.monotonic() / HOUR);
    if (this.emulated?.plan !== plan || this.emulated.hour !== hour) this.emulated = { plan, hour, hosts: new Map() };
    const { hosts } = this.emulated;
    const { install } = await import("../importers/cylc/job/install.ts");
    if (site.ssh) await once(hosts, "", async () => install(plan, await this.siteHost({ ...site, ssh: undefined })));
    await once(hosts, site.ssh ? JSON.stringify(site.ssh) : "", () => install(plan, siteHost));
  }

  /** Once for each plan, and anew each hour, in case of a purge. */
  private async equipCalibration(siteHost: SiteHost): Promise<void> {
    const { calibration } = this.run.state.plan;
    if (calibration === undefined) return;
    const key = `${Math.floor(this.world.clock.monotonic() / HOUR)} ${Object.keys(calibration.parts)}`;
    await once(this.calibrations, key, () => installCalibration(calibration, siteHost));
  }

  async prepare(assignment: Assignment, site: Site, siteHost: SiteHost): Promise<Prepared> {
    // An agent outlives a reload.
    if (this.run.state.plan.emulate) await this.emulate(site, siteHost);
    if (!site.ssh) await this.equipCalibration(siteHost);
    if (assignment.attempts[0]?.files) await this.world.noteInputs(assignment);
    const { state, replay } = this.run;
    return prepareWork(replay ? await withUpstreamRows(assignment, state, replay.triesReader()) : assignment, siteHost);
  }

  async gateway(site: Site): Promise<Gateway> {
    this.mendAgent(site);
    return this.openGateway(site);
  }

  /** Never rejects, and writes nothing. */
  nodes(query: NodeQuery): Promise<NodeListing> {
    return this.openGateway(query.site)
      .then((gateway) => gateway.nodes(query))
      .catch((error: unknown) => ({ failure: messageOf(error), isFinal: error instanceof InputError }));
  }

  private async openGateway(site: Site): Promise<Gateway> {
    return new Gateway({ ...(await this.account(site)), setUp: (await this.setUp(site))?.env }, this.listings);
  }

  /** The site as its jobs and agents are to have it, with the way to the scheduler's commands in its `env`. */
  async forJobs(site: Site): Promise<Site> {
    const setup = await this.setUp(site);
    return setup === null ? site : { ...site, env: [...setup.forJobs, ...site.env] };
  }

  private async setUp(site: Site): Promise<SchedulerSetup | null> {
    if (site.schedulerSetup === undefined) return null;
    const { key } = clusterOf(site, null);
    return once(this.setups, key, async () => {
      const account = await this.account(site);
      const { workflowDir } = await this.siteHost(site);
      return runSchedulerSetup(account.host, site, environmentFor(site, account), workflowDir);
    }).catch((error: unknown) => {
      // While jobs are out that it once worked for, it is worth waiting for.
      const hasWorked = [...this.run.state.submissions.values()].some(
        (each) => each.confirmed && each.jobs.size > 0 && each.site.schedulerSetup === site.schedulerSetup,
      );
      throw error instanceof SetupRefused && !hasWorked ? new InputError(error.message) : error;
    });
  }

  private async account(site: Site): Promise<GatewayOptions> {
    const { host, remote } = await this.siteHost(site);
    const login = await remote?.login();
    const account = login
      ? { user: login.user, cwd: login.home, kept: environmentToKeep(login.environment), current: {} }
      : { user: this.world.user, cwd: this.layout.dir, kept: this.run.environment, current: this.world.environment };
    return { host, ...account };
  }

  /** The command that starts an agent at a site. A pilot's agent calls the scheduler too. */
  async agentCommand(site: Site): Promise<string[]> {
    const setup = await this.setUp(site);
    const variables = setup?.forJobs.map(([name]) => `${name}=${setup.env[name]}`) ?? [];
    return [...(variables.length > 0 ? ["/usr/bin/env", ...variables] : []), ...(await this.nodeAndBundle(site))];
  }

  /** Mends the agent's files each time. Calls that come together share the work. */
  private async nodeAndBundle(site: Site): Promise<string[]> {
    const { remote, layout } = await this.readyForWork(site);
    const stem = await this.world.keepAgent(this.layout);
    const key = JSON.stringify(site.ssh ?? null);
    this.mendedAt.set(key, this.world.clock.monotonic());
    if (remote === null) return keptCommand(stem, this.world.node);
    return once(this.sending, key, () => sendAgent(this.world, site, remote, stem, layout)).finally(() =>
      this.sending.delete(key),
    );
  }

  /** A purge may take the files from under a queued pilot, about which the scheduler is asked all the while. */
  private mendAgent(site: Site): void {
    const { state } = this.run;
    const key = JSON.stringify(site.ssh ?? null);
    const now = this.world.clock.monotonic();
    const dueAt = (this.mendedAt.get(key) ?? Number.NEGATIVE_INFINITY) + (site.ssh ? MEND_MS.overSsh : MEND_MS.here);
    if (now < dueAt || state.cancelling || state.end !== null) return;
    this.mendedAt.set(key, now);
    const pilot = [...state.submissions.values()].find(
      (each) => each.isPilot && each.jobs.size > 0 && JSON.stringify(each.site.ssh ?? null) === key,
    );
    // It must not hold up a listing or a kill. If it fails, the pilot does too, and says why.
    if (pilot) this.nodeAndBundle(pilot.site).catch(() => {});
  }

  /** Nothing is known of the process of one that is started over SSH. */
  async launchAgent(site: Site, id: AgentId): Promise<Launch | undefined> {
    const { remote, layout } = await this.siteHost(site);
    if (remote === null) return this.world.launchAgent(layout, id);
    await launchRemoteAgent(site, remote, await this.agentCommand(site), layout, id);
    return undefined;
  }
}
