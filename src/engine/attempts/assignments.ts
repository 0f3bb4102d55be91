import type { AssignedAttempt, Assignment, Checklist, FilledFiles, Upstream } from "../../model/assignment.ts";
import type { CheckText } from "../../model/checks.ts";
import { FROM_HISTORY, fillPattern, fillText } from "../../model/checks.ts";
import type { Batch } from "../../model/events.ts";
import { globsOf } from "../../model/globs.ts";
import type { AttemptId, InstanceId } from "../../model/ids.ts";
import type { Pairs, Site, Task, TaskFiles } from "../../model/plan.ts";
import { lookupIn } from "../../model/request.ts";
import { fill, fillKnown, type Lookup } from "../../model/template.ts";
import { someVariant } from "../../model/variants.ts";
import { edgesOf } from "../graph/edge.ts";
import type { Graph, Place } from "../graph/graph.ts";
import type { Instances } from "../graph/instances.ts";
import type { Lane } from "../graph/lane.ts";
import { stateOf } from "../graph/status.ts";
import type { State } from "../state/state.ts";

function filesOf({ stage, templates, inputs, outputs, stdout, stderr }: TaskFiles, lookup: Lookup): FilledFiles {
  const filled = (text: string): string => fill(text, lookup);
  const globs = [...inputs, ...outputs].flatMap((text): NonNullable<FilledFiles["globs"]> => {
    const patterns = globsOf(text, lookup);
    return patterns ? [[filled(text), patterns]] : [];
  });
  return {
    ...(globs.length > 0 && { globs }),
    stage: stage.map(([destination, source]) => [filled(destination), filled(source)]),
    ...(templates && { templates: templates.map(filled) }),
    inputs: inputs.map(filled),
    outputs: outputs.map(filled),
    stdout: stdout && filled(stdout),
    stderr: stderr && filled(stderr),
  };
}

/** Whether `min_success` may tolerate failures among a task's instances: its own, or those of tasks that it is paired with. */
function mayBeTolerated(instances: Instances): boolean {
  const paired = new Set([instances]);
  for (const { quorum, gate } of paired) {
    if (quorum) return true;
    for (const edge of edgesOf(gate)) if (!edge.gathers) paired.add(edge.from);
  }
  return false;
}

export function asksForUpstream(task: Task): boolean {
  return task.upstream === true || someVariant(task, ({ run, setup }) => `${run}${setup}`.includes("DROVER_UPSTREAM"));
}

/** A task that may start although some of its predecessors failed is told which did, without asking. */
function isToldOfUpstream(instances: Instances): boolean {
  if (asksForUpstream(instances.task)) return true;
  return edgesOf(instances.gate).some(
    (edge) =>
      edge.dependency.milestone === "finish" || edge.dependency.any || (edge.gathers && mayBeTolerated(edge.from)),
  );
}

/** The last list that was made for each task. Thousands of instances may wait for the same thousands. */
const lastLists = new WeakMap<Instances, { key: string; list: Upstream[] }>();

function upstreamOf(place: Place): Upstream[] {
  const { instances, index } = place;
  const key = edgesOf(instances.gate)
    .map((edge) => `${edge.groupFor(index)} ${edge.from.changes}`)
    .join();
  const last = lastLists.get(instances);
  const list = last?.key === key ? last.list : listUpstream(place);
  lastLists.set(instances, { key, list });
  return list;
}

export function upstreamEntryOf({ instances, index }: Place): Upstream {
  const { space, task } = instances;
  const params = Object.fromEntries(space.params(index));
  return { id: space.id(index), name: task.name, params, state: stateOf(instances.status(index)) };
}

function listUpstream({ instances, index }: Place): Upstream[] {
  const all = new Map<string, Upstream>();
  for (const edge of edgesOf(instances.gate)) {
    for (const member of edge.members(edge.groupFor(index))) {
      const entry = upstreamEntryOf({ instances: edge.from, index: member });
      all.set(entry.id, entry);
    }
  }
  return [...all.values()];
}

