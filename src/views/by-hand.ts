import { AllInstances, assignmentOf, checkTargets, type Place, pathsOf, Status } from "../engine/read.ts";
import { withUpstreamRows } from "../history/result-rows.ts";
import type { Assignment } from "../model/assignment.ts";
import { InputError } from "../model/errors.ts";
import { type AttemptId, type InstanceId, readable } from "../model/ids.ts";
import { resolveIn } from "../model/paths.ts";
import type { Site, Task } from "../model/plan.ts";
import { quote } from "../model/text.ts";
import type { RunView } from "./run.ts";

/** What a task runs, as its user wrote it. */
export function commandOf({ run, batchScript }: Task): string {
  return batchScript ? batchScript.path : run.trimEnd();
}

/** An instance's command, and its folder on a site. Null if the workflow no longer has it. */
export function placeOfWork(
  { state }: RunView,
  id: InstanceId,
  site: Site | null,
): { command: string; folder: string } | null {
  const place = new AllInstances(state.graph).find(id);
  if (place === null || place.instances.space.isUnread) return null;
  const { cwd } = pathsOf(place);
  const ssh = site?.ssh;
  const there = ssh && `${ssh.hosts[0]}:${cwd.startsWith("/") ? cwd : [ssh.workdir, cwd].filter(Boolean).join("/")}`;
  return { command: commandOf(place.instances.taskAt(place.index)), folder: there ?? resolveIn(state.plan.dir, cwd) };
}

/** The one instance that a target names. Of several, the one that has failed will do. */
function onlyPlace({ state: { graph } }: RunView, target: string): Place {
  checkTargets(graph, [target]);
  const matches = [...new AllInstances(graph).matches([target], "present first")];
  const failed = matches.filter(({ status }) => status === Status.Failed);
  const [first, second] = failed.length > 0 ? failed : matches;
  if (first && second)
    throw new InputError(
      `"${target}" names ${matches.length} instances; choose one, such as ${quote(readable(first.id()))}`,
    );
  const place = first?.place();
  if (!place || place.instances.space.isUnread)
    throw new InputError(`the values of ${target} have not been read yet, so it has no instance to enter`);
  return place;
}

/** What an instance would be sent out with, and where it last ran or else would run. */
export async function workOf(
  view: RunView,
  target: string,
): Promise<{ assignment: Assignment; site: Site; task: Task }> {
  const { state } = view;
  const { instances, index } = onlyPlace(view, target);
  const id = instances.space.id(index);
  const { request, fault } = instances.laneOf(index);
  const site = (await view.triesOf(id)).at(-1)?.sentTo ?? state.site(request.site);
  if (fault !== null || site === undefined) throw new InputError(`${id} cannot run: ${fault ?? "it has no site"}`);
  const assignment = assignmentOf(state.graph, instances, { request, first: 0 as AttemptId, instances: [id] });
  return { assignment: await withUpstreamRows(assignment, state, view.triesOf), site, task: instances.taskAt(index) };
}
