import * as fs from "node:fs";
import { describe } from "vitest";
import { test } from "../support/flow.ts";
import { ADDON_IN_USE, DAMAGES, installFor, isWhole, keptIn } from "../support/install.ts";

const RUN = "run flow.yaml";

describe.concurrent("the run's copy of the agent", () => {
  test.for([
    ["its install", false],
    ["its install and its Node", true],
  ])("lets a controller that has lost %s start an agent", async ([, ownNode], { flow, expect }) => {
    const f = flow({
      sites: { other: { scheduler: "local" } },
      tasks: { a: { run: "mark; await go" }, b: { after: "a", site: "other", run: `mark "$(${ADDON_IN_USE})"` } },
    });
    const install = installFor(f, { ownNode });
    const run = install.start(RUN);
    await f.untilMarks(1);
    install.remove();
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual([keptIn(f.runDir).find((path) => path.endsWith(".node")), "a"]);
  });

  test.for(Object.keys(DAMAGES))(
    "is no obstacle to cancel when %s, and run mends it",
    async (how, { flow, expect }) => {
      const f = flow({ tasks: { a: { run: "mark; if first a; then await never; fi" } } });
      const run = f.start(RUN);
      await f.untilMarks(1);
      await run.kill();
      for (const path of keptIn(f.runDir)) DAMAGES[how](path);
      await f.exits(0, "cancel");
      expect([await f.results(), isWhole(f.runDir)]).toEqual([{ a: expect.stringMatching(/^cancelled/) }, false]);
      await f.exits(0, RUN);
      expect([f.marks(), isWhole(f.runDir)]).toEqual([["a", "a"], true]);
    },
  );

  test("is not overwritten by another version, and `clean` removes both", async ({ flow, expect }) => {
    const f = flow({ tasks: { a: { run: "! first a" } } });
    await f.exits(1, RUN);
    const before = keptIn(f.runDir).map((path) => [path, fs.statSync(path).ino]);
    const upgrade = installFor(f);
    fs.appendFileSync(`${upgrade.dir}/dist/agent.js`, "// another version\n");
    expect((await upgrade.start(RUN).done).code).toBe(0);
    const after = keptIn(f.runDir).map((path) => [path, fs.statSync(path).ino]);
    expect([before.length, after.length]).toEqual([3, 6]);
    expect(after).toEqual(expect.arrayContaining(before));
    await f.exits(0, "clean");
    expect(f.list(".drover")).toEqual([".history"]);
  });

  test("leaves no trace of its launch in a task's environment", async ({ flow, expect }) => {
    const f = flow({ tasks: { a: { run: "env >seen" } } });
    await f.exits(0, RUN);
    expect(f.read("seen")).toContain("DROVER_TASK=a");
    expect(f.read("seen")).not.toMatch(/DROVER_LAUNCHED|UV_THREADPOOL_SIZE/);
  });
});

describe.concurrent("the choice of a Node", () => {
  /** Stand-ins that say which of them was chosen. */
  async function chosen(f, versions, folders) {
    for (const [path, version] of Object.entries(versions))
      f.write(path, `#!/bin/sh\nif [ "$1" = --version ]; then echo ${version}; else echo ${path} "$@"; fi\n`, 0o755);
    const argv = ["/bin/sh", `${process.cwd()}/src/jobs/start-agent.sh`, f.path("nvm/v1/bin/node"), "a b"];
    const { code, output } = await f.spawn(argv, { env: { PATH: folders.join(":") } }).done;
    return [code, output.trim()];
  }

  test("is the run's own, then one on the PATH, then a version beside the run's own", async ({ flow, expect }) => {
    const f = flow(null);
    const path = ["old", "new"].map((name) => f.path(name));
    const beside = { "old/node": "v20.18.3", "nvm/v0/bin/node": "v18.20.0", "nvm/v2/bin/node": "v22.1.0" };
    expect(await chosen(f, beside, path)).toEqual([0, "nvm/v2/bin/node a b"]);
    expect(await chosen(f, { "new/node": "v20.19.0" }, path)).toEqual([0, "new/node a b"]);
    expect(await chosen(f, { "nvm/v1/bin/node": "v20.20.0" }, path)).toEqual([0, "nvm/v1/bin/node a b"]);
  });

  test("fails in words, and passes over a relative folder of the PATH", async ({ flow, expect }) => {
    const [code, output] = await chosen(flow(null), { "here/node": "v22.1.0" }, ["here"]);
    expect(code).toBe(127);
    expect(output).toMatch(/nvm\/v1\/bin\/node has gone, and .* has no Node 20\.19 or later/);
  });
});
