import type { Try } from "../history/tries.ts";
import { messageOf } from "../model/errors.ts";
import { type InstanceId, readable } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { quote } from "../model/text.ts";
import { formatDuration, plural } from "../model/units.ts";
import { describeResult, some } from "../model/words.ts";
import { countsIn, presentCountsIn } from "../views/counts.ts";
import { culpritIds, describeSurvivors, failedIds } from "../views/ending.ts";
import type { Logs } from "../views/logs.ts";
import { describeNodes } from "../views/nodes.ts";
import type { State } from "../views/run.ts";
import { describeHooks, describeTroubles } from "../views/troubles.ts";
import { commandFor, logsOf, readerOf } from "./find-run.ts";
import { sayMetrics } from "./metrics.ts";
import { sayStale } from "./stale.ts";
import { paint, paintCounts, paintState, say, warn } from "./terminal.ts";

const CAUSES_SHOWN = 5;
const FAILURES_READ = 10_000;
const LINES_SHOWN = 10;

/** The end of an attempt's stderr, or of its stdout if it wrote nothing else. Returns which, if it wrote anything. */
export async function sayLastLines(logs: Logs, row: Try): Promise<"stdout" | "stderr" | null> {
  const unreachable = (error: unknown): string[] => [`(its output cannot be fetched: ${messageOf(error)})`];
  const errors = await logs.lastLines(row, "err", LINES_SHOWN).catch(unreachable);
  const lines = errors.length > 0 ? errors : await logs.lastLines(row, "out", LINES_SHOWN / 2).catch(unreachable);
  const stream = errors.length > 0 ? "stderr" : "stdout";
  for (const line of lines) say(paint("dim", `  ${stream} | `), line);
  return lines.length > 0 ? stream : null;
}

/** Failures of one task with one cause are shown once. */
async function sayFailures(layout: Layout, ids: InstanceId[]): Promise<void> {
  if (ids.length === 0) return;
  const { triesOf, state } = await readerOf(layout).read();
  const causes = new Map<string, { ids: string[]; cause: string; row?: Try }>();
  for (const id of ids) {
    const row = (await triesOf(id)).at(-1);
    const cause = row?.result ? describeResult(row.result) : "failed";
    const key = `${id.split("/")[0]} ${cause}`;
    if (causes.get(key)?.ids.push(id) === undefined) causes.set(key, { ids: [id], cause, row });
  }
  for (const { ids: alike, cause, row } of [...causes.values()].slice(0, CAUSES_SHOWN)) {
    const [first = "", ...others] = alike;
    const job = row?.job ? ` (job ${row.job})` : "";
    say();
    say(
      paint("red", readable(first)),
      `: ${cause}${job}`,
      paint("dim", others.length > 0 ? `; likewise ${readable(some(others))}` : ""),
    );
    const stream = row && (await sayLastLines(logsOf(layout, state), row));
    const logs = `logs ${quote(readable(first))}${stream === "stderr" ? " --stderr" : ""}`;
    if (stream) say(paint("dim", `  more: ${commandFor(layout, logs)}`));
  }
  if (causes.size > CAUSES_SHOWN)
    say(`\n${plural(causes.size - CAUSES_SHOWN, "more cause")}: ${commandFor(layout, "status")}`);
  say();
}

export async function sayEnd(layout: Layout, state: State, tookMs: number | null): Promise<void> {
  const { targetsEnd } = state;
  const end = targetsEnd ?? state.end;
  if (end !== null) await sayMetrics(layout, state);
  const culprits = end === "failed" ? culpritIds(state, FAILURES_READ) : [];
  await sayFailures(layout, end === "failed" && culprits.length === 0 ? failedIds(state, FAILURES_READ) : culprits);
  for (const line of end === null ? [] : describeNodes(state)) say(paint("yellow", line));
  sayStale(layout, state);
  for (const { site, text } of describeHooks(state, Date.now())) say(paint("yellow", `${site}: ${text}`));
  if (state.hooks.size > 0)
    say(
      `${plural(state.hooks.size, "hook")} left to finish in the background; \`${commandFor(layout, "status")}\` shows any that fail.`,
    );
  const how = end === null ? "stopped" : end;
  const took = tookMs === null ? "" : ` after ${formatDuration(tookMs)}`;
  const tolerated = presentCountsIn(state).failed - culprits.length;
  const which =
    end === "succeeded" ? "every failure was" : `${tolerated} of the failures ${tolerated === 1 ? "was" : "were"}`;
  const handled =
    tolerated > 0 && targetsEnd === null && (end === "succeeded" || end === "failed") && culprits.length < FAILURES_READ
      ? ` (${which} handled)`
      : "";
  say(
    targetsEnd === null ? "" : "The targets in ",
    paint("bold", state.plan.name),
    " ",
    paintState(how, how === "cancelled" ? `${targetsEnd ? "were" : "was"} cancelled` : how),
    `${took}: `,
    paintCounts(countsIn(state)),
    handled,
  );
  if (end === "failed" || end === "cancelled")
    say("The same `drover run` runs what is missing, and keeps what succeeded.");
  if (end === null)
    say(`What was running goes on. The same \`drover run\` continues; \`${commandFor(layout, "cancel")}\` ends it.`);
}

/** Names what a cancel could not see the end of. */
export function warnOfSurvivors(layout: Layout, state: State): void {
  const now = Date.now();
  const { jobs, lines } = describeSurvivors(state, now);
  warn("drover: the cancel could not be confirmed. These may still be alive:");
  for (const line of lines.slice(0, 50)) warn(`  ${line}`);
  if (lines.length > 50) warn(`  and the jobs ${jobs.slice(50).join(" ")}`);
  if (lines.length === 0) warn(`  jobs whose names hold ${state.runId}`);
  for (const { site, text } of describeTroubles(state, now)) warn(`${site}: ${text}`);
  warn(`\`${commandFor(layout, "cancel")}\` tries again.`);
}
