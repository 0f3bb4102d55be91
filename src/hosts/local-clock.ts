import type { Clock } from "../model/world.ts";

/** `setTimeout` fires at once when it is given more than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const localClock: Clock = {
  wall: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > LONGEST_TIMER_MS
          ? setTimeout(wait, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
          : setTimeout(callback, Math.max(0, Math.ceil(left)));
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
};
