import { isOfScheduler, PER_JOB_VARIABLES } from "../model/environment.ts";
import type { Submitting } from "../model/events.ts";
import type { Layout } from "../model/layout.ts";
import type { NodeShape, PilotKind, Site } from "../model/plan.ts";
import { beatMsOf } from "../model/records.ts";
import { headerOn, type Resources } from "../model/request.ts";
import { parseTemplate } from "../model/template.ts";
import { quote, quoteBlock } from "../model/text.ts";
import type { Member, Work } from "../model/work.ts";
import type { Environment } from "../model/world.ts";
import { spreadOver } from "../placement/arithmetic.ts";
import { containerCommand, HOST_PATH, namesForImage } from "../placement/container.ts";
import type { LaunchFile } from "../placement/launch.ts";
import { launchFiles } from "../placement/launchers/index.ts";
import { schedulerOf } from "../schedulers/index.ts";
import type { JobSpec } from "../schedulers/scheduler.ts";
import { inheritance, isTimedByScheduler, schedulerVariables, signalSettings } from "./script-job.ts";
import { stageFirst } from "./stage-first.ts";
import { setupScript, taskScript, templateWord } from "./task-script.ts";
import wrapper from "./wrapper.sh";

function pilotResources({ nodes, timeMs, gpuModel }: PilotKind, { cores }: NodeShape): Resources {
  const ranks = nodes * cores;
  return {
    ranks,
    cores: 1,
    threads: 1,
    gpus: 0,
    gpuModel,
    memoryBytes: null,
    nodes,
    ranksPerNode: cores,
    exclusive: false,
    timeMs,
  };
}

export function jobSpecOf(layout: Layout, { token, name, site, load }: Submitting): JobSpec {
  const asked = load.batch?.request ?? load.pilot?.kind;
  const resources = load.batch ? load.batch.request.resources : pilotResources(load.pilot.kind, site.node as NodeShape);
  const header = load.batch && headerOn(site, load.batch.request);
  // Where a script lays out its own ranks, the site's node has no say.
  const isOursToSpread = !header || (header.given.includes("nodes") && header.given.includes("ranks_per_node"));
  const spread =
    site.node && resources.ranks > 1 && isOursToSpread ? spreadOver(resources, site.node).spread : undefined;
  const [under, over] = header?.given.includes("directives")
    ? [[], asked?.directives ?? []]
    : [asked?.directives ?? [], []];
  return {
    name,
    site,
    queue: asked?.queue ?? site.queue,
    account: load.batch?.request.account ?? site.account,
    host: load.batch?.request.host,
    directives: [...site.directives, ...under],
    ...(header && { header: { ...header, over } }),
    count: load.batch?.instances.length ?? 1,
    resources,
    nodes: spread?.nodes ?? resources.nodes,
    ranksPerNode: spread?.ranksPerNode ?? resources.ranksPerNode,
    pilot: load.pilot ? { avoid: load.pilot.avoid } : null,
    dir: layout.job(token).dir,
    script: "job.sh",
    log: "scheduler.log",
  };
}

/** The last line of each file that a job needs. One that was emptied or cut would run as a script that does less. */
export const END_MARK = "# end\n";

