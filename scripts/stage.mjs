// Copies the build, with the Node that runs this script, for a machine that has no Node.
import * as fs from "node:fs";
import { dirname } from "node:path";

function refuse(message) {
  console.error(message);
  process.exit(1);
}

const settings = Object.entries(process.config.variables);
if (settings.some(([name, value]) => /^node_shared(_|$)/.test(name) && String(value) === "true"))
  refuse(`${process.execPath} needs libraries of this system; run this with one of Node's own builds`);
const prefix = dirname(dirname(process.execPath));
const licence = ["LICENSE", "share/doc/nodejs/LICENSE", "share/doc/node/LICENSE", "share/doc/nodejs/copyright"]
  .map((path) => `${prefix}/${path}`)
  .find(fs.existsSync);
if (!licence) refuse(`Node's LICENSE is not in ${prefix}; run this with one of Node's own builds`);
const native = `node_modules/@koromix/koffi-${process.platform}-${process.arch}`;
if (!fs.existsSync(native)) refuse(`${native} is missing; run npm ci with the optional packages`);

/** `parts` are the project's files and folders that go along. */
export function stageInto(root, parts) {
  const filter = (path) => !/^examples\/.*\/(out|calibration|\.drover)$|^node_modules\/koffi\/doc$/.test(path);
  for (const part of ["package.json", "LICENSE", ...parts, "node_modules/koffi", native, "node_modules/jiti"])
    fs.cpSync(part, `${root}/${part}`, { recursive: true, dereference: true, filter });
  fs.cpSync(process.execPath, `${root}/node/node`);
  fs.cpSync(licence, `${root}/node/LICENSE`, { dereference: true });
}
