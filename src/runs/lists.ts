import { readEnvironment } from "../controller/environment.ts";
import { localWorld } from "../controller/local-world.ts";
import { SiteAccess } from "../controller/site-access.ts";
import type { State } from "../engine/index.ts";
import { Status, withoutOwnOutputs } from "../engine/index.ts";
import { environmentToKeep } from "../model/environment.ts";
import { InputError } from "../model/errors.ts";
import type { Findings } from "../model/events.ts";
import type { Layout } from "../model/layout.ts";
import { nodeQueryOf, withNodes } from "../model/nodes.ts";
import type { NodeListing, NodeQuery } from "../model/sightings.ts";
import { isUnread, withEarlierValues } from "../model/space.ts";
import { readLateAxes } from "../workflow/params/late-table.ts";

async function listNodes(state: State, layout: Layout, query: NodeQuery): Promise<NodeListing> {
  const world = localWorld();
  const environment =
    (await readEnvironment(world.files, layout).catch(() => null)) ?? environmentToKeep(world.environment);
  return new SiteAccess(world, layout, { state, environment }).nodes(query);
}

/** Late globs, lists and nodes only gain values here, so a workflow that deletes its chunks stays done. A table is as its file has it. */
export async function lookAtLists(
  state: State,
  layout: Layout,
): Promise<{ lists: Findings["lists"]; notices: string[] }> {
  const { graph } = state;
  const lists: Findings["lists"] = [];
  const notices: string[] = [];
  const listings = new Map<string, NodeListing>();
  for (const instances of graph.byTask.values()) {
    const { task, space, isFilling, incoming } = instances;
    if (!task.each.some(isUnread) || space.isUnread || isFilling) continue;
    if (incoming.some(({ from }) => from.task !== task && from.count(Status.Queued, Status.Running) > 0)) continue;
    const query = nodeQueryOf(graph.plan, task);
    const listing = query && (listings.get(JSON.stringify(query)) ?? (await listNodes(state, layout, query)));
    if (listing) listings.set(JSON.stringify(query), listing);
    if (listing?.failure !== undefined) {
      notices.push(
        `the nodes of ${task.name} could not be listed again, so it has those that it had: ${listing.failure}`,
      );
      continue;
    }
    try {
      const read = await readLateAxes(
        query && listing ? withNodes(task.each, query, listing.nodes) : task.each,
        graph.plan.dir,
      );
      const axes = withEarlierValues(withoutOwnOutputs(graph, instances, read), task.each, space.axes).map(
        (axis, at) => (task.each[at]?.kind === "table" ? (read[at] ?? axis) : axis),
      );
      if (JSON.stringify(axes) !== JSON.stringify(space.axes)) lists.push([task.name, axes]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  return { lists, notices };
}
