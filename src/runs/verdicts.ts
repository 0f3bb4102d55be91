import { checklistOf, type Graph, type Place, type State, Status, select } from "../engine/index.ts";
import { References } from "../history/references.ts";
import { metricsOf } from "../history/result-rows.ts";
import { realHosts } from "../hosts/real-hosts.ts";
import { siteHostOf } from "../hosts/site-host.ts";
import { examineAgain } from "../jobs/examine.ts";
import { describeBadExit, isGoodExit } from "../model/checks.ts";
import { InputError, messageOf } from "../model/errors.ts";
import type { Findings, Verdict } from "../model/events.ts";
import { readable, runIdOf } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { isOpen } from "../model/space.ts";
import { some } from "../model/words.ts";
import type { Result } from "../model/work.ts";
import type { RunView } from "../views/run.ts";
import { inSettledCycle } from "./inputs.ts";

const AT_ONCE = 8;

/** An old cycle that failed now would hold the present ones up. */
function placesToJudge(graph: Graph, tasks: string[]): { places: Place[]; passedOver: Set<string> } {
  const [isSettled, passedOver] = [inSettledCycle(graph), new Set<string>()];
  const places = [...select(graph, tasks)].filter((place) => {
    const { instances, index } = place;
    const { failure, isMarked } = instances.notes.get(index) ?? {};
    const status = instances.status(index);
    const { expect, files } = instances.taskAt(index);
    // Its outputs were not looked at after an exit code that was a failure then.
    const isNowGood =
      failure?.outcome === "exit" &&
      !failure.detail &&
      isGoodExit(expect, failure.exitCode ?? -1) &&
      !files?.outputs.length;
    const hasFailedCheck =
      status === Status.Failed && ((failure?.outcome === "check" && failure.exitCode !== undefined) || isNowGood);
    if (isMarked || (status !== Status.Succeeded && !hasFailedCheck)) return false;
    if (hasFailedCheck || !instances.task.each.some(isOpen) || !isSettled(place)) return true;
    return !passedOver.add(instances.task.name);
  });
  return { places, passedOver };
}

/** Tries the present checks of some tasks on the output that their ended instances have left. */
export async function judgeAgain(
  state: State,
  tasks: string[],
  layout: Layout,
  triesOf: RunView["triesOf"],
): Promise<{ verdicts: Findings["verdicts"]; notices: string[] }> {
  const { graph, plan } = state;
  const references = new References(layout, state);
  async function judge(place: Place): Promise<Findings["verdicts"]> {
    const { instances, index } = place;
    const [instance, number] = [instances.space.id(index), instances.results[index] ?? 0];
    const { attempt, log, sentTo, result: old } = (await triesOf(instance)).at(-1) ?? {};
    const failed = instances.status(index) === Status.Failed;
    if (!attempt || !log || !sentTo) return [[instance, number, null]];
    const exitCode = old?.exitCode ?? 0;
    const verdictOf = (result: Result): Verdict => {
      const detail = result.outcome === "success" && !failed ? old?.detail : undefined;
      const hasOtherMetrics = JSON.stringify(metricsOf(old)) !== JSON.stringify(metricsOf(result));
      return {
        instance,
        attempt,
        result: { detail, values: old?.values, ...result },
        ...(hasOtherMetrics && { hasOtherMetrics }),
      };
    };
    const { expect, until } = instances.taskAt(index);
    if (exitCode === expect?.skip) return [[instance, number, verdictOf({ outcome: "skipped", exitCode })]];
    // A service is ended by a signal, and an `until` has its own meaning for 1.
    if (!isGoodExit(expect, exitCode) && !until && !instances.task.service)
      return [[instance, number, verdictOf({ outcome: "check", exitCode, detail: describeBadExit(expect, exitCode) })]];
    const written = checklistOf(place, sentTo);
    if (written === null) return [[instance, number, verdictOf({ outcome: "success", exitCode })]];
    try {
      const checklist = await references.fill(written, instance, attempt, triesOf);
      const run = { runId: runIdOf(log.agent === undefined ? log.token : log.agent), plan };
      const siteHost = await siteHostOf(realHosts, layout, run, sentTo);
      const result = await examineAgain({ attempt, exitCode, log, checklist, workflowDir: plan.dir }, siteHost, failed);
      return [[instance, number, result && verdictOf(result)]];
    } catch (error) {
      throw new InputError(
        `the checks of ${instances.task.name} have changed, and its output cannot be read now (${messageOf(error)}); try again when it can`,
      );
    }
  }

  const { places, passedOver } = placesToJudge(graph, tasks);
  const verdicts: Findings["verdicts"] = [];
  for (let at = 0; at < places.length; at += AT_ONCE)
    verdicts.push(...(await Promise.all(places.slice(at, at + AT_ONCE).map(judge))).flat());
  const notices = [...passedOver].map(
    (task) => `the new checks of ${task} hold from now on; the cycles that have ended are not judged again`,
  );
  const failing = verdicts.flatMap(([id, , verdict]) => {
    const place = graph.find(id);
    const hasPassed = place?.instances.status(place.index) === Status.Succeeded;
    return hasPassed && verdict && !["success", "skipped"].includes(verdict.result.outcome) ? id : [];
  });
  if (failing.length > 0) notices.push(`the new checks fail on what ${readable(some(failing))} printed`);
  return { verdicts, notices };
}
