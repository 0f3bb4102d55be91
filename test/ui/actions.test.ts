import { until } from "../support/processes.ts";
import { testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";
import { visit } from "./visit.ts";

const lab = await useLab("slurm24");
const test = testOn(lab);
const RUN = "run flow.yaml";

test("Retry starts a controller, takes tolerated failures too, and its message goes", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "mark; test -e mended" }, b: { optional: true, run: "mark; test -e mended" } } });
  await f.exits(1, RUN);
  const { page, mishaps, sees, click, button, fits } = await visit(f);
  for (const name of ["Hold all", "Release all", "Cancel run"])
    expect(await button(name).isDisabled(), name).toBe(true);
  f.write("mended", "");
  await click("button", "Retry all");
  await sees("Retried 2 tasks, and what follows.");
  await fits("retried");
  await sees("2 succeeded");
  await page.getByText("Retried").waitFor({ state: "detached" });
  expect([f.marks(), await button("Retry all").isDisabled(), mishaps]).toEqual([["a", "a", "b", "b"], true, []]);
});

test("Retry offers a reload if the file has changed, and the open instance shows the new output", async ({
  flow,
  expect,
}) => {
  const saying = (text, code) => ({ tasks: { a: { run: `echo ${text} >&2; exit ${code}` } } });
  const f = flow(saying("first", 1));
  await f.exits(1, RUN);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await page.getByRole("region", { name: "What holds the run back" }).getByRole("link").click();
  await sees("first");
  f.edit(saying("second", 0));
  await click("button", "Retry a");
  await sees("flow.yaml has changed");
  await fits("reload");
  await click("button", "Reload and retry");
  await page.getByRole("region", { name: "stderr of attempt 2" }).getByText("second").waitFor();
  await f.exits(0, "wait");
  f.edit(saying("third", 0));
  await f.exits(0, `${RUN} --fresh`);
  const log = page.getByRole("region", { name: "stderr of attempt 1" }).locator("pre");
  await until(async () => (await log.textContent()) === "third\n");
  await fits("fresh");
  expect(mishaps).toEqual([]);
});

test("a hold shows in the page and in the list, a cancel names its instance, and Back keeps the filter", async ({
  flow,
  expect,
}) => {
  const f = flow({
    tasks: { a: { each: { i: "1..2" }, run: "mark; await go" }, b: { after: "a:finish", run: "true" } },
  });
  f.start(`${RUN} -j 2`);
  await f.untilMarks(2);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await click("button", "Hold all");
  await sees("Held 1 task; 2 had been sent out already.");
  await sees("1 held");
  await sees("b held; 2 had been sent out already");
  await sees("it is also held");
  await fits("held");
  await click("link", "a ×2");
  await click("button", "running");
  await click("link", "a/2");
  await click("button", "Cancel a/2");
  await click("button", "Yes, cancel");
  await sees("The cancel of a/2 is confirmed");
  await fits("cancel-one");
  await page.goBack();
  await page.getByRole("button", { name: "running", pressed: true }).waitFor();
  await fits("filter");
  await page.clock.setFixedTime(Date.now() + 60_000);
  await page.getByText("The cancel of").waitFor({ state: "detached" });
  await click("link", "All runs");
  await page.getByRole("heading", { name: "Runs" }).waitFor();
  await page.getByText("held", { exact: true }).waitFor();
  await fits("list-held");
  expect(mishaps).toEqual([]);
});

test("with no controller clocks stand, and a cancel tells what had finished", async ({ slurm, expect }) => {
  const f = slurm({ a: { each: { i: "1..3" }, run: 'mark; await "gate$((i / 3))"' } });
  const run = f.start(RUN);
  await f.untilStatus(({ counts }) => counts.running === 3);
  await run.kill();
  f.open("gate0");
  await f.untilJobs("RUNNING");
  const { page, mishaps, sees, click, fits } = await visit(f);
  await sees("No controller is running");
  const ages = () => page.locator("td.wide").textContent();
  const before = await ages();
  for (const _ of [1, 2, 3]) await page.waitForResponse(/api\/runs\/\w+$/);
  expect(await ages()).toBe(before);
  await click("button", "Cancel run");
  await click("button", "Yes, cancel");
  await sees("1 cancelled; 2 had finished.");
  await fits("cancel-unseen");
  await click("link", "Sites");
  await sees("0 tasks running, 0 tasks queued");
  await until(async () => (await page.getByRole("row", { name: /succeeded.*core-seconds/ }).count()) === 2);
  await fits("jobs");
  expect(mishaps).toEqual([]);
});

