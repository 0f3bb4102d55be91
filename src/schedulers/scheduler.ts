import type { JobId } from "../model/ids.ts";
import type { Header, Site } from "../model/plan.ts";
import type { Resources } from "../model/request.ts";
import type { Cluster, Listing, NodeListing, NodeQuery, SubmitReply } from "../model/sightings.ts";
import type { Environment, Reply } from "../model/world.ts";

/** What a job asks of its scheduler. */
export interface JobSpec {
  name: string;
  site: Site;
  queue: string | null;
  account: string | null;
  /** The one node that it must run on. That beats any directive or line of a script. */
  host?: string;
  /** The site's, and then the task's or the pilot's. */
  directives: string[];
  /** For a user's script that goes as it is written. The task's own directives are then in `over`, and not above. */
  header?: Header & { over: string[] };
  /** More than 1 makes an array. */
  count: number;
  /** For a pilot: a rank for each core of its nodes. */
  resources: Resources;
  /** How the ranks spread, where the site's nodes are known or the task says. */
  nodes: number | null;
  ranksPerNode: number | null;
  /** A pilot takes all of the GPUs and memory of `site.node` on each node, and keeps off the hosts in `avoid`. */
  pilot: { avoid: string[] } | null;
  /** The job's folder, where the submit runs; the script in it; and the file for what the script itself prints. */
  dir: string;
  script: string;
  log: string;
}

export interface Call {
  argv: string[];
  stdin?: string;
  /** Changes to the environment; null removes a variable. */
  env?: Record<string, string | null>;
}

/** Yields the commands to run, is given their replies, and returns what they mean. The gateway does the running. */
export type Conversation<Answer> = Generator<Call, Answer, Reply>;

/** Translates between drover and one scheduler. It has no policy, no I/O and no state. */
export interface Scheduler {
  /** Variables that must not reach its commands, because they change what those print or do. */
  harmful: RegExp;
  /** Variables that tell its commands where the cluster is; a site's `env` can set them. */
  locators: RegExp;
  /** Bash that sets `job` to the running job's id, as listings spell it, and `index` to its member, from 0. */
  identity(spec: JobSpec): string;
  /** A bash word for the running job's nodes, with commas between them. Ranges such as `n[1-3]` will do. */
  nodeList: string;
  /** Bash that runs ahead of the wrapper. */
  prelude?: string;
  /** The lines at the head of the job script. Throws an `InputError` for what cannot be passed on intact. */
  header(spec: JobSpec): string[];
  /** The cluster that these directives send a job to, if not the default one. */
  clusterName(directives: string[]): string | null;

  submit(spec: JobSpec): Conversation<SubmitReply>;
  /** All of the user's jobs that have a token in their name. Anything but a recognised good answer is a failure. */
  list(cluster: Cluster, user: string): Conversation<Listing>;
  /** What accounting remembers. It only adds detail, so a scheduler with none answers with a failure. */
  history(cluster: Cluster, ids: JobId[], ageMs: number): Conversation<Listing>;
  /** The nodes of a queue, up or down. */
  nodes(query: NodeQuery): Conversation<NodeListing>;
  /** These return what went wrong, for display. Only a later listing tells whether they worked. */
  kill(cluster: Cluster, jobs: { id: JobId; name: string | null }[]): Conversation<string | null>;
  killByName(cluster: Cluster, name: string, user: string): Conversation<string | null>;
}

export function withChanges(env: Environment, changes: Call["env"] = {}): Environment {
  const entries = Object.entries({ ...env, ...changes });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}
