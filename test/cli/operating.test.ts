import { statSync } from "node:fs";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";

const order = (f) => f.lines(`${f.root}/marks`);
const forecast = (last) => ({
  cycles: { from: 1 },
  runahead: { cycle: 2 },
  graph: { P1: "model[-P1] => model => post" },
  families: { all: null },
  defaults: { family: "all" },
  tasks: { model: { run: `[ $cycle != 1 ] || await go; mark; [ $cycle != ${last} ]` }, post: { run: "mark" } },
});

test.concurrent("cycles to come can be held, marked, triggered and asked about", async ({ flow, expect }) => {
  const f = flow(forecast(40));
  const run = f.start("run flow.yaml -j 2");
  await f.untilStatus(({ counts }) => counts.running === 1);
  expect((await f.exits(0, "hold post/30")).stdout).toContain("Holding 1 task");
  expect((await f.exits(0, ["mark", "all[cycle=20]", "succeeded", "--in-turn"])).stdout).toContain(
    "2 tasks will count",
  );
  await f.exits(0, "mark post/21 succeeded");
  await f.exits(0, "mark post/22 succeeded");
  expect((await f.exits(0, "why post/30")).stdout).toContain(
    "still to come: the run is at cycle 1, and runahead allows 2 at once; it will be held",
  );
  expect((await f.exits(0, "why model/20")).stdout).toContain("it will then count as succeeded");
  expect((await f.exits(0, "logs post/900")).stderr).toContain("has not started: it is still to come");
  expect((await f.exits(0, "rerun post/900")).stdout).toContain("have not run");
  expect((await f.exits(2, "cancel post/900")).stderr).toContain("still to come; hold it");
  expect((await f.exits(2, "trigger post/900000")).stderr).toContain("name a nearer one");
  await f.exits(0, "wait post/21 --timeout 0s");
  await f.exits(3, "wait post/20 --timeout 0s");
  expect((await f.status()).tasks).toHaveLength(4);

  await f.exits(0, "trigger post/10");
  await f.untilMarks(1);
  expect((await f.exits(0, "rerun post/22")).stdout).toContain("1 task will run again");
  f.open("go");
  await f.untilStatus(({ tasks }) =>
    tasks.some(({ id, reason }) => id === "post/30" && reason.includes("has been held")),
  );
  await f.exits(0, "release");
  expect((await run.done).code).toBe(1);
  const ran = order(f);
  expect([ran[0], ...["model/20", "post/20", "post/21", "post/22"].filter((id) => ran.includes(id))]).toEqual([
    "post/10",
    "post/22",
  ]);
  expect(ran.indexOf("model/21")).toBeGreaterThan(ran.indexOf("model/19"));
});

test.concurrent("a mark out of turn lets later cycles go, with a warning, and one in turn does not", async ({
  flow,
  expect,
}) => {
  const chain = (name) => ({ each: { n: "1..5" }, after: `${name}[-1]`, run: "[ $n != 1 ] || await go; mark" });
  const f = flow({ sites: { local: { node: { cores: 3 } } }, tasks: { a: chain("a"), b: chain("b") } });
  const run = f.start("run flow.yaml");
  await f.untilStatus(({ counts }) => counts.running === 2);
  expect((await f.exits(0, "mark b/4 succeeded --in-turn")).stderr).toBe("");
  expect((await f.exits(0, "mark a/4 succeeded")).stderr).toMatch(/a\/4 had not had its turn.*--in-turn/);
  await f.exits(2, "mark a/3 failed --in-turn");
  await f.untilMarks(1);
  expect(f.marks()).toEqual(["a/5"]);
  f.open("go");
  expect((await run.done).code).toBe(0);
  expect(order(f).filter((id) => id.startsWith("b"))).toEqual(["b/1", "b/2", "b/3", "b/5"]);
  expect(await f.task("b/4")).toMatchObject({ state: "succeeded", attempts: [], stale: null });
});

test.concurrent("under --stay a failure fires stalled once, and the run goes on when it is mended", async ({
  flow,
  expect,
}) => {
  const f = flow({
    hooks: { stalled: "cat >>stalls" },
    tasks: { a: { run: "test -e mended" }, b: { after: "a", run: "mark" } },
  });
  await f.exits(0, "run flow.yaml --stay --detach");
  const { state, troubles } = await f.untilStatus(({ troubles }) => troubles.length > 0);
  expect([state, troubles[0].message]).toEqual(["running", expect.stringContaining("stalled: a failed")]);
  await f.exits(0, "stop");
  await f.exits(0, "run flow.yaml --stay --detach");
  f.write("mended", "");
  await f.exits(0, "retry");
  await f.exits(0, "wait");
  await until(() => f.read("stalls"));
  expect([JSON.parse(f.read("stalls")).reason, f.marks()]).toEqual(["a failed, and nothing else can run", ["b"]]);
});

test.concurrent("clean --older-than frees the old logs of a live run, and keeps the results", async ({
  flow,
  expect,
}) => {
  const f = flow({
    tasks: {
      old: { run: "seq 300000; echo rate 5", metrics: { rate: { match: "rate (.)" } } },
      live: { after: "old", run: "echo live; mark; await go" },
    },
  });
  const run = f.start("run flow.yaml");
  await f.untilStatus(({ counts }) => counts.succeeded === 1 && counts.running === 1);
  const agent = `${f.runDir}/agents/${f.list(`${f.runDir}/agents`)[0]}`;
  const bytes = () => f.list(agent).reduce((sum, name) => sum + 512 * statSync(`${agent}/${name}`).blocks, 0);
  expect((await f.exits(0, "clean --older-than 30d")).stdout).toContain("nothing has been removed");
  expect((await f.exits(0, "clean --older-than 0s --dry-run")).stdout).toContain("would remove the logs of 1 attempt");
  expect(bytes()).toBeGreaterThan(1e6);
  await f.exits(0, "clean --older-than 0s");
  expect(bytes()).toBeLessThan(2e5);
  expect(await f.exits(0, "logs old")).toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("removed by `drover clean"),
  });
  f.open("go");
  expect((await run.done).code).toBe(0);
  expect((await f.exits(0, "logs live")).stdout).toBe("live\n");
  await f.exits(0, "clean --older-than 0s");
  expect(f.list(`${f.runDir}/agents`)).toEqual([]);
  expect((await f.task("old")).attempts[0].metrics[0].value).toBe(5);
  expect((await f.exits(0, "run flow.yaml")).stdout).toContain("Nothing ran");
  await f.exits(0, "report");
});

test.concurrent.for([
  ["local", /has no scheduler; name a site that has one, or use --detach/],
  ["far", /cannot see the run's folder/],
  ["pool", /no job can wait for the end of another/],
  ["nope", /--as-job: there is no site "nope"/],
])("--as-job %s is refused, and no run is made", async ([site, message], { flow, expect }) => {
  const f = flow({
    sites: { far: { scheduler: "slurm", ssh: "far.invalid" }, pool: { scheduler: "condor" } },
    tasks: { a: { run: "true" } },
  });
  expect((await f.exits(2, `run flow.yaml --as-job ${site}`)).stderr).toMatch(message);
  expect(f.exists(".drover")).toBe(false);
});
