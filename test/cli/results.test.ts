import { describe } from "vitest";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml -j 4";
const rowsOf = async (flow, args = "") => JSON.parse((await flow.exits(0, `results --json ${args}`.trim())).stdout);
const cellsOf = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => line.trim().split(/ {2,}/));

const train = {
  each: { rate: [0.5, 0.1, 10], kind: "adam" },
  emits: "note",
  run: 'echo "loss $rate"; echo "note==1+$rate" >>"$DROVER_EMIT"',
  metrics: { loss: { match: "loss (\\S+)" } },
};

describe.concurrent("drover results", () => {
  test("has a row for each instance, in which what is unknown is null", async ({ flow, expect }) => {
    const f = flow({ tasks: { train, bad: { run: "exit 1" }, never: { after: "bad", run: "true" } } });
    await f.exits(1, RUN);
    const rows = await rowsOf(f);
    expect(rows[0]).toEqual({
      id: "train/0.5/adam",
      name: "train",
      params: { rate: "0.5", kind: "adam" },
      state: "succeeded",
      metrics: { loss: 0.5 },
      values: { note: "=1+0.5" },
      site: "local",
      hosts: [expect.any(String)],
      started: expect.stringMatching(/^\d{4}-.*Z$/),
      seconds: expect.any(Number),
      cpuSeconds: expect.any(Number),
      peakBytes: null,
    });
    const nothing = { site: null, hosts: null, started: null, seconds: null, cpuSeconds: null, peakBytes: null };
    expect(rows.at(-1)).toEqual({
      id: "never",
      name: "never",
      params: {},
      state: "skipped",
      metrics: {},
      values: {},
      ...nothing,
    });
    expect((await rowsOf(f, "--sort -loss")).map(({ metrics }) => metrics.loss)).toEqual([
      10,
      0.5,
      0.1,
      undefined,
      undefined,
    ]);
    expect((await rowsOf(f, "train --sort rate")).map(({ params }) => params.rate)).toEqual(["0.1", "0.5", "10"]);
    expect((await f.exits(2, "results --sort los")).stderr).toContain(
      'no result has "los"; use one of id, name, state, rate',
    );
    expect((await f.exits(2, "results trian")).stderr).toContain('no task matches "trian"');
  });

  test("leaves out of the table what says nothing, and keeps text as text in CSV", async ({ flow, expect }) => {
    const f = flow({ tasks: { train: { ...train, metrics: { ...train.metrics, seconds: train.metrics.loss } } } });
    await f.exits(0, RUN);
    const table = cellsOf((await f.exits(0, "results")).stdout);
    expect(table[0]).toEqual(["task", "rate", "loss", "metrics.seconds", "note", "time", "cpu"]);
    expect(table.at(-1)[0]).toMatch(/^All 3 have state succeeded, kind adam, site local, hosts \S+\.$/);
    const [head, first] = (await f.exits(0, "results --csv")).stdout.split("\n");
    expect(head).toBe(
      "id,name,state,rate,kind,loss,metrics.seconds,note,site,hosts,started,seconds,cpuSeconds,peakBytes",
    );
    expect(first).toMatch(/^train\/0.5\/adam,train,succeeded,0.5,adam,0.5,0.5,'=1\+0.5,local,/);
  });

  test("shows no old numbers for an instance that waits again, or was marked", async ({ flow, expect }) => {
    const f = flow({ tasks: { train } });
    await f.exits(0, RUN);
    await f.exits(0, "rerun train/10");
    await f.exits(0, "mark train/0.1 failed");
    expect((await rowsOf(f)).map(({ state, metrics }) => [state, metrics])).toEqual([
      ["succeeded", { loss: 0.5 }],
      ["failed", {}],
      ["waiting", {}],
    ]);
  });

  test("reaches the cycles that have left the window", async ({ flow, expect }) => {
    const step = {
      each: { cycle: "1.." },
      after: "step[-1]",
      run: 'echo "$cycle"; test "$cycle" -lt 60',
      metrics: { n: { match: "(.+)" } },
    };
    const f = flow({ tasks: { step } });
    await f.exits(1, RUN);
    expect((await rowsOf(f)).flatMap(({ metrics }) => metrics.n ?? [])).toEqual(
      Array.from({ length: 59 }, (_, at) => at + 1),
    );
    const { stages } = JSON.parse((await f.exits(0, "report --json")).stdout);
    expect(stages.map(({ name }) => name)).toEqual(Array.from({ length: 60 }, (_, at) => `cycle ${at + 1}`));
  });
});

describe.concurrent("$DROVER_UPSTREAM", () => {
  test("has the same rows, for a task that names it or has the key", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        train,
        named: { after: "train", run: 'cp "$DROVER_UPSTREAM" named.json' },
        keyed: { after: "train", upstream: true, run: "bash copy.sh" },
        other: { after: "train", run: "! env | grep ^DROVER_UP" },
      },
    });
    f.write("copy.sh", 'cp "$DROVER_UPSTREAM" keyed.json');
    await f.exits(0, RUN);
    const rows = await rowsOf(f, "train");
    for (const file of ["named.json", "keyed.json"]) expect(JSON.parse(f.read(file))).toEqual(rows);
    expect((await f.exits(0, "shell named --print")).stdout).toContain('"loss": 0.5');
  });

  test("has rows that have gone to the index, under the controller that wrote them and the next", async ({
    flow,
    expect,
  }) => {
    const gather = { after: "many", run: 'grep -c \'"site": "local"\' "$DROVER_UPSTREAM" >>count' };
    const f = flow({ tasks: { many: { each: { i: "1..6000" }, run: "/bin/true" }, gather } });
    await f.exits(0, RUN);
    await f.exits(0, "rerun gather");
    await f.exits(0, RUN);
    expect(f.lines("count")).toEqual(["6000", "6000"]);
  });

  test("a reader is stale once new patterns give other metrics, and the values stay", async ({ flow, expect }) => {
    const best = { after: "train", upstream: true, run: "mark" };
    const f = flow({ tasks: { train, best } });
    await f.exits(0, RUN);
    f.edit({ tasks: { train: { ...train, metrics: { loss: { match: "loss (\\d)" } } }, best } });
    await f.exits(0, RUN);
    expect((await f.task("best")).stale).toBe("the metrics of train have changed since it was given them");
    expect((await rowsOf(f))[0]).toMatchObject({ metrics: { loss: 0 }, values: { note: "=1+0.5" } });
    expect(f.marks()).toEqual(["best"]);
  });
});

