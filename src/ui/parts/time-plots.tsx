// The plots of where the time went.
import type { JSX } from "preact";
import type { Levels, Series } from "../../views/accounting/series.ts";
import { type Axis, elapsedAxis, fittingAxis, linearAxis, unitFor } from "./axes.ts";
import { type Key, Plot, stepsOf } from "./plot.tsx";

interface Layer extends Key {
  values: number[];
}

/** Bins side by side, with the layers stacked. With nothing in them there is no plot. */
function Stack({
  title,
  unit,
  x,
  layers,
}: {
  title: string;
  unit: string;
  x: Axis;
  layers: Layer[];
}): JSX.Element | null {
  if (!layers.some(({ values }) => values.some(Boolean))) return null;
  const tops: number[][] = [];
  for (const { values } of layers) tops.push(values.map((value, bin) => value + (tops.at(-1)?.[bin] ?? 0)));
  const y = linearAxis(unit, [0, 1, ...(tops.at(-1) ?? []).map((top) => Number(top.toPrecision(6)))], { whole: true });
  return (
    <Plot title={title} x={x} y={y} legend={layers.length > 1 ? layers : []}>
      {layers.map(({ kind }, at) => <path key={kind} class={kind} d={stepsOf((tops[at] ?? []).map(y.at))} />).reverse()}
    </Plot>
  );
}

/** Runs of bins with the same shade, in tenths. */
function shades(busy: (number | null)[]): { first: number; count: number; shade: number }[] {
  const runs: ReturnType<typeof shades> = [];
  for (const [first, share] of busy.entries()) {
    if (share === null) continue;
    const [last, shade] = [runs.at(-1), Math.round(share * 10)];
    if (last?.shade === shade && last.first + last.count === first) last.count++;
    else runs.push({ first, count: 1, shade });
  }
  return runs;
}

function NodeMap({ nodes, x }: Pick<Series, "nodes"> & { x: Axis }): JSX.Element {
  const row = 100 / nodes.length;
  const ticks = nodes.map(({ label }, at): [number, string] => [
    100 - (at + 0.5) * row,
    label.length > 18 ? `…${label.slice(-17)}` : label,
  ]);
  const legend = [
    { label: "all cores or all GPUs held", kind: "work" },
    { label: "allocated, and idle", kind: "idle" },
  ];
  return (
    <Plot
      title="Nodes against time"
      x={x}
      y={{ title: "node", ticks }}
      legend={legend}
      height={Math.max(40, nodes.length * (nodes.length > 12 ? 14 : 24))}
    >
      {nodes.flatMap(({ label, busy }, at) =>
        shades(busy).map(({ first, count, shade }) => (
          <rect
            key={`${label} ${first}`}
            x={((100 * first) / busy.length).toFixed(2)}
            y={((at + 0.05) * row).toFixed(2)}
            width={((100 * count) / busy.length + 0.02).toFixed(2)}
            height={(0.9 * row).toFixed(2)}
            shape-rendering="crispEdges"
            style={{ fill: `color-mix(in srgb, var(--succeeded) ${shade * 10}%, var(--waiting))` }}
          />
        )),
      )}
    </Plot>
  );
}

function layersOf({ allocated, work, wasted }: Levels): Layer[] {
  const rest = allocated.map((all, bin) => Math.max(0, all - (work[bin] ?? 0) - (wasted[bin] ?? 0)));
  return [
    { label: "work", kind: "work", values: work },
    { label: "wasted", kind: "wasted", values: wasted },
    { label: "not in use", kind: "idle", values: rest },
  ];
}

function outcomes(succeeded: number[], failed: number[]): Layer[] {
  return [
    { label: "succeeded", kind: "work", values: succeeded },
    { label: "did not", kind: "wasted", values: failed },
  ];
}

function soFar(counts: number[]): number[] {
  let sum = 0;
  return counts.map((count) => {
    sum += count;
    return sum;
  });
}

export function TimePlots({ series }: { series: Series }): JSX.Element {
  const { binSeconds, durations, running, succeeded, failed } = series;
  const x = elapsedAxis(binSeconds * running.length);
  const [unit, size] = unitFor(durations.edges.at(-1) ?? 0);
  const lengths = fittingAxis(
    `duration in ${unit}`,
    durations.edges.map((edge) => edge / size),
    { exact: true },
  );
  return (
    <>
      <div class="columns">
        <Stack title="Cores" unit="cores" x={x} layers={layersOf(series.cores)} />
        <Stack title="GPUs" unit="GPUs" x={x} layers={layersOf(series.gpus)} />
        <Stack
          title="Tasks running"
          unit="tasks"
          x={x}
          layers={[{ label: "running", kind: "running", values: running }]}
        />
        <Stack title="Attempts ended so far" unit="attempts" x={x} layers={outcomes(soFar(succeeded), soFar(failed))} />
        <Stack
          title="Attempts by duration"
          unit="attempts"
          x={lengths}
          layers={outcomes(durations.succeeded, durations.failed)}
        />
      </div>
      {series.nodes.length > 0 && <NodeMap nodes={series.nodes} x={x} />}
    </>
  );
}
