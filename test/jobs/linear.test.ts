import fc from "fast-check";
import { expect, test } from "vitest";
import { linearMatcher } from "../../src/jobs/search/linear.ts";
import { searchLines } from "../../src/jobs/search/matches.ts";

const ATOMS =
  String.raw`a b 1 . \. \s \S \d \w \W [ab] [^a] [\d.] [^] [] [\b] [\]a] \r \x61 \u2588 █ \x20 { } ] \- \/`.split(" ");
const REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{01,2}", "{2,}", "{0}", "{,2}"];
const repeated = (part) => fc.tuple(part, fc.constantFrom(...REPEATS)).map((both) => both.join(""));
const { pattern } = fc.letrec((tie) => ({
  part: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: repeated(fc.constantFrom(...ATOMS)), weight: 5 },
    { arbitrary: fc.constantFrom("^", "$", "\\b", "\\B", "|"), weight: 2 },
    { arbitrary: tie("group"), weight: 2 },
    repeated(tie("group")),
  ),
  group: fc.tuple(fc.constantFrom("(", "(", "(?:"), tie("pattern")).map(([open, inside]) => `${open}${inside})`),
  pattern: fc.array(tie("part"), { maxLength: 4 }).map((parts) => parts.join("")),
}));
const line = fc.string({ unit: fc.constantFrom(..."aaab1. \r\v\b\u00a0\u2028█😀é{]-"), maxLength: 10 });

test("the linear matcher gives what JavaScript gives", () => {
  const property = fc.property(pattern, fc.array(line, { minLength: 20, maxLength: 20 }), (source, lines) => {
    const usual = lines.map((each) => new RegExp(source).exec(each)).map((match) => (match ? [match[1]] : []));
    const linear = linearMatcher(source);
    expect(lines.map((each) => [...linear(each)].slice(0, 1))).toEqual(usual);
  });
  fc.assert(property, { numRuns: 1000 });
});

test.for(["(?=a)", "(?<!a)b", "(a)\\1", "(?<n>a)\\k<n>", "\\cA", "\\p{L}", "😀", "\\ud83d", "a{1001}"])(
  "%s is left to JavaScript",
  (source) => expect(linearMatcher(source)).toBeNull(),
);

test.for([
  ["(?<speed>\\S+) GFLOPS", "1.5e3"],
  [".*?(\\S+) GFLOPS", "1.5e3"],
  ["([-+]?[\\d.]+(?:e[-+]?\\d+)?) GFLOPS", "1.5e3"],
  ["(?<= )(\\S+) GFLOPS", "1.5e3"],
  ["\\s*(\\S+) TFLOPS|\\S+ error", undefined],
])("%s copes with a long line", ([source, group]) => {
  expect(searchLines({ pattern: source }, [`${".".repeat(300_000)} 1.5e3 GFLOPS`, "done"])?.groups[0]).toBe(group);
});
