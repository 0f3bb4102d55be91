import { isOpenChain } from "../../journal/chain.ts";
import type { RunView } from "../../views/run.ts";
import { runStatus, taskLines } from "../../views/status.ts";
import { statusesOf } from "../../views/targets.ts";
import { age } from "../../views/words.ts";
import { EXIT } from "../exit-codes.ts";
import { findRun, type RunOptions, viewOf } from "../find-run.ts";
import { sayStale } from "../stale.ts";
import { jsonList, paint, paintCounts, paintState, pourAll, say, sayTable, toJson } from "../terminal.ts";

const TASKS_SHOWN = 40;

async function* jsonOf(view: RunView): AsyncGenerator<string> {
  yield `${toJson(runStatus(view)).slice(0, -1)},"tasks":`;
  yield* jsonList(statusesOf(view, []));
  yield "}\n";
}

export async function status({ dir, json }: RunOptions): Promise<number> {
  const layout = findRun(dir);
  if (json) {
    await pourAll(jsonOf(await viewOf(layout)));
    return EXIT.done;
  }
  const view = await viewOf(layout);
  const { state, now } = view;
  const run = runStatus(view);
  const { controller } = run;
  const how = state.end
    ? `ended ${age(state.endedAt, now)} ago`
    : controller
      ? `controller: process ${controller.pid} on ${controller.host}`
      : `no controller, so this news is ${age(state.heardAt, now)} old${isOpenChain(view.chain) ? "" : `; \`drover ${state.cancelling ? "cancel" : "run"}\` continues`}`;
  say(paint("bold", run.name), " ", paintState(run.state), ": ", paintCounts(run.counts), paint("dim", ` (${how})`));

  const lines = taskLines(view, TASKS_SHOWN);
  const more = state.plan.tasks.length - lines.length;
  sayTable(lines.map(({ name, counts, about }) => [name, paintCounts(counts), paint("dim", about)]));
  if (more > 0) say(paint("dim", `  and ${more} other tasks; --json lists all`));
  sayStale(layout, state);
  for (const { site, reason } of run.pilots) say(`${site} pilot: ${reason}`);
  for (const { site, message } of run.troubles) say(paint("yellow", `${site}: ${message}`));
  return EXIT.done;
}
