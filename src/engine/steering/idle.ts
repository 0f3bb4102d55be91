import { MINUTE } from "../../model/units.ts";
import type { Step } from "../core/step.ts";
import { hasNothingToDo } from "../graph/run-outcome.ts";

const LEAST_IDLE_MS = MINUTE;

/** A pilot has waited in the queue, so the run stays open for as long as that may be idle. */
export function closeIfIdle(step: Step): void {
  const { state, memory } = step;
  if (!step.isOpen || !step.options.closesWhenIdle) return;
  memory.idleSince = hasNothingToDo(state.graph) ? (memory.idleSince ?? step.now.monotonic) : null;
  if (memory.idleSince === null) return;
  const ofPilots = state.pilots().map(({ order }) => order.kind.idleMs);
  if (step.reached(memory.idleSince + Math.max(LEAST_IDLE_MS, ...ofPilots))) memory.closed = true;
}
