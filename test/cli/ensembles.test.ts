import { describe } from "vitest";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml -j 4";

describe.concurrent("instances", () => {
  test("come from tables, globs and lines, less what is excluded", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        rows: { table: "cases.csv", each: { n: "1..2" }, exclude: [{ well: "b", n: 2 }], run: 'mark "$well $rate $n"' },
        files: { each: { file: { glob: "data/*.txt" } }, run: 'mark "$file $file_stem"' },
        words: { each: { word: { lines: "words" } }, run: 'mark "$word"' },
      },
    });
    f.write("cases.csv", 'well,rate\na,"1, 10"\nb,007\n');
    f.write("data/x y.txt", "");
    f.write("words", "one\n$(two)\n");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["$(two)", "a 1, 10 1", "a 1, 10 2", "b 007 1", "data/x y.txt x y", "one"]);
  });

  test("come from files that an earlier task makes, and an empty glob fails", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        make: { run: "touch a.dat b.dat; seq 2 >list" },
        files: { after: "make", each: { file: { glob: "*.dat" } }, run: 'mark "$file"' },
        lines: { after: "make", each: { n: { lines: "list" } }, run: 'mark "$n"' },
        gather: { after: ["files", "lines"], run: 'mark "saw $(wc -l <../marks)"' },
        none: { after: "make", each: { file: { glob: "*.none" } }, run: "mark" },
      },
    });
    expect((await f.exits(1, RUN)).stdout).toMatch(/none.*\*\.none/);
    expect(f.marks()).toEqual(["1", "2", "a.dat", "b.dat", "saw 4"]);
    f.write("c.none", "");
    await f.exits(0, RUN);
    expect(f.marks()).toEqual(["1", "2", "a.dat", "b.dat", "none/c.none", "saw 4"]);
  });
});

describe.concurrent("tolerated failures", () => {
  test("min_success is judged for each group, through paired tasks", async ({ flow, expect }) => {
    const each = { g: ["good", "bad"], m: "1..3" };
    const f = flow({
      tasks: {
        sim: { each, min_success: "60%", run: "case $g$m in good3 | bad[23]) exit 1 ;; esac" },
        post: { each, after: "sim", run: "true" },
        gather: { each: { g: each.g }, after: "post", run: 'cp "$DROVER_UPSTREAM" "$g.json"' },
      },
    });
    await f.exits(1, RUN);
    expect(await f.results()).toMatchObject({
      "sim/good/3": "failed: exit",
      "post/good/3": "skipped",
      "gather/good": "succeeded: success",
      "gather/bad": "skipped",
    });
    expect(JSON.parse(f.read("good.json")).map(({ id, state }) => `${id} ${state}`)).toEqual([
      "post/good/1 succeeded",
      "post/good/2 succeeded",
      "post/good/3 skipped",
    ]);
    await f.exits(1, RUN);
    expect(await f.results()).toMatchObject({ "sim/good/3": "failed: exit", "sim/bad/3": "failed: exit, exit" });
  });

  test("stop_stragglers ends the slow once the minimum is met", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        sim: {
          each: { m: "1..3" },
          min_success: 2,
          stop_stragglers: 1.5,
          retries: 1,
          run: "[ $m != 3 ] || await never",
        },
        gather: { after: "sim", run: "mark" },
      },
    });
    await f.exits(0, RUN);
    expect((await f.task("sim/3")).attempts).toMatchObject([{ detail: expect.stringContaining("straggler") }]);
    expect(f.marks()).toEqual(["gather"]);
  });

  test("optional tasks may fail or be skipped, and :finish tells how it went", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        plot: { optional: true, run: "false" },
        mail: { optional: true, after: "plot", run: "mark" },
        tidy: { after: "plot:finish", run: 'cp "$DROVER_UPSTREAM" seen.json' },
      },
    });
    await f.exits(0, RUN);
    expect(await f.results()).toEqual({ plot: "failed: exit", mail: "skipped", tidy: "succeeded: success" });
    expect(JSON.parse(f.read("seen.json"))).toMatchObject([{ id: "plot", name: "plot", params: {}, state: "failed" }]);
  });
});

describe.concurrent("a task's files", () => {
  test("are staged, and its streams go to files as well as to the logs", async ({ flow, expect }) => {
    const stage = { "in/deck": "deck.${m}", lib: "lib" };
    const run = "cat in/deck lib/part; echo oh >&2; touch done";
    const files = { stage, inputs: "in/deck", outputs: "done", stdout: "log/out", stderr: "log/err" };
    const f = flow({ tasks: { sim: { each: { m: [1] }, cwd: "runs/${m}", ...files, run } } });
    f.write("deck.1", "deck\n");
    f.write("lib/part", "part\n");
    await f.exits(0, RUN);
    expect([f.read("runs/1/log/out"), f.read("runs/1/log/err")]).toEqual(["deck\npart\n", "oh\n"]);
    expect((await f.exits(0, "logs sim/1")).stdout).toBe("deck\npart\n");
  });

  test("fail it when missing or left over", async ({ flow, expect }) => {
    const f = flow({
      tasks: {
        first: { run: "true" },
        missing: { outputs: "never", run: "true" },
        stale: { outputs: "old", run: "true" },
        starved: { after: "first", inputs: "absent", run: "mark" },
      },
    });
    f.write("old", "");
    const { stdout } = await f.exits(1, RUN);
    for (const text of ["output never is missing", "output old is left over", "input absent is missing"])
      expect(stdout).toContain(text);
    expect(await f.results()).toMatchObject({
      missing: "failed: check",
      stale: "failed: check",
      starved: "failed: check",
    });
    expect(f.marks()).toEqual([]);
  });
});
