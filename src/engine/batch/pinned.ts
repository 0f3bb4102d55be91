import { isSameHost } from "../../model/nodes.ts";
import { directivesOn } from "../../model/request.ts";
import type { NodeQuery } from "../../model/sightings.ts";
import { endJob } from "../attempts/ending.ts";
import { LONG_AGO, watches } from "../core/memory.ts";
import type { Observation } from "../core/protocol.ts";
import type { Step } from "../core/step.ts";
import type { State, TaskJob } from "../state/state.ts";

/** What is known of the nodes of one queue, for the jobs that wait for one of them by name. */
class QueueWatch {
  isBusy = false;
  askAfter = LONG_AGO;
  /** On our own clock, since when each node has been down in every listing. */
  downSince = new Map<string, number>();
}

const queueWatch = watches(() => new Map<string, QueueWatch>(), QueueWatch);

/** The jobs in the queue that have a `host`, with whose nodes to ask about. */
function* pinnedJobs({ submissions }: State): Generator<{ job: TaskJob; host: string; key: string; query: NodeQuery }> {
  for (const { jobs, site, confirmed } of submissions.values()) {
    for (const job of confirmed ? jobs.values() : []) {
      // All jobs of a submit ask for the same.
      if (job.kind !== "task" || job.attempt.request.host === undefined) break;
      const { request, ending } = job.attempt;
      const query = { site, queue: request.queue ?? site.queue, directives: directivesOn(site, request) };
      const key = JSON.stringify([site.name, query.queue, query.directives]);
      if (job.phase === "queued" && ending === null) yield { job, host: job.attempt.request.host, key, query };
    }
  }
}

/** A scheduler keeps a job for as long as its node is down. A node that only restarts has `lost_after` to come back. */
export function tendPinnedJobs(step: Step): void {
  for (const { job, key, query } of pinnedJobs(step.state)) {
    const watch = queueWatch(step, key);
    const pauseMs = Math.max(query.site.pollMs, query.site.lostAfterMs / 2);
    if (watch.isBusy || !step.reached(Math.max(watch.askAfter, step.monotonicOf(job.since) + query.site.pollMs)))
      continue;
    // What was seen long ago says nothing of the time between.
    if (step.now.monotonic > watch.askAfter + pauseMs) watch.downSince.clear();
    Object.assign(watch, { isBusy: true, askAfter: step.now.monotonic + pauseMs });
    step.act({ type: "list-nodes", key, query });
  }
}

export function onNodesListed(step: Step, { key, listing: { nodes } }: Observation & { type: "list-nodes" }): void {
  const watch = queueWatch(step, key);
  const now = step.now.monotonic;
  const down = (nodes ?? []).filter((node) => node.down !== null);
  watch.isBusy = false;
  watch.downSince = new Map(down.map(({ name }) => [name, watch.downSince.get(name) ?? now]));
  for (const { job, host, query } of [...pinnedJobs(step.state)].filter((each) => each.key === key)) {
    const node = down.find(({ name }) => isSameHost(name, host));
    if (node && now - (watch.downSince.get(node.name) ?? now) >= query.site.lostAfterMs)
      endJob(step, job, { outcome: "rejected", detail: `its node ${host} is down (${node.down})` });
  }
}
