import { type Account, isWasted } from "./balance.ts";
import { UNITS, type Unit } from "./books.ts";

const BINS = 120;
const DURATION_BINS = 24;
/** Beyond this many nodes, neighbours share a row. */
const ROWS = 48;

/** Means over each bin of time. */
export type Levels = Record<"allocated" | "work" | "wasted", number[]>;

export interface NodeRow {
  label: string;
  /** For each bin, the share of its cores or else of its GPUs, whichever is more, that tasks held; null if it was not ours. */
  busy: (number | null)[];
}

/** What the plots show. Its size does not grow with the run's. */
export interface Series extends Record<Unit, Levels> {
  /** The length of a bin; the first begins with the run. */
  binSeconds: number;
  running: number[];
  /** Attempts that ended in each bin. */
  succeeded: number[];
  failed: number[];
  /** Of the attempts that have ended; there is one more edge, in seconds, than there are counts. */
  durations: { edges: number[]; succeeded: number[]; failed: number[] };
  nodes: NodeRow[];
}

const zeros = (count = BINS): number[] => new Array(count).fill(0);
const levels = (): Levels => ({ allocated: zeros(), work: zeros(), wasted: zeros() });
const rounded = (value: number): number => Math.round(value * 1000) / 1000;

function bump(bins: number[], position: number, by = 1): void {
  const bin = Math.max(0, Math.min(bins.length - 1, Math.floor(position)));
  bins[bin] = (bins[bin] ?? 0) + by;
}

type Spreader = (bins: number[], during: { from: number; to: number }, height: number) => void;

function durationsOf(accounts: Account[]): Series["durations"] {
  const ended = accounts.flatMap(({ spans }) => spans.filter(({ booking }) => booking.result));
  const lengths = ended.map(({ from, to }) => Math.max(1, to - from));
  const [shortest, longest] = [
    lengths.reduce((a, b) => Math.min(a, b), lengths[0] ?? 1),
    lengths.reduce((a, b) => Math.max(a, b), 1),
  ];
  const [least, most] = [shortest * 0.9, longest * 1.1];
  // The plot's axis turns logarithmic by the same rule.
  const [warp, unwarp] = most / least > 100 ? [Math.log, Math.exp] : [Number, Number];
  const width = (warp(most) - warp(least)) / DURATION_BINS;
  const [succeeded, failed] = [zeros(DURATION_BINS), zeros(DURATION_BINS)];
  for (const [at, { booking }] of ended.entries())
    bump(isWasted(booking) ? failed : succeeded, (warp(lengths[at] ?? 0) - warp(least)) / width);
  return { edges: zeros(DURATION_BINS + 1).map((_, at) => unwarp(warp(least) + at * width) / 1000), succeeded, failed };
}

/** The nodes of plain jobs are not known, so those of a site share a row. */
function nodeRows(accounts: Account[], spread: Spreader): NodeRow[] {
  const labelOf = (site: string, host?: string): string => `${site}: ${host ?? "jobs"}`;
  const sharesOf = ({ allocation }: Account): { host?: string; cores: number; gpus: number }[] =>
    allocation.kind === "job" ? [allocation] : allocation.nodes;
  const labels = [
    ...new Set(accounts.flatMap((each) => sharesOf(each).map(({ host }) => labelOf(each.allocation.site, host)))),
  ].sort(new Intl.Collator("en", { numeric: true }).compare);
  const each = Math.ceil(labels.length / ROWS);
  const rows = Array.from({ length: each && Math.ceil(labels.length / each) }, (_, row) => {
    const more = Math.min(each, labels.length - row * each) - 1;
    return { label: `${labels[row * each]}${more > 0 ? ` +${more}` : ""}`, cores: levels(), gpus: levels() };
  });
  const rowOf = new Map(labels.map((label, at) => [label, rows[Math.floor(at / each)]]));
  for (const account of accounts) {
    const add = (level: keyof Levels, during: Parameters<Spreader>[1], shares: ReturnType<typeof sharesOf>): void => {
      for (const share of shares) {
        const row = rowOf.get(labelOf(account.allocation.site, share.host));
        if (row) for (const unit of UNITS) spread(row[unit][level], during, share[unit]);
      }
    };
    add("allocated", account, sharesOf(account));
    for (const span of account.spans)
      add("work", span, account.allocation.kind === "job" ? [span.booking] : span.booking.shares);
  }
  const share = ({ allocated, work }: Levels, bin: number): number => (work[bin] ?? 0) / (allocated[bin] || 1);
  return rows.map(({ label, cores, gpus }) => ({
    label,
    busy: cores.allocated.map((allocated, bin) =>
      allocated > 0 ? rounded(Math.min(1, Math.max(share(cores, bin), share(gpus, bin)))) : null,
    ),
  }));
}

export function seriesOf(accounts: Account[], began: number): Series {
  const binMs = (accounts.reduce((last, { to }) => Math.max(last, to), began + BINS) - began) / BINS;
  const spread: Spreader = (bins, { from, to }, height) => {
    const [first, last] = [Math.max(0, (from - began) / binMs), Math.min(BINS, (to - began) / binMs)];
    for (let bin = Math.floor(first); height > 0 && bin < last; bin++)
      bump(bins, bin, height * (Math.min(last, bin + 1) - Math.max(first, bin)));
  };
  const series = { cores: levels(), gpus: levels(), running: zeros(), succeeded: zeros(), failed: zeros() };
  const hasCharges = accounts.some(({ allocation }) => allocation.kind !== "local");
  for (const account of accounts) {
    // Beside an allocation, this machine's idle cores would drown it.
    const units = hasCharges && account.allocation.kind === "local" ? [] : UNITS;
    for (const unit of units) spread(series[unit].allocated, account, account.allocation[unit]);
    for (const span of account.spans) {
      const wasted = isWasted(span.booking);
      for (const unit of units) spread(series[unit][wasted ? "wasted" : "work"], span, span.booking[unit]);
      spread(series.running, span, 1);
      if (span.booking.result) bump(wasted ? series.failed : series.succeeded, (span.to - began) / binMs);
    }
  }
  return { binSeconds: binMs / 1000, ...series, durations: durationsOf(accounts), nodes: nodeRows(accounts, spread) };
}
