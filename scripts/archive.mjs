// Packs the build with the Node that runs this script, for a machine that has no Node. The argument is a folder for it.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { stageInto } from "./stage.mjs";

const LAUNCHER = `#!/bin/sh
root=$(dirname -- "$(readlink -f -- "$0")")/..
exec "$root/node/node" "$root/dist/drover.js" "$@"
`;

const { version, files } = JSON.parse(fs.readFileSync("package.json", "utf8"));
const name = `drover-${version}`;
const target = resolve(process.argv[2] ?? "build", `${name}-${process.platform}-${process.arch}.tar.gz`);
const stage = fs.mkdtempSync(`${tmpdir()}/drover-archive-`);
const root = `${stage}/${name}`;
try {
  stageInto(root, ["README.md", ...files]);
  fs.mkdirSync(`${root}/bin`);
  fs.writeFileSync(`${root}/bin/drover`, LAUNCHER, { mode: 0o755 });
  fs.mkdirSync(dirname(target), { recursive: true });
  execFileSync("tar", ["--owner=0", "--group=0", "--mode=go=u,go-w", "-czf", target, "-C", stage, name], {
    stdio: "inherit",
  });
} finally {
  fs.rmSync(stage, { recursive: true });
}
console.log(target);
