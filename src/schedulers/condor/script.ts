import { InputError } from "../../model/errors.ts";
import { MEBIBYTE, MINUTE, SECOND } from "../../model/units.ts";
import { mergeDirectives, type OptionRules } from "../directives.ts";
import type { JobSpec } from "../scheduler.ts";
import { OVER_LIMIT } from "./replies.ts";

const OWN_NAME = "drover finds its jobs by their names; rename the task instead";
const OWN_SCRIPT = "drover writes the script; use `run`";
const ALL_LISTED = "jobs that are not yet in the queue would look lost; use `max_running`";

const CONDOR_COMMANDS: OptionRules = {
  // `request_cpus` and `RequestCpus` are one command, and so are `+Name` and `MY.Name`.
  nameOf: (directive) => (directive.split(/[\s=]/)[0] ?? "").toLowerCase().replace(/^\+/, "my.").replaceAll("_", ""),
  rivals: [],
  reserved: {
    batchname: OWN_NAME,
    jobbatchname: OWN_NAME,
    "my.jobbatchname": OWN_NAME,
    executable: OWN_SCRIPT,
    arguments: OWN_SCRIPT,
    args: OWN_SCRIPT,
    initialdir: "the script is found from the job's folder; use `cwd`",
    queue: "drover makes the arrays; use `each`",
    maxmaterialize: ALL_LISTED,
    maxidle: ALL_LISTED,
  },
};

/** The wrapper enforces the exact time. HTCondor's own limit is for a job whose wrapper cannot. */
const TIME_MARGIN_MS = MINUTE;

function value(text: string): string {
  if (/^[\w@.-]+$/.test(text)) return text;
  throw new InputError(`HTCondor cannot be given ${text}; use only letters, digits and _ @ . -`);
}

function resourceCommands({ resources, pilot, site }: JobSpec): (string | false)[] {
  const { ranks, cores, gpus, gpuModel, memoryBytes, timeMs } = resources;
  const allGpus = pilot ? (site.node?.gpus ?? 0) : ranks * gpus;
  const allBytes = pilot ? (site.node?.memoryBytes ?? 0) : ranks * (memoryBytes ?? 0);
  const elsewhere = (pilot?.avoid ?? []).map((host) => `Machine != "${value(host)}"`);
  return [
    `request_cpus = ${ranks * cores}`,
    allBytes > 0 && `request_memory = ${Math.ceil(allBytes / MEBIBYTE)}M`,
    allGpus > 0 && `request_gpus = ${allGpus}`,
    // Devices have names such as "NVIDIA A100-SXM4-40GB".
    gpuModel !== undefined && `require_gpus = regexp("${gpuModel.replace(/[.+]/g, "[$&]")}", DeviceName, "i")`,
    timeMs !== null && `allowed_execute_duration = ${Math.ceil((timeMs + TIME_MARGIN_MS) / SECOND)}`,
    elsewhere.length > 0 && `requirements = ${elsewhere.join(" && ")}`,
  ];
}

function check({ queue, nodes, ranksPerNode, resources, directives, dir }: JobSpec): void {
  if (queue !== null)
    throw new InputError(`HTCondor has no queues; replace queue: ${queue} by a directive such as requirements = ...`);
  if ((nodes ?? 1) > 1 || resources.ranks > (ranksPerNode ?? resources.ranks))
    throw new InputError("an HTCondor job runs on one machine; ask for one node, or use another site");
  if (resources.exclusive)
    throw new InputError("HTCondor cannot be asked for a whole machine; replace exclusive by all of its cores");
  if (dir.includes("$$("))
    throw new InputError(`HTCondor would replace the $$(...) in ${dir}; use --dir for another run folder`);
  // A last backslash would take in the next line.
  const odd = directives.find(
    (directive) => !/^(!\s*[+\w.]+|\s*[+\w.]+\s*=.*)$/.test(directive) || /\\\s*$/.test(directive),
  );
  if (odd !== undefined)
    throw new InputError(`the directive "${odd}" is no submit command; write it like request_disk = 4G`);
}

/** The submit description. */
export function condorCommands(spec: JobSpec): string[] {
  check(spec);
  const overLimit = [...OVER_LIMIT.keys()].map((code) => `HoldReasonCode =?= ${code}`).join(" || ");
  const generated = [
    `batch_name = ${spec.name}`,
    `executable = ${spec.script}`,
    "arguments = $(Cluster) $(Process)",
    spec.account !== null && `accounting_group = ${value(spec.account)}`,
    ...resourceCommands(spec),
    // A job that passes a limit is only put on hold, where it would stay for good.
    `periodic_remove = JobStatus == 5 && (${overLimit})`,
    "should_transfer_files = NO",
    "transfer_executable = false",
    `output = ${spec.log}`,
    `error = ${spec.log}`,
  ];
  const commands = generated.filter((command) => command !== false);
  return [...pinned(spec, mergeDirectives(commands, spec.directives, CONDOR_COMMANDS)), `queue ${spec.count}`];
}

/** The job's `host` joins any requirements that it has. */
function pinned({ host }: JobSpec, commands: string[]): string[] {
  if (host === undefined) return commands;
  const own = commands.find((command) => CONDOR_COMMANDS.nameOf(command) === "requirements");
  const others = own === undefined ? "" : ` && (${own.replace(/^[^=]*=\s*/, "")})`;
  return [...commands.filter((command) => command !== own), `requirements = Machine == "${host}"${others}`];
}
