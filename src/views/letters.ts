import type { TaskState } from "../model/assignment.ts";

export const LETTERS: Record<TaskState, string> = {
  waiting: "w",
  queued: "q",
  running: "r",
  succeeded: "s",
  failed: "f",
  skipped: "k",
  cancelled: "c",
};
/** Stands for a combination that `exclude` left out. */
export const NO_INSTANCE = ".";
/** For those who ask to have them told apart. Each is the capital of its state's letter. */
export const CAPITALS = { handled: "F", held: "W" };
