import { DAY } from "../../model/units.ts";
import type { Reply } from "../../model/world.ts";
import { describeFailure, hostsInFile, isWhole, linesOf } from "../replies.ts";
import type { Scheduler } from "../scheduler.ts";
import { sgeNodes } from "./nodes.ts";
import { needsDetail, readHistory, readQueue, readSubmit, withDetails } from "./replies.ts";
import { sgeOptions } from "./script.ts";

/** `qstat -j` costs the qmaster far more than a listing, so only this many waiting jobs are explained. */
const JOBS_TO_EXPLAIN = 20;

/** `qdel` exits 1 both for a job that is gone and for a qmaster that is, and says which on stdout. */
function failureOfKill(reply: Reply): string | null {
  const lines = linesOf(`${reply.stdout}\n${reply.stderr}`);
  const isDone = (line: string): boolean => /does not exist|has deleted|for deletion|already in deletion/.test(line);
  if (reply.status === 0 || (reply.status === 1 && lines.length > 0 && lines.every(isDone))) return null;
  return describeFailure("qdel", reply);
}

export const sge: Scheduler = {
  harmful: /^SGE_(LONG_|DEBUG_LEVEL$|ND$|SINGLE_LINE$)/,
  locators: /^SGE_(ROOT|CELL|QMASTER_PORT|EXECD_PORT|CLUSTER_NAME)$/,

  identity: ({ count }) => (count > 1 ? "job=$JOB_ID.$SGE_TASK_ID index=$((SGE_TASK_ID - 1))" : "job=$JOB_ID index=0"),

  nodeList: hostsInFile("PE_HOSTFILE"),

  header: (spec) => sgeOptions(spec).map((option) => `#$ ${option}`),

  clusterName: () => null,

  // The command line beats a `.sge_request` file, which could set either of these.
  *submit(spec) {
    return readSubmit(yield { argv: ["qsub", "-terse", "-b", "n", "-sync", "n", spec.script] }, spec.count);
  },

  // `prs` is every live job. Adding `h` would leave only the held ones.
  *list(_, user) {
    const reply = yield { argv: ["qstat", "-xml", "-u", user, "-s", "prs"] };
    const sightings = reply.status === 0 && !/error/i.test(reply.stderr) ? readQueue(reply.stdout) : null;
    if (sightings === null) return { failure: describeFailure("qstat", reply) };
    const unexplained = sightings.filter(needsDetail).sort((a, b) => Number(!a.hopeless) - Number(!b.hopeless));
    const jobs = [...new Set(unexplained.map(({ id }) => id.split(".")[0]))].slice(0, JOBS_TO_EXPLAIN);
    if (jobs.length === 0) return { sightings };
    return { sightings: withDetails(sightings, (yield { argv: ["qstat", "-j", jobs.join(",")] }).stdout) };
  },

  // Given a list of ids, `qacct` prints only the first. So it is asked for every name that ends like a token.
  *history(_, ids, ageMs) {
    const query = ["-d", `${Math.ceil(ageMs / DAY)}`, "-j", "*.*-*-*"];
    let reply = yield { argv: ["qacct", "-m", ...query] };
    // Open Cluster Scheduler has no `-m`, and marks the records that this would leave out.
    if (reply.status !== 0 && /^usage: *qacct/im.test(reply.stderr)) reply = yield { argv: ["qacct", ...query] };
    if (reply.status === 1 && /^error: job name \S+ not found$/m.test(reply.stderr)) return { sightings: [] };
    if (!isWhole(reply)) return { failure: describeFailure("qacct", reply) };
    const wanted = new Set(ids);
    return { sightings: readHistory(reply.stdout).filter(({ id }) => wanted.has(id)) };
  },

  nodes: sgeNodes,

  *kill(_, jobs) {
    return failureOfKill(yield { argv: ["qdel", ...jobs.map(({ id }) => id)] });
  },

  *killByName(_, name) {
    return failureOfKill(yield { argv: ["qdel", name] });
  },
};
