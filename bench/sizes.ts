import { readdirSync } from "node:fs";
import { askLargeRun } from "./age.ts";
import { type Bench, DROVER, spread, timesNode } from "./measure.ts";

async function sweepOf(bench: Bench, count: number) {
  bench.write("flow.json", {
    tasks: { t: { each: { i: `1..${count}` }, run: "/bin/true" }, last: { after: "t", run: "/bin/true" } },
  });
  bench.remove(".drover");
  const usage = await bench.usage("run", "flow.json", "-j", "2");
  const files = readdirSync(`${bench.dir}/.drover`, { recursive: true }).length;
  console.log(
    `  ${count} tasks: ${usage.wallS.toFixed(0)} s, controller ${usage.peakMb.toFixed(0)} MB, ${files} files and folders`,
  );
  return usage.wallS / count;
}

/** Run once, for it takes minutes. */
export async function million(bench: Bench, rounds: number): Promise<void> {
  const small = await sweepOf(bench, 100_000);
  const large = await sweepOf(bench, 1_000_000);
  console.log(`  cost for each task: ${(large / small).toFixed(2)} × that at 100,000`);
  console.log(`  status: ${await timesNode(bench, 2 * rounds, () => bench.time(...DROVER, "status"))}`);
  await askLargeRun(bench, rounds);
  for (const flags of [[], ["--csv"], ["--json"]]) {
    const { wallS, peakMb } = await bench.usage("results", ...flags);
    console.log(`  ${["results", ...flags].join(" ")}: ${wallS.toFixed(0)} s, ${peakMb.toFixed(0)} MB`);
  }
  console.log(
    `  restart: ${await timesNode(bench, 2 * rounds, () => bench.time(...DROVER, "run", "flow.json", "-j", "2"))}`,
  );
}

export async function allToAll(bench: Bench, rounds: number): Promise<void> {
  const [times, memories] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const usages = [];
    for (const after of [undefined, "a", "a:finish"]) {
      bench.write("flow.json", {
        tasks: {
          a: { each: { i: "1..10000" }, run: "/bin/true" },
          b: { each: { j: "1..10000" }, after, run: "/bin/true" },
        },
      });
      bench.remove(".drover");
      usages.push(await bench.usage("run", "flow.json", "-j", "2"));
    }
    times.push(...usages.slice(1).map(({ wallS }) => wallS / usages[0].wallS));
    memories.push(...usages.slice(1).map(({ peakMb }) => peakMb / usages[0].peakMb));
  }
  console.log(`  time ${spread(times)} ×, memory ${spread(memories)} × that of 20,000 independent tasks`);
}

export async function output(bench: Bench): Promise<void> {
  for (const megabytes of [50, 5000]) {
    // The task's parent is the agent.
    bench.write("flow.json", {
      tasks: {
        t: { run: `head -c ${megabytes}M /dev/zero` },
        peak: { after: "t", run: "grep VmHWM /proc/$PPID/status > agent" },
      },
    });
    bench.remove(".drover");
    const controller = await bench.usage("run", "flow.json");
    const logs = await bench.usage("logs", "t");
    const agentMb = Number(/\d+/.exec(bench.read("agent"))[0]) / 1024;
    console.log(
      `  ${megabytes} MB printed: peak ${controller.peakMb.toFixed(0)} MB in the controller, ${agentMb.toFixed(0)} in the agent, ${logs.peakMb.toFixed(0)} in logs`,
    );
  }
}