test("the list tells two runs of one name apart, and warns of a cancel that is not confirmed", async ({
  slurm,
  expect,
}) => {
  const f = slurm({ a: { directives: "--hold", run: "true" } });
  f.write("other/flow.yaml", "tasks: {a: {run: 'true'}}");
  await f.exits(0, "run other/flow.yaml");
  f.shim("scancel", 'echo "scancel: error: Unable to contact slurm controller" >&2; exit 8');
  f.start(RUN);
  await f.untilJobs("PENDING");
  await f.exits(4, "cancel --timeout 3s");
  const { url, page, mishaps, sees, click, fits } = await visit(f, { isAlone: false });
  await sees("A cancel is NOT confirmed");
  await sees(`${f.dir}/other/.drover/flow, begun`);
  await fits("list");
  await page.getByRole("link", { name: "flow" }).first().click();
  await click("button", "Cancel run");
  await page.getByRole("dialog").getByText(`This is the run in ${f.runDir}, begun`).waitFor();
  await fits("cancel-dialog");
  expect(await page.title()).toMatch(/^flow: CANCEL NOT CONFIRMED \(.*\/work, /);
  await page.goto(`${url}x`);
  await sees("This address lacks the right token");
  await fits("token");
  expect(mishaps).toEqual([]);
});

test("Sites keeps a pilot that has ended, and the report leads with what Slurm gave", async ({ slurm, expect }) => {
  const f = slurm(
    { a: { run: "sleep 2" }, b: { site: "local", run: "sleep 1" } },
    { node: { cores: 2 }, pilots: [{ queue: "batch", time: "10m" }], lost_after: "1m" },
  );
  await f.exits(0, `${RUN} -j 64`);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await click("link", "Sites");
  await page.getByRole("row", { name: /^pilot \d+ batch \d+ cores.* core-seconds/ }).waitFor();
  await click("link", "Report");
  const { charged, pilots } = JSON.parse((await f.exits(0, "report --json")).stdout);
  expect(charged.cores).toEqual(pilots[0].cores);
  await sees(
    `${charged.cores.allocated.toLocaleString("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 })} core-seconds allocated by the scheduler`,
  );
  await sees("held by no task");
  await fits("report");
  expect(mishaps).toEqual([]);
});

test("Sites shows each start of a requeued pilot", async ({ slurm, expect }) => {
  const f = slurm(
    { a: { run: "mark; await go" } },
    { node: { cores: 1 }, pilots: [{ queue: "batch", time: "10m" }], lost_after: "1m" },
  );
  f.start(RUN);
  await f.untilStatus(({ counts }) => counts.running === 1);
  await f.untilMarks(1);
  const [{ id: job }] = await f.jobs();
  const { page, mishaps, sees, click, fits } = await visit(f);
  await click("link", "Sites");
  await lab.run("scontrol", "requeuehold", job);
  await sees(`Pilot: Slurm job ${job}, requeued`);
  await fits("requeued");
  await lab.run("scontrol", "release", job);
  await f.untilMarks(2);
  await page.getByRole("row", { name: new RegExp(`^pilot ${job} batch .* requeued .*core-seconds`) }).waitFor();
  await page.getByRole("row", { name: new RegExp(`^pilot ${job}, start 2 batch .* running`) }).waitFor();
  await fits("second-start");
  expect(mishaps).toEqual([]);
});

test("pilots that never start are not told to have a quicker setup", async ({ slurm, expect }) => {
  // Advice is given from one wasted core-minute on.
  const site = { node: { cores: 4 }, pilots: [{ queue: "batch", time: "10m" }], setup: "sleep 7; no-such-program" };
  const f = slurm({ a: { run: "true" } }, { ...site, lost_after: "1m" });
  await f.exits(1, RUN);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await click("link", "Report");
  await sees(/pilots ended before taking a task/);
  await fits("false-starts");
  expect(await page.locator("figure h2").allTextContents()).toEqual(["Cores"]);
  expect([await page.getByText("quicker").count(), mishaps]).toEqual([0, []]);
});

test("Retry keeps to the run's targets, and Continue goes on with a stopped run", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "mark; test -e mended" }, other: { run: "mark; await go" } } });
  await f.exits(1, `${RUN} a`);
  const { mishaps, sees, click, fits } = await visit(f);
  await sees("The targets have failed: a");
  await fits("targets");
  f.write("mended", "");
  await click("button", "Retry all");
  await sees("The targets have succeeded: a");
  expect(f.marks()).toEqual(["a", "a"]);
  const run = f.start(RUN);
  await f.untilMarks(3);
  await run.kill();
  f.open("go");
  await click("button", "Continue");
  await sees("2 succeeded");
  expect([f.marks(), mishaps]).toEqual([["a", "a", "other"], []]);
});
