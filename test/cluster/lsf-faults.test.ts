import { rmSync, writeFileSync } from "node:fs";
import { describe } from "vitest";
import { installStandIn } from "../stand-ins/install.ts";
import { lsfSubject } from "../stand-ins/lsf/subject.ts";
import { isReal, testOnSubject } from "../support/conformance.ts";
import { until } from "../support/processes.ts";

const RUN = "run flow.yaml";
/** Takes any request to end for a reason to exit 0. */
const OBLIGING = "trap 'exit 0' INT TERM USR2; mark; await never & wait";

/** Each test that changes a stand-in's ways has one of its own. */
function lsfOf(flavour, ...ways) {
  const { bin, state } = installStandIn("lsf", flavour);
  for (const way of ways) writeFileSync(`${state}/${way}`, "");
  const subject = lsfSubject({}, bin);
  return { state, run: subject.run, test: testOnSubject(subject) };
}

describe.concurrent("whatever the LSF", () => {
  const subject = lsfSubject({}, isReal("lsf") ? undefined : installStandIn("lsf", "ibm").bin);
  const test = testOnSubject(subject);

  test("bkill fails, then works, and no job survives", async ({ on, expect }) => {
    const flow = await on({
      held: { each: { i: "1..3" }, run: "mark", directives: ["-H"] },
      running: { run: "mark $$; await never" },
    });
    // It fails aloud, then claims to have worked, then hangs on a host that it cannot reach.
    const lies = 'echo "Job <$1> is being terminated"; exit 0';
    const stuck = 'echo "Job <$1>: Operation is in progress" >&2; exit 255';
    flow.intercept("kill", `case $call in 1 | 2) outage ;; 3) ${lies} ;; 4) ${stuck} ;; esac`);
    const run = flow.start(RUN);
    await flow.untilJob("held/3");
    await flow.untilMarks(1);
    await run.kill();
    await flow.exits(0, "cancel");
    expect(flow.calls("kill").length).toBeGreaterThan(4);
    expect(await flow.liveJobs()).toEqual([]);
    expect(flow.living()).toEqual([false]);
  });

  const submit = 'real "$@" <<<"$script"';
  test.for([
    ["says nothing and exits 0", `${submit} >/dev/null; exit 0`],
    ["says nothing and exits 255", `${submit} >/dev/null; exit 255`],
    ["says that it did not submit, but did", `${submit} >/dev/null; outage`],
    ["names two jobs", `${submit}; ${submit}; exit 0`],
    [
      "makes ten jobs and names the last",
      `for _ in {1..9}; do ${submit} >/dev/null; echo 'batch system daemon not responding ... still trying' >&2; done; ${submit}; exit`,
    ],
  ])("bsub %s, and the task runs once", async ([, body], { on, expect }) => {
    const flow = await on({ job: { run: "mark" } });
    flow.intercept("submit", `script=$(cat); ${body}`);
    await flow.exits(0, RUN);
    expect(await flow.results()).toEqual({ job: "succeeded: success" });
    expect(flow.marks()).toEqual(["job"]);
    expect(flow.calls("submit")).toHaveLength(1);
    expect(await flow.liveJobs()).toEqual([]);
  });

  test("a submit that lands after it was given up and repeated runs nothing", async ({ on, expect }) => {
    const flow = await on({ job: { run: "mark; await end" } });
    flow.intercept("submit", 'if first submit; then cat >"$root/late"; outage; fi');
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    const late = flow.spawn(["sh", "-c", `bsub <${flow.root}/late`]);
    expect((await late.done).output).toMatch(/is submitted/);
    const id = /<(\d+)>/.exec(late.output)[1];
    await until(async () =>
      new RegExp(`^${id} (DONE|EXIT)`, "m").test(await subject.run("bjobs", "-a", "-o", "jobid stat")),
    );
    flow.open("end");
    expect((await run.done).code).toBe(0);
    expect(flow.marks()).toEqual(["job"]);
  });

  test("a dead server's valid and empty JSON is no news", async ({ on, expect }) => {
    const flow = await on({ job: { run: "mark", directives: ["-H"] } });
    const json = `echo '{"COMMAND":"bjobs","JOBS":0,"RECORDS":[]}'`;
    // Through a site's wrapper, even the exit code may be lost.
    flow.intercept("list", `if [ ! -e "$root/gates/up" ]; then ${json}; [ $((call % 3)) = 0 ] && outage; exit 0; fi`);
    flow.intercept("submit");
    const run = flow.start(RUN);
    const job = await flow.untilJob("job");
    await flow.outlastLostAfter();
    expect(await flow.results()).toEqual({ job: "queued: open" });
    flow.open("up");
    await subject.release(job, flow);
    expect((await run.done).code).toBe(0);
    expect(flow.calls("submit")).toHaveLength(1);
  });

  test("a job that someone else kills is not run again, though its task exits 0", async ({ on, expect }) => {
    const flow = await on({ job: { run: OBLIGING, retries: 1 } });
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    await subject.run("bkill", await flow.untilJob("job"));
    expect((await run.done).code).toBe(1);
    expect(await flow.results()).toEqual({ job: "failed: cancelled" });
  });
});

describe.concurrent.for(["ibm", "volclava"])("on %s", (flavour) => {
  const { test, run: lsf, state } = lsfOf(flavour, "linger");

  test("EXIT before a requeue is not the end", async ({ on, expect }) => {
    const flow = await on({ job: { run: `if first start; then ${OBLIGING}; fi; mark again` } }, { lost_after: "10m" });
    flow.intercept("list", 'if [ -e "$root/gates/exited" ]; then echo >>"$root/calls/exited"; fi');
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    const job = await flow.untilJob("job");
    await lsf("brequeue", job);
    await until(async () => (await flow.liveJobs()).length === 0);
    flow.open("exited");
    await until(() => flow.calls("exited").length > 6);
    expect(await flow.results()).toEqual({ job: "running: open" });
    rmSync(`${state}/linger`);
    expect((await run.done).code).toBe(0);
    expect(flow.marks()).toEqual(["again", "job"]);
    expect((await flow.task("job")).attempts.at(-1)).toMatchObject({ job, outcome: "success" });
  });

  test("the queue's run limit is a timeout, and a task's own exit 140 is not", async ({ on, expect }) => {
    const flow = await on({ job: { run: OBLIGING }, other: { run: "exit 140" } });
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    await lsf("overrun", await flow.untilJob("job"));
    expect((await run.done).code).toBe(1);
    expect(await flow.results()).toEqual({ job: "failed: timeout", other: "failed: exit" });
  });
});

describe.concurrent("a kill that ends as DONE", () => {
  const { test, run: lsf } = lsfOf("volclava", "always-done");

  test("is no success, whoever sent it", async ({ on, expect }) => {
    const flow = await on({ ours: { run: OBLIGING }, theirs: { run: OBLIGING } });
    const run = flow.start(RUN);
    await flow.untilMarks(2);
    await lsf("bkill", await flow.untilJob("theirs"));
    await flow.exits(0, "cancel ours");
    await run.done;
    expect(await lsf("bjobs", "-o", "stat")).toBe("STAT\nDONE\nDONE\n");
    expect(await flow.results()).toEqual({ ours: "cancelled: cancelled", theirs: "failed: signal" });
  });
});
