import { describe } from "vitest";
import { line, valuesOf } from "../calibration/support.ts";
import { testOn } from "../support/slurm.ts";
import { useLab } from "../support/use-lab.ts";

const test = testOn(await useLab("slurm24"));
const RUN = "run flow.yaml";

async function undisturbed(flow, workflow) {
  const here = flow(workflow);
  await here.exits(0, RUN);
  return valuesOf(here);
}

describe.concurrent("a calibration on Slurm", () => {
  test("gives the numbers of this machine in a pilot", async ({ slurm, flow, expect }) => {
    const workflow = line({ weights: [2, 1] });
    const f = slurm({}, { node: { cores: 4 }, pilots: [{ time: "10m" }], lost_after: "1m" });
    f.edit({ ...f.workflow, ...workflow });
    await f.exits(0, RUN);
    expect(await valuesOf(f)).toEqual(await undisturbed(flow, workflow));
  });

  test("leaves no job after a cancel that scancel holds up, and then ends as if undisturbed", async ({
    slurm,
    flow,
    expect,
  }) => {
    const f = slurm({});
    f.edit({
      ...f.workflow,
      ...line({ weights: [2, 1] }, { setup: "[[ $iter$member != 1[34] ]] || { mark held; await go; }" }),
    });
    f.shim(
      "scancel",
      '((call > 3)) || { echo "scancel: error: Unable to contact slurm controller" >&2; exit 8; }; real "$@"',
    );
    const run = f.start(RUN);
    await f.untilMarks(10);
    await f.exits(0, "cancel");
    await run.done;
    expect([await f.jobs(), run.output]).toEqual([[], expect.stringContaining("scancel exited with code 8")]);
    f.open("go");
    await f.exits(0, RUN);
    expect(await valuesOf(f)).toEqual(await undisturbed(flow, line({ weights: [2, 1] })));
  });
});
