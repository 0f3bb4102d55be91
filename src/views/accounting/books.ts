export const PARTS = ["work", "wasted", "overhead", "startup", "idle", "shutdown"] as const;
export type Part = (typeof PARTS)[number];

export const UNITS = ["cores", "gpus"] as const;
export type Unit = (typeof UNITS)[number];

/** Core time or GPU time. Whole milliseconds while it is added up, so that the sums are exact; seconds in a report. */
export interface Book {
  allocated: number;
  parts: Record<Part, number>;
}

export type Books = Record<Unit, Book>;

export const PART_TITLES: Record<Part, string> = {
  work: "work",
  wasted: "wasted",
  overhead: "overhead",
  startup: "start-up",
  idle: "idle",
  shutdown: "shutdown",
};

export function emptyBooks(): Books {
  const book = (): Book => ({
    allocated: 0,
    parts: { work: 0, wasted: 0, overhead: 0, startup: 0, idle: 0, shutdown: 0 },
  });
  return { cores: book(), gpus: book() };
}

export function addBooks(sum: Books, more: Books): void {
  for (const unit of UNITS) {
    sum[unit].allocated += more[unit].allocated;
    for (const part of PARTS) sum[unit].parts[part] += more[unit].parts[part];
  }
}

export function inSeconds(books: Books): Books {
  const seconds = emptyBooks();
  for (const unit of UNITS) {
    seconds[unit].allocated = books[unit].allocated / 1000;
    for (const part of PARTS) seconds[unit].parts[part] = books[unit].parts[part] / 1000;
  }
  return seconds;
}

/** Each part's share in tenths of a percent, rounded so that they come to 100%. */
export function percentages({ allocated, parts }: Book): Record<Part, number> {
  const shares = PARTS.map((part) => ({ part, exact: allocated > 0 ? (1000 * parts[part]) / allocated : 0 }));
  let spare = allocated > 0 ? 1000 - shares.reduce((sum, { exact }) => sum + Math.floor(exact), 0) : 0;
  const rounded = { ...parts };
  for (const { part, exact } of shares.sort((a, b) => (b.exact % 1) - (a.exact % 1)))
    rounded[part] = (Math.floor(exact) + (spare-- > 0 ? 1 : 0)) / 10;
  return rounded;
}

export const PART_MEANINGS: Record<Part, string> = {
  work: "held by an attempt that succeeded, or is still running",
  wasted: "held by an attempt that failed, was interrupted or was cancelled",
  overhead: "between one task and the next that was waiting for it",
  startup: "before a job or a pilot was ready for its first task",
  idle: "held by no task, for any other reason",
  shutdown: "after a pilot's last task, until its job ended",
};
