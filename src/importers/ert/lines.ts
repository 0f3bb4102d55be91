// Reads the lines of ERT's files: a keyword and its words, with comments after `--`.

import { dirname, isAbsolute, join } from "node:path";
import { readSource } from "../../workflow/source/document.ts";
import type { Location, Problems } from "../../workflow/source/problems.ts";

export interface Line {
  keyword: string;
  words: string[];
  /** All that follows the keyword, with its quotes. */
  rest: string;
  location: Location;
}

const WORD = /"([^"]*)"|'([^']*)'|\S+/g;

function wordsOf(text: string): string[] {
  return Array.from(text.matchAll(WORD), ([all, double, single]) => double ?? single ?? all);
}

export function withoutComment(line: string): string {
  return line.replace(/("[^"]*"|'[^']*')|(?<![^\s;{})])--.*/g, (_, quoted = "") => quoted);
}

/** The text of a file that `by` names. Empty if it cannot be read, which is recorded. */
export function textOf(file: string, by: Location | null, problems: Problems): string {
  const text = readSource(file, problems);
  if (text === undefined) problems.add(by, `there is no file ${file}; check the path`);
  return text ?? "";
}

export function linesOf(file: string, by: Location | null, problems: Problems): Line[] {
  const texts = textOf(file, by, problems)
    .split("\n")
    .map((text) => withoutComment(text).trim());
  const lines: Line[] = [];
  for (let at = 0; at < texts.length; at++) {
    const location = { file, line: at + 1, column: 1 };
    let text = texts[at] ?? "";
    while (text.endsWith("\\")) text = `${text.slice(0, -1)} ${texts[++at] ?? ""}`.trim();
    const [, keyword, rest = ""] = /^(\S+)\s*(.*)$/.exec(text) ?? [];
    if (keyword !== undefined) lines.push({ keyword, rest, words: wordsOf(rest), location });
  }
  return lines;
}

/** A path that a line names, which starts from the folder of that line's file. */
export function pathIn({ file }: Location, path: string): string {
  return isAbsolute(path) ? path : join(dirname(file), path);
}

/** Parts `NAME:value` from the other words. */
export function optionsOf(words: string[]): { plain: string[]; options: Map<string, string> } {
  const pairs = words.map((word) => /^([A-Z_]+):(.*)$/.exec(word));
  return {
    plain: words.filter((_, at) => pairs[at] === null),
    options: new Map(pairs.flatMap((pair) => (pair ? [[pair[1] ?? "", pair[2] ?? ""]] : []))),
  };
}
