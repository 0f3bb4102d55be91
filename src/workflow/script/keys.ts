import { nodesAxisOf } from "../../model/nodes.ts";
import type { FieldKey, Header, Pairs } from "../../model/plan.ts";
import { child, type Entry, entriesOf, mappingOf, type Tree, treeOf } from "../source/tree.ts";
import { FIELD_KEYS } from "../tasks/settings.ts";
import type { Draft } from "../tasks/task.ts";
import { type Asks, type Kept, LAYOUT } from "./asks.ts";
import { variableOf } from "./slurm.ts";

/** The task keys that a script's lines stand for. A line that no value can stand for still unsets a default. */
export function keysOf(asks: Asks, { keys: { location } }: Draft): Tree {
  const unset = [...spokenBy(asks)].map(
    (key): Entry => ({ key, location, value: { kind: "scalar", location, text: "", isNull: true } }),
  );
  const entries = [...asks.values].map(
    ([key, { value, location }]): Entry => ({ key, location, value: treeOf(value, location) }),
  );
  const env = asks.env.map(({ key, value, location }) => ({ key, location, value: treeOf(value, location) }));
  if (env.length > 0) entries.push({ key: "env", location, value: mappingOf(env, location) });
  return mappingOf([...unset, ...entries], location);
}

/** Two of the three keys of a layout settle the third. */
function spokenBy({ kept }: Asks): Set<FieldKey> {
  const spoken = new Set([...kept.values()].flatMap(({ speaksOf }) => speaksOf));
  return LAYOUT.filter((key) => spoken.has(key)).length > 1 ? new Set([...spoken, ...LAYOUT]) : spoken;
}

/** Whether one of the task's own keys, be it null, replaces an option. */
export function isReplaced({ replacedBy }: Kept, own: Tree): boolean {
  return entriesOf(own).some(({ key }) => replacedBy.some((each) => each === key));
}

/** The variables in which Slurm repeats those lines of a script that stand. */
export function lineVariables({ kept, dialect }: Asks, own: Tree): Pairs {
  if (dialect.scheduler !== "slurm") return [];
  return [...kept].flatMap(([option, each]) => (isReplaced(each, own) ? [] : variableOf(option)));
}

/** `draft` has the task's own keys over `defaults`, and nothing yet of the script. */
export function headerOf(asks: Asks, { keys, task }: Draft, own: Tree): Header {
  const spoken = spokenBy(asks);
  const written = new Set(entriesOf(own).map(({ key }) => key));
  const given = new Set<FieldKey>(FIELD_KEYS.filter((key) => written.has(key) || (keys.has(key) && !spoken.has(key))));
  if (child(own, "directives")) given.add("directives");
  if (nodesAxisOf(task)?.queue && keys.has("host")) given.add("queue");
  // Where only the workflow lays the ranks out, drover does all of that.
  if (LAYOUT.some((key) => given.has(key) && keys.has(key)) && !LAYOUT.some((key) => spoken.has(key)))
    for (const key of LAYOUT) given.add(key);
  // These count by the GPU, and go with the line for GPUs. What they came to is then asked for outright.
  if (written.has("gpus")) {
    if (asks.ranksPerGpu || (asks.gpus.has("job") && asks.gpus.has("rank"))) given.add("ranks");
    if (asks.cpusPerGpu) given.add("cores");
    if (asks.memory?.per === "gpu" && keys.written("gpus") === "0") given.add("memory");
  }
  // Newer Slurms take GPUs for each task only beside a count of tasks or of nodes.
  const isCounted = spoken.has("ranks") || spoken.has("nodes");
  if (asks.dialect.scheduler === "slurm" && given.has("gpus") && spoken.has("ranks_per_node") && !isCounted)
    given.add("ranks");
  const options = Array.from(asks.kept, ([{ text, whole }, { replacedBy }]) => ({
    text,
    keys: [...new Set(replacedBy)],
    ...(whole && { whole }),
  }));
  return { scheduler: asks.dialect.scheduler, options, given: [...given] };
}
