import { createHash } from "node:crypto";
import quantile from "@stdlib/stats-base-dists-normal-quantile";

const BYTES = 6;

/** Numbers between 0 and 1, one for each place. Each depends only on its place and on the words that name the stream. */
export function uniforms(words: (string | number)[], places: number[]): number[] {
  const outputLength = BYTES * (places.reduce((a, b) => Math.max(a, b), 0) + 1);
  const bytes = createHash("shake256", { outputLength }).update(JSON.stringify(words)).digest();
  return places.map((place) => (bytes.readUIntBE(BYTES * place, BYTES) + 0.5) / 2 ** (8 * BYTES));
}

export function normals(words: (string | number)[], places: number[]): number[] {
  return uniforms(words, places).map((share) => quantile(share, 0, 1));
}

/** Standard normal values in a random order, one from each of `count` equally likely strata. */
export function stratified(words: (string | number)[], count: number): number[] {
  const strata = Array.from({ length: count }, (_, at) => at);
  const [order, within] = [uniforms([...words, "order"], strata), uniforms(words, strata)];
  return strata
    .sort((a, b) => (order[a] ?? 0) - (order[b] ?? 0))
    .map((stratum) => quantile((stratum + (within[stratum] ?? 0)) / count, 0, 1));
}
