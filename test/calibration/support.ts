import { strToU8, zipSync } from "fflate";

/** A line through two unknowns, observed at three places. */
export function line(calibrate = {}, simulate = {}) {
  return {
    tasks: {
      simulate: {
        cwd: "runs/${member}/${iter}",
        run: `mark; awk 'BEGIN { for (x = 0; x < 3; x++) print ENVIRON["a"] * x + ENVIRON["b"] }' >y.txt`,
        ...simulate,
      },
    },
    calibrate: {
      task: "simulate",
      members: 5,
      seed: 7,
      parameters: { a: "uniform 0 2", b: "normal 1 1" },
      responses: { y: "y.txt" },
      observations: [1, 2, 3].map((value, index) => ({ response: "y", index, value, error: 0.5 })),
      weights: [1],
      ...calibrate,
    },
  };
}

/** By id, the values of the instances that have succeeded. */
export async function valuesOf(flow, target = "simulate") {
  const rows = JSON.parse((await flow.exits(0, ["results", target, "--json"])).stdout);
  return Object.fromEntries(rows.flatMap(({ id, state, values }) => (state === "succeeded" ? [[id, values]] : [])));
}

/** An `.xlsx` file with these sheets, each a list of rows. */
export function workbookOf(sheets) {
  const MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"';
  const RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
  const cell = (value, place) =>
    typeof value === "number"
      ? `<c r="${place}"><v>${value}</v></c>`
      : `<c r="${place}" t="inlineStr"><is><t>${value}</t></is></c>`;
  const row = (cells, at) =>
    `<row r="${at + 1}">${cells.map((value, column) => cell(value, `${"ABCDEFG"[column]}${at + 1}`)).join("")}</row>`;
  const names = Object.keys(sheets);
  const files = {
    "xl/workbook.xml": `<workbook ${MAIN} xmlns:r="${RELATION}"><sheets>${names.map((name, at) => `<sheet name="${name}" sheetId="${at + 1}" r:id="r${at}"/>`).join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${names.map((_, at) => `<Relationship Id="r${at}" Type="${RELATION}/worksheet" Target="worksheets/${at}.xml"/>`).join("")}</Relationships>`,
    ...Object.fromEntries(
      names.map((name, at) => [
        `xl/worksheets/${at}.xml`,
        `<worksheet ${MAIN}><sheetData>${sheets[name].map(row).join("")}</sheetData></worksheet>`,
      ]),
    ),
  };
  return zipSync(Object.fromEntries(Object.entries(files).map(([path, text]) => [path, strToU8(text)])));
}
