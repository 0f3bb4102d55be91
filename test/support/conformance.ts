import { type Flow, test } from "./flow.ts";
import { until } from "./processes.ts";

/** One of a scheduler's commands, as `squeue` or `flux jobs`, with bash that fails as it does when the server is away. */
interface Command {
  name: string;
  outage: string;
}

/** All that the suite needs to know about a scheduler. Its functions are given the flow last. */
export interface Subject {
  /** The site's keys: at least `scheduler`. */
  site: object;
  /** What its commands need. With a `PATH`, that is where the real ones are. */
  env: Record<string, string>;
  /** Who runs drover, if not the tests' own user. */
  user?: { uid: number; gid: number };
  /** The outage of `submit` follows a real submit, whose reply it replaces. */
  commands: { submit: Command; list: Command; kill: Command };
  /** Directives that submit a job on hold, and what `status` then says. */
  held: { directives: string[]; reason: RegExp };
  /** Keys of a task that the scheduler will never run, and what `run` then says. */
  rejected: { task: object; reason: RegExp };
  /** Further site keys for a pilot with two cores, if those of `PILOT` do not suit. */
  pilot?: object;
  /** The ids, as drover spells them, of the flow's jobs that the scheduler itself has alive. */
  liveJobs(flow: Flow): Promise<string[]>;
  release(id: string, flow: Flow): Promise<unknown>;
  requeue?(id: string, flow: Flow): Promise<unknown>;
  /** Ends what a failed test leaves behind. */
  remove(ids: string[], flow: Flow): Promise<unknown>;
  /**
   * Readies a new flow, and may return further site keys. Shims are in `${flow.root}/bin`, so a site that is reached
   * over SSH puts that folder on the far side's PATH here.
   */
  prepare?(flow: Flow): object | undefined | Promise<object | undefined>;
  /** The cases that cannot apply, each with the reason. */
  exceptions?: Partial<Record<keyof typeof CASES, string>>;
}

const RUN = "run flow.yaml";
const LOST_AFTER_S = 6;
/** A pilot that is listed as running must start within `lost_after`, which can take long on a busy machine. */
const PILOT = { node: { cores: 2 }, pilots: [{ time: "10m" }], lost_after: "1m" };

/** A `Flow` whose default site is the subject, called `lab`. */
async function flowOn(subject: Subject, makeFlow, tasks, site = {}) {
  const flow = makeFlow(null, { env: subject.env, user: subject.user });
  const shims = new Map<string, string>();
  const lab = { poll: "1s", lost_after: `${LOST_AFTER_S}s`, ...subject.site, ...(await subject.prepare?.(flow)) };
  flow.edit({ sites: { lab: { ...lab, ...site } }, defaults: { site: "lab" }, tasks });
  flow.atEnd(async () => {
    const left = await subject.liveJobs(flow);
    if (left.length > 0) await subject.remove(left, flow).catch(() => {});
  });
  return Object.assign(flow, {
    liveJobs: () => subject.liveJobs(flow),
    /** Puts bash ahead of the command with this role. In it `real "$@"` runs the true one, and `outage` fails. */
    intercept(role, body = "") {
      const { name, outage } = subject.commands[role];
      const [program, verb] = name.split(" ");
      const branch = `if ${verb ? `[ "$1" = ${verb} ]` : "true"}; then
        outage() { ${outage}\n}
        echo "$EPOCHSECONDS" >>"$root/calls/${role}"\n${body}\nfi\n`;
      shims.set(program, (shims.get(program) ?? "") + branch);
      flow.shim(program, `${shims.get(program)}real "$@"`);
    },
    /** Waits until listings have gone on for long enough to take a missing job for lost. */
    async outlastLostAfter() {
      const from = flow.calls("list").length;
      await until(() => flow.calls("list").at(-1) - flow.calls("list")[from] > LOST_AFTER_S + 1);
    },
    async untilJob(id) {
      const jobOf = ({ tasks }) => tasks.find((task) => task.id === id)?.attempts.at(-1)?.job;
      return jobOf(await flow.untilStatus(jobOf));
    },
  });
}

