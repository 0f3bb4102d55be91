import { pilotAgentId } from "../../model/ids.ts";
import type { NodeShape, PilotKind, Site } from "../../model/plan.ts";
import { mayRunOn } from "../../model/variants.ts";
import type { Result } from "../../model/work.ts";
import { pilotMisfit, shareOf } from "../../placement/arithmetic.ts";
import { openAgent } from "../agents/agents.ts";
import { drain, falseStart, revoke } from "../agents/closing.ts";
import { keepAlive, mayOpenAgent, takesWork } from "../agents/work.ts";
import { endJob, refuse } from "../attempts/ending.ts";
import { REQUEUED } from "../batch/pilot-listing.ts";
import { hasExited, isListedAsOver } from "../batch/sightings.ts";
import { largestSubmit, submit } from "../batch/submits.ts";
import { NODE_FAULTS_TO_AVOID } from "../core/limits.ts";
import type { Step } from "../core/step.ts";
import type { Instances, SharedLimit } from "../graph/instances.ts";
import type { Lane } from "../graph/lane.ts";
import { FALSE_STARTS_ALLOWED } from "../state/apply-agents.ts";
import { isSameSite, kindKey, type PilotJob } from "../state/state.ts";
import { admit, admitJobs, lanesOf } from "./admit.ts";
import { mayGetMore } from "./growth.ts";
import { Capacity, handOut, misfitOn } from "./hand-out.ts";

const NOT_NEEDED: Result = { outcome: "cancelled", detail: "it is no longer needed" };

/** Keeps each pilot's agent in step with its job's latest start. */
export function tendPilots(step: Step): void {
  for (const agent of step.state.agents.values())
    if (agent.pilot && agent.pilot.start < agent.pilot.job.start) revoke(step, agent, REQUEUED);
  for (const job of step.state.pilots()) {
    const { site, token } = job.submission;
    const current = step.state.site(site.name);
    if (current === undefined || !isSameSite(current, site)) retire(step, job, "the site's settings have changed");
    if (job.agent && job.ending) drain(step, job.agent, job.ending.detail ?? "its pilot is being ended");
    if (job.start <= job.agentStart) continue;
    if (job.ending || !step.options.dispatch || hasExited(step, job)) continue;
    openAgent(step, pilotAgentId(token, job.start), site, job);
  }
}

function retire(step: Step, job: PilotJob, reason: string): void {
  // One that the scheduler lists as over keeps its own reason. If it comes back, it is retired then.
  if (isListedAsOver(step, job)) return;
  if (job.agent) drain(step, job.agent, reason);
  if (job.agent === null || job.agent.running.size + job.agent.waiting.size === 0)
    endJob(step, job, job.left ? { ...NOT_NEEDED, detail: `its agent left: ${job.left.reason}` } : NOT_NEEDED);
}

/** Between two stages a pilot stays, and leaves by itself if nothing comes for `idle`. */
function mayGetWork(step: Step, site: Site): boolean {
  if (step.isOpen) return true;
  const { graph } = step.state;
  for (const instances of graph.byTask.values()) {
    if (mayRunOn(instances.task, site.name) && (instances.toDo > 0 || mayGetMore(graph, instances))) return true;
  }
  return false;
}

export function dispatchToPilots(step: Step, site: Site, node: NodeShape): void {
  const pilots = step.state.pilots().filter((job) => job.submission.site.name === site.name && job.ending === null);
  if (!mayGetWork(step, site)) {
    for (const job of pilots) retire(step, job, "the work is done");
    return;
  }
  const capacities = pilots.flatMap(({ agent }) => (agent && takesWork(step, agent) ? [new Capacity(agent)] : []));
  handOut(step, site, capacities);

  const kinds = site.pilots.map((kind, position) => {
    const failed = step.state.falseStarts.get(kindKey(site.name, position));
    const jobs = pilots.filter((job) => job.order.position === position);
    return { kind, position, jobs, broken: failed && failed.count >= FALSE_STARTS_ALLOWED ? failed.message : null };
  });
  const wanted =
    wantedKind(step, site, node, kinds, capacities) ??
    kinds.find((each) => !each.broken && each.jobs.length < each.kind.min);
  if (wanted && mayOpenAgent(step, site) && largestSubmit(step, site) > 0 && admitJobs(step.state, site).room > 0) {
    const faults = [...(step.state.nodeFaults.get(site.name) ?? [])];
    const avoid = faults.flatMap(([host, count]) => (count >= NODE_FAULTS_TO_AVOID ? [host] : []));
    submit(step, site, "pilot", { pilot: { position: wanted.position, kind: wanted.kind, avoid } }, null);
  }
  for (const { kind, jobs } of kinds)
    for (const { agent } of jobs.slice(0, kind.min)) if (agent) keepAlive(step, agent, kind.idleMs);
}

