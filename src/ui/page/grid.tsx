import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import type { TaskStatus } from "../../views/status.ts";
import { CAPITALS, LETTERS } from "../api.ts";
import { PATHS } from "../parts/states.tsx";
import { getJson, linkTo } from "./client.ts";

const MOST_HEIGHT = 420;
const NO_CELL = -1;

type CellLook = keyof typeof PATHS;
const LOOKS = new Map(
  Object.entries({ ...LETTERS, ...CAPITALS }).map(([look, letter]) => [letter.charCodeAt(0), look as CellLook]),
);
/** The colours of a cell's box and of its glyph, where they are not the state's own and the ink. As in style.css. */
const COLOURS: Partial<Record<CellLook, string[]>> = {
  waiting: ["waiting", "muted"],
  held: ["queued", "ink"],
  handled: ["handled", "handled"],
};

type Strips = (code: number) => HTMLCanvasElement | undefined;

/** A whole row of each state's cells, by its letter's code. Copying stretches of these is far quicker than drawing cells. */
function stripsOf(side: number, columns: number): Strips {
  const pixels = side * devicePixelRatio;
  const strips = new Map<number, HTMLCanvasElement>();
  const strip = (look: CellLook): HTMLCanvasElement => {
    const style = getComputedStyle(document.documentElement);
    const canvas = Object.assign(document.createElement("canvas"), {
      width: Math.ceil(pixels * columns),
      height: Math.ceil(pixels),
    });
    const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    const [fillStyle, strokeStyle] = (COLOURS[look] ?? [look, "ink"]).map((name) =>
      style.getPropertyValue(`--${name}`),
    );
    Object.assign(pen, { fillStyle, strokeStyle, lineWidth: 1.4, lineCap: "round", lineJoin: "round" });
    const [box, glyph] = [new Path2D(), new Path2D(PATHS[look])];
    const isHollow = look === "handled";
    if (isHollow) box.roundRect(0.7, 0.7, 10.6, 10.6, 2.2);
    else box.roundRect(0, 0, 12, 12, 2.5);
    for (let column = 0; column < columns; column++) {
      pen.setTransform(pixels / 13.2, 0, 0, pixels / 13.2, column * pixels, 0);
      if (isHollow) pen.stroke(box);
      else pen.fill(box);
      pen.stroke(glyph);
    }
    return canvas;
  };
  return (code) => {
    const look = strips.has(code) ? undefined : LOOKS.get(code);
    if (look) strips.set(code, strip(look));
    return strips.get(code);
  };
}

interface Sight {
  side: number;
  columns: number;
  width: number;
  height: number;
  top: number;
  cursor: number;
  strips: Strips;
}

/** Draws only the rows that are in sight. */
function draw(
  canvas: HTMLCanvasElement,
  letters: Uint8Array,
  { side, columns, width, height, top, cursor, strips }: Sight,
): void {
  const ratio = devicePixelRatio;
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  pen.clearRect(0, 0, size.width, size.height);
  const corner = (cell: number): [number, number] => [
    Math.round((cell % columns) * side * ratio),
    Math.round((Math.floor(cell / columns) * side - top) * ratio),
  ];
  const end = Math.min(letters.length, Math.ceil((top + height) / side) * columns);
  for (let cell = Math.floor(top / side) * columns; cell < end; ) {
    let next = cell + 1;
    while (next % columns > 0 && letters[next] === letters[cell]) next++;
    const [strip, [x, y], length] = [
      strips(letters[cell] ?? 0),
      corner(cell),
      Math.round((next - cell) * side * ratio),
    ];
    if (strip) pen.drawImage(strip, x, 0, length, strip.height, x, y, length, strip.height);
    cell = next;
  }
  if (cursor === NO_CELL) return;
  Object.assign(pen, { strokeStyle: getComputedStyle(canvas).color, lineWidth: 2 * ratio });
  pen.strokeRect(...corner(cursor), (side - 1.5) * ratio, (side - 1.5) * ratio);
}

/** A cell for each instance of a task. The pointer or the arrow keys choose one, and a click or Enter opens it. */
export function Grid({ run, task, letters }: { run: string; task: string; letters: Uint8Array }): JSX.Element {
  const [box, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [width, setWidth] = useState(0);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(NO_CELL);
  const [looks, setLooks] = useState(0);
  const [about, setAbout] = useState("");
  const side = letters.length > 2000 ? 13 : 22;
  const columns = Math.max(1, Math.floor(width / side));
  const fullHeight = Math.ceil(letters.length / columns) * side;
  const height = Math.min(MOST_HEIGHT, fullHeight);
  const strips = useMemo(
    () => stripsOf(side, Math.min(columns, letters.length)),
    [side, columns, letters.length, looks],
  );
  const instanceAt = (cell: number): Promise<TaskStatus | null> =>
    getJson<TaskStatus>(`runs/${run}/instance?${new URLSearchParams({ task, cell: String(cell) })}`).catch(() => null);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry?.contentRect.width ?? 0)));
    const repaint = (): void => setLooks((count) => count + 1);
    observer.observe(box.current as Element);
    addEventListener("themechange", repaint);
    return () => {
      observer.disconnect();
      removeEventListener("themechange", repaint);
    };
  }, []);
  useLayoutEffect(() => {
    if (canvas.current && width > 0)
      draw(canvas.current, letters, { side, columns, width, height, top, cursor, strips });
  }, [letters, width, top, cursor, strips]);
  useEffect(() => {
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const found = cursor === NO_CELL ? null : await instanceAt(cursor);
      if (isCurrent)
        setAbout(
          found
            ? `${readable(found.id)}, ${found.state}: ${found.stale ? `stale, for ${found.stale}` : found.reason}`
            : "",
        );
    }, 80);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [cursor, letters[cursor]]);

  const open = async (cell: number): Promise<void> => {
    const found = cell === NO_CELL ? null : await instanceAt(cell);
    if (found) location.hash = linkTo(run, "instance", found.id);
  };
  const cellAt = ({ offsetX, offsetY }: MouseEvent): number => {
    const cell = Math.floor((offsetY + top) / side) * columns + Math.floor(offsetX / side);
    return offsetX < columns * side && cell < letters.length ? cell : NO_CELL;
  };
  const press = (event: KeyboardEvent): void => {
    if (event.key === "Enter") void open(cursor);
    const page = columns * Math.floor(height / side);
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      PageUp: -page,
      PageDown: page,
    };
    const step = { ...steps, Home: -letters.length, End: letters.length }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(letters.length - 1, cursor + step));
    const y = Math.floor(next / columns) * side;
    box.current?.scrollTo({ top: Math.max(y + side - height, Math.min(top, y)) });
    setCursor(next);
  };
  return (
    <>
      <div class="cells" ref={box} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
        <div style={{ height: `${fullHeight}px` }}>
          <canvas
            ref={canvas}
            style={{ width: `${width}px`, height: `${height}px` }}
            tabIndex={0}
            aria-label={`Instances of ${task}: choose one with the arrow keys, and open it with Enter`}
            onFocus={() => setCursor(Math.max(0, cursor))}
            onBlur={() => setCursor(NO_CELL)}
            onKeyDown={press}
            onMouseMove={(event) => setCursor(cellAt(event))}
            onMouseLeave={() => setCursor(NO_CELL)}
            onClick={(event) => open(cellAt(event))}
          />
        </div>
      </div>
      <output class="about muted">{about}</output>
    </>
  );
}
