import { describe, expect, test } from "vitest";
import { errors, flow, load, oneTask } from "./support.ts";

test("files, checks and hooks go into the plan", async () => {
  const plan = await load(
    String.raw`
vars: {word: ok}
sites: {big: {scheduler: slurm}}
hooks: {run_ended: "echo $x", stalled: null}
defaults: {metrics: {gone: {match: (x)}}}
tasks:
  t:
    run: x
    each: {c: 2026-01-01..2026-01-05/P1D}
    cwd: $\{c}
    not_before: $\{c}+PT1H
    min_success: 80%
    stop_stragglers: 1.25
    optional: true
    stage: {in.txt: "data/$\{c}"}
    inputs: in.txt
    outputs: [a, log]
    stdout: log
    stderr: log
    expect: {stdout: "^$\{word}$", not: [nan, inf]}
    metrics:
      gone: null
      rate: {match: '(?:rate) (\S+)', unit: GB/s, reference: {big: 1e3, "*": 5}, lower: -7%, upper: 2}
      seen: {match: (.+), file: a}
`.replaceAll("$\\{", "${"),
  );
  expect(plan.hooks).toEqual({ run_ended: "echo $x" });
  expect(plan.tasks[0]).toMatchObject({
    notBefore: "${c}+PT1H",
    minSuccess: { percent: 80 },
    stopStragglers: 1.25,
    optional: true,
    files: {
      stage: [["in.txt", "data/${c}"]],
      inputs: ["in.txt"],
      outputs: ["a", "log"],
      stdout: "log",
      stderr: "log",
    },
    expect: { stdout: ["^ok$"], stderr: [], not: ["nan", "inf"] },
    metrics: [
      {
        name: "rate",
        match: "(?:rate) (\\S+)",
        file: null,
        unit: "GB/s",
        references: [
          ["big", "1e3"],
          ["*", "5"],
        ],
        lower: { by: -0.07, absolute: false },
        upper: { by: 2, absolute: true },
      },
      { name: "seen", file: "a", references: [], lower: null, upper: null },
    ],
  });
});

test.each([
  ["not_before: tomorrow", '4:17: not_before: "tomorrow" is not a date'],
  ["min_success: 120%", "is no count or percentage"],
  ["min_success: 2", "min_success is 2, and t has 1"],
  ["stop_stragglers: 2", "add min_success"],
  ["min_success: 1\n    stop_stragglers: 1", "write a number above 1"],
  ["optional: maybe", "is not a flag"],
  ["outputs: [a, '${n}']", "4:18: outputs: ${n} is neither a parameter"],
  ["stage: {a: ~/b}", '"~" means nothing here'],
  ["expect: {stdout: [a, '(']}", "4:26: stdout: Invalid regular expression"],
  ["expect: {not: '(?i)nan'}", "write it as JavaScript does"],
  ["metrics: {m: {unit: s}}", 'has no "match"'],
  ["metrics: {m: {match: a}}", "has 0 groups"],
  ["metrics: {m: {match: (a)(b)}}", "has 2 groups"],
  ["metrics: {m: {match: (a), upper: +5%}}", 'give m a "reference"'],
  ["metrics: {m: {match: (a), reference: 1, lower: 5%}}", "has no sign; write -5%"],
  ["metrics: {m: {match: (a), reference: 1, lower: +5, upper: -5}}", "no value of m can pass"],
  ["each: {r: [1, x]}\n    metrics: {m: {match: (a), reference: '${r}'}}", 'reference of t/x: "x" is not a number'],
])("%s is refused", async (keys, message) => {
  expect(await errors(oneTask(keys))).toEqual([expect.stringContaining(message)]);
});

describe("two instances may not write one file", () => {
  const BIG = "each: {i: 1..2000, j: 1..2000}";

  test.each([
    [{ a: "each: {i: 1..2}, stdout: log" }, "3:32: stdout: a/1 and a/2 both write log; put ${i} in the path or in cwd"],
    [{ a: "cwd: d, outputs: ../x", b: "stderr: ./x" }, "stderr: a and b both write x"],
    [{ a: `${BIG}, outputs: "\${i}"` }, "put ${j} in the path"],
    [{ a: `${BIG}, outputs: "\${i}\${j}"` }, "a/1/11 and a/11/1 both write 111"],
    [{ a: `${BIG}, cwd: "\${j}", outputs: "../\${i}"` }, "both write 1"],
    [{ a: 'each: {i: 1..3000}, outputs: "o/${i}.nc"', b: "outputs: o/7.nc" }, "a/7 and b both write o/7.nc"],
    [{ a: 'each: {i: 1..3000, p: [x, x_1], q: [1_y, y]}, outputs: "${p}_${q}/${i}"' }, "both write x_1_y/1"],
    [{ a: "each: {n: 1..}, outputs: latest" }, "put ${n} in the path"],
    [{ a: "", b: "after: a, each: {f: {glob: '*'}}, outputs: out" }, "put ${f} in the path"],
  ])("%j", async (tasks, message) => {
    expect(await errors(flow(tasks))).toEqual([expect.stringContaining(message)]);
  });

  test("a large sweep is cleared by its templates", async () => {
    const a = `${BIG}, cwd: "r/\${i}", outputs: ["a_\${j}.nc", "b_\${j}.nc"], stdout: "\${j}.log", stderr: /dev/null`;
    expect(
      await errors(flow({ a, b: "each: {i: 1..2}, exclude: {i: 2}, outputs: r/all.nc, stderr: /dev/null" })),
    ).toEqual([]);
  });
});

describe("a site with ssh", () => {
  const remote = (keys, task = "") => `name: demo\nsites: {s: {${keys}}}\ntasks: {t: {run: x, site: s, ${task}}}`;

  test("has a folder there, and takes nothing from this machine", async () => {
    const plan = await load(
      remote("scheduler: local, ssh: me@a, env: {A: '${THERE}'}", "cores: 999, env: {B: '${ALSO}'}"),
    );
    expect(plan.sites[0]).toMatchObject({
      node: null,
      ssh: { hosts: ["me@a"], config: null, workdir: "drover/demo", node: null },
    });
  });

  test("finds its configuration beside the file that names it", async () => {
    const userSites = "s: {scheduler: slurm, ssh: [a, b], ssh_config: conf, workdir: ~/runs, node_path: /opt/node}";
    const { sites, dir } = await load(remote(""), { userSites, files: { ".config/drover/conf": "" } });
    expect(sites[0].ssh).toEqual({
      hosts: ["a", "b"],
      config: `${dir}/.config/drover/conf`,
      workdir: "runs",
      node: "/opt/node",
    });
  });

  test.each([
    ["scheduler: slurm, workdir: w", '"workdir" is only for a site with "ssh"'],
    ["scheduler: slurm, ssh: -v", '"-v" is no host'],
    ["scheduler: slurm, ssh: []", "is an empty list"],
    ["scheduler: slurm, ssh: a, workdir: $SCRATCH/w", "no shell expands"],
    ["scheduler: slurm, ssh: a, ssh_config: c", "/c, is missing"],
    ["scheduler: local, ssh: a, node: {cores: 2}", "t does not fit the nodes of the site s"],
  ])("%s is refused", async (keys, message) => {
    expect(await errors(remote(keys, "cores: 3"))).toEqual([expect.stringContaining(message)]);
  });
});
