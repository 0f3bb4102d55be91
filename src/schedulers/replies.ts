import type { NodeListing, NodeState, Refusal, SubmitReply } from "../model/sightings.ts";
import { lastWords } from "../model/text.ts";
import type { Reply } from "../model/world.ts";

const FIND_THEM =
  "give the site a scheduler_setup that puts the scheduler's commands on the PATH, such as a `module load`";

/** A failed command in one line, with its own words. */
export function describeFailure(program: string, reply: Reply): string {
  if (reply.status === "unsent")
    return lastWords(reply.stderr) + (/not found/.test(reply.stderr) ? `; ${FIND_THEM}` : "");
  const words = lastWords(reply.stderr) || lastWords(reply.stdout);
  if (reply.status === "timeout") return `${program} did not answer within command_timeout${words && `: ${words}`}`;
  const how = reply.status === "killed" ? "was killed" : `exited with code ${reply.status}`;
  return `${program} ${how}${words ? `: ${words}` : " and printed nothing"}`;
}

export function failureOf(program: string, reply: Reply): string | null {
  return reply.status === 0 ? null : describeFailure(program, reply);
}

export function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line !== "");
}

/** A reply that stops in the middle of a line was cut short. */
export function isWhole(reply: Reply): boolean {
  return reply.status === 0 && (reply.stdout === "" || reply.stdout.endsWith("\n"));
}

/** What a submit means that was no plain success. The first of the patterns to match its stderr decides. */
export function refusalOf(program: string, reply: Reply, namedJob: boolean, known: [RegExp, Refusal][]): SubmitReply {
  if (reply.status === 0)
    return { refusal: "unrecognised", message: `${program} succeeded, but named no job, or too many` };
  const message = describeFailure(program, reply);
  if (reply.status === "unsent") return { refusal: /not found/.test(message) ? "permanent" : "unreachable", message };
  if (typeof reply.status !== "number" || namedJob) return { refusal: "unanswered", message };
  return { refusal: known.find(([pattern]) => pattern.test(reply.stderr))?.[1] ?? "unrecognised", message };
}

/** A command that is not there will not come. */
export function noNodes(program: string, reply: Reply): NodeListing {
  const failure = describeFailure(program, reply);
  return { failure, isFinal: reply.status === "unsent" && /not found/.test(failure) };
}

/** Where a node is listed once for each of its parts or queues, it is up if any of them is. */
export function byName(parts: NodeState[]): NodeListing {
  const nodes = new Map<string, NodeState>();
  for (const part of parts) if (part.down === null || !nodes.has(part.name)) nodes.set(part.name, part);
  return { nodes: [...nodes.values()] };
}

/** For `nodeList`, from a file with a host at the start of each line. */
export function hostsInFile(variable: string): string {
  return `$(awk '!seen[$1]++ { printf "%s%s", count++ ? "," : "", $1 }' "\${${variable}:-/dev/null}" 2>/dev/null)`;
}
