import { describe } from "vitest";
import { testOn } from "../support/slurm.ts";
import { privateLab } from "../support/use-lab.ts";

const lab = await privateLab("slurm24");
const test = testOn(lab);
const RUN = "run flow.yaml";
const onEveryNode = { each: { node: { nodes: "killable" } }, host: "${node}" };
const drain = (node) => lab.run("scontrol", "update", `nodename=${node}`, "state=drain", "reason=bad disk");
async function resume(node) {
  await lab.run("scontrol", "update", `nodename=${node}`, "state=resume");
  // It counts as not responding until Slurm has heard from it.
  await lab.run("bash", "-c", `while sinfo -hN -n ${node} -o %t | grep -qF '*'; do sleep 0.2; done`);
}

// One at a time, for they drain nodes.
describe("every node of a queue", () => {
  test("is checked but for those that are down, which a later run adds", async ({ slurm, expect }) => {
    const run = 'mark "$node $SLURMD_NODENAME $SLURM_JOB_PARTITION"; test "$node" != node2 || test -e mended';
    const flow = slurm({ check: { ...onEveryNode, run } });
    flow.shim(
      "sinfo",
      '((call > 1)) || { echo "slurm_load_partitions: Unable to contact slurm controller" >&2; exit 1; }; real "$@"',
    );
    await drain("node3");
    const { stdout } = await flow.exits(1, RUN).finally(() => resume("node3"));
    expect(flow.marks()).toEqual([1, 2, 4].map((n) => `node${n} node${n} killable`));
    expect(stdout).toContain(
      "check failed on 1 node: node2\ncheck left out 1 node that was down: node3 (drained: bad disk)\n",
    );
    flow.write("mended", "");
    expect((await flow.exits(0, RUN)).stdout).not.toContain("down");
    expect(flow.marks().map((line) => line.slice(0, 5))).toEqual(["node1", "node2", "node2", "node3", "node4"]);
  });

  test("is not waited for once it has gone down", async ({ slurm, expect }) => {
    const flow = slurm({ check: { ...onEveryNode, run: "true" } });
    flow.shim("sbatch", 'mark sbatch; await drained; real "$@"');
    const run = flow.start(RUN);
    await flow.untilMarks(1);
    await drain("node4");
    flow.open("drained");
    const { code, stdout } = await run.done.finally(() => resume("node4"));
    expect([code, stdout]).toEqual([1, expect.stringContaining("its node node4 is down (drained: bad disk)")]);
    expect((await flow.status()).counts).toMatchObject({ succeeded: 3, failed: 1 });
    expect(await flow.jobs()).toEqual([]);
  });

  test("beats a script's own lines, and a queue that does not exist is named", async ({ slurm, expect }) => {
    const flow = slurm({
      check: { ...onEveryNode, script: "job.sh" },
      typo: { each: { node: { nodes: "bacth" } }, run: "true" },
    });
    flow.write("job.sh", '#!/bin/bash\n#SBATCH -p batch -w node1 -t 5\nmark "$SLURMD_NODENAME $SLURM_JOB_PARTITION"\n');
    expect((await flow.exits(1, RUN)).stdout).toContain("the queue bacth of lab has no nodes; check its name");
    expect(flow.marks()).toEqual([1, 2, 3, 4].map((n) => `node${n} killable`));
  });

  test("cannot be chosen in a pilot", async ({ slurm, expect }) => {
    const flow = slurm(
      { check: { ...onEveryNode, run: "true" } },
      { node: { cores: 8 }, pilots: [{ queue: "killable", time: "10m" }] },
    );
    expect((await flow.exits(2, RUN)).stderr).toContain("give it a site with {extends: lab, pilots: null}");
    flow.edit({ ...flow.workflow, sites: { ...flow.workflow.sites, jobs: { extends: "lab", pilots: null } } });
    await flow.exits(0, "plan flow.yaml --site jobs");
  });
});
