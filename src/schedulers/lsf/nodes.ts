import type { NodeListing, NodeQuery } from "../../model/sightings.ts";
import { byName, isWhole, linesOf, noNodes } from "../replies.ts";
import type { Call, Conversation } from "../scheduler.ts";

/** Closed only for as long as it is busy. */
const UP = /^(ok|closed_(full|busy|excl|cu_excl))$/i;

type Ask = (...argv: string[]) => Call;

/** Of some hosts and groups, or with none named, of all. Those with no slots only serve the cluster. */
function* hostsOf(names: string[], ask: Ask): Conversation<NodeListing> {
  const reply = yield ask("bhosts", "-w", ...names);
  if (!isWhole(reply) || !/^HOST_NAME/m.test(reply.stdout)) return noNodes("bhosts", reply);
  const rows = linesOf(reply.stdout).map(
    (line) => /^([\w.-]+)\s+(\w+)\s+(?:-|[\d.]+)\s+(-|\d+)\s+\d+\s/.exec(line) ?? [],
  );
  return byName(
    rows.flatMap(([, name, status = "", slots]) =>
      name === undefined || slots === "0" ? [] : { name, down: UP.test(status) ? null : status },
    ),
  );
}

export function* lsfNodes(query: NodeQuery, ask: Ask): Conversation<NodeListing> {
  let { queue } = query;
  if (queue === null) {
    const reply = yield ask("bparams");
    queue = /^Default Queues?:\s*(\S+)/m.exec(reply.stdout)?.[1] ?? null;
    if (queue === null) return noNodes("bparams", reply);
  }
  const reply = yield ask("bqueues", "-l", queue);
  if (/No such queue/i.test(reply.stderr)) return { nodes: [] };
  const listed = /^HOSTS:\s*(.*)$/m.exec(reply.stdout)?.[1];
  if (!isWhole(reply) || listed === undefined) return noNodes("bqueues", reply);
  // As in `all hosts used by the LSF Batch system`, or `big/ node7+2 ~node3`.
  const words = listed
    .replace(/^all hosts .*/, "all")
    .split(/\s+/)
    .map((word) => word.replace(/\/?(\+\d+)?$/, ""))
    .filter(Boolean);
  const [without, within] = [
    words.filter((word) => word.startsWith("~")).map((word) => word.slice(1)),
    words.filter((word) => !word.startsWith("~")),
  ];
  if (within.includes("none")) return { nodes: [] };
  const all = yield* hostsOf(within.some((word) => word === "all" || word === "others") ? [] : within, ask);
  const left = without.length > 0 && all.nodes ? yield* hostsOf(without, ask) : { nodes: [] };
  if (all.nodes === undefined || left.nodes === undefined) return all.nodes ? left : all;
  return { nodes: all.nodes.filter(({ name }) => !left.nodes.some((each) => each.name === name)) };
}
