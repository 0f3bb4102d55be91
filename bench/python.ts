import { execFileSync } from "node:child_process";
import { dirname, resolve } from "node:path";
import { type Bench, DROVER, isInstalled, race } from "./measure.ts";

const PYTHON = process.env.DROVER_PYTHON ?? "python3";
const SCRIPT = resolve("bench/functions.py");

function prepare(bench: Bench): void {
  bench.write("bin/drover", `#!/bin/sh\nexec ${DROVER.join(" ")} "$@"\n`);
  // Parsl looks for its workers on the PATH.
  bench.env = { ...bench.env, PYTHONPATH: resolve("python/src"), PATH: `${bench.env.PATH}:${dirname(PYTHON)}` };
}

export async function functions(bench: Bench, rounds: number): Promise<void> {
  prepare(bench);
  const way = (name: string) => async () => {
    const seconds = (await bench.time(PYTHON, SCRIPT, name)) * (name === "submitit" ? 10 : 1);
    console.log(`  ${name}: ${seconds.toFixed(1)} s`);
    return seconds;
  };
  const others = ["parsl", "submitit"].filter((name) => isInstalled(PYTHON, "-c", `import ${name}`));
  await race(rounds, way("drover"), {
    "drover, 50 calls to a process": way("chunks"),
    "xargs -P2, starting Python with cloudpickle": way("bare"),
    ...Object.fromEntries(others.map((name) => [name, way(name)])),
  });
}

export async function pythonAdd(bench: Bench, rounds: number): Promise<void> {
  prepare(bench);
  for (let round = 0; round < rounds; round++)
    process.stdout.write(`  ${execFileSync(PYTHON, [SCRIPT, "add"], { cwd: bench.dir, env: bench.env })}`);
}
