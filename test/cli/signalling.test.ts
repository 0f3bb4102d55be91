import { EMITS_CHUNK_BYTES, emissionsIn } from "../../src/model/emits.ts";
import { DROVER, test } from "../support/flow.ts";
import { SIGNALLING } from "../support/signalling.ts";

const sites = { local: { node: { cores: 2 } } };
const order = (f) => f.lines(`${f.root}/marks`);

test.concurrent.for(Object.entries(SIGNALLING))("%s", ([, check], { flow, expect }) =>
  check((tasks) => flow({ sites, tasks }), expect),
);

test.concurrent("names stay through the task's own retries, and go with a rerun", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      a: {
        emits: "x",
        retries: 1,
        run: 'echo typo >>"$DROVER_EMIT"; first time || exit 0; echo x >>"$DROVER_EMIT"; exit 1',
      },
      b: { after: "a:x", run: "mark" },
    },
  });
  await f.exits(0, "run flow.yaml");
  expect(await f.task("a")).toMatchObject({ state: "succeeded", emitted: ["x"] });
  expect((await f.exits(0, "why a")).stdout).toContain("passed over what is not under emits: typo");
  await f.exits(0, "rerun a");
  await f.exits(0, "run flow.yaml");
  expect([(await f.task("a")).emitted, (await f.task("b")).state, f.marks()]).toEqual([[], "skipped", ["b"]]);
  expect(f.list(`${f.runDir}/emits`)).toEqual([]);
});

test("values are bounded, and a line may come in pieces", ({ expect }) => {
  const bytes = Buffer.from(`a=1\r\nb=${"é".repeat(400_000)}\n c \na=2\nd=par`);
  const lines = new Map();
  let read = { offset: 0, isInLine: false, more: true, lines: [] };
  while (read.more) {
    read = emissionsIn(bytes.subarray(read.offset, read.offset + EMITS_CHUNK_BYTES), read, false);
    for (const [name, value] of read.lines) lines.set(name, value);
  }
  expect(Object.fromEntries(lines)).toEqual({ a: "2", b: "é".repeat(1000), c: null });
  expect(emissionsIn(bytes.subarray(read.offset), read, true).lines).toEqual([["d", "par"]]);
});

test.concurrent("a service that ends by itself has failed, and a retry of its client starts it again", async ({
  flow,
  expect,
}) => {
  const f = flow({
    sites,
    tasks: {
      db: { service: true, run: "mark; first time || exec sleep 600; await client" },
      load: { after: "db:start", run: "mark; first load || exit 0; await dead; exit 1" },
    },
  });
  const run = f.start("run flow.yaml");
  await f.untilMarks(2);
  f.open("client");
  await f.untilStatus(({ counts }) => counts.failed === 1);
  f.open("dead");
  expect((await run.done).stdout).toContain("exited with code 0 before its clients had ended");
  await f.exits(0, "retry load");
  await f.exits(0, "run flow.yaml");
  expect(await f.results()).toEqual({ db: "succeeded: exit, success", load: "succeeded: exit, success" });
});

test.concurrent("services do not fill the machine ahead of their clients", async ({ flow, expect }) => {
  const each = { n: "1..4" };
  const f = flow({
    sites,
    tasks: { db: { each, service: true, run: "sleep 600" }, use: { each, after: "db:start", run: "mark" } },
  });
  await f.exits(0, "run flow.yaml");
  expect(f.marks()).toHaveLength(4);
});

test.concurrent("a service lasts through a loop, may need another, and is not started for nothing", async ({
  flow,
  expect,
}) => {
  const service = { service: true, emits: "up", run: 'mark; echo up >>"$DROVER_EMIT"; sleep 600' };
  const f = flow({
    sites: { local: { node: { cores: 3 } } },
    tasks: {
      disk: service,
      db: { ...service, after: "disk:up" },
      step: { after: "db:up", run: "mark" },
      spare: service,
      mend: { after: "step:fail & spare:up", run: "mark" },
    },
    repeat: { tasks: ["step"], until: "[ $iter = 2 ]" },
  });
  await f.exits(0, "run flow.yaml");
  expect(order(f)).toEqual(["disk", "db", "step/0", "step/1", "step/2"]);
  expect((await f.task("spare")).reason).toBe("no client needed it");
});

test.concurrent("wait_for fails at its timeout, a call at its deadline, and few run at once", async ({
  flow,
  expect,
}) => {
  const crowd = "mkdir -p in; touch in/$n; ls in | wc -l >>counts; sleep 0.3; rm in/$n";
  const f = flow({
    sites: { local: { command_timeout: "3s" } },
    tasks: {
      never: { wait_for: { run: "echo not yet; false", every: "1s", timeout: "2s" }, run: "mark" },
      hangs: { wait_for: { run: "sleep 600", timeout: "1s" }, run: "mark" },
      many: { each: { n: "1..30" }, wait_for: { run: crowd, every: "1s" }, run: "true" },
    },
  });
  await f.exits(1, "run flow.yaml");
  expect((await f.task("never")).reason).toBe(
    "ran out of time (2s of wait_for, which last exited with code 1: not yet)",
  );
  expect((await f.task("hangs")).reason).toContain("which last ran past 3s");
  expect((await f.status()).counts.succeeded).toBe(30);
  expect(Math.max(...f.lines("counts").map(Number))).toBeLessThanOrEqual(8);
});

