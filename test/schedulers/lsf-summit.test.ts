import { expect } from "vitest";
import { test } from "../support/flow.ts";

const solve = { site: "olcf", each: { event: "1..50" }, run: "$LAUNCH ./solver", ranks: 384, cores: 1, gpus: 1 };

async function planned(flow, site) {
  const olcf = { preset: "summit", account: "geo111", ...site };
  const made = flow({ sites: { olcf }, tasks: { solve: { ...solve, time: "30m", max_running: 5 } } });
  return (await made.exits(0, "plan flow.yaml --scripts")).stdout.split("\n");
}

const directives = (lines) => lines.filter((line) => line.startsWith("#BSUB"));

test("384 ranks with a GPU each ask Summit for 64 nodes, and for nothing that it refuses", async ({ flow }) => {
  const lines = await planned(flow, {});
  expect(directives(lines)).toEqual([
    '#BSUB -J "solve.runtoken-1-1[1-5]"',
    "#BSUB -q batch",
    "#BSUB -P geo111",
    "#BSUB -nnodes 64",
    "#BSUB -W 0:30",
    "#BSUB -o scheduler.log",
  ]);
  expect(lines).toContain('exec jsrun -n 384 -a 1 -c 1 -g 1 -r 6 -b rs "${__drover_measure[@]}" "$@"');
});

test("a pilot that runs five of them at a time asks for 320", async ({ flow }) => {
  const lines = await planned(flow, { pilots: [{ nodes: "auto", time: "2h" }] });
  expect(directives(lines).filter((line) => /-nnodes|-W|-n |-R/.test(line))).toEqual([
    "#BSUB -nnodes 320",
    "#BSUB -W 2:00",
  ]);
});

test.for([{}, { pilots: [{ nodes: "auto", time: "2h" }] }])(
  "jsrun-erf puts six ranks on each of hosts 1 to 64, with a core and a GPU of their own: %j",
  async (site, { flow }) => {
    const lines = await planned(flow, { launcher: "jsrun-erf", ...site });
    // A core has four threads, and each GPU has seven cores beside it.
    const expected = Array.from({ length: 384 }, (_, rank) => {
      const [host, gpu] = [Math.floor(rank / 6) + 1, rank % 6];
      return `rank: ${rank}: { host: ${host}; cpu: {${gpu * 28}-${gpu * 28 + 3}}; gpu: {${gpu}} }`;
    });
    expect(lines.filter((line) => line.startsWith("rank: "))).toEqual(expected);
  },
);
