import * as z from "zod/mini";
import { InputError } from "../model/errors.ts";
import { CANCEL_TIMEOUT_MS } from "../runs/client.ts";
import { STATES } from "../views/graph-states.ts";
import { ACTIONS } from "./api.ts";

// What the API takes. The routes check each request with these, and `openapi.ts` describes it from them.

const MOST_INSTANCES = 10_000;

const about = <Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema =>
  schema.check(z.describe(description));

// A query holds only text. The last schema of a pipe is the one that the document shows.
const wholeFault = ({ path }: z.core.$ZodRawIssue): string => `${path?.join(".")} must be a whole number`;
const digits = z.string().check(z.regex(/^\d{1,15}$/, { error: wholeFault }));
const whole = z.pipe(z.pipe(digits, z.transform(Number)), z.int().check(z.gte(0)));
const limit = whole.check(z.overwrite((count) => Math.min(MOST_INSTANCES, count)));
const isTrue = z.transform((text: string) => text === "true");
const flag = z.pipe(isTrue, z.boolean());

export const cellsQuery = z.object({
  since: about(z._default(whole, 0), "The version of an earlier answer, to get only what has changed."),
  capitals: about(z._default(flag, false), "If true, a handled failure is F and a held instance W."),
});

export const instancesQuery = z.object({
  match: about(z._default(z.string(), "*"), "A task name, an id or a glob."),
  state: about(z.optional(z.enum(STATES, `state must be one of ${STATES.join(", ")}`)), "Only those in this state."),
  offset: about(z._default(whole, 0), "How many to pass over."),
  limit: about(z._default(limit, 100), `How many to give. More than ${MOST_INSTANCES} counts as that many.`),
});

export const instanceQuery = z.object({
  id: about(z.optional(z.string()), "An instance's id."),
  task: about(z.optional(z.string()), "With cell, in place of id."),
  cell: about(z._default(whole, 0), "A position among the task's cells."),
});

/** Beside those that name the instance. */
export const logQuery = z.object({
  stream: about(
    z._default(z.enum(["stdout", "stderr"], "stream must be stdout or stderr"), "stdout"),
    "Which to read.",
  ),
  attempt: about(z.optional(whole), "From 1; by default the last that started."),
  from: about(z.optional(whole), "The Drover-Next of an earlier answer."),
  tail: about(z._default(flag, false), "Read to the end, and keep the last 256 KiB."),
});

export const cyclesQuery = z.object({
  parameter: about(z.optional(z.string()), "One of the run's cycles; by default the first."),
  from: about(z.optional(z.string()), "The first cycle to give. By default one just before the present."),
  count: about(z._default(whole.check(z.gte(1), z.lte(100)), 12), "How many to give."),
});

export const jobsQuery = z.object({
  site: about(z.optional(z.string()), "Only those of this site."),
  offset: instancesQuery.shape.offset,
  limit: instancesQuery.shape.limit,
});

export const trendsQuery = z.object({ match: about(z.optional(z.string()), "A task name, an id or a glob.") });

export const resultsQuery = z.object({
  ...trendsQuery.shape,
  sort: about(z.optional(z.string()), "A column's title; with a - before it, from the largest."),
  limit: instancesQuery.shape.limit,
});

const NO_TYPE = `send JSON with a type, which is one of ${ACTIONS.join(", ")}`;
const BAD_TARGETS = "targets must be a list of task names, ids or globs";
const seconds = z.number("timeout must be a number of seconds, up to a day").check(z.gt(0), z.lte(86_400));

/** Strict, for a misspelt `targets` must not be taken for the whole run. */
export const interventionBody = z.strictObject(
  {
    type: z.enum(ACTIONS, NO_TYPE),
    targets: about(
      z._default(z.array(z.string(BAD_TARGETS), BAD_TARGETS), []),
      "Task names, ids or globs. With none, the whole run.",
    ),
    timeout: about(z._default(seconds, CANCEL_TIMEOUT_MS / 1000), "Seconds to wait."),
    all: about(z.optional(z.boolean("all must be true or false")), "For a retry: tolerated and handled failures too."),
    changed: about(
      z.optional(z.enum(["rerun", "keep"], "changed must be rerun or keep")),
      "For a reload: what becomes of results that have changed.",
    ),
    resume: about(
      z.optional(z.boolean("resume must be true or false")),
      "Start a controller if there is work and none.",
    ),
  },
  {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown key "${issue.keys[0]}"; the keys are type, targets, timeout, all, changed and resume`
        : NO_TYPE,
  },
);

/** Throws an `InputError` that tells of the first fault. */
export function checked<Value>(schema: z.ZodMiniType<Value>, given: unknown): Value {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  throw new InputError(result.error.issues[0]?.message ?? "");
}

export type Asked = z.output<typeof interventionBody>;
