import { readFileSync, renameSync } from "node:fs";
import { describe } from "vitest";
import { until } from "../support/processes.ts";
import { jobsOf, testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";

const lab = await useLab("slurm24");
const test = testOn(lab);

const secondsIn = (text, pattern) => Number(pattern.exec(text)?.[1] ?? 0);

/** Runs one job to its end while no controller looks. Returns the path of its record. */
async function endUnseen(f) {
  const run = f.start("run flow.yaml");
  await f.untilMarks(1);
  await run.kill();
  f.open("go");
  await f.untilJobs();
  return `${f.runDir}/jobs/${f.list(`${f.runDir}/jobs`)[0]}/claims/0.1.record`;
}

describe.concurrent("when Slurm's listings fail or mislead", () => {
  test("jobs that end with no controller, and are purged, are collected", async ({ slurm, expect }) => {
    const f = slurm({ job: { each: { code: [0, 3] }, run: "mark; await go; exit $code" } });
    const run = f.start("run flow.yaml");
    await f.untilMarks(2);
    await run.kill();
    f.open("go");
    await until(async () => (await jobsOf(lab, f)).length === 0, 200_000);
    await f.exits(1, "run flow.yaml");
    expect(await f.results()).toEqual({ "job/0": "succeeded: success", "job/3": "failed: exit" });
    expect(f.marks()).toEqual(["job/0", "job/3"]);
  });

  test.for([
    "slurm_load_jobs error: Socket timed out on send/recv operation",
    "slurm_load_jobs error: Invalid job id specified",
  ])("an outage longer than lost_after changes nothing: %s", async (message, { slurm, expect }) => {
    const f = slurm({
      short: { each: { code: [0, 3] }, run: "mark; await during; exit $code" },
      long: { run: "mark; await after" },
      held: { directives: "--hold", run: "mark" },
    });
    const run = f.start("run flow.yaml");
    await f.untilStatus(({ counts, tasks }) => counts.running === 3 && /JobHeld/.test(tasks[3].reason));
    for (const command of ["squeue", "sacct"]) f.shim(command, `echo '${message}' >&2; exit 1`);
    const began = performance.now();
    await f.untilCalled("squeue", 1);
    f.open("during");
    const { counts, troubles } = await f.untilStatus(
      ({ troubles }) => secondsIn(troubles[0]?.message, /not answered for (?:\d+m)?(\d+)s/) >= 13,
    );
    expect(counts).toMatchObject({ running: 3, queued: 1 });
    expect(troubles[0].message).toContain(message);
    expect(secondsIn((await f.exits(0, "status")).stdout, /news of its jobs is (\d+)s old/)).toBeGreaterThan(12);
    expect(f.calls("squeue").length, "it backs off").toBeLessThan(4 + (performance.now() - began) / 4000);

    for (const command of ["squeue", "sacct"]) f.shim(command);
    f.open("after");
    await lab.run("scontrol", "release", (await f.task("held")).attempts[0].job);
    expect((await run.done).code).toBe(1);
    expect(await f.results()).toEqual({
      "short/0": "succeeded: success",
      "short/3": "failed: exit",
      long: "succeeded: success",
      held: "succeeded: success",
    });
    expect(f.marks()).toEqual(["held", "long", "short/0", "short/3"]);
  });

  test("a running job that is left out of good listings lives on by its beat", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await go" } });
    const run = f.start("run flow.yaml");
    await f.untilMarks(1);
    f.shim("squeue", "exit 0");
    await f.untilCalled("squeue", 12);
    f.shim("squeue");
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(await f.results()).toEqual({ job: "succeeded: success" });
  });

  test("pending members that are left out at times, or folded into one row, are kept", async ({ slurm, expect }) => {
    const f = slurm({ job: { each: { i: "1..4" }, directives: "--hold", run: "mark" } });
    f.shim("squeue", '[ $((call % 3)) = 0 ] || exit 0; real $(sed "s/ --array / /" <<<"$*") | tee -a "$root/listed"');
    const run = f.start("run flow.yaml");
    await f.untilCalled("squeue", 10);
    const [{ id }] = await f.jobs();
    const array = id.split("_")[0];
    expect(f.read(`${f.root}/listed`)).toContain(`${array}_[0-3]`);
    await lab.run("scontrol", "release", array);
    expect((await run.done).code).toBe(0);
    expect(Object.values(await f.results())).toEqual(Array(4).fill("succeeded: success"));
  });

  test("a job that no listing ever shows is settled by its record", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark" } }, { lost_after: "5m" });
    for (const command of ["squeue", "sacct"]) f.shim(command, "exit 0");
    await f.exits(0, "run flow.yaml");
    expect(f.marks()).toEqual(["job"]);
  });

  test("a suspended job, and one in a state that nobody knows, is alive", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await go" } }, { lost_after: "3s" });
    const run = f.start("run flow.yaml");
    await f.untilMarks(1);
    const [{ id }] = await f.jobs();
    await lab.run("scontrol", "suspend", id);
    await f.untilStatus(({ tasks }) => tasks[0].reason.includes("SUSPENDED"));
    f.shim("squeue", 'real "$@" | sed s/SUSPENDED/HIBERNATING/');
    await f.untilCalled("squeue", 8);
    expect((await f.task("job")).reason).toContain("HIBERNATING");
    await lab.run("scontrol", "resume", id);
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(await f.results()).toEqual({ job: "succeeded: success" });
  });

  test("a record that shows late, in pieces and from a wrong clock, is waited for", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await go" } }, { lost_after: "5m" });
    const record = await endUnseen(f);
    const text = readFileSync(record, "utf8").replace(/ \d{10}\./g, " 1000000000.");
    renameSync(record, f.path("hidden"));
    f.shim("squeue");
    const run = f.start("run flow.yaml");
    await f.untilCalled("squeue", 3);
    f.write(record, text.slice(0, -1));
    await f.untilCalled("squeue", 3);
    expect(await f.results()).toEqual({ job: "running: open" });
    f.write(record, text);
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["job"]);
  });

  test("COMPLETED with no result record is no success", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "mark; await go" } });
    f.write(await endUnseen(f), "");
    await f.exits(0, "run flow.yaml");
    expect(await f.results()).toEqual({ job: "succeeded: lost, success" });
  });

  test("a command that never returns is killed with its children", async ({ slurm, expect }) => {
    const f = slurm({ job: { run: "true" } }, { command_timeout: "4s" });
    f.shim("squeue", 'if [ $call = 1 ]; then await never & mark $!; wait; fi; real "$@"');
    expect((await f.exits(0, "run flow.yaml")).stdout).toContain("squeue did not answer within command_timeout");
    expect(f.living()).toEqual([false]);
  });

  test("one listing an interval serves all jobs, and few files are left", async ({ slurm, expect }) => {
    const f = slurm(
      { a: { each: { i: "1..20" }, run: "true" }, b: { each: { i: "1..20" }, run: "echo $i" } },
      { poll: "3s" },
    );
    for (const command of ["sbatch", "squeue", "scontrol"]) f.shim(command);
    const began = performance.now();
    await f.exits(0, "run flow.yaml");
    expect(f.calls("squeue").length).toBeLessThanOrEqual(1 + (performance.now() - began) / 3000);
    expect([f.calls("sbatch").length, f.calls("scontrol").length]).toEqual([2, 0]);
    const files = f.list(`${f.runDir}/jobs`).map((token) => f.list(`${f.runDir}/jobs/${token}`));
    expect(
      files.map(({ length }) => length),
      "three for a submit, and one for each log",
    ).toEqual([3, 23]);
  });

  test("with no accounting, jobs finish, vanish and are cancelled all the same", async ({ slurm, expect }) => {
    const f = slurm({ quick: { run: "mark" }, long: { after: "quick", run: "mark; await never" } });
    const conf = readFileSync(lab.env.SLURM_CONF, "utf8").replace(/^AccountingStorage.*\n/gm, "");
    f.write("slurm.conf", conf);
    f.shim("sacct", `SLURM_CONF='${f.path("slurm.conf")}' real "$@" 2> >(tee -a "$root/said" >&2)`);
    f.shim("squeue", 'real "$@" --states=pending,running,completing');
    const run = f.start("run flow.yaml");
    await f.untilMarks(2);
    await f.exits(0, "cancel");
    expect((await run.done).code).toBe(3);
    expect(f.read(`${f.root}/said`)).toContain("accounting storage is disabled");
    expect(await f.results()).toEqual({ quick: "succeeded: success", long: "cancelled: cancelled" });
  });
});
