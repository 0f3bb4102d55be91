// The library for other languages, as JSON lines on stdin and stdout. `docs/library.md` has the form.

import { createInterface } from "node:readline";
import { InputError, messageOf } from "../model/errors.ts";
import { parseJson } from "../model/text.ts";
import { SECOND } from "../model/units.ts";
import { RunHeld } from "../runs/prepare-run.ts";
import type { Mark, MarkOptions, RerunOptions, RetryOptions, StartOptions } from "./api.d.ts";
import type { Handle } from "./run.ts";
import { attachRun, startRun } from "./start.ts";
import type { Task, Workflow } from "./workflow.d.ts";

const PARENT_LOOK_MS = SECOND;

/** Each method reads some of these. */
interface Params {
  workflow: Workflow | string;
  keepsFailures?: boolean;
  dir: string;
  tasks: Record<string, Task>;
  targets?: string[];
  target: string;
  result: Mark;
  instance: string;
  instances: string[];
  stream: "stdout" | "stderr";
  options?: StartOptions & RetryOptions & MarkOptions & RerunOptions;
}

async function answer(run: Handle, method: string, params: Params, tell: (item: unknown) => void): Promise<unknown> {
  const { tasks, targets = [], options } = params;
  switch (method) {
    case "status":
    case "wait":
    case "stop":
      return run[method]();
    case "tasks":
    case "results":
    case "cancel":
    case "hold":
    case "release":
    case "trigger":
      return run[method](...targets);
    case "retry":
    case "rerun":
      return run[method](targets, options);
    case "mark":
      return run.mark(params.target, params.result, options);
    case "add":
    case "isRemote":
      return run[method](tasks);
    case "follow":
      return run.follow(tasks, params.instances, tell);
    case "output":
      return (await run.tasks(params.instance))[0]?.[params.stream]();
    case "events":
      for await (const event of run.events()) tell(event);
      return null;
    default:
      throw new InputError(`drover ${DROVER_VERSION} has no method ${method}`);
  }
}

function faultOf(error: unknown): { type: string; message: string; dir?: string } {
  const message = messageOf(error);
  if (error instanceof RunHeld) return { type: "RunHeld", message, dir: error.dir };
  return { type: error instanceof InputError ? "InputError" : "Error", message };
}

/** Ends with its input or its parent. As for any controller that is killed, the jobs then go on. */
export function serve(): Promise<number> {
  const write = process.stdout.write.bind(process.stdout);
  // A workflow that is a module may print.
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const send = (id: number, rest: object): unknown => write(`${JSON.stringify({ id, ...rest })}\n`);
  let run: Handle | null = null;

  async function take(line: string): Promise<void> {
    const request = parseJson<{ id: number; method: string; params?: Params }>(line);
    const { id = 0, method = "", params = {} as Params } = request ?? {};
    try {
      if (request === null) throw new InputError("a request is one line of JSON, with id, method and params");
      if (run !== null) {
        send(id, { result: (await answer(run, method, params, (item) => send(id, { item }))) ?? null });
        return;
      }
      if (method === "start") run = await startRun(params.workflow, params.options, params.keepsFailures);
      else if (method === "attach") run = await attachRun(params.dir);
      else throw new InputError("the first request is start or attach");
      send(id, { result: run.dir });
    } catch (error) {
      send(id, { error: faultOf(error) });
    }
  }

  send(0, { result: DROVER_VERSION });
  return new Promise((resolve) => {
    const leave = (): void => resolve(0);
    createInterface({ input: process.stdin }).on("line", take).on("close", leave);
    // A child that the parent has forked may hold the input open.
    const parent = process.ppid;
    setInterval(() => process.ppid === parent || leave(), PARENT_LOOK_MS);
  });
}
