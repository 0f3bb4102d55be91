import { afterAll, describe } from "vitest";
import { testOver } from "../support/far.ts";
import { until } from "../support/processes.ts";
import { SIGNALLING } from "../support/signalling.ts";
import { testOn } from "../support/slurm.ts";
import { privateLab, useLab } from "../support/use-lab.ts";

const slurm = await useLab("slurm24");
const ssh = await privateLab("ssh");
afterAll(() => ssh.down());

describe.for([
  ["plain jobs", {}],
  ["a pilot", { node: { cores: 2 }, pilots: [{ time: "10m" }] }],
])("in %s", ([, site]) => {
  testOn(slurm).concurrent.for(Object.entries(SIGNALLING))("%s", ([, check], { slurm, expect }) =>
    check((tasks) => slurm(tasks, site), expect),
  );
});

testOn(slurm)("after a reload, a service moves out of the only pilot that is allowed", async ({ slurm, expect }) => {
  const tasks = {
    db: { service: true, emits: "ready", run: 'mark; echo ready >>"$DROVER_EMIT"; exec sleep 600' },
    first: { after: "db:ready", run: "mark; await go" },
    second: { after: "db:ready & first", run: "mark" },
  };
  const f = slurm(tasks, { node: { cores: 2 }, pilots: [{ time: "30m", max: 1 }], lost_after: "1m" });
  const run = f.start("run flow.yaml");
  await f.untilMarks(2);
  const { lab } = f.workflow.sites;
  f.edit({ ...f.workflow, sites: { lab: { ...lab, pilots: [{ time: "20m", max: 1 }] } } });
  await f.exits(0, "reload");
  f.open("go");
  expect((await run.done).code).toBe(0);
  expect(await f.results()).toEqual({
    db: "succeeded: preempted, success",
    first: "succeeded: success",
    second: "succeeded: success",
  });
  expect(await f.jobs()).toEqual([]);
});

testOn(slurm)(
  "a service stays in a pilot that must go while its client is at work on another site",
  async ({ slurm, expect }) => {
    const tasks = {
      db: { service: true, emits: "ready", run: 'mark; echo ready >>"$DROVER_EMIT"; exec sleep 600' },
      client: { after: "db:ready", site: "local", run: "mark; await go" },
      other: { wait_for: { run: "test -e cue", every: "1s" }, run: "true" },
    };
    const f = slurm(tasks, { node: { cores: 2 }, pilots: [{ time: "30m", max: 1 }], lost_after: "1m" });
    const run = f.start("run flow.yaml");
    await f.untilMarks(2);
    f.edit({ ...f.workflow, sites: { lab: { ...f.workflow.sites.lab, pilots: [{ time: "20m", max: 1 }] } } });
    await f.exits(0, "reload");
    f.write("cue", "");
    await until(async () => (await f.task("other")).reason.startsWith("has been ready"));
    f.open("go");
    expect((await run.done).code).toBe(0);
    expect(await f.results()).toMatchObject({ db: "succeeded: success", other: "succeeded: success" });
  },
);

testOver(ssh, slurm)(
  "over SSH a name is heard, a service serves, and wait_for runs on the login host",
  async ({ far, expect }) => {
    const f = await far({
      db: { service: true, emits: "ready", run: 'echo "ready=$ONLY_THERE" >>"$DROVER_EMIT"; exec sleep 600' },
      use: {
        after: "db:ready",
        wait_for: { run: 'echo "$ONLY_THERE" >>calls; [ "$(wc -l <calls)" = 2 ]', every: "1s" },
        run: "echo used",
      },
    });
    await f.exits(0, "run flow.yaml");
    expect(f.lines(`${f.there}/calls`)).toEqual(["far", "far"]);
    expect((await f.task("db")).attempts).toMatchObject([{ outcome: "success", values: { ready: "far" } }]);
    expect(await f.jobs()).toEqual([]);
    const { removed } = JSON.parse((await f.exits(0, "clean --older-than 0s --json")).stdout);
    expect(removed.map((dir) => f.exists(dir.replace("login1:", "")))).toEqual([false, false]);
  },
);
