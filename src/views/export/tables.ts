import { AllInstances, type Place, stateOf } from "../../engine/read.ts";
import { taskOfInstance } from "../../model/ids.ts";
import { knownPeakOf } from "../../model/usage.ts";
import type { Account, Balance, Span } from "../accounting/balance.ts";
import { PARTS, UNITS } from "../accounting/books.ts";
import { queueWaitMs } from "../accounting/report.ts";
import { metricReports } from "../accounting/tasks.ts";
import { Reasons } from "../reasons.ts";
import type { RunView } from "../run.ts";

export type Cell = string | number | null;

export interface DataTable {
  name: string;
  columns: { name: string; type: "TEXT" | "INTEGER" | "REAL" }[];
  rows(): Iterable<Cell[]>;
}

type Column<Row> = [name: string, type: DataTable["columns"][number]["type"], read: (row: Row) => Cell | undefined];

function table<Row>(name: string, source: () => Iterable<Row>, columns: Column<Row>[]): DataTable {
  return {
    name,
    columns: columns.map(([name, type]) => ({ name, type })),
    *rows() {
      for (const row of source()) yield columns.map(([, , read]) => read(row) ?? null);
    },
  };
}

const iso = (ms: number): string => new Date(ms).toISOString();
const seconds = (ms: number | null | undefined): Cell => (typeof ms === "number" ? Math.round(ms) / 1000 : null);

function attemptsTable(accounts: Account[]): DataTable {
  function* source(): Generator<Span & { account: Account; number: number }> {
    for (const [at, account] of accounts.entries())
      for (const span of account.spans) yield { ...span, account, number: at + 1 };
  }
  return table("attempts", source, [
    ["instance", "TEXT", ({ booking }) => booking.instance],
    ["task", "TEXT", ({ booking }) => taskOfInstance(booking.instance)],
    ["attempt", "INTEGER", ({ booking }) => booking.attempt],
    ["allocation", "INTEGER", ({ number }) => number],
    ["site", "TEXT", ({ account }) => account.allocation.site],
    ["job", "TEXT", ({ account }) => account.allocation.job],
    ["hosts", "TEXT", ({ booking }) => (booking.hosts ?? booking.shares.map(({ host }) => host)).join(" ") || null],
    ["queued_at", "TEXT", ({ booking }) => iso(booking.queuedAt)],
    ["started_at", "TEXT", ({ from }) => iso(from)],
    ["ended_at", "TEXT", ({ booking, to }) => booking.result && iso(to)],
    ["seconds", "REAL", ({ from, to }) => seconds(to - from)],
    ["cores", "INTEGER", ({ booking }) => booking.cores],
    ["gpus", "INTEGER", ({ booking }) => booking.gpus],
    ["outcome", "TEXT", ({ booking }) => booking.result?.outcome],
    ["exit_code", "INTEGER", ({ booking }) => booking.result?.exitCode],
    ["signal", "TEXT", ({ booking }) => booking.result?.signal],
    ["detail", "TEXT", ({ booking }) => booking.result?.detail],
    ["cpu_seconds", "REAL", ({ booking }) => seconds(booking.usage?.cpuMs)],
    ["peak_bytes", "INTEGER", ({ booking }) => knownPeakOf(booking.usage)],
    ["asked_seconds", "REAL", ({ booking }) => seconds(booking.request.resources.timeMs)],
    ["asked_bytes", "INTEGER", ({ booking }) => booking.request.resources.memoryBytes],
  ]);
}

function allocationsTable(accounts: Account[]): DataTable {
  type Row = Account & { number: number };
  const books = UNITS.flatMap((unit) =>
    PARTS.map(
      (part): Column<Row> => [`${unit.slice(0, -1)}_${part}`, "REAL", ({ books }) => seconds(books[unit].parts[part])],
    ),
  );
  return table<Row>("allocations", () => accounts.map((account, at) => ({ ...account, number: at + 1 })), [
    ["allocation", "INTEGER", ({ number }) => number],
    ["kind", "TEXT", ({ allocation }) => allocation.kind],
    ["site", "TEXT", ({ allocation }) => allocation.site],
    ["queue", "TEXT", ({ allocation }) => allocation.queue],
    ["job", "TEXT", ({ allocation }) => allocation.job],
    ["start", "INTEGER", ({ allocation }) => allocation.start],
    ["hosts", "TEXT", ({ allocation }) => allocation.nodes.map(({ host }) => host).join(" ") || null],
    ["cores", "INTEGER", ({ allocation }) => allocation.cores],
    ["gpus", "INTEGER", ({ allocation }) => allocation.gpus],
    ["wait_seconds", "REAL", (account) => seconds(queueWaitMs(account))],
    ["started_at", "TEXT", ({ from }) => iso(from)],
    ["ended_at", "TEXT", ({ to, guess }) => (guess === "live" ? null : iso(to))],
    ["seconds", "REAL", ({ from, to }) => seconds(to - from)],
    ["estimated", "TEXT", ({ guess }) => guess],
    ...books,
  ]);
}

/** `docs/report.md` explains each column. */
export function dataTables(view: RunView, balanced: Balance): DataTable[] {
  const all = new AllInstances(view.state.graph);
  const places = (): Iterable<Place> => all.places(["*"]);
  const reasons = new Reasons(view);
  function* parameters(): Generator<string[]> {
    for (const {
      instances: { space },
      index,
    } of places())
      for (const pair of space.params(index)) yield [space.id(index), ...pair];
  }
  return [
    attemptsTable(balanced.accounts),
    allocationsTable(balanced.accounts),
    table("instances", places, [
      ["instance", "TEXT", (place) => place.instances.space.id(place.index)],
      ["task", "TEXT", (place) => place.instances.task.name],
      ["state", "TEXT", (place) => stateOf(place.instances.status(place.index))],
      ["reason", "TEXT", (place) => reasons.of(place)],
    ]),
    table("parameters", parameters, [
      ["instance", "TEXT", (row) => row[0]],
      ["name", "TEXT", (row) => row[1]],
      ["value", "TEXT", (row) => row[2]],
    ]),
    table("metrics", () => metricReports(balanced), [
      ["instance", "TEXT", ({ id }) => id],
      ["site", "TEXT", ({ site }) => site],
      ["name", "TEXT", ({ name }) => name],
      ["value", "REAL", ({ value }) => value],
      ["unit", "TEXT", ({ unit }) => unit],
      ["reference", "REAL", ({ reference }) => reference],
      ["lower", "REAL", ({ lower }) => lower],
      ["upper", "REAL", ({ upper }) => upper],
      ["passed", "INTEGER", ({ passed }) => Number(passed)],
      ["checked", "INTEGER", ({ checked }) => Number(checked)],
    ]),
  ];
}
