// The shape of what the API answers with.

import * as z from "zod/mini";
import type { Cycles } from "../views/cycles.ts";
import { STATES } from "../views/graph-states.ts";
import { BLOCKER_KINDS } from "../views/overview.ts";
import type { ResultsPage } from "../views/results/page.ts";
import type { Trend } from "../views/results/trends.ts";
import type { Accounting, Answer, Cells, Changes, Instances, Jobs, Overview, RunEntry } from "./api.ts";
import { calibration, measurement, report, runState, series } from "./report-answers.ts";
import { interventionBody } from "./requests.ts";
import { all, flag, list, maybe, named, number, object, text, whole } from "./shapes.ts";

export const error = named("Error", object({ error: text }));
const counts = named("Counts", object(all(STATES, whole)));
const phase = z.enum(["queued", "running", "ending"]);
const outcome = z.enum([
  "skipped",
  "success",
  "exit",
  "signal",
  "timeout",
  "memory",
  "check",
  "rejected",
  "preempted",
  "lost",
  "cancelled",
]);

const cancelState = z.enum(["working", "confirmed", "unconfirmed"]);
const holds = { held: whole, isHeld: flag };
const run = named(
  "Run",
  object({
    ...all(["id", "name", "dir", "startedAt", "updatedAt"], text),
    state: runState,
    counts,
    ...holds,
    cancel: maybe(cancelState),
  }),
);
const site = named(
  "Site",
  object({
    ...all(["name", "scheduler"], text),
    ...all(["queued", "running"], whole),
    troubles: list(text),
    allocations: list(
      object({
        ...all(["title", "reason"], text),
        state: phase,
        running: whole,
        nodes: list(object({ host: text, ...all(["cores", "gpus", "busyCores", "busyGpus"], whole) })),
      }),
    ),
  }),
);
const cancel = named(
  "Cancel",
  object({
    state: cancelState,
    targets: list(text),
    since: text,
    problems: list(text),
    ...all(["left", "gone"], whole),
    jobs: list(object({ task: text, job: maybe(text), gone: flag, reason: text })),
  }),
);
const overview = named(
  "Overview",
  object({
    ...all(["name", "dir", "runId", "startedAt", "updatedAt"], text),
    ...holds,
    ...all(["cycles", "targets"], list(text)),
    targetsEnd: maybe(z.enum(["succeeded", "failed", "cancelled"])),
    state: runState,
    counts: counts,
    controller: maybe(object({ host: text, pid: whole })),
    troubles: list(object({ site: text, message: text })),
    pilots: list(
      object({ ...all(["site", "reason"], text), ...all(["queue", "job"], maybe(text)), state: phase, nodes: whole }),
    ),
    tasks: list(
      object({
        name: text,
        instances: maybe(whole),
        parameters: list(text),
        after: maybe(text),
        reads: list(text),
        counts: counts,
        ...all(["held", "stale", "handled"], whole),
        families: list(text),
        blocker: maybe(object({ id: text, kind: z.enum(BLOCKER_KINDS), reason: text })),
        telling: maybe(object({ id: text, reason: text })),
      }),
    ),
    stale: list(text),
    edges: list(object({ ...all(["from", "to", "label"], text), alternative: flag })),
    sites: list(site),
    cancel: maybe(cancel),
    events: list(object({ at: text, message: text })),
  }),
);
const cells = named(
  "Cells",
  object({
    version: whole,
    tasks: list(
      object({
        name: text,
        size: whole,
        changes: list(z.tuple([whole, text])),
      }),
    ),
  }),
);
export const instance = named(
  "Instance",
  object({
    ...all(["id", "name", "reason"], text),
    params: z.record(text, text),
    state: z.enum(STATES),
    ...all(["stale", "description"], maybe(text)),
    emitted: list(text),
    ...all(["held", "handled"], flag),
    dropped: z.optional(flag),
    attempts: list(
      object({
        site: text,
        ...all(["job", "signal", "detail", "startedAt", "endedAt"], maybe(text)),
        outcome: maybe(outcome),
        exitCode: maybe(whole),
        holds: list(object({ host: text, cores: list(whole), gpus: list(text) })),
        hosts: list(text),
        values: z.record(text, text),
        metrics: list(object(measurement)),
      }),
    ),
  }),
);
const answer = named(
  "Answer",
  object({ done: flag, ...all(["count", "affected"], maybe(whole)), problem: maybe(text) }),
);
export const intervention = named("Intervention", interventionBody);

const cycles = named(
  "Cycles",
  object({
    parameter: text,
    values: list(text),
    ...all(["earlier", "later"], maybe(text)),
    tasks: list(object({ name: text, cells: list(maybe(object({ counts, handled: whole, held: whole, id: text }))) })),
  }),
);
const job = object({
  ...all(["site", "fate"], text),
  ...all(["job", "task", "queue"], maybe(text)),
  ...all(["start", "left"], maybe(number)),
  ...all(["cores", "gpus", "coreSeconds", "gpuSeconds"], number),
  hasEnded: flag,
});
const results = named(
  "Results",
  object({
    total: whole,
    columns: list(object({ title: text, group: maybe(z.enum(["params", "metrics", "values"])) })),
    rows: list(list(maybe(z.union([text, number])))),
  }),
);
const trend = object({
  ...all(["id", "metric"], text),
  ...all(["site", "unit"], maybe(text)),
  count: whole,
  points: list(object({ started: text, value: number, passed: flag })),
});
const changes = named(
  "Changes",
  object({ ...all(["file", "problem"], maybe(text)), hasChanged: flag, lines: list(text) }),
);

// The compiler holds these to the types that the routes answer with.
export const ANSWERS = {
  runs: named("Runs", list(run)) satisfies z.ZodMiniType<RunEntry[]>,
  overview: overview satisfies z.ZodMiniType<Overview>,
  cells: cells satisfies z.ZodMiniType<Cells>,
  instances: named("Instances", object({ total: whole, instances: list(instance) })) satisfies z.ZodMiniType<Instances>,
  accounting: named("Accounting", object({ report, series })) satisfies z.ZodMiniType<Accounting>,
  cycles: cycles satisfies z.ZodMiniType<Cycles>,
  jobs: named("Jobs", object({ total: whole, jobs: list(job) })) satisfies z.ZodMiniType<Jobs>,
  results: results satisfies z.ZodMiniType<ResultsPage>,
  trends: named("Trends", list(trend)) satisfies z.ZodMiniType<Trend[]>,
  calibration: named("CalibrationAnswer", object({ calibration })),
  changes: changes satisfies z.ZodMiniType<Changes>,
  answer: answer satisfies z.ZodMiniType<Answer>,
};
