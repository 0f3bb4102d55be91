import type { NodeListing, NodeQuery } from "../../model/sightings.ts";
import { byName, isWhole, linesOf, noNodes } from "../replies.ts";
import type { Conversation } from "../scheduler.ts";
import { SLURM_OPTIONS, sbatchOptions } from "./script.ts";

/** Busy, or asleep until there is work: `-` is planned, `+` completing, and `~#%!` are steps of power saving. */
const UP = /^(idle|mixed|allocated|completing|planned|powered_down|powering_(up|down)|power_down)[-+~#%!]*$/i;
/** These take the jobs of those who name the reservation. */
const RESERVED = /^((reserved|maint)[-+~#%!$]*|(idle|mixed|allocated)\$)$/i;

/** `on` names the cluster. */
export function* slurmNodes({ queue, directives }: NodeQuery, on: string[]): Conversation<NodeListing> {
  const reply = yield { argv: ["sinfo", "--noheader", "--all", "--Node", "--format=%N|%P|%T|%E", ...on] };
  const rows = linesOf(reply.stdout)
    .map((line) => /^([\w.-]+)\|([^|*]+)(\*?)\|([^|]+)\|(.*)$/.exec(line))
    .filter((row) => row !== null);
  if (!isWhole(reply) || rows.length === 0) return noNodes("sinfo", reply);
  const options = sbatchOptions(directives);
  const hasReservation = options.some((option) => SLURM_OPTIONS.nameOf(option) === "reservation");
  const directed = options
    .findLast((option) => SLURM_OPTIONS.nameOf(option) === "partition")
    ?.replace(/^(--partition[= ]|-p)\s*/, "");
  const wanted = (queue ?? directed)?.split(",");
  return byName(
    rows.flatMap(([, name = "", partition = "", isDefault, state = "", reason]) => {
      if (wanted ? !wanted.includes(partition) : !isDefault) return [];
      const isUp = UP.test(state) || (hasReservation && RESERVED.test(state));
      const words = state.endsWith("*") ? `${state.slice(0, -1)}, not responding` : state;
      return { name, down: isUp ? null : `${words}${reason === "none" ? "" : `: ${reason}`}` };
    }),
  );
}
