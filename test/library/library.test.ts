import { cpSync, readFileSync, rmSync } from "node:fs";
import { describe } from "vitest";
import { workflowSchema } from "../../src/workflow/schema/schema.ts";
import { test } from "../support/flow.ts";
import { installLibrary, startProgram } from "./support.ts";

const HEAD = `import { attach, InputError, RunHeld, start } from "drover-hpc";
  const tell = (value) => console.log(JSON.stringify(value));
  const refusal = (promise) => promise.then(() => "accepted", (error) => [error instanceof InputError, error.message]);`;

/** What a program tells. It must end by itself, and the library must print nothing. */
async function told(flow, source) {
  const { code, stdout, stderr } = await startProgram(flow, HEAD + source).done;
  if (code !== 0 || stderr !== "") throw new Error(`the program ended with ${code}: ${stderr}`);
  return JSON.parse(`[${stdout.trim().replaceAll("\n", ",")}]`);
}

describe.concurrent("the library", () => {
  test("exports only what it will keep", async ({ flow, expect }) => {
    const f = flow(null);
    const values = ["InputError", "RunHeld", "attach", "defineWorkflow", "start"];
    const types =
      "Mark MarkOptions RerunOptions ResultRow RetryOptions Run RunEvent RunStatus Site StartOptions Task TaskResult TaskState Workflow".split(
        " ",
      );
    expect(await told(f, 'tell(Object.keys(await import("drover-hpc")))')).toEqual([values]);
    const declared = f.read("node_modules/drover-hpc/dist/index.d.ts").matchAll(/^export (?:declare )?\w+ (\w+)/gm);
    expect(Array.from(declared, ([, name]) => name).sort()).toEqual([...values, ...types].sort());
  });

  test("gives no remark of its own as output, and no output with a gap", async ({ flow, expect }) => {
    const tasks = {
      zipped: { run: "seq 100000", stdout: "zipped.log" },
      zip: { after: "zipped", run: "gzip zipped.log" },
      touched: { run: "seq 100000", stdout: "touched.log" },
      touch: { after: "touched", run: "touch -d yesterday touched.log" },
    };
    const source = `const run = await start({ tasks: ${JSON.stringify(tasks)} });
      await run.wait();
      const [zipped, touched] = await run.tasks("zipped", "touched");
      tell(await refusal(zipped.stdout()));
      tell((await touched.stdout()).length);`;
    expect(await told(flow(null), source)).toEqual([[true, expect.stringContaining("zipped.log has gone")], 588_895]);
  });

  test("has a type for every key of a workflow", ({ expect }) => {
    const types = readFileSync("src/library/workflow.d.ts", "utf8");
    const keysOf = (def) =>
      Object.entries(def ?? {}).flatMap(([key, inner]) => [
        ...(key === "shape" ? Object.keys(inner) : []),
        ...(key === "shape" || key === "options" ? Object.values(inner) : [inner]).flatMap((each) =>
          keysOf(each?._zod?.def),
        ),
      ]);
    const keys = keysOf(workflowSchema._zod.def);
    expect(keys).toEqual(expect.arrayContaining(["min_success", "idle", "glob"]));
    expect(keys.filter((key) => !new RegExp(`\\b${key}\\??:`).test(types))).toEqual([]);
  });

  test("lets the compiler pass the example and catch mistakes", async ({ flow, expect }) => {
    const f = flow(null);
    installLibrary(f);
    cpSync("examples/adaptive/driver.ts", f.path("driver.mts"));
    const mistakes = [
      '{ tasks: { a: { run: "x", coers: 2 } } }',
      "{ defaults: { time: 10 } }",
      '{ sites: { a: { scheduler: "slrum" } } }',
    ];
    const lines = mistakes.map((mistake) => `// @ts-expect-error\ndefineWorkflow(${mistake});`);
    f.write("wrong.mts", ['import { defineWorkflow } from "drover-hpc";', ...lines].join("\n"));
    const modules = `${process.cwd()}/node_modules`;
    const flags = "--strict --noEmit --module nodenext --target es2023 --lib es2023 --types node".split(" ");
    const tsc = f.spawn([
      `${modules}/.bin/tsc`,
      ...flags,
      "--typeRoots",
      `${modules}/@types`,
      "driver.mts",
      "wrong.mts",
    ]);
    const { code, output } = await tsc.done;
    expect({ code, output }).toEqual({ code: 0, output: "" });
  });

  test("runs a file, follows its events, and leaves the process as it was", async ({ flow, expect }) => {
    const f = flow({ vars: { word: "no" }, tasks: { a: { run: "echo $word; echo oh >&2; exit 4" } } });
    const [signals, types, status, task] = await told(
      f,
      `const run = await start("flow.yaml", { set: { word: "yes" } });
      tell(process.eventNames().filter((name) => /^SIG/.test(String(name))));
      const types = [];
      for await (const { type, tasks } of run.events()) types.push([type, ...tasks].join(" "));
      tell(types);
      tell(await run.wait());
      const [a] = await run.tasks("a");
      tell({ ...a, stdout: await a.stdout(), stderr: await a.stderr() });`,
    );
    expect(signals).toEqual([]);
    expect(types.slice(-3)).toEqual(["started a", "settled a", "ended"]);
    expect(status).toMatchObject({ name: "flow", state: "failed", counts: { failed: 1 } });
    expect(task).toMatchObject({ id: "a", state: "failed", exitCode: 4, stdout: "yes\n", stderr: "oh\n" });
  });

  test("keys added tasks by name, over a restart too", async ({ flow, expect }) => {
    const f = flow(null);
    const program = `const run = await start({ name: "flow", defaults: { env: { N: 7 } } }, { keepOpen: true });
      const a = { each: { i: "1..2" }, run: "mark; echo n=$N$i", metrics: { n: { match: /n=(.*)/ } } };
      const results = await Promise.all([run.add({ a }), run.add({ b: { after: "a", run: "mark; false", optional: true } })]);
      tell(results.flat().map(({ id, state, metrics }) => [id, state, metrics]));
      tell(await refusal(run.add({ a: { ...a, run: "mark other" } })));
      tell(await refusal(run.add({ c: { run: "mark", coers: 1 } })));
      tell((await run.wait()).state);
      tell(await refusal(run.add({ late: { run: "mark" } })));`;
    for (const _ of ["first", "again"]) {
      expect(await told(f, program)).toEqual([
        [
          ["a/1", "succeeded", { n: 71 }],
          ["a/2", "succeeded", { n: 72 }],
          ["b", "failed", {}],
        ],
        [true, expect.stringContaining("a different task named a")],
        [true, expect.stringMatching(/tasks\.c\.coers.*did you mean "cores"/)],
        "succeeded",
        [true, expect.stringContaining("keepOpen")],
      ]);
      expect(f.marks()).toEqual(["a/1", "a/2", "b"]);
    }
    expect((await f.exits(2, "reload")).stderr).toContain("a program made this workflow");
  });

  test("adds a client for a service that has ended, and replays that though a family has grown", async ({
    flow,
    expect,
  }) => {
    const db = { service: true, emits: "up", run: 'mark; echo up >>"$DROVER_EMIT"; await never' };
    const tasks = { db, a: { after: "db:up", family: "f" } };
    const f = flow({
      sites: { local: { node: { cores: 2 } } },
      defaults: { run: "mark" },
      families: { f: null },
      tasks,
    });
    const program = `const run = await start("flow.yaml", { keepOpen: true });
      await run.add({ b: { after: "f" } });
      while ((await run.tasks("db"))[0].state !== "succeeded") await new Promise((wake) => setTimeout(wake, 100));
      await run.add({ c: { after: "db:up", family: "f" } });
      tell((await run.wait()).state);`;
    for (const _ of ["first", "again"]) {
      expect(await told(f, program)).toEqual(["succeeded"]);
      expect(f.marks()).toEqual(["a", "b", "c", "db", "db"]);
    }
  });

  test("cancels when its signal aborts", async ({ flow, expect }) => {
    const f = flow(null);
    const results = await told(
      f,
      `
      const abort = new AbortController();
      const run = await start({ name: "flow" }, { keepOpen: true, signal: abort.signal });
      const added = run.add({ a: { run: "mark $$; echo up; await never" } });
      for await (const { type } of run.events()) {
        if (type !== "started") continue;
        while ((await (await run.tasks("a"))[0].stdout()) === "") await new Promise((wake) => setTimeout(wake, 200));
        abort.abort();
      }
      tell((await added)[0].state);
      tell((await run.wait()).state);
      tell(await start({}, { signal: abort.signal }).catch(({ name }) => name));`,
    );
    expect(results).toEqual(["cancelled", "cancelled", "AbortError"]);
    expect(f.living()).toEqual([false]);
  });

  test("names the way out of a run that has lost its journal", async ({ flow, expect }) => {
    const f = flow({ tasks: { a: { run: "true" } } });
    await f.exits(0, "run flow.yaml");
    rmSync(`${f.runDir}/journal`, { recursive: true });
    expect(await told(f, 'tell(await refusal(attach(".drover/flow")));')).toEqual([
      [true, expect.stringContaining("`drover cancel`")],
    ]);
  });

  test("attaches to the command's run, to add, cancel and stop", async ({ flow, expect }) => {
    const f = flow({
      defaults: { env: { FROM: "file" } },
      tasks: { a: { each: { i: "1..2" }, run: "mark; await end" } },
    });
    const command = f.start("run flow.yaml -j 3");
    await f.untilMarks(2);
    const results = await told(
      f,
      `const held = await start("flow.yaml").catch((error) => error);
      tell(held instanceof RunHeld);
      const run = await attach(held.dir);
      tell(await (await run.add({ b: { run: "echo $FROM" } }))[0].stdout());
      await run.cancel("a/1");
      const waiting = refusal(run.add({ c: { after: "a[i=2]", run: "true" } }));
      for await (const { message } of run.events()) if (message.startsWith("c joined")) break;
      await run.stop();
      tell(await waiting);
      tell(await run.status());
      tell(await refusal(attach("nowhere")));`,
    );
    expect(results).toMatchObject([
      true,
      "file\n",
      [false, expect.stringContaining("the controller left before c")],
      { state: "stopped", counts: { cancelled: 1, running: 1, succeeded: 1, waiting: 1 } },
      [true, expect.stringContaining("holds no run")],
    ]);
    expect((await command.done).code).toBe(3);
  });
});

test("a program steers its run, and reads its result rows", async ({ flow, expect }) => {
  const f = flow(null);
  const source = `const tasks = { a: { run: "mark; first a && exit 1; true" }, b: { not_before: "2999-01-01", run: "mark" } };
    const run = await start({ tasks }, { keepOpen: true });
    await run.add({ c: { after: "a:finish", optional: true, run: "true" } });
    tell([await run.hold("b"), await run.release("b"), await run.mark("b", "succeeded"), await run.retry("a", { all: true })]);
    tell(await refusal(run.rerun([])));
    await run.wait();
    tell((await run.results("a", "b")).map(({ id, state, site }) => [id, state, site]));`;
  expect(await told(f, source)).toEqual([
    [1, 1, 1, expect.any(Number)],
    [true, expect.stringContaining("name the tasks")],
    [
      ["a", "succeeded", "local"],
      ["b", "succeeded", null],
    ],
  ]);
  expect(f.marks()).toEqual(["a", "a"]);
});
