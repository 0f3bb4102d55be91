import type { Take } from "../../model/checks.ts";
import type { Match } from "./matches.ts";

/** What a pattern's matches in a stream come to. Where a group holds no number, whatever it goes into is NaN. */
export interface Found extends Record<Exclude<Take, "mean">, number> {
  /** One of the lines that matched. */
  line: string;
}

/** Fortran writes its exponents with a D. */
function numberIn(group: string | undefined): number {
  return Number(group?.trim().replace(/(?<=\d|\.)[dD]/, "e") || Number.NaN);
}

export function withMatch(before: Found | null, match: Match | null): Found | null {
  let found = before;
  for (const last of match?.groups.map(numberIn) ?? []) {
    const { first = last, min = last, max = last, sum = 0, count = 0 } = found ?? {};
    found = {
      line: match?.line ?? "",
      first,
      last,
      min: Math.min(min, last),
      max: Math.max(max, last),
      sum: sum + last,
      count: count + 1,
    };
  }
  return found;
}

/** Null if there is no such number. */
export function taken(found: Found | null, take: Take): number | null {
  if (found === null) return take === "count" ? 0 : null;
  // A sum of decimals is not exact, and 0.1 + 0.2 must not be over a bound of 0.3.
  const value =
    take === "mean" || take === "sum"
      ? Number((found.sum / (take === "mean" ? found.count : 1)).toPrecision(14))
      : found[take];
  return Number.isFinite(value) ? value : null;
}
