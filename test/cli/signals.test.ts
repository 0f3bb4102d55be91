import { stripVTControlCharacters } from "node:util";
import { describe } from "vitest";
import { quote } from "../../src/model/text.ts";
import { DROVER, test } from "../support/flow.ts";
import { isAlive, until } from "../support/processes.ts";

const WORKFLOW = { tasks: { job: { run: "mark $$; await go" } } };
const QUESTION = "[c]ancel the jobs, or [l]eave them running?";

/** Runs drover at a real pseudo-terminal, which `script` provides. */
function atTerminal(flow, args) {
  const line = `stty cols 60; exec ${DROVER.map(quote).join(" ")} ${args}`;
  const run = flow.spawn(["script", "-qefc", line, "/dev/null"], { env: { TERM: "xterm", SHELL: "/bin/sh" } });
  const screen = () => stripVTControlCharacters(run.stdout);
  return Object.assign(run, {
    screen,
    press: (keys) => run.child.stdin.write(keys),
    shows: (text, times = 1) => until(() => screen().split(text).length > times),
  });
}

describe.concurrent("signals", () => {
  test.for([
    ["SIGINT", "", "cancelled"],
    ["SIGTERM", "", "stopped"],
    ["SIGHUP", "", "stopped"],
    ["SIGTERM", " --cancel-on-exit", "cancelled"],
    ["SIGHUP", " --cancel-on-exit", "cancelled"],
  ])("%s to run%s leaves the run %s", async ([signal, flag, state], { flow, expect }) => {
    const f = flow(WORKFLOW);
    const run = f.start(`run flow.yaml${flag}`);
    await f.untilMarks(1);
    expect((await run.kill(signal)).code).toBe(3);
    expect(f.living()[0]).toBe(state === "stopped");
    expect((await f.status()).state).toBe(state);
  });

  test.for([
    ["c", "cancelled"],
    ["\x03", "cancelled"],
    ["l", "stopped"],
  ])("Ctrl-C at a terminal asks, and %j leaves the run %s", async ([key, state], { flow, expect }) => {
    const f = flow(WORKFLOW);
    const run = atTerminal(f, "run flow.yaml");
    await f.untilMarks(1);
    run.press("\x03");
    await run.shows(QUESTION);
    expect(f.living()[0]).toBe(true);
    run.press(key);
    expect((await run.done).code).toBe(3);
    expect(f.living()[0]).toBe(state === "stopped");
    expect((await f.status()).state).toBe(state);
  });

  test("Enter at the question goes on with the run", async ({ flow, expect }) => {
    const f = flow(WORKFLOW);
    const run = atTerminal(f, "run flow.yaml");
    await f.untilMarks(1);
    run.press("\x03");
    await run.shows(QUESTION);
    run.press("\r");
    await until(() => run.screen().split(QUESTION)[1].includes("1 running"));
    f.open("go");
    expect((await run.done).code).toBe(0);
  });

  test("a terminal that goes away stops the controller and spares the tasks", async ({ flow, expect }) => {
    const f = flow(WORKFLOW);
    const run = atTerminal(f, "run flow.yaml");
    await run.shows("1 running");
    await run.kill();
    await until(() => f.controllers().length === 0);
    expect((await f.events()).at(-1).type).toBe("stopped");
    f.open("go");
    await f.exits(0, "run flow.yaml");
    expect(f.marks()).toHaveLength(1);
  });
});

