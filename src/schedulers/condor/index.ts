import type { Listing, Sighting } from "../../model/sightings.ts";
import { SECOND } from "../../model/units.ts";
import type { Reply } from "../../model/world.ts";
import { byName, describeFailure, isWhole, linesOf, noNodes } from "../replies.ts";
import type { Scheduler } from "../scheduler.ts";
import { ATTRIBUTES, readHistory, readQueue, readSubmit } from "./replies.ts";
import { condorCommands } from "./script.ts";

const AS_JSON = ["-json", "-attributes", ATTRIBUTES.join(",")];
/** A pool with such a rule may let any held job go again. */
const RELEASES = /^SYSTEM_PERIODIC_RELEASE\w* *= *(?!false *$)\S/im;

function listingOf(program: string, reply: Reply, read: (stdout: string) => Sighting[] | null): Listing {
  const sightings = reply.status === 0 && !/error|failed/i.test(reply.stderr) ? read(reply.stdout) : null;
  return sightings === null ? { failure: describeFailure(program, reply) } : { sightings };
}

/** The exit code says little: it is 1 for a repeated kill, and 0 for one that failed in part. */
function failureOfKill(reply: Reply): string | null {
  const lines = linesOf(reply.stderr);
  const isGone = (line: string): boolean => /not found$|already marked for removal$|find\/remove all jobs/.test(line);
  const isDone = reply.status === 0 || (reply.status === 1 && lines.length > 0);
  return isDone && lines.every(isGone) ? null : describeFailure("condor_rm", reply);
}

export const condor: Scheduler = {
  harmful: /^_condor_(TOOL_DEBUG|ALL_DEBUG|ANCESTOR_.*|INHERIT|PRIVATE_INHERIT)$/i,
  locators: /^(CONDOR_CONFIG|_CONDOR_(SCHEDD_HOST|COLLECTOR_HOST|CONDOR_HOST))$/,

  identity: () => "job=$1.$2 index=$2",

  nodeList: "",

  // HTCondor reads no directives from a script. These are shown here, and given to `condor_submit` on its stdin.
  header: (spec) => condorCommands(spec).map((command) => `# condor: ${command}`),

  clusterName: () => null,

  *submit(spec) {
    const stdin = `${condorCommands(spec).join("\n")}\n`;
    return readSubmit(yield { argv: ["condor_submit", "-terse", "-"], stdin }, spec.count);
  },

  // Not by owner, for a pool may know the user by another name. A token is enough to tell a run's jobs.
  *list() {
    const named = 'regexp("[.][a-z0-9]+-[0-9]+-[0-9]+$", JobBatchName)';
    const listing = listingOf("condor_q", yield { argv: ["condor_q", "-constraint", named, ...AS_JSON] }, readQueue);
    if (!listing.sightings?.some(({ hopeless }) => hopeless)) return listing;
    const policy = yield { argv: ["condor_config_val", "-schedd", "-dump", "SYSTEM_PERIODIC_RELEASE"] };
    if (typeof policy.status === "number" && !RELEASES.test(policy.stdout)) return listing;
    return { sightings: listing.sightings.map((each) => ({ ...each, hopeless: false })) };
  },

  // It reads backwards from the newest job, until it has found all of them or has come to older ones.
  *history(_, ids, ageMs) {
    const bounds = [
      "-match",
      `${ids.length}`,
      "-since",
      `EnteredCurrentStatus < time() - ${Math.ceil(ageMs / SECOND)}`,
    ];
    const wanted = `stringListMember(strcat(ClusterId, ".", ProcId), "${ids.join(",")}")`;
    const argv = ["condor_history", "-constraint", wanted, ...bounds, ...AS_JSON];
    return listingOf("condor_history", yield { argv }, readHistory);
  },

  // A machine that is switched off drops out of the pool's list, and so cannot be named.
  *nodes() {
    const reply = yield { argv: ["condor_status", "-autoformat", "Machine", "State"] };
    if (!isWhole(reply) || /error|failed/i.test(reply.stderr)) return noNodes("condor_status", reply);
    // A collector that has just started has yet to hear from them.
    if (reply.stdout.trim() === "") return { failure: "condor_status lists no machine", isFinal: false };
    const slots = linesOf(reply.stdout).map((line) => /^([\w.-]+) ([A-Z][a-z]+)$/.exec(line) ?? []);
    return byName(
      slots.flatMap(([, name, state = ""]) =>
        name === undefined ? [] : { name, down: /^(Drained|Owner)$/.test(state) ? state.toLowerCase() : null },
      ),
    );
  },

  *kill(_, jobs) {
    return failureOfKill(yield { argv: ["condor_rm", ...jobs.map(({ id }) => id)] });
  },

  *killByName(_, name) {
    return failureOfKill(yield { argv: ["condor_rm", "-constraint", `JobBatchName =?= "${name}"`] });
  },
};
