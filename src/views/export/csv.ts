import { csvLine } from "../../model/csv.ts";
import type { DataTable } from "./tables.ts";

export function* csvOf({ columns, rows }: DataTable): Generator<string> {
  yield csvLine(columns.map(({ name }) => name));
  for (const row of rows()) yield csvLine(row);
}
