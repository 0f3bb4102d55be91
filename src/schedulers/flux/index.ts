import { expandHostList } from "../../model/host-list.ts";
import type { JobId } from "../../model/ids.ts";
import { CANNOT_RECORD } from "../../model/records.ts";
import type { Listing } from "../../model/sightings.ts";
import type { Reply } from "../../model/world.ts";
import { byName, describeFailure, isWhole, linesOf, noNodes } from "../replies.ts";
import type { Conversation, Scheduler } from "../scheduler.ts";
import { FIELDS, readJobs, readSubmit } from "./replies.ts";
import { fluxOptions, wordsOf } from "./script.ts";

/** Without the count, a listing stops at a thousand jobs and does not say so. */
const JOBS = ["flux", "jobs", "--no-header", "--color=never", "--count=0", `--format=${FIELDS}`];

/** Flux exits 1 both for a job that it does not know and for a broker that is away, and says which on stderr. */
function saysOnly(reply: Reply, harmless: RegExp): boolean {
  const lines = linesOf(reply.stderr);
  return reply.status === 1 && lines.length > 0 && lines.every((line) => harmless.test(line));
}

function* listJobs(filters: string[]): Conversation<Listing> {
  const reply = yield { argv: [...JOBS, ...filters] };
  const good = isWhole(reply) ? !/error/i.test(reply.stderr) : saysOnly(reply, /^JobID \S+ unknown$/);
  return good ? { sightings: readJobs(reply.stdout) } : { failure: describeFailure("flux jobs", reply) };
}

function* cancel(ids: JobId[]): Conversation<string | null> {
  if (ids.length === 0) return null;
  const reply = yield { argv: ["flux", "cancel", ...ids] };
  const isDone = reply.status === 0 || saysOnly(reply, /: (job is inactive|unknown job id)$/);
  return isDone ? null : describeFailure("flux cancel", reply);
}

export const flux: Scheduler = {
  harmful: /^FLUX_(JOBS_FORMAT_DEFAULT|HANDLE_TRACE)$/,
  locators: /^FLUX_URI$/,

  // The script runs in a Flux instance of its own, which knows the id that it has in ours.
  identity: ({ count }) =>
    `job=$(flux job id --to=f58plain "$(flux getattr jobid)") || exit ${CANNOT_RECORD}\nindex=${count > 1 ? "$1" : 0}`,

  nodeList: "$(flux getattr hostlist 2>/dev/null)",

  // `flux submit` reads no directives from a script. These are shown here, and given to it as arguments.
  header: (spec) => fluxOptions(spec).map((option) => `# flux: ${option}`),

  clusterName: () => null,

  *submit(spec) {
    const { count, script } = spec;
    const command = ["flux", "broker", `./${script}`, ...(count > 1 ? ["{cc}"] : [])];
    const argv = ["flux", "submit", ...fluxOptions(spec).flatMap(wordsOf), ...command];
    const answer = readSubmit(yield { argv }, count);
    if (answer.refusal !== undefined || count === 1) return answer;
    // Members are sent side by side, and their ids are printed as they come back.
    const { sightings } = yield* listJobs(answer.jobs);
    if (sightings?.length !== count) return answer;
    return { ...answer, jobs: sightings.sort((a, b) => a.index - b.index).map(({ id }) => id) };
  },

  // Every live job, and those that ended lately. Older ones are asked for by id.
  list: (_, user) => listJobs([`--user=${user}`, "-a", "--since=-1h"]),

  history: (_, ids) => listJobs(ids),

  *nodes({ queue }) {
    const options = [
      "--no-header",
      "--states=up,down",
      "--format={state}|{nodelist}",
      ...(queue === null ? [] : [`--queue=${queue}`]),
    ];
    const reply = yield { argv: ["flux", "resource", "list", ...options] };
    if (/no such queue|invalid queue/i.test(reply.stderr)) return { nodes: [] };
    if (!isWhole(reply)) return noNodes("flux resource", reply);
    const rows = linesOf(reply.stdout).map((line) => /^(up|down)\|(\S*)$/.exec(line) ?? []);
    return byName(
      rows.flatMap(([, state, list = ""]) =>
        expandHostList(list).map((name) => ({ name, down: state === "up" ? null : "down or drained" })),
      ),
    );
  },

  kill: (_, jobs) => cancel(jobs.map(({ id }) => id)),

  // Flux cancels only by id.
  *killByName(_, name, user) {
    const { sightings, failure } = yield* listJobs([`--user=${user}`, "--filter=active"]);
    if (sightings === undefined) return failure;
    return yield* cancel(sightings.flatMap(({ id, token }) => (name.endsWith(`.${token}`) ? [id] : [])));
  },
};
