// What a changed workflow or a changed input does to holds, globs, loops and open ranges.
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml";
const AGAIN = `${RUN} --changed rerun`;

test.concurrent("a hold outlasts a reload that changes what the task comes after", async ({ flow: make, expect }) => {
  const tasks = (run) => ({
    tasks: { a: { run: "mark; await go" }, b: { after: "a", run }, c: { after: "b", run: "mark" } },
  });
  const flow = make(tasks("false"));
  const run = flow.start(RUN);
  await flow.untilMarks(1);
  await flow.exits(0, "hold c");
  flow.edit(tasks("mark"));
  await flow.exits(0, "reload");
  flow.open("go");
  await flow.untilStatus(({ tasks }) => tasks[2].reason.includes("has been held"));
  expect(flow.marks()).toEqual(["a", "b"]);
  await flow.exits(0, "release");
  expect((await run.done).code).toBe(0);
});

test.concurrent("a glob is read again when the input behind it has changed", async ({ flow: make, expect }) => {
  const split = { inputs: "in", run: "mkdir -p parts; for name in $(cat in); do : >parts/$name; done" };
  const flow = make({
    tasks: { split, use: { after: "split", each: { f: { glob: "parts/*" } }, run: 'mark "$f_stem"' } },
  });
  flow.write("in", "a");
  await flow.exits(0, RUN);
  flow.write("in", "a b");
  await flow.exits(0, AGAIN);
  expect(flow.marks()).toEqual(["a", "a", "b"]);
});

test.concurrent("a loop starts from its first pass when its input has changed", async ({ flow: make, expect }) => {
  const flow = make({
    repeat: [{ tasks: ["step"], as: "iter", until: '[ "$iter" -ge "$(cat in)" ]', max: 5 }],
    tasks: { step: { inputs: "in", run: "mark" } },
  });
  flow.write("in", "2");
  await flow.exits(0, RUN);
  flow.write("in", "0");
  await flow.exits(0, AGAIN);
  expect(flow.marks()).toEqual(["step/0", "step/0", "step/1", "step/2"]);
});

test.concurrent("an open range that has slid on starts from its first value", async ({ flow: make, expect }) => {
  const tasks = (run) => ({
    tasks: { cold: { run }, fc: { each: { c: "1.." }, after: "cold & fc[c-1]", run: 'mark; [ "$c" -lt 30 ]' } },
  });
  const flow = make(tasks("true"));
  await flow.exits(1, RUN);
  flow.edit(tasks("true again"));
  await flow.exits(1, AGAIN);
  expect([flow.marks().length, (await flow.status()).counts.succeeded]).toEqual([60, 30]);
});

test.concurrent("an input that is edited while its task runs, or a new source, counts as changed", async ({
  flow: make,
  expect,
}) => {
  const tasks = (source) => ({
    tasks: { a: { inputs: "in", run: "mark; await go" }, b: { stage: { cfg: source }, cwd: "b", run: "true" } },
  });
  const flow = make(tasks("one"));
  for (const name of ["in", "one", "two"]) flow.write(name, name);
  const run = flow.start(RUN);
  await flow.untilMarks(1);
  flow.write("in", "edited");
  flow.open("go");
  expect((await run.done).code).toBe(0);
  flow.edit(tasks("two"));
  expect((await flow.exits(2, RUN)).stderr).toMatch(/a: its inputs changed[\s\S]*b: its stage changed/);
});

test.concurrent("min_success judges the finest groups that any task gathers", async ({ flow: make, expect }) => {
  const sim = { each: { y: "1..2", m: "1..4" }, min_success: "50%", run: '[ "$y" = 1 ] || [ "$m" = 1 ]' };
  const flow = make({
    tasks: { sim, all: { after: "sim", run: "mark" }, avg: { after: "sim", each: { y: "1..2" }, run: "mark" } },
  });
  await flow.exits(1, RUN);
  expect(flow.marks()).toEqual(["avg/1"]);
});

test.concurrent("a metric's file that cannot be read fails the check", async ({ flow: make, expect }) => {
  const flow = make({ tasks: { a: { run: "ln -s loop loop", metrics: { rate: { match: "(\\d+)", file: "loop" } } } } });
  expect((await flow.exits(1, RUN)).stdout).toContain("ELOOP");
});
