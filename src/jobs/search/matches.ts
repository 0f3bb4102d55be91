import { runInNewContext } from "node:vm";
import type { Matcher } from "./linear.ts";
import { linearMatcher } from "./linear.ts";

/** V8 tries `\S+ x` from each character to the line's end. Up to this length that is still quick. */
const SHORT_LINE = 500;
/** V8 has this long, and a millisecond for every so many characters, before RE2 takes over. That is slower on most text. */
const HEAD_START_MS = 20;
const CHARACTERS_PER_MS = 10_000;
const SHOWN = 200;

export interface Search {
  pattern: string;
  /** Every match counts, and not just the first of the last line that has one. */
  isForAll?: boolean;
}

export interface Match {
  line: string;
  /** The pattern's first group, in each match that counts. */
  groups: (string | undefined)[];
}

const linearMatchers = new Map<string, Matcher | null>();

/** It is made in the other context, and so is no `Error` here. */
function isTimeout(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
}

function matchIn(lines: string[], matcher: Matcher, isForAll: boolean): Match | null {
  let found: Match | null = null;
  for (const line of isForAll ? lines : lines.toReversed()) {
    for (const group of matcher(line)) {
      found ??= { line: line.slice(0, SHOWN), groups: [] };
      found.groups.push(group?.slice(0, SHOWN));
      if (!isForAll) return found;
    }
  }
  return found;
}

/** With a bad enough pattern this never returns. */
export function searchLines({ pattern: source, isForAll = false }: Search, lines: string[]): Match | null {
  const [first, all] = [new RegExp(source), new RegExp(source, "g")];
  const usual: Matcher = (line) => {
    const match = first.exec(line);
    if (match === null) return [];
    // What `(.*)` matches once more at the line's end is no second number.
    return isForAll
      ? Array.from(line.matchAll(all)).flatMap((each, at) => (each[0] || at === 0 ? [each[1]] : []))
      : [match[1]];
  };
  if (lines.every(({ length }) => length <= SHORT_LINE)) return matchIn(lines, usual, isForAll);
  const timeout = HEAD_START_MS + Math.ceil(lines.reduce((sum, { length }) => sum + length, 0) / CHARACTERS_PER_MS);
  try {
    return runInNewContext("search()", { search: () => matchIn(lines, usual, isForAll) }, { timeout });
  } catch (error) {
    // A RangeError is V8 running out of room to backtrack.
    if (!isTimeout(error) && !(error instanceof RangeError)) throw error;
  }
  if (!linearMatchers.has(source)) linearMatchers.set(source, linearMatcher(source));
  const linear = linearMatchers.get(source) ?? usual;
  return matchIn(lines, (line) => (line.length > SHORT_LINE ? linear : usual)(line), isForAll);
}
