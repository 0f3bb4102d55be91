import { scaleLinear, scaleLog, scalePoint, scaleUtc } from "d3-scale";

/** So few fit a phone. */
const TICKS = 4;
const UNITS = [
  ["days", 86_400],
  ["hours", 3600],
  ["minutes", 60],
  ["seconds", 1],
] as const;

export interface Axis<Value = number> {
  title: string;
  /** From 0 to 100. */
  at(value: Value): number;
  ticks: [at: number, label: string][];
}

export function extentOf(values: number[]): [number, number] {
  const [first = 0] = values;
  return [values.reduce((a, b) => Math.min(a, b), first), values.reduce((a, b) => Math.max(a, b), first)];
}

/** With `exact` it ends where the values do, and with `whole` its ticks are no fractions. */
export function linearAxis(title: string, values: number[], { exact = false, whole = false } = {}): Axis {
  const [least, most] = extentOf(values);
  const margin = least === most ? Math.abs(least) / 10 || 1 : 0;
  const scale = scaleLinear([least === 0 ? 0 : least - margin, most + margin], [0, 100]);
  if (!exact) scale.nice(TICKS);
  const size = Math.max(-least, most);
  const format = scale.tickFormat(TICKS, size >= 1e9 || (size > 0 && size < 1e-3) ? "~e" : size >= 1e5 ? ",~f" : "~f");
  const ticks = scale.ticks(TICKS).filter((value) => !whole || Number.isInteger(value));
  return { title, at: scale, ticks: ticks.map((value) => [scale(value), value === 0 ? "0" : format(value)]) };
}

/** Logarithmic, and titled so, if the values are positive and span more than two powers of ten. */
export function fittingAxis(title: string, values: number[], { exact = false } = {}): Axis {
  const [least, most] = extentOf(values);
  if (least <= 0 || most / least <= 100)
    return linearAxis(title, values, { exact, whole: values.every(Number.isInteger) });
  const scale = scaleLog([least, most], [0, 100]);
  if (!exact) scale.nice();
  const powers = scale.ticks().filter((value) => /^1e/.test(value.toExponential()));
  const ticks = powers.filter((_, at) => at % Math.ceil(powers.length / (TICKS + 1)) === 0);
  const format = scale.tickFormat(Number.POSITIVE_INFINITY, "~g");
  return { title: `${title}, log scale`, at: scale, ticks: ticks.map((value) => [scale(value), format(value)]) };
}

/** The largest unit of which there are a few in so many seconds. */
export function unitFor(seconds: number): readonly [name: string, seconds: number] {
  return UNITS.find(([, size]) => seconds >= 5 * size) ?? UNITS[3];
}

/** Takes seconds. */
export function elapsedAxis(seconds: number): Axis {
  const [name, size] = unitFor(seconds);
  const axis = linearAxis(`${name} since the run began`, [0, seconds / size], { exact: true });
  return { ...axis, at: (value) => axis.at(value / size) };
}

/** Takes milliseconds since 1970. */
export function dateAxis(title: string, values: number[]): Axis {
  const [least, most] = extentOf(values);
  const margin = Math.max(1000, (most - least) / 20);
  const scale = scaleUtc([least - margin, most + margin], [0, 100]);
  const [days, minutes] = [(most - least) / 86_400_000, (most - least) / 60_000];
  const [from, to] = days > 3 ? [0, 10] : days > 0.5 ? [5, 16] : minutes > 5 ? [11, 16] : [11, 19];
  // Dates are long, so only three fit a phone. And no tick may lie between two seconds, for they would read alike.
  const dates = scale.ticks(TICKS - 1).filter((date) => date.getUTCMilliseconds() === 0);
  const shown = dates.filter((_, at) => at % Math.ceil(dates.length / (TICKS - 1)) === 0);
  return {
    title,
    at: scale,
    ticks: shown.map((date) => [scale(date), date.toISOString().replace("T", " ").slice(from, to)]),
  };
}

export function namesAxis(title: string, names: string[]): Axis<string> {
  const scale = scalePoint(names, [0, 100]).padding(0.5);
  const shown = scale.domain().filter((_, at, all) => at % Math.ceil(all.length / (TICKS + 1)) === 0);
  const at = (name: string): number => scale(name) ?? 0;
  return { title, at, ticks: shown.map((name) => [at(name), name.length > 12 ? `…${name.slice(-11)}` : name]) };
}
