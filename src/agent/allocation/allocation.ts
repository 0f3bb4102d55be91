import { isOfScheduler, PER_JOB_VARIABLES } from "../../model/environment.ts";
import { messageOf } from "../../model/errors.ts";
import { expandCounts, expandHostList } from "../../model/host-list.ts";
import type { LauncherName, SchedulerName, Site } from "../../model/plan.ts";
import { DAY, MEBIBYTE, MINUTE, SECOND } from "../../model/units.ts";
import type { Environment } from "../../model/world.ts";
import type { Grant } from "../node/hardware.ts";
import type { Reach } from "./reach.ts";
import { gpusByHost } from "./slurm-gpus.ts";

/** What an agent can find out about the job that it is in. */
export interface Surroundings {
  env: Environment;
  hostname: string;
  wall(): number;
  /** Both throw if they fail. */
  read(path: string): string;
  ask(argv: string[]): Promise<string>;
  complain(message: string): void;
}

export interface Allocation {
  scheduler: SchedulerName;
  launcher: LauncherName;
  grants: Grant[];
  /** Which of them this process is on; -1 if none, as in a shell from `salloc`. */
  here: number;
  reach(node: number): Reach;
  /** Null if it has no limit, or the scheduler does not tell. */
  timeLeftMs(): Promise<number | null>;
}

function grantsOf(slots: [host: string, count: number][]): Grant[] {
  const counts = new Map<string, number>();
  for (const [host, count] of slots) counts.set(host, (counts.get(host) ?? 0) + count);
  return [...counts].map(([host, cpus]) => ({ host, cpus, gpus: null, memoryBytes: null }));
}

function rows(text: string): string[][] {
  return (text.match(/\S.*/g) ?? []).map((line) => line.trim().split(/\s+/));
}

/** A batch script runs on the first node, which may go by another name than the machine gives itself. */
function placeAmong(grants: Grant[], hostname: string): number {
  const short = (name: string): string | undefined => name.split(".")[0];
  const place = grants.findIndex(({ host }) => short(host) === short(hostname));
  return Math.max(0, place);
}

/** `[[DAYS-]HOURS:]MINUTES:SECONDS` */
function parseClock(text: string | undefined): number | null {
  const [, days = 0, hours = 0, minutes, seconds] =
    /^(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)$/.exec(text?.trim() ?? "") ?? [];
  if (minutes === undefined) return null;
  return Number(days) * DAY + (Number(hours) * 60 + Number(minutes)) * MINUTE + Number(seconds) * SECOND;
}

/** The job's GPUs on each node; null where a step that names none gets them all, or the job has only this node. */
async function slurmGpus({ env, ask, complain }: Surroundings, site: Site, hosts: string[]): Promise<number[] | null> {
  const isAskedByNode =
    env.SLURM_GPUS === undefined && !/gpu/.test(env.SLURM_TRES_PER_TASK ?? "") && env.SLURM_GPUS_PER_TASK === undefined;
  if ((!site.allocation && isAskedByNode) || (hosts.length === 1 && hosts[0] === env.SLURMD_NODENAME)) return null;
  const job = env.SLURM_JOB_ID ?? "";
  try {
    const counts = gpusByHost(await ask(["scontrol", "--details", "show", "job", job]), job);
    return hosts.map((host) => counts.get(host) ?? 0);
  } catch (error) {
    complain(`every node is taken to have as many GPUs as the first, since ${messageOf(error)}`);
    return hosts.map(() => Number(env.SLURM_GPUS_ON_NODE ?? 0));
  }
}

