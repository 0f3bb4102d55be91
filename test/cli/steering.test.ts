import { describe } from "vitest";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml -j 4";

const chain = (first) => ({
  tasks: { a: { run: first }, b: { after: "a", run: "mark" }, c: { after: "b", run: "mark" } },
});

describe.concurrent("steering", () => {
  test("hold keeps a task back over a restart, until release", async ({ flow, expect }) => {
    const f = flow(chain("mark; await go"));
    const first = f.start(RUN);
    await f.untilMarks(1);
    await f.exits(0, "hold b");
    await first.kill();
    f.open("go");
    const second = f.start(RUN);
    await f.untilStatus(({ counts }) => counts.succeeded === 1);
    expect(await f.task("b")).toMatchObject({ state: "waiting", reason: expect.stringContaining("held") });
    await f.exits(0, "release b");
    expect((await second.done).code).toBe(0);
    expect(f.marks()).toEqual(["a", "b", "c"]);
  });

  test("trigger starts a task before its time, and refuses a live one", async ({ flow, expect }) => {
    const f = flow(chain("mark; await go"));
    const run = f.start(RUN);
    await f.untilMarks(1);
    expect((await f.exits(2, "trigger a")).stderr).toContain("cancel it first");
    await f.exits(0, "trigger b");
    await f.untilMarks(3);
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["a", "b", "c"]);
  });

  test.for([
    ["later passes", { repeat: [{ tasks: ["sim"], as: "n", until: '[ "$n" = 2 ]', max: 3 }] }, {}, "sim/0", "sim/1"],
    ["later values of an open range", { runahead: { n: 1 } }, { each: { n: "1.." } }, "sim/1", "sim/2"],
  ])("hold of a task holds its %s", async ([, top, task, first, second], { flow, expect }) => {
    const f = flow({ ...top, tasks: { sim: { ...task, run: "mark; await go; [ $n -lt 3 ]" } } });
    const run = f.start(RUN);
    await f.untilMarks(1);
    await f.exits(0, "hold sim");
    f.open("go");
    await f.untilStatus(({ tasks }) =>
      tasks.some(({ id, reason }) => id === second && reason.includes("has been held")),
    );
    expect(f.marks()).toEqual([first]);
    await f.exits(0, "release sim");
    await run.done;
    expect(f.marks()).toHaveLength(3);
  });

  test("trigger starts a late glob on the files so far, and the rest follow when they are made", async ({
    flow,
    expect,
  }) => {
    const f = flow({
      tasks: {
        make: { run: "touch 1.dat; mark; await go; touch 2.dat 3.dat" },
        use: { after: "make", each: { f: { glob: "*.dat" } }, run: 'mark "$f"' },
        sum: { after: "use", run: 'mark "sum $(grep -c dat "$HOME/../marks")"' },
      },
    });
    const run = f.start(RUN);
    await f.untilMarks(1);
    await f.exits(0, "trigger use");
    await f.untilStatus(({ counts }) => counts.succeeded === 1);
    expect(f.marks()).toEqual(["1.dat", "make"]);
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["1.dat", "2.dat", "3.dat", "make", "sum 3"]);
  });

  test("what follows a triggered glob is kept back when the files' maker fails, until that is mended", async ({
    flow,
    expect,
  }) => {
    const f = flow({
      tasks: {
        make: { run: "mark; await on; touch 1.dat; await go; first try && exit 1; touch 2.dat 3.dat" },
        use: { after: "make", each: { f: { glob: "*.dat" } }, run: "echo >>used" },
        sum: { after: "use", run: "wc -l <used >sum" },
        alert: { after: "make:fail", run: "true" },
      },
    });
    const run = f.start(RUN);
    await f.untilMarks(1);
    await f.exits(0, "trigger use");
    await f.untilStatus(({ tasks }) => tasks[1].reason.includes("for its first file"));
    f.open("on");
    await f.untilStatus(({ counts }) => counts.succeeded === 1);
    f.open("go");
    expect((await run.done).code).toBe(1);
    expect(await f.task("sum")).toMatchObject({ state: "skipped", reason: expect.stringContaining("may lack files") });
    await f.exits(0, RUN);
    expect(f.lines("sum")).toEqual(["3"]);
  });

  test.for([
    [true, 0],
    [false, 3],
  ])("cancel of a task with optional: %s lets the run exit %i", async ([optional, code], { flow, expect }) => {
    const f = flow({ tasks: { extra: { optional, run: "mark; await never" }, main: { run: "mark; await go" } } });
    const run = f.start(RUN);
    await f.untilMarks(2);
    await f.exits(0, "cancel extra");
    f.open("go");
    expect((await run.done).code).toBe(code);
  });

  test("mark succeeded lets what a failure held back run, and trigger runs a success again", async ({
    flow,
    expect,
  }) => {
    const f = flow(chain("mark; false"));
    await f.exits(1, RUN);
    await f.exits(0, "mark a succeeded");
    await f.exits(0, "mark b succeeded");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["a", "c"]);
    await f.exits(0, "trigger c");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["a", "c", "c"]);
  });

  test("mark failed takes the failure branch", async ({ flow, expect }) => {
    const f = flow({ tasks: { ...chain("mark; await go").tasks, alert: { after: "b:fail", run: "mark" } } });
    const run = f.start(RUN);
    await f.untilMarks(1);
    await f.exits(0, "mark b failed");
    f.open("go");
    expect((await run.done).code).toBe(1);
    expect(f.marks()).toEqual(["a", "alert"]);
  });

  test("reload takes up edits in a live run, but no bad file and no loss unasked", async ({ flow, expect }) => {
    const { tasks } = chain("mark; await go");
    const f = flow({ tasks });
    const run = f.start(RUN);
    await f.untilMarks(1);
    f.edit({ tasks: { ...tasks, b: { rnu: "x" } } });
    expect((await f.exits(2, "reload")).stderr).toContain("rnu");
    f.edit({ tasks: { ...tasks, a: { run: "mark other" } } });
    expect((await f.exits(2, "reload")).stderr).toContain("a: its run changed");
    f.edit({ tasks: { a: tasks.a, b: { after: "a", run: "mark edited" }, d: { run: "mark" } } });
    await f.exits(0, "reload");
    await f.untilMarks(2);
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["a", "d", "edited"]);
  });
});

