// The shape of a report.
import * as z from "zod/mini";
import { PARTS } from "../views/accounting/books.ts";
import { all, flag, instanceId, list, maybe, named, number, object, text, whole } from "./shapes.ts";

const book = named(
  "Book",
  object({ allocated: number, parts: object(all(PARTS, number)) }).check(z.describe("Core-seconds or GPU-seconds.")),
);
const books = all(["cores", "gpus"], book);
const spread = named("Spread", maybe(object(all(["count", "min", "p50", "p90", "p99", "max", "mean"], number))));
const levels = object(all(["allocated", "work", "wasted"], list(number)));
export const runState = z.enum(["running", "stopped", "cancelling", "succeeded", "failed", "cancelled"]);
export const measurement = {
  name: text,
  unit: maybe(text),
  ...all(["value", "reference", "lower", "upper"], maybe(number)),
  passed: flag,
  checked: flag,
  history: z.optional(list(number)),
};
const band = all(["low", "median", "high"], number);
const observed = { response: text, ...all(["index", "value", "error"], number) };
const sampled = object({ ...all(["mean", "deviation"], number), shares: list(number) });
export const calibration = named(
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
export const report = named(
  "Report",
  object({
    ...all(["name", "startedAt"], text),
    state: runState,
    elapsed: number,
    ...books,
    ...all(["estimated", "advice"], list(text)),
    charged: object(books),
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
    metrics: list(object({ id: instanceId, site: text, isOutdated: flag, ...measurement })),
  }),
);
export const series = named(
  "Series",
  object({
    binSeconds: number,
    ...all(["cores", "gpus"], levels),
    ...all(["running", "succeeded", "failed"], list(number)),
    durations: object(all(["edges", "succeeded", "failed"], list(number))),
    nodes: list(object({ label: text, busy: list(maybe(number)) })),
  }),
);
