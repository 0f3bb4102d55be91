import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import type { Overview } from "../api.ts";
import { Badge, type Look, lookOf, Progress } from "../parts/states.tsx";
import { linkTo } from "./client.ts";
import { BOX_HEIGHT, type Box, type Drawing, fold, layOut } from "./graph-layout.ts";
import { Blockers, HOLD_UP_WORDS } from "./summary.tsx";

/** Laying out more would hold the page up for seconds. */
const MOST_BOXES = 300;
/** With more tasks, families start folded. */
const MOST_UNFOLDED = 20;
const LEGIBLE = 0.7;
const LEGEND: Look[] = [
  "waiting",
  "held",
  "queued",
  "running",
  "succeeded",
  "failed",
  "handled",
  "skipped",
  "cancelled",
];

function Task({
  box,
  place: { x, y, width, loop },
  isFound,
}: {
  box: Box;
  place: NonNullable<ReturnType<Drawing["places"]["get"]>>;
  isFound: boolean;
}): JSX.Element {
  const look = lookOf(box);
  const words = box.blocker
    ? `▶ ${HOLD_UP_WORDS[box.blocker.kind]}`
    : look === "handled"
      ? `${box.handled} failed, handled`
      : look;
  return (
    <g class={`${look} ${box.blocker ? "blocking" : ""} ${isFound ? "found" : ""}`} transform={`translate(${x} ${y})`}>
      {box.blocker && <title>{`${readable(box.blocker.id)}: ${box.blocker.reason}`}</title>}
      {loop !== null && (
        <>
          <path class="edge" d="M36 0C40 -26 10 -26 14 -8V0" marker-end="url(#arrow)" />
          <text class="muted" x="42" y="-8">
            {loop}
          </text>
        </>
      )}
      <rect class="box" width={width} height={BOX_HEIGHT} rx={box.isFamily ? 0 : 8} />
      <text x="14" y="22" font-weight="bold">
        {box.title}
      </text>
      <text class={box.blocker ? "" : "muted"} x="14" y="40">
        {words}
      </text>
      <foreignObject x="14" y="47" width={width - 28} height="10">
        <Progress {...box} />
      </foreignObject>
    </g>
  );
}

export function GraphView({ run, overview: { tasks, edges: all } }: { run: string; overview: Overview }): JSX.Element {
  const families = [...new Set(tasks.flatMap((task) => task.families))];
  const [folded, setFolded] = useState(new Set(tasks.length > MOST_UNFOLDED ? families : []));
  /** Null fits the window. */
  const [zoom, setZoom] = useState<number | null>(null);
  const [sought, seek] = useState("");
  const frame = useRef<HTMLDivElement>(null);
  const { boxes, edges } = fold(tasks, all, folded);
  const layout = useMemo(
    () => (boxes.length > MOST_BOXES ? null : layOut(boxes, edges)),
    [JSON.stringify([boxes.map(({ title }) => title), edges])],
  );
  const isFound = ({ name, tasks }: Box): boolean =>
    sought !== "" && [name, ...tasks].some((each) => each.toLowerCase().includes(sought.toLowerCase()));
  useEffect(
    () => frame.current?.querySelector(".found")?.scrollIntoView({ block: "nearest", inline: "center" }),
    [sought, zoom],
  );
  // Words that are too small to read are no use, so a large graph opens at what holds it back.
  useEffect(() => setZoom(scale() < LEGIBLE ? LEGIBLE : null), []);
  useEffect(() => {
    const [box, blocker] = [frame.current, frame.current?.querySelector(".blocking")];
    if (box && blocker && sought === "")
      box.scrollLeft += blocker.getBoundingClientRect().left - box.getBoundingClientRect().left - box.clientWidth / 4;
  }, [zoom === null]);
  const toggle = (family: string): void =>
    setFolded(new Set(folded.has(family) ? [...folded].filter((each) => each !== family) : [...folded, family]));
  const scale = (): number => zoom ?? Math.min(1, (frame.current?.clientWidth ?? 1) / (layout?.width ?? 1));
  const search = (text: string): void => {
    seek(text);
    if (text !== "") setZoom(Math.max(1, scale()));
  };
  return (
    <>
      <section class="card">
        <div class="buttons">
          <button type="button" disabled={zoom === null} onClick={() => setZoom(null)}>
            Fit
          </button>
          <button
            type="button"
            aria-label="Zoom in"
            disabled={(zoom ?? 0) >= 2}
            onClick={() => setZoom(Math.min(2, scale() * 1.5))}
          >
            +
          </button>
          <button
            type="button"
            aria-label="Zoom out"
            disabled={(zoom ?? 1) <= 0.1}
            onClick={() => setZoom(Math.max(0.1, scale() / 1.5))}
          >
            −
          </button>
          <input
            type="search"
            aria-label="Find a task"
            placeholder="Find a task"
            onInput={({ currentTarget }) => search(currentTarget.value.trim())}
          />
          {sought && <span class="muted">{boxes.filter(isFound).length} found</span>}
          {families.map((family) => (
            <button key={family} type="button" aria-pressed={folded.has(family)} onClick={() => toggle(family)}>
              {folded.has(family) ? "Unfold" : "Fold"} {family}
            </button>
          ))}
        </div>
        <div class="frame" ref={frame}>
          {layout ? (
            <svg
              class={`graph ${sought ? "searched" : ""}`}
              viewBox={`0 0 ${layout.width} ${layout.height}`}
              style={
                zoom === null
                  ? { width: "100%", maxWidth: `${layout.width}px`, maxHeight: "75vh" }
                  : { width: `${layout.width * zoom}px` }
              }
              aria-label="What waits for what"
            >
              <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">
                <path d="M0 0l8 4-8 4z" />
              </marker>
              {layout.lines.map(({ path, label, alternative, x, y }, at) => (
                <g key={at}>
                  <path
                    class="edge"
                    d={path}
                    marker-end="url(#arrow)"
                    stroke-dasharray={alternative ? "4 4" : undefined}
                  />
                  <text class="muted halo" x={x} y={y} dy="4" text-anchor="middle">
                    {label}
                  </text>
                </g>
              ))}
              {boxes.map((box) => {
                const place = layout.places.get(box.name);
                const unfold = (event: Event): void => {
                  event.preventDefault();
                  toggle(box.name);
                };
                return (
                  <a
                    key={box.name}
                    href={box.isFamily ? linkTo(run, "graph") : linkTo(run, "tasks", box.name)}
                    onClick={box.isFamily ? unfold : undefined}
                  >
                    {place && <Task box={box} place={place} isFound={isFound(box)} />}
                  </a>
                );
              })}
            </svg>
          ) : (
            <p>
              There are too many tasks to draw here; fold their families, or try <code>drover graph --format dot</code>.
            </p>
          )}
        </div>
        <div class="tally muted">
          {LEGEND.map((look) => (
            <Badge key={look} state={look} />
          ))}
          <span>▶ holds the run back</span>
          <span>→ is waited for by</span>
          <span>⇢ one of several will do</span>
        </div>
      </section>
      <Blockers run={run} tasks={tasks} />
    </>
  );
}
