import type { State } from "../engine/index.ts";
import { Replay } from "../history/replay.ts";
import { type InboxMessage, post } from "../journal/inbox.ts";
import { Lease } from "../journal/lease.ts";
import { codeOf, UnusableRun, whyUnsaved } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";
import { sleep } from "../model/world.ts";
import { type AcquireOptions, acquire } from "./acquire.ts";
import { Controller } from "./controller.ts";
import { type Findings, lastResort } from "./last-resort/index.ts";
import { openRun } from "./open.ts";
import type { World } from "./world.ts";

const LOOK_MS = 200;
/** Tasks are added in loops, which each wait holds up. */
const FIRST_LOOK_OF_ADD_MS = 10;

export interface Delivery {
  state: State;
  /** False if the time ran out first. */
  done: boolean;
  /** Why the journal could not be written. */
  unsaved: string | null;
  /** For a cancel that no controller could see through. */
  lastResort?: Omit<Findings, "state">;
}

/** A cancel is done when what it named is gone; any other intervention, as soon as it is recorded. */
function isDone({ id, intervention }: InboxMessage, state: State): boolean {
  if (!state.interventions.has(id)) return false;
  return (
    intervention.type !== "cancel" ||
    (state.cancelling === null && (intervention.targets.length === 0 || state.ending.size === 0))
  );
}

/** Sees an intervention through. Whatever state the folder is in, a cancel ends what it can reach, and names the rest. */
export async function deliver(
  world: World,
  layout: Layout,
  message: InboxMessage,
  timeoutMs: number,
  onWait?: AcquireOptions["onWait"],
): Promise<Delivery> {
  const { intervention } = message;
  try {
    return await byController(world, layout, message, timeoutMs, onWait);
  } catch (error) {
    if (intervention.type !== "cancel" || !(error instanceof UnusableRun || codeOf(error) !== null)) throw error;
    const deadline = world.clock.monotonic() + timeoutMs;
    const { state, found, left } = await lastResort(world, layout, intervention.targets, deadline);
    // The next controller will then know whose cancel this was.
    if (state.isPlanned) await post(world.files, layout.inbox, message).catch(() => undefined);
    return { state, done: left.length === 0, unsaved: whyUnsaved(error), lastResort: { found, left } };
  }
}

/** By way of the live controller's inbox, or with none, as the controller itself. */
async function byController(
  world: World,
  layout: Layout,
  message: InboxMessage,
  timeoutMs: number,
  onWait?: AcquireOptions["onWait"],
): Promise<Delivery> {
  const { files, clock } = world;
  const deadline = clock.monotonic() + timeoutMs;
  const follower = Replay.follower(files, layout);
  let posted = false;
  let force = false;
  for (let ms = message.intervention.type === "add" ? FIRST_LOOK_OF_ADD_MS : LOOK_MS; ; ms *= 2) {
    const lease = await acquire(world, layout, { force, onWait });
    if (lease instanceof Lease) {
      const controller = new Controller(world, layout, lease, await openRun(world, layout, lease), {
        start: null,
        until: (state) => isDone(message, state),
      });
      controller.intervene(message);
      const callOff = clock.after(Math.max(0, deadline - clock.monotonic()), () => controller.stop());
      const { why, unsaved } = await controller.run().finally(callOff);
      if (why !== "displaced") return { state: controller.state, done: isDone(message, controller.state), unsaved };
      force = false;
    } else if (!posted) {
      try {
        await post(files, layout.inbox, message);
        posted = true;
      } catch (error) {
        // A full disk must not stand between a user and their cancel, and the lease can be taken without any room.
        if (message.intervention.type !== "cancel") throw error;
        force = true;
        continue;
      }
    }
    await sleep(clock, Math.min(ms, LOOK_MS));
    const { state } = await follower.catchUp();
    const done = isDone(message, state);
    if (done || clock.monotonic() >= deadline) return { state, done, unsaved: null };
  }
}
