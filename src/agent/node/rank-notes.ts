import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import type { AttemptId } from "../../model/ids.ts";
import type { AgentFolder } from "../../model/layout.ts";
import type { Usage } from "../../model/usage.ts";
import { LOST_NOTES, withRanks } from "../../model/usage.ts";

/** Keeps track of the folders in which the ranks of this node's tasks note what they have used. */
export class RankNotes {
  private readonly expected = new Set<AttemptId>();

  constructor(private readonly folder: AgentFolder) {}

  /** The value of `DROVER_USAGE`. */
  expect(attempt: AttemptId): string {
    this.expected.add(attempt);
    return this.folder.ranks(attempt);
  }

  /** The usage of an attempt that has ended, with that of its ranks. It removes their notes. */
  take(attempt: AttemptId, own: Usage | undefined): Usage | undefined {
    const dir = this.folder.ranks(attempt);
    if (!this.expected.delete(attempt) || !existsSync(dir)) return own;
    try {
      const notes = readdirSync(dir).map((name) => readFileSync(`${dir}/${name}`, "utf8"));
      rmSync(dir, { recursive: true });
      return withRanks(own, notes.length > 0 ? notes : [LOST_NOTES]);
    } catch {
      return undefined;
    }
  }
}
