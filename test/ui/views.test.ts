import { line } from "../calibration/support.ts";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";
import { visit } from "./visit.ts";

const RUN = "run flow.yaml";

test("a cycling run shows its blocker, and any cycle can be rerun or skipped", async ({ flow, expect }) => {
  const f = flow({
    defaults: { each: { n: "1.." } },
    runahead: { n: 2 },
    families: { post: {} },
    tasks: {
      model: { after: "model[-1] & plot[-1]:finish", run: "mark" },
      plot: { after: "model", family: "post", optional: true, run: '[ "$n" != 30 ]' },
      mail: { after: "model", family: "post", run: "true", when: { if: { n: 31 }, not_before: "2999-01-01" } },
    },
  });
  f.start(RUN);
  await until(() => f.marks().includes("model/32"));
  const { page, mishaps, sees, click, button, fits } = await visit(f);
  await page
    .getByRole("region", { name: "What holds the run back" })
    .getByText("waits for the clock mail/31")
    .waitFor();
  await sees("1 failed, handled");
  await fits("blocker");

  await click("link", "Graph");
  await sees("▶ waits for the clock");
  await fits("graph");
  await page.getByLabel("Find a task").fill("mod");
  await sees("1 found");
  await click("button", "Fold post");
  await sees("post (2 tasks)");
  await fits("graph-folded");

  await click("link", "Cycles");
  await button("plot at 30: handled").waitFor();
  await page.getByLabel("Go to n").fill("2");
  await page.keyboard.press("Enter");
  await click("button", "model at 2: succeeded");
  await click("button", "Rerun model[n=2]");
  await click("button", "Yes, rerun");
  await until(() => f.marks().filter((id) => id === "model/2").length === 2);
  await click("button", "Present");
  await click("button", "mail at 31: waiting");
  await fits("cycles");
  for (const tab of ["Tasks", "Sites", "Results", "Report"]) {
    await click("link", tab);
    await fits(`cycling-${tab}`);
  }
  await click("link", "Cycles");
  await click("button", "mail at 31: waiting");
  await click("button", "Skip mail[n=31]");
  await click("button", "Yes, skip");
  await until(async () => (await f.task("mail/31")).reason.includes("it will then count as succeeded"));
  expect(mishaps).toEqual([]);
});

test("a log has its colours, and a progress bar is one line", async ({ flow, expect }) => {
  const f = flow({
    tasks: { a: { run: "printf '\\e[31mred\\e[0m\\r\\n10%%\\r'; mark; await go; printf '50%%\\r100%%\\n'" } },
  });
  f.start(RUN);
  await f.untilMarks(1);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await page.getByRole("cell").getByRole("link").last().click();
  await sees("10%");
  f.open("go");
  await sees("100%");
  const log = page.getByRole("region", { name: "stdout of attempt 1" }).locator("pre");
  expect(await log.textContent()).toBe("red\n100%\n");
  expect(await log.getByText("red").getAttribute("style")).toContain("color");
  await fits("log");
  await click("link", "Overview");
  expect(mishaps).toEqual([]);
});

test("results are sorted and plotted, and the metrics tell the truth", async ({ flow, expect }) => {
  const metrics = { loss: { match: "loss (\\S+)", reference: "1000000", upper: "0.01" } };
  const f = flow({
    tasks: {
      fit: { each: { rate: [1, 2, 3] }, run: 'test ! -e "crash$rate"; echo "loss 1000000.0$((rate - 1))5"', metrics },
    },
  });
  await f.exits(1, RUN);
  await f.exits(1, `${RUN} --fresh`);
  f.write("crash1", "");
  await f.exits(0, "rerun fit/1");
  await f.exits(1, RUN);
  const { page, mishaps, sees, click, fits } = await visit(f);
  await click("link", "Results");
  for (const text of ["loss against rate", "fit/2: loss over the runs"]) await sees(text);
  await click("button", "loss");
  await click("button", "loss ↑");
  await until(
    async () => (await page.getByRole("table").getByRole("link").allTextContents()).join() === "fit/3,fit/2,fit/1",
  );
  await page.getByRole("row", { name: /^fit\/2 failed 2 1000000.015 / }).waitFor();
  expect((await f.exits(0, "results")).stdout).toMatch(/1000000\.015.*\n.*1000000\.025/);
  await fits("results");
  await click("link", "Report");
  await page.getByRole("row", { name: /^fit\/1 loss .* A LATER ATTEMPT FAILED/ }).waitFor();
  await page.getByRole("row", { name: /^fit\/2 loss 1000000.02 1000000 - 1000000.01 \+0.015 .* FAILED/ }).waitFor();
  await fits("metrics");
  await page.setViewportSize({ width: 360, height: 700 });
  const label = await page.locator(".x.ticks span").first().boundingBox();
  expect(label.height).toBeGreaterThan(11);
  await click("link", "fit/2 loss");
  await sees("stdout of attempt");
  expect(mishaps).toEqual([]);
});

