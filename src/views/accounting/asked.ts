// What a job has asked the scheduler for.
import type { Job } from "../../engine/read.ts";
import type { Resources } from "../../model/request.ts";
import { directivesOn } from "../../model/request.ts";
import { spreadOver } from "../../placement/arithmetic.ts";
import type { Size } from "./records.ts";

/** Directives, of any scheduler, that ask for cores or GPUs. */
const SIZING = /gres|gpu|cpus|tasks|nodes|exclusive|select=|(^|\s)-(pe\s|[cnNGx](\s|\d|$))/i;

export function askedFor({ ranks, cores, gpus }: Resources): Size {
  return { cores: ranks * cores, gpus: ranks * gpus };
}

export function sizeOf(job: Job): Size {
  const { node } = job.submission.site;
  const whole = (nodes: number): Size => ({ cores: nodes * (node?.cores ?? 0), gpus: nodes * (node?.gpus ?? 0) });
  if (job.kind === "pilot") return whole(job.order.kind.nodes);
  const { resources } = job.attempt.request;
  const spread = resources.exclusive && node ? spreadOver(resources, node).spread : undefined;
  return spread ? whole(spread.nodes) : askedFor(resources);
}

/** A pilot's agent measures what it was given; of a plain job only the request is known. */
export function mayBeLarger(job: Job): boolean {
  if (job.kind === "pilot") return false;
  const { request } = job.attempt;
  const { site } = job.submission;
  return (request.resources.exclusive && !site.node) || directivesOn(site, request).some((text) => SIZING.test(text));
}

export function queueOfJob(job: Job): string | null {
  return (job.kind === "task" ? job.attempt.request : job.order.kind).queue ?? job.submission.site.queue;
}

export function limitOf(job: Job): number | null {
  return job.kind === "task" ? job.attempt.request.resources.timeMs : job.order.kind.timeMs;
}
