// Builds drover when npm installs it from its source.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from "node:fs";

const { npm_config_global, npm_config_global_prefix, npm_package_name, _PACOTE_NO_PREPARE_ } = process.env;

// To prepare a git URL, npm runs an install in its clone. Under --global that one is global too: it leaves out the
// build's tools, and puts a link to the short-lived clone where the package is about to be unpacked.
if (npm_config_global === "true") {
  if (!existsSync("node_modules/esbuild"))
    execFileSync("npm", ["ci", "--global=false", "--include=dev", "--ignore-scripts"], { stdio: "inherit" });
  const place = `${npm_config_global_prefix}/lib/node_modules/${npm_package_name}`;
  const isLinked =
    lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(place) === process.cwd();
  if (isLinked && !_PACOTE_NO_PREPARE_ && /\/_cacache\/tmp\/git-clone/.test(process.cwd())) {
    rmSync(place);
    mkdirSync(place);
  }
}
await import("./build.mjs");
