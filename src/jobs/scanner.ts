import { once } from "node:events";
import { StringDecoder } from "node:string_decoder";
import { Worker } from "node:worker_threads";
import type { Chunks } from "../journal/logs.ts";
import { codeOf } from "../model/errors.ts";
import { SECOND } from "../model/units.ts";
import type { Found } from "./search/found.ts";
import { withMatch } from "./search/found.ts";
import type { Match, Search } from "./search/matches.ts";

const MEGABYTE = 1 << 20;
/** For a megabyte of text. A pattern that needs this long would never get to the end. */
const TIMEOUT_MS = 10 * SECOND;
/** A longer line is searched in pieces, so that memory stays flat. They overlap, so that no cut hides a match. */
const LONGEST_LINE = 8 * MEGABYTE;
const OVERLAP = 1 << 16;
const THREAD_OPTIONS = {
  eval: true,
  // The options of a program that uses the library, such as its loaders, are not for this thread.
  execArgv: [],
  // V8 would reserve far more, and ends the whole process if `ulimit -v` does not allow that.
  resourceLimits: { codeRangeSizeMb: 16 },
};

export class TooSlow extends Error {}

const idle: Worker[] = [];

async function search(searches: Search[], text: string): Promise<(Match | null)[]> {
  const worker = idle.pop() ?? new Worker(DROVER_SEARCH_THREAD, THREAD_OPTIONS);
  worker.ref();
  try {
    worker.postMessage({ searches, text });
    const signal = AbortSignal.timeout(Math.ceil(TIMEOUT_MS * Math.max(1, text.length / MEGABYTE)));
    const [found] = await once(worker, "message", { signal });
    worker.unref();
    idle.push(worker);
    return found;
  } catch (error) {
    await worker.terminate();
    // A thread that could not start says nothing about the pattern, and the check is tried again.
    if (codeOf(error) === "ERR_WORKER_INIT_FAILED") throw error;
    const listed = searches.map(({ pattern }) => `/${pattern}/`).join(" or ");
    throw new TooSlow(
      `a pattern is too slow on this output: ${listed}; write it without nested repeats, lookarounds or backreferences`,
    );
  }
}

/** For each search, what it finds in a stream. Searches in another thread, so that no pattern can hold up the controller. */
export async function scan(chunks: Chunks, searches: Search[]): Promise<(Found | null)[]> {
  let found: (Found | null)[] = searches.map(() => null);
  const take = async (text: string): Promise<void> => {
    found = (await search(searches, text)).map((match, at) => withMatch(found[at] ?? null, match));
  };
  const decoder = new StringDecoder();
  let rest = "";
  for await (const { bytes } of searches.length > 0 ? chunks : []) {
    const text = decoder.write(bytes);
    const end = text.lastIndexOf("\n");
    if (end >= 0) await take((rest + text.slice(0, end)).replace(/\r$/, ""));
    rest = end >= 0 ? text.slice(end + 1) : rest + text;
    if (rest.length <= LONGEST_LINE) continue;
    await take(rest);
    // Half a number must not be taken for the whole.
    rest = rest.slice(-OVERLAP).replace(/^\S+(?=\s)/, "");
  }
  if (rest !== "") await take(rest);
  return found;
}
