import type { LauncherName, SchedulerName } from "../../model/plan.ts";
import { quote } from "../../model/text.ts";
import { plural } from "../../model/units.ts";
import type { Launch, LaunchFile } from "../launch.ts";
import measure from "../measure.sh";
import { flux } from "./flux.ts";
import { hydra } from "./hydra.ts";
import { jsrun } from "./jsrun.ts";
import { jsrunErf } from "./jsrun-erf.ts";
import { type Launcher, SHEBANG } from "./launcher.ts";
import { mpirun } from "./mpirun.ts";
import { pals } from "./pals.ts";
import { srun } from "./srun.ts";

const LAUNCHERS: Record<LauncherName, Launcher> = {
  srun,
  mpirun,
  mpiexec: hydra,
  "mpiexec-pals": pals,
  jsrun,
  "jsrun-erf": jsrunErf,
  flux,
};

const SCHEDULERS_OWN: Record<SchedulerName, LauncherName> = {
  local: "mpirun",
  slurm: "srun",
  lsf: "mpirun",
  pbs: "mpiexec",
  sge: "mpirun",
  condor: "mpirun",
  flux: "flux",
};

/** With these a task's script may run on another node than its first rank. */
const FROM_AFAR: LauncherName[] = ["jsrun", "jsrun-erf", "flux"];

export function launcherOf({ launcher, scheduler }: Pick<Launch, "launcher" | "scheduler">): LauncherName {
  return launcher ?? SCHEDULERS_OWN[scheduler];
}

/** `launch` and the files beside it. Their folder must be visible from every node of the task. */
export function launchFiles(launch: Launch): LaunchFile[] {
  const name = launcherOf(launch);
  if (isInPlace(launch, name)) return [{ name: "launch", text: `${SHEBANG}\nexec "$@"\n` }];
  const { prepare = [], command, files = [] } = LAUNCHERS[name](launch);
  const { ranks, cores, gpus } = launch.resources;
  const each = plural(cores, "core") + (gpus > 0 ? ` and ${plural(gpus, "GPU")}` : "");
  const lines = [
    SHEBANG,
    `# Starts its arguments on ${plural(ranks, "rank")} of ${each}.`,
    'here=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd) || exit',
    ...prepare,
    ...measuring(ranks),
    ["exec", ...command, '"${__drover_measure[@]}"', ...(launch.container ?? []).map(quote), '"$@"'].join(" "),
  ];
  return [{ name: "launch", text: `${lines.join("\n")}\n` }, ...files, { name: "measure", text: measure }];
}

/** A launch is noted even where its ranks cannot be measured, so that the launcher's own use does not pass for theirs. */
function measuring(ranks: number): string[] {
  return [
    "__drover_measure=() __drover_launch=$$/$RANDOM/$HOSTNAME",
    'if [ "${DROVER_USAGE-}" ]; then',
    `  { mkdir "$DROVER_USAGE"; echo "launch $__drover_launch ${ranks}" >>"$DROVER_USAGE/$HOSTNAME"; } 2>/dev/null`,
    "  # Arguments that are for the launcher itself leave no place for it.",
    `  [[ \${1-} == -* || " $* " == *" : "* ]] || __drover_measure=("$here/measure" "$DROVER_USAGE" "$__drover_launch")`,
    "fi",
  ];
}

/** Whether the task's script already runs where its only rank belongs. */
function isInPlace({ resources, container, share, scheduler }: Launch, name: LauncherName): boolean {
  if (resources.ranks > 1) return false;
  if (container !== undefined && container.length > 0) return true;
  return (share !== null || scheduler === "local") && !FROM_AFAR.includes(name);
}