test.concurrent("drover wait joins two runs", async ({ flow, expect }) => {
  const f = flow({
    sites,
    tasks: { a: { run: "await go" }, bad: { run: "false" }, after: { after: "bad", run: "true" } },
  });
  const join = `${DROVER.join(" ")} wait a --dir .drover/flow --timeout 0s`;
  f.write("second.yaml", JSON.stringify({ tasks: { b: { wait_for: { run: join, every: "1s" }, run: "mark" } } }));
  const first = f.start("run flow.yaml");
  await f.untilStatus(({ counts }) => counts.failed === 1);
  expect((await f.exits(3, "wait a --timeout 1s")).stdout).toContain("The time has passed. a:");
  expect((await f.exits(1, "wait a after")).stdout).toContain("They cannot succeed. after: bad failed");
  await f.exits(3, "wait --timeout 0s");
  await f.exits(2, "wait nope");
  const second = f.start("run second.yaml");
  f.open("go");
  expect([(await second.done).code, (await first.done).code, f.marks()]).toEqual([0, 1, ["b"]]);
});

test.concurrent.for([
  ["a: {run: x, emits: warm}, b: {run: x, after: 'a:wram'}", /"wram" in "a:wram".*did you mean "warm"/],
  ["a: {run: x, emits: fail}", /every task has a :fail/],
  ["a: {run: x, service: true}, b: {run: x, after: a}", /a is a service.*wait for a:start/],
  ["a: {run: x, service: true}", /no task waits for the service a/],
  ["a: {run: x, service: true}, b: {run: x, after: 'a:start', cores: 2}", /leaves no room on local for its client b/],
  ["a: {run: x, service: true, each: {n: 1..2}}, b: {run: x, after: 'a:start'}", /leaves no room on local/],
  ["a: {run: x, wait_for: {every: 1m}}", /wait_for: it has no "run"/],
])("%s is refused", async ([tasks, message], { flow, expect }) => {
  expect((await flow(`tasks: {${tasks}}`).exits(2, "plan flow.yaml -j 2")).stderr).toMatch(message);
});

const db = { service: true, emits: "up", run: 'mark; echo up >>"$DROVER_EMIT"; await never' };

test.concurrent("a trigger leaves a service's success as it is", async ({ flow, expect }) => {
  const f = flow({ sites, tasks: { db, client: { after: "db:up", run: "mark" } } });
  await f.exits(0, "run flow.yaml");
  expect((await f.exits(2, "trigger db")).stderr).toContain("db is a service");
  await f.exits(0, "trigger client");
  await f.exits(0, "run flow.yaml");
  expect([order(f), await f.task("db")]).toMatchObject([["db", "client", "client"], { state: "succeeded" }]);
});

test.concurrent.for([
  [{ after: "db:finish" }, "db ends only after store, which waits for that end"],
  [{ after: "load", cores: 2 }, "no room on local for between, which its client store waits for"],
  [{ cores: 2 }, "no room on local for between"],
])("a service that would keep its own client waiting is refused: %j", async ([between, fault], { flow, expect }) => {
  const tasks = { db, load: { after: "db:up" }, between, store: { after: "db:up & between" } };
  const f = flow({ sites, defaults: { run: "mark" }, tasks });
  expect((await f.exits(2, "plan flow.yaml")).stderr).toContain(fault);
  // Before all of the clients it needs no room beside the service.
  f.edit({
    sites,
    defaults: { run: "mark" },
    tasks: { ...tasks, between: { cores: 2 }, load: { after: "db:up & between" } },
  });
  await f.exits(0, "run flow.yaml");
});

test.concurrent("wait and why agree about cycles to come", async ({ flow, expect }) => {
  const f = flow({
    cycles: { from: 1 },
    runahead: { cycle: 2 },
    graph: { P2: "a" },
    tasks: { a: { run: "mark; await never" } },
  });
  await f.exits(0, "run flow.yaml --detach");
  await f.exits(0, "mark a/21 succeeded");
  await f.exits(0, "wait a/21 --timeout 0s");
  expect((await f.exits(2, "why a/102")).stderr).toContain("with cycle 1, 3, 5, …");
  await f.exits(0, "cancel");
  expect((await f.exits(1, "wait a/41")).output).toContain("the run has ended before it came, as cancelled");
});

test("a task that cannot fit beside a service does not keep its clients waiting", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      db,
      wide: { after: "cue", cores: 2, run: "mark" },
      cue: { wait_for: { run: "test -e served", every: "1s" }, run: "true" },
      first: { after: "db:up", run: "touch served" },
      second: { after: "db:up & cue", wait_for: { run: "sleep 1" }, run: "mark" },
    },
  });
  await f.exits(0, "run flow.yaml -j 2");
  expect(f.lines(`${f.root}/marks`)).toEqual(["db", "second", "wide"]);
});

test.for([
  [2, 4],
  [1, 3],
])("chains of services take turns, with %i of %i cores for the first", async ([cores, slots], { flow, expect }) => {
  const f = flow({
    defaults: { each: { i: "1..2" } },
    tasks: { db: { ...db, cores }, api: { ...db, after: "db:up" }, client: { after: "api:up", run: "mark" } },
  });
  await f.exits(0, `run flow.yaml -j ${slots}`);
  expect(f.lines(`${f.root}/marks`)).toEqual(["db/1", "api/1", "client/1", "db/2", "api/2", "client/2"]);
});
