import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import type { RunEntry } from "../api.ts";
import { Badge, Progress, Tally } from "../parts/states.tsx";
import { linkTo, useJson, useRoute } from "./client.ts";
import { Freshness, Notice } from "./notices.tsx";
import { Run, Whereabouts } from "./run.tsx";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const { dataset } = document.documentElement;

/** Canvases do not follow the style sheet by themselves. */
function announceTheme(): void {
  dispatchEvent(new Event("themechange"));
}

function switchTheme(): void {
  dataset.theme = (dataset.theme ?? (prefersDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
  localStorage.setItem("drover-theme", dataset.theme);
  announceTheme();
}

function Runs(): JSX.Element {
  const polled = useJson<RunEntry[]>("runs", 2000);
  const runs = polled.value;
  useEffect(() => {
    document.title = "drover";
    if (location.hash === "" && runs?.length === 1 && runs[0]) location.replace(linkTo(runs[0].id));
  }, [runs]);
  return (
    <>
      <h1>Runs</h1>
      <Freshness of={polled} />
      {runs?.length === 0 && (
        <p class="card muted">There is no run under this folder yet. One that you start will appear here.</p>
      )}
      {runs?.map((run) => (
        <section class="card" key={run.id}>
          <div class="heading">
            <h2>
              <a href={linkTo(run.id)}>{run.name}</a>
            </h2>
            <Badge state={run.state} />
            {run.isHeld && <Badge state="held" />}
            <Whereabouts {...run} />
          </div>
          {run.cancel === "unconfirmed" && (
            <Notice tone="failed" title="A cancel is NOT confirmed: jobs may still be alive" />
          )}
          <Progress counts={run.counts} held={run.held} />
          <Tally counts={run.counts} held={run.held} />
        </section>
      ))}
    </>
  );
}

function App(): JSX.Element {
  const [run, tab = "overview", subject = "", detail = ""] = useRoute();
  return (
    <>
      <header class="top">
        <b class="home">drover</b>
        <a href="#/">All runs</a>
        <button type="button" class="push" onClick={switchTheme}>
          Switch theme
        </button>
      </header>
      <main>
        {run ? <Run key={run} run={encodeURIComponent(run)} tab={tab} subject={subject} detail={detail} /> : <Runs />}
      </main>
    </>
  );
}

const chosen = localStorage.getItem("drover-theme");
if (chosen) dataset.theme = chosen;
prefersDark.addEventListener("change", announceTheme);
render(<App />, document.body.appendChild(document.createElement("div")));
