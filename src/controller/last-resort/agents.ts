import { noticeMs } from "../../engine/index.ts";
import { Lease, readLease } from "../../journal/lease.ts";
import type { AgentId } from "../../model/ids.ts";
import type { Layout } from "../../model/layout.ts";
import { type Clock, type Files, sleep } from "../../model/world.ts";
import type { Search } from "./search.ts";

const LAST_REPORT = /"type":"left".*\n$/;

async function revoke(files: Files, clock: Clock, dir: string): Promise<void> {
  // It fails only if the agent renewed in between.
  for (let seen = await readLease(files, dir); seen; seen = await readLease(files, dir))
    if (await Lease.revoke(files, clock, dir, seen)) return;
}

/** Ends an agent that is in no pilot, with its tasks. `isAfar`: it is reached over SSH. */
export async function endAgent(
  search: Search,
  files: Files,
  layout: Layout,
  id: AgentId,
  isAfar: boolean,
): Promise<void> {
  const { world, deadline, found, left } = search;
  const folder = layout.agent(id);
  if (LAST_REPORT.test((await files.tail(folder.reports, 4096))?.toString() ?? "")) return;
  const lease = await readLease(files, folder.lease);
  const holder = lease?.holder ?? null;
  const liveness = holder === null ? "dead" : isAfar ? "elsewhere" : world.processes.liveness(holder);
  const what = `the agent ${id} with its tasks, as process ${holder?.pid} on ${holder?.host}`;
  if (liveness !== "dead") found.add(id);
  if (deadline === null) {
    if (liveness !== "dead") left.push(what);
    return;
  }
  const isRevoked = await revoke(files, world.clock, folder.lease).then(
    () => true,
    () => false,
  );
  if (!isAfar) await world.sweepAgent(id, holder);
  // An earlier cancel may have taken its lease a moment ago.
  const wasRevoked = lease !== null && holder === null;
  if (liveness !== "elsewhere" && !wasRevoked) return;
  // Its site's settings may be lost, so it gets the longest time that any allows.
  if (isRevoked || wasRevoked) await sleep(world.clock, noticeMs({ lostAfterMs: Number.POSITIVE_INFINITY }));
  else left.push(`${what}; cancel on that host`);
}
