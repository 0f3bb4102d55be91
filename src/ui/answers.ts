// The shape of what the API answers with.
import * as z from "zod/mini";
import type { InstanceId } from "../model/ids.ts";
import { PARTS } from "../views/accounting/books.ts";
import { STATES } from "../views/graph-states.ts";
import type { Accounting, Answer, Cells, Instances, Overview, RunEntry } from "./api.ts";
import { interventionBody } from "./requests.ts";

export const components = z.registry<{ id: string }>();

function named<Schema extends z.ZodMiniType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

function all<const Name extends string, Schema>(names: readonly Name[], schema: Schema): Record<Name, Schema> {
  return Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, Schema>;
}

const [text, whole, number, flag] = [z.string(), z.int(), z.number(), z.boolean()];
const [maybe, list, object] = [z.nullable, z.array, z.object];
const instanceId = text as z.ZodMiniType as z.ZodMiniType<InstanceId>;

export const error = named("Error", object({ error: text }));
const counts = named("Counts", object(all(STATES, whole)));
const book = named(
  "Book",
  object({ allocated: number, parts: object(all(PARTS, number)) }).check(z.describe("Core-seconds or GPU-seconds.")),
);
const books = all(["cores", "gpus"], book);
const spread = named("Spread", maybe(object(all(["count", "min", "p50", "p90", "p99", "max", "mean"], number))));
const levels = object(all(["allocated", "work", "wasted"], list(number)));
const runState = z.enum(["running", "stopped", "cancelling", "succeeded", "failed", "cancelled"]);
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
const measurement = {
  name: text,
  unit: maybe(text),
  ...all(["value", "reference", "lower", "upper"], maybe(number)),
  passed: flag,
  checked: flag,
  history: z.optional(list(number)),
};

const run = named("Run", object({ ...all(["id", "name", "dir"], text), state: runState, counts: counts }));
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
    state: z.enum(["working", "confirmed", "unconfirmed"]),
    problems: list(text),
    ...all(["left", "gone"], whole),
    jobs: list(object({ task: text, job: maybe(text), gone: flag, reason: text })),
  }),
);
const overview = named(
  "Overview",
  object({
    ...all(["name", "dir", "startedAt", "updatedAt"], text),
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
const band = all(["low", "median", "high"], number);
const observed = { response: text, ...all(["index", "value", "error"], number) };
const sampled = object({ ...all(["mean", "deviation"], number), shares: list(number) });
const calibration = named(
  "Calibration",
  maybe(
    object({
      iterations: list(
        object({
          ...all(["iter", "members"], whole),
          misfit: maybe(object({ ...band, mean: number })),
          leftOut: list(object({ ...observed, why: z.enum(["outlier", "no spread"]) })),
        }),
      ),
      parameters: list(
        object({ name: text, ...all(["least", "most"], number), prior: sampled, posterior: maybe(sampled) }),
      ),
      parameterCount: whole,
      responses: list(
        object({
          name: text,
          indices: list(whole),
          prior: list(object(band)),
          posterior: maybe(list(object(band))),
          observations: list(object(observed)),
        }),
      ),
    }),
  ),
);
const report = named(
  "Report",
  object({
    ...all(["name", "startedAt"], text),
    state: runState,
    elapsed: number,
    ...books,
    ...all(["estimated", "advice"], list(text)),
    sites: list(
      object({ name: text, ...all(["jobs", "pilots"], whole), ...books, queueWait: spread, estimated: flag }),
    ),
    pilots: list(
      object({
        site: text,
        ...all(["queue", "job"], maybe(text)),
        nodes: list(text),
        estimated: flag,
        ...books,
        ...all(["start", "attempts", "queueWait", "duration"], number),
      }),
    ),
    tasks: list(
      object({
        name: text,
        ...all(["attempts", "wastedAttempts", "runningAttempts"], whole),
        estimated: flag,
        ...books,
        ...all(["wait", "duration"], spread),
        ...all(["time", "cpu", "memory"], maybe(object({ asked: maybe(number), used: number }))),
      }),
    ),
    stages: list(
      object({
        name: text,
        parameter: maybe(text),
        value: maybe(text),
        attempts: z.int(),
        start: number,
        elapsed: number,
        coreSeconds: number,
        cpuSeconds: maybe(number),
      }),
    ),
    calibration,
    criticalPath: list(object({ id: instanceId, waited: number, ran: number })),
    metrics: list(object({ id: instanceId, site: text, ...measurement })),
  }),
);
const series = named(
  "Series",
  object({
    binSeconds: number,
    ...all(["cores", "gpus"], levels),
    ...all(["running", "succeeded", "failed"], list(number)),
    durations: object(all(["edges", "succeeded", "failed"], list(number))),
    nodes: list(object({ label: text, busy: list(maybe(number)) })),
  }),
);
const answer = named("Answer", object({ done: flag, count: maybe(whole), problem: maybe(text) }));
export const intervention = named("Intervention", interventionBody);

// The compiler holds these to the types that the routes answer with.
export const ANSWERS = {
  runs: named("Runs", list(run)) satisfies z.ZodMiniType<RunEntry[]>,
  overview: overview satisfies z.ZodMiniType<Overview>,
  cells: cells satisfies z.ZodMiniType<Cells>,
  instances: named("Instances", object({ total: whole, instances: list(instance) })) satisfies z.ZodMiniType<Instances>,
  accounting: named("Accounting", object({ report, series })) satisfies z.ZodMiniType<Accounting>,
  answer: answer satisfies z.ZodMiniType<Answer>,
};
