import type { Ground } from "./world/ground.ts";

/** The folders cannot tell of a change to the plan, as the docs say. */
const CREATED = '"type":"created"';
const CHANGES_PLAN = /"type":"(planned|added|extended)"/;
const LAST_DAMAGE_MS = 90_000;

/** Something to do to the disk, once every command has been ended. */
export interface Damage {
  about: string;
  strike(): void;
  losesStart?: boolean;
  /** A later file leads on from what is gone. */
  mustShow?: boolean;
}

/** Zeros over part of the journal's last file, well after its start. */
export function zerosInJournal({ disk, layout, kernel }: Ground): Damage | null {
  const path = `${layout.journal}/${disk.names(layout.journal).sort().at(-1)}`;
  const text = disk.text(path);
  const from = text.indexOf("\n", text.indexOf("\n") + 1) + 1;
  if (from === 0 || from >= text.length - 1) return null;
  const start = kernel.random.int(from, text.length - 2);
  const end = Math.min(text.length, start + kernel.random.pick([10, 512, 4096]));
  if (CHANGES_PLAN.test(text.slice(text.lastIndexOf("\n", start - 1), text.indexOf("\n", end) >>> 0))) return null;
  return { about: `${path} from ${start}`, strike: () => disk.zero(path, start, end) };
}

/** Any file of the journal is deleted, emptied, zeroed, or cut at a line's end; and the lease may go with it. */
export function lostJournalFile({ disk, layout, kernel: { random } }: Ground): Damage | null {
  const names = disk.names(layout.journal).sort();
  if (names.length === 0) return null;
  const inner = random.chance(0.6) ? random.pick(names.slice(1, -1)) : undefined;
  const path = `${layout.journal}/${inner ?? (random.chance(0.5) ? names.at(-1) : random.pick(names))}`;
  const text = disk.text(path);
  const how = random.pick(["deleted", "emptied", "zeroed", "cut", ...Array(3).fill(inner ? "deleted" : "cut")]);
  const ends = Array.from(text.matchAll(/\n/g), ({ index }) => index + 1);
  const kept = how === "cut" ? (random.pick(ends) ?? 0) : 0;
  // A controller that was displaced at once has written a start of its own, and either will do.
  const starts = names.filter((name) => disk.text(`${layout.journal}/${name}`).includes(CREATED));
  const losesStart = starts.length === 1 && text.slice(kept).includes(CREATED);
  if (!disk.isSafe(path) || kept === text.length || (!losesStart && CHANGES_PLAN.test(text.slice(kept)))) return null;
  // A run that has sent nothing out may simply begin again.
  if (losesStart && [layout.jobs, layout.agents, layout.remotes].every((dir) => disk.names(dir).length === 0))
    return null;
  const losesLease = !losesStart && random.chance(0.3);
  const strike = () => {
    if (how === "deleted") disk.remove(path);
    else if (how === "zeroed") disk.zero(path, 0, text.length);
    else disk.cut(path, kept);
    if (losesLease) disk.remove(layout.lease);
  };
  const last = `${layout.journal}/${names.at(-1)}`;
  const isAccepted = disk.text(last).includes(`"accepts":{"epoch":${Number.parseInt(inner, 10)},`);
  return {
    mustShow: how !== "cut" && isAccepted && disk.isSafe(last),
    about: `${path} is ${how}${kept ? ` at ${kept}` : ""}${losesLease ? ", and the lease" : ""}`,
    strike,
    losesStart,
  };
}

/** A file that jobs need is deleted or emptied. */
export function purgeFile({ disk, layout, farLayout, kernel }: Ground): void {
  const { random } = kernel;
  const { environment, environmentScript, jobs } = random.chance(0.3) ? farLayout : layout;
  const scripts = disk.names(jobs).map((token) => `${jobs}/${token}/task.sh`);
  const path = random.pick([environment, environmentScript, environmentScript, ...scripts.slice(-1)]);
  if (!disk.exists(path)) return;
  kernel.hit("file is purged", path);
  if (random.chance(0.5) && !path.endsWith("task.sh")) disk.remove(path);
  else disk.cut(path, 0);
}

/** The last reports of an agent, which no controller may have read yet, are zeroed or cut off. */
export function damageReports(ground: Ground, awaitsEnd: boolean): void {
  const { disk, agents, kernel } = ground;
  const agent = agents.at(-1);
  const path = agent?.layout.agent(agent.id).reports;
  const text = path ? disk.text(path) : "";
  // An agent with nothing more to say leaves no bad line to show the loss.
  const isAllTold =
    /"type":"ended".*\n$/.test(text) && text.match(/"type":"ended"/g).length === agent.executions.length;
  if (awaitsEnd && !isAllTold) {
    if (kernel.now < LAST_DAMAGE_MS) kernel.after(200, () => damageReports(ground, true));
    return;
  }
  if (text.length < 20) return;
  kernel.hit("agent's reports are damaged", agent.id);
  agent.disturb();
  const from = kernel.random.int(0, text.length - 10);
  if (!awaitsEnd && kernel.random.chance(0.7)) disk.zero(path, from, text.length - 1);
  else disk.cut(path, text.lastIndexOf("\n", from) + 1);
}
