import type { ResultRow } from "../../model/assignment.ts";
import { InputError } from "../../model/errors.ts";
import { some } from "../../model/words.ts";
import type { Cell } from "../export/tables.ts";
import type { Rows } from "./rows.ts";

const GROUPS = ["params", "metrics", "values"] as const;
const BEFORE = ["id", "name", "state"] as const;
const AFTER = ["site", "hosts", "started", "seconds", "cpuSeconds", "peakBytes"] as const;

export interface ResultColumn {
  /** The user's own name, with its group in front where another column has it too. */
  title: string;
  /** Null for a field that every row has. */
  group: (typeof GROUPS)[number] | null;
  name: string;
  read(row: ResultRow): Cell;
}

function fixed(name: (typeof BEFORE | typeof AFTER)[number]): ResultColumn {
  return {
    title: name,
    group: null,
    name,
    read: (row) => (name === "hosts" ? (row.hosts?.join(" ") ?? null) : row[name]),
  };
}

/** The fixed columns, around one for each parameter, metric and value that some row has. */
export async function columnsOf(rows: Rows): Promise<ResultColumn[]> {
  const names = { params: new Set<string>(), metrics: new Set<string>(), values: new Set<string>() };
  for await (const row of rows()) for (const group of GROUPS) for (const name in row[group]) names[group].add(name);
  const isShared = (name: string): boolean =>
    [new Set<string>([...BEFORE, ...AFTER]), ...Object.values(names)].filter((each) => each.has(name)).length > 1;
  const own = GROUPS.flatMap((group) =>
    Array.from(
      names[group],
      (name): ResultColumn => ({
        title: isShared(name) ? `${group}.${name}` : name,
        group,
        name,
        read: (row) => (Object.hasOwn(row[group], name) ? (row[group][name] ?? null) : null),
      }),
    ),
  );
  return [...BEFORE.map(fixed), ...own, ...AFTER.map(fixed)];
}

const inWords = new Intl.Collator("en", { numeric: true });

/** Numbers come before text, whatever their type. */
function keyOf(cell: Cell): number | string | null {
  if (typeof cell !== "string") return cell;
  return cell.trim() === "" ? null : Number.isFinite(Number(cell)) ? Number(cell) : cell;
}

/** By a column's title, or with a `-` before it, from the largest. Rows with nothing there come last. This holds all rows. */
export async function sorted<Row extends ResultRow>(
  rows: Rows<Row>,
  columns: ResultColumn[],
  by: string,
): Promise<Rows<Row>> {
  const [sign, title] = by.startsWith("-") ? [-1, by.slice(1)] : [1, by];
  const column = columns.find((each) => each.title === title || `${each.group}.${each.name}` === title);
  if (column === undefined)
    throw new InputError(
      `--sort: no result has "${title}"; use one of ${some(
        columns.map((each) => each.title),
        30,
      )}`,
    );
  const all: { key: ReturnType<typeof keyOf>; text: string }[] = [];
  for await (const row of rows()) all.push({ key: keyOf(column.read(row)), text: JSON.stringify(row) });
  const rankOf = (key: ReturnType<typeof keyOf>): number => (key === null ? 2 : typeof key === "string" ? 1 : 0);
  all.sort(
    ({ key: a }, { key: b }) =>
      rankOf(a) - rankOf(b) || sign * (typeof a === "string" ? inWords.compare(a, String(b)) : Number(a) - Number(b)),
  );
  return function* inOrder() {
    for (const { text } of all) yield JSON.parse(text);
  };
}
