import { formatCondition } from "../../model/conditions.ts";
import type { Intervention, Revision } from "../../model/events.ts";
import { faultOfIntervention } from "../../model/interventions.ts";
import type { Task } from "../../model/plan.ts";
import type { Step } from "../core/step.ts";
import type { Place } from "../graph/graph.ts";
import { select, selectionOf } from "../graph/selection.ts";
import { aheadOf } from "../graph/spans.ts";
import { isLive, isSettled, type Status } from "../graph/status.ts";
import { CANCELLED } from "../state/apply-attempts.ts";
import { accept, rerun, retryNamed } from "./again.ts";
import { type Answer, countAhead, mark, trigger } from "./by-hand.ts";
import { revise } from "./revision.ts";

/** The intervention's id goes into the same entry as its effects, so it applies once however often it is read. */
export function intervene(step: Step, id: string, intervention: Intervention): void {
  if (step.state.interventions.has(id)) return;
  const refusal = faultOfIntervention(intervention);
  if (refusal !== null) {
    step.emit({
      type: "intervened",
      id,
      intervention: { type: String(intervention.type), targets: [] },
      count: 0,
      refusal,
    });
    return;
  }
  const targets = "targets" in intervention ? intervention.targets : [];
  step.emit({
    type: "intervened",
    id,
    intervention: { type: intervention.type, targets },
    ...carryOut(step, intervention),
  });
}

const statusOf = ({ instances, index }: Place): Status => instances.status(index);

function carryOut(step: Step, intervention: Intervention): Answer {
  const { cancelling } = step.state;
  if (intervention.type === "stop") {
    step.memory.stopping = true;
    return { count: 0 };
  }
  if (intervention.type === "close") {
    const count = step.isOpen ? 1 : 0;
    step.memory.closed = true;
    return { count };
  }
  if (intervention.type === "cancel" && intervention.targets.length > 0) {
    const [target] = aheadOf(step.state.graph, intervention.targets)[0] ?? [];
    if (target)
      return { count: 0, refusal: `${target} is still to come; hold it, or mark it as succeeded with --in-turn` };
  }
  if (intervention.type === "cancel")
    return { count: intervention.targets.length === 0 ? cancelRun(step) : cancelInstances(step, intervention.targets) };
  if (cancelling) return { count: 0, refusal: `the run is being cancelled; ${intervention.type} when that is done` };
  if (intervention.type === "reload") return { count: reload(step, intervention.revision) ? 1 : 0 };
  if (intervention.type === "add") return add(step, intervention);

  const { type, targets } = intervention;
  const all = targets.length === 0;
  switch (type) {
    case "retry":
      return { count: retryNamed(step, intervention).count };
    case "rerun":
      return { count: rerun(step, intervention).count };
    case "accept":
      return { count: accept(step, targets) };
    case "hold":
    case "release": {
      const named = [...select(step.state.graph, all ? ["*"] : targets)];
      step.emit({ type: "held", instances: selectionOf(named), held: type === "hold", all, targets });
      return {
        count: named.filter((place) => !isSettled(statusOf(place))).length + countAhead(step.state.graph, targets),
      };
    }
    case "trigger":
      return trigger(step, targets);
    case "mark":
      return mark(step, intervention);
  }
}

/** False if nothing came of it. */
function reload(step: Step, revision: Revision): boolean {
  const before = step.events.length;
  const givesWork = revise(step, revision, null);
  const isNews = step.events.slice(before).some(({ type }) => type !== "fingerprinted" && type !== "programs-seen");
  if (step.state.end !== null && givesWork) step.emit({ type: "resumed" });
  return isNews;
}

/** Tasks are keyed by name, so a program that starts again and adds them again repeats nothing. */
function add(step: Step, { tasks, sites }: Intervention & { type: "add" }): Answer {
  const { graph, end } = step.state;
  // The controller may still be there for a moment, and a program that has not heard must not undo the cancel.
  if (end === "cancelled" || (end !== null && step.memory.wasCancelled))
    return { count: 0, refusal: "the run has been cancelled; start it again to add tasks" };
  // What a task reads follows from the tasks that came with it, and a family may have grown since. Older runs have
  // its keys in another order.
  const textOf = (task: Task): string =>
    JSON.stringify(
      Object.entries({ ...task, reads: undefined, after: task.after && formatCondition(task.after) })
        .filter(([, value]) => value !== undefined)
        .sort(([a], [b]) => a.localeCompare(b)),
    );
  const clash = tasks.find((task) => textOf(graph.byTask.get(task.name)?.task ?? task) !== textOf(task));
  if (clash)
    return {
      count: 0,
      refusal: `the run already has a different task named ${clash.name}; give this one another name`,
    };
  const fresh = tasks.filter(({ name }) => !graph.byTask.has(name));
  if (fresh.length > 0)
    step.emit({ type: "added", tasks: fresh, sites: sites.filter(({ name }) => !step.state.site(name)) });
  return { count: fresh.length };
}

function cancelRun(step: Step): number {
  const { graph, end, cancelling } = step.state;
  const count = graph.unfinished;
  step.memory.wasCancelled = true;
  if (end === null && cancelling === null) step.emit({ type: "cancelling", end: "cancelled" });
  return count;
}

function cancelInstances(step: Step, targets: string[]): number {
  const { graph, attempts } = step.state;
  const named = [...select(graph, targets)].filter((place) => !isSettled(statusOf(place)));
  const live = new Set(
    named.filter((place) => isLive(statusOf(place))).map(({ instances, index }) => instances.space.id(index)),
  );
  const waiting = selectionOf(named.filter((place) => !isLive(statusOf(place))));
  if (waiting.length > 0) step.emit({ type: "dropped", instances: waiting });
  const ending = [...attempts.values()].filter(({ instance }) => live.has(instance)).map(({ id }) => id);
  if (ending.length > 0) step.emit({ type: "ending", attempts: ending, result: CANCELLED });
  return named.length;
}
