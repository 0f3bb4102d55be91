import { attemptOf, isLive, type State, sizeOf, stateOf, troubleKey } from "../engine/read.ts";
import type { Event, JobRef, Selection, Trouble } from "../model/events.ts";
import { type AttemptId, type InstanceId, readable, type Token } from "../model/ids.ts";
import { describeDown, nodesAxisOf } from "../model/nodes.ts";
import { formatDuration, plural } from "../model/units.ts";
import { describeResult, flatten, some } from "../model/words.ts";

/** An event as users see it. */
export interface Happening {
  type: Event["type"];
  /** The instances that it is about. */
  tasks: InstanceId[];
  message: string;
}

const NEXT = {
  retry: "; it will be retried",
  restart: "; it will run again",
  succeeded: "",
  failed: "",
  cancelled: "",
  skipped: "",
};

export const MEND_IT = "`drover retry` or `drover mark` moves it on, and `drover reload` takes up an edit";

const DOING: Record<Trouble["kind"], string> = {
  listing: "listing",
  submit: "submitting",
  kill: "cancelling",
  agent: "starting an agent",
  files: "using its files",
  nodes: "listing its nodes",
};

/** Given the state as it was before the event. Null for bookkeeping that tells a user nothing. */
export function happeningOf(state: State, event: Event): Happening | null {
  const about = (tasks: InstanceId[], what: string, otherwise = "a pilot"): Happening => ({
    type: event.type,
    tasks,
    message: `${readable(some(tasks)) || otherwise} ${what}`,
  });
  const plain = (message: string): Happening => ({ type: event.type, tasks: [], message: flatten(message) });
  const ofAttempts = (ids: AttemptId[]): InstanceId[] => ids.flatMap((id) => state.attempts.get(id)?.instance ?? []);
  const ofJob = (ref: JobRef): InstanceId[] => {
    const attempt = attemptOf(state.job(ref));
    return attempt ? [attempt.instance] : [];
  };
  const ofJobs = (token: Token, indices: number[]): InstanceId[] => indices.flatMap((index) => ofJob({ token, index }));
  const selected = (instances: Selection): InstanceId[] =>
    Array.from(state.graph.places(instances), ({ instances, index }) => instances.space.id(index));

  switch (event.type) {
    case "created":
      return plain("the run was created");
    case "controller":
      return plain(`process ${event.process.pid} on ${event.process.host} took control`);
    case "planned":
      return plain(
        `the plan has ${plural(event.plan.tasks.length, "task")}${event.rerun?.length ? `; ${some(event.rerun)} will run again` : ""}`,
      );
    case "stopped":
      return plain("the controller stopped");
    case "cancelling":
      return plain(
        event.end === "failed" ? "a task failed, and --fail-fast cancels the rest" : "the run is being cancelled",
      );
    case "ended":
      return plain(`the run ${event.end === "cancelled" ? "was cancelled" : event.end}`);
    case "intervened": {
      const { intervention } = event;
      // A whole run's cancel, which a signal may have asked for, is told by the event that it causes.
      if (intervention.type === "cancel" && intervention.targets.length === 0 && !event.refusal) return null;
      const asked = ["drover", intervention.type, ...intervention.targets].join(" ");
      return plain(`${asked}${event.refusal ? ` was refused: ${event.refusal}` : ""}`);
    }
    case "repaired":
      return event.damage.length > 0
        ? plain(`the journal was damaged at ${some(event.damage)}, and was set against the jobs' own records`)
        : null;
    case "trouble":
      return plain(`${event.trouble.site}: ${event.trouble.message}`);
    case "recovered": {
      const { site, kind, moot } = event;
      const goesOn = ([key, other]: [string, Trouble]): boolean =>
        other.site === site && other.kind === kind && key !== troubleKey(event);
      if (moot) return kind === "kill" ? plain(`${site}: nothing is left to cancel`) : null;
      return [...state.troubles].some(goesOn) ? null : plain(`${site}: ${DOING[kind]} works again`);
    }
    case "environment-lost":
      return plain("the run's saved environment is lost; its tasks now get that of this command");
    case "hook-done":
      return event.failure === null ? null : plain(`the hook ${event.name} failed: ${event.failure}`);
    case "clock-jumped":
      return plain(
        `an agent's clock jumped ${event.byMs > 0 ? "forward" : "back"} by ${formatDuration(Math.abs(event.byMs))}`,
      );
    case "reset":
      return about(selected(event.instances), "will run again");
    case "discarded":
      return about(selected(event.instances), `will run again: ${event.why}`);
    case "stale":
      return about(selected(event.instances), event.stale ? `stale: ${event.stale.why}` : "accepted as up to date");
    case "judged":
      return about(
        event.verdicts.map(({ instance }) => instance),
        "judged by new checks",
      );
    case "targeted":
      return event.targets.length > 0 ? plain(`the targets are ${some(event.targets)}`) : null;
    case "targets-ended":
      return plain(`the targets ${event.end === "cancelled" ? "were cancelled" : event.end}`);
    case "added":
      return plain(`${some(event.tasks.map(({ name }) => name))} joined the run`);
    case "extended":
      if (event.passes) {
        const [name, count] = event.passes;
        const before = state.graph.extents.passes.find((each) => each[0] === name)?.[1] ?? 1;
        return plain(`${name} goes ${count < before ? "back" : "on"} to ${count - 1}`);
      }
      return event.read ? plain([describeRead(state, event.read[0]), ...noticesIn(event)].join("; ")) : null;
    case "held":
      return { type: event.type, tasks: selected(event.instances), message: describeHold(state, event) };
    case "triggered":
      return about(selected(event.instances), "triggered");
    case "marked":
      return about(
        selected(event.instances),
        `marked as ${event.as}${event.inTurn ? ", in turn" : ""}`,
        some(event.ahead?.map(([target]) => target) ?? []),
      );
    case "expired":
      return about(selected(event.instances), "skipped, for not_after has passed");
    case "polled":
      return event.output === null ? about([event.instance], "has what it waited for") : null;
    case "emitted":
      return about(ofAttempts([event.attempt]), `emitted ${event.names.join(", ")}`);
    case "stalled":
      return plain(event.reason === null ? "the run goes on" : `the run has stalled: ${event.reason}; ${MEND_IT}`);
    case "dropped":
      return about(selected(event.instances), `${sizeOf(event.instances) === 1 ? "was" : "were"} cancelled`);
    case "refused":
      return about(selected(event.instances), describeResult(event.result));
    case "started":
      return about(ofAttempts([event.attempt]), `started on ${some(event.holds.map(({ host }) => host))}`);
    case "ending":
      return about(
        ofAttempts(event.attempts),
        `${event.result.outcome === "success" ? "is being ended" : "must end"}${event.result.detail ? `: ${event.result.detail}` : ""}`,
      );
    case "settled":
      return about([event.instance], describeResult(event.result) + NEXT[event.next]);
    case "submitted": {
      const site = state.submissions.get(event.token)?.site.name;
      const { jobs } = event;
      const named = jobs.length > 1 ? `jobs ${jobs[0]} to ${jobs.at(-1)}` : `job ${jobs[0]}`;
      return about(ofJobs(event.token, [...jobs.keys()]), `went to ${site} as ${named}`);
    }
    case "job-seen": {
      const tasks = ofJobs(
        event.token,
        event.jobs.map(([index]) => index),
      );
      return event.reason === ""
        ? null
        : about(tasks, `${event.phase === "queued" ? "waiting" : "listed as"}: ${event.reason}`);
    }
    case "job-started":
      return about(ofJob(event.job), event.start > 1 ? "started again after a requeue" : "started");
    case "job-ended":
      return event.result && ofJob(event.job).length === 0
        ? plain(`the pilot ${event.id} ended${event.result.detail ? `: ${event.result.detail}` : ""}`)
        : null;
    case "agent-joined": {
      const job = state.agents.get(event.agent)?.pilot?.job;
      return job ? plain(`the pilot ${job.id} joined with ${plural(event.nodes.length, "node")}`) : null;
    }
    case "agent-draining":
      if (event.damaged) return plain(`an agent takes no more work: ${event.reason}`);
      return event.badHost === undefined ? null : plain(`a pilot takes no more work: ${event.reason}`);
    case "false-start":
      return plain(
        `${event.site}: ${event.position === null ? "the agent" : "a pilot"} could not start: ${event.message}`,
      );
    default:
      return null;
  }
}

