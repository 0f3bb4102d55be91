import { request } from "node:http";
import Ajv from "ajv/dist/2020.js";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";
import { dashboardOf } from "./dashboard.ts";

test.concurrent("requests with no token, or for another host or origin, are refused", async ({ flow, expect }) => {
  const { port, token, server } = await dashboardOf(flow(null));
  const statusOf = (path, headers = {}) =>
    new Promise((resolve, reject) => {
      request({ host: "127.0.0.1", port, path, headers }, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end();
    });
  const bearer = { Authorization: `Bearer ${token}` };
  for (const path of ["/", "/?token=wrong", "/api/runs", "/api/openapi.json", "/nothing"])
    expect(await statusOf(path), path).toBe(401);
  expect(await statusOf("/api/runs", { Authorization: "Bearer wrong" })).toBe(401);
  expect(await statusOf("/api/runs", { ...bearer, Origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await statusOf("/api/runs", { ...bearer, Host: "elsewhere.invalid" })).toBe(403);
  expect(await statusOf("/api/runs/..%2F..", bearer)).toBe(404);
  expect(await statusOf(`/?token=${token}`)).toBe(200);
  expect(await statusOf("/api/runs", { ...bearer, Host: "localhost:9", Origin: "http://localhost:9" })).toBe(200);
  expect((await server.kill("SIGINT")).code).toBe(0);
});

test.concurrent("the API follows and steers a run, and answers as its document says", async ({ flow, expect }) => {
  const f = flow({
    tasks: {
      a: { each: { i: "1..2" }, run: 'echo one; mark; await go; echo two; [ "$i" = 1 ]' },
      b: { after: "a", each: { j: "1..3000" }, run: "true" },
    },
  });
  const controller = f.start("run flow.yaml -j 2");
  await f.untilMarks(2);
  const { api } = await dashboardOf(f);
  const { paths, components } = (await api("openapi.json")).body;
  const ajv = new Ajv({ strict: false });
  const documented = async (path, body?) => {
    const answer = await api(path, body);
    const template = `/api/${path.replace(/\?.*/, "").replace(/^runs\/\w+/, "runs/{run}")}`;
    const { schema } = paths[template][body ? "post" : "get"].responses[200].content["application/json"];
    expect(ajv.validate({ ...schema, components }, answer.body) || ajv.errorsText(), path).toBe(true);
    return answer.body;
  };
  const run = `runs/${(await documented("runs"))[0].id}`;
  await until(async () => (await documented(run)).sites[0].allocations[0]?.nodes[0]?.busyCores === 2);
  const { version, tasks } = await documented(`${run}/cells`);
  expect(tasks[0].changes).toEqual([[0, "rr"]]);
  expect((await documented(`${run}/cells?since=${version}`)).tasks.flatMap(({ changes }) => changes)).toEqual([]);
  await until(async () => (await api(`${run}/log?id=a/1`)).body === "one\n");
  const next = (await api(`${run}/log?id=a/1`)).headers.get("Drover-Next");
  expect((await documented(`${run}/report`)).report.estimated).toHaveLength(1);
  expect(await documented(`${run}/interventions`, { type: "hold", targets: ["b"] })).toMatchObject({ count: 3000 });
  const firstOfB = async (query) => (await documented(`${run}/cells${query}`)).tasks[1].changes[0][1][0];
  expect([await firstOfB(""), await firstOfB("?capitals=true")]).toEqual(["w", "W"]);

  f.open("go");
  expect((await controller.done).code).toBe(1);
  expect((await api(`${run}/log?id=a/1&from=${next}`)).body).toBe("two\n");
  expect((await documented(`${run}/cells?since=${version}`)).tasks[0].changes).toEqual([[0, "sf"]]);
  expect(await documented(`${run}/instances?state=failed`)).toMatchObject({ total: 1, instances: [{ id: "a/2" }] });
  for (const path of ["jobs", "results?sort=-i&limit=3", "trends", "calibration", "changes"])
    await documented(`${run}/${path}`);
  expect(await documented(`${run}/instance?task=b&cell=6`)).toMatchObject({ id: "b/7", state: "skipped" });
  for (const body of [{ type: "stop" }, { type: "cancel", target: ["a"] }, { type: "retry", targets: ["c"] }])
    expect((await api(`${run}/interventions`, body)).status).toBe(400);

  // With no controller, the server records it itself.
  expect(await documented(`${run}/interventions`, { type: "retry" })).toEqual({
    done: true,
    count: 1,
    affected: 1,
    problem: null,
  });
  expect((await f.task("a/2")).state).toBe("waiting");
  await documented(`${run}/interventions`, { type: "cancel" });
  expect(await documented(run)).toMatchObject({ state: "cancelled", cancel: { state: "confirmed" } });
});

test.concurrent("a bad request is told what to send, and the document says the same", async ({ flow, expect }) => {
  const f = flow({ tasks: { a: { each: { i: "1..3" }, run: "echo hi" } } });
  expect((await f.start("run flow.yaml").done).code).toBe(0);
  const { api } = await dashboardOf(f);
  const run = `runs/${(await api("runs")).body[0].id}`;
  const refusal = async (path, body?) => {
    const answer = await api(`${run}/${path}`, body);
    return [answer.status, answer.body.error];
  };
  for (const [path, message] of [
    ["cells?since=-1", "since must be a whole number"],
    ["instances?limit=", "limit must be a whole number"],
    ["instances?offset=1e3", "offset must be a whole number"],
    ["instances?state=done", "state must be one of succeeded, failed, cancelled, skipped, running, queued, waiting"],
    ["instance?task=a&cell=1.5", "cell must be a whole number"],
    ["log?id=a/1&stream=out", "stream must be stdout or stderr"],
    ["log?id=a/1&attempt=last", "attempt must be a whole number"],
    ["log?id=a/1&from=1234567890123456", "from must be a whole number"],
  ])
    expect(await refusal(path), path).toEqual([400, message]);
  expect((await api(`${run}/instances?limit=99999&offset=1&other=x`)).body.instances).toHaveLength(2);
  expect((await api(`${run}/log?id=a/1&tail=1`)).body).toBe("hi\n");

  const { paths, components } = (await api("openapi.json")).body;
  const isDocumented = new Ajv({ strict: false }).compile(components.schemas.Intervention);
  const noType = "send JSON with a type, which is one of cancel, retry, hold, release, rerun, skip, reload, continue";
  const badTargets = "targets must be a list of task names, ids or globs";
  const badTimeout = "timeout must be a number of seconds, up to a day";
  for (const [body, message] of [
    ["hold", noType],
    [["hold"], noType],
    [{ kind: "hold" }, noType],
    [
      { type: "hold", target: ["a"] },
      'unknown key "target"; the keys are type, targets, timeout, all, changed and resume',
    ],
    [
      JSON.parse('{"type": "hold", "__proto__": 1}'),
      'unknown key "__proto__"; the keys are type, targets, timeout, all, changed and resume',
    ],
    [{ type: "hold", targets: "a" }, badTargets],
    [{ type: "hold", targets: null }, badTargets],
    [{ type: "hold", targets: [1] }, badTargets],
    [{ type: "hold", timeout: "5" }, badTimeout],
    [{ type: "hold", timeout: 0 }, badTimeout],
    [{ type: "hold", timeout: 86_401 }, badTimeout],
  ]) {
    expect(await refusal("interventions", body), JSON.stringify(body)).toEqual([400, message]);
    expect(isDocumented(body), JSON.stringify(body)).toBe(false);
  }
  expect(isDocumented({ type: "hold" })).toBe(true);
  expect(paths["/api/runs/{run}/instances"].get.parameters.at(-1)).toMatchObject({
    name: "limit",
    in: "query",
    schema: { type: "integer", minimum: 0, default: 100 },
  });
});
