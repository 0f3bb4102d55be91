import { chmodSync } from "node:fs";
import { installStandIn } from "../stand-ins/install.ts";
import { test } from "../support/flow.ts";

const { bin } = installStandIn("pbs", "openpbs");

test("ended and archived runs go, and outputs stay", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "echo result >out", outputs: "out" } } });
  await f.exits(0, "run flow.yaml");
  await f.exits(0, "run flow.yaml --fresh");
  f.write("below/file", "");
  expect((await f.exits(0, "clean", { cwd: "below" })).stdout).toBe("There is no run here.\n");
  await f.exits(2, "clean --dir below");

  const { removed } = JSON.parse((await f.exits(0, "clean --dry-run --json")).stdout);
  expect(removed.map((dir) => f.exists(`${dir}/journal`))).toEqual([true, true]);
  f.write(".drover/flow/thesis.tex", "");
  expect((await f.exits(0, "clean")).stdout).toMatch(
    /^Kept .drover\/flow: .*\(thesis.tex\).*\nRemoved .drover\/.archive\/flow-\S+\n$/,
  );
  await f.spawn(["rm", ".drover/flow/thesis.tex"]).done;
  expect((await f.exits(0, "clean --dir .drover/flow")).stdout).toBe("Removed .drover/flow\n");
  expect([f.list("."), f.list(".drover")]).toEqual([[".drover", "below", "flow.yaml", "out"], [".history"]]);
});

test("a run stays while it has a controller or a live job", async ({ flow, expect }) => {
  const f = flow({
    sites: { s: { scheduler: "pbs", poll: "1s" } },
    tasks: { a: { site: "s", run: "mark; await never" } },
  });
  f.env.PATH = `${f.root}/bin:${bin}:${process.env.PATH}`;
  const running = f.start("run flow.yaml");
  await f.untilMarks(1);
  expect((await f.exits(0, "clean")).stdout).toContain(`Kept .drover/flow: process ${running.pid} on`);
  await running.kill();
  expect((await f.exits(0, "clean")).stdout).toMatch(/^Kept .drover\/flow: .*PBS job .* may be alive; `drover cancel`/);
  await f.exits(0, "cancel");
  expect((await f.exits(0, "clean")).stdout).toBe("Removed .drover/flow\n");
});

test("a run stays while a submit is unresolved", async ({ flow, expect }) => {
  const f = flow({ sites: { s: { scheduler: "pbs" } }, tasks: { a: { site: "s", run: "true" } } });
  f.env.PATH = `${f.root}/bin:${bin}:${process.env.PATH}`;
  f.shim("qsub", "mark sent; await never");
  const running = f.start("run flow.yaml");
  await f.untilMarks(1);
  await running.kill();
  expect((await f.exits(0, "clean")).stdout).toMatch(/^Kept .drover\/flow: the PBS job a\.\S+ may be alive/);
});

/** Root may remove anything. */
const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : null;

test("a folder that is only partly removed is named, until a later clean finishes it", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "true" } } }, { user });
  await f.exits(0, "run flow.yaml");
  f.write(".drover/flow/agents/locked/file", "");
  chmodSync(f.path(".drover/flow/agents/locked"), 0o500);
  const { stdout } = await f.exits(1, "clean");
  const [, left] = f.list(".drover");
  expect(stdout).toContain(`Could not remove .drover/${left}: `);
  expect(JSON.parse((await f.exits(1, "clean --json")).stdout)).toEqual({
    dryRun: false,
    removed: [],
    kept: [{ dir: f.path(`.drover/${left}`), reason: expect.stringContaining("permission") }],
  });
  chmodSync(f.path(`.drover/${left}/agents/locked`), 0o700);
  expect((await f.exits(0, "clean")).stdout).toBe(`Removed .drover/${left}\n`);
  expect(f.list(".drover")).toEqual([".history"]);
});

test("a run that cannot be moved stays whole, and clean exits 1", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "true" } } }, { user });
  await f.exits(0, "run flow.yaml");
  chmodSync(f.path(".drover"), 0o500);
  expect((await f.exits(1, "clean")).stdout).toMatch(/^Could not remove .drover\/flow: .*permission/);
  chmodSync(f.path(".drover"), 0o700);
  expect((await f.status()).state).toBe("succeeded");
});

test("an unfinished run is kept, even if it is named like the remains of one", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "mark; await never" } } });
  f.start("run flow.yaml --dir .drover/x.removed-1");
  await f.untilMarks(1);
  expect((await f.exits(0, "clean")).stdout).toMatch(/^Kept .drover\/x.removed-1: process/);
});

test("a folder over SSH that cannot be removed is named, and clean exits 1", async ({ flow, expect }) => {
  const f = flow(null);
  const site = { scheduler: "local", ssh: "far", workdir: `${f.root}/far` };
  f.edit({ sites: { s: site }, tasks: { a: { site: "s", run: "true" } } });
  f.shim("ssh", '[[ $* == *"-O check"* ]] && exit 1; exec bash -c "${@: -1}"');
  await f.exits(0, "run flow.yaml");
  f.shim("ssh", "echo 'ssh: connect to host far port 22: Connection refused' >&2; exit 255");
  expect((await f.exits(1, "clean")).stdout).toContain(`Could not remove far:${site.workdir}/.drover/`);
});
