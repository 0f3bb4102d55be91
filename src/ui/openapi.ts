import * as z from "zod/mini";
import { STATES } from "../views/graph-states.ts";
import { ANSWERS, error, instance, intervention } from "./answers.ts";
import { LETTERS, NO_INSTANCE } from "./api.ts";
import {
  cellsQuery,
  cyclesQuery,
  instanceQuery,
  instancesQuery,
  jobsQuery,
  logQuery,
  resultsQuery,
  trendsQuery,
} from "./requests.ts";
import { components } from "./shapes.ts";

type Json = Record<string, unknown>;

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
  "/api/runs/{run}/cycles": get("getCycles", "Tasks against cycles.", onRun(cyclesQuery), ANSWERS.cycles),
  "/api/runs/{run}/jobs": get("listJobs", "Every start of a job or a pilot.", onRun(jobsQuery), ANSWERS.jobs),
  "/api/runs/{run}/results": get("getResults", "The rows of drover results.", onRun(resultsQuery), ANSWERS.results),
  "/api/runs/{run}/trends": get("getTrends", "Metrics over this and earlier runs.", onRun(trendsQuery), ANSWERS.trends),
  "/api/runs/{run}/calibration": get("getCalibration", "How a calibration stands.", onRun(), ANSWERS.calibration),
  "/api/runs/{run}/changes": get("getChanges", "What a reload would do.", onRun(), ANSWERS.changes),
  "/api/runs/{run}/interventions": {
    post: {
      operationId: "intervene",
      summary:
        "Does what the command of that name does; skip is mark succeeded --in-turn, and continue starts a controller. A cancel answers once its jobs are seen to be gone.",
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
