import type { Stream } from "../journal/packed-log.ts";
import { InputError } from "../model/errors.ts";
import type { InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { flatten } from "../model/words.ts";
import { logsOf } from "../runs/folders.ts";
import { rowsById } from "../views/results/rows.ts";
import type { RunView } from "../views/run.ts";
import type { TaskStatus } from "../views/status.ts";
import { statusesOf, statusesOfIds } from "../views/targets.ts";
import type { TaskResult } from "./api.d.ts";

export function resultsOf(layout: Layout, view: RunView, targets: string[]): Promise<TaskResult[]> {
  return withOutput(layout, view, statusesOf(view, targets));
}

export async function resultsAt(layout: Layout, view: RunView, ids: InstanceId[]): Promise<TaskResult[]> {
  return withOutput(layout, view, statusesOfIds(view, ids));
}

async function withOutput(layout: Layout, view: RunView, statuses: AsyncIterable<TaskStatus>): Promise<TaskResult[]> {
  const [logs, rowOf] = [logsOf(layout, view.state), rowsById(view)];
  const results: TaskResult[] = [];
  for await (const { attempts, ...task } of statuses) {
    const row = await rowOf(task.id as InstanceId);
    if (row === null) continue;
    const { exitCode = null, outcome = null, metrics = [] } = attempts.at(-1) ?? {};
    async function read(stream: Stream): Promise<string> {
      const last = (await view.triesOf(task.id as InstanceId))[attempts.length - 1];
      const chunks: Buffer[] = [];
      for await (const { bytes, remark } of last ? logs.read(last, stream) : []) {
        if (remark === "gap") throw new InputError(`the output of ${task.id} is not whole: ${flatten(`${bytes}`)}`);
        if (remark === undefined) chunks.push(Buffer.from(bytes));
      }
      return Buffer.concat(chunks).toString();
    }
    results.push({
      ...row,
      ...task,
      exitCode,
      outcome,
      metrics: Object.fromEntries(metrics.flatMap(({ name, value }) => (value === null ? [] : [[name, value]]))),
      stdout: () => read("out"),
      stderr: () => read("err"),
    });
  }
  return results;
}
