import { existsSync, readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DESCRIPTIONS } from "../../src/workflow/schema/descriptions.ts";
import { workflowJsonSchema } from "../../src/workflow/schema/json-schema.ts";
import { errors } from "./support.ts";

const pages = ["README.md", ...readdirSync("docs", { recursive: true }).map((path) => `docs/${path}`)];
const examples = pages
  .filter((page) => page.endsWith(".md") && existsSync(page))
  .flatMap((page) => {
    const text = readFileSync(page, "utf8");
    return [...text.matchAll(/^( *)```ya?ml\n(.*?)^\1```/gms)].map(({ 1: indent, 2: block, index }) => [
      `${page}:${text.slice(0, index).split("\n").length}`,
      block.replace(new RegExp(`^${indent}`, "gm"), ""),
    ]);
  })
  .filter(([, block]) => /^tasks:/m.test(block));

/** Stand-ins for the files that a workflow names. A table gets a column for each `${name}` that nothing else gives. */
function filesFor(text) {
  const { tasks, defaults, vars = {}, sites, calibrate } = parse(text, { merge: true });
  const files = {};
  if (calibrate)
    files[calibrate.observations] = `response,index,value,error\n${Object.keys(calibrate.responses)[0]},0,1,1\n`;
  for (const task of [defaults, ...Object.values(tasks)].filter(Boolean)) {
    if (task.script) files[task.script] = "true\n";
    for (const { glob, lines } of Object.values(task.each ?? {})) {
      if (glob) for (const stem of ["a", "b"]) files[glob.replace(/\*+/g, stem)] = "";
      if (lines) files[lines] = "1\n2\n";
    }
    const used = new Set([...JSON.stringify(task).matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name));
    const columns = ["row", ...[...used].filter((name) => !(name in vars || name in (task.each ?? {})))];
    if (typeof task.table === "string")
      files[task.table] = [columns, columns.map(() => 1), columns.map(() => 2)].join("\n");
  }
  for (const site of Object.values(sites ?? {})) if (site?.ssh_config) files[site.ssh_config.replace("~/", "")] = "";
  return files;
}

const schema = workflowJsonSchema();
const isValid = new Ajv({ allowUnionTypes: true }).compile(schema);

test.each(examples)("the workflow at %s loads, and fits the JSON Schema", async (_, text) => {
  expect(await errors(text, { files: filesFor(text), cores: 1024 })).toEqual([]);
  expect(isValid(parse(text, { merge: true })) || isValid.errors).toBe(true);
});

test.each(["name: x", "tasks: {t: {coers: 1}}", "tasks: {t: {cores: [1]}}", "tasks: {t: {each: {f: {glb: x}}}}"])(
  "the JSON Schema refuses %s",
  (text) => expect(isValid(parse(text))).toBe(false),
);

test("the JSON Schema describes every key, and no description is left over", () => {
  const found = new Set();
  JSON.stringify(schema, (key, value) => {
    for (const [name, { description }] of key === "properties" ? Object.entries(value) : [])
      found.add(`${name}: ${description}`);
    return value;
  });
  const written = Object.values(DESCRIPTIONS).flatMap((keys) => Object.entries(keys).map((pair) => pair.join(": ")));
  expect(found).toEqual(new Set(written));
});

test("the reference names every key of a task and of a workflow", () => {
  const page = readFileSync("docs/workflow.md", "utf8");
  expect(
    Object.keys({ ...DESCRIPTIONS.workflow, ...DESCRIPTIONS.tasks }).filter((key) => !page.includes(`\`${key}\``)),
  ).toEqual([]);
});
