import { createHash } from "node:crypto";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { Layout, RUNS_FOLDER } from "../model/layout.ts";
import { isRun } from "../runs/folders.ts";
import type { RunEntry } from "./api.ts";
import { WatchedRun } from "./watched-run.ts";

/** A search of a shared file system must stay small, and rare. */
const DEPTH = 3;
const FOLDERS_SEARCHED = 1000;
const SEARCH_EVERY_MS = 10_000;

/** Links are not followed, so nothing outside the folder is found. */
async function runsUnder(root: string): Promise<string[]> {
  const runs: string[] = [];
  const folders = [{ dir: root, depth: 0 }];
  for (const { dir, depth } of folders) {
    if (isRun(dir)) runs.push(dir);
    else if (depth <= DEPTH) {
      for (const entry of await readdir(dir, { withFileTypes: true }).catch(() => [])) {
        if (!entry.isDirectory()) continue;
        const path = join(dir, entry.name);
        const isPlain = !entry.name.startsWith(".") && entry.name !== "node_modules";
        if (entry.name === RUNS_FOLDER) folders.push({ dir: path, depth: DEPTH });
        else if (dir.endsWith(`/${RUNS_FOLDER}`) || (isPlain && folders.length < FOLDERS_SEARCHED))
          folders.push({ dir: path, depth: depth + 1 });
      }
    }
  }
  return runs.sort();
}

interface Known {
  /** Tells the run from one that `--fresh` has put in its place. */
  identity: string;
  watched: WatchedRun;
}

/** The runs under a folder. Clients name them by ids made here, and never by paths. */
export class Catalogue {
  private dirs = new Map<string, string>();
  private searchedAt = Number.NEGATIVE_INFINITY;
  private readonly known = new Map<string, Known>();

  constructor(private readonly root: string) {}

  async list(): Promise<RunEntry[]> {
    const entries: RunEntry[] = [];
    const ids = [...(await this.search()).keys()];
    for (const id of ids) {
      const known = await this.find(id);
      // One that cannot be read, such as another user's, must not hide the rest.
      const view = await known?.watched.read().catch(() => null);
      if (!known || !view?.state.isPlanned) continue;
      entries.push(known.watched.entry(id, view));
    }
    return entries;
  }

  async open(id: string): Promise<WatchedRun | null> {
    if (!this.dirs.has(id)) await this.search();
    return (await this.find(id))?.watched ?? null;
  }

  private async search(): Promise<Map<string, string>> {
    if (this.dirs.size > 0 && performance.now() - this.searchedAt < SEARCH_EVERY_MS) return this.dirs;
    const idOf = (dir: string): string => createHash("sha256").update(dir).digest("hex").slice(0, 10);
    this.dirs = new Map((await runsUnder(this.root)).map((dir) => [idOf(dir), dir]));
    this.searchedAt = performance.now();
    for (const id of this.known.keys()) if (!this.dirs.has(id)) this.known.delete(id);
    return this.dirs;
  }

  private async find(id: string): Promise<Known | undefined> {
    const dir = this.dirs.get(id);
    if (dir === undefined) return undefined;
    const layout = new Layout(dir);
    const identity = await stat(layout.journal).then(
      ({ ino }) => String(ino),
      () => null,
    );
    if (identity === null) return undefined;
    if (this.known.get(id)?.identity !== identity) this.known.set(id, { identity, watched: new WatchedRun(layout) });
    return this.known.get(id);
  }
}
