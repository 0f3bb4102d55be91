import { describe } from "vitest";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml -j 4";
const metricsOf = async (flow, target) =>
  JSON.parse((await flow.exits(0, `results --json ${target}`)).stdout).map(({ metrics }) => metrics);

describe.concurrent("take", () => {
  const takes = (match) =>
    Object.fromEntries(["last", "first", "min", "max", "mean", "sum", "count"].map((take) => [take, { match, take }]));

  test.for([
    ["lines", "echo 300 G; echo 0.1 G; echo 10.2 G", 10.2],
    ["pieces of a long output", "echo 300 G; seq 400000; echo 0.1 G; seq 400000; echo 10.2 G", 10.2],
    ["one line", "echo 300 G, 0.1 G and 10.2 G", 300],
    ["one long line", "head -c 300000 /dev/zero | tr '\\0' x; echo ' 300 G, 0.1 G and 10.2 G'", 300],
  ])("counts every match in %s", async ([, run, last], { flow, expect }) => {
    const f = flow({ tasks: { job: { run, metrics: takes("(\\S+) G") } } });
    await f.exits(0, RUN);
    expect(await metricsOf(f, "job")).toEqual([
      { last, first: 300, min: 0.1, max: 300, mean: 103.43333333333, sum: 310.3, count: 3 },
    ]);
  });

  test("one slow node fails the check, and so does one that printed no number", async ({ flow, expect }) => {
    const metrics = {
      speed: { match: "(\\S+) Gflop", take: "min", reference: 300, lower: "-10%" },
      errors: { match: "error", take: "count" },
    };
    const f = flow({
      tasks: { job: { each: { first: [10, "nan", 290] }, run: "echo $first Gflop; echo 300 Gflop", metrics } },
    });
    await f.exits(1, RUN);
    expect(await metricsOf(f, "job")).toEqual([{ speed: 10, errors: 0 }, { errors: 0 }, { speed: 290, errors: 0 }]);
    expect(Object.values(await f.results())).toEqual(["failed: check", "failed: check", "succeeded: success"]);
    const { stdout } = await f.exits(0, "report");
    expect(stdout).toMatch(/job\/290 errors .* recorded\n/);
    expect(stdout).toMatch(/job\/290 speed .* passed\n/);
  });
});

