import { chmodSync, statSync } from "node:fs";
import { describe } from "vitest";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml -j 4";

describe.concurrent("drover run", () => {
  test("pairs instances on shared parameters, and gathers the rest", async ({ flow, expect }) => {
    const f = flow(`
tasks:
  make: {each: {n: 1..2}, run: 'if [ $n = 2 ]; then await go; fi; echo $n >made.$n'}
  use: {after: make, each: {n: 1..2, by: [10, 100]}, run: 'echo $(($(cat made.$n) * by)) >used.$n.$by; mark'}
  total: {after: use, run: "cat used.* | sort -n >total"}
`);
    const run = f.start(RUN);
    await f.untilMarks(2);
    expect(f.marks()).toEqual(["use/1/10", "use/1/100"]);
    f.open("go");
    expect(await run.done).toMatchObject({ code: 0, stderr: "" });
    expect(run.stdout).toMatch(/flow succeeded after .*: 7 succeeded\n$/);
    expect(f.lines("total")).toEqual(["10", "20", "100", "200"]);
  });

  test("follows :start, :finish, & and |", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        server: { run: "await end" },
        client: { after: "server:start", run: "mark" },
        either: { after: "(client & server) | client", run: "mark" },
        both: { after: ["client", "server:finish"], run: "mark" },
      },
    });
    const run = f.start(RUN);
    await f.untilMarks(2);
    expect(f.marks()).toEqual(["client", "either"]);
    f.open("end");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["both", "client", "either"]);
  });

  test.for([
    ["a failure that nothing handles", 1, { other: { run: "mark" } }, ["other"]],
    ["a failure with a :fail branch", 0, { alert: { after: "bad:fail", run: "mark" } }, ["alert"]],
    ["a failure with only a :finish branch", 1, { tidy: { after: "bad:finish", run: "mark" } }, ["tidy"]],
    [
      "a handled failure that holds a final task back",
      1,
      { alert: { after: "bad:fail", run: "mark" }, stack: { after: "bad", run: "mark" } },
      ["alert"],
    ],
    [
      "a failure with a way around it",
      0,
      { fix: { after: "bad:fail", run: "mark" }, stack: { after: "bad | fix", run: "mark" } },
      ["fix", "stack"],
    ],
    ["a :fail branch that is not needed", 0, { bad: { run: "true" }, alert: { after: "bad:fail", run: "mark" } }, []],
  ])("%s exits %i", async ([, code, tasks, marks], { flow, expect }) => {
    const f = flow({ tasks: { bad: { run: "false" }, ...tasks } });
    await f.exits(code, RUN);
    expect(f.marks()).toEqual(marks);
  });

  test("the summary shows each cause once, with the end of the output if there is any", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        loud: { each: { i: "1..3" }, run: "seq 100 >&2; printf 'bad \\033[2J mesh\\n' >&2; exit 7" },
        chatty: { run: "echo no convergence; exit 1" },
        mute: { run: "exit 2" },
      },
    });
    const { stdout } = await f.exits(1, RUN);
    expect(stdout).toContain("loud/1: exited with code 7; likewise loud/2, loud/3\n  stderr | 92\n");
    expect(stdout).toContain("  stderr | bad \\x1b[2J mesh\n  more: drover logs loud/1 --stderr\n");
    expect(stdout).toContain("chatty: exited with code 1\n  stdout | no convergence\n  more: drover logs chatty\n");
    expect(stdout).toContain("mute: exited with code 2\n\n");
    expect(stdout).not.toContain("\x1b");
  });

  test("-j sets how many cores are in use at once", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { each: { i: "1..5" }, cores: 2, run: "mark; await go" } } });
    const run = f.start("run flow.yaml -j 6");
    const { counts } = await f.untilStatus(({ counts }) => counts.running >= 3);
    expect(counts.running).toBe(3);
    await f.untilMarks(3);
    expect(f.marks()).toHaveLength(3);
    f.open("go");
    expect((await run.done).code).toBe(0);
  });

  test("--fail-fast ends the other work at the first failure", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        long: { run: "mark $$; await never" },
        bad: { after: "long:start", run: "await fail; false" },
        later: { after: "long", run: "mark" },
      },
    });
    const run = f.start(`${RUN} --fail-fast`);
    await f.untilMarks(1);
    f.open("fail");
    expect((await run.done).code).toBe(1);
    expect(await f.results()).toEqual({ long: "cancelled: cancelled", bad: "failed: exit", later: "cancelled" });
    expect(f.living()).toEqual([false]);
  });

  test("--detach returns at once, a second run exits 5, and wait gives the run's code", async ({ flow, expect }) => {
    const f = flow({ vars: { code: 0 }, tasks: { job: { run: "mark; await go; exit $code" } } });
    const { stdout } = await f.exits(0, `${RUN} --detach --set code=9`);
    const [pid] = f.controllers();
    expect(stdout).toContain(`process ${pid}`);
    for (const flags of ["", " --detach", " --fresh"])
      expect((await f.exits(5, RUN + flags)).stderr).toContain(`process ${pid} on`);
    const wait = f.start("wait");
    f.open("go");
    expect((await wait.done).code).toBe(1);
    expect(wait.stdout).toContain("job: exited with code 9");
    expect(JSON.parse((await f.exits(1, "wait --json")).stdout).state).toBe("failed");
    expect(f.marks()).toEqual(["job"]);
  });

  test("of several runs that are typed at once, one does the work", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "mark; await go" } } });
    const runs = [1, 2, 3, 4].map(() => f.start(RUN));
    await expect.poll(() => runs.filter(({ code }) => code !== null).length, { timeout: 80_000 }).toBe(3);
    f.open("go");
    expect((await Promise.all(runs.map(({ done }) => done))).map(({ code }) => code).sort()).toEqual([0, 5, 5, 5]);
    expect(f.marks()).toEqual(["job"]);
  });

  test("--set, --site and the first environment are remembered", async ({ flow, expect }) => {
    const f = flow({ vars: { size: 1 }, tasks: { job: { run: 'mark "$size $WHERE $SECRET"; [ -e fixed ]' } } });
    f.write(`${f.home}/.config/drover/sites.yaml`, "other: {scheduler: local, env: {WHERE: other}}\n");
    await f.exits(1, ["run", "flow.yaml", "--set", "size=007 a=b", "--site", "other"], { env: { SECRET: "first" } });
    f.write("fixed", "");
    await f.exits(0, "run flow.yaml", { env: { SECRET: "second" } });
    expect(f.marks()).toEqual(Array(2).fill("007 a=b other first"));
  });

  test("the run folder is private, whatever the umask and however it was made", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "touch result" } } });
    await f.spawn(["mkdir", "-m", "777", "given"]).done;
    await f.exits(0, RUN);
    await f.exits(0, `${RUN} --dir given`);
    for (const dir of [f.runDir, f.path("given")]) {
      expect(statSync(dir).mode & 0o777).toBe(0o700);
      expect(statSync(`${dir}/environment.json`).mode & 0o777).toBe(0o600);
    }
    expect(statSync(f.path("result")).mode & 0o777).toBe(0o666 & ~process.umask());
    chmodSync(f.runDir, 0o750);
    await f.exits(0, RUN);
    expect(statSync(f.runDir).mode & 0o777, "an owner may share it").toBe(0o750);
  });

  test("a JSON workflow runs, and commands find its run from anywhere", async ({ flow, expect }) => {
    const f = flow(null);
    for (const name of ["one", "two"]) f.write(`${name}.json`, JSON.stringify({ tasks: { job: { run: "pwd" } } }));
    f.write("below/file", "");
    await f.exits(0, "run ../one.json", { cwd: "below" });
    expect((await f.exits(0, "logs job", { cwd: "below" })).stdout).toBe(`${f.dir}\n`);
    await f.exits(0, "run two.json");
    expect((await f.exits(2, "status")).stderr).toContain("--dir .drover/one\n  --dir .drover/two");
    expect((await f.exits(0, ["status", "--dir", f.path(".drover/two")], { cwd: "/" })).stdout).toMatch(
      /^two succeeded/,
    );
  });

  test("a thousand tasks need no more files than one", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { each: { i: "1..1000" }, run: '/bin/echo "$i"' } } });
    await f.exits(0, "run flow.yaml -j 2");
    expect((await f.spawn(["find", f.runDir]).done).stdout.split("\n").length).toBeLessThan(30);
    expect((await f.exits(0, "logs job/777")).stdout).toBe("777\n");
  });
});
