import { hostsOf, type Try } from "../../history/tries.ts";
import { oneTarget } from "../../importers/targets.ts";
import { type InstanceId, readable } from "../../model/ids.ts";
import type { Layout } from "../../model/layout.ts";
import { quote } from "../../model/text.ts";
import { formatDuration } from "../../model/units.ts";
import { describeResult, some } from "../../model/words.ts";
import { placeOfWork } from "../../views/by-hand.ts";
import { type Explanation, explain, type Standing } from "../../views/explanation.ts";
import type { RunView } from "../../views/run.ts";
import type { TaskStatus } from "../../views/status.ts";
import { droppedStatus, statusesOf } from "../../views/targets.ts";
import { troublesOf } from "../../views/troubles.ts";
import { EXIT } from "../exit-codes.ts";
import { commandFor, findRun, logsOf, type RunOptions, viewOf } from "../find-run.ts";
import { sayLastLines } from "../summary.ts";
import { clockTime, type Piece, paint, paintCounts, paintState, say, sayTable, toJson } from "../terminal.ts";

function attemptRow({ site, job, hosts, queuedAt, startedAt, endedAt, result }: Try, at: number): string[] {
  const where = job ? `${site}, job ${job}${hosts ? ` on ${some(hosts)}` : ""}` : site;
  const ran = startedAt !== null && endedAt !== null ? formatDuration(endedAt - startedAt) : "";
  const how = result ? describeResult(result) : startedAt === null ? "has not started" : "is running";
  return [`attempt ${at + 1}`, where, clockTime(startedAt ?? queuedAt), ran, how];
}

const LINES_OF_COMMAND = 5;

function stateOf({ state, handled, stale }: Standing): Piece {
  if (stale !== null) return paint("yellow", `${state}, stale`);
  return handled ? paint("yellow", state) : paintState(state);
}

function reasonOf({ state, reason, stale }: Standing): string {
  return [reason !== state && reason, stale].filter(Boolean).join("; ");
}

/** What it takes to look into a failure by hand. */
function sayWhere(layout: Layout, view: RunView, id: InstanceId, row: Try): void {
  const work = placeOfWork(view, id, row.sentTo);
  if (work === null || row.startedAt === null) return;
  const lines = work.command.split("\n");
  const shown = lines.length > LINES_OF_COMMAND ? [...lines.slice(0, LINES_OF_COMMAND - 1), "…"] : lines;
  const hosts = hostsOf(row);
  sayTable([
    ...shown.map((line, at) => [paint("dim", at === 0 ? "command" : ""), line]),
    [paint("dim", "folder"), work.folder],
    ...(hosts.length > 0 ? [[paint("dim", hosts.length > 1 ? "nodes" : "node"), some(hosts)]] : []),
    [paint("dim", "by hand"), commandFor(layout, `shell ${quote(readable(id))}`)],
  ]);
}

export async function why(written: string, { dir, json }: RunOptions): Promise<number> {
  const layout = findRun(dir);
  const view = await viewOf(layout);
  const target = await oneTarget(written, view.state.plan);
  const dropped = await droppedStatus(view, target);
  if (json) {
    const tasks: TaskStatus[] = [];
    for await (const task of dropped ? [dropped] : statusesOf(view, [target])) tasks.push(task);
    say(toJson({ tasks }));
    return EXIT.done;
  }
  const { counts, chain, others, open }: Explanation = dropped
    ? { counts: null, chain: [{ ...dropped, id: target as InstanceId }], others: [], open: 0 }
    : explain(view, target);
  if (counts) say(`${target}: `, paintCounts(counts));
  for (const [depth, link] of chain.entries())
    say(
      "  ".repeat(depth),
      paint("bold", readable(link.id)),
      " ",
      stateOf(link),
      reasonOf(link) && `: ${reasonOf(link)}`,
    );
  const tries = chain[0] ? await view.triesOf(chain[0].id) : [];
  const values = new Map(tries.at(-1)?.result?.values);
  const emitted = chain[0]?.emitted.map((name) => (values.has(name) ? `${name}=${values.get(name)}` : name)) ?? [];
  sayTable([
    ...(chain[0]?.description?.split("\n") ?? []).map((line, at) => [paint("dim", at === 0 ? "about" : ""), line]),
    ...(emitted.length > 0 ? [[paint("dim", "emitted"), emitted.join(", ")]] : []),
  ]);
  sayTable(tries.map(attemptRow));
  const last = tries.findLast(({ result }) => result !== null);
  if (chain[0] && last && last.result?.outcome !== "success" && last.result?.outcome !== "skipped") {
    sayWhere(layout, view, chain[0].id, last);
    await sayLastLines(logsOf(layout, view.state), last);
  }
  sayTable(
    others.map((other) => [paint("bold", readable(other.id)), stateOf(other), reasonOf(other) || other.reason]),
    "",
  );
  if (open > others.length + 1) say(paint("dim", `and ${open - others.length - 1} more; --json lists all`));
  for (const { site, text } of open > 0 ? troublesOf(view) : []) say(paint("yellow", `${site}: ${text}`));
  return EXIT.done;
}