/** Where an instance runs and which files it names. */
export function pathsOf(
  { instances, index }: Place,
  lookup = instances.lookup(index),
): Pick<AssignedAttempt, "cwd" | "files"> {
  const { cwd, files } = instances.taskAt(index);
  return { cwd: cwd === null ? "" : fill(cwd, lookup), files: files && filesOf(files, lookup) };
}

function assignedOf(
  place: Place,
  vars: Pairs,
  instance: InstanceId,
  attempt: AttemptId,
  told: boolean,
): AssignedAttempt {
  const { instances, index } = place;
  const { container, env } = instances.taskAt(index);
  const params = instances.space.params(index);
  const lookup = lookupIn(params, vars);
  const { cwd, files } = pathsOf(place, lookup);
  const spent = instances.spentBy(index);
  return {
    attempt,
    instance,
    cwd,
    files,
    container: container === null ? null : fill(container, lookup),
    env: env.map(([name, value]) => [name, fillKnown(value, lookup)]),
    params,
    number: spent.retries + 1,
    restarts: spent.interruptions,
    upstream: told ? upstreamOf(place) : undefined,
  };
}

function searchedStreams({ expect, metrics = [] }: Instances["task"]): Assignment["searched"] {
  const { stdout = [], stderr = [], not = [] } = expect ?? {};
  const searched: Assignment["searched"] = [];
  if (stdout.length + not.length > 0 || metrics.some(({ file }) => file === null)) searched.push("out");
  if (stderr.length + not.length > 0) searched.push("err");
  return searched;
}

/** What it takes to run a batch, whose instances are all of one lane. */
export function assignmentOf(
  { plan }: Graph,
  instances: Instances,
  { request, first, instances: ids }: Batch,
): Assignment {
  const told = isToldOfUpstream(instances);
  const attempts = ids.map((instance, offset) =>
    assignedOf(
      { instances, index: instances.space.indexOf(instance) },
      plan.vars,
      instance,
      (first + offset) as AttemptId,
      told,
    ),
  );
  const task = instances.task.when ? instances.taskAt(instances.space.indexOf(ids[0] ?? "")) : instances.task;
  const { name, run, setup, checkpoint, batchScript, emits, expect } = task;
  return {
    task: name,
    run,
    setup,
    workflowDir: plan.dir,
    vars: plan.vars,
    resources: request.resources,
    checkpoint,
    ...(batchScript && { script: batchScript }),
    ...(task.service && { service: true }),
    attempts,
    searched: searchedStreams(task),
    ...(emits && { emits: true }),
    ...(expect?.exit && { goodExits: expect.exit }),
  };
}

/** What is left to do here once an attempt has exited well; null if nothing is. */
export function checklistOf(place: Place, site: Site): Checklist | null {
  const { expect, metrics = [], files } = place.instances.taskAt(place.index);
  const hasSources = files !== undefined && files.inputs.length + files.stage.length > 0;
  const hasGlobs = files?.outputs.some((output) => globsOf(output, () => "") !== null);
  if (!expect && metrics.length === 0 && !hasSources && !hasGlobs && !(files && site.ssh)) return null;
  const lookup = place.instances.lookup(place.index);
  const filled = (patterns: CheckText[] = []): string[] => patterns.map((pattern) => fillPattern(pattern, lookup));
  return {
    ...pathsOf(place),
    expect: { ...expect, stdout: filled(expect?.stdout), stderr: filled(expect?.stderr), not: filled(expect?.not) },
    metrics: metrics.map(({ references, file, match, unit, ...metric }) => {
      const written = (references.find(([name]) => name === site.name) ??
        references.find(([name]) => name === "*"))?.[1];
      const reference = written === undefined ? null : fill(written, lookup);
      return {
        ...metric,
        match: fillPattern(match, lookup),
        unit: unit && fillText(unit, lookup),
        file: file && fill(file, lookup),
        ...(reference === FROM_HISTORY
          ? { reference: null, history: [] }
          : { reference: reference === null ? null : Number(reference) }),
      };
    }),
  };
}

/** The next attempts for the first instances of a lane. */
export function batchOf(state: State, lane: Lane, count: number): Batch {
  const instances = lane.first(count).map((index) => lane.instances.space.id(index));
  return { request: lane.request, first: state.nextAttempt, instances };
}
