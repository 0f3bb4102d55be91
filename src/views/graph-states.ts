import type { Counts, TaskState } from "../model/assignment.ts";

/** In the order of a progress bar. */
export const STATES: TaskState[] = ["succeeded", "failed", "cancelled", "skipped", "running", "queued", "waiting"];
const BY_URGENCY: TaskState[] = ["failed", "running", "queued", "waiting", "cancelled", "succeeded", "skipped"];

export function countsBy(count: (state: TaskState) => number): Counts {
  return Object.fromEntries(STATES.map((state) => [state, count(state)])) as Counts;
}

export function presentStates(counts: Counts): TaskState[] {
  return STATES.filter((state) => counts[state] > 0);
}

/** The state that stands for a whole task. */
export function leadingState(counts: Counts): TaskState {
  return BY_URGENCY.find((state) => counts[state] > 0) ?? "waiting";
}
