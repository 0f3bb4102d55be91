// The marks are SVG that stretches, and the words are HTML, so they keep their size in any window without a script.
import type { ComponentChildren, JSX } from "preact";
import type { Axis } from "./axes.ts";

/** Across and up, from 0 to 100. */
export type Point = [x: number, y: number];

export interface Key {
  label: string;
  /** The class that colours it. */
  kind: string;
}

const spelled = ([x, y]: Point): string => `${x.toFixed(2)} ${(100 - y).toFixed(2)}`;

export function lineOf(points: Point[]): string {
  return `M${points.map(spelled).join("L")}`;
}

/** For a path of the class `dots`. */
export function dotsOf(points: Point[]): string {
  return points.map((point) => `M${spelled(point)}h0`).join("");
}

/** The outline of bins of one width, side by side. */
export function stepsOf(heights: number[]): string {
  const corners = heights.flatMap((y, bin): Point[] =>
    [bin, bin + 1].map((edge) => [(100 * edge) / heights.length, y]),
  );
  return lineOf([[0, 0], ...corners, [100, 0]]);
}

interface Props {
  title: string;
  x: Omit<Axis, "at">;
  y: Omit<Axis, "at">;
  legend?: Key[];
  /** In pixels. */
  height?: number;
  children: ComponentChildren;
}

export function Plot({ title, x, y, legend = [], height = 170, children }: Props): JSX.Element {
  const widest = Math.max(1, ...y.ticks.map(([, label]) => label.length));
  return (
    <figure class="card">
      <figcaption>
        <h2>{title}</h2>
        {legend.map(({ label, kind }) => (
          <span key={label} class={`key ${kind}`}>
            {label}
          </span>
        ))}
      </figcaption>
      <div class="plot" style={{ gridTemplateColumns: `auto ${widest + 1}ch 1fr` }}>
        <span class="y title">{y.title}</span>
        <div class="y ticks">
          {y.ticks.map(([at, label]) => (
            <span key={at} style={{ top: `${100 - at}%` }}>
              {label}
            </span>
          ))}
        </div>
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          height={height}
          role="img"
          aria-label={`${title}: ${y.title} against ${x.title}`}
        >
          <path
            class="grid"
            d={[...y.ticks.map(([at]) => `M0 ${100 - at}H100`), ...x.ticks.map(([at]) => `M${at} 0V100`)].join("")}
          />
          {children}
        </svg>
        <div class="x ticks">
          {x.ticks.map(([at, label]) => (
            <span key={at} style={{ left: `${at}%` }}>
              {label}
            </span>
          ))}
        </div>
        <span class="x title">{x.title}</span>
      </div>
    </figure>
  );
}
