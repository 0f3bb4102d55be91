import { InputError } from "../../model/errors.ts";
import type { FieldKey } from "../../model/plan.ts";
import { standingOptions } from "../../model/request.ts";
import { MEBIBYTE } from "../../model/units.ts";
import {
  arrayLimit,
  type OptionRules,
  optionsOfJob,
  rejoined,
  replacedBy,
  splitOptions,
  wallTime,
  withHost,
  writes,
} from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";

const SHORTCUTS = new Map([
  ["h", "hostname"],
  ["mf", "mem_free"],
  ["excl", "exclusive"],
]);

const SGE_OPTIONS: OptionRules = {
  nameOf(directive) {
    const [option = "", value = ""] = directive.split(/\s+/);
    const key = value.split("=")[0] ?? "";
    if (option === "-soft") return directive;
    if (option === "-l") return `-l ${SHORTCUTS.get(key) ?? key}`;
    return option === "-v" || option === "-ac" ? `${option} ${key}` : option;
  },
  rivals: [["-cwd", "-wd"]],
  reserved: {
    "-N": "drover finds its jobs by their names; rename the task instead",
    "-t": "drover makes the arrays; use `each`",
    "-sync": "qsub would not return; drover waits for the job itself",
    "-b": "drover writes the script; use `run`",
    "-C": "qsub would not see the script's other directives",
    "-clear": "it would drop the job's name; drop single options, as in !-cwd",
    "-verify": "nothing would be submitted; use `drover plan`",
  },
};

function value(text: string): string {
  if (/[\s"'#\\]/.test(text))
    throw new InputError(`Grid Engine cannot be given ${text}; remove its spaces, quotes, backslashes and #`);
  return text;
}

/** Sites name their own resources, so a key that replaces a script's request keeps the script's names for it. */
function namesFor(spec: JobSpec, key: FieldKey, ofSite: string): string[] {
  const written = replacedBy(spec, key).flatMap((option) => /^-l (\w+)=\d/.exec(option)?.[1] ?? []);
  return written.length > 0 ? written : [value(ofSite)];
}

function parallelOption(spec: JobSpec): string | false {
  const { ranks, cores } = spec.resources;
  const { smpPe = "smp", mpiPe = "mpi" } = spec.site;
  if (ranks * cores === 1 || !writes(spec, "ranks", "cores", "nodes", "ranks_per_node")) return false;
  const written = spec.header?.options.findLast(({ text }) => text.startsWith("-pe "))?.text.split(/\s+/)[1];
  return `-pe ${written ?? value(ranks === 1 || spec.nodes === 1 ? smpPe : mpiPe)} ${ranks * cores}`;
}

function resourceOptions(spec: JobSpec): (string | false)[] {
  const { resources, nodes, ranksPerNode, pilot, site } = spec;
  const { ranks, cores, gpus, gpuModel, memoryBytes, exclusive, timeMs } = resources;
  const { memoryResource = "mem_free", gpuResource = "gpu", gpuModelResource = "gpu_type" } = site;
  const nodeGpus = pilot ? (site.node?.gpus ?? 0) : gpus * (ranksPerNode ?? Math.ceil(ranks / (nodes ?? ranks)));
  // Memory is counted for each slot.
  const slotBytes = pilot ? (site.node?.memoryBytes ?? 0) / (site.node?.cores ?? 1) : (memoryBytes ?? 0) / cores;
  const megabytes = pilot ? Math.floor(slotBytes / MEBIBYTE) : Math.ceil(slotBytes / MEBIBYTE);
  const [asksMemory, asksGpus] = [writes(spec, "memory") && megabytes > 0, writes(spec, "gpus") && nodeGpus > 0];
  return [
    parallelOption(spec),
    ...(asksMemory ? namesFor(spec, "memory", memoryResource).map((name) => `-l ${name}=${megabytes}M`) : []),
    ...(asksGpus ? namesFor(spec, "gpus", gpuResource).map((name) => `-l ${name}=${nodeGpus}`) : []),
    asksGpus && gpuModel !== undefined && `-l ${gpuModelResource}=${gpuModel}`,
    writes(spec, "exclusive") && exclusive && "-l exclusive=true",
    writes(spec, "time") && timeMs !== null && `-l h_rt=${wallTime(timeMs)}`,
    pilot !== null && pilot.avoid.length > 0 && `-l hostname=!(${value(pilot.avoid.join("|"))})`,
  ];
}

/** `-l a=1,b=2` is two requests, each of which replaces only its own. */
function ownOptions(directive: string): string[] {
  if (directive.includes("#"))
    throw new InputError(`qsub would cut the directive "${directive}" short at its #, even in quotes; remove it`);
  const options = splitOptions(directive, "qsub", "-l arch=lx-amd64");
  // It holds only to the end of its line.
  if (options[0] === "-soft") return [options.join(" ")];
  return options.flatMap((option) => {
    const [, head, list] = /^(!?-l) ([^"']+)$/.exec(option) ?? [];
    return list === undefined ? [option] : (list.match(/[^,\s]+/g) ?? []).map((request) => `${head} ${request}`);
  });
}

export function sgeOptions(spec: JobSpec): string[] {
  const [expanded] = /\$(\$|HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)/.exec(spec.dir) ?? [];
  if (expanded !== undefined)
    throw new InputError(`Grid Engine would replace the ${expanded} in ${spec.dir}; use --dir for another run folder`);
  const generated = [
    `-N ${spec.name}`,
    spec.count > 1 && `-t 1-${spec.count}`,
    arrayLimit(spec) !== null && `-tc ${arrayLimit(spec)}`,
    spec.queue !== null && `-q ${value(spec.queue)}`,
    spec.account !== null && `-A ${value(spec.account)}`,
    ...resourceOptions(spec),
    // Many queues ignore a script's first line, and would hand it to csh.
    "-S /bin/bash",
    !spec.header && "-r y",
    "-cwd",
    `-o ${spec.log}`,
    "-j y",
  ];
  const written = spec.header ? standingOptions(spec.header) : [];
  // It wipes out the site's defaults and all that stands before it, so it goes first.
  const clear = written.lastIndexOf("-clear");
  const standing = written.slice(clear + 1);
  const merged = optionsOfJob(spec, generated, SGE_OPTIONS, (all) => all.flatMap(ownOptions), standing);
  const options = withHost(spec, merged, SGE_OPTIONS, (host) => `-l hostname=${host}`);
  return rejoined(spec, clear < 0 ? options : ["-clear", ...options]);
}