const CASES = {
  async success({ on, expect }) {
    const flow = await on({
      first: { run: "mark; echo out; echo err >&2", time: "5m", memory: "300M" },
      second: { after: "first", run: "mark" },
    });
    await flow.exits(0, RUN);
    expect(await flow.results()).toEqual({ first: "succeeded: success", second: "succeeded: success" });
    expect(flow.marks()).toEqual(["first", "second"]);
    expect((await flow.exits(0, "logs first")).stdout).toBe("out\n");
    expect((await flow.exits(0, "logs first --stderr")).stdout).toBe("err\n");
    expect(await flow.liveJobs()).toEqual([]);
  },

  // To some schedulers 99 and 100 are requests, and 137 looks like a signal.
  async "every node"({ on, expect }) {
    const run = "held=$(head -c 50000000 /dev/zero | tr '\\0' x); sleep 1; mark \"$node\"";
    const flow = await on({ check: { each: { node: { nodes: "*" } }, host: "${node}", run } });
    await flow.exits(0, RUN);
    const rows = JSON.parse((await flow.exits(0, "results --json")).stdout);
    expect(flow.marks()).toEqual(rows.map(({ params }) => params.node));
    for (const row of rows) {
      expect(row).toMatchObject({ hosts: [expect.any(String)], cpuSeconds: expect.any(Number) });
      expect(row.peakBytes).toBeGreaterThan(50_000_000);
    }
  },

  async "exit code"({ on, expect }) {
    const codes = [3, 99, 100, 137];
    const flow = await on({ job: { each: { code: codes }, run: 'mark; exit "$code"' } });
    await flow.exits(1, RUN);
    const attempts = (await flow.status()).tasks.map((task) => task.attempts);
    expect(attempts).toMatchObject(codes.map((exitCode) => [{ outcome: "exit", exitCode }]));
    expect(flow.marks()).toHaveLength(codes.length);
  },

  async signal({ on, expect }) {
    const flow = await on({ job: { run: "kill -KILL $$" } });
    await flow.exits(1, RUN);
    expect((await flow.task("job")).attempts).toMatchObject([{ outcome: "signal", signal: "KILL" }]);
  },

  async "time limit"({ on, expect }) {
    const flow = await on({ job: { run: "trap 'exit 0' TERM; await never & wait", time: "3s" } });
    await flow.exits(1, RUN);
    expect(await flow.results()).toEqual({ job: "failed: timeout" });
    expect(await flow.liveJobs()).toEqual([]);
  },

  async hold({ on, expect, subject }) {
    const flow = await on({ job: { run: "mark", directives: subject.held.directives } });
    flow.intercept("list");
    const run = flow.start(RUN);
    const job = await flow.untilJob("job");
    await flow.outlastLostAfter();
    expect(await flow.task("job")).toMatchObject({
      state: "queued",
      reason: expect.stringMatching(subject.held.reason),
    });
    expect(flow.marks()).toEqual([]);
    await subject.release(job, flow);
    expect((await run.done).code).toBe(0);
    expect((await flow.task("job")).attempts).toMatchObject([{ job, outcome: "success" }]);
  },

  async rejection({ on, expect, subject }) {
    const flow = await on({ bad: { run: "mark", ...subject.rejected.task }, good: { run: "mark" } });
    flow.intercept("submit");
    expect((await flow.exits(1, RUN)).stdout).toMatch(subject.rejected.reason);
    expect(await flow.results()).toEqual({ bad: "failed: rejected", good: "succeeded: success" });
    expect(flow.marks()).toEqual(["good"]);
    expect(flow.calls("submit")).toHaveLength(2);
    expect(await flow.liveJobs()).toEqual([]);
  },

  async array({ on, expect }) {
    const flow = await on({ job: { each: { i: "1..3" }, run: 'mark; await end; [ "$i" != 3 ]' } });
    flow.intercept("submit");
    const run = flow.start(RUN);
    await until(() => flow.marks().includes("job/2"));
    const jobs = [await flow.untilJob("job/1"), await flow.untilJob("job/2"), await flow.untilJob("job/3")];
    expect((await flow.liveJobs()).sort()).toEqual(jobs.toSorted());
    await flow.exits(0, "cancel job/2");
    expect((await flow.liveJobs()).sort()).toEqual([jobs[0], jobs[2]].sort());
    flow.open("end");
    await run.done;
    expect(await flow.results()).toEqual({
      "job/1": "succeeded: success",
      "job/2": "cancelled: cancelled",
      "job/3": "failed: exit",
    });
    expect(flow.marks()).toEqual(["job/1", "job/2", "job/3"]);
    expect(flow.calls("submit")).toHaveLength(1);
  },

  async requeue({ on, expect, subject }) {
    const script = 'if first start; then trap "exit 0" TERM; mark 0; while :; do await never & wait; done; fi';
    const flow = await on({ job: { run: `${script}; mark "$DROVER_ATTEMPT $DROVER_RESTART"` } });
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    const job = await flow.untilJob("job");
    await subject.requeue(job, flow);
    expect((await run.done).code).toBe(0);
    expect(flow.marks()).toEqual(["0", "1 1"]);
    expect((await flow.task("job")).attempts.at(-1)).toMatchObject({ job, outcome: "success" });
  },

  async "lost submit reply"({ on, expect }) {
    const flow = await on({ job: { each: { i: "1..2" }, run: "mark; await end" } });
    flow.intercept("submit", 'if first submit; then real "$@" >/dev/null; outage; fi');
    const run = flow.start(RUN);
    const jobs = [await flow.untilJob("job/1"), await flow.untilJob("job/2")];
    expect((await flow.liveJobs()).sort()).toEqual(jobs.sort());
    flow.open("end");
    expect((await run.done).code).toBe(0);
    expect(await flow.results()).toEqual({ "job/1": "succeeded: success", "job/2": "succeeded: success" });
    expect(flow.marks()).toEqual(["job/1", "job/2"]);
    expect(flow.calls("submit")).toHaveLength(1);
  },

  // The held job writes no record, so only the listing speaks for it.
  async "failed poll"({ on, expect, subject }) {
    const flow = await on({
      held: { run: "mark", directives: subject.held.directives },
      running: { run: "mark; await end" },
    });
    flow.intercept("list", 'if [ -e "$root/gates/outage" ] && [ ! -e "$root/gates/end" ]; then outage; fi');
    const run = flow.start(RUN);
    const held = await flow.untilJob("held");
    await flow.untilMarks(1);
    flow.open("outage");
    await flow.outlastLostAfter();
    expect(await flow.results()).toEqual({ held: "queued: open", running: "running: open" });
    await subject.release(held, flow);
    flow.open("end");
    expect((await run.done).code).toBe(0);
    expect(await flow.results()).toEqual({ held: "succeeded: success", running: "succeeded: success" });
    expect(flow.marks()).toEqual(["held", "running"]);
  },

  // A running job ends by itself once it is sealed; the held one goes only if it is killed.
  async "failed kill"({ on, expect, subject }) {
    const flow = await on({
      held: { run: "mark", directives: subject.held.directives },
      running: { run: "mark $$; await never" },
    });
    flow.intercept("kill", 'if [ ! -e "$root/gates/kill" ]; then outage; fi');
    const run = flow.start(RUN);
    const held = await flow.untilJob("held");
    await flow.untilMarks(1);
    expect((await flow.exits(4, "cancel --timeout 3s")).output).toContain(held);
    await until(() => flow.calls("kill").length >= 3);
    expect(await flow.liveJobs()).toContain(held);
    flow.open("kill");
    expect((await run.done).code).toBe(3);
    expect(await flow.liveJobs()).toEqual([]);
    expect(flow.living()).toEqual([false]);
    expect(await flow.results()).toEqual({ held: "cancelled: cancelled", running: "cancelled: cancelled" });
  },

  async restart({ on, expect }) {
    const flow = await on({
      ends: { run: "mark; await down; exit 3" },
      lasts: { run: "mark; await up" },
      alert: { after: "ends:fail", run: "mark" },
    });
    const first = flow.start(RUN);
    await flow.untilMarks(2);
    await first.kill();
    flow.open("down");
    await until(async () => (await flow.liveJobs()).length === 1);
    const second = flow.start(RUN);
    await flow.untilMarks(3);
    flow.open("up");
    expect((await second.done).code).toBe(0);
    expect(await flow.results()).toEqual({
      ends: "failed: exit",
      lasts: "succeeded: success",
      alert: "succeeded: success",
    });
    expect(flow.marks()).toEqual(["alert", "ends", "lasts"]);
  },

  async pilot({ on, expect, subject }) {
    const tasks = { part: { each: { i: "1..6" }, run: "mark" }, last: { after: "part", run: "mark; await end" } };
    const flow = await on(tasks, { ...PILOT, ...subject.pilot });
    flow.intercept("submit");
    const run = flow.start(RUN);
    await flow.untilMarks(7);
    const job = await flow.untilJob("last");
    expect(await flow.liveJobs()).toEqual([job]);
    flow.open("end");
    expect((await run.done).code).toBe(0);
    expect(await flow.liveJobs()).toEqual([]);
    const attempts = (await flow.status()).tasks.map((task) => task.attempts);
    expect(attempts).toMatchObject(Array(7).fill([{ job, outcome: "success" }]));
    expect(flow.marks()).toHaveLength(7);
    expect(flow.calls("submit")).toHaveLength(1);
  },
};

/** A `test` with the fixture `on(tasks, site)`, which makes a flow on the subject: for one scheduler's own cases. */
export function testOnSubject(subject: Subject) {
  return test.extend({ on: ({ flow }, use) => use((tasks, site) => flowOn(subject, flow, tasks, site)) });
}

/** What every adapter must get right, seen through the `drover` command. */
export function conformance(subject: Subject) {
  const test = testOnSubject(subject);
  for (const [name, run] of Object.entries(CASES)) {
    const reason = subject.exceptions?.[name];
    if (reason) test.skip(`${name}: ${reason}`);
    else test.concurrent(name, ({ on, expect }) => run({ on, expect, subject }));
  }
}

/** Whether `DROVER_TEST_REAL`, a list such as `flux,pbs`, says that this scheduler's real commands are on PATH. */
export function isReal(scheduler) {
  return (process.env.DROVER_TEST_REAL ?? "").split(",").includes(scheduler);
}

/** Whether a job's name, which ends in its token, is that of one of the flow's jobs. */
export function isJobOf(flow: Flow, name) {
  return flow.list(`${flow.runDir}/jobs`).some((token) => name.endsWith(`.${token}`));
}
