// What a searching thread runs. The build bundles it by itself, and gives it to the scanner as text.
import { parentPort } from "node:worker_threads";
import type { Search } from "./matches.ts";
import { searchLines } from "./matches.ts";

parentPort?.on("message", ({ searches, text }: { searches: Search[]; text: string }) => {
  const lines = text.split(/\r?\n/);
  parentPort?.postMessage(searches.map((search) => searchLines(search, lines)));
});