/** A hold marks all that it names, but holds back only what has yet to be sent out. */
function describeHold({ graph }: State, { instances, held }: Event & { type: "held" }): string {
  const places = [...graph.places(instances)];
  const waiting = places.filter((place) => stateOf(place.instances.status(place.index)) === "waiting");
  const live = held ? places.filter((place) => isLive(place.instances.status(place.index))).length : 0;
  const named = waiting.length + live > 0 ? waiting : places;
  const names = readable(some(named.map((place) => place.instances.space.id(place.index))));
  return `${names || "what is still to start is"} ${held ? "held" : "released"}${live > 0 ? `; ${live} had been sent out already` : ""}`;
}

function describeRead({ graph }: State, name: string): string {
  const task = graph.byTask.get(name)?.task;
  return task && nodesAxisOf(task) ? `the nodes of ${name} were listed` : `the files of ${name} were read`;
}

/** What there is to tell of the lists that were read during a run. */
export function noticesIn(event: Event): string[] {
  const axes = (event.type === "extended" && event.read?.[1]) || [];
  return axes.flatMap((axis) => [
    ...(("notices" in axis && axis.notices) || []),
    ...("down" in axis && axis.down ? [`left out, for they are down: ${describeDown(axis.down, 10)}`] : []),
  ]);
}
