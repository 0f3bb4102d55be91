import { inverse, Matrix } from "ml-matrix";
import { describe, expect, test } from "vitest";
import { parseDistribution, transform } from "../../src/calibration/distributions.ts";
import { shortly } from "../../src/calibration/member-files.ts";
import { normals } from "../../src/calibration/random.ts";
import { inflationsOf, update } from "../../src/calibration/smoother.ts";

const range = (count) => Array.from({ length: count }, (_, at) => at);
const draws = (name, rows, members) => range(rows).map((row) => normals([name, row], range(members)));
const EXACT = { truncation: 1, localisation: null };

// y = G x, with a standard normal prior. The Kalman formulas give its posterior.
const G = new Matrix([
  [1, 0.5, 0],
  [0, 1, -1],
  [2, 0, 0.3],
  [1, 1, 1],
]);
const observations = [
  [1, 0.8],
  [-0.5, 1.2],
  [2, 1.5],
  [0.3, 1],
].map(([value, error]) => ({ value, error }));
const precision = Matrix.diag(observations.map(({ error }) => error ** -2));
const covariance = inverse(Matrix.eye(3).add(G.transpose().mmul(precision).mmul(G)));
const mean = covariance
  .mmul(G.transpose())
  .mmul(precision)
  .mmul(Matrix.columnVector(observations.map(({ value }) => value)));

/** The largest error in the mean or the covariance. */
function errorOf(members, inflations, { perturbs = true, method = EXACT, seed = "" } = {}) {
  let x = draws(`prior${seed}`, 3, members);
  for (const [iter, inflation] of inflations.entries()) {
    const noise = perturbs ? draws(`noise${iter}${seed}`, 4, members) : Matrix.zeros(4, members).to2DArray();
    x = update(x, { observations, simulated: G.mmul(new Matrix(x)).to2DArray(), noise }, inflation, method);
  }
  const anomalies = new Matrix(x).center("row");
  const errors = [
    Matrix.columnVector(new Matrix(x).mean("row")).sub(mean),
    anomalies
      .mmul(anomalies.transpose())
      .div(members - 1)
      .sub(covariance),
  ];
  return Math.max(...errors.map((each) => each.abs().max()));
}

describe("on a linear Gaussian problem", () => {
  test.for([[[1]], [[4, 2, 1]]])("weights %j approach the exact posterior", ([weights]) => {
    const typical = (members) =>
      range(4).reduce((sum, seed) => sum + errorOf(members, inflationsOf(weights), { seed }), 0) / 4;
    const [small, middle, large] = [50, 1000, 20_000].map(typical);
    expect(middle).toBeLessThan(small / 2);
    expect(large).toBeLessThan(middle / 2);
    expect(large).toBeLessThan(0.015);
  });

  test("weights as they are written, or observations with no noise, do not", () => {
    expect(errorOf(20_000, [4, 2, 1])).toBeGreaterThan(0.05);
    expect(errorOf(20_000, [1], { perturbs: false })).toBeGreaterThan(0.05);
  });

  test("truncation drops what is small, and localisation keeps what is real", () => {
    expect(errorOf(20_000, [1], { method: { ...EXACT, truncation: 0.5 } })).toBeGreaterThan(0.1);
    expect(errorOf(20_000, [1], { method: { ...EXACT, localisation: 1e-9 } })).toBeCloseTo(errorOf(20_000, [1]), 9);
  });
});

test("with more observations than members, an update is that of the textbook", () => {
  const [x, y, noise] = [draws("x", 5, 6), draws("y", 9, 6), draws("noise", 9, 6)];
  const many = range(9).map((at) => ({ value: at / 9, error: 0.5 + at / 10 }));
  const [dx, dy] = [x, y].map((each) => new Matrix(each).center("row"));
  const errors = many.map(({ error }) => error * Math.sqrt(3));
  const gain = dx
    .mmul(dy.transpose())
    .div(5)
    .mmul(inverse(dy.mmul(dy.transpose()).div(5).add(Matrix.diag(errors).pow(2))));
  const perturbed = new Matrix(noise)
    .center("row")
    .mulColumnVector(errors)
    .addColumnVector(many.map(({ value }) => value));
  const expected = gain.mmul(perturbed.sub(new Matrix(y))).add(new Matrix(x));
  expect(
    expected
      .sub(new Matrix(update(x, { observations: many, simulated: y, noise }, 3, EXACT)))
      .abs()
      .max(),
  ).toBeLessThan(1e-12);
});

test("localisation leaves most parameters that nothing measures where they were", () => {
  const x = draws("x", 300, 100);
  const evidence = { observations: [{ value: 1, error: 0.1 }], simulated: [x[0]], noise: draws("noise", 1, 100) };
  const moved = (localisation) =>
    update(x, evidence, 1, { truncation: 1, localisation }).flatMap((row, at) => (row[0] === x[at][0] ? [] : at));
  expect(moved(null)).toHaveLength(300);
  expect(moved("adaptive")[0]).toBe(0);
  expect(moved("adaptive").length).toBeLessThan(6);
});

test.for([
  ["uniform 1 3", 2, 1 / 3],
  ["LOGUNIF 1 100", 99 / Math.log(100), 9999 / (2 * Math.log(100)) - (99 / Math.log(100)) ** 2],
  ["normal 2 0.5", 2, 0.25],
  ["lognormal 0 0.5", Math.exp(0.125), (Math.exp(0.25) - 1) * Math.exp(0.25)],
  ["truncated normal 0 1 0 40", Math.sqrt(2 / Math.PI), 1 - 2 / Math.PI],
  ["clipped_normal 0 1 0 40", 1 / Math.sqrt(2 * Math.PI), 0.5 - 1 / (2 * Math.PI)],
  ["triangular 0 1 4", 5 / 3, 13 / 18],
  ["discrete_uniform 1 6", 3.5, 35 / 12],
  ["dunif 3 0 1", 0.5, 1 / 6],
])("%s has its mean and variance", ([text, mean, variance]) => {
  const distribution = parseDistribution(text);
  const values = normals([text], range(100_000)).map((normal) => transform(distribution, normal));
  expect(Math.abs(Matrix.rowVector(values).mean() - mean)).toBeLessThan(0.015 * Math.sqrt(variance));
  expect(Matrix.rowVector(values).variance() / variance).toBeCloseTo(1, 1);
});

test("a value keeps its bounds however far it is moved", () => {
  for (const text of [
    "uniform 0.1 0.3",
    "loguniform 0.1 0.3",
    "triangular 0.1 0.1 0.3",
    "truncated_normal -0.3 0.1 0.1 0.3",
    "dunif 3 0.1 0.3",
  ])
    for (const normal of [-50, 0, 50])
      expect(Math.abs(transform(parseDistribution(text), normal) - 0.2), text).toBeLessThanOrEqual(0.1 + 1e-15);
});

test("numbers are spelled as by %g", () => {
  expect([0, 0.1234567, 999999.5, 1e-5, -123456789, 100000].map(shortly)).toEqual([
    "0",
    "0.123457",
    "1e+06",
    "1e-05",
    "-1.23457e+08",
    "100000",
  ]);
});
