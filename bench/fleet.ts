import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { localClock } from "../src/hosts/local-clock.ts";
import { localFiles } from "../src/hosts/local-files.ts";
import { localProcesses } from "../src/hosts/local-processes.ts";
import { Lease, readLease } from "../src/journal/lease.ts";
import { LineWriter, readMessages } from "../src/journal/lines.ts";
import { AgentFolder } from "../src/model/layout.ts";
import { type Bench, DROVER, spread } from "./measure.ts";

/** Stand-ins for Slurm's commands, which keep a file of rows for each job. Nothing is started. */
function fakeSlurm(bench: Bench, squeue = "cat"): void {
  mkdirSync(`${bench.dir}/queue`, { recursive: true });
  bench.write(
    "bin/sbatch",
    `#!/bin/bash
id=$(( $(ls ${bench.dir}/queue | wc -l) + 1 )) name=$(sed -n 's/.*--job-name=//p' job.sh) last=$(sed -n 's/.*--array=0-//p' job.sh)
if [ "$last" ]; then seq -f "\${id}_%g|PENDING|0|N/A|N/A|Priority|$name" 0 "$last"; else echo "$id|RUNNING|0|1|N/A|None|$name"; fi >${bench.dir}/queue/$id
echo $id
`,
  );
  bench.write("bin/squeue", `#!/bin/sh\n${squeue} ${bench.dir}/queue/* 2>/dev/null; exit 0\n`);
  for (const name of ["scancel", "sacct"]) bench.write(`bin/${name}`, "#!/bin/sh\n");
}

/** Speaks for one pilot's wrapper and agent, and reports each task done as soon as it gets it. */
async function playPilot(bench: Bench, id: string, nodes: number, isOver: () => boolean): Promise<void> {
  const name = bench.read(`queue/${id}`).trim().split("|").at(-1);
  const [run, token] = [`${bench.dir}/.drover/flow`, name.split(".")[1]];
  const claim = `${run}/jobs/${token}/claims/0.1`;
  try {
    symlinkSync(`${id} node 1`, claim);
    writeFileSync(`${claim}.record`, "start 1 node\n");
    const folder = new AgentFolder(`${run}/agents/${token}.1`);
    while (!existsSync(folder.settings) && !isOver()) await sleep(100);
    await Lease.take(
      localFiles,
      localClock,
      folder.lease,
      await readLease(localFiles, folder.lease),
      localProcesses.self,
    );
    const reports = new LineWriter(localFiles, folder.reports);
    const shape = { cores: 4, threads: 1, gpus: 0, memoryBytes: null };
    reports.add({
      type: "joined",
      at: Date.now(),
      timeLeftMs: null,
      nodes: Array.from({ length: nodes }, (_, at) => ({ ...shape, host: `n${id}-${at}` })),
    });
    for (let offset = 0, left = false; !left && !isOver(); await sleep(500)) {
      const read = await readMessages(localFiles, folder.orders(1), offset);
      offset = read.offset;
      for (const { attempt } of read.messages.flatMap((order) => order.work?.members ?? [])) {
        reports.add({
          type: "started",
          at: Date.now(),
          attempt,
          holds: [{ host: `n${id}-0`, cores: [0], gpus: [] }],
          log: { file: "log.0", from: 0 },
        });
        reports.add({
          type: "ended",
          at: Date.now(),
          attempt,
          result: { outcome: "success", exitCode: 0 },
          logTo: 0,
          usage: { cpuMs: 1, peakBytes: 1 },
        });
      }
      left = read.messages.some(({ type }) => type === "leave");
      if (left) reports.add({ type: "left", at: Date.now(), reason: "it was told to leave" });
      await reports.flush();
    }
    writeFileSync(`${claim}.record`, "start 1 node\nexit 2 0\n");
  } finally {
    bench.write(`queue/${id}`, `${id}|COMPLETED|0|1|N/A|None|${name}\n`);
  }
}

export async function controller(bench: Bench, rounds: number): Promise<void> {
  const [tasks, pilots, nodes] = [600_000, 20, 500];
  const sites = { big: { scheduler: "slurm", node: { cores: 4 }, pilots: [{ nodes, max: pilots, time: "1h" }] } };
  bench.write("flow.json", { sites, tasks: { t: { site: "big", each: { i: `1..${tasks}` }, run: "/bin/true" } } });
  const [rates, peaks] = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const name of [".drover", "queue"]) bench.remove(name);
    fakeSlurm(bench);
    let isOver = false;
    const running = bench.usage("run", "flow.json").finally(() => {
      isOver = true;
    });
    // The pilots start together, so that all 10,000 nodes are in use at once.
    while (readdirSync(`${bench.dir}/queue`).length < pilots && !isOver) await sleep(100);
    await sleep(200);
    await Promise.all(readdirSync(`${bench.dir}/queue`).map((id) => playPilot(bench, id, nodes, () => isOver)));
    const { cpuS, peakMb } = await running;
    rates.push(tasks / cpuS);
    peaks.push(peakMb);
  }
  console.log(`  ${spread(rates)} tasks a second of CPU time, peak ${spread(peaks)} MB`);
}

/** The share of a core that a controller takes, once its submits are done. */
async function idleShare(bench: Bench, squeue: string, seconds: number): Promise<string> {
  for (const name of [".drover", "queue"]) bench.remove(name);
  fakeSlurm(bench, squeue);
  const child = bench.start([...DROVER, "run", "flow.json"]);
  const threads = `/proc/${child.pid}/task`;
  const cpuS = () =>
    readdirSync(threads).reduce(
      (sum, id) => sum + Number(readFileSync(`${threads}/${id}/schedstat`, "utf8").split(" ")[0]) / 1e9,
      0,
    );
  await sleep(45_000);
  const before = cpuS();
  await sleep(seconds * 1000);
  const share = (100 * (cpuS() - before)) / seconds;
  child.kill("SIGKILL");
  return `${share.toFixed(3)}% of a core over ${seconds} s`;
}

export async function idle(bench: Bench): Promise<void> {
  bench.write("flow.json", {
    sites: { big: { scheduler: "slurm" } },
    tasks: { t: { site: "big", each: { i: "1..10000" }, run: "/bin/true" } },
  });
  console.log(`  each listing the same: ${await idleShare(bench, "cat", 190)}`);
  const estimating = 'sed "s/|N.A|/|$(date +%s)|/"';
  console.log(`  each with new estimates of all starts: ${await idleShare(bench, estimating, 190)}`);
}
