// Python functions and calibrations, on a site that shares no file with this machine.
import { resolve } from "node:path";
import { afterAll } from "vitest";
import { valuesOf } from "../calibration/support.ts";
import { testOver } from "../support/far.ts";
import { withCommand } from "../support/tutorial.ts";
import { privateLab, useLab } from "../support/use-lab.ts";

const ssh = await privateLab("ssh");
afterAll(() => ssh.down());
const test = testOver(ssh, await useLab("slurm24"));
const python = process.env.DROVER_PYTHON ?? "python3";

test.concurrent("an executor brings back results and exceptions, and repeats only a failure", async ({
  far,
  expect,
}) => {
  const f = withCommand(await far({}));
  f.write(
    "calls.py",
    `import sys, time, drover
def now(x):
    return 1 / x and time.time()
far = {"scheduler": "slurm", "ssh": "login1", "ssh_config": "ssh_config", "poll": "1s"}
with drover.Executor(site="far", sites={"far": far}, python=sys.executable) as pool:
    good, bad = pool.submit(now, 1), pool.submit(now, 0)
    print(good.result(), type(bad.exception()).__name__)
`,
  );
  const run = async () =>
    (await f.spawn([python, "-B", "calls.py"], { env: { PYTHONPATH: resolve("python/src") } }).done).output;
  const first = await run();
  expect(first).toMatch(/^[\d.]+ ZeroDivisionError\n$/);
  expect(await run()).toBe(first);
});

test.concurrent("an ERT case takes its program along, and gives the numbers of this machine", async ({
  far,
  expect,
}) => {
  const f = await far({});
  f.write(
    `${f.home}/.config/drover/sites.yaml`,
    `far: {scheduler: slurm, ssh: login1, ssh_config: ${f.path("ssh_config")}, poll: 1s}`,
  );
  f.write(
    "case.ert",
    "NUM_REALIZATIONS 3\nGEN_KW G priors\nGEN_DATA Y RESULT_FILE:y\nOBS_CONFIG seen\nINSTALL_JOB m M\nFORWARD_MODEL m\n",
  );
  f.write("priors", "a NORMAL 0 1\n");
  f.write("seen", "GENERAL_OBSERVATION O { DATA = Y; VALUE = 1; ERROR = 1; };");
  f.write("M", "EXECUTABLE model.sh\n");
  f.write("model.sh", "#!/bin/sh\ncut -d' ' -f2 parameters.txt >y\n", 0o755);
  await f.exits(0, "run case.ert --set mode=ensemble_smoother --site far");
  const there = await valuesOf(f);
  await f.exits(0, "run case.ert --set mode=ensemble_smoother --fresh");
  expect([Object.keys(there).length, there]).toEqual([6, await valuesOf(f)]);
});
