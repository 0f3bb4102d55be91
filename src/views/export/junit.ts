import { AllInstances, countsOf, type Place, stateOf } from "../../engine/read.ts";
import { presentTry } from "../../history/result-rows.ts";
import type { Try } from "../../history/tries.ts";
import { messageOf } from "../../model/errors.ts";
import { printable } from "../../model/text.ts";
import type { Logs } from "../logs.ts";
import { Reasons } from "../reasons.ts";
import type { RunView } from "../run.ts";

const STDERR_LINES = 40;

/** XML has no way to write most control characters, nor the two last code points of a plane. */
function escaped(text: string): string {
  return printable(text.replace(/[\ufffe\uffff]|\p{Cs}/gu, "\ufffd")).replace(
    /[&<>"]/g,
    (each) => `&#${each.charCodeAt(0)};`,
  );
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value)).replaceAll("\n", "&#10;")}"`)
    .join("");
}

function secondsOf(row: Try | undefined): number {
  return row?.startedAt && row.endedAt ? Math.max(0, Math.round(row.endedAt - row.startedAt)) / 1000 : 0;
}

function properties({ instances, index }: Place, row: Try | undefined): string[] {
  const pairs: [string, string | number | null][] = instances.space
    .params(index)
    .map(([name, value]) => [`param.${name}`, value]);
  for (const metric of row?.result?.metrics ?? []) {
    pairs.push([`metric.${metric.name}`, metric.value]);
    for (const key of ["unit", "reference", "lower", "upper"] as const)
      pairs.push([`metric.${metric.name}.${key}`, metric[key]]);
  }
  const lines = pairs.flatMap(([name, value]) =>
    value === null ? [] : [`  <property${attributes({ name, value })}/>`],
  );
  return lines.length > 0 ? ["<properties>", ...lines, "</properties>"] : [];
}

async function testCase(view: RunView, reasons: Reasons, logs: Logs, place: Place): Promise<string> {
  const { instances, index } = place;
  const id = instances.space.id(index);
  const row = presentTry(place, await view.triesOf(id));
  const state = stateOf(instances.status(index));
  const lines = properties(place, row);
  if (state === "failed") {
    const message = reasons.of(place);
    const type = row?.result?.outcome ?? "failed";
    lines.push(`<failure${attributes({ type, message })}>${escaped(message)}</failure>`);
    const stderr = row
      ? await logs.lastLines(row, "err", STDERR_LINES).catch((error) => [`drover: ${messageOf(error)}`])
      : [];
    if (stderr.length > 0) lines.push(`<system-err>${escaped(stderr.join("\n"))}</system-err>`);
  } else if (state !== "succeeded") {
    lines.push(
      `<skipped${attributes({ message: state === "cancelled" ? state : `${state}: ${reasons.of(place)}` })}/>`,
    );
  }
  const head = attributes({
    classname: `${view.state.plan.name}.${instances.task.name}`,
    name: id,
    time: secondsOf(row),
  });
  return `    <testcase${head}>\n${lines.map((line) => `      ${line}\n`).join("")}    </testcase>\n`;
}

function totals(byStatus: number[]): Record<string, number> {
  const counts = countsOf(byStatus);
  const tests = Object.values(counts).reduce((sum, count) => sum + count, 0);
  return { tests, failures: counts.failed, errors: 0, skipped: tests - counts.failed - counts.succeeded };
}

/** A suite for each task and a case for each instance. */
export async function* junitOf(view: RunView, logs: Logs): AsyncGenerator<string> {
  const { graph, plan } = view.state;
  const reasons = new Reasons(view);
  const all = new AllInstances(graph);
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites${attributes({ name: plan.name, ...totals(graph.totals) })}>\n`;
  for (const instances of graph.byTask.values()) {
    yield `  <testsuite${attributes({ name: instances.task.name, ...totals(instances.totals) })}>\n`;
    for (const place of all.places([instances.task.name])) yield await testCase(view, reasons, logs, place);
    yield "  </testsuite>\n";
  }
  yield "</testsuites>\n";
}
