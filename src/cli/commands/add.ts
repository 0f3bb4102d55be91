import { existsSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Layout } from "../../model/layout.ts";
import type { Plan } from "../../model/plan.ts";
import { MINUTE, plural } from "../../model/units.ts";
import { some } from "../../model/words.ts";
import type { Environment } from "../../model/world.ts";
import { additionOf, hasAll } from "../../runs/additions.ts";
import { ensureController } from "../../runs/background.ts";
import { NO_FILE, Source } from "../../runs/choose-plan.ts";
import { addedRunIn, commandFor, isRun, makeRunFolder, runsIn, shortPath } from "../../runs/folders.ts";
import type { Inherited } from "../../runs/inherited.ts";
import { inheritedFrom } from "../../runs/inherited.ts";
import { originOfAdded } from "../../runs/origin.ts";
import { Watch } from "../../runs/watch.ts";
import { haveEnded } from "../../views/counts.ts";
import { resultRows } from "../../views/results/rows.ts";
import { statusesOf } from "../../views/targets.ts";
import type { TaskFlags } from "../added-tasks.ts";
import { taskOfCommand, tasksOfFile } from "../added-tasks.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunOptions } from "../find-run.ts";
import { findRun } from "../find-run.ts";
import { DEFAULT_FILE } from "../find-workflow.ts";
import { intervene } from "../intervene.ts";
import { jsonList, pour, pourAll, say, toJson, warn } from "../terminal.ts";

interface AddFlags extends RunOptions, TaskFlags {
  wait?: boolean;
}

const BEGIN_TIMEOUT_MS = MINUTE;
const BEGIN_LOOK_MS = 50;
const FAILURES_TOLD = 5;

/** A run further up is not meant: people add from any folder under their home. */
function runToAddTo(dir: string | undefined): Layout {
  const folder = resolve(dir ?? ".");
  if (dir === undefined && isRun(addedRunIn(folder))) return new Layout(addedRunIn(folder));
  return runsIn(folder).length > 0 ? findRun(dir) : new Layout(dir === undefined ? addedRunIn(folder) : folder);
}

/** A run with no file takes the sites that `drover init` has written here. */
async function inheritedBy({ file, dir }: Plan): Promise<Inherited> {
  const beside = join(dir, DEFAULT_FILE);
  if (basename(file) !== NO_FILE) return inheritedFrom(file);
  return existsSync(beside) ? { sites: (await inheritedFrom(beside)).sites } : {};
}

/** True if it has started a controller. */
async function keepGoing(layout: Layout, watch: Watch): Promise<boolean> {
  if (!isRun(layout.dir)) makeRunFolder(layout);
  const hasStarted = await ensureController(layout, ["--open"]);
  // The controller of another `add` may still be making the run.
  const deadline = performance.now() + BEGIN_TIMEOUT_MS;
  while (!(await watch.look()).state.isPlanned && performance.now() < deadline) await sleep(BEGIN_LOOK_MS);
  return hasStarted;
}

async function waitFor(layout: Layout, watch: Watch, names: string[], json: boolean | undefined): Promise<number> {
  const view = await watch.until(({ state }) => haveEnded(state, names));
  if (!haveEnded(view.state, names)) {
    warn(`drover: the controller left before ${some(names)} had ended; the same \`drover add\` goes on`);
    return EXIT.unfinished;
  }
  if (json) await pourAll(jsonList(resultRows(view, names)())).then(() => pour("\n"));
  let bad = 0;
  for await (const { id, name, state, handled, reason, attempts } of statusesOf(view, names)) {
    const isHeldBack = state === "skipped" && attempts.length === 0 && view.state.graph.byTask.get(name)?.task.after;
    const isBad = state === "cancelled" || (state === "failed" && !handled) || isHeldBack;
    if (isBad && bad++ < FAILURES_TOLD) warn(`${id}: ${reason}`);
  }
  if (bad > 0) warn(`${plural(bad, "task")} did not succeed; \`${commandFor(layout, "retry --resume")}\` tries again.`);
  else if (!json) say(`${some(names)} ended well; \`${commandFor(layout, `logs ${names[0]}`)}\` shows the output.`);
  return bad > 0 ? EXIT.failed : EXIT.done;
}

export async function add(words: string[], flags: AddFlags): Promise<number> {
  const layout = runToAddTo(flags.dir);
  const watch = new Watch(layout);
  const found = isRun(layout.dir) ? (await watch.look()).state : null;
  const state = found?.isPlanned ? found : null;
  // A mistake must leave no run behind, so the tasks are checked before there is one.
  const chosen =
    state ??
    (await (await Source.open(originOfAdded(), flags.dir ? { dir: flags.dir } : {})).choose({ set: [], site: null }));
  const written =
    process.argv.includes("--") && words.length > 0
      ? taskOfCommand(words, flags, relative(chosen.plan.dir, process.cwd()))
      : await tasksOfFile(words, flags);
  const addition = await additionOf(written, await inheritedBy(chosen.plan), chosen, process.env as Environment);
  const names = addition.tasks.map(({ name }) => name);
  const had = names.filter((name) => state?.graph.byTask.has(name));

  let hasStarted = false;
  if (!state || !hasAll(state, addition) || !haveEnded(state, names)) {
    // A task that is refused is no reason to go on with a run that has been stopped.
    if (!state || state.end === "cancelled") hasStarted = await keepGoing(layout, watch);
    if ((await intervene(layout, addition)).count === null) return EXIT.failed;
    if (await keepGoing(layout, watch)) hasStarted = true;
  }

  const { graph } = (await watch.look()).state;
  if (graph.targets.length > 0)
    warn(`drover: the run is doing only ${some(graph.targets)}; \`${commandFor(layout, "run")}\` then does the rest`);
  if (!flags.json) {
    const fresh = names.filter((name) => !had.includes(name));
    if (fresh.length > 0) say(`Added ${some(fresh)} to ${shortPath(layout.dir)}.`);
    if (had.length > 0)
      say(
        `The run already has ${some(had)}, so it does not run again, even if its program has changed; \`drover rerun\` does that.`,
      );
    if (hasStarted && !flags.wait)
      say(`It runs in the background, and \`${commandFor(layout, "status")}\` shows how it is going.`);
  } else if (!flags.wait) say(toJson({ dir: layout.dir, tasks: names, already: had }));
  return flags.wait ? waitFor(layout, watch, names, flags.json) : EXIT.done;
}
