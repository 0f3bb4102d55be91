// Builds a wheel that holds the Python package, the build and this Node. The argument is a folder for it.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { machine, tmpdir } from "node:os";
import { resolve } from "node:path";
import { stageInto } from "./stage.mjs";

const target = resolve(process.argv[2] ?? "build");
const stage = fs.mkdtempSync(`${tmpdir()}/drover-wheel-`);
try {
  fs.cpSync("python/src", `${stage}/src`, { recursive: true, filter: (path) => !/__pycache__|\.egg-info/.test(path) });
  fs.cpSync("LICENSE", `${stage}/LICENSE`);
  stageInto(`${stage}/src/drover/bundle`, ["dist"]);
  // Only here: the command of a source install would hide the drover that it needs.
  const command = '\n[project.scripts]\ndrover = "drover._command:main"\n';
  fs.writeFileSync(`${stage}/pyproject.toml`, fs.readFileSync("python/pyproject.toml", "utf8") + command);
  // Node's own builds need glibc 2.28.
  const platform = `manylinux_2_28_${machine()}`;
  fs.writeFileSync(`${stage}/setup.cfg`, `[bdist_wheel]\nplat_name = ${platform}\n`);
  fs.mkdirSync(target, { recursive: true });
  const build = "import sys; from setuptools.build_meta import build_wheel; build_wheel(sys.argv[1])";
  execFileSync(process.env.DROVER_PYTHON ?? "python3", ["-c", build, target], { cwd: stage, stdio: "pipe" });
  const { version } = JSON.parse(fs.readFileSync("package.json", "utf8"));
  console.log(`${target}/drover_hpc-${version}-py3-none-${platform}.whl`);
} catch (error) {
  console.error(
    `${error.message}\nThe wheel needs setuptools 70.1 or later, in python3 or the one that DROVER_PYTHON names.`,
  );
  process.exitCode = 1;
} finally {
  fs.rmSync(stage, { recursive: true });
}
