import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { conformance, isJobOf, isReal, type Subject, testOnSubject } from "../support/conformance.ts";
import { outputOf, until } from "../support/processes.ts";

const real = isReal("flux");
const PATH = real ? process.env.PATH : `${resolve("test/stand-ins/flux")}:${process.env.PATH}`;
const flux = (flow, ...args) => outputOf(["flux", ...args], { env: { ...flow.env, PATH } });
const away = (program, why) => `echo 'flux-${program}: ERROR: ${why}' >&2; exit 1`;

const subject: Subject = {
  site: { scheduler: "flux" },
  // The brokers of a job with several nodes find each other on this interface.
  env: { PATH, FLUX_IPADDR_INTERFACE: "lo" },
  prepare(flow) {
    flow.env.FLUX_URI = real ? process.env.FLUX_URI : `local://${flow.root}/flux`;
    mkdirSync(`${flow.root}/flux`);
  },
  commands: {
    submit: { name: "flux submit", outage: away("submit", "Connection reset by peer") },
    list: { name: "flux jobs", outage: away("jobs", "Unable to connect to Flux: Connection refused") },
    kill: { name: "flux cancel", outage: away("cancel", "Unable to connect to Flux: Connection refused") },
  },
  held: { directives: ["--urgency=hold"], reason: /on hold/ },
  rejected: { task: { queue: "nowhere" }, reason: /'nowhere' is not a valid queue/ },
  async liveJobs(flow) {
    const rows = (await flux(flow, "jobs", "--no-header", "--format={id.f58plain} {name}")).split("\n");
    return rows.map((row) => row.split(/[ []/)).flatMap(([id, name = ""]) => (isJobOf(flow, name) ? [id] : []));
  },
  release: (id, flow) => flux(flow, "job", "urgency", id, "default"),
  remove: (ids, flow) => flux(flow, "cancel", ...ids),
  exceptions: { requeue: "Flux never runs a job again" },
};

conformance(subject);

const test = testOnSubject(subject);

test.concurrent.for([
  ["a job", {}],
  ["a pilot", { node: { cores: 2 }, pilots: [{ time: "10m" }] }],
])("in %s, flux talks to the job's own instance", async ([, site], { on, expect }) => {
  const flow = await on({ job: { run: 'mark "$(flux job id --to=f58plain "$(flux getattr jobid)")"' } }, site);
  await flow.exits(0, "run flow.yaml");
  expect(flow.marks()).toEqual([(await flow.task("job")).attempts[0].job]);
});

// These need an instance with two nodes of two cores or more, as from `flux start --test-size=2`.
const withFlux = test.runIf(real);
const NODE = { node: { cores: 2 } };
const WHERE = `bash -c 'mark "$DROVER_TASK $FLUX_TASK_RANK/$FLUX_JOB_SIZE on $(flux getattr rank)"'`;

withFlux("$LAUNCH spreads the ranks of a plain job", async ({ on, expect }) => {
  const flow = await on(
    { wide: { ranks: 4, run: `$LAUNCH ${WHERE}` }, one: { cores: 2, run: `$LAUNCH ${WHERE}` } },
    NODE,
  );
  await flow.exits(0, "run flow.yaml");
  expect(flow.marks()).toEqual(["one 0/1 on 0", "wide 0/4 on 0", "wide 1/4 on 0", "wide 2/4 on 1", "wide 3/4 on 1"]);
});

withFlux("in a pilot, launches run side by side, each on its own cores", async ({ on, expect }) => {
  const where = "$(flux getattr rank):$(taskset -pc $$ | cut -d: -f2)";
  const flow = await on(
    {
      wide: { ranks: 3, run: `$LAUNCH bash -c 'mark "${where}"; await end'` },
      one: { after: "wide:start", run: `$LAUNCH bash -c 'mark "${where}"; await end'` },
      fails: { after: ["wide", "one"], ranks: 2, run: "$LAUNCH bash -c 'exit 7'" },
    },
    { ...NODE, pilots: [{ nodes: 2, time: "10m" }] },
  );
  const run = flow.start("run flow.yaml");
  await flow.untilMarks(4);
  expect(new Set(flow.marks()).size, flow.marks().join()).toBe(4);
  flow.open("end");
  await run.done;
  expect(await flow.results()).toEqual({
    wide: "succeeded: success",
    one: "succeeded: success",
    fails: "failed: exit",
  });
  expect((await flow.task("fails")).attempts[0].exitCode).toBe(7);
});

withFlux("a cancel in a pilot ends the ranks on every node, and the pilot goes on", async ({ on, expect }) => {
  const flow = await on(
    { wide: { ranks: 3, run: `$LAUNCH bash -c 'trap "" TERM; mark $$; await never'` }, other: { run: "await end" } },
    { ...NODE, pilots: [{ nodes: 2, time: "10m" }] },
  );
  const run = flow.start("run flow.yaml");
  await flow.untilMarks(3);
  await flow.exits(0, "cancel wide");
  await until(() => !flow.living().includes(true));
  flow.open("end");
  await run.done;
  expect(await flow.results()).toEqual({ wide: "cancelled: cancelled", other: "succeeded: success" });
});

withFlux("a job that no node can hold is rejected in Flux's words", async ({ on, expect }) => {
  const flow = await on({ job: { cores: 9999, run: "mark" } });
  expect((await flow.exits(1, "run flow.yaml")).stdout).toContain("unsatisfiable request");
  expect(await flow.results()).toEqual({ job: "failed: rejected" });
});
