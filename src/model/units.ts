import { InputError } from "./errors.ts";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const MEBIBYTE = 2 ** 20;

const NUMBER = "(\\d+(?:\\.\\d+)?)";
const SHORT = new RegExp(`^(?:${NUMBER}d ?)?(?:${NUMBER}h ?)?(?:${NUMBER}m(?!s) ?)?(?:${NUMBER}s ?)?(?:${NUMBER}ms)?$`);
const ISO = new RegExp(`^P(?:${NUMBER}W)?(?:${NUMBER}D)?(?:T(?=\\d)(?:${NUMBER}H)?(?:${NUMBER}M)?(?:${NUMBER}S)?)?$`);
const CLOCK = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/;
const FORMS: [RegExp, number[]][] = [
  [SHORT, [DAY, HOUR, MINUTE, SECOND, 1]],
  [ISO, [7 * DAY, DAY, HOUR, MINUTE, SECOND]],
  [CLOCK, [DAY, HOUR, MINUTE, SECOND]],
];
/** Longer than any number that means something, and short enough that no pattern can be slow on it. */
const LONGEST_TEXT = 40;
const LONGEST_DURATION = 3650 * DAY;

/** Milliseconds, rounded up. */
export function parseDuration(written: string): number {
  const text = written.trim();
  for (const [form, units] of text.length <= LONGEST_TEXT ? FORMS : []) {
    const parts = form.exec(text)?.slice(1);
    if (!parts?.some((part) => part !== undefined)) continue;
    const total = parts.reduce((sum, part, at) => sum + Number(part ?? 0) * (units[at] ?? 0), 0);
    if (total > LONGEST_DURATION) throw new InputError(`the duration "${text}" is over ten years; write a shorter one`);
    return Math.ceil(Number(total.toFixed(3)));
  }
  if (/^\d{1,12}(\.\d{1,6})?$/.test(text)) {
    throw new InputError(`the duration "${text}" has no unit; write ${text}s, ${text}m or ${text}h`);
  }
  const clock = /^(\d{1,6}):(\d\d)$/.exec(text);
  if (clock) {
    const [large, small] = [Number(clock[1]), Number(clock[2])];
    throw new InputError(`the duration "${text}" is ambiguous; write ${large}h${small}m or ${large}m${small}s`);
  }
  throw new InputError(`"${text}" is not a duration; write it like 90s, 10m, 1h30m, 2d, 01:30:00 or PT1H`);
}

/** Bytes, rounded up. Every unit is a power of two. */
export function parseSize(written: string): number {
  const text = written.trim();
  const match = /^(\d{1,12}(?:\.\d{1,6})?) ?([KMGT])(?:i?B)?$/i.exec(text);
  if (match?.[2]) return Math.ceil(Number(match[1]) * 1024 ** ("KMGT".indexOf(match[2].toUpperCase()) + 1));
  if (/^\d{1,12}$/.test(text)) throw new InputError(`the size "${text}" has no unit; write ${text}M or ${text}G`);
  throw new InputError(`"${text}" is not a size; write it like 512M, 4G or 4GiB`);
}

/** The two largest units, as in `1h30m`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return ms <= 0 ? "0s" : `${Math.ceil(ms)}ms`;
  const seconds = Math.round(ms / SECOND);
  const parts: [number, string][] = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  return parts
    .slice(first, first + 2)
    .map(([count, unit]) => (count > 0 ? `${count}${unit}` : ""))
    .join("");
}

export function formatSize(bytes: number): string {
  const power = Math.max(1, Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10)));
  return `${Number((bytes / 1024 ** power).toFixed(1))}${"KMGT"[power - 1]}`;
}

export function plural(count: number, word: string): string {
  return `${count} ${word}${count === 1 ? "" : "s"}`;
}

export const USUAL_DIGITS = 6;

/** So many digits, but all of a whole number's. */
export function roughly(value: number, digits = USUAL_DIGITS): string {
  if (Number.isInteger(value)) return String(value);
  return String(Number(value.toPrecision(Math.max(digits, Math.ceil(Math.log10(Math.abs(value)))))));
}

/** For a column of numbers: more than usual if they would otherwise look alike. */
export function digitsBetween(least: number, most: number): number {
  if (!(least < most)) return USUAL_DIGITS;
  const shared = Math.ceil(Math.log10(Math.max(-least, most) / (most - least)));
  return Math.max(USUAL_DIGITS, Math.min(15, shared + 2));
}
