import type { Action, Observation, Scanned } from "../engine/index.ts";
import { References } from "../history/references.ts";
import { inspectClaims, prune, scanClaims } from "../jobs/claims.ts";
import { jobSpecOf, pilotJobFiles, taskJobFiles } from "../jobs/job-files.ts";
import { refresh } from "../jobs/refresh.ts";
import { callWaitFor } from "../jobs/wait-for.ts";
import type { Lease } from "../journal/lease.ts";
import { EMITS_CHUNK_BYTES, emissionsIn } from "../model/emits.ts";
import { codeOf, FileFault, InputError, messageOf, UnreadableOutput, unreachable } from "../model/errors.ts";
import type { AgentId, Token } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { withNodes } from "../model/nodes.ts";
import type { Axis, Site } from "../model/plan.ts";
import type { Cluster, SubmitReply } from "../model/sightings.ts";
import type { Examined } from "../model/work.ts";
import { AgentLink } from "./agent-link.ts";
import { Hooks } from "./hooks.ts";
import type { OpenRun } from "./open.ts";
import { usedRemotes } from "./sent.ts";
import { SiteAccess } from "./site-access.ts";
import type { World } from "./world.ts";

type Of<Type extends Action["type"]> = Extract<Action, { type: Type }>;

/** The answer, or why there is none. */
function outcomeOf<T>(doing: Promise<T>): Promise<[T, null] | [null, string, unknown]> {
  return doing.then(
    (answer) => [answer, null],
    (error: unknown) => [null, messageOf(error), error],
  );
}

/** Does what the engine asks, and turns every outcome, failures included, into an observation. */
export class Performer {
  private readonly links = new Map<AgentId, AgentLink>();
  private readonly access: SiteAccess;
  readonly hooks: Hooks;
  private readonly references: References;

  constructor(
    private readonly world: World,
    private readonly layout: Layout,
    private readonly lease: Lease,
    private readonly run: OpenRun,
    private readonly onWakeUp: (agent: AgentId) => void,
  ) {
    this.access = new SiteAccess(world, layout, run);
    this.references = new References(layout, run.state);
    this.hooks = new Hooks(world, layout, run.state, run.environment);
  }

  async perform(action: Action): Promise<Observation | null> {
    const { access, world } = this;
    switch (action.type) {
      case "submit":
        return { type: "submit", token: action.intent.token, reply: await this.submit(action) };
      case "list":
      case "kill":
        return this.ask(action);
      case "scan":
        return {
          type: "scan",
          cluster: action.cluster.key,
          jobs: (await Promise.all(action.tokens.map((token) => this.scan(action.cluster, token)))).flat(),
        };
      case "inspect":
        return this.inspect(action);
      case "prune":
        // Files that stay behind do no harm.
        await outcomeOf(
          access.siteHost(action.site).then(({ host, layout }) => prune(host.files, layout.job(action.token))),
        );
        return null;
      case "open-agent":
      case "order":
      case "read-agent":
        return this.tellAgent(action);
      case "read-axes":
        return this.readAxes(action);
      case "list-nodes":
        return { type: "list-nodes", key: action.key, listing: await access.nodes(action.query) };
      case "check": {
        const [checked, failure, error] = await outcomeOf(this.check(action));
        return {
          type: "check",
          attempt: action.attempt,
          checked,
          failure,
          unreadable: error instanceof UnreadableOutput,
        };
      }
      case "poll": {
        const { instance, site, assignment, timeoutMs } = action;
        const [answer, failure] = await outcomeOf(
          access.readyForWork(site).then((siteHost) => callWaitFor(assignment, site, siteHost, timeoutMs)),
        );
        return {
          type: "poll",
          instance,
          ...(answer ?? { outcome: "away", output: `could not be called: ${failure}` }),
        };
      }
      case "read-emits":
        return this.readEmits(action);
      case "prune-emits":
        await outcomeOf(
          access.siteHost(action.site).then(({ host, layout }) => host.files.remove(layout.emitFile(action.attempt))),
        );
        return null;
      case "hook":
        return { type: "hook", id: action.id, outcome: await this.hooks.run(action.id) };
      case "prune-hook":
        await outcomeOf(world.files.remove(this.layout.hook(action.id)));
        return null;
      case "refresh":
        // The next one is only an hour away.
        await outcomeOf(this.refresh(action));
        return null;
      default:
        return unreachable(action);
    }
  }

  /** Lets go of the agents that are no longer open. */
  keepLinks(open: { has(id: AgentId): boolean }): void {
    for (const [id, link] of this.links) {
      if (open.has(id)) continue;
      link.close();
      this.links.delete(id);
    }
  }

  private async readAxes({ task, axes: asked, dir, nodes: query }: Of<"read-axes">): Promise<Observation> {
    const listing = query && (await this.access.nodes(query));
    if (query && listing?.failure !== undefined) {
      const silentSite = listing.isFinal ? undefined : query.site;
      return { type: "read-axes", task, asked, axes: null, failure: listing.failure, silentSite };
    }
    const read = async (): Promise<Axis[]> =>
      this.world.readAxes(query && listing?.nodes ? withNodes(asked, query, listing.nodes) : asked, dir);
    const [axes, failure] = await outcomeOf(read());
    return { type: "read-axes", task, asked, axes, failure };
  }

  private async check(action: Of<"check">): Promise<Examined> {
    const { site, instance, attempt } = action;
    const checklist = await this.references.fill(action.checklist, instance, attempt, this.run.replay.triesReader());
    return this.world.examine({ ...action, checklist }, await this.access.siteHost(site));
  }

  private link(id: AgentId, site: Site): AgentLink {
    const link =
      this.links.get(id) ?? new AgentLink(this.world, this.access, this.lease.epoch, id, site, () => this.onWakeUp(id));
    this.links.set(id, link);
    return link;
  }

