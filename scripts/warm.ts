// Runs one command from a bundle, and keeps the bytecode of what it used. That of the whole bundle would be slower to load.
import { renameSync, writeFileSync } from "node:fs";
import { cacheOf, checksumOf, start } from "../src/cli/code-cache.ts";

const [bundle] = process.argv.splice(2, 1);
const script = start(bundle, import.meta);
process.on("exit", () => {
  const bytecode = script.createCachedData();
  writeFileSync(`${bundle}.${process.pid}`, Buffer.concat([bytecode, checksumOf(bytecode)]));
  renameSync(`${bundle}.${process.pid}`, cacheOf(bundle));
});
