import cdf from "@stdlib/stats-base-dists-normal-cdf";
import quantile from "@stdlib/stats-base-dists-normal-quantile";
import type { Distribution } from "../model/calibration.ts";
import { DISTRIBUTIONS } from "../model/calibration.ts";
import { InputError } from "../model/errors.ts";

/** As ERT and others spell them. */
const ALIASES = new Map([
  ["logunif", "loguniform"],
  ["log_uniform", "loguniform"],
  ["log_normal", "lognormal"],
  ["dunif", "discrete_uniform"],
  ["const", "constant"],
]);

/** Null unless it is a finite number. Fortran writes its exponent with a D. */
export function numberIn(text: string): number | null {
  const value = Number(text.replace(/d/i, "e"));
  return /^[+-]?(\d+\.?\d*|\.\d+)([ed][+-]?\d+)?$/i.test(text) && Number.isFinite(value) ? value : null;
}

function faultOf({ kind, numbers }: Distribution): string | null {
  const named: Partial<Record<string, number>> = Object.fromEntries(
    DISTRIBUTIONS[kind].map((name, at) => [name, numbers[at]]),
  );
  const { min = 0, max = 1, mode = min, deviation = 1, steps = 2 } = named;
  if (min >= max) return "min must be less than max";
  if (mode < min || mode > max) return "mode must lie between min and max";
  if (deviation <= 0) return "deviation must be above 0";
  if (kind === "loguniform" && min <= 0) return "min must be above 0";
  if (!Number.isInteger(steps) || steps < 2) return "steps must be a whole number above 1";
  const isFlat = kind === "truncated_normal" && transform({ kind, numbers }, -1) === transform({ kind, numbers }, 1);
  return isFlat ? "min and max lie too far from the mean" : null;
}

/** Reads `uniform 0 1` and the like. */
export function parseDistribution(text: string): Distribution {
  const [, words = "", rest = ""] = /^([a-z]+(?:[ _-][a-z]{4,})?)?(.*)$/is.exec(text.trim()) ?? [];
  const spelled = words.toLowerCase().replace(/[ -]/, "_");
  const name = ALIASES.get(spelled) ?? spelled;
  if (!Object.hasOwn(DISTRIBUTIONS, name))
    throw new InputError(`"${text}" is no distribution; start with one of ${Object.keys(DISTRIBUTIONS).join(", ")}`);
  const kind = name as Distribution["kind"];
  const given = rest.trim().split(/\s+/).map(numberIn);
  const numbers = given.filter((each) => each !== null);
  const [low = 0, high = 0] = numbers;
  const isOfIntegers = kind === "discrete_uniform" && given.length === 2 && numbers.every(Number.isInteger);
  if (numbers.length !== given.length || (!isOfIntegers && numbers.length !== DISTRIBUTIONS[kind].length))
    throw new InputError(
      `"${text}" does not fit; write ${kind} ${DISTRIBUTIONS[kind].join(" ").toUpperCase()}, with spaces between`,
    );
  const distribution = { kind, numbers: isOfIntegers ? [high - low + 1, low, high] : numbers };
  const fault = faultOf(distribution);
  if (fault !== null) throw new InputError(`in "${text}", ${fault}`);
  return distribution;
}

const clamp = (value: number, min: number, max: number): number => Math.min(max, Math.max(min, value));

/** The value that lies as high in the distribution as `normal` does in the standard normal one. */
export function transform({ kind, numbers }: Distribution, normal: number): number {
  const [a = 0, b = 0, c = 0, d = 0] = numbers;
  const share = cdf(normal, 0, 1);
  switch (kind) {
    case "uniform":
      return clamp(a + share * (b - a), a, b);
    case "loguniform":
      return clamp(a * (b / a) ** share, a, b);
    case "normal":
      return a + b * normal;
    case "lognormal":
      return Math.exp(a + b * normal);
    case "clipped_normal":
      return clamp(a + b * normal, c, d);
    case "truncated_normal": {
      // Only the lower tail keeps its digits.
      if (c > a) return -transform({ kind, numbers: [-a, b, -d, -c] }, -normal);
      const [from, to] = [cdf(c, a, b), cdf(d, a, b)];
      return clamp(quantile(from + share * (to - from), a, b), c, d);
    }
    case "triangular":
      return share < (b - a) / (c - a)
        ? a + Math.sqrt(share * (c - a) * (b - a))
        : c - Math.sqrt((1 - share) * (c - a) * (c - b));
    case "discrete_uniform":
      return Number((b + (Math.min(Math.floor(share * a), a - 1) * (c - b)) / (a - 1)).toPrecision(15));
    case "constant":
      return a;
  }
}
