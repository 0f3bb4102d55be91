import type { Plan } from "../model/plan.ts";
import { type LoadOptions, planOfObject } from "../workflow/load.ts";
import { NO_FILE, type Origin } from "./choose-plan.ts";
import { ADDED } from "./folders.ts";

/** The keys that are read before the workflow is checked. */
interface Written {
  name?: string | null;
  vars?: object | null;
  tasks?: object | null;
  defaults?: { site?: string | null } | null;
}

export function originOfObject(workflow: Written, dir: string): Origin {
  const named = { ...workflow, name: workflow.name ?? "workflow" };
  async function read(options: LoadOptions): Promise<Plan> {
    const at = { file: NO_FILE, dir };
    if (Object.keys(named.tasks ?? {}).length > 0) return planOfObject(named, at, options);
    // A stand-in has the default site checked now, and taken up anew by the tasks that were added before a restart.
    const standIn = { defaults: { site: named.defaults?.site }, tasks: { task: { run: "true" } } };
    return { ...(await planOfObject({ ...named, ...standIn }, at, options)), tasks: [] };
  }
  return { file: NO_FILE, dir, read, outline: () => ({ name: named.name, vars: Object.keys(named.vars ?? {}) }) };
}

/** The empty workflow of a run that `drover add` starts here. */
export function originOfAdded(): Origin {
  return originOfObject({ name: ADDED }, ".");
}
