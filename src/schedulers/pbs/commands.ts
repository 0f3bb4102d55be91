import type { Cluster, Listing, Sighting } from "../../model/sightings.ts";
import { describeFailure, hostsInFile } from "../replies.ts";
import type { Call, Conversation, Scheduler } from "../scheduler.ts";
import { pbsNodes } from "./nodes.ts";
import { type EndReader, readKill, readSelection, readStatus, wholeJobs } from "./replies.ts";
import { serverOf } from "./script.ts";

/** Keeps a command line far below the system's limit. An array counts as one. */
const IDS_PER_QSTAT = 2000;

function qselect({ name }: Cluster, ...options: string[]): Call {
  return { argv: ["qselect", ...options, ...(name === null ? [] : ["-q", `@${name}`])] };
}

export function* statusOf(ids: string[], qstat: string[], readEnd: EndReader): Conversation<Listing> {
  const jobs = wholeJobs(ids);
  const sightings: Sighting[][] = [];
  for (let at = 0; at < jobs.length; at += IDS_PER_QSTAT) {
    const listing = readStatus(yield { argv: [...qstat, ...jobs.slice(at, at + IDS_PER_QSTAT)] }, readEnd);
    if (listing.sightings === undefined) return listing;
    sightings.push(listing.sightings);
  }
  return { sightings: sightings.flat() };
}

type Shared = Pick<
  Scheduler,
  "harmful" | "locators" | "nodeList" | "nodes" | "clusterName" | "list" | "kill" | "killByName"
>;

/** What PBS and Torque have in common. `qstat` is the command that describes jobs, and arrays member by member. */
export function sharedCommands(qstat: string[], readEnd: EndReader): Shared {
  return {
    harmful: /^(PBS_DPREFIX|PBS_QSTAT_\w+|PBSDEBUG)$/,
    locators: /^PBS_(DEFAULT|SERVER|CONF_FILE|EXEC|HOME)$/,
    nodeList: hostsInFile("PBS_NODEFILE"),
    nodes: pbsNodes,
    clusterName: serverOf,

    // In two steps, for `qstat -u` prints only a table, which cuts ids and names short.
    *list(cluster, user) {
      const reply = yield qselect(cluster, "-u", user);
      const ids = readSelection(reply);
      return ids === null ? { failure: describeFailure("qselect", reply) } : yield* statusOf(ids, qstat, readEnd);
    },

    *kill(_cluster, jobs) {
      return readKill(yield { argv: ["qdel", ...jobs.map(({ id }) => id)] });
    },

    // The members of a Torque array have names of their own, and are left to the next listing.
    *killByName(cluster, name, user) {
      const reply = yield qselect(cluster, "-u", user, "-N", name);
      const ids = readSelection(reply);
      if (ids === null) return describeFailure("qselect", reply);
      return ids.length === 0 ? null : readKill(yield { argv: ["qdel", ...wholeJobs(ids)] });
    },
  };
}
