import { realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { escapeGlob } from "../../model/globs.ts";
import { workflowSchema } from "../schema/schema.ts";
import { parsePath } from "../schema/section.ts";
import { checkShape } from "../schema/shape.ts";
import { readDocument } from "./document.ts";
import type { Problems } from "./problems.ts";
import { child, entriesOf, mappingOf, merge, scalarsOf, type Tree } from "./tree.ts";

const IN_A_TASK = ["script", "table", "stage.*", "templates.*", "each.*.glob", "each.*.lines"];
/** The keys that name a file for drover to read. */
const PATHS = [
  ...["defaults", "tasks.*", "families.*"].flatMap((task) =>
    IN_A_TASK.flatMap((key) => [`${task}.${key}`, `${task}.when.${key}`]),
  ),
  "sites.*.ssh_config",
  "calibrate.observations",
  "calibrate.design",
].map((path) => path.split("."));

/** A workflow with the files that it includes merged under it, each over the one before. `file` is where it was read. */
export function withIncludes(root: Tree, file: string, problems: Problems, above: string[] = []): Tree {
  let under: Tree | undefined;
  for (const { text, location } of scalarsOf(child(root, "include"))) {
    const written = problems.catching(location, "include", () => parsePath(text));
    if (written === null) continue;
    const path = isAbsolute(written) ? written : join(dirname(file), written);
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      problems.add(location, `include: ${path} is a folder; name a file in it`);
      continue;
    }
    const tree = readDocument(path, problems);
    if (tree === undefined)
      problems.add(location, `include: there is no file ${path}; paths start from the folder of ${file}`);
    if (!tree || (tree.kind === "scalar" && tree.isNull)) continue;
    if (above.includes(realpathSync(path))) {
      problems.add(location, `include: ${path} includes itself, by way of ${file}; remove one include`);
      continue;
    }
    checkShape(workflowSchema, tree, problems);
    if (tree.kind !== "map") continue;
    const whole = withIncludes(tree, path, problems, [...above, realpathSync(path)]);
    const folder = relative(resolve(dirname(file)), resolve(dirname(path)));
    under = merged(
      under,
      PATHS.reduce((each, keys) => moved(each, keys, folder), whole),
    );
  }
  return merged(under, root);
}

/** A task or a family that is only named keeps what it was given below. */
function merged(under: Tree | undefined, over: Tree): Tree {
  if (under === undefined || over.kind !== "map") return over;
  const entries = entriesOf(over).map((entry) => {
    if (!["tasks", "families"].includes(entry.key) || entry.value.kind !== "map") return entry;
    const named = entriesOf(entry.value).map((each) =>
      child(entry.value, each.key) ? each : { ...each, value: mappingOf([], each.location) },
    );
    return { ...entry, value: mappingOf(named, entry.value.location) };
  });
  return merge(under, mappingOf(entries, over.location));
}

/** With a folder in front of the relative paths under these keys. One that starts with a var may be absolute. */
function moved(tree: Tree, keys: string[], folder: string, isGlob = keys.at(-1) === "glob"): Tree {
  const [key, ...rest] = keys;
  if (folder === "") return tree;
  if (tree.kind === "scalar") {
    const stays = key !== undefined || tree.isNull || /^($|\/|~|\$\{)/.test(tree.text);
    return stays ? tree : { ...tree, text: join(isGlob ? escapeGlob(folder) : folder, tree.text) };
  }
  if (key === undefined) return tree;
  if (tree.kind === "list") return { ...tree, items: tree.items.map((item) => moved(item, keys, folder, isGlob)) };
  const entries = entriesOf(tree).map((entry) =>
    key === "*" || key === entry.key ? { ...entry, value: moved(entry.value, rest, folder, isGlob) } : entry,
  );
  return mappingOf(entries, tree.location);
}
