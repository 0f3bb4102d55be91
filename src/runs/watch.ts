import { setTimeout as sleep } from "node:timers/promises";
import type { Layout } from "../model/layout.ts";
import type { RunReader, RunView } from "../views/run.ts";
import { readerOf } from "./folders.ts";

export const LOOK_MS = 200;
const FIRST_LOOK_MS = 5;

/** One reader of a run, for any number of callers at once. */
export class Watch {
  private readonly reader: RunReader;
  private reading: Promise<unknown> = Promise.resolve();
  /** A reading that has yet to begin. */
  private coming: Promise<RunView> | null = null;
  private pause: { over: Promise<void>; end(): void } | null = null;
  private nudges = 0;

  constructor(layout: Layout) {
    this.reader = readerOf(layout);
  }

  /** A reading that begins after this call. */
  look(): Promise<RunView> {
    this.coming ??= this.reading.then(() => {
      this.coming = null;
      return this.reader.read();
    });
    this.reading = this.coming.catch(() => undefined);
    return this.coming;
  }

  /** There is something new to read. */
  nudge(): void {
    this.nudges++;
    this.pause?.end();
  }

  /** The first view of which this holds, or which has no controller to make it hold. */
  async until(holds: (view: RunView) => boolean | Promise<boolean>): Promise<RunView> {
    for (let ms = FIRST_LOOK_MS; ; ms *= 2) {
      const { nudges } = this;
      const view = await this.look();
      if ((await holds(view)) || view.controller === null) return view;
      // A controller in another process cannot nudge, and mostly answers within milliseconds.
      if (nudges === this.nudges) await (nudges === 0 && ms < LOOK_MS ? sleep(ms) : this.sharedPause());
    }
  }

  private sharedPause(): Promise<void> {
    if (this.pause) return this.pause.over;
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = () => {
        clearTimeout(timer);
        this.pause = null;
        resolve();
      };
    });
    const timer = setTimeout(end, LOOK_MS);
    this.pause = { over, end };
    return over;
  }
}