describe.concurrent("patterns and references", () => {
  test("a parameter in a pattern is literal text, and a var is still a pattern", async ({ flow, expect }) => {
    const job = {
      each: { name: ["c++", "a.c", "(x"] },
      run: "echo 'c++ 1'; echo 'a.c 2'; echo 'abc 9'; echo '(x 3'",
      expect: { stdout: "^${name} " },
      metrics: { n: { match: "^${name} (${digits})", unit: "${name}/s" } },
    };
    const f = flow({ vars: { digits: "\\d+" }, tasks: { job } });
    expect((await f.exits(0, RUN)).stdout).toContain("1 c++/s");
    expect(await metricsOf(f, "job")).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test("a reference may be for a site that this user lacks", async ({ flow, expect }) => {
    const job = (reference) => ({
      tasks: { job: { run: "echo 5", metrics: { n: { match: "(.)", reference, lower: 0 } } } },
    });
    const f = flow(job({ daint: 9, local: 5 }));
    expect((await f.exits(0, RUN)).stderr).toBe("");
    f.edit(job({ locl: 5 }));
    expect((await f.exits(0, "plan flow.yaml")).stdout).toContain(
      'there is no site "locl" here, so it is not used; did you mean "local"?',
    );
  });
});

describe.concurrent("exit codes", () => {
  const codes = {
    each: { code: [0, 1, 2, 77] },
    run: 'mark; echo "n $code"; exit "$code"',
    expect: { exit: [0, 1], skip: 77 },
  };

  test("one is a success, with its checks, and one skips the instance on purpose", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        job: { ...codes, metrics: { n: { match: "n (.*)" } }, retries: 1, optional: true },
        paired: { each: codes.each, after: "job", run: "true", optional: true },
        refuses: { run: "true", expect: { exit: 3 }, optional: true },
        lacks: { run: "exit 1", outputs: "out", expect: { exit: 1 }, optional: true },
        writes: { run: "touch made; exit 1", outputs: "made", expect: { exit: 1 } },
        unready: { setup: "false", run: "true", expect: { exit: 1 }, optional: true },
      },
    });
    await f.exits(0, RUN);
    expect(await f.results()).toMatchObject({
      "job/1": "succeeded: success",
      "job/2": "failed: exit, exit",
      "job/77": "skipped: skipped",
      "paired/1": "succeeded: success",
      "paired/77": "skipped",
      refuses: "failed: check",
      lacks: "failed: check",
      writes: "succeeded: success",
      unready: "failed: exit",
    });
    expect((await f.task("job/1")).attempts).toMatchObject([{ exitCode: 1, metrics: [{ value: 1 }] }]);
    expect((await f.task("job/77")).reason).toBe("on purpose, by its exit code 77");
    expect((await f.exits(0, "export --format junit")).stdout).toContain(
      '<skipped message="skipped: on purpose, by its exit code 77"/>',
    );
  });

  test("a skipped instance costs no summary, stays skipped, and runs again for an edit or a rerun", async ({
    flow,
    expect,
  }) => {
    const tasks = { job: { ...codes, each: { code: [0, 77] } }, sum: { after: "job", run: "mark" } };
    const f = flow({ tasks });
    await f.exits(0, RUN);
    expect((await f.exits(0, RUN)).stdout).toMatch(/^Nothing ran/);
    await f.exits(0, "rerun job/77");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["job/0", "job/77", "job/77", "sum", "sum"]);
    f.edit({ tasks: { ...tasks, job: { ...tasks.job, run: "true" } } });
    await f.exits(0, `${RUN} --changed rerun`);
    expect((await f.task("job/77")).state).toBe("succeeded");
  });

  test("other codes judge what has run again, and run nothing", async ({ flow, expect }) => {
    const job = (exit) => ({ tasks: { job: { ...codes, each: { code: [1, 2] }, expect: { exit } } } });
    const f = flow(job([1]));
    await f.exits(1, RUN);
    f.edit(job([2]));
    await f.exits(1, RUN);
    expect(await f.results()).toEqual({ "job/1": "failed: check", "job/2": "succeeded: success" });
    expect(f.marks()).toEqual(["job/1", "job/2"]);
  });

  test.for([
    [{ expect: { skip: 0 } }, "skip: the exit code 0 is a success already"],
    [{ expect: { exit: "0,1" } }, '"0,1" is no exit code'],
    [{ metrics: { n: { match: "(.)", take: "avg" } } }, '"avg" is not known'],
    [
      { metrics: { n: { match: "${nmae} (.)" } }, each: { name: "a" } },
      'neither a parameter nor a var; did you mean "name"?',
    ],
    [{ host: "a,b" }, '"a,b" is not the name of one node'],
    [{ host: "a", nodes: 2 }, "it names one node, and nodes is 2"],
  ])("%j is refused", async ([keys, message], { flow, expect }) => {
    expect((await flow({ tasks: { job: { run: "true", ...keys } } }).exits(2, RUN)).stderr).toContain(message);
  });
});

test("on this machine there is one node, and no other host", async ({ flow, expect }) => {
  const here = { each: { node: { nodes: "*" } }, host: "${node}", run: 'test "$node" = "$(uname -n)"' };
  const f = flow({ tasks: { here, there: { host: "elsewhere", run: "true" } } });
  expect((await f.exits(1, RUN)).stdout).toContain("its host is elsewhere, and this machine is");
  expect(Object.values(await f.results())).toEqual(["succeeded: success", "failed: rejected"]);
});

test("an exit code that was a success, and now skips, skips", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "exit 3", expect: { exit: [0, 3] } } } });
  await f.exits(0, "run flow.yaml");
  f.edit({ tasks: { a: { run: "exit 3", expect: { skip: 3 } } } });
  await f.exits(0, "run flow.yaml --changed rerun");
  expect((await f.status()).counts).toMatchObject({ skipped: 1, failed: 0 });
});
