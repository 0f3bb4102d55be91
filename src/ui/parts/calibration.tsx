import type { JSX } from "preact";
import type { Band, CalibrationReport, Sampled } from "../../views/calibration.ts";
import { type Axis, fittingAxis, linearAxis, namesAxis } from "./axes.ts";
import { dotsOf, type Key, lineOf, Plot, type Point, stepsOf } from "./plot.tsx";

const PRIOR = { label: "prior", kind: "prior" };
const POSTERIOR = { label: "posterior", kind: "posterior" };
const OBSERVED = { label: "observed, ± its error", kind: "observed" };

const keysFor = (posterior: unknown): Key[] => (posterior ? [PRIOR, POSTERIOR] : [PRIOR]);

function Spread({ kind, xs, bands, y }: { kind: string; xs: number[]; bands: Band[]; y: Axis }): JSX.Element {
  const points = (key: keyof Band): Point[] => bands.map((band, at) => [xs[at] ?? 0, y.at(band[key])]);
  return (
    <g class={kind}>
      <path
        class={bands.length > 1 ? "area" : "bar-of-one"}
        d={lineOf([...points("low"), ...points("high").reverse()])}
      />
      <path class={bands.length > 1 ? "line" : "dots"} d={(bands.length > 1 ? lineOf : dotsOf)(points("median"))} />
    </g>
  );
}

function Misfit({ iterations }: Pick<CalibrationReport, "iterations">): JSX.Element | null {
  const bands = iterations.flatMap(({ misfit }) => misfit ?? []);
  if (bands.length === 0) return null;
  const x = namesAxis(
    "iteration",
    iterations.map(({ iter }) => `${iter}`),
  );
  const values = bands.flatMap(({ low, high, mean }) => [low, high, mean]);
  const y = Math.max(...values) > 100 ? fittingAxis("misfit", [1, ...values]) : linearAxis("misfit", [0, ...values]);
  const xs = iterations.map(({ iter }) => x.at(`${iter}`));
  const legend = [
    { label: "median, and 80% of the members", kind: "posterior" },
    { label: "mean", kind: "observed" },
  ];
  return (
    <Plot title="Misfit by iteration" x={x} y={y} legend={legend}>
      <Spread kind="posterior" xs={xs} bands={bands} y={y} />
      <path class="dots observed" d={dotsOf(bands.map(({ mean }, at) => [xs[at] ?? 0, y.at(mean)]))} />
    </Plot>
  );
}

function Response({
  name,
  indices,
  prior,
  posterior,
  observations,
}: CalibrationReport["responses"][number]): JSX.Element {
  const x = linearAxis("index", indices.length > 1 ? indices : [-1, 1], { exact: true, whole: true });
  const reach = observations.flatMap(({ value, error }) => [value - error, value + error]);
  const y = linearAxis(name, [...[...prior, ...(posterior ?? [])].flatMap(({ low, high }) => [low, high]), ...reach]);
  const xs = indices.map(x.at);
  const bars = observations.map(({ index, value, error }) =>
    lineOf([-error, error].map((by) => [x.at(index), y.at(value + by)])),
  );
  return (
    <Plot
      title={`Response ${name}`}
      x={x}
      y={y}
      legend={[...keysFor(posterior), ...(reach.length > 0 ? [OBSERVED] : [])]}
    >
      <Spread kind="prior" xs={xs} bands={prior} y={y} />
      {posterior && <Spread kind="posterior" xs={xs} bands={posterior} y={y} />}
      <path class="line observed" d={bars.join("")} />
      <path class="dots observed" d={dotsOf(observations.map(({ index, value }) => [x.at(index), y.at(value)]))} />
    </Plot>
  );
}

function Parameter({ name, least, most, prior, posterior }: CalibrationReport["parameters"][number]): JSX.Element {
  const y = linearAxis("% of the members", [
    0,
    ...[...prior.shares, ...(posterior?.shares ?? [])].map((share) => 100 * share),
  ]);
  const outline = ({ shares }: Sampled): string => stepsOf(shares.map((share) => y.at(100 * share)));
  return (
    <Plot
      title={`Parameter ${name}`}
      x={linearAxis(name, [least, most], { exact: true })}
      y={y}
      legend={keysFor(posterior)}
      height={120}
    >
      <path class="area outlined prior" d={outline(prior)} />
      {posterior && <path class="area outlined posterior" d={outline(posterior)} />}
    </Plot>
  );
}

export function CalibrationPlots({ calibration }: { calibration: CalibrationReport }): JSX.Element {
  const { iterations, responses, parameters } = calibration;
  return (
    <>
      <div class="columns">
        <Misfit iterations={iterations} />
        {responses.map((response) => (
          <Response key={response.name} {...response} />
        ))}
      </div>
      <p class="muted">
        A line is the median of the members, and its band holds 80% of them. A member's misfit is the mean of its
        squared differences from the observations, in units of their errors: about 1 is a good fit.
      </p>
      <div class="columns small">
        {parameters.map((parameter) => (
          <Parameter key={parameter.name} {...parameter} />
        ))}
      </div>
    </>
  );
}
