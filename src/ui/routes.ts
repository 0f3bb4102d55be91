import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import type { InstanceId } from "../model/ids.ts";
import { logsOf } from "../runs/folders.ts";
import { calibrationOf } from "../views/calibration.ts";
import { cyclesOf } from "../views/cycles.ts";
import { leadingTrends, resultsPageOf } from "../views/results/page.ts";
import type { RunView } from "../views/run.ts";
import type { TaskStatus } from "../views/status.ts";
import { pageOf, statusOfId } from "../views/targets.ts";
import type { Instances, Jobs } from "./api.ts";
import type { Catalogue } from "./catalogue.ts";
import { changesOf } from "./changes.ts";
import { openApi } from "./openapi.ts";
import {
  cellsQuery,
  checked,
  cyclesQuery,
  instanceQuery,
  instancesQuery,
  interventionBody,
  jobsQuery,
  logQuery,
  resultsQuery,
  trendsQuery,
} from "./requests.ts";
import type { WatchedRun } from "./watched-run.ts";
import { asOfLastNews } from "./watched-run.ts";

const LOG_BYTES = 256 * 1024;

function missing(message: string): never {
  throw new HTTPException(404, { message });
}

function instancesOf(context: Context, view: RunView): Promise<Instances> {
  const { match, ...page } = checked(instancesQuery, context.req.query());
  return pageOf(view, match, page);
}

/** By `id`, or by `task` and `cell`. */
async function instanceIn(context: Context, view: RunView): Promise<TaskStatus> {
  const { id, task = "", cell } = checked(instanceQuery, context.req.query());
  const space = view.state.graph.byTask.get(task)?.space;
  const wanted = id ?? (space && cell < space.size ? space.id(cell) : "");
  return (await statusOfId(view, wanted as InstanceId)) ?? missing("the run has no such instance");
}

async function logOf(context: Context, run: WatchedRun, view: RunView): Promise<Response> {
  const { id } = await instanceIn(context, view);
  const { stream, attempt, from, tail } = checked(logQuery, context.req.query());
  const tries = await view.triesOf(id as InstanceId);
  const row = tries[(attempt ?? tries.findLastIndex(({ log }) => log) + 1) - 1];
  if (row === undefined) missing("the instance has had no such attempt");
  let [bytes, next, cut] = [Buffer.alloc(0), from, false];
  for await (const chunk of logsOf(run.layout, view.state).read(row, stream === "stdout" ? "out" : "err", from)) {
    [bytes, next] = [Buffer.concat([bytes, chunk.bytes]), chunk.next];
    if (bytes.length <= LOG_BYTES) continue;
    if (!tail) break;
    [bytes, cut] = [bytes.subarray(-LOG_BYTES), true];
  }
  const headers = { "Content-Type": "text/plain; charset=utf-8", "Drover-Cut": String(cut) };
  return context.body(bytes, 200, next === undefined ? headers : { ...headers, "Drover-Next": String(next) });
}

export function apiRoutes(catalogue: Catalogue): Hono {
  const onRun =
    (answer: (context: Context, view: RunView, run: WatchedRun) => Response | Promise<Response>) =>
    async (context: Context): Promise<Response> => {
      const run = (await catalogue.open(context.req.param("run") ?? "")) ?? missing("there is no such run");
      const view = await run.read();
      return view.state.isPlanned ? answer(context, view, run) : missing("the run has not begun");
    };
  const api = new Hono();
  const get = (path: string, answer: (context: Context, view: RunView, run: WatchedRun) => object): void =>
    void api.get(
      `/runs/:run${path}`,
      onRun(async (context, view, run) => context.json(await answer(context, view, run))),
    );
  api.get("/openapi.json", (context) => context.json(openApi()));
  api.get("/runs", async (context) => context.json(await catalogue.list()));
  get("", (_, view, run) => run.overview(view));
  get("/cells", (context, view, run) => {
    const { since, capitals } = checked(cellsQuery, context.req.query());
    return run.cells.since(view, since, capitals);
  });
  get("/instances", (context, view) => instancesOf(context, asOfLastNews(view)));
  get("/instance", (context, view) => instanceIn(context, asOfLastNews(view)));
  get("/cycles", (context, view) => {
    const { parameter, from, count } = checked(cyclesQuery, context.req.query());
    return cyclesOf(view, parameter, from, count) ?? missing("the run has no such cycles");
  });
  get("/jobs", async (context, _, run): Promise<Jobs> => {
    const { site, offset, limit } = checked(jobsQuery, context.req.query());
    const jobs = (await run.jobs()).filter((job) => site === undefined || job.site === site);
    return { total: jobs.length, jobs: jobs.slice(offset, offset + limit) };
  });
  get("/results", (context, view) => {
    const { match, sort, limit } = checked(resultsQuery, context.req.query());
    return resultsPageOf(view, match, sort, limit);
  });
  get("/trends", (context, view, run) =>
    leadingTrends(run.layout, view, checked(trendsQuery, context.req.query()).match),
  );
  get("/calibration", (_, view) => ({ calibration: calibrationOf(view.state) }));
  get("/changes", (_, view, run) => changesOf(run.layout, view));
  get("/report", (_, __, run) => run.accounting());
  api.get(
    "/runs/:run/log",
    onRun((context, view, run) => logOf(context, run, view)),
  );
  api.post(
    "/runs/:run/interventions",
    onRun(async (context, view, run) => {
      const answer = await run.intervene(view, checked(interventionBody, await context.req.json().catch(() => null)));
      return context.json(answer, answer.done ? 200 : 504);
    }),
  );
  return api;
}