async function slurm(around: Surroundings, site: Site): Promise<Allocation> {
  const { env, hostname, ask, wall } = around;
  const job = env.SLURM_JOB_ID ?? "";
  const hosts = expandHostList(env.SLURM_JOB_NODELIST ?? env.SLURM_NODELIST ?? "");
  const counts = expandCounts(env.SLURM_JOB_CPUS_PER_NODE ?? "");
  const gpuCounts = await slurmGpus(around, site, hosts);
  const grants = hosts.map((host, node): Grant => {
    const cpus = counts[node] ?? null;
    // A pilot has the whole of the site's node, whatever Slurm would have given it by default.
    if (!site.allocation) return { host, cpus, gpus: null, memoryBytes: null };
    const megabytes = Number(env.SLURM_MEM_PER_NODE ?? Number(env.SLURM_MEM_PER_CPU) * (cpus ?? 0));
    const gpus = gpuCounts?.[node] ?? Number(env.SLURM_GPUS_ON_NODE ?? 0);
    return { host, cpus, gpus, memoryBytes: megabytes > 0 ? megabytes * MEBIBYTE : null };
  });
  // `srun` would take the shape of its step from the job's variables, and hand this node's GPU names to the other.
  const isKept = (name: string): boolean =>
    !isOfScheduler(name) && !/^SRUN_|_VISIBLE_DEVICES$|^ZE_AFFINITY_MASK$/.test(name);
  const stepEnv = Object.fromEntries(Object.entries(env).filter(([name]) => isKept(name)));
  // Under any other distribution, Slurm 24.11 ignores a step's `--nodelist` if it is the same as the job's.
  const step =
    "--overlap --whole --distribution=arbitrary --ntasks=1 --mem=0 --cpu-bind=none --mpi=none --export=ALL --job-name=drover";
  // A step that names no GPUs inherits the job's count in all, or for each task, and neither is what one node has.
  const gres = (node: number): string[] =>
    gpuCounts?.some((count) => count > 0) ? [`--gres=${gpuCounts[node] ? `gpu:${gpuCounts[node]}` : "none"}`] : [];
  const network = site.maxLaunchesPerNode === undefined ? [] : ["--network=no_vni"];
  return {
    scheduler: "slurm",
    launcher: "srun",
    grants,
    here: hosts.indexOf(env.SLURMD_NODENAME ?? hostname.split(".")[0] ?? ""),
    reach: (node) => ({
      argv: ["srun", `--jobid=${job}`, `--nodelist=${hosts[node]}`, ...step.split(" "), ...gres(node), ...network],
      env: stepEnv,
    }),
    async timeLeftMs() {
      if (env.SLURM_JOB_END_TIME !== undefined) return Number(env.SLURM_JOB_END_TIME) * SECOND - wall();
      const listing = await ask(["squeue", "--noheader", `--jobs=${job}`, "--format=%A %L"]);
      return parseClock(rows(listing).find(([id]) => id === job)?.[1]);
    },
  };
}

function lsf({ env, hostname, read, ask }: Surroundings, site: Site): Allocation {
  const pairs = [...(env.LSB_MCPU_HOSTS ?? "").matchAll(/(\S+)\s+(\d+)/g)];
  const all = grantsOf(
    env.LSB_DJOB_HOSTFILE === undefined
      ? pairs.map(([, host = "", count]) => [host, Number(count)])
      : rows(read(env.LSB_DJOB_HOSTFILE)).map(([host = ""]) => [host, 1]),
  );
  // Where there is `jsrun`, the script runs on a launch node, which is listed first and with a single slot.
  const hasJsrun = site.launcher === null ? env.CSM_ALLOCATION_ID !== undefined : site.launcher.startsWith("jsrun");
  const hasLaunchNode = hasJsrun && all.length > 1 && all[0]?.cpus === 1;
  const grants = hasLaunchNode ? all.slice(1) : all;
  return {
    scheduler: "lsf",
    launcher: hasJsrun ? "jsrun" : "mpirun",
    grants,
    here: hasLaunchNode ? -1 : placeAmong(grants, hostname),
    reach: (node) => ({ argv: ["blaunch", grants[node]?.host ?? ""], env, isShell: true }),
    async timeLeftMs() {
      const left = await ask(["bjobs", "-noheader", "-o", "time_left", env.LSB_JOBID ?? ""]);
      const [, hours, minutes] = /(\d+):(\d+)/.exec(left) ?? [];
      return hours === undefined ? null : (Number(hours) * 60 + Number(minutes)) * MINUTE;
    },
  };
}

function pbs({ env, hostname, read, ask }: Surroundings, site: Site): Allocation {
  // The file has a line for each MPI process, not for each CPU. NCPUS counts those of the first chunk.
  const listed = grantsOf(rows(read(env.PBS_NODEFILE ?? "")).map(([host = ""]) => [host, 1]));
  const counted = (cpus: number | null): number => Math.max(cpus ?? 1, Number(env.NCPUS ?? 1));
  const grants = listed.map((grant) => ({ ...grant, cpus: site.allocation ? counted(grant.cpus) : null }));
  const launcher = site.launcher ?? "mpiexec";
  const onHost = (host: string): string[] => {
    if (launcher === "mpirun") return ["mpirun", "-n", "1", "--host", host, "--bind-to", "none"];
    if (launcher === "mpiexec-pals") return ["mpiexec", "-n", "1", "--hosts", host, "--cpu-bind", "none"];
    return ["mpiexec", "-n", "1", "-hosts", host];
  };
  return {
    scheduler: "pbs",
    launcher,
    grants,
    here: placeAmong(grants, hostname),
    reach: (node) => ({ argv: onHost(grants[node]?.host ?? ""), env: { ...env, I_MPI_PIN: "off" }, isOfMpi: true }),
    async timeLeftMs() {
      const listing = await ask(["qstat", "-f", env.PBS_JOBID ?? ""]);
      const limit = parseClock(/^\s*Resource_List\.walltime = (\S+)/m.exec(listing)?.[1]);
      const used = parseClock(/^\s*resources_used\.walltime = (\S+)/m.exec(listing)?.[1]);
      return limit === null ? null : limit - (used ?? 0);
    },
  };
}

