export const LONG_AGO = Number.NEGATIVE_INFINITY;

/**
 * What one controller knows beyond the journal. Each folder keeps its own part here, under a key that only it has.
 * `docs/architecture.md` says what a restart, which loses it, costs.
 */
export class Memory {
  tokens = 0;
  /** It was told to stop. */
  stopping = false;
  /** No more tasks will be added. */
  closed = false;
  /** The whole run was cancelled, though it may have ended in another way. */
  wasCancelled = false;
  /** Since when an open run has had nothing to do. */
  idleSince: number | null = null;
  private readonly parts = new Map<() => unknown, unknown>();

  /** `make` is called the first time, and is the key. */
  part<Part>(make: () => Part): Part {
    if (!this.parts.has(make)) this.parts.set(make, make());
    return this.parts.get(make) as Part;
  }
}

interface Remembers {
  memory: Memory;
}

/** The way to one value for each controller. */
export function remembered<Part>(make: () => Part): (step: Remembers) => Part {
  return ({ memory }) => memory.part(make);
}

interface Watches<Key, Watch> {
  get(key: Key): Watch | undefined;
  set(key: Key, watch: Watch): unknown;
}

/** The way to one watch for each key. With a `WeakMap`, a watch goes with what it watches. */
export function watches<Key, Watch>(
  makeMap: () => Watches<Key, Watch>,
  Watch: new () => Watch,
): (step: Remembers, key: Key) => Watch {
  return ({ memory }, key) => {
    const map = memory.part(makeMap);
    let watch = map.get(key);
    if (watch === undefined) {
      watch = new Watch();
      map.set(key, watch);
    }
    return watch;
  };
}
