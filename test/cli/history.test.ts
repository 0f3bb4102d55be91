import { describe } from "vitest";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";

const speed = { match: "(.+)", unit: "GB/s", reference: "history", lower: "-10%" };
const workflow = {
  families: { nightly: null },
  tasks: { bench: { family: "nightly", run: "cat speed", metrics: { speed } } },
};
const historyOf = async (flow, args = "") =>
  JSON.parse((await flow.exits(0, `results --history --json ${args}`.trim())).stdout);
const metricOf = async (flow) => (await flow.task("bench")).attempts.at(-1).metrics[0];

async function night(flow, value, code = 0, args = "run --fresh flow.yaml") {
  flow.write("speed", `${value}\n`);
  return flow.exits(code, args);
}

describe.concurrent("history", () => {
  test("a reference is the median of the last ten passes, which no failure moves", async ({ flow, expect }) => {
    const f = flow(workflow);
    for (const value of [100, 10, 104]) {
      expect((await night(f, value)).stdout).toContain("recorded; a reference takes 3 earlier passes");
      expect(await metricOf(f)).toMatchObject({ reference: null, passed: true, checked: false });
    }
    for (const value of [50, 50, 50]) await night(f, value, 1);
    expect(await metricOf(f)).toMatchObject({ reference: 100, lower: 90, passed: false, checked: true });
    for (const value of [200, 200, 200, 200, 200, 200, 200, 200, 200]) await night(f, value);
    expect((await metricOf(f)).history).toEqual([10, 104, 200, 200, 200, 200, 200, 200, 200, 200]);
  });

  test("reruns of one run count, and a result is not judged again against itself", async ({ flow, expect }) => {
    const f = flow(workflow);
    for (const value of [100, 101, 102, 95]) {
      await night(f, value, 0, "run flow.yaml");
      if (value !== 95) await f.exits(0, "rerun bench");
    }
    f.edit({ tasks: { bench: { run: "cat speed", metrics: { speed: { ...speed, lower: "-1%" } } } } });
    await f.exits(1, "run flow.yaml");
    expect(await metricOf(f)).toMatchObject({ reference: 101, history: [100, 101, 102], passed: false });
    expect((await historyOf(f)).map(({ state }) => state)).toEqual(["succeeded", "succeeded", "succeeded", "failed"]);
  });

  test("another site or unit has a history of its own", async ({ flow, expect }) => {
    const f = flow({ ...workflow, sites: { other: { scheduler: "local" } } });
    for (const value of [100, 100, 100]) await night(f, value);
    await night(f, 1, 0, "run --fresh flow.yaml --site other");
    f.edit({ tasks: { bench: { run: "cat speed", metrics: { speed: { ...speed, unit: "TB/s" } } } } });
    await night(f, 0.1);
    expect((await metricOf(f)).history).toEqual([]);
  });

  test("it outlives clean, and a damaged file costs only its own rows", async ({ flow, expect }) => {
    const f = flow(workflow);
    for (const value of [1, 2, 3]) await night(f, value);
    await f.exits(0, "clean");
    expect(f.list(".drover")).toEqual([".history"]);
    expect((await historyOf(f, "nightly --sort -speed")).map(({ metrics }) => metrics.speed)).toEqual([3, 2, 1]);
    expect((await f.exits(0, "results --history")).stdout).toMatch(/\nbench +speed +3 +▁▅█ +3 GB\/s\n/);
    expect((await f.exits(2, "results --history nosuch")).stderr).toContain('no result matches "nosuch"');
    f.write(`.drover/.history/flow/${f.list(".drover/.history/flow")[0]}`, "torn");
    const { stdout, stderr } = await f.exits(0, "results --history --json");
    expect([JSON.parse(stdout).length, stderr]).toEqual([2, expect.stringContaining("restore it, or remove it")]);
    await night(f, 4);
    expect((await metricOf(f)).history).toEqual([2, 3]);
  });

  test("runs that end at once each leave their rows", async ({ flow, expect }) => {
    const f = flow({ tasks: { bench: { run: "mark; await go" } } });
    const runs = ["a", "b", "c"].map((name) => f.start(`run flow.yaml --dir .drover/${name}`));
    await f.untilMarks(3);
    f.open("go");
    await Promise.all(runs.map(({ done }) => done));
    expect(new Set((await historyOf(f, "--dir .drover/a")).map(({ run }) => run)).size).toBe(3);
  });

  test("--fresh keeps the rows of a run whose controller was killed", async ({ flow, expect }) => {
    const f = flow({
      tasks: { first: { run: "true" }, later: { after: "first", run: "true", wait_for: "test -e go" } },
    });
    const run = f.start("run flow.yaml");
    await f.untilStatus(({ counts }) => counts.succeeded === 1);
    await run.kill();
    await until(() => f.controllers().length === 0);
    f.write("go", "");
    await f.exits(0, "run --fresh flow.yaml");
    expect((await historyOf(f)).map(({ id }) => id)).toEqual(["first", "first", "later"]);
  });

  test("a history that cannot be written does not fail the run", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "true" } } });
    f.write(".drover/.history", "");
    expect((await f.exits(0, "run flow.yaml")).stderr).toContain("the results could not be added to the history");
  });
});

test("the history keeps the rows of instances that have left the workflow", async ({ flow, expect }) => {
  const over = (n) => ({ tasks: { b: { each: { n }, run: "true" } } });
  const f = flow(over([1, 2]));
  const ids = async () => JSON.parse((await f.exits(0, "results --history --json")).stdout).map(({ id }) => id);
  await f.exits(0, "run flow.yaml");
  f.edit(over([2, 3]));
  await f.exits(0, "run flow.yaml");
  expect(await ids()).toEqual(["b/1", "b/2", "b/3"]);
  f.edit(over([1, 3]));
  await f.exits(0, "run flow.yaml");
  await f.exits(0, "clean");
  expect(new Set(await ids())).toEqual(new Set(["b/1", "b/2", "b/3"]));
});