describe.concurrent("a terminal that closes", () => {
  /** Types a line into an interactive bash, which passes a hang-up on to its jobs, and closes the terminal under it. */
  async function hangUp(flow, line, isUnderWay = () => flow.marks().length > 0) {
    flow.write(`${flow.root}/bin/drover`, `#!/bin/sh\nexec ${DROVER.map(quote).join(" ")} "$@"\n`, 0o755);
    const terminal = flow.spawn(["script", "-qec", "exec bash --norc -i", "/dev/null"], { env: { SHELL: "/bin/sh" } });
    terminal.child.stdin.write(`echo $$ >shell; ${line}\n`);
    await until(isUnderWay);
    await terminal.kill();
    await until(() => !isAlive(flow.read("shell").trim()));
  }

  test.for([
    "nohup drover run flow.yaml &",
    "nohup drover run flow.yaml >log 2>&1 &",
    "nohup drover run flow.yaml </dev/null",
    "nohup drover run flow.yaml --cancel-on-exit &",
    "nohup drover run flow.yaml | tee log",
  ])("does not end `%s`", async (line, { flow, expect }) => {
    const f = flow({ tasks: { ...WORKFLOW.tasks, next: { after: "job", run: "true" } } });
    await hangUp(f, line);
    f.open("go");
    await until(() => f.controllers().length === 0);
    expect(await f.results()).toEqual({ job: "succeeded: success", next: "succeeded: success" });
  });

  test.for([
    ["drover run flow.yaml &", "stopped"],
    ["drover run flow.yaml | tee log", "stopped"],
    ["drover run flow.yaml 2>&1 | tee log", "stopped"],
    ["drover run flow.yaml --cancel-on-exit >log 2>&1 &", "cancelled"],
  ])("leaves `%s` %s", async ([line, state], { flow, expect }) => {
    const f = flow(WORKFLOW);
    await hangUp(f, line);
    await until(() => f.controllers().length === 0);
    expect((await f.status()).state).toBe(state);
    expect(f.living()[0]).toBe(state === "stopped");
  });

  test("does not end another command under nohup", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "echo begun; await go; echo ended" } } });
    await f.exits(0, "run flow.yaml --detach");
    await f.untilStatus(({ counts }) => counts.running === 1);
    await hangUp(f, "nohup drover logs job -f & echo $! >follower", () => f.read("nohup.out").includes("begun"));
    f.open("go");
    await until(() => !isAlive(f.read("follower").trim()));
    expect(f.read("nohup.out")).toContain("ended");
  });

  test("does not end the dashboard under nohup", async ({ flow, expect }) => {
    const f = flow(null);
    await hangUp(f, "nohup drover ui --json >address & echo $! >ui", () => f.read("address").endsWith("}\n"));
    try {
      expect((await fetch(JSON.parse(f.read("address")).url)).status).toBe(200);
    } finally {
      process.kill(Number(f.read("ui")));
    }
  });
});

describe.concurrent("progress", () => {
  const tasks = {
    quick: { each: { i: "1..3" }, run: "true" },
    flaky: { run: "false", retries: { count: 1, delay: "1h" } },
    long: { run: "await go" },
    later: { after: "long", each: { i: "1..995" }, run: "true" },
  };

  test("a terminal shows counts, a bar, the time left and what is awaited, redrawn in place", async ({
    flow,
    expect,
  }) => {
    const run = atTerminal(flow({ tasks }), "run flow.yaml -j 4");
    await until(() =>
      /░+ 3\/1000 3 succeeded, 1 running, 996 waiting +\w+, about \w+ left\s+1 task waiting to be retried/.test(
        run.screen(),
      ),
    );
    await until(() => run.stdout.includes("\x1b[3A\r\x1b[J"));
    expect(run.screen()).toContain("flaky exited with code 1; it will be retried");
  });

  test("a pipe gets plain lines", async ({ flow, expect }) => {
    const run = flow({ tasks }).start("run flow.yaml -j 4");
    await until(() => /^\S+ \S+ 3 succeeded, 1 running, 996 waiting; 1 task waiting to be retried$/m.test(run.stdout));
    expect(run.stdout).not.toMatch(/[^\P{Cc}\n]/u);
  });

  test("logs spells out control characters at a terminal, and keeps them in a pipe", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "printf '\\033]0;title\\a'" } } });
    await f.exits(0, "run flow.yaml");
    expect((await atTerminal(f, "logs job").done).stdout).toBe("\\x1b]0;title\\x07");
    expect((await f.exits(0, "logs job")).stdout).toBe("\x1b]0;title\x07");
  });
});
