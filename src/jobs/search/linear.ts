import { RE2JS } from "re2js";

/** One part of a JavaScript pattern. Lookarounds, backreferences and rare escapes are none of these. */
const PART = new RegExp(
  [
    /(?<repeat>[*+?]|\{\d+(?:,\d*)?\})/,
    /(?<group>\((?!\?)|\(\?<[^=!][^>]*>)/,
    /(?<same>\(\?:|[)|^$]|\\[bB])/,
    /\[(?:\\.|[^\]\\])*\]|\\(?:[dDsSwWfnrtv]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|[^\da-zA-Z])|[^\\([]/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gys",
);
/** JavaScript sees an emoji as two characters, and RE2 as one unless both are the second half. */
const FIRST_HALVES = /[\ud800-\udbff]/g;
const NAMES_A_HALF = /[\ud800-\udfff]|\\ud[89a-f]/i;

let alphabet: string | undefined;

/** RE2 has its own idea of `.`, `\s` and more, so JavaScript is asked which characters a part matches. */
function classOf(part: string): string {
  alphabet ??= Array.from({ length: 1 << 16 }, (_, code) => String.fromCharCode(code)).join("");
  const ranges = Array.from(
    alphabet.matchAll(new RegExp(`${part}+`, "g")),
    ({ 0: run, index }) => `\\x{${index.toString(16)}}-\\x{${(index + run.length - 1).toString(16)}}`,
  );
  return ranges.length > 0 ? `[${ranges.join("")}]` : "[^\\x00-\\x{10ffff}]";
}

function translate({ 0: part, groups }: RegExpExecArray): string {
  if (groups?.repeat) return part.replace(/\d+/g, (digits) => String(Number(digits)));
  return groups?.group ? "(" : (groups?.same ?? classOf(part));
}

/** The first group of each match in a line. */
export type Matcher = (line: string) => Iterable<string | undefined>;

/**
 * Gives what `new RegExp(source)` gives, in a time that grows only with the line's length. Null if RE2 cannot do that.
 * V8's own linear engine is no way out: in Node 20 it takes 900 bytes for each character.
 */
export function linearMatcher(source: string): Matcher | null {
  const parts = Array.from(source.matchAll(PART));
  if (parts.map(([part]) => part).join("") !== source || NAMES_A_HALF.test(source)) return null;
  let linear: RE2JS;
  try {
    linear = RE2JS.compile(parts.map(translate).join(""));
  } catch {
    // It counts only up to {1000}.
    return null;
  }
  // The two agree on where a match starts, but not always on what a repeated group holds.
  const repeatsGroup = parts.some(([part], at) => part === ")" && parts[at + 1]?.groups?.repeat);
  const sticky = new RegExp(source, "y");
  return function* groupsIn(line) {
    const text = line.replace(FIRST_HALVES, "\udc00");
    if (!linear.test(text)) return;
    const match = linear.matcher(text);
    for (let count = 0; match.find(); count++) {
      if (count > 0 && match.start() === match.end()) continue;
      sticky.lastIndex = match.start();
      if (repeatsGroup) yield sticky.exec(line)?.[1];
      else yield linear.groupCount() === 0 || match.start(1) < 0 ? undefined : line.slice(match.start(1), match.end(1));
    }
  };
}
