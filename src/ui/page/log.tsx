import Anser from "anser";
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { printable } from "../../model/text.ts";
import { request, usePoll } from "./client.ts";

const KEPT = 256 * 1024;

interface Followed {
  text: string;
  next: string | null;
  cut: boolean;
  decoder: TextDecoder;
}

/** A progress bar writes over its line, so only the last version of each line is kept. */
function lastVersions(text: string): string {
  return text
    .split("\n")
    .map((line) => line.slice(line.replace(/\r+$/, "").lastIndexOf("\r") + 1))
    .join("\n");
}

/** Colours are mixed with the page's own, to be legible in either theme. */
function coloured(text: string): JSX.Element[] {
  return Anser.ansiToJson(text.replaceAll("\r", ""), { remove_empty: true }).map(
    ({ content, fg, bg, decorations }, at) => {
      const style = {
        color: fg ? `color-mix(in srgb, rgb(${fg}) 60%, var(--text))` : undefined,
        background: bg ? `rgb(${bg}, 0.25)` : undefined,
        fontWeight: decorations.includes("bold") ? "bold" : undefined,
      };
      return (
        <span key={at} style={style}>
          {printable(content)}
        </span>
      );
    },
  );
}

export function Log({ path, label }: { path: string; label: string }): JSX.Element {
  const [box, atEnd] = [useRef<HTMLPreElement>(null), useRef(true)];
  const { value, problem } = usePoll<Followed>(path, async (last) => {
    const response = await request(`${path}&tail=true${last?.next ? `&from=${last.next}` : ""}`);
    const decoder = last?.decoder ?? new TextDecoder();
    const cut = response.headers.get("Drover-Cut") === "true";
    const more = decoder.decode(await response.arrayBuffer(), { stream: true });
    const text = lastVersions((cut ? "" : (last?.text ?? "")) + more);
    const next = response.headers.get("Drover-Next");
    return { text: text.slice(-KEPT), next, cut: cut || text.length > KEPT || last?.cut === true, decoder };
  });
  const pieces = useMemo(() => coloured(value?.text ?? ""), [value?.text]);
  useLayoutEffect(() => {
    if (atEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [value?.text]);
  const scrolled = ({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void => {
    atEnd.current = scrollTop + clientHeight > scrollHeight - 20;
  };
  return (
    <section class="card" aria-label={label}>
      <div class="heading">
        <h2>{label}</h2>
        <span class="muted">{problem ?? (value?.cut && "only the end; drover logs prints all")}</span>
      </div>
      <pre class="log" ref={box} onScroll={(event) => scrolled(event.currentTarget)}>
        {value?.text ? pieces : <span class="muted">{value && "(empty)"}</span>}
      </pre>
    </section>
  );
}
