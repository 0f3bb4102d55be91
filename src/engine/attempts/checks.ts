import type { AttemptId } from "../../model/ids.ts";
import type { Result } from "../../model/work.ts";
import { CHECKS_AT_ONCE, pauseAfter } from "../core/limits.ts";
import { LONG_AGO, remembered, watches } from "../core/memory.ts";
import type { Observation } from "../core/protocol.ts";
import type { Step } from "../core/step.ts";
import { noteFiles } from "../core/troubles.ts";
import type { Attempt } from "../state/state.ts";
import { checklistOf } from "./assignments.ts";
import { awaitsEmits } from "./emits.ts";
import { settle } from "./settling.ts";

const OUTPUT_LOST: Result = { outcome: "lost", detail: "its output is damaged, and could not be checked" };

class SiteWatch {
  checkAfter = LONG_AGO;
  checkFailures = 0;
}

const siteWatch = watches(() => new Map<string, SiteWatch>(), SiteWatch);
const checksUnderWay = remembered(() => new Set<AttemptId>());
/** On our own clock, since when the end of an attempt's output has been unreadable. */
const unreadableSince = remembered(() => new WeakMap<Attempt, number>());

/** Fetches outputs and runs checks, a few at a time. */
export function tendChecks(step: Step): void {
  const { state } = step;
  for (const attempt of state.checking) {
    const { id, place, site, stage, start, ending } = attempt;
    if (stage.kind !== "checking" || checksUnderWay(step).has(id) || awaitsEmits(step, attempt)) continue;
    const { failure, detail, exitCode = 0 } = stage.exit;
    if (failure) {
      settle(step, attempt, failure, stage.exit);
      continue;
    }
    const checklist = place && !attempt.outdated && checklistOf(place, site);
    if (!checklist) settle(step, attempt, { outcome: "success", exitCode, detail }, stage.exit);
    // A cancel does not wait for a host that is away.
    else if (ending && siteWatch(step, site.name).checkFailures > 0) settle(step, attempt, ending, stage.exit);
    else if (checksUnderWay(step).size >= CHECKS_AT_ONCE) return;
    else if (step.reached(siteWatch(step, site.name).checkAfter)) {
      checksUnderWay(step).add(id);
      const [log, workflowDir] = [start?.log ?? null, state.plan.dir];
      step.act({ type: "check", attempt: id, instance: attempt.instance, exitCode, site, log, checklist, workflowDir });
    }
  }
}

/** A file system has `lost_after` to show what was written. */
function isLostForGood(step: Step, attempt: Attempt, unreadable: boolean): boolean {
  if (!unreadable) return false;
  const since = unreadableSince(step).get(attempt) ?? step.now.monotonic;
  unreadableSince(step).set(attempt, since);
  return step.now.monotonic - since >= attempt.site.lostAfterMs;
}

export function onChecked(step: Step, observation: Observation & { type: "check" }): void {
  const { attempt: id, failure, unreadable } = observation;
  checksUnderWay(step).delete(id);
  const attempt = step.state.attempts.get(id);
  if (attempt?.stage.kind !== "checking") return;
  const watch = siteWatch(step, attempt.site.name);
  const checked = observation.checked ?? (isLostForGood(step, attempt, unreadable) ? { result: OUTPUT_LOST } : null);
  noteFiles(step, attempt.site.name, ["check", id], failure);
  watch.checkFailures = checked ? 0 : watch.checkFailures + 1;
  const { detail, ...extras } = attempt.stage.exit;
  const { fingerprint, matches } = observation.checked ?? {};
  if (checked) settle(step, attempt, { detail, ...checked.result }, { ...extras, fingerprint, matches });
  else watch.checkAfter = step.now.monotonic + pauseAfter(watch.checkFailures, attempt.site.pollMs);
}
