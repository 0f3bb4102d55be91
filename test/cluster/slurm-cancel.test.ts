import { describe } from "vitest";
import { until } from "../support/processes.ts";
import { jobsOf, testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";

const lab = await useLab("slurm24");
const test = testOn(lab);

const UNREACHABLE = `echo "scancel: error: Kill job error on job id 1: Unable to contact slurm controller (connect failure)" >&2; exit 8`;

/** A run with one job running and an array of two pending. */
async function underWay(slurm, site?, options?) {
  const tasks = {
    busy: { run: "mark; await never" },
    held: { each: { i: "1..2" }, directives: "--hold", run: "mark" },
    later: { after: "busy:finish", run: "mark" },
  };
  const f = slurm(tasks, site, options);
  const run = f.start("run flow.yaml");
  await f.untilMarks(1);
  return { f, run, jobs: await f.untilJobs("RUNNING", "PENDING", "PENDING") };
}

describe.concurrent("cancelling on Slurm", () => {
  test("scancel fails three times and then works: no job survives", async ({ slurm, expect }) => {
    const { f, run } = await underWay(slurm);
    f.shim("scancel", `if [ $call -le 3 ]; then ${UNREACHABLE}; fi; real "$@"`);
    await f.exits(0, "cancel");
    expect(await f.jobs()).toEqual([]);
    expect(f.calls("scancel").length).toBeGreaterThan(3);
    expect((await run.done).code).toBe(3);
    expect(await f.status()).toMatchObject({ state: "cancelled", counts: { cancelled: 4 } });
    expect(f.marks()).toEqual(["busy"]);
  });

  test.for([
    ["never works", UNREACHABLE],
    ["exits 0 and does nothing", "exit 0"],
  ])("scancel %s: exit 4 names the jobs, and a later cancel finishes", async ([, body], { slurm, expect }) => {
    const { f, run } = await underWay(slurm);
    f.shim("scancel", body);
    const { stderr } = await f.exits(4, "cancel --timeout 5s");
    const survivors = await f.jobs();
    expect(survivors.length).toBeGreaterThanOrEqual(2);
    for (const { id } of survivors) expect(stderr).toContain(`Slurm job ${id} `);
    await run.kill();
    expect((await f.status()).state).toBe("cancelling");

    f.shim("scancel");
    await f.exits(0, "cancel");
    expect(await f.jobs()).toEqual([]);
    expect((await f.status()).state).toBe("cancelled");
  });

  test("with no listing to be had, the jobs are killed, and the cancel is not called done", async ({
    slurm,
    expect,
  }) => {
    const { f, run } = await underWay(slurm);
    f.shim("squeue", "echo 'squeue: error: Munge encode failed' >&2; exit 1");
    expect((await f.exits(4, "cancel --timeout 4s")).stderr).toContain("may still be alive");
    await f.untilJobs();
    f.shim("squeue");
    expect((await run.done).code).toBe(3);
  });

  test.for([
    ["has yet to make its job", 'mark submitting; await go; real "$@"'],
    ["has made its job", 'real "$@"; mark submitting; await go'],
  ])("a cancel during a slow sbatch that %s leaves nothing", async ([, body], { slurm, expect }) => {
    const f = slurm({ job: { directives: "--begin=now+1hour", run: "mark" } });
    f.shim("sbatch", body);
    const run = f.start("run flow.yaml");
    await f.untilMarks(1);
    const cancel = f.start("cancel");
    await f.untilStatus(({ state }) => state === "cancelling");
    expect(cancel.code).toBe(null);
    f.open("go");
    expect((await cancel.done).code).toBe(0);
    expect((await jobsOf(lab, f)).map(({ state }) => state)).toEqual(["CANCELLED"]);
    expect((await run.done).code).toBe(3);
  });

  test("a job that lands after its run was cancelled does no work", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark" } });
    f.shim("sbatch", 'mark submitting; await go; real "$@" >/dev/null');
    const run = f.start("run flow.yaml");
    await f.untilMarks(1);
    await run.kill();
    await f.exits(0, "cancel");
    f.open("go");
    await until(async () => (await jobsOf(lab, f))[0]?.state === "COMPLETED");
    expect(f.marks()).toEqual(["submitting"]);
  });

  test("cancel TASK ends one member of an array and spares the others", async ({ slurm, expect }) => {
    const { f } = await underWay(slurm);
    await f.exits(0, "cancel held/2");
    const left = (await f.jobs()).map(({ id, state }) => `${state}${id.replace(/^\d+/, "")}`);
    expect(left.sort()).toEqual(["PENDING_0", "RUNNING"]);
  });

  test("variables in the user's profile neither hide a job nor shield it", async ({ slurm, expect }) => {
    const env = {
      SQUEUE_PARTITION: "urgent",
      SQUEUE_NAMES: "other",
      SQUEUE_STATES: "CD",
      SQUEUE_FORMAT: "%j%i",
      SQUEUE_FORMAT2: "name",
      SACCT_FORMAT: "state",
      SLURM_TIME_FORMAT: "relative",
      SCANCEL_PARTITION: "urgent",
      SCANCEL_STATE: "SUSPENDED",
      SCANCEL_INTERACTIVE: "true",
      SBATCH_WAIT: "1",
      SBATCH_ARRAY_INX: "1-3",
      SBATCH_JOB_NAME: "mine",
      SBATCH_OUTPUT: "/nowhere/out",
      SBATCH_PARTITION: "nope",
    };
    const { f } = await underWay(slurm, { queue: "batch" }, { env });
    await f.untilStatus(({ tasks }) => /^Slurm job \d+_0 has waited \w+: JobHeld/.test(tasks[1].reason));
    await f.exits(0, "cancel");
    expect(await f.jobs()).toEqual([]);
  });

  test("a job on a named cluster is listed and cancelled there, from any shell", async ({ slurm, expect }) => {
    const { f, run } = await underWay(slurm, { directives: "-M lab" });
    await f.untilStatus(({ tasks }) => /JobHeld/.test(tasks[1].reason));
    await run.kill();
    for (const command of ["squeue", "scancel"]) f.shim(command);
    await f.exits(0, "cancel", { env: { SLURM_CONF: "/nowhere/slurm.conf" } });
    expect(await f.jobs()).toEqual([]);
    for (const call of [...f.calls("squeue"), ...f.calls("scancel")]) expect(call).toContain("--clusters=lab");
  });

  test("no child outlives a task that dies just as its wrapper is signalled", async ({ slurm, expect }) => {
    const run = `bash -c 'trap "" TERM; mark $$; await never' & wait`;
    const f = slurm({ job: { each: { i: "1..5" }, run } });
    const controller = f.start("run flow.yaml");
    await f.untilMarks(5);
    expect((await controller.kill("SIGINT")).code).toBe(3);
    expect(f.living()).not.toContain(true);
  });

  test("a cancel by someone else fails the task, and is not retried", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await never", retries: 2 } });
    const run = f.start("run flow.yaml");
    await f.untilMarks(1);
    await lab.run("scancel", (await f.jobs())[0].id);
    expect((await run.done).code).toBe(1);
    expect(run.stdout).toContain("not by drover");
    expect(await f.results()).toEqual({ job: "failed: cancelled" });
  });
});