describe.concurrent("the second run", () => {
  test("repeats the instances whose inputs changed, and not those only touched", async ({ flow, expect }) => {
    const each = { n: "1..2" };
    const f = flow({
      defaults: { run: "mark" },
      tasks: { fit: { each, inputs: "in.${n}" }, plot: { each, after: "fit" }, sum: { after: "plot" } },
    });
    for (const name of ["in.1", "in.2"]) f.write(name, "old");
    await f.exits(0, RUN);
    f.write("in.1", "old");
    f.write("in.2", "new");
    expect((await f.exits(2, RUN)).stderr).toContain("fit: its inputs changed (1 succeeded)");
    await f.exits(0, `${RUN} --changed rerun`);
    f.write("in.2", "newer");
    await f.exits(0, `${RUN} --changed keep`);
    expect((await f.exits(0, RUN)).stdout).toContain("Nothing ran");
    expect(f.marks()).toEqual(["fit/1", "fit/2", "fit/2", "plot/1", "plot/2", "plot/2", "sum", "sum"]);
  });

  test("repeats the tasks that use a changed var, and remembers it", async ({ flow, expect }) => {
    const f = flow({ vars: { v: 1 }, tasks: { uses: { run: 'mark "v$v"' }, other: { run: "mark" } } });
    await f.exits(0, RUN);
    expect((await f.exits(2, `${RUN} --set v=2`)).stderr).toContain("the var v changed");
    await f.exits(0, `${RUN} --set v=2 --changed rerun`);
    expect((await f.exits(0, RUN)).stdout).toContain("Nothing ran");
    expect(f.marks()).toEqual(["other", "v1", "v2"]);
  });

  test("repeats a task whose script changed", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { script: "job.sh", args: ["two words"] } } });
    f.write("job.sh", '#!/bin/bash\nmark "old $1"\n', 0o755);
    await f.exits(0, RUN);
    f.write("job.sh", '#!/bin/bash\nmark "new $1"\n', 0o755);
    expect((await f.exits(2, RUN)).stderr).toContain("its script changed");
    await f.exits(0, `${RUN} --changed rerun`);
    expect(f.marks()).toEqual(["new two words", "old two words"]);
  });

  test("runs only the files that a glob has gained", async ({ flow, expect }) => {
    const f = flow({ tasks: { fit: { each: { file: { glob: "*.dat" } }, run: "mark" } } });
    f.write("b.dat", "");
    await f.exits(0, RUN);
    f.write("a.dat", "");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["fit/a.dat", "fit/b.dat"]);
  });
});
