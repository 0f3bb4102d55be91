import type { TextTable } from "./accounting/tables.ts";
import type { CalibrationReport, Sampled } from "./calibration.ts";

const shown = (value: number): string => String(Number(value.toPrecision(4)));

/** Those that have any rows. */
export function calibrationTables({ iterations, parameters, parameterCount }: CalibrationReport): TextTable[] {
  const cellsOf = (sampled: Sampled | null): string[] =>
    sampled ? [shown(sampled.mean), shown(sampled.deviation)] : ["-", "-"];
  const tables = [
    {
      title: "Iterations",
      head: ["", "members", "mean misfit", "observations left out"],
      rows: iterations.map(({ iter, members, misfit, leftOut }) => [
        `iter ${iter}`,
        `${members}`,
        misfit ? shown(misfit.mean) : "-",
        `${leftOut.length}`,
      ]),
    },
    {
      title:
        parameters.length < parameterCount ? `Parameters (${parameters.length} of ${parameterCount})` : "Parameters",
      head: ["", "prior mean", "deviation", "posterior mean", "deviation"],
      rows: parameters.map(({ name, prior, posterior }) => [name, ...cellsOf(prior), ...cellsOf(posterior)]),
    },
    {
      title: "Observations that were left out",
      head: ["", "iter", "value", "error", "why"],
      rows: iterations.flatMap(({ iter, leftOut }) =>
        leftOut.map(({ response, index, value, error, why }) => [
          `${response}[${index}]`,
          `${iter}`,
          shown(value),
          shown(error),
          why,
        ]),
      ),
    },
  ];
  return tables.filter(({ rows }) => rows.length > 0);
}
