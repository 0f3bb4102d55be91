// What the command and the library make of the same words.

import { InputError } from "../model/errors.ts";
import type { Intervention } from "../model/events.ts";

export type Steering = Extract<
  Intervention,
  { type: "retry" | "rerun" | "hold" | "release" | "trigger" | "mark" | "accept" }
>;

export function markingOf(target: string, as: "succeeded" | "failed" | "up-to-date", inTurn?: boolean): Steering {
  if (inTurn && as !== "succeeded") throw new InputError(`--in-turn goes with succeeded; leave it out for ${as}`);
  const targets = [target];
  return as === "up-to-date" ? { type: "accept", targets } : { type: "mark", targets, as, inTurn };
}

export interface Reaching {
  only?: boolean;
  onward?: boolean;
  stale?: boolean;
}

export function rerunningOf(named: string[], { only, onward, stale }: Reaching): Intervention & { type: "rerun" } {
  if (named.length === 0 && !stale)
    throw new InputError("name the tasks to run again, as in `drover rerun solve/7`, or give --stale");
  if (only && onward) throw new InputError("only and onward contradict each other; give one of them");
  const reach = only ? "only" : onward ? "onward" : "follow";
  return { type: "rerun", targets: named.length > 0 ? named : ["*"], reach, stale };
}
