// One update of the ensemble smoother with multiple data assimilation (Emerick and Reynolds, 2013).
// Every matrix has a row for each parameter or observation, and a column for each member.
import { Matrix, SingularValueDecomposition } from "ml-matrix";
import type { LeftOut, Method, Observed } from "../model/calibration.ts";
import { meanOf } from "../model/calibration.ts";

/** Correlations are worked out for so many parameters at a time. */
const BLOCK = 256;

/** Scales weights so that their inverses sum to 1: the data then count once, over all updates. */
export function inflationsOf(weights: number[]): number[] {
  const sum = weights.reduce((total, weight) => total + 1 / weight, 0);
  return weights.map((weight) => weight * sum);
}

/** Null if the observation is fit to be used. */
export function whyLeftOut({ value, error }: Observed, simulated: number[], method: Method): LeftOut["why"] | null {
  const mean = meanOf(simulated);
  const spread = Math.sqrt(meanOf(simulated.map((each) => (each - mean) ** 2)));
  if (spread <= method.leastSpread) return "no spread";
  return method.outliers !== null && Math.abs(value - mean) > method.outliers * (spread + error) ? "outlier" : null;
}

export interface Evidence {
  observations: Observed[];
  simulated: number[][];
  /** Standard normal draws, with which each member gets observations of its own. */
  noise: number[][];
}

const anomaliesOf = (matrix: Matrix): Matrix => matrix.center("row").div(Math.sqrt(matrix.columns - 1));

/** A row with no spread stays at zero. */
function withUnitRows(matrix: Matrix): Matrix {
  return matrix
    .clone()
    .divColumnVector(matrix.to2DArray().map((row) => Math.sqrt(row.length * meanOf(row.map((x) => x * x))) || 1));
}

/** How many of the singular values hold this share of their sum of squares. */
function rankOf(values: number[], truncation: number): number {
  let left = truncation * values.reduce((sum, value) => sum + value * value, 0);
  const rank = values.findIndex((value) => {
    left -= value * value;
    return left <= 0;
  });
  return truncation < 1 && rank >= 0 ? rank + 1 : values.length;
}

export function update(
  parameters: number[][],
  { observations, simulated, noise }: Evidence,
  inflation: number,
  { truncation, localisation }: Pick<Method, "truncation" | "localisation">,
): number[][] {
  const prior = new Matrix(parameters);
  // In units of the inflated errors, their covariance is the identity.
  const errors = observations.map(({ error }) => error * Math.sqrt(inflation));
  const spread = anomaliesOf(new Matrix(simulated)).divColumnVector(errors);
  const surprise = new Matrix(simulated)
    .neg()
    .addColumnVector(observations.map(({ value }) => value))
    .divColumnVector(errors)
    .add(new Matrix(noise).center("row"));

  // With spread = U S V', the gain is anomalies V (S / (S^2 + 1)) U'. No matrix is square in members or observations.
  const svd = new SingularValueDecomposition(spread, { autoTranspose: true });
  const values = svd.diagonal.slice(0, Math.min(spread.rows, spread.columns));
  const rank = rankOf(values, truncation);
  const kept = (vectors: Matrix): Matrix => vectors.subMatrix(0, vectors.rows - 1, 0, rank - 1);
  const anomalies = anomaliesOf(prior.clone());
  const weighted = anomalies
    .mmul(kept(svd.rightSingularVectors))
    .mulRowVector(values.slice(0, rank).map((value) => value / (value * value + 1)));
  const directions = kept(svd.leftSingularVectors).transpose();
  if (localisation === null) return prior.add(weighted.mmul(directions.mmul(surprise))).to2DArray();

  // An observation moves a parameter only if the two are correlated by more than chance would give.
  const least = localisation === "adaptive" ? 3 / Math.sqrt(prior.columns) : localisation;
  const unitSpread = withUnitRows(spread).transpose();
  const [left, right, surprises] = [weighted.to2DArray(), directions.transpose().to2DArray(), surprise.to2DArray()];
  const posterior = prior.to2DArray();
  for (let from = 0; from < prior.rows; from += BLOCK) {
    const block = anomalies.subMatrix(from, Math.min(from + BLOCK, prior.rows) - 1, 0, prior.columns - 1);
    for (const [at, correlations] of withUnitRows(block).mmul(unitSpread).to2DArray().entries()) {
      const [row = [], own = []] = [posterior[from + at], left[from + at]];
      // Few entries of the gain are kept, so only those are worked out.
      correlations.forEach((correlation, observation) => {
        if (Math.abs(correlation) <= least) return;
        const [other = [], moves = []] = [right[observation], surprises[observation]];
        const gain = own.reduce((sum, value, k) => sum + value * (other[k] ?? 0), 0);
        for (let member = 0; member < row.length; member++)
          row[member] = (row[member] ?? 0) + gain * (moves[member] ?? 0);
      });
    }
  }
  return posterior;
}
