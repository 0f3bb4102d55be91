import { expect, test } from "vitest";
import { findAllocation } from "../../src/agent/allocation/allocation.ts";
import { hardwareOf, UNKNOWN_MACHINE } from "../../src/agent/node/hardware.ts";
import { expandHostList } from "../../src/model/host-list.ts";
import { siteOf } from "./orders.ts";

async function find(env, { file = "", replies = {}, site = {} } = {}) {
  const ask = async (argv) => replies[Object.keys(replies).find((start) => argv.join(" ").startsWith(start))];
  const complaints = [];
  const around = {
    env,
    hostname: "b.example.org",
    wall: () => 1000,
    read: () => file,
    ask,
    complain: (line) => complaints.push(line),
  };
  const allocation = await findAllocation(around, siteOf({ allocation: true, ...site }));
  const nodes = allocation.grants.map(({ host, cpus }) => `${host}:${cpus}`).join(" ");
  return {
    ...allocation,
    nodes,
    complaints,
    reachOf: allocation.reach,
    reach: allocation.reach(0),
    timeLeftMs: await allocation.timeLeftMs(),
  };
}

test("host lists are expanded", () => {
  expect(expandHostList("n[08-10,12],login,r[1-2]c[0,3]x").join(" ")).toBe(
    "n08 n09 n10 n12 login r1c0x r1c3x r2c0x r2c3x",
  );
});

test("Slurm", async () => {
  const job = { SLURM_JOB_ID: "7", SLURM_JOB_NODELIST: "n[1-3]", SLURM_JOB_CPUS_PER_NODE: "8(x2),4" };
  const env = { ...job, SLURM_MEM_PER_CPU: "1", SLURM_CONF: "c", CUDA_VISIBLE_DEVICES: "0", SLURMD_NODENAME: "n2" };
  const found = await find(env, { replies: { squeue: "7 1-00:01:02\n" } });
  expect(found).toMatchObject({ nodes: "n1:8 n2:8 n3:4", here: 1, launcher: "srun", timeLeftMs: 86_462_000 });
  expect(found.grants[2].memoryBytes).toBe(4 * 2 ** 20);
  expect(found.reach.env).toEqual({ SLURM_CONF: "c" });
  expect(await find(job, { replies: { squeue: "7 UNLIMITED\n" } })).toMatchObject({ here: -1, timeLeftMs: null });
  expect((await find({ ...job, SLURM_JOB_END_TIME: "61" })).timeLeftMs).toBe(60_000);
});

const GPU_JOB = { SLURM_JOB_ID: "7", SLURM_JOB_NODELIST: "n[1-3]", SLURMD_NODENAME: "n1", SLURM_GPUS_ON_NODE: "2" };
const gresOf = ({ reachOf }) => [0, 1, 2].map((node) => reachOf(node).argv.find((word) => word.startsWith("--gres")));

test.each([
  ["gpu:a100:3(IDX:0-1,3)", 3],
  ["nvme:10,gpu:a100:1(IDX:0),gpu:v100:2(IDX:2,3)", 3],
  ["gpu(IDX:1-2)", 2],
  ["gpu:1g.5gb:2(IDX:N/A)", 2],
  ["gpu(CNT:4),gpumem:10G", 4],
  ["", 0],
])("a Slurm node with GRES=%s has %i GPUs, and its agent asks for them", async (gres, count) => {
  const row = (nodes, text) => `     Nodes=${nodes} CPU_IDs=0-1 Mem=500 GRES=${text}\n`;
  const scontrol = `JobId=71 ArrayJobId=7\n${row("n3", "gpu:8(IDX:0-7)")}JobId=7 JobName=a\n${row("n[1-2]", "gpu:2(IDX:0-1)")}${row("n3", gres)}`;
  const found = await find(GPU_JOB, { replies: { scontrol, squeue: "" } });
  expect(found.grants.map(({ gpus }) => gpus)).toEqual([2, 2, count]);
  expect(gresOf(found)).toEqual(["--gres=gpu:2", "--gres=gpu:2", count > 0 ? `--gres=gpu:${count}` : "--gres=none"]);
});

test("with no word from scontrol, every node is taken to be like the first, and that is said", async () => {
  const found = await find(GPU_JOB, { replies: { scontrol: "", squeue: "" } });
  expect(gresOf(found)).toEqual(Array(3).fill("--gres=gpu:2"));
  expect(found.complaints).toEqual([expect.stringContaining("as many GPUs as the first")]);
});

test("LSF, with a launch node and without", async () => {
  const replies = { bjobs: "1:30 L\n" };
  const plain = await find({ LSB_JOBID: "1", LSB_MCPU_HOSTS: "a 1 b 4 " }, { replies });
  expect(plain).toMatchObject({ nodes: "a:1 b:4", here: 1, timeLeftMs: 5_400_000, reach: { argv: ["blaunch", "a"] } });
  const options = { file: "b\nc\nc\nd\nd\n", replies, site: { launcher: "jsrun-erf" } };
  const summit = await find({ LSB_JOBID: "1", LSB_DJOB_HOSTFILE: "f" }, options);
  expect(summit).toMatchObject({ nodes: "c:2 d:2", here: -1, launcher: "jsrun-erf" });
});

