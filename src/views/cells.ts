import { Flag, type Instances, STATUS_COUNT, Status, stateOf } from "../engine/read.ts";
import { CAPITALS, LETTERS, NO_INSTANCE } from "./letters.ts";
import { Reasons } from "./reasons.ts";
import type { RunView } from "./run.ts";

export interface Cells {
  version: number;
  /** Each change is a position and the letters from there on. */
  tasks: { name: string; size: number; changes: [number, string][] }[];
}

const BLOCK = 1024;
const CODES = Uint8Array.from({ length: STATUS_COUNT }, (_, status) =>
  (status === Status.Absent ? NO_INSTANCE : LETTERS[stateOf(status as Status)]).charCodeAt(0),
);

function codesOf(instances: Instances, reasons: Reasons): Buffer {
  const codes = Buffer.from(instances.statuses.map((status) => CODES[status] ?? 0).buffer);
  const [waiting, failed] = [LETTERS.waiting.charCodeAt(0), LETTERS.failed.charCodeAt(0)];
  for (let index = 0; index < codes.length; index++) {
    if (codes[index] === waiting && instances.has(index, Flag.Held)) codes[index] = CAPITALS.held.charCodeAt(0);
    if (codes[index] === failed && reasons.isHandled({ instances, index }))
      codes[index] = CAPITALS.handled.charCodeAt(0);
  }
  return codes;
}

interface Block {
  letters: string;
  version: number;
}

/** A letter for each instance, in blocks that remember when they last changed, so that a page is sent only those. */
export class CellBlocks {
  /** Starts from the clock, so that a version from before a run was started afresh is an old one. */
  private version = Date.now();
  private blocks = new Map<string, Block[]>();

  since(view: RunView, known: number, withCapitals: boolean): Cells {
    const reasons = new Reasons(view);
    const version = ++this.version;
    const before = this.blocks;
    this.blocks = new Map();
    const tasks = Array.from(view.state.graph.byTask, ([name, instances]) => {
      const codes = codesOf(instances, reasons);
      const blocks = Array.from({ length: Math.ceil(codes.length / BLOCK) }, (_, at): Block => {
        const letters = codes.toString("latin1", at * BLOCK, (at + 1) * BLOCK);
        const old = before.get(name)?.[at];
        return old?.letters === letters ? old : { letters, version };
      });
      this.blocks.set(name, blocks);
      const changes = blocks.flatMap((block, at): [number, string][] =>
        block.version > known ? [[at * BLOCK, withCapitals ? block.letters : block.letters.toLowerCase()]] : [],
      );
      return { name, size: codes.length, changes };
    });
    return { version, tasks };
  }
}
