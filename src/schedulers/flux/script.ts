import { InputError } from "../../model/errors.ts";
import { quote } from "../../model/text.ts";
import { MINUTE } from "../../model/units.ts";
import { mergeDirectives, type OptionRules, splitDrop } from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";

const ALIASES = new Map(
  Object.entries({
    B: "bank",
    c: "cores-per-task",
    g: "gpus-per-task",
    N: "nodes",
    n: "ntasks",
    o: "setopt",
    q: "queue",
    S: "setattr",
    t: "time-limit",
    x: "exclusive",
  }),
);
/** Each of these may be given many times, and replaces only the one with its own key. */
const KEYED = /^(setopt|setattr|env|env-remove|requires|dependency|rlimit|add-file)$/;

const OWN_ARRAYS = "drover makes the arrays; use `each`";
const WAITS = "flux submit would not return; drover waits for the job itself";
const NO_ID = "drover needs the job id that flux submit prints";

const FLUX_OPTIONS: OptionRules = {
  nameOf(directive) {
    const [, long, short = "", key] = /^(?:--([\w-]+)|-(\w))[=\s]*["']?([^="']*)/.exec(directive) ?? [];
    const name = long ?? ALIASES.get(short) ?? short;
    return KEYED.test(name) ? `${name} ${key}` : name;
  },
  rivals: [],
  reserved: {
    "job-name": "drover finds its jobs by their names; rename the task instead",
    cwd: "the script is found from the job's folder; use `cwd`",
    cc: OWN_ARRAYS,
    bcc: OWN_ARRAYS,
    wait: WAITS,
    "wait-event": WAITS,
    watch: WAITS,
    quiet: NO_ID,
    log: NO_ID,
    "dry-run": "nothing would be submitted; use `drover plan`",
  },
};

const WORD = /(?:"[^"]*"|'[^']*'|[^\s"'])+/g;

/** The arguments that an option stands for, without their quotes. */
export function wordsOf(option: string): string[] {
  return (option.match(WORD) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** `-q debug -x` is two options. */
function ownOptions(directive: string): string[] {
  const [drop, text] = splitDrop(directive);
  const options: string[] = [];
  for (const word of text.match(WORD) ?? [])
    options.push(/^--?\w/.test(word) ? word : `${options.pop() ?? ""} ${word}`);
  // A word that belongs to no option would be taken for the command.
  const isWhole = (option: string): boolean =>
    option.startsWith("-") && wordsOf(option).length <= (/^(--[\w-]+|-\w)\s/.test(option) ? 2 : 1);
  if (text.replace(WORD, "").trim() !== "" || !options.every(isWhole))
    throw new InputError(`the directive "${directive}" is no option of flux submit; write it like --urgency=20`);
  if (/[{}]/.test(text.replace(/\{\{[^{}]*\}\}/g, "")))
    throw new InputError(`Flux would take the braces in the directive "${directive}" for a placeholder; remove them`);
  return options.map((option) => `${drop}${option}`);
}

function value(text: string): string {
  if (/["'{}]/.test(text)) throw new InputError(`Flux cannot be given ${text}; remove its quotes and braces`);
  return quote(text);
}

function resourceOptions({ resources, nodes, ranksPerNode, pilot, site }: JobSpec): (string | false)[] {
  const { exclusive, timeMs, gpuModel } = resources;
  const { ranks, cores, gpus } = pilot && site.node ? { ...site.node, ranks: nodes ?? 1 } : resources;
  const spread = nodes ?? (ranksPerNode === null ? null : Math.ceil(ranks / ranksPerNode));
  if (exclusive && spread === null && ranks > 1)
    throw new InputError("Flux must be told how many whole nodes to give; set nodes, or the site's node");
  return [
    (spread !== null || exclusive) && `--nodes=${spread ?? 1}`,
    `--ntasks=${ranks}`,
    `--cores-per-task=${cores}`,
    gpus > 0 && `--gpus-per-task=${gpus}`,
    // Flux knows nothing of models, so a site gives its nodes a property for each.
    gpuModel !== undefined && `--requires=${gpuModel}`,
    exclusive && "--exclusive",
    // The wrapper enforces the exact time; the job's own Flux instance needs some to start.
    timeMs !== null && `--time-limit=${Math.ceil(timeMs / MINUTE)}m`,
    pilot !== null && pilot.avoid.length > 0 && `--requires=${value(`not host:${pilot.avoid.join(",")}`)}`,
  ];
}

/** Options for `flux submit`. With `flux broker` as the command it does what `flux batch` does, and makes arrays too. */
export function fluxOptions(spec: JobSpec): string[] {
  const generated = [
    spec.count > 1 ? `--job-name=${spec.name}[{cc}]` : `--job-name=${spec.name}`,
    spec.count > 1 && `--cc=0-${spec.count - 1}`,
    spec.queue !== null && `--queue=${value(spec.queue)}`,
    spec.account !== null && `--bank=${value(spec.account)}`,
    ...resourceOptions(spec),
    spec.host !== undefined && `--requires=host:${spec.host}`,
    `--output=${spec.log}`,
    "-o output.mode=append",
    // One broker on each node, which is no MPI rank, and whose end does not start a countdown for the others.
    "-o per-resource.type=node",
    "-o mpi=none",
    "-o exit-timeout=none",
  ];
  return mergeDirectives(
    generated.filter((option) => option !== false),
    spec.directives.flatMap(ownOptions),
    FLUX_OPTIONS,
  );
}
