// Scripts for a person who wants to see what a task saw, or to do what it did.
import type { SiteHost } from "../hosts/site-host.ts";
import type { Assignment } from "../model/assignment.ts";
import type { Site } from "../model/plan.ts";
import { parseTemplate } from "../model/template.ts";
import { quote, quoteBlock } from "../model/text.ts";
import type { Member } from "../model/work.ts";
import { containerCommand, namesForImage } from "../placement/container.ts";
import { launchFiles } from "../placement/launchers/index.ts";
import stage from "./stage.sh";
import { setupScript, taskScript, templateWord } from "./task-script.ts";
import templates from "./templates.sh";
import { fit } from "./work.ts";

type Folders = Pick<SiteHost, "layout" | "workflowDir">;

/** These belong to the terminal that the person has now. */
const OF_THE_TERMINAL = "TERM DISPLAY XAUTHORITY SSH_AUTH_SOCK SSH_TTY SSH_CONNECTION TMUX TMUX_PANE STY COLUMNS LINES";

const exported = ([name, word]: [string, string]): string => `export ${name}=${word}`;

/** A site's or a task's `setup`, as the user wrote it unless it needs drover's help. */
function setupOf(text: string | null, loginShell = false): string[] {
  if (text === null && !loginShell) return [];
  return [loginShell || /\bmodule\b/.test(text ?? "") ? setupScript(text ?? "", loginShell) : (text ?? "")];
}

/** Leaves the shell in the task's folder, with its variables. */
function surroundings(
  assignment: Assignment,
  site: Site,
  folders: Folders,
): { lines: string[]; member: Member; image: string[] } {
  const { layout, workflowDir } = folders;
  const { work, texts } = fit(assignment, folders, site.ssh !== undefined);
  const member = work.members[0] as Member;
  const { resources, script } = work;
  const env = member.env.filter(([name]) => name !== "DROVER_UPSTREAM" && name !== "DROVER_EMIT");
  const ours = ["TASK", "RUN_DIR", "WORKFLOW_DIR", "ATTEMPT", "RESTART"].map((name) => `DROVER_${name}`);
  const envNames = [
    ...ours,
    "LAUNCH",
    "OMP_NUM_THREADS",
    ...namesForImage(site.env),
    ...[...work.vars, ...member.env, ...member.params].map(([name]) => name),
  ];
  const { ranks, gpus } = resources;
  const container =
    member.container === null
      ? undefined
      : containerCommand({
          runtime: site.containerRuntime,
          image: member.container,
          gpuKind: gpus > 0 || script?.hasGpus ? "unknown" : null,
          ranks,
          binds: [workflowDir],
          cwd: member.cwd,
          envNames,
        });
  const { launcher, scheduler, node } = site;
  const launch = ranks > 1 ? { launcher, scheduler, container } : { launcher: null, scheduler: "local" as const };
  const files = [
    ...launchFiles({ ...launch, resources, node, share: null }),
    ...Array.from(texts.values(), ({ text }) => ({ name: "upstream.json", text })),
  ];
  const lines = [
    "# The environment of the first `drover run`, while that is kept.",
    `[ ! -r ${quote(layout.environmentScript)} ] || . ${quote(layout.environmentScript)}`,
    `export DROVER_RUN_DIR=${quote(layout.dir)} DROVER_WORKFLOW_DIR=${quote(workflowDir)}`,
    ...site.env.map(([name, value]) => exported([name, templateWord(parseTemplate(value))])),
    'cd -- "$DROVER_WORKFLOW_DIR" || exit',
    ...setupOf(site.setup, site.loginShell),
    ...work.vars.map(([name, value]) => exported([name, quote(value)])),
    `export OMP_NUM_THREADS=${resources.threads}`,
    ...env.map(([name, value]) =>
      name === "DROVER_FILES" ? `__drover_files=${templateWord(value)}` : exported([name, templateWord(value)]),
    ),
    ...member.params.map(([name, value]) => exported([name, quote(value)])),
    `export DROVER_TASK=${quote(member.instance)} DROVER_ATTEMPT=${member.number} DROVER_RESTART=0`,
    `__drover_temp=$(mktemp -d) && trap 'rm -rf -- "$__drover_temp"' EXIT`,
    ...files.map(({ name, text }) => `printf %s ${quoteBlock(text)} >"$__drover_temp"/${quote(name)}`),
    'chmod u+x "$__drover_temp"/* && export LAUNCH=$__drover_temp/launch',
    ...(texts.size > 0 ? ["export DROVER_UPSTREAM=$__drover_temp/upstream.json"] : []),
    ...(assignment.emits ? ["export DROVER_EMIT=$__drover_temp/emitted"] : []),
    `mkdir -p -- ${quote(member.cwd)} && cd -- ${quote(member.cwd)} || exit`,
  ];
  return { lines, member, image: ranks === 1 ? (container ?? []) : [] };
}

