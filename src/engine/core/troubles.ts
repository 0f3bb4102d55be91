import type { Trouble } from "../../model/events.ts";
import { Status } from "../graph/status.ts";
import { type State, troubleKey } from "../state/state.ts";
import type { Step } from "./step.ts";

/** Records a trouble with the files of one agent, submit or attempt, or with null that it is over. */
export function noteFiles(step: Step, site: string, about: Trouble["about"], message: string | null): void {
  if (message !== null || step.state.troubles.size > 0) step.noteOf({ site, kind: "files", about }, message);
}

/** Ends a trouble that no longer matters, with no claim that what failed now works. */
export function dropTrouble(step: Step, { site, kind, about }: Omit<Trouble, "message">): void {
  const trouble = { site, kind, about };
  if (step.state.troubles.has(troubleKey(trouble))) step.emit({ type: "recovered", ...trouble, moot: true });
}

function stillMatters({ agents, attempts, submissions, graph }: State, { site, kind, about }: Trouble): boolean {
  if (kind === "agent") return Boolean(graph.lanes.get(site)?.size);
  if (kind === "nodes") return graph.count(Status.Unread) + graph.extents.early.length > 0;
  if (kind !== "files") return true;
  if (about?.[0] === "check" || about?.[0] === "emits") return attempts.has(about[1]);
  return about?.[0] === "records" ? submissions.has(about[1]) : about !== undefined && agents.has(about[1]);
}

export function dropMootTroubles(step: Step): void {
  for (const trouble of step.state.troubles.values())
    if (!stillMatters(step.state, trouble)) dropTrouble(step, trouble);
}