test("PBS", async () => {
  const qstat = "    resources_used.walltime = 00:10:00\n    Resource_List.walltime = 01:00:00\n";
  const found = await find({ PBS_NODEFILE: "f", NCPUS: "4" }, { file: "b.hsn\nb.hsn\nc.hsn\n", replies: { qstat } });
  expect(found).toMatchObject({ nodes: "b.hsn:4 c.hsn:4", here: 0, timeLeftMs: 3_000_000 });
});

test("Grid Engine", async () => {
  const file = "a 3 all.q@a UNDEFINED\nb 2 all.q@b UNDEFINED\n";
  expect(await find({ JOB_ID: "1", NSLOTS: "5", PE_HOSTFILE: "f" }, { file })).toMatchObject({
    nodes: "a:3 b:2",
    here: 1,
  });
});

test("Flux, also inside a Slurm job", async () => {
  const R_lite = [
    { rank: "1", children: { core: "4-5" } },
    { rank: "0,2", children: { core: "0-7", gpu: "2-3" } },
  ];
  const resources = () => JSON.stringify({ version: 1, execution: { R_lite, nodelist: ["n[4-5],n9"] } });
  const replies = { "flux resource R": resources(), "flux getattr": "1\n", "flux job": "90.5\n" };
  const env = { FLUX_URI: "u", SLURM_JOB_ID: "7", CUDA_VISIBLE_DEVICES: "-1" };
  const found = await find(env, { replies });
  expect(found).toMatchObject({ nodes: "n4:8 n5:2 n9:8", here: 1, launcher: "flux", timeLeftMs: 90_500 });
  expect(found.reach.argv.join(" ")).toBe("stdbuf -oL flux exec --rank=0");
  expect(found.reach.env.CUDA_VISIBLE_DEVICES).toBe("2,3");
  R_lite.shift();
  await expect(find(env, { replies: { "flux resource R": resources() } })).rejects.toThrow("have no cores");
});

test("HTCondor", async () => {
  const file = "TotalCpus = 64\nCpus = 3\nGPUs = 1\nMemory = 2048\n";
  const { grants } = await find({ _CONDOR_MACHINE_AD: "f" }, { file });
  expect(grants).toEqual([{ host: "b.example.org", cpus: 3, gpus: 1, memoryBytes: 2 ** 31 }]);
});

test("outside any job it says so", async () => {
  await expect(find({})).rejects.toThrow("run it inside a job");
});

const shape = { cores: 2, threads: 2, gpus: 2, memoryBytes: null };
const cores = [
  [0, 4],
  [1, 5],
];

function hardware(cpus, node, machine = {}, env = {}) {
  const grant = { host: "n", cpus, gpus: null, memoryBytes: null };
  return hardwareOf(grant, node, { ...UNKNOWN_MACHINE, cores, ...machine }, (name) => env[name]);
}

test.each([
  ["CPUs are threads", 4, shape, 2, cores],
  ["CPUs are cores", 2, shape, 2, cores],
  ["the site names no node", 4, null, 2, cores],
  ["the site uses fewer cores", 4, { ...shape, cores: 1 }, 1, [cores[0]]],
  ["the node has fewer cores than the scheduler says", 8, { ...shape, cores: 8 }, 8, null],
  ["the job has a part of the node, and is not confined to it", 1, null, 1, null],
])("cores and pinning where %s", (_, cpus, node, count, pins) => {
  expect(hardware(cpus, node)).toMatchObject({ info: { cores: count }, launch: { cpus: pins } });
});

test.each([
  ["nvidia", { CUDA_VISIBLE_DEVICES: "MIG-a,MIG-b,MIG-c" }, ["MIG-a", "MIG-b"], ["CUDA_VISIBLE_DEVICES"]],
  ["nvidia", {}, ["0", "1"], ["CUDA_VISIBLE_DEVICES"]],
  ["nvidia", { CUDA_VISIBLE_DEVICES: "NoDevFiles" }, [], []],
  ["amd", { CUDA_VISIBLE_DEVICES: "0", ROCR_VISIBLE_DEVICES: "5" }, ["5"], ["ROCR_VISIBLE_DEVICES"]],
  [null, { ZE_AFFINITY_MASK: "0.0,0.1" }, ["0.0", "0.1"], ["ZE_AFFINITY_MASK"]],
])("GPUs of kind %s with %j", (gpuKind, env, gpus, gpuVariables) => {
  expect(hardware(4, shape, { gpuKind }, env).launch).toMatchObject({ gpus, gpuVariables });
});