describe.concurrent("a late table", () => {
  const pick = { run: "cp chosen best.csv", inputs: "chosen", outputs: "best.csv" };
  const final = {
    after: "pick",
    table: "best.csv",
    cwd: "runs/${rate}",
    env: { N: "${size}" },
    run: 'mark "$rate $N"',
  };

  test("gives the instances, pairs up, and follows its writer", async ({ flow, expect }) => {
    const plot = { after: "final", table: "best.csv", run: 'mark "plot $rate"' };
    const f = flow({ tasks: { plot, final, pick } });
    f.write("chosen", "rate;size\r\n0.1;5\r\n0.2;6\r\n");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["0.1 5", "0.2 6", "plot 0.1", "plot 0.2"]);
    expect((await f.exits(0, RUN)).stdout).toMatch(/^Nothing ran/);
    f.write("best.csv", "rate,size\n0.3,7\n");
    await f.exits(0, RUN);
    expect(f.marks()).toHaveLength(6);
    f.write("chosen", "size,rate\n9,0.9\n");
    await f.exits(0, `${RUN} --changed rerun`);
    expect(Object.keys(await f.results())).toEqual(["pick", "final/9/0.9", "plot/9/0.9"]);
  });

  test.for([
    ["rat,size\n1,2\n", 'best.csv has no column "rate", which the task uses; did you mean "rat"?'],
    ["rate,PATH\n1,2\n", "best.csv:1:1: the name PATH is reserved"],
    ["rate,size\n1\n2,3\n4,5\n", "best.csv:2:1: this row ends before the column size"],
  ])("that is wrong fails its task, and says why: %j", async ([text, message], { flow, expect }) => {
    const f = flow({ tasks: { pick, final } });
    f.write("chosen", text);
    expect((await f.exits(1, RUN)).stdout).toContain(message);
  });

  test("is read at once if nothing before it declares the file", async ({ flow, expect }) => {
    const f = flow({ tasks: { pick: { ...pick, outputs: "other.csv" }, final } });
    expect((await f.exits(2, RUN)).stderr).toContain("table: there is no file best.csv");
  });
});

test("a late table that is corrected loses its bad row", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      best: { run: "printf 'r\\n9\\n' >best.csv", outputs: "best.csv" },
      final: { after: "best", table: "best.csv", run: 'test "$r" = 1' },
    },
  });
  await f.exits(1, "run flow.yaml");
  f.write("best.csv", "r\n1\n");
  await f.exits(0, "run flow.yaml");
  expect(Object.keys(await f.results())).toEqual(["best", "final/1"]);
});