test("Results has a calibration's plots", async ({ flow, expect }) => {
  const f = flow(line());
  await f.exits(0, RUN);
  const visited = await visit(f);
  await visited.click("link", "Results");
  for (const text of ["Misfit by iteration", "Response y", "Parameter b"]) await visited.sees(text);
  await visited.fits("calibration");
  expect(visited.mishaps).toEqual([]);
});

test("forty tasks open at what holds them back, legibly, and Fit shows them all", async ({ flow, expect }) => {
  const step = (at) => [
    `step${at}`,
    { ...(at > 0 && { after: `step${at - 1}` }), run: at === 30 ? "mark; await go" : "true" },
  ];
  const f = flow({ tasks: Object.fromEntries(Array.from({ length: 40 }, (_, at) => step(at))) });
  f.start(RUN);
  await f.untilMarks(1);
  await f.untilStatus(({ counts }) => counts.succeeded === 30 && counts.running === 1);
  const { page, mishaps, click, fits } = await visit(f);
  await click("link", "Graph");
  const boxOf = (name) => page.locator("svg.graph").getByText(name, { exact: true }).boundingBox();
  const isInSight = async (name) => {
    const { x, width } = await boxOf(name);
    return x >= 0 && x + width <= page.viewportSize().width;
  };
  await until(async () => (await boxOf("step30")).height > 9 && isInSight("step30"));
  await fits("forty");
  await click("button", "Fit");
  await until(async () => (await isInSight("step0")) && isInSight("step39"));
  expect(mishaps).toEqual([]);
});

test("Cycles shows each of two loops", async ({ flow, expect }) => {
  const f = flow({
    tasks: { fit: { run: "true" }, polish: { after: "fit", run: "true" } },
    repeat: [
      { tasks: ["fit"], as: "iter", until: "[ $iter = 1 ]" },
      { tasks: ["polish"], as: "round", until: "[ $round = 2 ]" },
    ],
  });
  await f.exits(0, RUN);
  const { mishaps, click, button, fits } = await visit(f);
  await click("link", "Cycles");
  await button("fit at 1: succeeded").waitFor();
  await click("button", "round");
  await click("button", "polish at 2: succeeded");
  await button("Rerun polish[round=2]").waitFor();
  await fits("two-loops");
  expect([await button("fit at 1: succeeded").count(), mishaps]).toEqual([0, []]);
});

test("the grid draws handled and held instances in their own ways", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      gate: { run: "mark; await go" },
      bad: { run: "false" },
      extra: { optional: true, run: "false" },
      kept: { after: "gate", run: "true" },
      free: { after: "gate", run: "true" },
    },
  });
  f.start(`${RUN} -j 3`);
  await f.untilStatus(({ counts }) => counts.failed === 2 && counts.running === 1);
  await f.exits(0, "hold kept");
  const { page, mishaps, click, fits } = await visit(f);
  await click("link", "Tasks");
  await fits("grid");
  const pictureOf = (task) => page.getByLabel(`Instances of ${task}:`).evaluate((canvas) => canvas.toDataURL());
  await until(async () => new Set(await Promise.all(["bad", "extra", "kept", "free"].map(pictureOf))).size === 4);
  expect(mishaps).toEqual([]);
});

test("an instance that has left the workflow keeps its output, and has no buttons", async ({ flow, expect }) => {
  const tasks = (i) => ({ tasks: { a: { each: { i }, run: "echo said $i" } } });
  const f = flow(tasks("1..2"));
  await f.exits(0, RUN);
  const { page, mishaps, sees, click, button, fits } = await visit(f);
  await click("link", "a ×2");
  await click("link", "a/2");
  await button("Rerun a/2").waitFor();
  f.edit(tasks("1..1"));
  await f.exits(0, RUN);
  for (const text of ["it is no longer in the workflow", "said 2"]) await sees(text);
  await fits("dropped");
  expect([await page.getByRole("button", { name: "a/2" }).count(), mishaps]).toEqual([0, []]);
});
