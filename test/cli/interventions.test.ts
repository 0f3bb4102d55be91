import { describe } from "vitest";
import { test } from "../support/flow.ts";
import { isAlive } from "../support/processes.ts";

const RUN = "run flow.yaml -j 4";

describe.concurrent("cancel, stop and retry", () => {
  test("cancel works with no controller, and a second time finds nothing to do", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { each: { i: "1..3" }, run: "mark $$; await never" } } });
    const run = f.start("run flow.yaml -j 2");
    await f.untilMarks(2);
    await run.kill();
    expect((await f.exits(0, "stop")).stdout).toBe("No controller is running.\n");
    expect((await f.exits(0, "cancel")).stdout).toContain("Cancelled 3 tasks");
    expect(f.living()).toEqual([false, false]);
    expect(await f.status()).toMatchObject({ state: "cancelled", counts: { cancelled: 3 } });
    expect((await f.exits(0, "cancel")).stdout).toContain("Nothing is running");
    await f.exits(3, "wait");
  });

  test("cancel TASK ends that task alone, and retry brings it back", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        job: { each: { i: "1..2" }, run: "echo $$ >pid.$i; mark; await go" },
        sum: { after: "job", run: "mark" },
      },
    });
    const run = f.start(RUN);
    await f.untilMarks(2);
    expect((await f.exits(0, "cancel job/1")).stdout).toContain("Cancelled 1 task");
    expect([1, 2].map((i) => isAlive(f.read(`pid.${i}`).trim()))).toEqual([false, true]);
    expect((await f.exits(0, "why job/1")).stdout).toMatch(/^job\/1 cancelled\n/);
    expect((await f.exits(0, "retry job/2")).stdout).toContain("Nothing to retry");
    expect((await f.exits(0, "retry job[i=1]")).stdout).toBe("1 task will run again.\n");
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["job/1", "job/1", "job/2", "sum"]);
  });

  test("retry with no controller takes effect at the next run", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "mark; ! first time" }, alert: { after: "job:fail", run: "true" } } });
    await f.exits(0, RUN);
    expect((await f.exits(0, "retry job")).stdout).toContain("at the next `drover run`");
    expect(f.marks()).toEqual(["job"]);
    await f.exits(0, RUN);
    expect((await f.results()).job).toBe("succeeded: exit, success");
  });

  test("retry with no task means the failures of a live run", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { each: { i: "1..2" }, run: "! first $i" }, long: { run: "await go" } } });
    const run = f.start(RUN);
    await f.untilStatus(({ counts }) => counts.failed === 2);
    expect((await f.exits(0, "retry")).stdout).toBe("2 tasks will run again.\n");
    f.open("go");
    expect((await run.done).code).toBe(0);
  });
});
