import { hasCutOff, type Result, STRAY_EMIT } from "./work.ts";

const WAIT_FOR_IT = "if that had work to finish, end the script with `wait`";
const BROKEN_PIPE =
  "a command wrote to a pipe whose reader had ended, as in `… | head -1`, which under pipefail is a failure; " +
  "if that is meant, put `set +o pipefail` before it";

/** A message may quote several lines of a program's output, and has to fit a table's row. */
export function flatten(message: string): string {
  const lines = message.split("\n").map((line) => line.trim().replace(/^drover: /, ""));
  return lines.filter(Boolean).reduce((text, line) => `${text}${text && (text.endsWith(":") ? " " : "; ")}${line}`, "");
}

/** Completes "it …". */
export function describeResult(result: Result): string {
  const { outcome, exitCode, signal, detail: raw } = result;
  const detail = raw && flatten(raw);
  const why = detail ? `: ${detail}` : "";
  switch (outcome) {
    case "success":
      if (raw?.startsWith(STRAY_EMIT)) return `succeeded, but drover ${detail}`;
      return hasCutOff(result) ? `succeeded, but drover ${detail}; ${WAIT_FOR_IT}` : "succeeded";
    case "exit":
      return (detail || `exited with code ${exitCode}`) + (exitCode === 141 ? ` (SIGPIPE): ${BROKEN_PIPE}` : "");
    case "signal":
      if (signal === "PIPE" && !detail) return `was killed by SIGPIPE (exit code 141): ${BROKEN_PIPE}`;
      return signal ? `was killed by SIG${signal}${why}` : `was killed${why}`;
    case "timeout":
      return `ran out of time${detail ? ` (${detail})` : ""}`;
    case "memory":
      return `ran out of memory${why}`;
    case "check":
      return `failed a check${why}`;
    case "rejected":
      return `was refused${why}`;
    case "preempted":
      return `was interrupted${why}`;
    case "lost":
      return `was lost${why}`;
    case "skipped":
      return `skipped itself, by exit code ${exitCode}`;
    case "cancelled":
      return `was cancelled${why}`;
  }
}

/** The first few, and how many more. */
export function some(items: string[], most = 3): string {
  return items.length <= most ? items.join(", ") : `${items.slice(0, most).join(", ")} and ${items.length - most} more`;
}
