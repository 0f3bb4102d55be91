import { basename } from "node:path";
import { isCylc, isErt } from "../importers/files.ts";
import { readDocument } from "../workflow/source/document.ts";
import { withIncludes } from "../workflow/source/includes.ts";
import { isModule, lastReadOf, readModule } from "../workflow/source/module.ts";
import { treeOfObject } from "../workflow/source/object.ts";
import { Problems } from "../workflow/source/problems.ts";
import { child, entriesOf, type Tree } from "../workflow/source/tree.ts";
import { NO_FILE } from "./choose-plan.ts";

/** What added tasks take from their workflow. */
export interface Inherited {
  defaults?: unknown;
  sites?: unknown;
  families?: unknown;
}

function dataOf(tree: Tree | undefined): unknown {
  if (tree === undefined) return undefined;
  if (tree.kind === "scalar") return tree.isNull ? null : tree.text;
  if (tree.kind === "list") return tree.items.map(dataOf);
  return Object.fromEntries(entriesOf(tree).map(({ key, value }) => [key, dataOf(value)]));
}

export async function inheritedFrom(file: string): Promise<Inherited> {
  if (basename(file) === NO_FILE || isCylc(file) || isErt(file)) return {};
  const problems = new Problems();
  const root = isModule(file) ? (lastReadOf(file) ?? (await readModule(file, problems))) : readDocument(file, problems);
  if (root === undefined) problems.add(null, `${file}: it has gone, and added tasks need its defaults; put it back`);
  if (!root) throw problems.refusal();
  return inheritedIn(root, file, problems);
}

/** For a workflow that a program made. `file` stands in the folder where its paths start. */
export function inheritedFromObject(workflow: unknown, file: string): Inherited {
  const problems = new Problems();
  const root = treeOfObject(workflow, file, problems);
  return root ? inheritedIn(root, file, problems) : {};
}

function inheritedIn(root: Tree, file: string, problems: Problems): Inherited {
  const whole = withIncludes(root, file, problems);
  problems.throwIfAny();
  return Object.fromEntries(["defaults", "sites", "families"].map((key) => [key, dataOf(child(whole, key))]));
}
