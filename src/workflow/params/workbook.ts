import readWorkbook from "read-excel-file/universal";
import { formatDate } from "../../model/dates.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { MEBIBYTE } from "../../model/units.ts";
import { readBytes } from "../source/text-file.ts";

const LARGEST_WORKBOOK = 64 * MEBIBYTE;

function textOf(cell: unknown): string {
  if (cell instanceof Date) return formatDate(Math.round(cell.getTime() / 1000) * 1000);
  // A spreadsheet shows 15 digits, and keeps the noise of more.
  return typeof cell === "number" ? String(Number(cell.toPrecision(15))) : String(cell ?? "");
}

/** The cells of each sheet of an `.xlsx` file, by the sheet's name. Messages call it `shown`. */
export async function readSheets(path: string, shown: string): Promise<Map<string, string[][]>> {
  const bytes = readBytes(path, LARGEST_WORKBOOK, "save it as CSV");
  if (bytes === null) throw new InputError(`there is no file ${shown}; check the path`);
  const sheets = await readWorkbook(new Uint8Array(bytes).buffer).catch((error: unknown) => {
    throw new InputError(
      `${shown} cannot be read as a workbook (${messageOf(error)}); save it as .xlsx, with no password`,
    );
  });
  return new Map(sheets.map(({ sheet, data }) => [sheet, data.map((row) => row.map(textOf))]));
}

/** The one sheet that holds anything, as CSV, so that the rules for tables apply to it. */
export async function csvOfWorkbook(path: string, shown: string): Promise<string> {
  const filled = [...(await readSheets(path, shown))].filter(([, rows]) => rows.some((row) => row.some(Boolean)));
  if (filled.length !== 1)
    throw new InputError(
      filled.length === 0
        ? `${shown} is empty; give it a row for each instance`
        : `${shown} has several sheets (${filled.map(([name]) => name).join(", ")}); keep the table in a workbook of its own`,
    );
  const cellOf = (text: string): string => (/[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return (filled[0]?.[1] ?? []).map((row) => `${row.map(cellOf).join(",")}\n`).join("");
}
