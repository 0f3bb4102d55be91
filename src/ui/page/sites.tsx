import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { plural } from "../../model/units.ts";
import type { JobRow } from "../../views/accounting/jobs.ts";
import { lasting } from "../../views/accounting/tables.ts";
import type { AllocationSummary, Jobs, Overview } from "../api.ts";
import { Bar, Glyph } from "../parts/states.tsx";
import { linkTo, useJson } from "./client.ts";
import { PAGE, Pager, usePage } from "./ensemble.tsx";
import { Freshness } from "./notices.tsx";

function Load({ busy, all, unit }: { busy: number; all: number; unit: string }): JSX.Element | null {
  return all === 0 ? null : (
    <>
      <span class="muted">
        {busy} of {plural(all, unit)} busy
      </span>
      <Bar
        pieces={[
          ["running", busy],
          ["idle", all - busy],
        ]}
      />
    </>
  );
}

function Allocation({ title, state, reason, running, nodes }: AllocationSummary): JSX.Element {
  const [shown, pager] = usePage(nodes);
  return (
    <>
      <div class="heading">
        <span class="badge">
          <Glyph state={state === "ending" ? "cancelled" : state} />
          <b>{title}</b>
        </span>
        <span class="muted">
          {state}, with {plural(running, "task")}; {reason}
        </span>
      </div>
      <div class="nodes">
        {shown.map(({ host, cores, gpus, busyCores, busyGpus }) => (
          <div key={host}>
            {host}
            <Load busy={busyCores} all={cores} unit="core" />
            <Load busy={busyGpus} all={gpus} unit="GPU" />
          </div>
        ))}
      </div>
      {pager}
    </>
  );
}

function cellsOf({ job, start, queue, cores, gpus, left, fate, coreSeconds, gpuSeconds }: JobRow): string[] {
  const hours = (seconds: number, unit: string): string =>
    seconds < 360
      ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} ${unit}-seconds`
      : `${(seconds / 3600).toFixed(1)} ${unit}-hours`;
  return [
    `${job ?? "?"}${start !== null && start > 1 ? `, start ${start}` : ""}`,
    queue ?? "default",
    plural(cores, "core") + (gpus > 0 ? `, ${plural(gpus, "GPU")}` : ""),
    left === null ? "" : lasting(left),
    fate,
    hours(coreSeconds, "core") + (gpus > 0 ? `, ${hours(gpuSeconds, "GPU")}` : ""),
  ];
}

function JobList({ run, site }: { run: string; site: string }): JSX.Element | null {
  const [offset, move] = useState(0);
  const polled = useJson<Jobs>(
    `runs/${run}/jobs?${new URLSearchParams({ site, offset: `${offset}`, limit: `${PAGE}` })}`,
    3000,
  );
  if (polled.value === undefined) return <Freshness of={polled} />;
  const { total, jobs } = polled.value;
  return total === 0 ? null : (
    <>
      <table aria-label={`Jobs on ${site}`} class="roomy">
        <thead>
          <tr>
            {["for", "job", "queue", "size", "time left", "fate", "cost"].map((head) => (
              <th key={head}>{head}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {jobs.map((job, at) => (
            <tr key={at} class={job.hasEnded ? "muted" : ""}>
              <td>
                {job.task === null ? "pilot" : <a href={linkTo(run, "instance", job.task)}>{readable(job.task)}</a>}
              </td>
              {cellsOf(job).map((cell, column) => (
                <td key={column}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <Pager offset={offset} total={total} move={move} />
    </>
  );
}

export function Sites({ run, overview: { sites, controller } }: { run: string; overview: Overview }): JSX.Element {
  return (
    <>
      {sites.map(({ name, scheduler, queued, running, troubles, allocations }) => (
        <section class="card" key={name}>
          <div class="heading">
            <h2 class="subject">{name}</h2>
            <span class="muted">
              {scheduler}: {plural(running, "task")} running, {plural(queued, "task")} queued
            </span>
            <span class="badge push">
              <Glyph state={troubles.length > 0 ? "failed" : controller ? "succeeded" : "waiting"} />
              {troubles.length > 0 ? "in trouble" : controller ? "no trouble" : "not being watched"}
            </span>
          </div>
          {troubles.map((text) => (
            <p key={text}>{text}</p>
          ))}
          {allocations.map((allocation, at) => (
            <Allocation key={at} {...allocation} />
          ))}
          <JobList run={run} site={name} />
        </section>
      ))}
    </>
  );
}
