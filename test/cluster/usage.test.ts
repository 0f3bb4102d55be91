import { describe } from "vitest";
import { testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";

const lab = await useLab("slurm24");
const test = testOn(lab);
const MB = 2 ** 20;

/** Holds 200 MB, and ends when its own CPU time is two seconds, however busy the machine is. */
const BURN = `#include <stdlib.h>
#include <time.h>
int main(void) {
  volatile char *held = malloc(200 << 20);
  for (long at = 0; at < 200 << 20; at += 512) held[at] = 1;
  while (clock() < 2 * CLOCKS_PER_SEC) for (int at = 0; at < 100000; at++) held[at]++;
  return 0;
}
`;
const PILOT = { node: { cores: 2 }, pilots: [{ nodes: 2, time: "10m" }], lost_after: "1m" };

async function rowsAfter(flow) {
  flow.write("burn.c", BURN);
  await flow.spawn(["cc", "-o", "burn", "burn.c"]).done;
  await flow.exits(0, "run flow.yaml");
  const rows = JSON.parse((await flow.exits(0, "results --json")).stdout);
  return Object.fromEntries(rows.map((row) => [row.id, row]));
}

function expectRanks(expect, { cpuSeconds, peakBytes }, ranks, launches = 1) {
  expect(Math.abs(cpuSeconds / (2 * ranks * launches) - 1)).toBeLessThan(0.2);
  expect(Math.abs(peakBytes / (200 * MB * ranks) - 1)).toBeLessThan(0.2);
}

describe.concurrent("what a task has used", () => {
  test.for([
    ["jobs", {}],
    ["a pilot", PILOT],
  ])("is measured over all ranks, in %s", async ([, site], { slurm, expect }) => {
    const spread = { ranks: 2, nodes: 2 };
    const flow = slurm(
      {
        plain: { run: "./burn; true", memory: "4G" },
        mpi: { ...spread, run: "$LAUNCH ./burn", memory: "4G" },
        bare: { ...spread, run: "true" },
      },
      site,
    );
    const { plain, mpi, bare } = await rowsAfter(flow);
    expectRanks(expect, plain, 1);
    expectRanks(expect, mpi, 2);
    expect(bare).toMatchObject({ cpuSeconds: null, peakBytes: null });
    expect(new Set(mpi.hosts).size).toBe(2);
    expect([...plain.hosts, ...mpi.hosts].join()).toMatch(/^(node\d,?){3}$/);
    expect((await flow.exits(0, "export")).stdout).toContain(`,success,0,,,${mpi.cpuSeconds},${mpi.peakBytes},`);
    const { advice } = JSON.parse((await flow.exits(0, "report --json")).stdout);
    for (const name of ["plain", "mpi"])
      expect(advice.join("\n")).toMatch(new RegExp(`${name}: asked for 4G, peak 20\\d.*memory: 512M`));
  });

  test("counts a rank once where it is the launcher's child, and launches one after another", async ({
    slurm,
    expect,
  }) => {
    const flow = slurm({ mpi: { site: "here", ranks: 2, run: "$LAUNCH ./burn; $LAUNCH ./burn" } });
    flow.edit({ ...flow.workflow, sites: { here: { scheduler: "local", node: { cores: 2 } } } });
    expectRanks(expect, (await rowsAfter(flow)).mpi, 2, 2);
  });

  test("adds up the processes of a job", async ({ slurm, expect }) => {
    const flow = slurm({ both: { cores: 2, run: "./burn & ./burn; wait # with no mpirun" } });
    expectRanks(expect, (await rowsAfter(flow)).both, 2);
  });

  test("lets a rank hear a signal once, whether it alone is sent it or its whole group", async ({ slurm, expect }) => {
    const flow = slurm({ mpi: { ranks: 2, run: "$LAUNCH python3 rank.py" } });
    flow.write(
      "rank.py",
      `import os, signal, time
heard, first = [], int(os.environ["SLURM_TASK_PID"])
for name in signal.SIGUSR1, signal.SIGINT:
    signal.signal(name, lambda number, _: heard.append(number))
for send, name in (os.kill, signal.SIGUSR1), (os.killpg, signal.SIGUSR1), (os.kill, signal.SIGINT):
    if send is os.kill or os.environ["SLURM_PROCID"] == "0":
        send(first if send is os.kill else os.getpgrp(), name)
    time.sleep(2)
if os.environ["SLURM_PROCID"] == "0":
    os.system(f"mark '{heard}'")
`,
    );
    await flow.exits(0, "run flow.yaml");
    expect(flow.marks()).toEqual(["[10, 10, 2]"]);
  });

  test("stays empty where ranks were started out of sight", async ({ slurm, expect }) => {
    const flow = slurm({
      script: { script: "job.sh" },
      option: { ranks: 2, run: "$LAUNCH --label sleep 1" },
      named: { run: "srun true" },
      mixed: { ranks: 2, run: "$LAUNCH sleep 1; srun sleep 1" },
    });
    flow.write("job.sh", "#!/bin/bash\n#SBATCH -n 1\nsrun sleep 2\n");
    const rows = await rowsAfter(flow);
    expect(Object.values(rows).map(({ cpuSeconds, peakBytes }) => cpuSeconds ?? peakBytes)).toEqual([
      null,
      null,
      null,
      null,
    ]);
    expect((await flow.exits(0, "why script")).stdout).toContain(` on ${rows.script.hosts[0]} `);
  });
});
