import { until } from "../support/processes.ts";
import { testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";
import { visit } from "./visit.ts";

const test = testOn(await useLab("slurm24"));

const MARKUP = "<img src=x onerror=alert(1)>";

test("a live run is watched, and a failed task's log is opened and the task retried", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      sim: {
        each: { v: ["good", MARKUP] },
        run: 'await go; if [ "$v" != good ] && first try; then echo "bad $v" >&2; exit 3; fi',
      },
      slow: { run: "echo early; mark; await more; echo late; await end" },
    },
  });
  const run = f.start("run flow.yaml -j 3");
  await f.untilMarks(1);
  const { page, server, mishaps, sees, click } = await visit(f);
  await sees("3 running");
  f.open("go");
  await sees("1 failed");

  await click("link", "Tasks");
  await page.getByLabel("Instances of sim").focus();
  await page.keyboard.press("ArrowRight");
  await sees("failed: exited with code 3");
  await page.keyboard.press("Enter");
  await page.getByRole("region", { name: "stderr of attempt 1" }).getByText(`bad ${MARKUP}`).waitFor();
  await sees(`v = ${MARKUP}`);
  expect(await page.locator("img").count()).toBe(0);
  await page.getByRole("button", { name: /^Retry sim\// }).click();
  await sees("2 succeeded");
  await sees("stderr of attempt 2");

  await click("link", "Overview");
  await click("link", "Graph");
  await page.getByLabel("What waits for what").getByText("slow").click();
  await page.getByRole("cell").getByRole("link", { name: "slow" }).click();
  await sees("early");
  f.open("more");
  await sees("early late");
  await click("link", "Sites");
  await sees("1 of 3 cores busy");
  await click("link", "Report");
  await sees("Nodes against time");
  f.open("end");
  expect((await run.done).code).toBe(0);
  await sees("3 succeeded");
  await server.kill();
  await sees("What you see here is out of date");
  expect(mishaps).toEqual([]);
});

test.for(["a controller", "none"])(
  "with %s, a cancel is loud while scancel fails, until the jobs are gone",
  async (who, { slurm, expect }) => {
    const f = slurm({ held: { each: { i: "1..2" }, directives: "--hold", run: "mark" } });
    f.shim("scancel", 'echo "scancel: error: Unable to contact slurm controller (connect failure)" >&2; exit 8');
    const run = f.start("run flow.yaml");
    const jobs = await f.untilJobs("PENDING", "PENDING");
    if (who === "none") await run.kill();
    const { page, mishaps, sees, click } = await visit(f);
    await click("button", "Cancel run");
    await click("button", "Yes, cancel");
    await page.getByRole("alert").getByText("NOT confirmed: 2 jobs may still be alive").waitFor();
    await sees("Unable to contact slurm controller");
    for (const { id } of jobs) await page.getByRole("row", { name: `${id} not yet gone` }).waitFor();
    expect(await f.jobs()).toHaveLength(2);

    f.shim("scancel");
    await sees("The cancel is confirmed");
    expect(await f.jobs()).toEqual([]);
    await sees("0 left, 2 gone");
    expect(mishaps).toEqual([]);
  },
);

test("a run is held and released from the page, which follows a dark theme", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { run: "mark; await go" }, b: { after: "a", run: "mark" } } });
  const run = f.start("run flow.yaml");
  await f.untilMarks(1);
  const { page, mishaps, sees, click } = await visit(f);
  const inkIn = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).color)[0]));
  };
  expect([(await inkIn("light")) < 100, (await inkIn("dark")) > 150]).toEqual([true, true]);

  await click("button", "Hold all");
  await until(async () => (await f.exits(0, "events")).stdout.includes("b held"));
  f.open("go");
  await sees("1 succeeded");
  expect(f.marks()).toEqual(["a"]);
  await click("button", "Release all");
  expect([(await run.done).code, f.marks(), mishaps]).toEqual([0, ["a", "b"], []]);
});

test("stale results and handled failures are told apart", async ({ flow, expect }) => {
  const fit = { each: { file: ["data/a b"] }, run: "true" };
  const f = flow({ tasks: { fit, sum: { after: "fit", run: "true" }, extra: { optional: true, run: "false" } } });
  for (const args of ["run flow.yaml", "trigger fit", "run flow.yaml"]) await f.exits(0, args);
  const { mishaps, sees, click } = await visit(f);
  for (const text of ["Some results are stale", "1 stale", "1 failed, handled", "since it is optional"])
    await sees(text);
  await click("link", "sum");
  await sees("it comes after fit/data/a b, which has been triggered since");
  expect(mishaps).toEqual([]);
});