/** A batch script is started from its own file. */
function commandOf({ run, script }: Assignment, { workflowDir }: Folders): string {
  if (script === undefined) return run;
  const path = quote(script.path.startsWith("/") ? script.path : `${workflowDir}/${script.path}`);
  return [
    `__drover_script=${path} __drover_original=${path} __drover_snapshot=${path}`,
    '__drover_unchanged() { printf %s "$__drover_script"; }',
    '__drover_array_id() { echo "$PPID"; }',
    run,
  ].join("\n");
}

const FUNCTIONS = 'for __drover_name in $(compgen -A function); do export -f "$__drover_name"; done';
const PREPARE = `__drover_prepare() {
  local stage inputs outputs globs out err kept run top searched good path
  eval "$__drover_files"
  stage_all "\${stage[@]}"
  [ ! "\${__drover_templates-}" ] || fill_templates
  for path in "\${outputs[@]}" "$out" "$err"; do [[ $path == *[*?{]*/* ]] || parent "$path"; done
  [ ! "$out" ] || exec >"$out"
  if [ "$err" -ef "$out" ]; then exec 2>&1; elif [ "$err" ]; then exec 2>"$err"; fi
}
__drover_prepare`;

/** Does what the task does, with no need of drover. */
export function scriptByHand(assignment: Assignment, site: Site, folders: Folders): string {
  const { lines, member, image } = surroundings(assignment, site, folders);
  const { files } = assignment.attempts[0] ?? {};
  const helpers = files?.stage.length
    ? `${stage}${files.templates ? `\n${templates}` : ""}`.replace(/^ *# .*\n/gm, "")
    : 'stage_all() { :; }\nparent() { mkdir -p -- "$(dirname -- "$1")"; }';
  const command = taskScript(commandOf(assignment, folders), assignment.setup);
  return [
    "#!/bin/bash",
    `# ${member.instance}, as drover runs it on the site ${site.name}.`,
    ...lines,
    ...(site.setup === null && !site.loginShell ? [] : [FUNCTIONS]),
    ...(files ? [helpers, PREPARE] : []),
    `${[...image.map(quote), "bash"].join(" ")} -c ${quoteBlock(command)} ${quote(assignment.task)}`,
    "",
  ].join("\n");
}

/** Starts a shell where the task would start. A `setup` that fails says so, and leaves the shell to find out why. */
export function shellByHand(assignment: Assignment, site: Site, folders: Folders): string {
  const { lines, member, image } = surroundings(assignment, site, folders);
  const shell = [
    ...setupOf(assignment.setup),
    "unset -f exit",
    FUNCTIONS,
    'PS1="[$DROVER_TASK] \\\\W\\\\$ " bash --norc',
  ];
  const lenient = "exit() { :; }";
  return [
    `__drover_terminal=$(declare -p ${OF_THE_TERMINAL} 2>/dev/null)`,
    lenient,
    ...lines,
    'eval "$__drover_terminal"',
    ...(image.length > 0
      ? [
          `${[...image.map(quote), "bash"].join(" ")} -c ${quoteBlock([lenient, ...shell].join("\n"))} ${quote(member.instance)}`,
        ]
      : shell),
  ].join("\n");
}
