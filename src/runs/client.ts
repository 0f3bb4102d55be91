import { randomBytes } from "node:crypto";
import { beginClosing, closeChain } from "../controller/chain/jobs.ts";
import { type Delivery, deliver } from "../controller/deliver.ts";
import { localWorld } from "../controller/local-world.ts";
import type { World } from "../controller/world.ts";
import { aheadOf, checkTargets, type State } from "../engine/index.ts";
import { ownTargets } from "../importers/targets.ts";
import { isOpenChain } from "../journal/chain.ts";
import { discard, type InboxMessage, post } from "../journal/inbox.ts";
import { FORMAT } from "../journal/journal.ts";
import { InputError } from "../model/errors.ts";
import type { Intervention } from "../model/events.ts";
import type { Layout } from "../model/layout.ts";
import { MINUTE } from "../model/units.ts";
import { type ProcessId, sleep } from "../model/world.ts";
import type { RunView } from "../views/run.ts";
import type { Outlook } from "./again.ts";
import { readerOf } from "./folders.ts";

export const CANCEL_TIMEOUT_MS = 5 * MINUTE;
/** Longer than a network file system hides a new file from another host. */
const STOP_TIMEOUT_MS = 2 * MINUTE;
const STOP_LOOK_MS = 100;
/** A controller of format 1 would misread these. */
const SINCE_FORMAT_2: Intervention["type"][] = ["rerun", "accept", "reload", "close"];

function isSinceFormat2(intervention: Intervention, { graph }: State): boolean {
  if (SINCE_FORMAT_2.includes(intervention.type) || (intervention.type === "mark" && intervention.inTurn)) return true;
  return "targets" in intervention && aheadOf(graph, intervention.targets).length > 0;
}

export interface Answer extends Delivery {
  /** How many instances it touched; null if no controller has recorded it. */
  count: number | null;
  /** For a `retry` or a `rerun`: what was foreseen when it was sent. */
  outlook?: Outlook;
  /** For a cancel: the controller's own jobs that were not seen to be gone. */
  linksLeft: string[];
}

export interface Stopped {
  /** Null if there was none. */
  controller: ProcessId | null;
  hasLeft: boolean;
  hadChain: boolean;
  linksLeft: string[];
}

export function inboxMessageOf(intervention: Intervention): InboxMessage {
  return { id: `${Date.now()}-${randomBytes(6).toString("hex")}`, intervention };
}

/** How many instances a message touched; null if it is not on record. Throws if it was refused. */
export function countOf({ interventions }: State, { id }: InboxMessage): number | null {
  const answer = interventions.get(id);
  if (answer?.refusal) throw new InputError(answer.refusal);
  return answer?.count ?? null;
}

/** The one way in which the command, the dashboard and the library steer a run. */
export class RunClient {
  constructor(
    private readonly layout: Layout,
    /** How the caller reads the run, which it may have read already. */
    private readonly read: () => Promise<RunView>,
    private readonly onWait?: (holder: ProcessId) => void,
    private readonly world: World = localWorld(),
  ) {}

  /** An `InputError` if a target names nothing. */
  async check(targets: string[]): Promise<void> {
    checkTargets((await this.read()).state.graph, targets);
  }

  /** Checks an intervention's targets, and sees it through. A mistake or a refusal is an `InputError`. */
  async steer(asked: Intervention, timeoutMs?: number): Promise<Answer> {
    const isCancel = asked.type === "cancel";
    // The cancel of a whole run must not depend on a journal that can be read.
    const view = isCancel && asked.targets.length === 0 ? null : await this.read();
    const intervention =
      view && "targets" in asked ? { ...asked, targets: await ownTargets(asked.targets, view.state.plan) } : asked;
    if (view && "targets" in intervention) checkTargets(view.state.graph, intervention.targets);
    if (view?.controller && view.state.format < FORMAT && isSinceFormat2(intervention, view.state))
      throw new InputError(
        "an older drover controls this run; `drover stop` ends it and leaves the jobs, and `drover run` goes on",
      );
    const outlook =
      view && (intervention.type === "retry" || intervention.type === "rerun")
        ? (await import("./again.ts")).outlookOf(view.state, intervention)
        : undefined;
    const message = inboxMessageOf(
      outlook?.remake.length ? Object.assign({ remake: outlook.remake }, intervention) : intervention,
    );
    const limitMs = timeoutMs ?? (isCancel ? CANCEL_TIMEOUT_MS : MINUTE);
    const delivery = await deliver(this.world, this.layout, message, limitMs, this.onWait);
    const linksLeft = view === null ? await closeChain(this.world, this.layout, limitMs) : [];
    return { ...delivery, linksLeft, count: countOf(delivery.state, message), outlook };
  }

  /** Ends the controller, and leaves the jobs running. Under `--as-job`, it ends the controller's own jobs too. */
  async stop(): Promise<Stopped> {
    const hadChain = isOpenChain(await beginClosing(this.world, this.layout));
    const stopped = await this.stopController();
    return { ...stopped, hadChain, linksLeft: await closeChain(this.world, this.layout, STOP_TIMEOUT_MS) };
  }

  private async stopController(): Promise<Pick<Stopped, "controller" | "hasLeft">> {
    const { files, clock } = this.world;
    const reader = readerOf(this.layout);
    const controller = await reader.controller();
    if (controller === null) return { controller, hasLeft: true };
    const message = inboxMessageOf({ type: "stop" });
    await post(files, this.layout.inbox, message);
    const isThere = async (): Promise<boolean> => (await reader.controller())?.pid === controller.pid;
    const deadline = clock.monotonic() + STOP_TIMEOUT_MS;
    while ((await isThere()) && clock.monotonic() < deadline) await sleep(clock, STOP_LOOK_MS);
    // Left there, it would stop the next controller.
    await discard(files, this.layout.inbox, message.id);
    return { controller, hasLeft: !(await isThere()) };
  }
}
