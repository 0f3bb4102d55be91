import { InputError } from "../../model/errors.ts";
import { MEBIBYTE, SECOND } from "../../model/units.ts";
import { arraySuffix, type OptionRules, optionsOfJob, rejoined, splitOptions, writes } from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";
import { editedByKeys } from "./edits.ts";

const BLOCKS = "qsub would not return; drover waits for the job itself";
const MAKES_ARRAYS = "drover makes the arrays; use `each`";

const OPTIONS: OptionRules = {
  nameOf(directive) {
    const [, list, key] = /^(-[lW]) ([^=\s]+)/.exec(directive) ?? [];
    return list === undefined ? directive.slice(0, 2) : `${list} ${key}`;
  },
  rivals: [
    ["-l select", "-l nodes", "-l ncpus", "-l procs"],
    ["-l mem", "-l pmem"],
  ],
  reserved: {
    "-N": "drover finds its jobs by their names; rename the task instead",
    "-J": MAKES_ARRAYS,
    "-t": MAKES_ARRAYS,
    "-I": BLOCKS,
    "-W block": BLOCKS,
    "-z": "drover needs the job id that qsub prints",
    "-C": "qsub would pass over drover's own directives",
  },
};

/** One for each option, and for each resource of `-l a=1,b=2`. */
function ownOptions(directives: string[]): string[] {
  const options = directives.flatMap((directive) => splitOptions(directive, "qsub", "-l place=scatter"));
  return options.flatMap((option) => {
    const [, head, list = ""] = /^(!?-[lW]) ?(.+)$/.exec(option) ?? [];
    if (head === undefined) return [option];
    const items = head.endsWith("W") ? [list] : (list.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? []);
    return items.map((item) => `${head} ${item.trim()}`);
  });
}

/** The server of `-q queue@server`. */
export function serverOf(directives: string[]): string | null {
  const queue = ownOptions(directives).findLast((option) => /^!?-q/.test(option));
  return /^-q.*@([\w.:-]+)/.exec(queue ?? "")?.[1] ?? null;
}

function value(text: string): string {
  if (/["'\\]/.test(text)) throw new InputError(`PBS cannot be given ${text}; remove its quotes and backslashes`);
  return /^[\w@%+:,./=-]+$/.test(text) ? text : `"${text}"`;
}

function wallTime(ms: number): string {
  const seconds = Math.max(1, Math.ceil(ms / SECOND));
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

/** PBS takes no fractions, and a bare number is bytes. */
export function megabytes(bytes: number): string {
  return `${Math.ceil(bytes / MEBIBYTE)}mb`;
}

/** A job is equal chunks: one for each node, or one for each rank where PBS is free to spread them. */
export function chunksOf({ resources, nodes, ranksPerNode, pilot, site }: JobSpec): Chunks {
  const ranks = Math.min(resources.ranks, ranksPerNode ?? (nodes === null ? 1 : Math.ceil(resources.ranks / nodes)));
  const count = nodes ?? Math.ceil(resources.ranks / ranks);
  const gpus = pilot ? (site.node?.gpus ?? 0) : ranks * resources.gpus;
  return { count, ranks, cpus: ranks * resources.cores, gpus, apart: count > 1 && (nodes ?? ranksPerNode) !== null };
}

interface Chunks {
  count: number;
  /** These three are for each chunk. */
  ranks: number;
  cpus: number;
  gpus: number;
  /** Whether each needs a node of its own. */
  apart: boolean;
}

/** `resources` are the options that differ between PBS and Torque. */
export function pbsHeader(spec: JobSpec, arrayOption: string, resources: (string | false)[]): string[] {
  if (spec.queue?.includes("@")) {
    throw new InputError(
      `the queue ${spec.queue} is on another server; write directives: ["-q ${spec.queue}"] instead`,
    );
  }
  const generated = [
    `-N ${spec.name}`,
    spec.count > 1 && `${arrayOption} 0-${spec.count - 1}${arraySuffix(spec)}`,
    spec.queue !== null && `-q ${value(spec.queue)}`,
    spec.account !== null && `-A ${value(spec.account)}`,
    ...(spec.header ? [] : resources),
    writes(spec, "time") && spec.resources.timeMs !== null && `-l walltime=${wallTime(spec.resources.timeMs)}`,
    // Some sites rerun a preempted job, or take an array, only if asked.
    (!spec.header || spec.count > 1) && "-r y",
    // Relative to the job's folder, so that no path has to survive PBS's quoting.
    `-o ${spec.log}`,
    "-j oe",
  ];
  const written = editedByKeys(
    spec,
    resources.filter((option) => option !== false),
  );
  const options = pinned(spec, optionsOfJob(spec, generated, OPTIONS, ownOptions, written));
  return rejoined(spec, options).map((option) => `#PBS ${option}`);
}

/** The job's `host` goes into each of its chunks, or under Torque in place of the count of nodes. */
function pinned({ host, site }: JobSpec, options: string[]): string[] {
  if (host === undefined) return options;
  const layout = options.find((option) => /^-l (select|nodes)=/.test(option));
  const [, key, chunks = ""] =
    /^-l (\w+)=(.*)$/.exec(layout ?? (site.dialect === "torque" ? "-l nodes=1" : "-l select=1")) ?? [];
  const onHost = (chunk: string): string =>
    key === "nodes" ? chunk.replace(/^[^:]+/, host) : `${chunk.replace(/:host=[^:]*/, "")}:host=${host}`;
  return [...options.filter((option) => option !== layout), `-l ${key}=${chunks.split("+").map(onHost).join("+")}`];
}
