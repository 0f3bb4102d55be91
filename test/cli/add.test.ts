import { describe } from "vitest";
import { DROVER, test } from "../support/flow.ts";

const closed = async (f, code = 0) => {
  await f.exits(0, "close");
  await f.exits(code, "wait");
};

describe.concurrent("drover add", () => {
  test("takes one word as bash, and several as they are but for parameters", async ({ flow, expect }) => {
    const f = flow(null);
    f.write("data/a b.txt", "");
    await f.exits(0, ["add", "--each", "i=1..2", "--", "mark", "$HOME; ${i} ${j}'"]);
    await f.exits(0, ["add", "--each", "x=p, q", "--", 'mark "$x$((1 + 1))"']);
    await f.exits(0, ["add", "--each", "file=data/*", "--", "mark", "${file}"]);
    await closed(f);
    expect(f.marks()).toEqual(["$HOME; 1 ${j}'", "$HOME; 2 ${j}'", "data/a b.txt", "p2", "q2"]);
  });

  test("runs nothing twice, and continues a run that has ended without its failures", async ({ flow, expect }) => {
    const f = flow(null);
    const bad = ["add", "--wait", "--name", "bad", "--", "mark; exit 3"];
    expect((await f.exits(1, bad)).stderr).toContain("bad: exited with code 3");
    await closed(f, 1);
    expect((await f.exits(1, bad)).stdout).toContain("The run already has bad");
    expect((await f.exits(2, "add --name bad -- true")).stderr).toContain("a different task named bad");
    expect(f.controllers()).toEqual([]);
    await f.exits(1, "add --wait --after bad -- mark never");
    await f.exits(0, "cancel");
    await f.exits(0, "add --wait -- mark good");
    await f.exits(0, "add --wait -- mark good");
    expect(f.marks()).toEqual(["bad", "good"]);
  });

  test("may come from many shells at once", async ({ flow, expect }) => {
    const f = flow(null);
    await Promise.all([1, 2, 3, 4, 5, 6].map((n) => f.exits(0, `add --wait -- mark ${n}`)));
    await closed(f);
    expect(f.marks().join("")).toBe("123456");
  });

  test("takes a file or stdin, with the workflow's defaults, in a run that is kept open", async ({ flow, expect }) => {
    const f = flow({ defaults: { env: { WHO: "me" } }, tasks: { first: { run: "mark" } } });
    await f.exits(0, "run flow.yaml --keep-open --detach");
    f.write(
      "more.yaml",
      '\ufeffa:\r\n  after: first\r\n  run: mark "$WHO"; echo x 1.5\r\n  metrics: {x: {match: "x (.*)"}}\r\n',
    );
    const rows = JSON.parse((await f.exits(0, "add more.yaml --wait --json")).stdout);
    expect(rows).toMatchObject([{ id: "a", state: "succeeded", metrics: { x: 1.5 } }]);
    const piped = await f.spawn(["sh", "-c", `echo '{"tasks": {"b": {"run": "mark"}}}' | "$@" add -`, "sh", ...DROVER])
      .done;
    expect(piped.code).toBe(0);
    f.mkdir("below");
    await f.exits(0, ["add", "--dir", "../.drover/flow", "--", 'mark "${PWD##*/}"'], { cwd: "below" });
    await closed(f);
    expect(f.marks()).toEqual(["b", "below", "first", "me"]);
    expect((await f.exits(0, "run flow.yaml")).stdout).toContain("Nothing ran");
  });

  test("names a mistake, and leaves no run", async ({ flow, expect }) => {
    const f = flow(null);
    f.write("more.yaml", "a:\n  run: x\n  corez: 2\n");
    expect((await f.exits(2, "add more.yaml")).stderr).toContain('more.yaml:3:3: unknown key "corez"');
    expect((await f.exits(2, "add ./sim 7")).stderr).toContain("`drover add -- ./sim 7`");
    expect((await f.exits(2, "add --cores 2 more.yaml")).stderr).toContain("--cores is for a command");
    expect((await f.exits(2, "add --site nowhere -- true")).stderr).toContain("nowhere");
    expect(f.list(".")).toEqual(["more.yaml"]);
  });
});

test("a run that add has started does not hide flow.yaml", async ({ flow, expect }) => {
  const f = flow({ tasks: { own: { run: "mark" } } });
  await f.exits(0, "add --wait -- mark a");
  await f.exits(0, "run");
  await f.exits(0, "add --wait -- mark b");
  expect(f.marks()).toEqual(["a", "b", "own"]);
});
