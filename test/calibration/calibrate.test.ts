import { describe } from "vitest";
import { test } from "../support/flow.ts";
import { line, valuesOf, workbookOf } from "./support.ts";

const RUN = "run flow.yaml";
const reportOf = async (f) => JSON.parse((await f.exits(0, "report --json")).stdout).calibration;

describe.concurrent("calibrate", () => {
  test("gives a member its values as variables, in JSON, in templates and in its row", async ({ flow, expect }) => {
    const workflow = line({}, { templates: { "deck.in": "deck" } });
    const f = flow({ ...workflow, defaults: { setup: 'echo "$a" >from-setup', time: "5m" } });
    f.write("deck", "a=${a} of ${member}\n");
    await f.exits(0, RUN);
    const values = await valuesOf(f);
    const { a, b } = values["simulate/1/3"];
    expect(a).not.toBe(values["simulate/0/3"].a);
    expect(JSON.parse(f.read("runs/3/1/parameters.json"))).toEqual({ a: Number(a), b: Number(b) });
    expect([f.read("runs/3/1/deck.in"), f.read("runs/3/1/from-setup")]).toEqual([`a=${a} of 3\n`, `${a}\n`]);
    expect(f.lines("calibration/flow/1/parameters.csv")[4]).toBe(`3,${a},${b}`);
    const [{ metrics }] = JSON.parse((await f.exits(0, "results misfit/1/3 --json")).stdout);
    expect(metrics.misfit).toBeCloseTo(
      [0, 1, 2].reduce((sum, x) => sum + ((a * x + Number(b) - x - 1) / 0.5) ** 2 / 3, 0),
      3,
    );
    expect((await f.exits(0, RUN)).stdout).toContain("Nothing ran");
  });

  test("keeps a member's prior when members and parameters are added", async ({ flow, expect }) => {
    const few = flow(line({ weights: null, members: 2 }));
    const more = flow(line({ weights: null, parameters: { z: "constant 1", ...line().calibrate.parameters } }));
    for (const f of [few, more]) await f.exits(0, RUN);
    expect(await valuesOf(more)).toMatchObject(await valuesOf(few));
  });

  test("keeps the first iteration when the observations or weights are edited, and ends as a fresh run", async ({
    flow,
    expect,
  }) => {
    const edited = line({ weights: [2, 1], observations: [{ response: "y", index: 2, value: 2.5, error: 0.4 }] });
    const [f, fresh] = [flow(line()), flow(edited)];
    await f.exits(0, RUN);
    f.edit(edited);
    for (const each of [f, fresh]) await each.exits(0, `${RUN} --changed rerun`);
    expect(f.marks().filter((id) => id.startsWith("simulate/0"))).toHaveLength(5);
    expect(await valuesOf(f)).toEqual(await valuesOf(fresh));
  });

  test("drops a member that fails, or whose response is missing, short or no number", async ({ flow, expect }) => {
    const spoil =
      "case $member in 0) exit 1 ;; 1) rm y.txt ;; 2) echo 1 >y.txt ;; 3) printf '1\\nNaN\\n3' >y.txt ;; esac";
    const workflow = line({ members: 8, task: ["simulate", "after"] }, { min_success: 4 });
    const f = flow({
      ...workflow,
      tasks: { ...workflow.tasks, after: { cwd: "runs/${member}/${iter}", run: `cp y.txt y; cat y >y.txt; ${spoil}` } },
    });
    await f.exits(0, RUN);
    expect(f.marks().filter((id) => id.startsWith("simulate/1"))).toEqual([4, 5, 6, 7].map((n) => `simulate/1/${n}`));
    expect((await f.exits(0, "why misfit/0/2")).stdout).toContain("has 1 number, but y is observed at index 1");
    expect((await f.exits(0, "why misfit/0/3")).stdout).toContain('y.txt:2: "NaN" is not a number');
    expect((await reportOf(f)).iterations.map(({ members }) => members)).toEqual([4, 4]);
  });

  test("stops when too few members come through, and goes on once that is mended", async ({ flow, expect }) => {
    const [f, fresh] = [flow(line({}, { setup: "if [ $member = 2 ] && first try; then exit 1; fi" })), flow(line())];
    await f.exits(1, RUN);
    expect(f.marks()).toHaveLength(4);
    for (const each of [f, fresh]) await each.exits(0, RUN);
    expect(await valuesOf(f)).toEqual(await valuesOf(fresh));
  });

  test("makes its files again if they are deleted", async ({ flow, expect }) => {
    const f = flow(line());
    await f.exits(0, RUN);
    const posterior = f.read("calibration/flow/1/parameters.csv");
    await f.spawn(["rm", "-r", "calibration"]).done;
    expect((await f.exits(2, RUN)).stderr).toContain("is gone, and is needed");
    await f.exits(0, "rerun sample --onward");
    await f.exits(0, RUN);
    expect(f.read("calibration/flow/1/parameters.csv")).toBe(posterior);
  });

  test("lists the observations that it leaves out, and moves no fixed parameter", async ({ flow, expect }) => {
    const observations = [
      [0, 1],
      [1, 500],
      [2, 3],
    ].map(([index, value]) => ({ response: "y", index, value, error: 0.5 }));
    const f = flow(
      line({ observations, parameters: { a: "uniform 0 2", b: "constant 1", c: "normal 0 1" }, fixed: "c" }),
    );
    await f.exits(0, RUN);
    expect((await reportOf(f)).iterations[0].leftOut).toMatchObject([
      { index: 0, why: "no spread" },
      { index: 1, why: "outlier" },
    ]);
    const values = await valuesOf(f);
    expect(values["simulate/1/0"].c).toBe(values["simulate/0/0"].c);
    await f.exits(0, "report --html r.html");
    for (const title of ["Misfit by iteration", "Response y", "Parameter a"]) expect(f.read("r.html")).toContain(title);
  });

  test.for([
    [
      { observations: [{ response: "yy", index: 0, value: 1, error: 1 }] },
      {},
      'there is no response "yy"; did you mean "y"?',
    ],
    [{ observations: [{ response: "y", index: 0, value: 1, error: 0 }] }, {}, "the error must be a number above 0"],
    [{ observations: "none.csv" }, {}, "observations: there is no file none.csv"],
    [{ observations: null }, {}, "an update needs observations"],
    [{ parameters: { a: "uniform 2 1" } }, {}, "min must be less than max"],
    [{ parameters: { a: "normal 0,5 1" } }, {}, "write normal MEAN DEVIATION"],
    [{ task: "simulat" }, {}, 'did you mean "simulate"'],
    [{}, { cwd: "runs/${member}" }, "needs a folder for each member and iteration"],
  ])("refuses %j %j", async ([calibrate, simulate, words], { flow, expect }) => {
    const { stderr } = await flow(line(calibrate, simulate)).exits(2, "plan flow.yaml");
    expect(stderr).toMatch(/^flow.yaml:\d+:\d+: /);
    expect(stderr).toContain(words);
  });
});

