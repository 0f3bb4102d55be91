import { describeBadExit, isGoodExit } from "../../model/checks.ts";
import type { Event, Next } from "../../model/events.ts";
import type { RetryCause, Task } from "../../model/plan.ts";
import type { Usage } from "../../model/usage.ts";
import { CHECK_FAILED, type Outcome, type Result } from "../../model/work.ts";
import type { Step } from "../core/step.ts";
import type { Place } from "../graph/graph.ts";
import { Flag } from "../graph/status.ts";
import { regraph } from "../rework/regraph.ts";
import { type Attempt, attemptOf, type State } from "../state/state.ts";
import { checklistOf } from "./assignments.ts";
import { emits, withEmitted } from "./emits.ts";
import { noteFailure } from "./fail-fast.ts";
import { announceFailure } from "./hooks.ts";

const RETRY_CAUSES: Partial<Record<Outcome, RetryCause>> = {
  exit: "exit",
  signal: "exit",
  check: "exit",
  timeout: "timeout",
  memory: "memory",
};

function nextAfter(state: State, { place, outdated, ending }: Attempt, result: Result): Next {
  if (place === null) return "cancelled";
  const cancelled = state.cancelling !== null || (ending?.outcome === "cancelled" && !outdated);
  if (outdated) return cancelled ? "cancelled" : "restart";
  if (result.outcome === "success") return "succeeded";
  if (result.outcome === "skipped") return "skipped";
  // A cancel that we did not ask for is a failure.
  if (result.outcome === "cancelled") return cancelled ? "cancelled" : "failed";
  const unlessCancelled = (next: Next): Next => (cancelled ? "cancelled" : ending ? "failed" : next);
  const { retries } = place.instances.taskAt(place.index);
  const spent = place.instances.spentBy(place.index);
  const interrupted = result.outcome === "preempted" || result.outcome === "lost";
  if (interrupted) return spent.interruptions < retries.interruptions ? unlessCancelled("restart") : "failed";
  const cause = RETRY_CAUSES[result.outcome];
  return cause && retries.on.includes(cause) && spent.retries < retries.count ? unlessCancelled("retry") : "failed";
}

type Extras = Pick<Event & { type: "settled" }, "at" | "logTo" | "usage" | "fingerprint" | "matches">;

/** Takes the result of an attempt whose processes are gone. A success may have its checks still to pass. */
export function finish(step: Step, attempt: Attempt, exited: Result, measured: Extras = {}): void {
  const extras =
    measured.usage && !isWholeUsage(attempt, measured.usage) ? { ...measured, usage: undefined } : measured;
  const { detail } = exited;
  const { id, place, outdated, site } = attempt;
  const plain: Result = detail?.startsWith(CHECK_FAILED)
    ? { outcome: "check", detail: detail.slice(CHECK_FAILED.length) }
    : exited;
  if (place === null || outdated) {
    settle(step, attempt, plain, extras);
    return;
  }
  const meant = byExitCode(place.instances.taskAt(place.index), plain);
  const result = place.instances.task.service ? afterService(attempt, meant) : meant;
  if (result.outcome === "success" && (emits(attempt) || checklistOf(place, site)))
    step.emit({
      type: "checking",
      attempt: id,
      ...extras,
      detail: result.detail,
      exitCode: result.exitCode || undefined,
    });
  else if (emits(attempt) && !["cancelled", "rejected"].includes(result.outcome))
    step.emit({ type: "checking", attempt: id, ...extras, failure: result });
  else settle(step, attempt, afterUntil(step, place, result), extras);
}

/** What `expect` makes of an exit. With a `detail`, the code is drover's own, as after a `setup` that failed. */
function byExitCode({ expect }: Task, result: Result): Result {
  const { outcome, exitCode, detail } = result;
  const isOwn = outcome === "success" || (outcome === "exit" && detail === undefined);
  if (expect === undefined || exitCode === undefined || !isOwn) return result;
  if (exitCode === expect.skip) return { outcome: "skipped", exitCode };
  if (isGoodExit(expect, exitCode)) return { ...result, outcome: "success" };
  return exitCode === 0 ? { outcome: "check", exitCode, detail: describeBadExit(expect, exitCode) } : result;
}

const LAUNCHERS = /\b(srun|jsrun|aprun|blaunch|mpirun|mpiexec|flux (run|submit))\b/;

/** False if some of its work was done by processes that nothing measured: a launcher's ranks, or a daemon's container. */
function isWholeUsage({ place, request, site }: Attempt, usage: Usage): boolean {
  const { run = "", container = null } = place?.instances.taskAt(place.index) ?? {};
  if (container !== null && /docker|podman/.test(site.containerRuntime)) return false;
  if (LAUNCHERS.test(run.replace(/(^|\s)#.*/g, ""))) return false;
  return usage.rankBytes !== undefined || request.resources.ranks === 1;
}

/** A service succeeds by lasting until we end it. */
function afterService({ ending }: Attempt, result: Result): Result {
  if (ending?.outcome === "success") return ["success", "preempted", "lost"].includes(result.outcome) ? ending : result;
  return result.outcome === "success"
    ? { outcome: "exit", exitCode: 0, detail: "exited with code 0 before its clients had ended" }
    : result;
}

/**
 * To the `until` of a `repeat`, exit code 1 means "again". The pass is added first, so that nothing takes this one for the last.
 * If that of an earlier pass is run again and now says "done", the later passes go.
 */
function afterUntil(step: Step, { instances, index }: Place, result: Result): Result {
  const { until } = instances.task;
  const endsEarlier = result.outcome === "success" && index + 1 < instances.space.size;
  if (until && endsEarlier && !instances.has(index, Flag.Forced))
    regraph(step, { type: "extended", passes: [until.as, index + 1] });
  if (until === undefined || result.outcome !== "exit" || result.exitCode !== 1 || result.detail !== undefined)
    return result;
  if (index + 1 >= until.max)
    return { outcome: "check", detail: `it still asks for another pass after ${until.max}, which is the max` };
  if (index + 1 === instances.space.size) step.emit({ type: "extended", passes: [until.as, index + 2] });
  return { outcome: "success", exitCode: 1, detail: "again" };
}

/** The one way in which an attempt gets its result. */
export function settle(step: Step, attempt: Attempt, plain: Result, extras: Extras): void {
  const result = emits(attempt) ? withEmitted(step, attempt, plain) : plain;
  const { at, logTo, usage, fingerprint, matches } = extras;
  const next = nextAfter(step.state, attempt, result);
  const { place } = attempt;
  // The last success of a group can be what leaves it short of its minimum.
  if (next === "failed" || place?.instances.quorum) noteFailure(step);
  const { id, instance } = attempt;
  step.emit({ type: "settled", attempt: id, instance, result, next, at, logTo, usage, fingerprint, matches });
  if (next === "failed" && place) announceFailure(step, place, result);
}

/** After damage to the journal, an attempt can outlast its job or its agent, with nothing left to tell of its end. */
export function closeOrphans(step: Step): void {
  const { attempts, agents } = step.state;
  for (const attempt of [...attempts.values()]) {
    const { stage } = attempt;
    const isOrphan =
      (stage.kind === "job" &&
        attemptOf(step.state.job({ token: stage.submission.token, index: stage.index })) !== attempt) ||
      (stage.kind === "agent" && agents.get(stage.agent.id) !== stage.agent);
    if (isOrphan) settle(step, attempt, { outcome: "lost", detail: "its end was lost with a part of the journal" }, {});
  }
}