interface Kind {
  kind: PilotKind;
  position: number;
  jobs: PilotJob[];
  broken: string | null;
}

/** The kind of pilot that the ready work calls for next, after what the present ones will take. */
function wantedKind(step: Step, site: Site, node: NodeShape, kinds: Kind[], capacities: Capacity[]): Kind | undefined {
  // Pilots that are on their way take their share of the demand too.
  const coming = kinds.flatMap((each) =>
    each.jobs.filter((job) => isComing(job)).map(() => ({ each, free: each.kind.nodes })),
  );
  for (const [lane, count] of demandOf(step, site, capacities)) {
    const { checkpoint } = lane.task;
    const reasons = kinds.map((each) => pilotMisfit(lane.request, checkpoint, each.kind, node) ?? each.broken);
    const able = kinds.filter((_, at) => reasons[at] === null);
    const present = capacities.filter((capacity) => misfitOn(step, capacity, lane) === null);
    if (able.length === 0 && present.length === 0 && lane.size > 0) {
      refuse(step, lane, `no pilot of ${site.name} can run it: ${[...new Set(reasons)].join("; ")}`);
    }
    const share = shareOf(lane.request.resources, node);
    let unmet = count;
    for (const pilot of coming.filter(({ each }) => able.includes(each))) {
      const taken = Math.min(unmet, Math.floor(pilot.free / share + 1e-6));
      pilot.free -= taken * share;
      unmet -= taken;
    }
    if (unmet === 0) continue;
    const wanted = able.find((each) => each.jobs.length < each.kind.max);
    if (wanted) return wanted;
    if (present.length === 0) makeWay(step, lane, able, capacities);
  }
  return undefined;
}

export function isComing(job: PilotJob): boolean {
  return job.agent
    ? job.agent.joined === null
    : job.phase === "queued" || job.start === 0 || job.start > job.agentStart;
}

/** Only work that could start now counts: what is ready, and what an agent has in hand but no room for. */
function demandOf(step: Step, site: Site, capacities: Capacity[]): Map<Lane, number> {
  const demand = new Map<Lane, number>();
  const taken = new Map<Instances | SharedLimit, number>();
  for (const lane of lanesOf(step.state.graph, site.name)) {
    const { instances } = lane;
    const inFamilies = instances.limits.map((each) => each.limit - each.live - (taken.get(each) ?? 0));
    const count = Math.min(lane.size, admit(step.state, lane).room - (taken.get(instances) ?? 0), ...inFamilies);
    if (count <= 0) continue;
    demand.set(lane, count);
    for (const each of [instances, ...instances.limits]) taken.set(each, (taken.get(each) ?? 0) + count);
  }
  for (const capacity of capacities) {
    let short = -capacity.free;
    for (const { place, request } of short > 1e-6 ? [...capacity.agent.waiting].reverse() : []) {
      if (short <= 1e-6 || place === null) break;
      short -= capacity.share(request.resources);
      const lane = place.instances.laneOf(place.index);
      demand.set(lane, (demand.get(lane) ?? 0) + 1);
    }
  }
  return demand;
}

/** No pilot that we have can run the lane, and no more are allowed: one of them must make way for a fresh one. */
function makeWay(step: Step, lane: Lane, able: Kind[], capacities: Capacity[]): void {
  const jobs = able.flatMap((each) => each.jobs);
  if (jobs.some((job) => isComing(job) || job.agent?.draining !== null)) return;
  const spent = capacities.find(
    ({ agent }) => agent.running.size + agent.waiting.size === 0 && jobs.some((job) => job.agent === agent),
  );
  const job = spent?.agent.pilot?.job;
  if (spent === undefined || job === undefined) return;
  // A pilot that was of no use at all may be followed by others just like it.
  if (!spent.agent.hasWorked)
    falseStart(
      step,
      job.submission.site,
      job,
      `${lane.instances.task.name} did not fit: ${misfitOn(step, spent, lane)}`,
    );
  retire(step, job, "the work that is left does not fit it");
}
