import type { Launch } from "../launch.ts";
import {
  beside,
  FORGET_OUTER_RANK,
  hostFile,
  onThisMachine,
  type Recipe,
  rankHosts,
  ranksPerNode,
} from "./launcher.ts";
import { gpuWrapper, slotWrapper } from "./rank.ts";
import { daemonStep, overlapSteps } from "./slurm-steps.ts";

/** The second names are MPICH's, whose `mpirun` is what many a laptop has. */
const RANK = '"${OMPI_COMM_WORLD_RANK-${PMI_RANK-}}"';
const LOCAL_RANK = "${OMPI_COMM_WORLD_LOCAL_RANK-${MPI_LOCALRANKID-}}";

/** As variables, for Open MPI 4 and 5, since MPICH would refuse the option. */
const OVERSUBSCRIBE = "export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe";

const FORWARD_ENVIRONMENT = [
  "# Outside Slurm, ranks on other nodes get only the variables that are named.",
  "forward=()",
  '[ -n "${SLURM_JOB_ID-}" ] || for __drover_name in $(compgen -e); do',
  "  case $__drover_name in",
  "    _ | PWD | HOSTNAME | TMPDIR | OMPI_* | PBS_* | LSB_* | *_VISIBLE_DEVICES | ZE_AFFINITY_MASK) ;;",
  '    *) forward+=(-x "$__drover_name") ;;',
  "  esac",
  "done",
];

/** Open MPI. Its own binding knows nothing of other tasks, and would put all of a rank's threads on one core. */
export function mpirun(launch: Launch): Recipe {
  const { share } = launch;
  const start = ["mpirun", "-n", `${launch.resources.ranks}`];
  const unbound = ["--bind-to", "none"];
  const wrapper = share === null ? gpuWrapper(launch, LOCAL_RANK) : [slotWrapper(share, RANK)];
  if (onThisMachine(launch)) {
    return {
      prepare: [...FORGET_OUTER_RANK, OVERSUBSCRIBE],
      command: [...start, ...unbound, ...wrapper.map(beside)],
      files: wrapper,
    };
  }
  const rest = ['"${forward[@]}"', ...wrapper.map(beside)];
  if (share === null) {
    // Open MPI multiplies Slurm's tasks on a node by this variable, and would crowd the ranks onto the first nodes.
    const slots = launch.scheduler === "slurm" ? ["unset SLURM_CPUS_PER_TASK"] : [];
    const prepare = [...slots, ...slotsOfRanks(launch), ...daemonStep(launch), ...FORWARD_ENVIRONMENT];
    return { prepare, command: [...start, ...(mapping(launch) ?? unbound), ...rest], files: wrapper };
  }
  const hosts = hostFile(rankHosts(share));
  return {
    prepare: [...FORGET_OUTER_RANK, ...overlapSteps(share), ...FORWARD_ENVIRONMENT],
    command: [...start, "--hostfile", beside(hosts), "--map-by", "seq", "--oversubscribe", ...unbound, ...rest],
    files: [hosts, ...wrapper],
  };
}

/**
 * A Grid Engine slot is a core, but nothing tells which of a shared node's cores are ours. So ranks must stay unbound,
 * and Open MPI 5 refuses to count several slots for a rank without binding it. It is given a list with a slot for each
 * rank, on the host of that rank's first core.
 */
function slotsOfRanks(launch: Launch): string[] {
  const { cores } = launch.resources;
  if (launch.scheduler !== "sge" || cores === 1 || mapping(launch) !== null) return [];
  const count = `{ n = 0; for (i = 0; i < $2; i++) if (core++ % ${cores} == 0) n++; $2 = n } n`;
  return [
    'if [ -r "${PE_HOSTFILE-}" ]; then',
    '  slots=$(mktemp "${TMPDIR:-/tmp}/drover-slots.XXXXXX") || exit # Grid Engine removes TMPDIR with the job',
    `  awk '${count}' "$PE_HOSTFILE" >"$slots" && export PE_HOSTFILE=$slots`,
    "fi",
  ];
}

/** Null where the job's slots are its ranks already. */
function mapping(launch: Launch): string[] | null {
  if (launch.scheduler === "slurm") return null;
  const { nodes, ranksPerNode: asked, cores } = launch.resources;
  if (nodes !== null && asked === null) return ["--map-by", "node", "--bind-to", "none"];
  const perNode = ranksPerNode(launch);
  if (perNode !== null) return ["--map-by", `ppr:${perNode}:node`, "--bind-to", "none"];
  // An LSF slot is a core.
  return launch.scheduler === "lsf" && cores > 1 ? ["--map-by", `slot:PE=${cores}`] : null;
}
