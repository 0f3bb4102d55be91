import type { Cluster } from "../../model/sightings.ts";
import { describeFailure, failureOf, isWhole } from "../replies.ts";
import type { Call, JobSpec, Scheduler } from "../scheduler.ts";
import { NEEDS_PARTITIONS, PARTITION_FORMAT, readPartitions } from "./limits.ts";
import { slurmNodes } from "./nodes.ts";
import { HISTORY_FIELDS, QUEUE_FORMAT, readHistory, readQueue, readSubmit } from "./replies.ts";
import { SLURM_OPTIONS, sbatchOptions, slurmOptions } from "./script.ts";

/** Defaults that users keep in their profiles. They would beat the script's own lines, so they yield to those. */
const DEFAULTS = ["account", "partition", "qos", "reservation", "constraint"];
/** Errors that leave a listing incomplete although it exits 0. Others, as about a site's configuration, do no harm. */
const FAILED_ALL_THE_SAME =
  /slurm_load_|error.*(timed out|contact|connect|cluster|database|munge|auth|invalid|failed)/i;
const PLAIN_OUTPUT = { SLURM_TIME_FORMAT: "%s", SLURM_BITSTR_LEN: "0" };

function on({ name }: Pick<Cluster, "name">): string[] {
  return name === null ? [] : [`--clusters=${name}`];
}

/** Slurm fills in `%j` and its like in the folder's path too. A backslash anywhere turns that off, and is dropped. */
function escapedLog({ dir, log }: JobSpec): string[] {
  if (!/[%\\]/.test(dir)) return [];
  return [`--output=${dir.includes("\\") ? dir.replaceAll("\\", "\\\\") : dir.replaceAll("%", "%%")}/${log}`];
}

export const slurm: Scheduler = {
  harmful: new RegExp(`^(SQUEUE_|SINFO_|SACCT_|SCANCEL_|SBATCH_(?!(${DEFAULTS.join("|").toUpperCase()})$))`),
  locators: /^SLURM_(CONF|CONF_SERVER|CLUSTERS)$/,

  identity: ({ count }) =>
    count > 1
      ? 'job="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" index=$SLURM_ARRAY_TASK_ID'
      : "job=$SLURM_JOB_ID index=0",

  nodeList: "$SLURM_JOB_NODELIST",

  header: (spec) => slurmOptions(spec).map((option) => `#SBATCH ${option}`),

  clusterName(directives) {
    const directive = sbatchOptions(directives).findLast((each) => SLURM_OPTIONS.nameOf(each) === "clusters");
    return directive?.replace(/^(--clusters?[= ]|-M)\s*/, "").split(" ")[0] ?? null;
  },

  *submit(spec) {
    const options = slurmOptions(spec);
    const given = options.map(SLURM_OPTIONS.nameOf);
    const env: Call["env"] = {};
    for (const option of DEFAULTS) if (given.includes(option)) env[`SBATCH_${option.toUpperCase()}`] = null;
    const log = options.includes(`--output=${spec.log}`) ? escapedLog(spec) : [];
    return readSubmit(yield { argv: ["sbatch", "--parsable", ...log, spec.script], env }, spec.count);
  },

  // By user and not by id, for one purged id fails the whole query; and with hidden partitions.
  *list(cluster, user) {
    const format = `--Format=${QUEUE_FORMAT}`;
    const argv = ["squeue", "--noheader", "--all", "--array", "--states=all", `--user=${user}`, format, ...on(cluster)];
    const reply = yield { argv, env: PLAIN_OUTPUT };
    const good = isWhole(reply) && !FAILED_ALL_THE_SAME.test(reply.stderr);
    if (!good) return { failure: describeFailure("squeue", reply) };
    const sightings = readQueue(reply.stdout);
    if (!sightings.some(({ hopeless, reason }) => !hopeless && NEEDS_PARTITIONS.test(reason))) return { sightings };
    const limits = yield { argv: ["sinfo", "--noheader", "--all", `--format=${PARTITION_FORMAT}`, ...on(cluster)] };
    return { sightings: isWhole(limits) ? readQueue(reply.stdout, readPartitions(limits.stdout)) : sightings };
  },

  // By the array's id, for a member that never started cannot be found by its own.
  *history(cluster, ids, ageMs) {
    const jobs = [...new Set(ids.map((id) => id.split("_")[0]))].join(",");
    const since = `--starttime=now-${Math.ceil(ageMs / 1000)}seconds`;
    const options = [
      "--noheader",
      "--allocations",
      "--parsable2",
      "--duplicates",
      `--format=${HISTORY_FIELDS.join(",")}`,
    ];
    const reply = yield { argv: ["sacct", ...options, since, `--jobs=${jobs}`, ...on(cluster)], env: PLAIN_OUTPUT };
    return isWhole(reply) ? { sightings: readHistory(reply.stdout) } : { failure: describeFailure("sacct", reply) };
  },

  nodes: (query) => slurmNodes(query, on({ name: slurm.clusterName(query.directives) })),

  *kill(cluster, jobs) {
    if (!/,|^all$/.test(cluster.name ?? "")) {
      return failureOf("scancel", yield { argv: ["scancel", ...on(cluster), ...jobs.map(({ id }) => id)] });
    }
    // Across several clusters an id is ambiguous, so the name must match as well.
    let failure: string | null = null;
    for (const name of new Set(jobs.flatMap((job) => job.name ?? []))) {
      const ids = jobs.flatMap((job) => (job.name === name ? [job.id] : []));
      failure = failureOf("scancel", yield { argv: ["scancel", ...on(cluster), `--name=${name}`, ...ids] }) ?? failure;
    }
    return failure;
  },

  *killByName(cluster, name, user) {
    return failureOf("scancel", yield { argv: ["scancel", ...on(cluster), `--user=${user}`, `--name=${name}`] });
  },
};
