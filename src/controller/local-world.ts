import { watch } from "node:fs";
import { machine, type, userInfo } from "node:os";
import { fileURLToPath } from "node:url";
import { keepResults } from "../history/kept-results.ts";
import { localClock } from "../hosts/local-clock.ts";
import { localFiles } from "../hosts/local-files.ts";
import { localProcesses } from "../hosts/local-processes.ts";
import { realHosts } from "../hosts/real-hosts.ts";
import { startHooks } from "../hosts/run-hooks.ts";
import { sweepAgent } from "../hosts/sweep.ts";
import { Fingerprints } from "../jobs/fingerprint.ts";
import type { Environment } from "../model/world.ts";
import { AgentProgram } from "./agent-program.ts";
import { launchAgent } from "./launch-agent.ts";
import type { World } from "./world.ts";

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // Containers often have no entry for the user, and schedulers take the number too.
    return process.env.USER ?? String(process.getuid?.());
  }
}

/** One for the life of this process, whose own code is of the same version. */
let installed: AgentProgram | undefined;

export function localWorld(): World {
  installed ??= new AgentProgram(fileURLToPath(new URL("./agent.js", import.meta.url)));
  const program = installed;
  let fingerprints: Fingerprints | undefined;
  return {
    files: localFiles,
    clock: localClock,
    processes: localProcesses,
    user: userName(),
    environment: { ...process.env } as Environment,
    hosts: realHosts,
    platform: `${type()} ${machine()}`,
    startHooks,
    readAxes: async (axes, dir) => (await import("../workflow/params/late-table.ts")).readLateAxes(axes, dir),
    keepResults,
    noteInputs({ workflowDir, task, attempts }) {
      fingerprints ??= new Fingerprints(workflowDir);
      return fingerprints.noteSent(task, attempts);
    },
    doubtInputs: async () => (await fingerprints?.takeDoubted()) ?? [],
    async examine(examination, siteHost) {
      fingerprints ??= new Fingerprints(examination.workflowDir);
      return (await import("../jobs/examine.ts")).examine(examination, siteHost, fingerprints);
    },
    node: process.execPath,
    keepAgent: async (layout) => program.keepIn(layout),
    launchAgent: async (layout, id) => launchAgent(program.keepIn(layout), layout, id),
    sweepAgent,

    watch(path, onChange) {
      try {
        const watcher = watch(path, { persistent: false }, onChange).on("error", () => watcher.close());
        return () => watcher.close();
      } catch {
        // Polling does the same, a little later.
        return () => {};
      }
    },
  };
}
