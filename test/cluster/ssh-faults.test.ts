// Whole runs over real SSH, in which one file cannot be copied or the host cannot be reached.
import * as fs from "node:fs";
import { afterAll, describe } from "vitest";
import { testOver } from "../support/far.ts";
import { until } from "../support/processes.ts";
import { privateLab, useLab } from "../support/use-lab.ts";

const slurm = await useLab("slurm24");
const ssh = await privateLab("ssh");
afterAll(() => ssh.down());
// Root could read any file.
const test = testOver(ssh, slurm, { user: ssh.user });
const RUN = "run flow.yaml";
const PARENT = "it is a link to a folder that holds it";

describe.for([
  ["plain jobs", {}],
  ["a pilot", { node: { cores: 2 }, pilots: [{ time: "10m", idle: "20s", max: 1 }], lost_after: "1m" }],
])("in %s", ([, site]) => {
  test.concurrent("an input that cannot be uploaded fails its own task, by name", async ({ far, expect }) => {
    const read = { each: { name: ["fine", "theirs", "up"] }, inputs: "in/${name}", run: 'echo "$name" >>ran' };
    const flow = await far(
      { read, alone: { stage: { copy: "in/theirs" }, cwd: "alone", run: "echo alone >>../ran" } },
      site,
    );
    flow.write("in/fine", "1");
    fs.writeFileSync(flow.path("in/theirs"), "1", { mode: 0o600 });
    fs.symlinkSync("..", flow.path("in/up"));
    const { stdout } = await flow.exits(1, RUN);
    expect(stdout).toContain(`cannot read ${flow.path("in/theirs")} on this machine: permission denied`);
    const { tasks } = await flow.status();
    expect(tasks).toMatchObject([
      { id: "read/fine", state: "succeeded" },
      { id: "read/theirs", state: "failed", reason: expect.stringMatching(/in\/theirs .*permission denied/) },
      { id: "read/up", state: "failed", reason: expect.stringMatching(`in/up .*${PARENT}`) },
      { id: "alone", state: "failed", reason: expect.stringMatching(/in\/theirs .*permission denied/) },
    ]);
    expect([flow.lines(`${flow.there}/ran`), await flow.jobs()]).toEqual([["fine"], []]);
    if (site.pilots) expect(flow.submits()).toBe(1);
  });

  test.concurrent("with no input that can be uploaded, the run ends, and draws no job after job", async ({
    far,
    expect,
  }) => {
    const flow = await far({ read: { inputs: "theirs", run: "true" } }, site);
    fs.writeFileSync(flow.path("theirs"), "1", { mode: 0o600 });
    expect((await flow.exits(1, RUN)).stdout).toContain(`cannot read ${flow.path("theirs")}`);
    expect(flow.submits()).toBeLessThanOrEqual(site.pilots ? 1 : 0);
    expect(await flow.jobs()).toEqual([]);
  });

  test.concurrent("an output that cannot be fetched fails its own task, and an odd name is fetched", async ({
    far,
    expect,
  }) => {
    const tasks = {
      link: { run: "ln -s .. a/up", outputs: "a/up" },
      shut: { run: "mkdir b; echo 1 >b/shut; chmod 0 b/shut", outputs: "b" },
      latin: { run: String.raw`mkdir c; echo 1 >c/$'caf\xe9'; ln -s .. c/up`, outputs: "c" },
    };
    const flow = await far(tasks, site);
    await flow.exits(1, RUN);
    expect((await flow.status()).tasks).toMatchObject([
      { id: "link", state: "failed", reason: expect.stringMatching(`a/up .*${PARENT}`) },
      { id: "shut", state: "failed", reason: expect.stringMatching(/b\/shut .*permission denied/) },
      { id: "latin", state: "succeeded" },
    ]);
    expect(fs.readdirSync(flow.path("c"), "latin1")).toEqual(["caf\xe9"]);
    expect(await flow.jobs()).toEqual([]);
  });
});

describe.for([
  ["has no task ready", { after: "here" }],
  ["has been tried in vain", {}],
])("with a torn last line in the journal, and a site out of reach that %s", ([, wait]) => {
  async function torn(far) {
    const here = { site: "local", run: "mark $$; await go" };
    const flow = await far({ here, there: { ...wait, run: "true" } }, { ssh: "login1" });
    const config = flow.read("ssh_config");
    flow.write("ssh_config", config.replace(/Port \d+/g, `Port ${ssh.portBase + 49}`));
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    await flow.untilStatus(({ counts, troubles }) => counts.running === 1 && (wait.after || troubles.length > 0));
    // A submit that is cut short might have got through, and then no cancel can be confirmed without the site.
    await until(async () => {
      run.kill("SIGSTOP");
      if ((await flow.status()).counts.queued === 0) return true;
      run.kill("SIGCONT");
    });
    await run.kill();
    fs.appendFileSync(`${flow.runDir}/journal/000001.jsonl`, '0badc0de {"at":17');
    return { flow, config };
  }

  test.concurrent("cancel ends the local task", async ({ far, expect }) => {
    const { flow } = await torn(far);
    expect(flow.living()).toEqual([true]);
    await flow.exits(0, "cancel");
    expect(flow.living()).toEqual([false]);
    expect(await flow.status()).toMatchObject({ state: "cancelled", counts: { cancelled: 2 } });
  });

  test.concurrent("run goes on with the local task, and with the rest once the site is back", async ({
    far,
    expect,
  }) => {
    const { flow, config } = await torn(far);
    const run = flow.start(RUN);
    flow.open("go");
    await until(async () => run.code !== null || (await flow.task("here")).state === "succeeded");
    flow.write("ssh_config", config);
    expect([(await run.done).code, flow.marks().length]).toEqual([0, 1]);
  });
});
