// Runs the Python package's tests on this build, or says why not.
import { spawnSync } from "node:child_process";

const python = process.env.DROVER_PYTHON ?? "python3";
if (spawnSync(python, ["-c", "import pytest, cloudpickle, pandas"]).status === 0) {
  const args = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"];
  process.exitCode = spawnSync(python, args, { cwd: "python", stdio: "inherit" }).status ?? 1;
} else console.log(`SKIPPED: the tests of the Python package, since ${python} lacks pytest, cloudpickle or pandas.`);
