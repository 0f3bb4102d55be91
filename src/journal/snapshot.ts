import { deserialize, serialize } from "node:v8";
import { deflateSync, inflateSync } from "node:zlib";
import type { Layout } from "../model/layout.ts";
import type { Files } from "../model/world.ts";
import { FORMAT, leadsThrough, type Position } from "./journal.ts";

/** Raise it when the state's fields change, or what an event does to them. A test notices the first. */
export const SNAPSHOT_NUMBER = 7;
/** A snapshot is only a cache of the journal, so one from any other version is simply passed over. */
const VERSION = `${typeof DROVER_VERSION === "string" ? DROVER_VERSION : "source"} ${FORMAT} ${SNAPSHOT_NUMBER}`;

export function packSnapshot(plain: unknown, position: Position): string {
  return JSON.stringify({
    version: VERSION,
    position,
    state: deflateSync(serialize(plain), { level: 1 }).toString("base64"),
  });
}

/** The state as it was at some place in the journal; null if there is none that can be trusted. */
export async function readSnapshot<Model>(
  files: Files,
  layout: Layout,
  restore: (plain: unknown) => Model,
): Promise<{ model: Model; position: Position } | null> {
  try {
    const text = await files.read(layout.snapshot);
    const { version, position, state } = JSON.parse(text?.toString() ?? "{}");
    if (version !== VERSION || !(await leadsThrough(files, layout.journal, position))) return null;
    return { model: restore(deserialize(inflateSync(Buffer.from(state, "base64")))), position };
  } catch {
    return null;
  }
}
