import { LOST_AFTER_MS, type Scenario } from "../workflow.ts";
import type { Fault, Path } from "../world/faults.ts";
import type { Ground } from "../world/ground.ts";
import type { Slurm } from "../world/slurm.ts";

const UNUSED = "promise 7, no hour burns unused";
/** After any of these, drover may have good cause to end a pilot and send another. */
const UPSETS: (Fault | Path)[] = [
  "cancel",
  "cancel of one task",
  "cancel on a read-only folder",
  "retry",
  "rerun",
  "trigger",
  "mark",
  "reload",
  "task is added",
  "hold",
  "disk is full",
  "clock jumps",
  "file is purged",
  "journal is damaged",
  "journal file is lost",
  "ended run continued",
  "run stalled",
  "false start",
];

/** A pilot with nothing to do must go, whoever is or is not there to tell it; but not before its `idle`, if more is to come. */
export function checkPilots(ground: Ground, slurm: Slurm, scenario: Scenario): void {
  const { kernel, disk } = ground;
  const kinds = scenario.plan.sites.flatMap(({ pilots }) => pilots);
  for (const { agent, id, isAlive } of slurm.jobs) {
    if (!isAlive || !agent || agent.isBusy || agent.disturbed || kinds.some(({ min }) => min > 0)) continue;
    if (disk.full) agent.idleSince = kernel.now;
    const idleMs = kernel.now - agent.idleSince;
    const limitMs = 2 * Math.max(...kinds.map((kind) => kind.idleMs)) + LOST_AFTER_MS;
    kernel.check(idleMs < limitMs, UNUSED, () => `the pilot ${id} has been idle for ${idleMs} ms`);
  }

  const pilots = slurm.jobs.filter(({ script }) => script.member === null);
  const [kind, ...others] = kinds;
  if (!kind || others.length > 0 || kind.timeMs < 600_000 || kernel.now > 400_000) return;
  if (scenario.takesNoUploads || UPSETS.some((upset) => kernel.reached.has(upset))) return;
  for (const { id, starts } of pilots) {
    const agent = starts.at(-1)?.agent;
    if (!agent || agent.executions.length === 0) continue;
    const stages = new Set(agent.executions.map(({ instance }) => instance).filter((each) => each.startsWith("stage")));
    if (stages.size > 1) kernel.mark("pilot kept between stages");
    const wasSentAway = disk.text(agent.layout.agent(agent.id).reports).includes("it was told to leave");
    const isCutShort = agent.endedAt !== null && agent.endedAt - agent.idleSince < kind.idleMs / 2;
    const next = pilots.find(({ submittedAt, late, delayed }) => !late && !delayed && submittedAt > agent.idleSince);
    kernel.check(
      !(wasSentAway && isCutShort && next && !agent.disturbed && kind.max === 1),
      "a pilot stays between stages",
      () => `the pilot ${id} was sent away, and ${next.id} queued in its place`,
    );
  }
}
