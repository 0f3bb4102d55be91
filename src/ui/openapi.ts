import * as z from "zod/mini";
import type { InstanceId } from "../model/ids.ts";
import { PARTS } from "../views/accounting/books.ts";
import { STATES } from "../views/graph-states.ts";
import {
  type Accounting,
  type Answer,
  type Cells,
  type Instances,
  LETTERS,
  NO_INSTANCE,
  type Overview,
  type RunEntry,
} from "./api.ts";
import { cellsQuery, instanceQuery, instancesQuery, interventionBody, logQuery } from "./requests.ts";

type Json = Record<string, unknown>;

const components = z.registry<{ id: string }>();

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

const error = named("Error", object({ error: text }));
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
const instance = named(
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
const intervention = named("Intervention", interventionBody);

// The compiler holds these to the types that the routes answer with.
const ANSWERS = {
  runs: named("Runs", list(run)) satisfies z.ZodMiniType<RunEntry[]>,
  overview: overview satisfies z.ZodMiniType<Overview>,
  cells: cells satisfies z.ZodMiniType<Cells>,
  instances: named("Instances", object({ total: whole, instances: list(instance) })) satisfies z.ZodMiniType<Instances>,
  accounting: named("Accounting", object({ report, series })) satisfies z.ZodMiniType<Accounting>,
  answer: answer satisfies z.ZodMiniType<Answer>,
};

/** zod gives every integer the bounds of a safe one, which would only clutter the document. */
function override({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}

const uri = (id: string): string => `#/components/schemas/${id}`;

/** As inputs, so that objects stay open to the fields of a later version. */
function schemas(): Json {
  const { schemas: byId } = z.toJSONSchema(components, { io: "input", uri, override });
  return Object.fromEntries(Object.entries(byId).map(([id, { $schema, $id, ...schema }]) => [id, schema]));
}

/** As outputs, for OpenAPI describes what a parameter's text stands for. */
function parametersOf(query: z.ZodMiniObject): Json[] {
  return Object.entries(query.shape).map(([name, parameter]) => {
    const { $schema, description, ...schema } = z.toJSONSchema(parameter, { io: "output", override });
    return { name, in: "query", schema, description };
  });
}

function json(description: string, schema: z.ZodMiniType): Json {
  return { description, content: { "application/json": { schema: { $ref: uri(components.get(schema)?.id ?? "") } } } };
}

const RUN = {
  name: "run",
  in: "path",
  required: true,
  schema: { type: "string" },
  description: "An id from /api/runs.",
};
const onRun = (...queries: z.ZodMiniObject[]): Json[] => [RUN, ...queries.flatMap(parametersOf)];
const REFUSED = json("400 bad input, 401 no token, 403 another origin or host, 404 no such thing.", error);

function get(operationId: string, summary: string, parameters: Json[], gives: z.ZodMiniType | Json): Json {
  const found = gives instanceof z.ZodMiniType ? json(summary, gives) : gives;
  return { get: { operationId, summary, parameters, responses: { 200: found, default: REFUSED } } };
}

const letters = STATES.map((state) => `${LETTERS[state]} ${state}`).join(", ");

const PATHS: Record<string, Json> = {
  "/api/runs": get("listRuns", "The runs under the folder.", [], ANSWERS.runs),
  "/api/runs/{run}": get("getRun", "How a run, its tasks and its sites stand.", onRun(), ANSWERS.overview),
  "/api/runs/{run}/cells": get(
    "getCells",
    `A letter for each instance: ${letters}, ${NO_INSTANCE} excluded. A change is a position and the letters from there on.`,
    onRun(cellsQuery),
    ANSWERS.cells,
  ),
  "/api/runs/{run}/instances": get(
    "listInstances",
    "Instances, as status --json has them.",
    onRun(instancesQuery),
    ANSWERS.instances,
  ),
  "/api/runs/{run}/instance": get("getInstance", "One instance.", onRun(instanceQuery), instance),
  "/api/runs/{run}/log": get("getLog", "A stretch of an attempt's output.", onRun(instanceQuery, logQuery), {
    description: "Empty when there is no more so far.",
    headers: {
      "Drover-Next": { schema: { type: "integer" }, description: "Where to go on from." },
      "Drover-Cut": { schema: { type: "boolean" }, description: "Whether tail left something out." },
    },
    content: { "text/plain": { schema: { type: "string" } } },
  }),
  "/api/runs/{run}/report": get(
    "getReport",
    "What report --json prints, and the data of its plots.",
    onRun(),
    ANSWERS.accounting,
  ),
  "/api/runs/{run}/interventions": {
    post: {
      operationId: "intervene",
      summary: "Cancel, retry, hold or release. A cancel answers once its jobs are seen to be gone.",
      parameters: onRun(),
      requestBody: { required: true, ...json("What to do.", intervention) },
      responses: {
        200: json("Done.", ANSWERS.answer),
        504: json("The time ran out. After a cancel, the run's `cancel` lists the jobs that are left.", ANSWERS.answer),
        default: REFUSED,
      },
    },
  },
};

export function openApi(): Json {
  return {
    openapi: "3.1.0",
    info: { title: "drover", version: DROVER_VERSION },
    security: [{ token: [] }],
    paths: PATHS,
    components: { schemas: schemas(), securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
