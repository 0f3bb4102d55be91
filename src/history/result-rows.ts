import type { Place, State } from "../engine/read.ts";
import { Flag, isSettled, Status, stateOf, upstreamEntryOf } from "../engine/read.ts";
import type { AssignedAttempt, Assignment, ResultRow, Upstream } from "../model/assignment.ts";
import type { InstanceId } from "../model/ids.ts";
import { knownPeakOf } from "../model/usage.ts";
import type { Result } from "../model/work.ts";
import type { TriesOf } from "./replay.ts";
import type { Try } from "./tries.ts";
import { hostsOf } from "./tries.ts";

const NO_RESULT = { site: null, hosts: null, started: null, seconds: null, cpuSeconds: null, peakBytes: null };

export function metricsOf(result: Result | null | undefined): Record<string, number> {
  return Object.fromEntries(
    result?.metrics?.flatMap(({ name, value }) => (value === null ? [] : [[name, value]])) ?? [],
  );
}

export function resultRowOf({ id, name, params, state }: Upstream, row: Try | undefined): ResultRow {
  if (row === undefined) return { id, name, params, state, metrics: {}, values: {}, ...NO_RESULT };
  const { result, site, startedAt, endedAt, usage } = row;
  const hosts = hostsOf(row);
  return {
    id,
    name,
    params,
    state,
    metrics: metricsOf(result),
    values: Object.fromEntries(result?.values ?? []),
    site: site || null,
    hosts: hosts.length > 0 ? hosts : null,
    started: startedAt === null ? null : new Date(startedAt).toISOString(),
    seconds: startedAt === null || endedAt === null ? null : Math.max(0, Math.round(endedAt - startedAt)) / 1000,
    cpuSeconds: usage ? usage.cpuMs / 1000 : null,
    peakBytes: knownPeakOf(usage),
  };
}

/** The try that an instance owes its present state to. One that waits to run again, or was marked, has none. */
export function presentTry({ instances, index }: Place, tries: Try[]): Try | undefined {
  const last = tries.at(-1);
  const status = instances.status(index);
  if (instances.notes.get(index)?.isMarked && isSettled(status)) return undefined;
  if (status === Status.Skipped) return instances.has(index, Flag.SkippedItself) ? last : undefined;
  if (status === Status.Cancelled) return last?.result?.outcome === "cancelled" ? last : undefined;
  // A mark does not outlast its cycle's leaving the window.
  if (status === Status.Succeeded) return last?.result?.outcome === "success" ? last : undefined;
  return stateOf(status) === "waiting" ? undefined : last;
}

export async function resultRowAt(place: Place, triesOf: TriesOf): Promise<ResultRow> {
  const entry = upstreamEntryOf(place);
  return resultRowOf(entry, presentTry(place, await triesOf(entry.id as InstanceId)));
}

/** Instances that share a list share its rows. */
const withRows = new WeakMap<Upstream[], Promise<ResultRow[]>>();

/** The assignment, with a whole row for each instance that its attempts are told of. */
export async function withUpstreamRows(assignment: Assignment, state: State, triesOf: TriesOf): Promise<Assignment> {
  if (assignment.attempts[0]?.upstream === undefined) return assignment;
  async function rowsOf(list: Upstream[]): Promise<ResultRow[]> {
    const rows: ResultRow[] = [];
    for (const entry of list) {
      const id = entry.id as InstanceId;
      const tries = await triesOf(id);
      const place = state.graph.find(id);
      // It may have moved on since the engine made the list, or its cycle have left the window.
      if (place) rows.push(resultRowOf(upstreamEntryOf(place), presentTry(place, tries)));
      else rows.push(resultRowOf(entry, entry.state === "skipped" ? undefined : tries.at(-1)));
    }
    return rows;
  }
  const attempts: AssignedAttempt[] = [];
  for (const attempt of assignment.attempts) {
    const { upstream = [] } = attempt;
    const rows = withRows.get(upstream) ?? rowsOf(upstream);
    withRows.set(upstream, rows);
    rows.catch(() => withRows.delete(upstream));
    attempts.push({ ...attempt, upstream: await rows });
  }
  return { ...assignment, attempts };
}
