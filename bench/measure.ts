import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";

export const DROVER = [process.execPath, resolve("dist/drover.js")];

export function isInstalled(...argv: string[]): boolean {
  return spawnSync(argv[0], argv.slice(1), { stdio: "ignore" }).status === 0;
}

/** Written at exit by the controller alone, so that what it starts is not counted. */
const PROBE = `if (/drover.js$/.test(process.argv[1])) process.on("exit", () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  require("node:fs").writeFileSync(__dirname + "/usage", JSON.stringify({ cpuS: (userCPUTime + systemCPUTime) / 1e6, peakMb: maxRSS / 1024 }));
});`;

/** A folder for one benchmark. */
export class Bench {
  readonly dir = mkdtempSync(`${tmpdir()}/drover-bench-`);
  /** Extra certificates would slow each start of Node, and so flatter what is measured in those. */
  env: Record<string, string> = {
    ...process.env,
    PATH: `${this.dir}/bin:${process.env.PATH}`,
    NODE_EXTRA_CA_CERTS: undefined,
  };

  write(name: string, content: unknown): void {
    mkdirSync(dirname(`${this.dir}/${name}`), { recursive: true });
    writeFileSync(`${this.dir}/${name}`, typeof content === "string" ? content : JSON.stringify(content), {
      mode: 0o755,
    });
  }

  read(name: string): string {
    return readFileSync(`${this.dir}/${name}`, "utf8");
  }

  remove(name = ""): void {
    rmSync(`${this.dir}/${name}`, { recursive: true, force: true, maxRetries: 5 });
  }

  start(argv: string[]) {
    return spawn(argv[0], argv.slice(1), { cwd: this.dir, env: this.env, stdio: ["ignore", "ignore", "inherit"] });
  }

  /** Seconds of wall time for the whole command, which must succeed. */
  async time(...argv: string[]): Promise<number> {
    const began = performance.now();
    const [code] = await once(this.start(argv), "exit");
    if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}`);
    return (performance.now() - began) / 1000;
  }

  shell(line: string): Promise<number> {
    return this.time("sh", "-c", line);
  }

  /** What a command of drover's prints. */
  output(...args: string[]): string {
    return execFileSync(DROVER[0], [DROVER[1], ...args], { cwd: this.dir, maxBuffer: 1 << 28, encoding: "utf8" });
  }

  /** A new run of flow.json. */
  run(...flags: string[]): Promise<number> {
    this.remove(".drover");
    return this.time(...DROVER, "run", "flow.json", ...flags);
  }

  async usage(...args: string[]): Promise<{ wallS: number; cpuS: number; peakMb: number }> {
    this.write("probe.cjs", PROBE);
    const wallS = await this.time(DROVER[0], "--require", `${this.dir}/probe.cjs`, DROVER[1], ...args);
    return { wallS, ...JSON.parse(this.read("usage")) };
  }
}

/** `0.97 (0.93 to 1.02)` */
export function spread(values: number[]): string {
  const sorted = values.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  const show = (value: number) => Number(value.toPrecision(3));
  return values.length === 1 ? `${show(median)}` : `${show(median)} (${show(sorted[0])} to ${show(sorted.at(-1))})`;
}

/** Runs the baseline and each contender in turn, round after round, and prints their rates as shares of the baseline's. */
export async function race(
  rounds: number,
  baseline: () => Promise<number>,
  contenders: Record<string, () => Promise<number>>,
): Promise<void> {
  const shares = new Map(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const base = await baseline();
    for (const [name, contender] of Object.entries(contenders)) shares.get(name).push(base / (await contender()));
  }
  for (const [name, values] of shares) console.log(`  ${name}: ${spread(values)}`);
}

/** How many times as long as starting Node something takes. */
export async function timesNode(bench: Bench, rounds: number, run: () => Promise<number>): Promise<string> {
  const ratios = [];
  for (let round = 0; round < rounds; round++)
    ratios.push((await run()) / (await bench.time(process.execPath, "-e", "0")));
  return `${spread(ratios)} × node -e 0`;
}
