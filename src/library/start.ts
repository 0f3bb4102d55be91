import { resolve } from "node:path";
import { Controller } from "../controller/controller.ts";
import { localWorld } from "../controller/local-world.ts";
import { hasLostStart, lostStart } from "../journal/lost-start.ts";
import { InputError } from "../model/errors.ts";
import { Layout } from "../model/layout.ts";
import type { Pairs } from "../model/plan.ts";
import { Source } from "../runs/choose-plan.ts";
import { CANCEL_TIMEOUT_MS, inboxMessageOf } from "../runs/client.ts";
import { isRun, readerOf } from "../runs/folders.ts";
import { inheritedFromObject } from "../runs/inherited.ts";
import { originOfObject } from "../runs/origin.ts";
import { prepareRun } from "../runs/prepare-run.ts";
import { Watch } from "../runs/watch.ts";
import type { StartOptions } from "./api.d.ts";
import { Handle } from "./run.ts";
import type { Workflow } from "./workflow.d.ts";

/** For callers with no compiler to tell them. */
function check(workflow: unknown, { cores, changed }: StartOptions): void {
  if (typeof workflow !== "string" && (typeof workflow !== "object" || workflow === null))
    throw new InputError("start needs a workflow; give an object, or the path of a file");
  if (cores !== undefined && !(Number.isInteger(cores) && cores > 0))
    throw new InputError(`cores is ${cores}; give a whole number above 0`);
  if (changed !== undefined && changed !== "rerun" && changed !== "keep")
    throw new InputError(`changed is "${changed}"; give "rerun" or "keep"`);
}

/** `keepsFailures` is for a caller that decides for itself what is tried again. */
export async function startRun(
  workflow: Workflow | string,
  options: StartOptions = {},
  keepsFailures = false,
): Promise<Handle> {
  check(workflow, options);
  const { dir, site, cores, signal, keepOpen, failFast, fresh, changed } = options;
  signal?.throwIfAborted();
  const world = localWorld();
  const isFile = typeof workflow === "string";
  const set: Pairs = Object.entries(options.set ?? {}).map(([name, value]) => [name, String(value)]);
  const origin = isFile ? workflow : originOfObject(workflow, options.workflowDir ?? ".");
  const source = await Source.open(origin, { dir, site, set, jobs: cores });
  const { lease, opened, start } = await prepareRun(world, source, { fresh, changed, keepOpen, keepsFailures });

  let onUnderWay = (): void => {};
  const underWay = new Promise<void>((resolve) => {
    onUnderWay = resolve;
  });
  const watch = new Watch(source.layout);
  const onSaved = (): void => watch.nudge();
  const controller = new Controller(world, source.layout, lease, opened, {
    start,
    keepOpen,
    failFast,
    onUnderWay,
    onSaved,
  });
  let callOff = (): void => {};
  const giveUpLater = (): void => {
    callOff();
    callOff = world.clock.after(CANCEL_TIMEOUT_MS, () => controller.stop());
  };
  const cancel = (): void => {
    controller.intervene(inboxMessageOf({ type: "cancel", targets: [] }));
    giveUpLater();
  };
  if (opened.state.cancelling) giveUpLater();
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);

  let hasLeft = false;
  async function control(): Promise<void> {
    try {
      const { why, unsaved } = await controller.run();
      if (why === "displaced") throw new Error("another drover has taken this run over, or its folder has gone");
      if (unsaved !== null) throw new Error(`the last events could not be saved: ${unsaved}`);
    } catch (error) {
      // This process lives on, so no one else would take its lease for a dead one.
      await lease.release().catch(() => undefined);
      throw error;
    } finally {
      hasLeft = true;
      watch.nudge();
      callOff();
      signal?.removeEventListener("abort", cancel);
    }
  }
  const left = control();
  await Promise.race([underWay, left]);
  const inherited = isFile ? null : inheritedFromObject(workflow, start.plan.file);
  return new Handle(world, source.layout, { controller, left, hasLeft: () => hasLeft, watch }, inherited);
}

export async function attachRun(dir: string): Promise<Handle> {
  const layout = new Layout(resolve(dir));
  const world = localWorld();
  const view = isRun(layout.dir) ? await readerOf(layout).read() : null;
  if (view && !view.controller && (await hasLostStart(world.files, layout, view.state, view.damage)))
    throw lostStart(layout, view.damage);
  if (!view?.state.isPlanned)
    throw new InputError(`${dir} holds no run; give a run's own folder, such as .drover/NAME`);
  return new Handle(world, layout, null, null);
}