  private async tellAgent(action: Of<"open-agent" | "order" | "read-agent">): Promise<Observation> {
    if (action.type === "open-agent") {
      const { agent, site } = action.intent;
      const error = await this.link(agent, site)
        .open(action.settings)
        .then(
          () => null,
          (thrown: unknown) => thrown,
        );
      return {
        type: "open-agent",
        agent,
        failure: error === null ? null : messageOf(error),
        final: error instanceof InputError || error instanceof FileFault,
      };
    }
    const { agent, site } = action;
    if (action.type === "order") {
      const [faults, failure, error] = await outcomeOf(this.link(agent, site).send(action.orders));
      const unprepared = failure !== null && site.ssh !== undefined && codeOf(error) !== "EHOSTUNREACH";
      return { type: "order", agent, failure, unprepared, faults: faults ?? [] };
    }
    const [news, failure] = await outcomeOf(this.link(agent, site).read(action));
    return { type: "read-agent", agent, news, failure };
  }

  private async ask(action: Of<"list" | "kill">): Promise<Observation> {
    const { cluster } = action;
    const [gateway, failure] = await outcomeOf(this.access.gateway(cluster.site));
    if (action.type === "list")
      return { type: "list", cluster: cluster.key, listing: gateway ? await gateway.list(cluster) : { failure } };
    return {
      type: "kill",
      cluster: cluster.key,
      failure: gateway ? await gateway.kill(cluster, action.jobs, action.names) : failure,
    };
  }

  private async submit({ intent, assignment }: Of<"submit">): Promise<SubmitReply> {
    const { access } = this;
    const { site, token } = intent;
    let send: () => Promise<SubmitReply>;
    try {
      const siteHost = await access.readyForWork(site);
      const { host, layout } = siteHost;
      const folder = layout.job(token);
      const spec = jobSpecOf(layout, { ...intent, site: await access.forJobs(site) });
      const { work, faults = [] } = assignment ? await access.prepare(assignment, site, siteHost) : {};
      if (faults[0]) return { refusal: "files", message: faults[0][1], unsent: true, faults };
      const texts = work
        ? taskJobFiles(layout, spec, work)
        : pilotJobFiles(layout, spec, intent, await access.agentCommand(site));
      await host.files.makeDir(folder.claims);
      await host.files.replace(folder.manifest, JSON.stringify(intent));
      for (const { name, text } of texts)
        await host.files.replace(`${folder.dir}/${name}`, text, { executable: text.startsWith("#!") });
      const gateway = await access.gateway(site);
      send = () => gateway.submit(spec);
      // Had we been frozen and replaced, these files might have reopened an attempt that our successor closed.
      if (!(await this.lease.renew())) return { refusal: "unreachable", message: "another controller has taken over" };
    } catch (error) {
      return {
        refusal: error instanceof InputError || error instanceof FileFault ? "permanent" : "unreachable",
        message: messageOf(error),
        unsent: true,
      };
    }
    return send();
  }

  private async readEmits({ site, attempts }: Of<"read-emits">): Promise<Observation> {
    const reads = attempts.map(async ({ attempt, from, isOver }) => {
      const [bytes, failure] = await outcomeOf(
        this.access
          .siteHost(site)
          .then(({ host, layout }) => host.files.read(layout.emitFile(attempt), from.offset, EMITS_CHUNK_BYTES)),
      );
      return {
        attempt,
        isOver,
        failure,
        read: failure === null ? emissionsIn(bytes ?? new Uint8Array(), from, isOver) : null,
      };
    });
    return { type: "read-emits", attempts: await Promise.all(reads) };
  }

  private async refresh({ site, tokens, agents }: Of<"refresh">): Promise<void> {
    if (site && tokens.length + agents.length === 0) {
      // A site that has had nothing is not logged in to.
      const used = await usedRemotes(this.world.files, this.layout);
      if (!used.some((each) => JSON.stringify(each.site.ssh) === JSON.stringify(site.ssh))) return;
    }
    const { host, layout } = site
      ? await this.access.siteHost(site)
      : { host: this.world.hosts.local, layout: this.layout };
    await refresh(host, layout, site !== null, tokens, agents);
  }

  /** A scan only hurries things along, so one that fails is no loss. */
  private async scan({ site }: Cluster, token: Token): Promise<Scanned[]> {
    const [members] = await outcomeOf(
      this.access.siteHost(site).then(({ host, layout }) => scanClaims(host.files, layout.job(token))),
    );
    return Array.from(members ?? [], ([index, { recorded, ended }]) => ({
      token,
      index,
      start: recorded,
      ended: ended > 0 && ended === recorded,
    }));
  }

  private async inspect({ cluster, jobs, history: query }: Of<"inspect">): Promise<Observation> {
    const { access } = this;
    const [history] = query
      ? await outcomeOf(
          access.gateway(cluster.site).then((gateway) => gateway.history(cluster, query.ids, query.ageMs)),
        )
      : [null];
    const observation: Observation = { type: "inspect", cluster: cluster.key, jobs: [], history, failures: [] };
    const byToken = new Map<Token, typeof jobs>();
    for (const job of jobs) if (byToken.get(job.token)?.push(job) === undefined) byToken.set(job.token, [job]);
    for (const [token, members] of byToken) {
      const [found, failure] = await outcomeOf(
        access.siteHost(cluster.site).then(({ host, layout }) => inspectClaims(host.files, layout.job(token), members)),
      );
      if (failure !== null) observation.failures.push([token, failure]);
      for (const [at, evidence] of found?.entries() ?? [])
        observation.jobs.push({ token, index: members[at]?.index ?? 0, evidence });
    }
    return observation;
  }
}
