import { InputError } from "../../model/errors.ts";
import { MEBIBYTE } from "../../model/units.ts";
import {
  arraySuffix,
  type OptionRules,
  optionsOfJob,
  rejoined,
  splitOptions,
  wallTime,
  withHost,
  writes,
} from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";

const SHORT_OPTIONS = new Map(
  Object.entries({
    A: "account",
    a: "array",
    c: "cpus-per-task",
    C: "constraint",
    D: "chdir",
    d: "dependency",
    F: "nodefile",
    G: "gpus",
    J: "job-name",
    L: "licenses",
    M: "clusters",
    m: "distribution",
    N: "nodes",
    n: "ntasks",
    o: "output",
    p: "partition",
    Q: "quiet",
    q: "qos",
    t: "time",
    W: "wait",
    w: "nodelist",
    x: "exclude",
  }),
);

export const SLURM_OPTIONS: OptionRules = {
  nameOf(directive) {
    const long = /^--([\w-]+)/.exec(directive)?.[1];
    if (long === "gres") return /[=\s,"'/]gpu([:,"']|$)/.test(directive) ? "gpus" : long;
    if (long === "tasks-per-node") return "ntasks-per-node";
    if (long) return long === "cluster" ? "clusters" : long;
    return directive.startsWith("-") ? (SHORT_OPTIONS.get(directive.charAt(1)) ?? directive.slice(0, 2)) : directive;
  },
  rivals: [
    ["mem", "mem-per-cpu", "mem-per-gpu"],
    ["gpus", "gpus-per-task", "gpus-per-node", "gpus-per-socket"],
    ["cpus-per-task", "cpus-per-gpu"],
    ["threads-per-core", "hint"],
  ],
  reserved: {
    "job-name": "drover finds its jobs by their names; rename the task instead",
    array: "drover makes the arrays; use `each`",
    wait: "sbatch would not return; drover waits for the job itself",
    wrap: "drover writes the script; use `run`",
    quiet: "drover needs the job id that sbatch prints",
    "test-only": "nothing would be submitted; use `drover plan`",
  },
};

export function sbatchOptions(directives: string[]): string[] {
  return directives.flatMap((directive) => splitOptions(directive, "sbatch", "--constraint=a100", /^--?[A-Za-z]/));
}

function value(text: string): string {
  if (/["\\]/.test(text)) throw new InputError(`Slurm cannot be given ${text}; remove its quotes and backslashes`);
  return /^[\w@%+:,./=-]+$/.test(text) ? text : `"${text}"`;
}

function megabytes(bytes: number): string {
  return `${Math.ceil(bytes / MEBIBYTE)}M`;
}

/** Directives with which a task of one rank may yet take several nodes. */
const WIDENING = ["ntasks", "ntasks-per-gpu", "nodelist", "nodefile", "gpus"];

function layoutOptions(spec: JobSpec): (string | false)[] {
  const { ranks } = spec.resources;
  const isWidened = sbatchOptions(spec.directives).some(
    (option) => !option.startsWith("--gres") && WIDENING.includes(SLURM_OPTIONS.nameOf(option)),
  );
  // Some centres refuse any job that does not count its nodes.
  const nodes = spec.nodes ?? (ranks === 1 && !isWidened && !spec.header ? 1 : null);
  return [
    writes(spec, "nodes") && nodes !== null && `--nodes=${nodes}`,
    writes(spec, "ranks") && `--ntasks=${ranks}`,
    writes(spec, "ranks_per_node") &&
      spec.ranksPerNode !== null &&
      ranks > 1 &&
      `--ntasks-per-node=${spec.ranksPerNode}`,
  ];
}

function gpuOption({ resources: { ranks, gpus, gpuModel }, pilot, site }: JobSpec): string | false {
  const count = pilot ? (site.node?.gpus ?? 0) : gpus;
  const typed = gpuModel === undefined ? `${count}` : `${gpuModel}:${count}`;
  return count > 0 && (pilot || ranks === 1 ? `--gres=gpu:${typed}` : `--gpus-per-task=${typed}`);
}

function memoryOption(spec: JobSpec, cpus: number): string | false {
  const { ranks, memoryBytes } = spec.resources;
  // 0 is all that a node has to give, which is always somewhat less than what is fitted.
  if (spec.pilot) return Boolean(spec.site.node?.memoryBytes) && "--mem=0";
  if (memoryBytes === null) return false;
  if (ranks === 1) return `--mem=${megabytes(memoryBytes)}`;
  // A script may get more CPUs than its tasks take, so memory is counted by the node where that can be done.
  const onNode = spec.header ? (spec.ranksPerNode ?? (spec.nodes && Math.ceil(ranks / spec.nodes))) : null;
  return onNode ? `--mem=${megabytes(memoryBytes * onNode)}` : `--mem-per-cpu=${megabytes(memoryBytes / cpus)}`;
}

function resourceOptions(spec: JobSpec): (string | false)[] {
  const { ranks, cores, threads, exclusive, timeMs } = spec.resources;
  // Slurm's CPUs are hardware threads, so physical cores take both options.
  const threadsPerCore = Math.min(Math.ceil(threads / cores), spec.site.node?.threads ?? 1);
  const cpus = cores * threadsPerCore;
  return [
    ...layoutOptions(spec),
    writes(spec, "cores") && `--cpus-per-task=${cpus}`,
    writes(spec, "cores") && (cores > 1 || ranks > 1 || threadsPerCore > 1) && `--threads-per-core=${threadsPerCore}`,
    writes(spec, "gpus") && gpuOption(spec),
    writes(spec, "memory") && memoryOption(spec, cpus),
    writes(spec, "exclusive") && exclusive && "--exclusive",
    writes(spec, "time") && timeMs !== null && `--time=${wallTime(timeMs)}`,
  ];
}

export function slurmOptions(spec: JobSpec): string[] {
  const generated = [
    `--job-name=${spec.name}`,
    spec.count > 1 && `--array=0-${spec.count - 1}${arraySuffix(spec)}`,
    spec.queue !== null && `--partition=${value(spec.queue)}`,
    spec.account !== null && `--account=${value(spec.account)}`,
    ...resourceOptions(spec),
    // Relative to the job's folder, so that no path has to survive the quoting of these lines.
    `--output=${spec.log}`,
    "--open-mode=append",
  ];
  const all = optionsOfJob(spec, generated, SLURM_OPTIONS, sbatchOptions);
  const merged = withHost(spec, all, SLURM_OPTIONS, (host) => `--nodelist=${host}`);
  return keepOff(joinResources(rejoined(spec, merged)), spec.pilot?.avoid ?? []);
}

/** Bad nodes join a site's own `--exclude`, for sbatch keeps only the last. */
function keepOff(options: string[], hosts: string[]): string[] {
  if (hosts.length === 0) return options;
  const own = options.find((option) => SLURM_OPTIONS.nameOf(option) === "exclude");
  const listed = own?.replace(/^(--exclude[= ]|-x)\s*|["']/g, "");
  // With a slash it names a file of hosts, to which nothing can be added.
  if (listed?.includes("/")) return options;
  const all = [...(listed ? [listed] : []), ...hosts].join(",");
  return [...options.filter((option) => option !== own), `--exclude=${value(all)}`];
}

/** sbatch keeps only the last `--gres`, so a site's `--gres=nvme:1` would cost a task its GPUs. */
function joinResources(options: string[]): string[] {
  const isGres = (option: string): boolean => /^--gres[= ]/.test(option);
  const lists = options.filter(isGres).map((option) => option.slice("--gres=".length).replace(/["']/g, ""));
  return lists.length < 2 ? options : [...options.filter((option) => !isGres(option)), `--gres=${lists.join(",")}`];
}