function jobScript(layout: Layout, spec: JobSpec, work: Work | null): string {
  const scheduler = schedulerOf(spec.site);
  // A pilot's agent keeps its own time.
  const limitMs = work === null || isTimedByScheduler(spec, work) ? 0 : (work.resources.timeMs ?? 0);
  const warnMs = work?.checkpoint
    ? Math.max(1, limitMs > 0 ? limitMs - work.checkpoint.beforeMs : Number.MAX_SAFE_INTEGER)
    : 0;
  return [
    "#!/bin/bash",
    ...scheduler.header(spec),
    "",
    `folder=${quote(spec.dir)}`,
    scheduler.identity(spec),
    `nodes=${work !== null && (work.resources.ranks > 1 || spec.header) ? scheduler.nodeList : ""}`,
    `beat_ms=${beatMsOf(spec.site)} limit_ms=${limitMs} warn_ms=${warnMs} warn_signal=${quote(work?.checkpoint?.signal ?? "TERM")}`,
    ...(work === null ? [] : signalSettings(spec, work)),
    `needs=(task.sh ${work === null ? "" : "members launch "}${quote(layout.environmentScript)})`,
    "",
    ...(scheduler.prelude === undefined ? [] : [scheduler.prelude, ""]),
    wrapper.replace(/^# shellcheck .*\n/, ""),
  ].join("\n");
}

function exportsOf(pairs: [name: string, word: string][]): string[] {
  return pairs.map(([name, word]) => `export ${name}=${word}`);
}

const OUR_VARIABLES = ["TASK", "RUN_DIR", "WORKFLOW_DIR", "ATTEMPT", "RESTART"]
  .map((name) => `DROVER_${name}`)
  .concat("LAUNCH", "OMP_NUM_THREADS");

/** One line, which `task.sh` picks by its number. */
function memberLine(layout: Layout, site: Site, work: Work, member: Member): string {
  const { instance, cwd, env, params, number, restarts } = member;
  const envNames = [
    ...OUR_VARIABLES,
    ...namesForImage(site.env),
    ...[...work.vars, ...env, ...params].map(([name]) => name),
  ];
  const binds = [work.workflowDir, layout.dir];
  const { gpus, ranks } = work.resources;
  const gpuKind = gpus > 0 || work.script?.hasGpus ? "unknown" : null;
  const image =
    member.container &&
    containerCommand({ runtime: site.containerRuntime, image: member.container, gpuKind, ranks, binds, cwd, envNames });
  return [
    ...exportsOf([
      ...env.map(([name, value]): [string, string] => [name, templateWord(value)]),
      ...params.map(([name, value]): [string, string] => [name, quote(value)]),
    ]),
    `export DROVER_TASK=${quote(instance)} DROVER_ATTEMPT=${number} DROVER_RESTART=$((${restarts} + __drover_start - 1))`,
    `__drover_cwd=${quote(cwd)}`,
    ...(image ? [`__drover_image=(${image.map(quote).join(" ")})`] : []),
  ].join("; ");
}

/** People write `$LAUNCH` with no quotes, so in a folder such as `my runs` it is reached by way of a plain name. */
const PLAIN_LAUNCH = `__drover_plain=$(mktemp /tmp/drover-launch.XXXXXX) && printf '#!/bin/bash\\nexec %q "$@"\\n' "$LAUNCH" >"$__drover_plain" && chmod u+x "$__drover_plain" && LAUNCH=$__drover_plain`;

function taskFile(layout: Layout, spec: JobSpec, work: Work): string {
  const { site, dir } = spec;
  const contained = work.members.some(({ container }) => container !== null);
  const inImage = [...stageFirst(work.members).map(quoteBlock), '"${__drover_image[@]}" bash'].join(" ");
  const shell = contained && work.resources.ranks === 1 ? inImage : '"$BASH"';
  return [
    "# Runs one member, given its number and the number of this start.",
    `__drover_start=$2 __drover_member=$(sed -n "$(($1 + 1)){p;q;}" ${quote(`${dir}/members`)})`,
    "set --",
    ...inheritance(layout, spec, work),
    ...schedulerVariables(spec, work.script),
    `export DROVER_RUN_DIR=${quote(layout.dir)} DROVER_WORKFLOW_DIR=${quote(work.workflowDir)}`,
    // The site's FLUX_URI is where the job was sent. Inside the job it names the job's own instance.
    ...exportsOf(
      site.env
        .filter(([name]) => name !== "FLUX_URI")
        .map(([name, value]) => [name, templateWord(parseTemplate(value))]),
    ),
    ...(site.setup !== null || site.loginShell
      ? [
          `cd ${quote(work.workflowDir)}`,
          setupScript(site.setup ?? "", site.loginShell),
          'for __drover_name in $(compgen -A function); do export -f "$__drover_name"; done',
          // Only the report depends on this line.
          '{ __drover_now=${EPOCHREALTIME:-$(date +%s)}; echo "ready ${__drover_now/,/.}" >>"$DROVER_CLAIM.record"; } 2>/dev/null || :',
        ]
      : []),
    ...exportsOf(work.vars.map(([name, value]) => [name, quote(value)])),
    `export OMP_NUM_THREADS=${work.resources.threads} LAUNCH=${quote(`${dir}/launch`)}`,
    ...(/[\s*?[]/.test(dir) ? [PLAIN_LAUNCH] : []),
    ...(contained ? [`export ${HOST_PATH}=$PATH`] : []),
    'eval "${__drover_member:?the list of members is incomplete}"',
    ...(contained && work.resources.ranks > 1 ? ["export DROVER_IMAGE=$(printf '%q ' \"${__drover_image[@]}\")"] : []),
    'mkdir -p -- "$__drover_cwd" && cd -- "$__drover_cwd" || exit',
    `exec ${shell} -c ${quoteBlock(taskScript(work.run, work.setup))} ${quote(work.task)}`,
    "",
  ].join("\n");
}

/** The files of a job that runs tasks. The script stays small whatever their number: the members are in a list. */
export function taskJobFiles(layout: Layout, spec: JobSpec, work: Work): LaunchFile[] {
  const { site, resources } = spec;
  // Each member has its own image and folder, so `$LAUNCH` takes the container's command from the environment.
  const inImage = work.members.some(({ container }) => container !== null);
  const container = inImage ? ["bash", "-c", 'eval "exec $DROVER_IMAGE"\' "$@"\'', "container"] : undefined;
  const needed = [
    { name: "members", text: work.members.map((member) => `${memberLine(layout, site, work, member)}\n`).join("") },
    ...launchFiles({
      launcher: site.launcher,
      scheduler: site.scheduler,
      resources,
      // The scheduler has spread such a script's ranks as it liked, whatever would fit a node.
      node: spec.header && resources.ranks > 1 && (spec.nodes ?? spec.ranksPerNode) === null ? null : site.node,
      share: null,
      container,
    }),
    { name: "task.sh", text: taskFile(layout, spec, work) },
  ];
  const marked = ({ name, text }: LaunchFile): LaunchFile => ({
    name,
    text: ["task.sh", "members", "launch"].includes(name) ? `${text.trimEnd()}\n${END_MARK}` : text,
  });
  return [{ name: spec.script, text: jobScript(layout, spec, work) }, ...needed.map(marked)];
}

/** `agentCommand` starts the agent's bundle. The site's `setup` is the agent's business, for it could break Node. */
export function pilotJobFiles(layout: Layout, spec: JobSpec, intent: Submitting, agentCommand: string[]): LaunchFile[] {
  const agent = `${[...agentCommand, layout.dir].map(quote).join(" ")} "${intent.token}.$2"`;
  const text = `. ${quote(layout.environmentScript)} || exit\nexec ${agent} --wait ${intent.load.pilot?.kind.idleMs}\n`;
  return [
    { name: spec.script, text: jobScript(layout, spec, null) },
    { name: "task.sh", text: text + END_MARK },
  ];
}

const READ_ONLY = /^(BASHOPTS|SHELLOPTS|BASH_VERSINFO|EUID|UID|PPID)$/;

/** The run's environment as bash, for schedulers that do not pass one on. What the scheduler sets for a job stands. */
export function environmentScript(env: Environment): string {
  const lines = Object.entries(env).flatMap(([name, value]) => {
    const [, func] = /^BASH_FUNC_([\w.:-]+)(?:%%|\(\))$/.exec(name) ?? [];
    if (func && value.startsWith("() {")) return [`eval ${quote(`${func} ${value}`)} && export -f ${func}`];
    if (!/^[A-Za-z_]\w*$/.test(name) || READ_ONLY.test(name)) return [];
    if (name === "TMPDIR" || name === "FLUX_URI" || isOfScheduler(name))
      return [`[ "\${${name}-}" ] || export ${name}=${quote(value)}`];
    return PER_JOB_VARIABLES.includes(name) ? [] : [`export ${name}=${quote(value)}`];
  });
  return `${lines.join("\n")}\n:\n`;
}
