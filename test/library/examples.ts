import { cpSync } from "node:fs";
import { until } from "../support/processes.ts";
import { startProgram } from "./support.ts";

const PATIENCE_MS = 280_000;

/** The examples, as they are shipped. `site` is the only thing that differs between a laptop and a cluster. */
export function examples(test, site: string[]) {
  const RUN = ["run", "flow.yaml", ...site];
  const copy = (flow, name) =>
    cpSync(`examples/${name}`, flow.dir, {
      recursive: true,
      filter: (path) => !/\/(out|calibration|\.drover)$/.test(path),
    });
  const sitesUsed = ({ tasks }) => [...new Set(tasks.flatMap(({ attempts }) => attempts.map((each) => each.site)))];
  const example = (name, check) =>
    test.concurrent(name, { timeout: 600_000 }, async ({ empty: flow, expect }) => {
      copy(flow, name.split(":")[0]);
      await check(flow, expect);
      // Only some of its tasks are asked for.
      if (name.startsWith("benchmarks")) return;
      const status = await flow.status();
      expect(status.state).toBe("succeeded");
      expect(status.tasks.filter(({ attempts }) => attempts.length > 1)).toEqual([]);
      const isOwn = (task) => task.includes("until") || (name.startsWith("history") && task !== "simulate");
      const work = status.tasks.filter((task) => !isOwn(task.name));
      expect(sitesUsed({ tasks: work })).toEqual([site[1] ?? "local"]);
    });

  example("history-matching: the misfit falls although members fail", async (flow, expect) => {
    await flow.exits(0, RUN);
    const { iterations, parameters } = JSON.parse((await flow.exits(0, "report --json")).stdout).calibration;
    expect(iterations.map(({ members }) => members)).toEqual([96, 93, 90, 87]);
    const misfits = iterations.map(({ misfit }) => misfit.mean);
    expect(misfits).toEqual(misfits.toSorted((a, b) => b - a));
    expect([misfits[0] > 100, misfits[3] < 2]).toEqual([true, true]);
    // The observations came from 0.5 x^2 + x + 3.
    expect(parameters[0].posterior.mean).toBeCloseTo(0.5, 1);
  });

  example("forecast: a stop half-way changes nothing, and the branch rejoins", async (flow, expect) => {
    flow.shim("cp", 'case $1 in forecast.*T12:00Z) mark; await restarted ;; esac; real "$@"');
    const first = flow.start(RUN);
    await until(() => flow.marks().length > 0 || first.code !== null, PATIENCE_MS);
    await flow.exits(0, "stop");
    expect((await first.done).code).toBe(3);
    flow.open("restarted");
    await flow.exits(0, "run flow.yaml");
    expect(flow.calls("cp")).toHaveLength(5);
    expect(await flow.results()).toMatchObject({
      "model/2026-01-01T12:00Z": "failed: exit",
      "short_steps/2026-01-01T12:00Z": "succeeded: success",
      "short_steps/2026-01-01T18:00Z": "skipped",
    });
    const errors = ["01", "02"].map((day) => Number.parseFloat(flow.read(`out/error.2026-01-${day}T00:00Z`)));
    expect(errors[0]).toBeGreaterThan(0.3);
    expect(errors[1]).toBeLessThan(0.1);
  });

  example("sweep: the best of 24 settings is run again", async (flow, expect) => {
    await flow.exits(0, RUN);
    const rows = JSON.parse((await flow.exits(0, "results --sort loss --json")).stdout);
    const [final, best] = rows;
    expect(rows.filter(({ name }) => name === "train")).toHaveLength(24);
    expect([final.name, best.name, final.params]).toEqual(["final", "train", best.params]);
    expect(final.metrics.loss).toBeLessThan(1e-12);
    expect(flow.lines("flow.yaml").length).toBeLessThan(20);
  });

  example("benchmarks: a slowed benchmark fails against its history", async (flow, expect) => {
    // With a clock of our own, the speeds do not depend on how busy this machine is.
    flow.write("clock.h", "#include <time.h>\nstatic clock_t now;\n#define clock() (now += TICK)\n");
    flow.shim("cc", `real -include '${flow.path("clock.h")}' -DTICK="$(cat '${flow.path("tick")}')" "$@"`);
    flow.write("sizes.csv", "size,iterations\n64,119\n");
    const night = (code, tick) => {
      flow.write("tick", String(tick));
      return flow.exits(code, ["run", "--fresh", "flow.yaml", "nightly", ...site]);
    };
    for (const tick of [1000, 1100, 900, 1000, 1050]) await night(0, tick);
    const { stdout } = await night(1, 3000);
    expect(stdout).toMatch(/solve\/O2\/64\/119 +speed +2437 Mflop\/s +7311 +-66.7% +3655.5\.\. +[▅-█]{5}▁ +FAIL/);
    expect(stdout).toContain("the reference is 7311, the median of its last 5 passes");
    expect((await flow.exits(0, "results --history solve")).stdout).toMatch(
      /solve\/O0\/64\/119 +speed +6 +[▅-█]{5}▁ +7311 .* failed/,
    );

    const rows = JSON.parse((await flow.exits(0, "results scratch --json")).stdout);
    expect(rows.map(({ hosts }) => hosts)).toEqual(rows.map(({ params }) => [params.node]));
    expect(rows).toHaveLength(site.length > 0 ? 4 : 1);
    expect(await flow.results()).toMatchObject({ "large/O2": "waiting", "solve/O2/64/119": "failed: check" });
    const { stdout: junit } = await flow.exits(0, "export --format junit");
    expect(junit.match(/<failure /g)).toHaveLength(2);
    expect(junit).toMatch(/name="gpus[^>]*>[^"]*(<property .*\s*)*[^"]*<skipped message="skipped: on purpose/);
    expect(sitesUsed(await flow.status())).toEqual([site[1] ?? "local"]);
  });

  example("adaptive: a driver that is killed repeats nothing", async (flow, expect) => {
    flow.shim(
      "awk",
      'case $* in *energy.awk) mark; case $DROVER_TASK in stage2/*) await killed ;; esac ;; esac; real "$@"',
    );
    const first = startProgram(flow, flow.read("driver.ts"), ...site);
    await until(() => flow.marks().length > 5 || first.code !== null, PATIENCE_MS);
    expect((await first.kill()).code).toBe("SIGKILL");
    flow.open("killed");
    const { code, stdout, stderr } = await startProgram(flow, flow.read("driver.ts"), ...site).done;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    // The least energy is -4 / (3 pi), at 8 / (9 pi).
    expect(stdout).toMatch(/^stage 1: .*alpha 0\.28\d, energy -0\.4244\d Ha\n$/s);
    expect(flow.marks()).toEqual((await flow.status()).tasks.map(({ id }) => id).sort());
  });
}
