import type { NodeListing, NodeQuery } from "../../model/sightings.ts";
import { byName, noNodes } from "../replies.ts";
import type { Conversation } from "../scheduler.ts";

/** The states of a queue instance that take no job until somebody acts. An alarm only says that it is busy. */
const DOWN = new Map(
  Object.entries({
    u: "unknown",
    d: "disabled",
    D: "disabled",
    E: "in error",
    s: "suspended",
    C: "suspended",
    c: "ambiguous",
    o: "orphaned",
  }),
);

export function* sgeNodes({ queue }: NodeQuery): Conversation<NodeListing> {
  const reply = yield { argv: ["qstat", "-f", "-xml", ...(queue === null ? [] : ["-q", queue])] };
  if (/no queues remaining|unknown queue/i.test(reply.stderr + reply.stdout)) return { nodes: [] };
  if (reply.status !== 0 || !reply.stdout.includes("</job_info>")) return noNodes("qstat", reply);
  return byName(
    reply.stdout
      .split("<Queue-List>")
      .slice(1)
      .flatMap((text) => {
        const [own = ""] = text.split(/<job_list|<\/Queue-List>/);
        const name = /<name>[^<@]*@([^<]+)<\/name>/.exec(own)?.[1];
        const words = [...(/<state>(\w+)<\/state>/.exec(own)?.[1] ?? "")].flatMap((letter) => DOWN.get(letter) ?? []);
        return name === undefined ? [] : { name, down: words.join(", ") || null };
      }),
  );
}
