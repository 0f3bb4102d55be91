import { InputError } from "../../model/errors.ts";
import type { MemoryUnit } from "../../model/plan.ts";
import { standingOptions } from "../../model/request.ts";
import { MINUTE } from "../../model/units.ts";
import {
  arraySuffix,
  type OptionRules,
  optionsOfJob,
  rejoined,
  splitOptions,
  withHost,
  writes,
} from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";

const BLOCKS = "bsub would not return; drover waits for the job itself";
const INTERACTIVE = ["-K", "-I", "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX"];

const OPTIONS: OptionRules = {
  // Names have any length, yet a value may follow with no space, as in `-n4`.
  nameOf: (directive) =>
    /^-R "(\w+)\[/.exec(directive)?.[1] ?? /^-(J(?!d\b)|[qP]|[A-Za-z_]*)/.exec(directive)?.[0] ?? "",
  rivals: [
    ["-n", "-nnodes", "-ln_slots"],
    ["-o", "-oo"],
  ],
  reserved: {
    "-J": "drover finds its jobs by their names, and makes the arrays; rename the task, or use `each`",
    "-pack": "drover writes the script; use `run`",
    ...Object.fromEntries(INTERACTIVE.map((option) => [option, BLOCKS])),
  },
};

/** The parts of `-R`, each of which is replaced or dropped by itself. */
const SECTIONS = ["select", "order", "rusage", "span", "same", "cu", "affinity"];
const SECTION = new RegExp(`\\b(?:${SECTIONS.join("|")}) ?\\[[^\\]]*\\]`, "g");

