import type { State } from "../engine/read.ts";
import { Status } from "../engine/read.ts";
import { describeDown } from "../model/nodes.ts";
import { fill } from "../model/template.ts";
import { plural } from "../model/units.ts";
import { some } from "../model/words.ts";

const NODES_NAMED = 50;

/** For the tasks that choose their `host`: the nodes on which they have failed, and those that were left out. */
export function describeNodes({ graph }: State): string[] {
  return [...graph.byTask.values()].flatMap((instances) => {
    const { task, space } = instances;
    const failed = Array.from(space.isUnread ? [] : instances.having(Status.Failed), (index) => {
      const { host } = instances.taskAt(index).fields;
      return host === undefined ? [] : fill(host, instances.lookup(index));
    });
    const bad = [...new Set(failed.flat())];
    const down = space.axes.flatMap((axis) =>
      axis.kind === "list" ? (axis.down ?? []).filter(([name]) => !axis.values.includes(name)) : [],
    );
    return [
      ...(bad.length > 0 ? [`${task.name} failed on ${plural(bad.length, "node")}: ${some(bad, NODES_NAMED)}`] : []),
      ...(down.length > 0
        ? [
            `${task.name} left out ${plural(down.length, "node")} that ${down.length === 1 ? "was" : "were"} down: ${describeDown(down, NODES_NAMED)}`,
          ]
        : []),
    ];
  });
}
