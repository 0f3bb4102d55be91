import { EXIT } from "./exit-codes.ts";

/** Runs a program for which `drover-hpc` is the library beside `starter`. It sees its arguments as under `node`. */
export async function runDriver(driver: string, starter: string): Promise<void> {
  const { statSync } = process.getBuiltinModule("node:fs");
  const { register } = process.getBuiltinModule("node:module");
  const { fileURLToPath, pathToFileURL } = process.getBuiltinModule("node:url");
  const file = process.getBuiltinModule("node:path").resolve(driver);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    console.error(`drover: there is no file ${driver}; name a driver, as in \`drover exec driver.ts\``);
    process.exitCode = EXIT.badInput;
    return;
  }
  process.argv.splice(1, 3, file);
  const library = new URL("index.js", starter).href;
  const hook = `export const resolve = (name, context, next) => next(name === "drover-hpc" ? ${JSON.stringify(library)} : name, context);`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
  if (file.endsWith(".mjs")) await import(pathToFileURL(file).href);
  else {
    const { createJiti } = await import("jiti");
    await createJiti(file, { alias: { "drover-hpc": fileURLToPath(library) }, fsCache: false }).import(file);
  }
}