function gridEngine({ env, hostname, read }: Surroundings): Allocation {
  const grants = grantsOf(
    env.PE_HOSTFILE === undefined
      ? [[hostname, Number(env.NSLOTS ?? 1)]]
      : rows(read(env.PE_HOSTFILE)).map(([host = "", count]) => [host, Number(count)]),
  );
  return {
    scheduler: "sge",
    launcher: "mpirun",
    grants,
    here: placeAmong(grants, hostname),
    reach: (node) => ({ argv: ["qrsh", "-inherit", "-V", grants[node]?.host ?? ""], env, isShell: true }),
    timeLeftMs: async () => null,
  };
}

/** A job has one machine. */
function condor({ env, hostname, read }: Surroundings, site: Site): Allocation {
  const slot = read(env._CONDOR_MACHINE_AD ?? "");
  const count = (name: string): number => Number(new RegExp(`^${name} = (\\d+)$`, "im").exec(slot)?.[1] ?? 0);
  const memoryBytes = site.allocation ? count("Memory") * MEBIBYTE || null : null;
  return {
    scheduler: "condor",
    launcher: "mpirun",
    grants: [{ host: hostname, cpus: count("Cpus") || null, gpus: count("GPUs"), memoryBytes }],
    here: 0,
    reach: () => ({ argv: [], env }),
    timeLeftMs: async () => null,
  };
}

/** Flux's own format for resources, "R". Each entry is a set of brokers with the same cores and GPUs. */
interface ResourceSet {
  execution: { nodelist: string[]; R_lite: { rank: string; children: { core?: string; gpu?: string } }[] };
}

async function flux({ env, ask }: Surroundings): Promise<Allocation> {
  const { execution }: ResourceSet = JSON.parse(await ask(["flux", "resource", "R"]));
  const idsOf = (set: string | undefined): string[] => (set ? expandHostList(`[${set.replace(/[[\]]/g, "")}]`) : []);
  const brokers = execution.R_lite.flatMap(({ rank, children }) =>
    idsOf(rank).map((id) => ({ rank: Number(id), cores: idsOf(children.core), gpus: idsOf(children.gpu) })),
  ).sort((a, b) => a.rank - b.rank);
  // The launcher takes a node's position for its broker's rank.
  if (brokers.some(({ rank }, node) => rank !== node))
    throw new Error(
      "some brokers of this Flux instance have no cores; start it without --add-brokers or resource.exclude",
    );
  const hosts = execution.nodelist.flatMap(expandHostList);
  // `flux exec` would hand this node's GPU names to the other.
  const elsewhere = Object.fromEntries(Object.entries(env).filter(([name]) => !PER_JOB_VARIABLES.includes(name)));
  return {
    scheduler: "flux",
    launcher: "flux",
    grants: brokers.map(({ cores, gpus }, node) => ({
      host: hosts[node] ?? "",
      cpus: cores.length,
      gpus: gpus.length,
      memoryBytes: null,
    })),
    here: Number(await ask(["flux", "getattr", "rank"])),
    reach: (node) => ({
      // Into a pipe, it would keep the agent's messages until it had a bufferful.
      argv: ["stdbuf", "-oL", "flux", "exec", `--rank=${node}`],
      env: { ...elsewhere, CUDA_VISIBLE_DEVICES: brokers[node]?.gpus.join(",") || "-1" },
    }),
    async timeLeftMs() {
      const ms = Number.parseFloat(await ask(["flux", "job", "timeleft"])) * SECOND;
      // With no limit it prints the largest number that it can.
      return ms < 3650 * DAY ? ms : null;
    },
  };
}

/** Flux comes first, since it may itself run in another scheduler's job. */
const KINDS: [name: string, isIn: (env: Environment) => boolean, read: typeof slurm | typeof lsf][] = [
  ["flux", (env) => "FLUX_URI" in env, flux],
  ["slurm", (env) => "SLURM_JOB_ID" in env, slurm],
  ["lsf", (env) => "LSB_JOBID" in env, lsf],
  ["pbs", (env) => "PBS_NODEFILE" in env, pbs],
  ["sge", (env) => "JOB_ID" in env && "NSLOTS" in env, gridEngine],
  ["condor", (env) => "_CONDOR_MACHINE_AD" in env, condor],
];

/** The allocation that this process is in. Throws if there is none. */
export async function findAllocation(around: Surroundings, site: Site): Promise<Allocation> {
  const kinds = KINDS.filter(([, isIn]) => isIn(around.env));
  const kind = kinds.find(([name]) => name === site.scheduler) ?? kinds[0];
  if (kind === undefined) {
    throw new Error(
      `site ${site.name} needs a batch allocation, but no scheduler's variables are set; run it inside a job`,
    );
  }
  const allocation = await kind[2](around, site);
  if (allocation.grants.length === 0) throw new Error(`the variables of this ${kind[0]} job name no node`);
  return { ...allocation, launcher: site.launcher ?? allocation.launcher };
}
