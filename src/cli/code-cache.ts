import type { Script } from "node:vm";

// Importing one of Node's modules evaluates all of its lazy exports, which takes longer than the rest of this file.
const { readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { basename } = process.getBuiltinModule("node:path");
const { crc32 } = process.getBuiltinModule("node:zlib");
const vm = process.getBuiltinModule("node:vm");

/** Where the build keeps V8's bytecode for a bundle. Any other Node finds none, and compiles as usual. */
export function cacheOf(bundle: string): string {
  return `${bundle}.${process.version}-${process.platform}-${process.arch}.cache`;
}

/** V8 trusts bytecode, and crashes on a damaged one, so a checksum follows it. */
export function checksumOf(bytecode: Buffer): Buffer {
  return Buffer.from(Uint32Array.of(crc32(bytecode)).buffer);
}

function readCache(bundle: string): Buffer | undefined {
  try {
    const bytes = readFileSync(cacheOf(bundle));
    const bytecode = bytes.subarray(0, -4);
    return checksumOf(bytecode).equals(bytes.subarray(-4)) ? bytecode : undefined;
  } catch {
    return undefined;
  }
}

/** Runs a bundle, which is the text of one function. Compiling it anew would take a third of a small run. */
export function start(bundle: string, meta: ImportMeta): Script {
  const script = new vm.Script(readFileSync(bundle, "utf8"), {
    filename: basename(bundle),
    cachedData: readCache(bundle),
  });
  script.runInThisContext()(createRequire(meta.url), meta);
  return script;
}
