import { line } from "../calibration/support.ts";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";
import { visit } from "./visit.ts";

const RUN = "run flow.yaml";

async function fitsAPhone({ page, click }, tabs, expect) {
  await page.setViewportSize({ width: 360, height: 700 });
  for (const tab of tabs) {
    await click("link", tab);
    await page.getByText("Loading…").first().waitFor({ state: "detached" });
    expect(await page.evaluate(() => document.documentElement.scrollWidth), tab).toBe(360);
  }
}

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
  const visited = await visit(f);
  const { page, mishaps, sees, click, button } = visited;
  await page
    .getByRole("region", { name: "What holds the run back" })
    .getByText("waits for the clock mail/31")
    .waitFor();
  await sees("1 failed, handled");

  await click("link", "Graph");
  await sees("▶ waits for the clock");
  await page.getByLabel("Find a task").fill("mod");
  await sees("1 found");
  await click("button", "Fold post");
  await sees("post (2 tasks)");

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
  await fitsAPhone(visited, ["Overview", "Tasks", "Graph", "Sites", "Results", "Report", "Cycles"], expect);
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
  const { page, mishaps, sees, click } = await visit(f);
  await page.getByRole("cell").getByRole("link").last().click();
  await sees("10%");
  f.open("go");
  await sees("100%");
  const log = page.getByRole("region", { name: "stdout of attempt 1" }).locator("pre");
  expect(await log.textContent()).toBe("red\n100%\n");
  expect(await log.getByText("red").getAttribute("style")).toContain("color");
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
  const { page, mishaps, sees, click } = await visit(f);
  await click("link", "Results");
  for (const text of ["loss against rate", "fit/2: loss over the runs"]) await sees(text);
  await click("button", "loss");
  await click("button", "loss ↑");
  await until(
    async () => (await page.getByRole("table").getByRole("link").allTextContents()).join() === "fit/3,fit/2,fit/1",
  );
  await click("link", "Report");
  await page.getByRole("row", { name: /^fit\/1 loss .* A LATER ATTEMPT FAILED/ }).waitFor();
  await page.getByRole("row", { name: /^fit\/2 loss 1000000.02 1000000 - 1000000.01 \+0.015 .* FAILED/ }).waitFor();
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
  await fitsAPhone(visited, ["Results"], expect);
  expect(visited.mishaps).toEqual([]);
});
