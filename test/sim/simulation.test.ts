import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SAFEGUARDS } from "../../sim/safeguards.ts";
import { simulate } from "../../sim/simulate.ts";

test.each([0, 1, 2, 3])("the promises hold in a fixed set of seeds, part %i", async (part) => {
  const violations = [];
  for (let seed = 1 + 75 * part; seed <= 75 * (part + 1); seed++) {
    const { failure } = await simulate(seed);
    if (failure) violations.push(`seed ${seed}: ${failure.message}`);
  }
  expect(violations).toEqual([]);
});

// Two losses of the journal in a row, and a jump of the clock that only a repair brings back.
test.each([4323, 5664])("the promises hold in the seed %i", async (seed) => {
  expect((await simulate(seed)).failure?.message).toBeUndefined();
});

test.each(SAFEGUARDS.filter(({ seed }) => seed))("$name, in the seed $seed", async ({ seed }) => {
  expect((await simulate(seed)).failure?.message).toBeUndefined();
});

test("a seed replays to the same timeline", async () => {
  for (const seed of [3, 17, 40]) {
    const timelines = [[], []];
    for (const lines of timelines) await simulate(seed, (line) => lines.push(line));
    expect(timelines[0].length).toBeGreaterThan(10);
    expect(timelines[1]).toEqual(timelines[0]);
  }
});

test.each(SAFEGUARDS)("the safeguard '$name' can still be taken out", ({ file, pattern, replacement }) => {
  const source = readFileSync(file, "utf8");
  expect(source.replace(pattern, replacement)).not.toBe(source);
});
