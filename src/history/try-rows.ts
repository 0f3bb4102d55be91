import type { AgentId, InstanceId } from "../model/ids.ts";
import type { Holding } from "../model/messages.ts";
import type { Site } from "../model/plan.ts";
import { knownPeakOf } from "../model/usage.ts";
import type { Try } from "./tries.ts";

/**
 * A try in the index. Writing these is a good part of a busy controller's work, so what most tries have is kept short:
 * no keys, and times that are small numbers.
 */
export type TryRow = [
  instance: InstanceId,
  attempt: Try["attempt"],
  site: string,
  /** A position in the list of sites. */
  sentTo: number,
  job: Try["job"],
  queuedAt: number,
  startedAfter: number | null,
  endedAfter: number | null,
  /** 0 for a plain success. */
  result: Try["result"] | 0,
  log: Try["log"] | [agent: AgentId, file: string, from: number, to: number | null],
  holds: [Holding["host"], Holding["cores"], Holding["gpus"]][] | null,
  hosts: Try["hosts"],
  usage: [cpuMs: number, peakBytes: number | null] | null,
];

export function rowOf(id: InstanceId, each: Try, sentTo: number): TryRow {
  const { attempt, site, job, queuedAt, startedAt, endedAt, result, log, holds, hosts, usage } = each;
  const isPlain =
    result?.outcome === "success" &&
    result.exitCode === 0 &&
    !(result.detail ?? result.signal ?? result.metrics ?? result.values);
  return [
    id,
    attempt,
    site,
    sentTo,
    job,
    queuedAt,
    startedAt === null ? null : startedAt - queuedAt,
    endedAt === null ? null : endedAt - queuedAt,
    isPlain ? 0 : result,
    log?.agent === undefined ? log : [log.agent, log.file, log.from, log.to ?? null],
    holds?.map((holding) => [holding.host, holding.cores, holding.gpus]) ?? null,
    hosts,
    usage ? [usage.cpuMs, knownPeakOf(usage)] : null,
  ];
}

export function tryIn(row: TryRow, sites: Site[]): Try {
  const [, attempt, site, sentTo, job, queuedAt, startedAfter, endedAfter, result, log, holds, hosts, usage] = row;
  return {
    attempt,
    site,
    sentTo: sites[sentTo] ?? null,
    job,
    queuedAt,
    startedAt: startedAfter === null ? null : queuedAt + startedAfter,
    endedAt: endedAfter === null ? null : queuedAt + endedAfter,
    result: result === 0 ? { outcome: "success", exitCode: 0 } : result,
    log: Array.isArray(log) ? { agent: log[0], file: log[1], from: log[2], to: log[3] ?? undefined } : log,
    holds: holds?.map(([name, cores, gpus]) => ({ host: name, cores, gpus })) ?? null,
    hosts,
    ...(usage && { usage: { cpuMs: usage[0], peakBytes: usage[1] } }),
  };
}
