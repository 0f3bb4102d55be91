import { OF_A_RANK } from "../../model/environment.ts";
import { assert } from "../../model/errors.ts";
import type { Slot } from "../../model/work.ts";
import { spreadOver } from "../arithmetic.ts";
import type { Launch, LaunchFile, LaunchNode } from "../launch.ts";

export const SHEBANG = "#!/usr/bin/env bash";

/** What one launcher puts into `launch`. All of it is bash, in which `$here` is the folder of `files`. */
export interface Recipe {
  prepare?: string[];
  /** The words in front of a rank's own command. */
  command: string[];
  files?: LaunchFile[];
}

export type Launcher = (launch: Launch) => Recipe;
export type Share = NonNullable<Launch["share"]>;

/** The bash word for a file of the recipe. */
export function beside(file: LaunchFile): string {
  return `"$here/${file.name}"`;
}

export function nodeOf(share: Share, slot: Slot): LaunchNode {
  const node = share.nodes[slot.node];
  assert(node !== undefined, `a rank is on node ${slot.node} of ${share.nodes.length}`);
  return node;
}

/** The host of each rank. */
export function rankHosts(share: Share): string[] {
  return share.slots.map((slot) => nodeOf(share, slot).host);
}

/** Each stretch of consecutive ranks on one host. */
export function hostRuns(share: Share): { host: string; ranks: number }[] {
  const runs: { host: string; ranks: number }[] = [];
  for (const host of rankHosts(share)) {
    const last = runs.at(-1);
    if (last?.host === host) last.ranks++;
    else runs.push({ host, ranks: 1 });
  }
  return runs;
}

export function hostFile(lines: string[]): LaunchFile {
  return { name: "hosts", text: `${lines.join("\n")}\n` };
}

/** Such a launch names no host: a laptop's own name need not resolve. */
export function onThisMachine({ scheduler, share }: Launch): boolean {
  return (scheduler === "local" || scheduler === "condor") && (share === null || share.nodes.length === 1);
}

/** The ranks on the fullest node of a plain job; null where the scheduler is free to choose. */
export function ranksPerNode({ resources, node }: Launch): number | null {
  const spread = node === null ? undefined : spreadOver(resources, node).spread;
  if (spread !== undefined) return spread.ranksPerNode;
  if (resources.ranksPerNode !== null) return Math.min(resources.ranks, resources.ranksPerNode);
  return resources.nodes === null ? null : Math.ceil(resources.ranks / resources.nodes);
}

/** An agent may itself be a rank of some launcher, and a new launch must not take that identity for its own. */
export const FORGET_OUTER_RANK = [
  "# Forget the launch that this shell may itself be part of.",
  `of_a_rank='${OF_A_RANK.source}'`,
  'for __drover_name in "${!PMI@}" "${!PALS_@}" "${!OMPI_COMM_@}"; do [[ ! $__drover_name =~ $of_a_rank ]] || unset "$__drover_name"; done',
];

/** Sorted numbers as `0-3,8`. */
export function rangeList(numbers: number[]): string {
  const ranges: [number, number][] = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`)).join(",");
}