test.concurrent("a sample has one row in each stratum of each parameter", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      t: { table: { sample: 10, seed: 1, parameters: { a: "uniform 0 10", b: "uniform 0 10" } }, run: 'mark "$a $b"' },
    },
  });
  await f.exits(0, RUN);
  const [a, b] = [0, 1].map((at) =>
    f
      .marks()
      .map((mark) => Math.floor(mark.split(" ")[at]))
      .join(""),
  );
  expect([a, [...b].sort().join("")]).toEqual(["0123456789", "0123456789"]);
  expect(b).not.toBe(a);
});

test.concurrent("a template's values stay text, and an edit of it or of a var is seen", async ({ flow, expect }) => {
  const workflow = (v) => ({
    vars: { v },
    tasks: { t: { each: { out: ["a\\1&$x"] }, templates: { "in/": "my deck" }, run: "mark" } },
  });
  const f = flow(workflow("${out}é"));
  f.write("my deck", "${out} ${v} $${v} ${HOME} $v\r\nend", 0o555);
  await f.exits(0, RUN);
  expect(f.read("in/my deck")).toBe("a\\1&$x ${out}é ${v} ${HOME} $v\r\nend");
  f.edit(workflow("2"));
  await f.exits(0, `${RUN} --changed rerun`);
  f.write("my deck", "${v}\n");
  await f.exits(0, `${RUN} --changed rerun`);
  expect([f.read("in/my deck"), f.marks().length]).toEqual(["2\n", 3]);
});

test.concurrent("a workbook is a table", async ({ flow, expect }) => {
  const f = flow({ tasks: { t: { table: "t.xlsx", run: 'mark "$name=$rate"' } } });
  f.write(
    "t.xlsx",
    workbookOf({
      Rates: [
        ["name", "rate"],
        ["a, b", 0.1 + 0.2],
        ["007", 2],
      ],
      Empty: [],
    }),
  );
  await f.exits(0, RUN);
  expect(f.marks()).toEqual(["007=2", "a, b=0.3"]);
  f.write("t.xlsx", workbookOf({ A: [["x"]], B: [["y"]] }));
  expect((await f.exits(2, RUN)).stderr).toContain("t.xlsx has several sheets (A, B)");
  f.write("t.xlsx", "name,rate\n");
  expect((await f.exits(2, RUN)).stderr).toContain("t.xlsx cannot be read as a workbook");
});
