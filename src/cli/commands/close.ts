import { commandFor, readerOf } from "../../runs/folders.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunOptions } from "../find-run.ts";
import { findRun } from "../find-run.ts";
import { intervene } from "../intervene.ts";
import { say } from "../terminal.ts";

export async function close({ dir }: RunOptions): Promise<number> {
  const layout = findRun(dir);
  const isLive = (await readerOf(layout).controller()) !== null;
  const answer = isLive ? await intervene(layout, { type: "close" }) : null;
  if (answer && !answer.done) return EXIT.failed;
  say(
    answer?.count
      ? `Closed. The run ends when its tasks have; \`${commandFor(layout, "wait")}\` waits for that.`
      : "The run is not waiting for more tasks.",
  );
  return EXIT.done;
}
