import { readFileSync } from "node:fs";
import { DROVER } from "./flow.ts";

/** What differs from run to run: times, and the digits of an estimate of pi. */
const steady = (line) =>
  line
    .replace(/\b\d[\d.]*(ms|s|m)(\d+s)?\b/g, "TIME")
    .replace(/3\.1\d+/, "PI")
    .trimEnd();

/**
 * Does what a page says in one shell: it saves each block that follows "Save this as `NAME`:", and types each `$` line of a
 * console block. The lines that are shown must be printed, in their order. `spell` may change a command.
 */
export async function follow(page, flow, expect, spell = (command) => command) {
  const blocks = [...readFileSync(page, "utf8").matchAll(/(?:Save this as `(.+)`:\n\n)?```(\w+)\n([\s\S]*?)```/g)];
  for (const [, name, , text] of blocks) if (name) flow.write(name, text);
  const steps = blocks.flatMap(([, , kind, text]) => (kind === "console" ? text.split(/^\$ /m).slice(1) : []));
  const script = steps.map((step) => `${spell(step.split("\n")[0])}\necho "=== $?"\n`).join("");
  const { stdout } = await flow.spawn(["bash", "-c", `exec 2>&1\n${script}`]).done;
  const printed = stdout.split(/^=== (\d+)\n/m);
  expect(steps.length).toBeGreaterThan(0);
  for (const [at, step] of steps.entries()) {
    const [command, ...shown] = step.trimEnd().split("\n");
    const rest = printed[2 * at].split("\n").map(steady);
    const missing = shown.map(steady).filter((line) => rest.splice(0, rest.indexOf(line) + 1).length === 0);
    expect([missing, printed[2 * at + 1]], `${command}\n${printed[2 * at]}`).toEqual([
      [],
      /# exits (\d+)/.exec(command)?.[1] ?? "0",
    ]);
  }
}

/** Puts this build on the flow's PATH. */
export function withCommand(flow) {
  flow.write(`${flow.root}/bin/drover`, `#!/bin/sh\nexec ${DROVER.map((word) => `'${word}'`).join(" ")} "$@"\n`, 0o755);
  return flow;
}
