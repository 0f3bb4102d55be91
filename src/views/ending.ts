import { agentOf, attemptOf, culprits, isCulprit, type State, Status } from "../engine/read.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Task } from "../model/plan.ts";
import { someVariant } from "../model/variants.ts";
import { handlingOf } from "./reasons.ts";
import { describeJob } from "./waits.ts";

// What there is to say when a run ends, or when a cancel does not.

/** The first few of the failures that make the run fail. */
export function culpritIds({ graph }: State, most: number): InstanceId[] {
  return culprits(graph)
    .slice(0, most)
    .map(({ instances, index }) => instances.space.id(index));
}

/** The first few of all failures, for targets that do not tolerate what the run does. */
export function failedIds({ graph }: State, most: number): InstanceId[] {
  return [...graph.having(Status.Failed)].slice(0, most).map(({ instances, index }) => instances.space.id(index));
}

/** Completes the news of a failure that does not fail the run; empty for any other. */
export function handlingOfId({ graph }: State, id: InstanceId): string {
  const place = graph.find(id);
  if (place?.instances.status(place.index) !== Status.Failed) return "";
  return isCulprit(graph, place) ? "" : `; ${handlingOf(place)}`;
}

/** The first few of the ended instances that have metrics, failures first, and how many there are. */
export function measuredIds({ graph }: State, most: number): { ids: InstanceId[]; total: number } {
  // A calibration's summary speaks for its members.
  const isSummedUp = ({ name }: Task): boolean => graph.plan.calibration !== undefined && name === "misfit";
  const tasks = [...graph.byTask.values()].filter(
    ({ task }) => !isSummedUp(task) && someVariant(task, ({ metrics }) => metrics?.length),
  );
  const ids: InstanceId[] = [];
  for (const status of [Status.Failed, Status.Succeeded]) {
    for (const instances of tasks) {
      for (const index of instances.having(status)) {
        if (ids.length === most) break;
        ids.push(instances.space.id(index));
      }
    }
  }
  return { ids, total: tasks.reduce((sum, instances) => sum + instances.count(Status.Failed, Status.Succeeded), 0) };
}

/** A line for each thing that a cancel has not seen gone. The first ones are about `jobs`. */
export function describeSurvivors(state: State, now: number): { jobs: string[]; lines: string[] } {
  const whole = state.cancelling !== null;
  const jobs = [...state.jobs()].filter((job) => whole || attemptOf(job)?.ending);
  const lines = [
    ...jobs.map((job) => `${attemptOf(job)?.instance ?? "pilot"}: ${describeJob(job, now)}`),
    ...[...state.ending].filter(agentOf).map(({ instance, request }) => `${instance}: on ${request.site}`),
    ...[...state.submissions.values()]
      .filter((each) => whole && !each.confirmed && each.jobs.size === 0)
      .map(({ name }) => `the submit of ${name} had no clear answer; its job may yet appear, and would exit at once`),
  ];
  return { jobs: jobs.map(({ id, submission }) => id ?? submission.name), lines };
}
