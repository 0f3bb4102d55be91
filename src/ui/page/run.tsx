import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { some } from "../../model/words.ts";
import type { Accounting, Overview } from "../api.ts";
import { ReportView } from "../parts/report.tsx";
import { Badge, Progress, Tally } from "../parts/states.tsx";
import { Actions } from "./actions.tsx";
import { linkTo, problemOf, request, timeOf, useJson } from "./client.ts";
import { CyclesView } from "./cycles.tsx";
import { Ensemble } from "./ensemble.tsx";
import { GraphView } from "./graph.tsx";
import { Instance } from "./instance.tsx";
import { CancelNotice, Freshness, Notice } from "./notices.tsx";
import { Results } from "./results.tsx";
import { Sites } from "./sites.tsx";
import { Summary } from "./summary.tsx";

const TABS = {
  overview: "Overview",
  tasks: "Tasks",
  graph: "Graph",
  cycles: "Cycles",
  sites: "Sites",
  results: "Results",
  report: "Report",
};

interface Props {
  run: string;
  tab: string;
  subject: string;
  detail: string;
}

/** What tells two runs of one name apart. */
export function Whereabouts({
  dir,
  startedAt,
  updatedAt,
}: Pick<Overview, "dir" | "startedAt" | "updatedAt">): JSX.Element {
  return (
    <span class="muted whereabouts">
      <code>{dir}</code>, begun {timeOf(startedAt)}, last news {timeOf(updatedAt)}
    </span>
  );
}

function Stopped({ run, overview: { targets, targetsEnd } }: { run: string; overview: Overview }): JSX.Element {
  const [problem, setProblem] = useState("");
  const goOn = (): Promise<unknown> =>
    request(`runs/${run}/interventions`, { method: "POST", body: '{"type": "continue"}' }).catch((error) =>
      setProblem(problemOf(error)),
    );
  return targetsEnd === null ? (
    <Notice tone="queued" title="No controller is running">
      <div class="buttons">
        <p>Jobs that were sent out go on, and this page hears nothing of them.</p>
        <button type="button" onClick={goOn}>
          Continue
        </button>
        <output>{problem}</output>
      </div>
    </Notice>
  ) : (
    <Notice
      tone={targetsEnd === "succeeded" ? "succeeded" : "queued"}
      title={`The targets ${targetsEnd === "cancelled" ? "were" : "have"} ${targetsEnd}: ${readable(some(targets))}`}
    >
      <p>
        No job is left. The other tasks were not asked for; <code>drover run</code> with no target runs them.
      </p>
    </Notice>
  );
}

function LiveReport({ run }: { run: string }): JSX.Element {
  const polled = useJson<Accounting>(`runs/${run}/report`, 5000);
  return (
    <>
      <Freshness of={polled} />
      {polled.value && <ReportView {...polled.value} linkTo={(id) => linkTo(run, "instance", id)} />}
    </>
  );
}

function Tab({ run, tab, subject, detail, overview }: Props & { overview: Overview }): JSX.Element {
  switch (tab) {
    case "tasks":
      return <Ensemble key={subject} run={run} overview={overview} only={subject} state={detail} />;
    case "instance":
      return <Instance key={subject} run={run} id={subject} overview={overview} />;
    case "graph":
      return <GraphView run={run} overview={overview} />;
    case "sites":
      return <Sites run={run} overview={overview} />;
    case "cycles":
      return <CyclesView key={detail} run={run} overview={overview} from={subject} named={detail} />;
    case "results":
      return <Results key={subject} run={run} overview={overview} task={subject} />;
    case "report":
      return <LiveReport run={run} />;
    default:
      return <Summary run={run} overview={overview} />;
  }
}

export function Run(props: Props): JSX.Element {
  const { run, tab } = props;
  const polled = useJson<Overview>(`runs/${run}`);
  const overview = polled.value;
  useEffect(() => {
    const state = overview?.cancel?.state === "unconfirmed" ? "CANCEL NOT CONFIRMED" : overview?.state;
    document.title = overview
      ? `${overview.name}: ${state} (${overview.dir
          .replace(/\/\.drover\/[^/]+$/, "")
          .split("/")
          .slice(-2)
          .join("/")}, ${timeOf(overview.startedAt)})`
      : "drover";
  });
  if (overview === undefined) return <Freshness of={polled} />;
  const { name, state, counts, controller, cancel, troubles, stale, held } = overview;
  const tallied = { counts, held, handled: overview.tasks.reduce((sum, task) => sum + task.handled, 0) };
  return (
    <>
      <Freshness of={polled} />
      <div class="heading">
        <h1>{name}</h1>
        <Badge state={state} />
        {overview.isHeld && <Badge state="held" />}
        {controller && (
          <span class="muted">
            controller on {controller.host}, process {controller.pid}
          </span>
        )}
        <Actions key={overview.runId} run={run} overview={overview} {...tallied} />
        <Whereabouts {...overview} />
      </div>
      <Progress {...tallied} />
      <Tally {...tallied} />
      {cancel && <CancelNotice cancel={cancel} />}
      {state === "stopped" && <Stopped run={run} overview={overview} />}
      {stale.length > 0 && (
        <Notice tone="queued" title="Some results are stale">
          {stale.map((line) => (
            <p key={line}>{line}</p>
          ))}
          <p>
            <code>drover rerun --stale</code> runs them again.
          </p>
        </Notice>
      )}
      {cancel?.state !== "unconfirmed" &&
        troubles.map(({ site, message }, at) => <Notice key={at} tone="queued" title={`${site}: ${message}`} />)}
      <nav aria-label="Views">
        {Object.entries(TABS)
          .filter(([key]) => key !== "cycles" || overview.cycles.length > 0)
          .map(([key, label]) => (
            <a key={key} href={linkTo(run, key)} aria-current={key === (tab === "instance" ? "tasks" : tab) && "page"}>
              {label}
            </a>
          ))}
      </nav>
      <Tab key={overview.runId} {...props} overview={overview} />
    </>
  );
}
