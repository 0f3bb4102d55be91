import type { NodeListing, NodeQuery } from "../../model/sightings.ts";
import { byName, isWhole, noNodes } from "../replies.ts";
import type { Conversation } from "../scheduler.ts";
import { serverOf } from "./script.ts";

const DOWN = /down|offline|unknown|stale|maintenance|unresolvable/i;

/** A queue has the nodes that name it, in `queue` or by custom in `Qlist`; and if none does, those that name no queue. */
export function* pbsNodes({ queue, directives }: NodeQuery): Conversation<NodeListing> {
  const server = serverOf(directives);
  const reply = yield { argv: ["pbsnodes", "-a", ...(server === null ? [] : ["-s", server])] };
  const nodes = reply.stdout.split(/\n\s*\n/).flatMap((block) => {
    const field = (key: string): string | undefined => new RegExp(`^\\s+${key} = (.*)$`, "m").exec(block)?.[1]?.trim();
    const [name, state, why] = [/^(\S+)\n\s+\S+ = /m.exec(block)?.[1], field("state"), field("(?:comment|note)")];
    if (name === undefined || state === undefined) return [];
    const queues = (field("queue") ?? field("resources_available\\.[Qq]list"))?.split(",") ?? [];
    const down = DOWN.test(state) ? `${state}${why ? `: ${why}` : ""}` : null;
    return { queues, state: { name: field("resources_available\\.host") ?? name, down } };
  });
  if (!isWhole(reply) || nodes.length === 0) return noNodes("pbsnodes", reply);
  const own = nodes.filter(({ queues }) => queue !== null && queues.includes(queue));
  return byName((own.length > 0 ? own : nodes.filter(({ queues }) => queues.length === 0)).map(({ state }) => state));
}
