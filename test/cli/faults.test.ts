import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { describe } from "vitest";
import { DROVER, test } from "../support/flow.ts";
import { outputOf, until } from "../support/processes.ts";

const RUN = "run flow.yaml -j 4";
const CHAIN = {
  tasks: {
    a: { run: "mark" },
    b: { after: "a", run: "mark" },
    c: { after: "b", run: "mark; await go" },
    d: { after: "c", run: "mark" },
  },
};

/** A run of `CHAIN` whose controller was killed while `c` ran. */
async function interrupted(flow) {
  const f = flow(CHAIN);
  const run = f.start(RUN);
  await f.untilStatus(({ tasks }) => tasks[2].state === "running");
  await run.kill();
  return { f, journal: `${f.runDir}/journal/000001.jsonl` };
}

/** Every write of the process then fails, as on a full disk. Unlike permissions, this binds root too. */
function forbidWrites(pid, forbidden) {
  return outputOf(["prlimit", `--pid=${pid}`, `--fsize=${forbidden ? 0 : "unlimited"}:`]);
}

describe.concurrent("faults on this machine", () => {
  test("a killed agent takes its tasks along, and they run again at no cost", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        job: {
          each: { i: "1..2" },
          run: `if first $i; then echo $$ >pid.$i; mark; await never; fi
            grep -qs ') [^Z]' /proc/$(cat pid.$i)/stat && mark overlap; mark "$DROVER_ATTEMPT $DROVER_RESTART"`,
        },
      },
    });
    const run = f.start(RUN);
    await f.untilMarks(2);
    await f.untilStatus(({ counts }) => counts.running === 2);
    process.kill(f.agents()[0], "SIGKILL");
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["1 1", "1 1", "job/1", "job/2"]);
    expect(Object.values(await f.results())).toEqual(Array(2).fill("succeeded: lost, success"));
  });

  test("a frozen controller is displaced, and does nothing when it wakes", async ({ flow, expect }) => {
    const f = flow(CHAIN);
    const frozen = f.start(RUN);
    await f.untilMarks(3);
    process.kill(frozen.pid, "SIGSTOP");
    const successor = f.start(RUN);
    await until(() => f.controllers()[0] === successor.pid);
    f.open("go");
    expect((await frozen.kill("SIGCONT")).code).toBe(3);
    expect(frozen.stderr).toContain("taken this run over");
    expect((await successor.done).code).toBe(0);
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
  });

  test("a lease from another host is respected while it is renewed, and taken when it is not", async ({
    flow,
    expect,
  }) => {
    const { f } = await interrupted(flow);
    let count = 1000;
    const renew = () =>
      renameSync(
        `${f.runDir}/lease/${f.list(`${f.runDir}/lease`)[0]}`,
        `${f.runDir}/lease/1.${count++}.${Date.now()}.77.1.login2`,
      );
    renew();
    const renewing = setInterval(renew, 500);
    try {
      expect((await f.exits(5, RUN)).stderr).toContain("process 77 on login2");
      expect((await f.status()).controller).toEqual({ host: "login2", pid: 77 });
    } finally {
      clearInterval(renewing);
    }
    f.open("go");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
  });

  test.for([
    ["after its end", (bytes) => Buffer.concat([bytes, Buffer.alloc(4096)])],
    ["over its last entries", (bytes) => bytes.fill(0, bytes.indexOf('"settled"'))],
  ])("a journal with zeros %s loses and repeats nothing", async ([, damage], { flow, expect }) => {
    const { f, journal } = await interrupted(flow);
    writeFileSync(journal, damage(readFileSync(journal)));
    f.open("go");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
  });

  test("zeros in the middle of the journal are reported, kept, and made good", async ({ flow, expect }) => {
    const { f, journal } = await interrupted(flow);
    const bytes = readFileSync(journal);
    writeFileSync(journal, bytes.fill(0, bytes.indexOf('"settled"'), bytes.indexOf('"settled"') + 400));
    expect((await f.exits(0, "status")).stderr).toContain("the journal is damaged at 000001.jsonl");
    f.open("go");
    expect((await f.exits(0, RUN)).stdout).toContain("the journal was damaged");
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
    expect(readFileSync(journal).equals(bytes)).toBe(true);
    expect((await f.exits(0, "status")).stderr).toBe("");
  });

  test("nothing starts while the journal cannot be written, and work resumes when it can", async ({ flow, expect }) => {
    const f = flow(CHAIN);
    const run = f.start(RUN);
    await f.untilMarks(3);
    await forbidWrites(run.pid, true);
    f.open("go");
    await until(() => /until the journal can be written: .*journal\/000001.jsonl/.test(run.stdout));
    const leases = new Set();
    await until(() => leases.add(f.list(`${f.runDir}/lease`)[0]).size > 4);
    expect(f.marks()).toEqual(["a", "b", "c"]);
    await forbidWrites(run.pid, false);
    expect((await run.done).code).toBe(0);
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
  });

  test("an internal failure is loud, and costs no work", async ({ flow, expect }) => {
    const f = flow(CHAIN);
    f.write("fault.cjs", 'process.on("SIGUSR2", () => { throw new Error("planted"); });');
    const run = f.spawn([DROVER[0], "--require=./fault.cjs", DROVER[1], ...RUN.split(" ")]);
    await f.untilMarks(3);
    expect((await run.kill("SIGUSR2")).code).toBe(70);
    expect(run.stderr).toMatch(/this is a bug in drover.*planted/s);
    f.open("go");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["a", "b", "c", "d"]);
  });

  test("a cancel that cannot be saved still ends the tasks, and says so", async ({ flow, expect }) => {
    const f = flow({ tasks: { job: { run: "mark $$; await never" } } });
    const run = f.start(RUN);
    await f.untilMarks(1);
    await forbidWrites(run.pid, true);
    process.kill(run.pid, "SIGINT");
    await until(() => run.code !== null);
    expect(run.stderr).toContain("could not be saved");
    expect(f.living()[0]).toBe(false);
  });
});
