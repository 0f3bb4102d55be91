import { expect, test } from "vitest";
import { digitsBetween, roughly } from "../../src/model/units.ts";
import { dateAxis, fittingAxis, linearAxis } from "../../src/ui/parts/axes.ts";

const labelsOf = ({ ticks }) => ticks.map(([, label]) => label);

test("dates get one to three ticks, of which no two read alike", () => {
  for (let ms = 0; ms < 1e12; ms = ms * 1.1 + 50) {
    const labels = labelsOf(dateAxis("", [1.7e12 + 123, 1.7e12 + 123 + ms]));
    expect([1, 2, 3], `${ms} ms`).toContain(labels.length);
    expect([...new Set(labels)], `${ms} ms`).toEqual(labels);
  }
});

test("whole values get whole ticks, and millions are written out", () => {
  expect(labelsOf(fittingAxis("", [2, 3]))).toEqual(["2", "3"]);
  expect(labelsOf(linearAxis("", [0, 2e6]))).toEqual(["0", "500,000", "1,000,000", "1,500,000", "2,000,000"]);
});

test.for([
  [1000000.015, 1000000.025, "1000000.015 1000000.025"],
  [-1.00000012, -1.00000011, "-1.00000012 -1.00000011"],
  [1 / 3, 2 / 3, "0.333333 0.666667"],
  [0.3, 0.1 + 0.2, "0.3 0.3"],
])("a column from %d to %d reads %s", ([least, most, text]) => {
  expect([least, most].map((value) => roughly(value, digitsBetween(least, most))).join(" ")).toBe(text);
});
