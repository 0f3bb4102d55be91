// A batch script that runs on this machine.
import { symlinkSync, writeFileSync } from "node:fs";
import { test } from "../support/flow.ts";

const RUN = "run flow.yaml";

function withScript(make, script, keys = {}) {
  const flow = make({ tasks: { t: { script: "my job.sh", site: "local", ...keys } } });
  flow.write("my job.sh", script);
  return flow;
}

test.concurrent.for([[["-v", "${v}"]], ["-v ${v}"]])(
  "it is started by its #! line, and gets the arguments %j as data",
  async ([args], { flow: make, expect }) => {
    const v = '$(id) "a" b';
    const flow = withScript(make, "#!/usr/bin/env node\nconsole.log(JSON.stringify(process.argv.slice(2)))", {
      each: { v: [v] },
      args,
    });
    await flow.exits(0, RUN);
    expect(JSON.parse((await flow.exits(0, "logs t")).stdout)).toEqual(["-v", v]);
  },
);

test.concurrent.for([
  ["#SBATCH -a 2-4:2 -c 1", "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT/$SLURM_NTASKS", ["2/2/1", "4/2/1"]],
  ['#BSUB -J "a[1,3]"', "$LSB_JOBINDEX$LSB_JOBNAME", ["1a", "3a"]],
  ["#PBS -J 1-3:2", "$PBS_ARRAY_INDEX", ["1", "3"]],
  ["#$ -t 2-3", "$SGE_TASK_ID/$NSLOTS", ["2/1", "3/1"]],
  ["#!/bin/sh\n#$ -S /bin/bash", "${BASH##*/}", ["bash"]],
  ["#SBATCH -D there", "${PWD##*/} ${SLURM_SUBMIT_DIR##*/}", ["there work"]],
  ["#SBATCH --input=flow.yaml", "$(head -n 1)", ["tasks:"]],
])("under %s it sees %s", async ([line, words, marks], { flow: make, expect }) => {
  const flow = withScript(make, `${line}\nmark "${words}"\n`);
  await flow.exits(0, RUN);
  expect(flow.marks()).toEqual(marks);
});

test.concurrent("its array has one id, and another in the next pass", async ({ flow: make, expect }) => {
  const flow = withScript(make, '#SBATCH -a 1-3%1\nmark "$iter $SLURM_ARRAY_JOB_ID"\n');
  flow.edit({ tasks: { t: { script: "my job.sh", site: "local" } }, repeat: { tasks: "t", until: '[ "$iter" = 1 ]' } });
  await flow.exits(0, RUN);
  const ids = [...new Set(flow.marks())].map((line) => line.split(" ")[1]);
  expect([flow.marks().length, ids.length, new Set(ids).size]).toEqual([6, 2, 2]);
});

test.concurrent("a task gets it as it is when the task is sent, byte for byte", async ({ flow: make, expect }) => {
  const flow = withScript(make, "mark old\n");
  const mend = String.raw`printf 'mark "$(printf "\xe9" | od -An -tx1)"\n' >"my job.sh"`;
  flow.edit({ tasks: { mend: { run: mend }, t: { script: "my job.sh", after: "mend" } } });
  await flow.exits(0, RUN);
  expect([flow.marks(), flow.list(".")]).toEqual([[" e9"], [".drover", "flow.yaml", "my job.sh"]]);
  await flow.exits(0, "clean");
  expect(flow.list(".drover")).toEqual([".history"]);
});

test.concurrent("one that has gone by then is named", async ({ flow: make, expect }) => {
  const flow = withScript(make, "true\n");
  flow.edit({ tasks: { lose: { run: "rm 'my job.sh'" }, t: { script: "my job.sh", after: "lose" } } });
  expect((await flow.exits(1, RUN)).stdout).toMatch(/t: failed a check: the script .*my job.sh could not be read/);
});

test.concurrent("its copy is no change to a folder that it reads", async ({ flow: make, expect }) => {
  const flow = make({
    tasks: {
      t: { script: "tools/job.sh", inputs: "tools", each: { i: "1..3" }, max_running: 1 },
      u: { after: "t", inputs: "tools", run: "true" },
    },
  });
  flow.write("tools/job.sh", "mark\n");
  await flow.exits(0, RUN);
  expect((await flow.exits(0, RUN)).stdout).toContain("Nothing ran");
});

test.concurrent.for([
  ["/bin/bash", '. "${0%.sh}.conf"; mark "$v $1 $#"'],
  ["/bin/sh -e", '. "./$(basename "$0" .sh).conf"; mark "$v $1 $#"'],
  ["/usr/bin/env bash", '. "${BASH_SOURCE[0]%.sh}.conf"; [ "$0" != "$BASH_SOURCE" ] || mark "$v $1 $#"'],
  [
    "/usr/bin/env python3",
    "import os, sys\nv = open(__file__[:-3] + '.conf').read()[2:]\nos.system(f'mark \"{v} {sys.argv[1]} 1\"')",
  ],
])("under %s it finds a file by its own name", async ([interpreter, body], { flow: make, expect }) => {
  const flow = withScript(make, `#!${interpreter}\n${body}\n`, { args: "a" });
  flow.write("my job.conf", "v=found");
  await flow.exits(0, RUN);
  expect(flow.marks()).toEqual(["found a 1"]);
});

test.concurrent.for(["$0", "${BASH_SOURCE[0]}"])(
  "through a link, %s leads to the script's folder, and an edit does not reach it",
  async (name, { flow: make, expect }) => {
    const flow = make({ tasks: { t: { script: "link.sh" } } });
    flow.write("real/job.sh", `mark started; await edited\n. "$(dirname "$(readlink -f "${name}")")/common.sh"\n`);
    flow.write("real/common.sh", "mark common");
    symlinkSync("real/job.sh", flow.path("link.sh"));
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    writeFileSync(flow.path("real/job.sh"), "exit 9\n".repeat(50));
    flow.open("edited");
    expect([(await run.done).code, flow.marks()]).toEqual([0, ["common", "started"]]);
  },
);
