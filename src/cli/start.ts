import { start } from "./code-cache.ts";
import { runDriver } from "./exec.ts";

const [, , command, driver] = process.argv;
// A driver is a program of its own, with none of the command's handlers.
if (command === "exec" && driver !== undefined && !driver.startsWith("-")) await runDriver(driver, import.meta.url);
else start(`${import.meta.dirname}/${DROVER_BUNDLE}`, import.meta);
