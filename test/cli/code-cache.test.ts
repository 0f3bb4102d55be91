import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, inject, onTestFinished, test } from "vitest";
import { cacheOf } from "../../src/cli/code-cache.ts";

const bundleIn = (dir) => `${dir}/dist/${readdirSync(`${dir}/dist`).find((name) => /^command-\w+\.js$/.test(name))}`;

test("the Node that built drover takes its bytecode", () => {
  const bundle = bundleIn(inject("build"));
  const check = `new vm.Script(fs.readFileSync(process.argv[1], "utf8"), { cachedData: fs.readFileSync(process.argv[2]).subarray(0, -4) }).cachedDataRejected`;
  expect(execFileSync(process.execPath, ["-p", check, bundle, cacheOf(bundle)], { env: {} }).toString()).toBe(
    "false\n",
  );
});

test.each([
  ["missing", (path) => rmSync(path)],
  ["cut short", (path) => writeFileSync(path, readFileSync(path).subarray(0, 100_000))],
  ["damaged", (path) => writeFileSync(path, readFileSync(path).fill(0, 4096, 100_000))],
])("it starts all the same when that is %s", (_, spoil) => {
  const dir = mkdtempSync(`${tmpdir()}/drover-cache-`);
  onTestFinished(() => rmSync(dir, { recursive: true }));
  cpSync(inject("build"), dir, { recursive: true });
  spoil(cacheOf(bundleIn(dir)));
  expect(execFileSync(process.execPath, [`${dir}/dist/drover.js`, "--version"]).toString()).toMatch(
    /^\d+\.\d+\.\d+\n$/,
  );
});
