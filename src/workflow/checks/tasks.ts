import { nodesAxisOf } from "../../model/nodes.ts";
import type { Site, Task } from "../../model/plan.ts";
import { isOpen, isUnread } from "../../model/space.ts";
import type { Environment } from "../../model/world.ts";
import { orderByFiles } from "../deps/file-order.ts";
import { orderTasks } from "../deps/graph.ts";
import { edgesOf } from "../deps/partners.ts";
import { waitForLastPasses } from "../deps/repeat.ts";
import { checkRunahead } from "../deps/runahead.ts";
import { sizeOf } from "../params/expand.ts";
import type { Context } from "../schema/section.ts";
import { Fitting } from "../sites/fit.ts";
import type { Sites } from "../sites/sites.ts";
import { FIELD_KEYS } from "../tasks/settings.ts";
import type { Draft } from "../tasks/task.ts";
import { checkServices } from "./services.ts";
import { checkSharedFiles } from "./shared-files.ts";
import { checkEnv, checkValues } from "./values.ts";

/** The keys that bear on whether a task fits, and those that bear on what it writes. */
const OF_FIT = ["site", ...FIELD_KEYS.filter((key) => key !== "account")];
const OF_FILES = ["cwd", "outputs", "stdout", "stderr"];

export interface Checking {
  context: Context;
  sites: Sites;
  env: Environment;
  runahead: Map<string, number>;
  limits: [family: string, limit: number][];
  /** Of the tasks of a run that is under way, which are good among themselves: those that bear on dependencies. */
  settled: Draft[];
  /** And those that may write the same files as these. */
  rivalsOf?(writers: Draft[]): Draft[];
}

/** Checks tasks alone and together. Gives them in order, with the sites that they use. */
export function checkTasks(drafts: Draft[], checking: Checking): { tasks: Task[]; sites: Site[] } {
  const { context, sites, env, runahead } = checking;
  const used = new Map<string, Site>();
  const fitting = new Fitting();
  const writers: Draft[] = [];
  for (const draft of drafts) checkMinimum(draft);
  for (const draft of drafts.flatMap((each) => each.pieces ?? each)) {
    const bad = checkValues(draft);
    const areGood = (keys: string[]): boolean => draft.hasInstances && !keys.some((key) => bad.has(key));
    const own = bad.has("site") ? [] : sites.ofTask(draft);
    for (const site of own) used.set(site.name, site);
    checkEnv(draft, own, env);
    checkHost(draft, own);
    if (areGood(OF_FIT))
      context.problems.catching(draft.keys.locationOf("host"), "host", () => fitting.check(draft, used));
    if (areGood(OF_FILES) && draft.task.files) writers.push(draft);
  }
  if (writers.length > 0) checkSharedFiles([...(checking.rivalsOf?.(writers) ?? []), ...writers], context);

  const [all, settled] = [[...checking.settled, ...drafts], new Set(checking.settled)];
  waitForLastPasses(drafts, all);
  const edges = edgesOf(all, settled, context.problems);
  checkRunahead(runahead, all, edges, context.problems, checking.rivalsOf !== undefined);
  const ordered = orderTasks(all, edges, context.problems).filter((draft) => !settled.has(draft));
  if (writers.length > 0 && context.problems.reports === 0) orderByFiles(drafts, edges, runahead, context);
  const sized = [...used.values()].map((site) => fitting.sized(site));
  if (context.problems.reports === 0) checkServices(drafts, edges, sized, checking.limits);
  return { tasks: ordered.map(({ task }) => task), sites: sized };
}

function checkHost({ task, keys, parameters }: Draft, sites: Site[]): void {
  const { host, site: template } = task.fields;
  const axis = nodesAxisOf(task);
  if (axis && parameters?.some((name) => template.includes(`\${${name}}`)))
    keys.refuse("site", `site: ${axis.name} lists the nodes of one site; name it, or make a task for each`);
  for (const { name, pilots, allocation } of host !== undefined ? sites : []) {
    const remedy = allocation
      ? "choose a site with a scheduler"
      : `give it a site with {extends: ${name}, pilots: null}`;
    if (pilots.length > 0 || allocation)
      keys.refuse(
        "host",
        `host: ${name} runs tasks on the nodes of its ${allocation ? "allocation" : "pilots"}, whichever those are; ${remedy}`,
      );
  }
}

function checkMinimum({ task: { name, each, minSuccess }, keys, hasInstances }: Draft): void {
  if (!hasInstances || !minSuccess || !("count" in minSuccess) || each.some(isUnread)) return;
  const size = sizeOf(each);
  const forEach = each.some((axis) => isOpen(axis) || axis.kind === "passes") ? " at a time" : "";
  if (minSuccess.count > size) {
    keys.refuse("min_success", `min_success is ${minSuccess.count}, and ${name} has ${size}${forEach}; lower it`);
  }
}
