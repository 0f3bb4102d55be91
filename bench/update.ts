import { readdirSync } from "node:fs";
import type { Bench } from "./measure.ts";

const MODEL = `awk 'BEGIN { for (at = 0; at < 2000; at++) print ENVIRON["p" at] + ENVIRON["p" (at + 2000)] }' >y`;
const PEAK = `process.on("exit", () => require("node:fs").writeFileSync("peak", String(process.resourceUsage().maxRSS / 1024)));`;

/** Times the whole task, with the files that it reads and writes. */
export async function update(bench: Bench): Promise<void> {
  const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
  bench.write(
    "observed.csv",
    ["response,index,value,error", ...range(2000).map((at) => `y,${at},1,0.1`), ""].join("\n"),
  );
  bench.write("peak.cjs", PEAK);
  for (const localisation of [false, true]) {
    const parameters = Object.fromEntries(range(10_000).map((at) => [`p${at}`, "uniform 0 1"]));
    const calibrate = {
      task: "simulate",
      members: 200,
      parameters,
      responses: { y: "y" },
      observations: "observed.csv",
      weights: [1],
      localisation,
    };
    bench.write("flow.json", { tasks: { simulate: { cwd: "runs/${member}/${iter}", run: MODEL } }, calibrate });
    await bench.run("summary/0");
    const parts = readdirSync(`${bench.dir}/.drover/flow/calibration`).filter((name) => name.endsWith(".json"));
    const having = (key: string): string =>
      parts.find((name) => key in JSON.parse(bench.read(`.drover/flow/calibration/${name}`))).slice(0, -5);
    bench.env.iter = "0";
    const step = [
      ".drover/flow/calibration/step.mjs",
      "update",
      "calibration/flow",
      having("members"),
      having("inflations"),
    ];
    const seconds = await bench.time(process.execPath, "--require", "./peak.cjs", ...step);
    console.log(
      `  ${localisation ? "with" : "without"} localisation: ${seconds.toFixed(1)} s, ${Number(bench.read("peak")).toFixed(0)} MB`,
    );
  }
}
