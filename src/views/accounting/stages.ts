import type { Graph, Instances } from "../../engine/read.ts";
import { taskOfInstance } from "../../model/ids.ts";
import type { Axis } from "../../model/plan.ts";
import { decodeValue, isOpen } from "../../model/space.ts";
import { namesOfAxis } from "../../model/variants.ts";
import type { Account, Span } from "./balance.ts";

/** The attempts of one cycle or pass; or of one task that is in neither. Times are in seconds. */
export interface StageReport {
  /** As in `iter 2`, or the task's name. */
  name: string;
  parameter: string | null;
  value: string | null;
  attempts: number;
  /** From the run's start to that of its first attempt, and from then to the end of its last. */
  start: number;
  elapsed: number;
  /** What its attempts held. */
  coreSeconds: number;
  /** Null unless all of them were measured. */
  cpuSeconds: number | null;
}

/** Names that mean a step in time, though their ranges have ends. */
const IN_TURN = ["cycle", "iter", "iteration", "stage"];

function stepOf({ task, space }: Instances, limited: string[]): { parameter: string; position: number } | null {
  const isStep = (axis: Axis): boolean =>
    axis.kind === "passes" || isOpen(axis) || ("name" in axis && [...limited, ...IN_TURN].includes(axis.name));
  const [parameter] = task.each.filter(isStep).flatMap(namesOfAxis);
  return parameter === undefined ? null : { parameter, position: space.positionInId(parameter) };
}

/** In the order in which they began. */
export function stageReports({ byTask, plan }: Graph, accounts: Account[], runStart: number): StageReport[] {
  const limited = plan.runahead?.map(([name]) => name) ?? [];
  const steps = new Map(Array.from(byTask, ([name, instances]) => [name, stepOf(instances, limited)]));
  const stages = new Map<string, Pick<StageReport, "parameter" | "value"> & { spans: Span[] }>();
  for (const span of accounts.flatMap(({ spans }) => spans)) {
    const { instance } = span.booking;
    const step = steps.get(taskOfInstance(instance));
    const value = step ? decodeValue(instance.split("/")[step.position] ?? "") : null;
    const name = step ? `${step.parameter} ${value}` : taskOfInstance(instance);
    if (stages.get(name)?.spans.push(span) === undefined)
      stages.set(name, { parameter: step?.parameter ?? null, value, spans: [span] });
  }
  const seconds = (ms: number): number => Math.max(0, Math.round(ms)) / 1000;
  return Array.from(stages, ([name, { spans, ...step }]) => {
    const total = (of: (span: Span) => number): number => seconds(spans.reduce((sum, span) => sum + of(span), 0));
    const from = spans.reduce((least, span) => Math.min(least, span.from), Number.POSITIVE_INFINITY);
    const to = spans.reduce((most, span) => Math.max(most, span.to), from);
    return {
      name,
      ...step,
      attempts: spans.length,
      start: seconds(from - runStart),
      elapsed: seconds(to - from),
      coreSeconds: total((span) => span.booking.cores * (span.to - span.from)),
      cpuSeconds: spans.every(({ booking }) => booking.usage)
        ? total(({ booking }) => booking.usage?.cpuMs ?? 0)
        : null,
    };
  }).sort((a, b) => a.start - b.start);
}
