import { isDeepStrictEqual } from "node:util";
import { describesJob } from "../model/environment.ts";
import type { JobId } from "../model/ids.ts";
import type { Site } from "../model/plan.ts";
import type { Cluster, Listing, NodeListing, NodeQuery, Sighting, SubmitReply } from "../model/sightings.ts";
import { fill } from "../model/template.ts";
import { SECOND } from "../model/units.ts";
import type { Environment, Host, Reply } from "../model/world.ts";
import { schedulerOf } from "../schedulers/index.ts";
import { noNodes } from "../schedulers/replies.ts";
import { type Conversation, type JobSpec, withChanges } from "../schedulers/scheduler.ts";
import { SURVEYORS, type SurveyReply } from "../schedulers/survey.ts";

/** Keeps a command line far below the system's limit. */
const IDS_PER_COMMAND = 1000;
/** Accounting only adds detail, so it may not hold up a round of listing for long. */
const HISTORY_TIMEOUT_MS = 20 * SECOND;
/** These expire, or say where today's commands are, so they come from the present environment. */
const OF_TODAY = /^(PATH|KRB5CCNAME|SLURM_JWT|X509_USER_PROXY|BEARER_TOKEN_FILE|SSH_AUTH_SOCK)$/;

function chunks<T>(items: T[]): T[][] {
  const count = Math.ceil(items.length / IDS_PER_COMMAND);
  return Array.from({ length: count }, (_, at) => items.slice(at * IDS_PER_COMMAND, (at + 1) * IDS_PER_COMMAND));
}

/** Adapters are pure, so the same replies to the same question mean the same answer. */
interface Exchange<Answer> {
  replies: Reply[];
  answer: Answer;
}

/** The last listing of each cluster. */
export type Listings = Map<string, Exchange<Listing>>;

interface ConverseOptions<Answer> {
  cwd?: string;
  timeoutMs?: number;
  /** Gets each reply. */
  replies?: Reply[];
  known?: Exchange<Answer>;
}

export interface GatewayOptions {
  host: Host;
  user: string;
  /** Where commands other than submits run. */
  cwd: string;
  /** The environment that the run keeps, and that of this process. */
  kept: Environment;
  current: Environment;
  /** What the site's `scheduler_setup` has made of those. */
  setUp?: Environment;
}

/** The only caller of schedulers. It gives each command its deadline and a clean environment, and splits long lists. */
export class Gateway {
  constructor(
    private readonly options: GatewayOptions,
    private readonly listings: Listings = new Map(),
  ) {}

  async submit(spec: JobSpec): Promise<SubmitReply> {
    const { site } = spec;
    const replies: Reply[] = [];
    const answer = await this.converse(site, schedulerOf(site).submit(spec), { cwd: spec.dir, replies });
    // Whatever a command printed before it was cut off, its job may exist.
    if (answer.refusal === undefined || replies.some(({ status }) => typeof status !== "number")) return answer;
    const said = replies.map(({ stdout, stderr }) => `${stdout}\n${stderr}`).join("\n");
    const matches = (patterns: string[]): boolean => patterns.some((pattern) => new RegExp(pattern).test(said));
    if (matches(site.submitErrors.wait)) return { ...answer, refusal: "full" };
    return matches(site.submitErrors.permanent) ? { ...answer, refusal: "permanent" } : answer;
  }

  /** A long queue seldom changes between two listings, and reading it is most of what an idle controller does. */
  async list(cluster: Cluster): Promise<Listing> {
    const { key, site } = cluster;
    const replies: Reply[] = [];
    const conversation = schedulerOf(site).list(cluster, this.options.user);
    const known = this.listings.get(key);
    const answer = await this.converse(site, conversation, { replies, known });
    if (answer !== known?.answer) this.listings.set(key, { replies, answer });
    return answer;
  }

  async survey(site: Site): Promise<SurveyReply> {
    if (site.scheduler === "local") return { queues: [] };
    return this.converse(site, SURVEYORS[site.scheduler].survey(this.options.user));
  }

  async nodes(query: NodeQuery): Promise<NodeListing> {
    const { site } = query;
    if (site.scheduler !== "local") return this.converse(site, schedulerOf(site).nodes(query));
    const { host, cwd, current, kept } = this.options;
    const reply = await host.run({
      argv: ["uname", "-n"],
      env: { ...current, ...kept },
      cwd,
      timeoutMs: site.commandTimeoutMs,
    });
    return reply.status === 0 ? { nodes: [{ name: reply.stdout.trim(), down: null }] } : noNodes("uname", reply);
  }

  /** Null if accounting could not tell. */
  async history(cluster: Cluster, ids: JobId[], ageMs: number): Promise<Sighting[] | null> {
    const { site } = cluster;
    const timeoutMs = Math.min(site.commandTimeoutMs, HISTORY_TIMEOUT_MS);
    const rows: Sighting[][] = [];
    for (const some of chunks(ids)) {
      const { sightings } = await this.converse(site, schedulerOf(site).history(cluster, some, ageMs), { timeoutMs });
      if (sightings === undefined) return null;
      rows.push(sightings);
    }
    return rows.flat();
  }

  /** Returns the last thing that went wrong. */
  async kill(cluster: Cluster, jobs: { id: JobId; name: string | null }[], names: string[]): Promise<string | null> {
    const scheduler = schedulerOf(cluster.site);
    const conversations = [
      ...chunks(jobs).map((some) => scheduler.kill(cluster, some)),
      ...names.map((name) => scheduler.killByName(cluster, name, this.options.user)),
    ];
    // Side by side: the ids were checked against the listing just now, and that must not go stale behind a slow command.
    const failures = await Promise.all(conversations.map((each) => this.converse(cluster.site, each)));
    return failures.findLast((failure) => failure !== null) ?? null;
  }

  private async converse<Answer>(
    site: Site,
    conversation: Conversation<Answer>,
    { cwd = this.options.cwd, timeoutMs = site.commandTimeoutMs, replies = [], known }: ConverseOptions<Answer> = {},
  ): Promise<Answer> {
    const { host } = this.options;
    const { setUp } = this.options;
    const { harmful } = schedulerOf(site);
    const env = setUp
      ? Object.fromEntries(Object.entries(setUp).filter(([name]) => !harmful.test(name)))
      : environmentFor(site, this.options);
    let turn = conversation.next();
    while (!turn.done) {
      const reply = await host.run({ ...turn.value, env: withChanges(env, turn.value.env), cwd, timeoutMs });
      replies.push(reply);
      if (known && isDeepStrictEqual(replies, known.replies)) return known.answer;
      turn = conversation.next(reply);
    }
    return turn.value;
  }
}

/** That of the first `drover run`, so that a job is looked for where it was sent, from any shell. */
export function environmentFor(site: Site, { kept, current }: Pick<GatewayOptions, "kept" | "current">): Environment {
  const { harmful, locators } = schedulerOf(site);
  const env: Environment = {};
  for (const [name, value] of Object.entries(kept)) if (!harmful.test(name) && !describesJob(name)) env[name] = value;
  for (const [name, value] of Object.entries(current)) {
    if (OF_TODAY.test(name) || (locators.test(name) && !(name in env))) env[name] = value;
  }
  if (kept.PATH !== undefined && env.PATH !== kept.PATH) env.PATH += `:${kept.PATH}`;
  for (const [name, value] of site.env) if (locators.test(name)) env[name] = fill(value, (other) => env[other] ?? "");
  return env;
}
