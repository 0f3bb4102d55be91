// Shows that the checks can fail: takes one safeguard out at a time, in memory only, and expects a violation.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { bundle } from "../scripts/bundle.mjs";
import { RULES } from "./reruns/rules.ts";
import { SAFEGUARDS, type Safeguard } from "./safeguards.ts";

const SEEDS = 3000;
/** For CI: one of each kind, among those that few seeds find. */
const SHORT = [
  "claim",
  "seal",
  "kill confirmation",
  "a journal's lost start is refused",
  "a cancel of last resort",
  "the environment is mended",
  "an early glob is read again",
  "a hook is claimed",
  "an output that cannot be fetched fails",
  "a pilot stays in an open run",
  "the counters are kept",
  "other upstream instances repeat a task",
  "an offset stops a rerun",
];

function without({ file, pattern, replacement }: Safeguard) {
  const contents = readFileSync(file, "utf8").replace(pattern, replacement);
  return {
    name: "mutant",
    setup: (build) => build.onLoad({ filter: new RegExp(`/${file}$`) }, () => ({ contents, loader: "ts" })),
  };
}

const { values, positionals } = parseArgs({ options: { short: { type: "boolean" } }, allowPositionals: true });
const all = [...SAFEGUARDS, ...RULES];
const asked = values.short ? SHORT : positionals;
for (const name of asked.length > 0 ? asked : all.map((each) => each.name)) {
  const safeguard = all.find((each) => each.name === name);
  if (safeguard === undefined) throw new Error(`there is no safeguard or rule named "${name}"`);
  const simulation = await bundle(RULES.includes(safeguard) ? "sim/reruns/main.ts" : "sim/main.ts", "mutant", [
    without(safeguard),
  ]);
  const { seed } = safeguard;
  const seeds = seed === undefined ? ["--seeds", `${SEEDS}`] : ["--from", `${seed}`, "--seeds", "1"];
  const { stdout } = spawnSync(process.execPath, [simulation, ...seeds], { encoding: "utf8" });
  const found = /^seed \d+: .*/m.exec(stdout)?.[0];
  console.log(`${name.padEnd(44)} ${found?.slice(0, 200) ?? `NOT FOUND with ${seeds.join(" ")}`}`);
  if (found === undefined) process.exitCode = 1;
}