function bySection(option: string): string[] {
  const [, drop, written] = /^(!?)-R ?(.*)$/.exec(option) ?? [];
  if (written === undefined) return [option];
  const text = written.replace(/^(["'])(.*)\1$/, "$2").replaceAll('"', "'");
  const dropped = (names: string[]): string[] => names.map((name) => `!-R "${name}[]"`);
  if (drop) return dropped(text === "" ? SECTIONS : SECTIONS.filter((name) => text.includes(name)));
  // A requirement in braces says everything, and LSF takes no other beside it.
  if (text.includes("{")) return [...dropped(SECTIONS), option];
  const bare = text.replace(SECTION, "").trim();
  const sections = [...(bare === "" ? [] : [`select[${bare}]`]), ...(text.match(SECTION) ?? [])];
  return sections.map((section) => `-R "${section.replace(" [", "[")}"`);
}

/** A script may have a section several times. Its conditions all hold, and its reservations add up. */
function joinSections(sections: string[]): string[] {
  const byName = new Map<string, string[]>();
  for (const section of sections) {
    const [name = "", inside = ""] = section.slice(0, -1).split(/\[(.*)/s);
    byName.set(name, [...(byName.get(name) ?? []), inside]);
  }
  return Array.from(byName, ([name, parts]) =>
    name === "select" && parts.length > 1 ? `select[(${parts.join(") && (")})]` : `${name}[${parts.join(":")}]`,
  );
}

/** Not every LSF takes `-R` twice, and none takes a section twice. */
function withOneRequirement(options: string[], avoid: string[]): string[] {
  const isSection = (option: string): boolean => SECTIONS.includes(OPTIONS.nameOf(option));
  const others = options.filter((option) => !isSection(option));
  if (others.some((option) => OPTIONS.nameOf(option) === "-R")) return others;
  const sections = joinSections(options.filter(isSection).map((option) => option.slice('-R "'.length, -1)));
  const own = sections.find((section) => section.startsWith("select["));
  const terms = avoid.filter((host) => /^[\w.-]+$/.test(host)).map((host) => `hname!='${host}'`);
  if (own !== undefined && terms.length > 0) terms.unshift(`(${own.slice("select[".length, -1)})`);
  const all =
    terms.length > 0 ? [`select[${terms.join(" && ")}]`, ...sections.filter((each) => each !== own)] : sections;
  return all.length > 0 ? [...others, `-R "${all.join(" ")}"`] : others;
}

function value(text: string): string {
  if (/["'\\]|^#/.test(text)) {
    throw new InputError(`LSF cannot be given ${text}; remove its quotes, its backslashes and a leading #`);
  }
  return /^[\w@%+:,./=-]+$/.test(text) ? text : `"${text}"`;
}

/** `HOURS:MINUTES`. The wrapper enforces the exact time. */
function wallTime(ms: number): string {
  const minutes = Math.max(1, Math.ceil(ms / MINUTE));
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

/** With no unit known, the number carries its own, which LSF takes from 10.1.0.2 on. */
function amount(bytes: number, unit: MemoryUnit | undefined): string {
  const count = Math.ceil(bytes / 1024 ** ("KMGT".indexOf(unit?.charAt(0) ?? "M") + 1));
  return unit === undefined ? `${count}MB` : `${count}`;
}

/** Null where LSF is free to spread the ranks. */
function ranksOnHost({ resources: { ranks }, nodes, ranksPerNode }: JobSpec): number | null {
  return ranks === 1 ? 1 : (ranksPerNode ?? (nodes === null ? null : Math.ceil(ranks / nodes)));
}

function memoryOptions(spec: JobSpec): string[] {
  const { ranks, cores, memoryBytes } = spec.resources;
  if (memoryBytes === null) return [];
  const { memoryUnit, memoryPerSlot } = spec.site;
  const [limitUnit, usageUnit] = memoryUnit === "unset" ? (["KB", "MB"] as const) : [memoryUnit, memoryUnit];
  const onHost = ranksOnHost(spec);
  const usage =
    memoryPerSlot || onHost === null
      ? `${amount(memoryBytes / cores, usageUnit)}${memoryPerSlot ? "" : "/task"}`
      : amount(memoryBytes * onHost, usageUnit);
  // Sites hold a process, a host or the whole job to the limit, so only the whole job's is never too low.
  const limit = memoryPerSlot ? memoryBytes / cores : memoryBytes * ranks;
  return [`-M ${amount(limit, limitUnit)}`, `-R "rusage[mem=${usage}]"`];
}

function gpuOptions(spec: JobSpec): string[] {
  const { cores, gpus, gpuModel } = spec.resources;
  const model = gpuModel === undefined ? "" : `:gmodel=${gpuModel}`;
  const onHost = ranksOnHost(spec);
  const count = spec.pilot ? (spec.site.node?.gpus ?? 0) : gpus * (onHost ?? 1);
  if (count === 0) return [];
  if (onHost !== null) return [`-gpu "num=${count}${model}"`];
  if (cores === 1) return [`-gpu "num=${gpus}/task${model}"`];
  throw new InputError("LSF counts GPUs by host; give the task ranks_per_node, or give the site its node");
}

/** A slot is a core, and a rank's slots must be on one host. */
function slotOptions(spec: JobSpec): (string | false)[] {
  const { ranks, cores, exclusive } = spec.resources;
  const onHost = ranksOnHost(spec);
  const span =
    onHost === null ? cores > 1 && `block=${cores}` : onHost >= ranks ? "hosts=1" : `ptile=${onHost * cores}`;
  const laysOut = writes(spec, "ranks", "cores", "nodes", "ranks_per_node");
  return [
    laysOut && `-n ${ranks * cores}`,
    laysOut && ranks * cores > 1 && span !== false && `-R "span[${span}]"`,
    ...(writes(spec, "memory") ? memoryOptions(spec) : []),
    ...(writes(spec, "gpus") ? gpuOptions(spec) : []),
    writes(spec, "exclusive") && exclusive && "-x",
  ];
}

/** Whole nodes only; `jsrun` shares them out. Its CPU numbers depend on the SMT level, which is 4 unless asked. */
function summitOptions(spec: JobSpec): (string | false)[] {
  const { nodes, resources, site } = spec;
  if (writes(spec, "gpus") && resources.gpuModel !== undefined) {
    throw new InputError("this LSF hands out whole nodes, whatever their GPUs; give gpus as a number alone");
  }
  if (!writes(spec, "nodes")) return [];
  if (nodes === null && resources.ranks > 1) {
    throw new InputError("this LSF hands out whole nodes; give the task nodes, or give the site a preset or its node");
  }
  const threads = site.node?.threads ?? 4;
  return [`-nnodes ${nodes ?? 1}`, !spec.header && threads <= 2 && `-alloc_flags smt${threads}`];
}

export function lsfOptions(spec: JobSpec): string[] {
  const isSummit = spec.site.dialect === "summit";
  const generated = [
    spec.count > 1 ? `-J "${spec.name}[1-${spec.count}]${arraySuffix(spec)}"` : `-J ${spec.name}`,
    spec.queue !== null && `-q ${value(spec.queue)}`,
    spec.account !== null && `-P ${value(spec.account)}`,
    ...(isSummit ? summitOptions(spec) : slotOptions(spec)),
    writes(spec, "time") && spec.resources.timeMs !== null && `-W ${wallTime(spec.resources.timeMs)}`,
    // Relative to the job's folder, so that no path has to survive LSF's quoting and its % patterns.
    `-o ${spec.log}`,
  ];
  const split = (directives: string[]): string[] =>
    directives.flatMap((each) => splitOptions(each, "bsub", '-R "select[avx2]"')).flatMap(bySection);
  const spell = (option: string): string[] => bySection(option).filter((each) => !each.startsWith("!"));
  const standing = (spec.header ? standingOptions(spec.header) : []).flatMap(spell);
  // The script's other reservations do not stand for the memory that a key asks for.
  const isReservation = (option: string | false): option is string =>
    option !== false && OPTIONS.nameOf(option) === "rusage";
  const written = standing.some(isReservation) ? [...generated.filter(isReservation), ...standing] : standing;
  if (isSummit && spec.host !== undefined)
    throw new InputError("this LSF starts a job on a launch node, and takes no host; leave it out");
  const options = withHost(
    spec,
    optionsOfJob(spec, generated, OPTIONS, split, written),
    OPTIONS,
    (host) => `-m ${host}`,
  );
  const sectionsOf = (all: string[]): string => all.filter((each) => each.startsWith("-R")).join();
  const asRead = spec.header?.options.flatMap(({ text }) => spell(text));
  // A script's requirements are joined into one only where something has been added to them or taken away.
  if (asRead && [options, standing].every((each) => sectionsOf(each) === sectionsOf(asRead)))
    return rejoined(spec, options, spell);
  // Summit refuses `-R` beside `-nnodes`.
  return withOneRequirement(options, isSummit ? [] : (spec.pilot?.avoid ?? []));
}
