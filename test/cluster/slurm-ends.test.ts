import { describe } from "vitest";
import { until } from "../support/processes.ts";
import { jobsOf, preempt, testOn } from "../support/slurm.ts";
import { privateLab } from "../support/use-lab.ts";

// The two tests of preemption fill node1 and node2, node3 dies, and the other tests keep to node4.
const lab = await privateLab("slurm24");
const test = testOn(lab);
const ASIDE = { directives: "--nodelist=node4" };

/** The first start waits to be interrupted, and the second finishes. Slurm signals the shell's child before the shell. */
const twoStarts = (prelude = "") => `${prelude} mark "start $DROVER_ATTEMPT $DROVER_RESTART"
  if first start; then while :; do await never & wait; done; fi; mark done`;
const RAN_AGAIN = ["done", "start 1 0", "start 1 1"];
const EXIT_ON_TERM = "trap 'exit 0' TERM;";

async function started(f) {
  const run = f.start("run flow.yaml");
  await f.untilMarks(1);
  return { run, ...(await f.jobs())[0] };
}

describe.concurrent("how Slurm ends jobs", () => {
  test("a node dies: its copy stops before the next one starts, and does not count", async ({ slurm, expect }) => {
    const run = `if first start; then echo $$ >pid; trap 'exit 9' TERM; mark old; while :; do await never & wait; done; fi
      grep -qs ') [^Z]' /proc/$(cat pid)/stat && mark overlap; mark new`;
    const f = slurm({ job: { run } }, { directives: "--exclude=node[1-2,4]" });
    const { run: controller, id } = await started(f);
    await lab.daemon("crash", "node3");
    await until(async () => (await f.jobs())[0].state === "PENDING", 200_000);
    await lab.run("scontrol", "update", `JobId=${id}`, "ExcNodeList=node[1-3]");
    expect((await controller.done).code).toBe(0);
    expect(f.marks()).toEqual(["new", "old"]);
    expect(await f.results()).toEqual({ job: "succeeded: preempted, success" });
  });

  test("Slurm's own time limit outweighs an exit with 0, over a restart too", async ({ slurm, expect }) => {
    const slow = { run: `${EXIT_ON_TERM} mark; await never & wait`, directives: "--time=1" };
    const f = slurm({ slow, alert: { after: "slow:fail", run: "mark" } }, ASIDE);
    const { run } = await started(f);
    await run.kill();
    await until(async () => (await jobsOf(lab, f))[0]?.state === "TIMEOUT", 200_000);
    // From here on only accounting knows.
    f.shim("squeue", 'real "$@" --states=pending,running,completing');
    await f.exits(0, "run flow.yaml");
    expect(await f.results()).toEqual({ slow: "failed: timeout", alert: "succeeded: success" });
    expect(f.marks()).toEqual(["alert", "slow"]);
  });

  test.for([
    ["a job", ""],
    ["a job that traps TERM and exits 0", EXIT_ON_TERM],
  ])("%s is requeued, and succeeds once with no retries", async ([, prelude], { slurm, expect }) => {
    const f = slurm({ job: { run: twoStarts(prelude) }, next: { after: "job", run: "mark" } }, ASIDE);
    const { run, id } = await started(f);
    await lab.run("scontrol", "requeue", id);
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual([...RAN_AGAIN, "next"].sort());
    expect((await f.task("job")).attempts).toMatchObject([
      { job: id, outcome: "preempted" },
      { job: id, outcome: "success" },
    ]);
  });

  test("a job that shows CANCELLED, then REQUEUED, then COMPLETED succeeds once", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: twoStarts() } }, { ...ASIDE, lost_after: "2m" });
    // Slurm shows REQUEUED only for a moment, so the wait that follows it is given that name.
    f.shim("squeue", `real "$@" | sed 's/|PENDING|/|REQUEUED|/' | tee -a "$root/listed"`);
    const { run, id } = await started(f);
    const listed = (state) => f.read(`${f.root}/listed`).includes(`${id}|${state}|`);
    await lab.run("scancel", id);
    await until(() => listed("CANCELLED"));
    await lab.run("scontrol", "requeue", id);
    expect((await run.done).code).toBe(0);
    expect([listed("REQUEUED"), listed("COMPLETED")]).toEqual([true, true]);
    expect(f.marks()).toEqual(RAN_AGAIN);
  });

  test.for([
    ["killable", "node1", 1],
    ["scavenge", "node2", 2],
  ])("a job that is preempted in %s runs again, at no cost", async ([queue, node, jobs], { slurm, expect }) => {
    const f = slurm({ job: { run: twoStarts(EXIT_ON_TERM) } }, { queue, directives: `--nodelist=${node}` });
    const { run } = await started(f);
    await preempt(lab, node);
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(RAN_AGAIN);
    expect(await f.results()).toEqual({ job: "succeeded: preempted, success" });
    expect(new Set((await f.task("job")).attempts.map(({ job }) => job)).size).toBe(jobs);
  });

  test("interruptions have a budget of their own", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await never", retries: { count: 5, interruptions: 0 } } }, ASIDE);
    const { run, id } = await started(f);
    await lab.run("scontrol", "requeue", id);
    expect((await run.done).code).toBe(1);
    expect(run.stdout).toContain("requeued too often");
    expect(await f.jobs()).toEqual([]);
  });

  test("a task that kills its own wrapper fails with Slurm's reason, and does not live on", async ({
    slurm,
    expect,
  }) => {
    const f = slurm({ job: { run: "mark $$; kill -KILL $PPID; await never" } }, ASIDE);
    expect((await f.exits(1, "run flow.yaml")).stdout).toMatch(/job: .*died without a result: FAILED/);
    await until(() => !f.living()[0]);
  });

  test("a job whose log cannot be opened fails, and says that it never started", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark", directives: "--output=/nowhere/out" } }, ASIDE);
    expect((await f.exits(1, "run flow.yaml")).stdout).toMatch(/job: .*FAILED.*before its script could start/);
  });
});
