import type { World } from "../src/controller/world.ts";
import { fetchOutputs } from "../src/jobs/fetch-outputs.ts";
import { InputError } from "../src/model/errors.ts";
import { type Reply, sleep } from "../src/model/world.ts";
import { GLOBBED } from "./shapes.ts";
import { instanceAt, type Scenario } from "./workflow.ts";
import { Agent } from "./world/agent.ts";
import type { Ground } from "./world/ground.ts";
import type { Process } from "./world/process.ts";
import { remoteHost } from "./world/remote.ts";
import type { Slurm } from "./world/slurm.ts";

/** What a shell script answers: the look for Node over SSH, the touching of files, and a `wait_for` that passes. */
const SHELL_REPLY: Reply = { status: 0, stdout: "node\n", stderr: "" };

/** The world as one of drover's commands has it. */
export function worldOf(ground: Ground, slurm: Slurm, scenario: Scenario, process: Process): World {
  const { host } = process.id;
  const files = ground.disk.filesOf(process);
  const run = (command) =>
    command.argv[0] === "bash"
      ? process.call(false, () => {
          if (command.argv[4] === "refresh") ground.touches.push({ process, dir: command.cwd, folders: command.stdin });
          const polled = /^export DROVER_TASK='?([^\s']+)/m.exec(command.stdin ?? "")?.[1];
          const isMissing = polled !== undefined && ground.kernel.now < ground.tasks.fateOf(polled).arrivesAt;
          return isMissing ? { status: 1, stdout: "not yet", stderr: "" } : SHELL_REPLY;
        })
      : process.call(
          true,
          () =>
            new Promise<Reply>((resolve) =>
              slurm.run(command, process, (reply) => process.deliver(() => resolve(reply))),
            ),
        );
  return {
    files,
    clock: process.clock,
    processes: process.processes,
    user: "user",
    environment: {},
    hosts: { local: { files, run }, remote: async () => remoteHost(ground, { files, run }, scenario) },
    platform: "Linux x86_64",
    readAxes: async (axes) => {
      if (!axes.some((axis) => "path" in axis)) return axes;
      // Until their maker has ended, only the first of the files is there.
      const values = ground.tasks.isDone("update") ? GLOBBED : GLOBBED.slice(0, 1);
      if (!ground.tasks.isDone("update") && ground.tasks.of("update").length === 0 && ground.kernel.random.chance(0.5))
        throw new InputError("no file matches");
      return axes.map((axis) =>
        "path" in axis ? { kind: "list", name: axis.name, values, ...(axis.kind === "glob" && { stems: true }) } : axis,
      );
    },
    noteInputs: async () => {},
    keepResults: async () => {},
    doubtInputs: async () => [],
    examine: async (examination, siteHost) => {
      await siteHost.host.files.list("/");
      await sleep(process.clock, ground.kernel.random.pick([1, 3000]));
      const complaints = await fetchOutputs(examination, siteHost);
      const last = ground.tasks
        .of(instanceAt(examination.checklist.cwd))
        .findLast(({ end }) => end === "success" || end === "bad output");
      const isBad = complaints.length > 0 || (last?.end === "bad output" && last.fate.badFile === undefined);
      return { result: { outcome: isBad ? "check" : "success", exitCode: 0 } };
    },
    startHooks: (batch) => process.call(true, () => ground.hooks.start(process, batch, scenario.hookMs)),
    node: "node",
    keepAgent: async (layout) => `${layout.dir}/agent`,
    launchAgent: (layout, id) => process.call(true, () => void new Agent(ground, layout, id, [host], null)),
    sweepAgent: (id) =>
      process.call(true, () => {
        for (const agent of ground.agents.filter((each) => each.id === id && each.process.id.host === host)) {
          for (const execution of agent.executions)
            if (execution.end === null) ground.tasks.onEnded(execution, "its agent was swept");
          // Nobody will read what it had yet to write.
          if (ground.kernel.reached.has("cancel on a read-only folder")) agent.disturb();
          agent.process.end();
          agent.killTasks();
        }
      }),
    watch: (path, onChange) => ground.disk.watch(process, path, onChange),
  };
}
