import type { Event } from "../../src/model/events.ts";
import type { Kernel } from "../world/kernel.ts";

/** Counts the ways out that a controller took. This only measures coverage: no check reads the events. */
export function markPaths(kernel: Kernel, event: Event): void {
  switch (event.type) {
    case "settled":
      if (event.result.outcome !== "success") kernel.mark(`outcome ${event.result.outcome}`);
      if (event.result.detail?.includes("time ran out")) kernel.mark("pilot ran out of time");
      break;
    case "extended":
      if (event.passes || event.window) kernel.mark(event.passes ? "another pass" : "window moved");
      if (event.read) kernel.mark(kernel.reached.has("glob read") && event.early ? "glob read again" : "glob read");
      break;
    case "trouble":
      if (event.trouble.kind === "nodes") kernel.mark("nodes asked for again");
      break;
    case "discarded":
      kernel.mark("result discarded");
      break;
    case "stale":
      kernel.mark("result left stale");
      break;
    case "ending":
      if (event.result.outcome === "timeout") kernel.mark("straggler stopped");
      if (event.result.outcome === "success") kernel.mark("service ended");
      if (event.result.detail?.includes("is down")) kernel.mark("job for a dead node removed");
      break;
    case "reset":
      if (event.instances.length === 1 && event.instances[0].task === "db") kernel.mark("service started again");
      break;
    case "emitted":
      kernel.mark("name emitted");
      break;
    case "polled":
      if (event.output !== null) kernel.mark("wait_for repeated");
      break;
    case "expired":
      kernel.mark("instance expired");
      break;
    case "marked":
      if (event.ahead) kernel.mark("cycle marked ahead");
      break;
    case "stalled":
      kernel.mark("run stayed");
      break;
    case "withdrawn":
      kernel.mark("attempt withdrawn");
      break;
    case "due":
      kernel.mark("retry after a delay");
      break;
    case "repaired":
      kernel.mark("journal repaired");
      break;
    case "cancelling":
      if (event.end === "failed") kernel.mark("fail-fast");
      break;
    case "job-started":
      if (event.start > 1) kernel.mark("requeue followed");
      break;
    case "agent-opened":
      if ((event.pilot?.start ?? 0) > 1) kernel.mark("pilot requeued");
      break;
    case "agent-draining":
      if (event.damaged) kernel.mark("damaged reports skipped");
      if (event.badHost) kernel.mark("pilot drained for a bad node");
      break;
    case "agent-closed":
      if (event.at === undefined) kernel.mark("agent revoked");
      if (event.agent.includes(".") && event.reason.includes("no task")) kernel.mark("pilot left when idle");
      break;
    case "clock-jumped":
      kernel.mark("clock's jump taken out");
      break;
    case "false-start":
      kernel.mark("false start");
      break;
  }
}
