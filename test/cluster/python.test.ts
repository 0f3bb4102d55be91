import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, describe } from "vitest";
import { outputOf, until } from "../support/processes.ts";
import { jobsOf, testOn } from "../support/slurm.ts";
import { follow } from "../support/tutorial.ts";
import { useLab } from "../support/use-lab.ts";

const lab = await useLab("slurm24");
const test = testOn(lab);
const root = mkdtempSync(`${tmpdir()}/drover-wheel-`);
const python = process.env.DROVER_PYTHON ?? "python3";

/** The wheel, in a new virtual environment, beside a system that has no Node. */
beforeAll(async () => {
  chmodSync(root, 0o755);
  const wheel = (await outputOf([process.execPath, "scripts/wheel.mjs", root])).trim();
  await outputOf([python, "-m", "venv", `${root}/venv`]);
  // Its one dependency is taken from the tests' own Python.
  await outputOf([`${root}/venv/bin/pip`, "install", "--no-index", "--no-deps", wheel]);
  const pickler = await outputOf([python, "-c", "import cloudpickle; print(cloudpickle.__path__[0])"]);
  symlinkSync(pickler.trim(), `${root}/venv/lib/${readdirSync(`${root}/venv/lib`)[0]}/site-packages/cloudpickle`);
  mkdirSync(`${root}/system`);
  for (const name of readdirSync("/usr/bin").filter((name) => !/^(node|np[mx])/.test(name)))
    symlinkSync(`/usr/bin/${name}`, `${root}/system/${name}`);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

function withWheel(flow) {
  flow.env.PATH = `${flow.root}/bin:${root}/venv/bin:${lab.dir}/slurm24/bin:${root}/system`;
  return flow;
}

async function printed(flow, ...argv) {
  const { code, stdout, output } = await flow.spawn(argv).done;
  if (code !== 0) throw new Error(output);
  return stdout;
}

describe.concurrent("the wheel, for an ordinary user with no Node", () => {
  test("has the command, which runs jobs and pilots", async ({ slurm, expect }) => {
    const run = 'if type node; then exit 1; fi; mark "$DROVER_TASK ${SLURM_JOB_ID:+in Slurm}"';
    const flow = withWheel(slurm({ job: { run }, packed: { site: "pilots", run } }));
    const pilots = { extends: "lab", node: { cores: 2 }, pilots: [{ time: "10m" }], lost_after: "1m" };
    flow.edit({ ...flow.workflow, sites: { ...flow.workflow.sites, pilots } });
    await printed(flow, "drover", "run", "flow.yaml");
    expect(flow.marks()).toEqual(["job in Slurm", "packed in Slurm"]);
  });

  test.for(["python", "cluster"])("follows the tutorial %s word for word", (name, { slurm, expect }) =>
    follow(`docs/tutorials/${name}.md`, withWheel(slurm({})), expect),
  );

  test("runs the adaptive example in one pilot, and after a kill repeats nothing", async ({ slurm, expect }) => {
    const flow = withWheel(slurm({}));
    for (const name of ["driver.py", "energy.awk"]) flow.write(name, readFileSync(`examples/adaptive/${name}`));
    flow.shim(
      "awk",
      '[[ $* != *energy.awk ]] || mark "$DROVER_TASK ${SLURM_PROCID-} $CUDA_VISIBLE_DEVICES"; real "$@"',
    );
    const first = flow.spawn(["python", "driver.py", "cluster"]);
    await until(() => first.output.includes("stage 2"), 240_000);
    await first.kill();
    await until(() => flow.controllers().length === 0);
    const said = await printed(flow, "python", "driver.py", "cluster");
    // The exact answer is 8 / (9 pi).
    for (const name of ["mpi", "gpu"])
      expect(said).toMatch(new RegExp(`${name}, stage \\d: alpha 0.28\\d, energy -0.424`));
    const { tasks } = await flow.status();
    expect(tasks.filter(({ attempts }) => attempts.length !== 1)).toEqual([]);
    const ranks = tasks.flatMap(({ id }) => (id.startsWith("mpi") ? [id, id] : id.startsWith("gpu") ? id : []));
    expect(flow.marks().map((line) => line.split(" ")[0])).toEqual(ranks.sort());
    expect(flow.marks().filter((line) => /^gpu.* $/.test(line))).toEqual([]);
    expect(await jobsOf(lab, flow)).toHaveLength(1);
  });

  test("sends an executor's map as one array, and tells a time limit from an exception", async ({ slurm, expect }) => {
    const flow = withWheel(slurm({}));
    flow.shim("sbatch");
    flow.write(
      "calls.py",
      `import os, time, drover
def cores(x):
    return x, os.environ["SLURM_CPUS_PER_TASK"]
with drover.Executor(site="lab", sites={"lab": {"scheduler": "slurm", "poll": "1s"}}, cores=2) as pool:
    print(list(pool.map(cores, range(3))))
    futures = [pool.submit(int, "x"), pool.with_options(time="2s").submit(time.sleep, 600)]
    print([type(future.exception()).__name__ for future in futures])
`,
    );
    const said = "[(0, '2'), (1, '2'), (2, '2')]\n['ValueError', 'TimeLimitError']\n";
    expect(await printed(flow, "python", "calls.py")).toBe(said);
    expect(flow.calls("sbatch")).toHaveLength(3);
  });

  test("gives a memory kill its own exception", async ({ slurm, expect }) => {
    const flow = withWheel(slurm({}));
    // The lab has no cgroups, so the call kills itself, and Slurm's word for that is changed.
    for (const name of ["squeue", "sacct"])
      flow.shim(name, `set -o pipefail; real "$@" | sed 's/|FAILED|/|OUT_OF_MEMORY|/'`);
    flow.write(
      "calls.py",
      `import signal, drover
with drover.Executor(site="lab", sites={"lab": {"scheduler": "slurm", "poll": "1s"}}, memory="200M") as pool:
    print(type(pool.submit(signal.raise_signal, 9).exception()).__name__)
`,
    );
    expect(await printed(flow, "python", "calls.py")).toBe("MemoryLimitError\n");
  });

  test("adds to a pilot that is already running, and the run ends by itself", async ({ slurm, expect }) => {
    const site = { node: { cores: 2 }, pilots: [{ time: "10m", idle: "70s" }], lost_after: "1m" };
    const flow = withWheel(slurm({}, site));
    for (const name of ["a", "b"])
      await printed(flow, "drover", "add", "--wait", "--site=lab", `--name=${name}`, "--", 'mark "$SLURM_JOB_ID"');
    expect(new Set(flow.marks()).size).toBe(1);
    await printed(flow, "drover", "wait");
    expect(await flow.jobs()).toEqual([]);
  });
});
