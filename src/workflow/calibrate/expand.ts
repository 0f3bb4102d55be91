// Turns `calibrate` into ordinary tasks.
import { createHash } from "node:crypto";
import type { Calibration } from "../../model/calibration.ts";
import { SUMMARY_FILE, VALUES_FILE } from "../../model/calibration.ts";
import { InputError } from "../../model/errors.ts";
import type { Pairs } from "../../model/plan.ts";
import { parseTemplate } from "../../model/template.ts";
import { quote } from "../../model/text.ts";
import { suggest } from "../schema/nearest.ts";
import type { Section } from "../schema/section.ts";
import { parsePath } from "../schema/section.ts";
import type { Entry, Literal, Tree } from "../source/tree.ts";
import { child, entriesOf, itemsOf, mappingOf, merge, scalarsOf, treeOf } from "../source/tree.ts";
import type { Families } from "../tasks/families.ts";
import { layered } from "../tasks/layers.ts";
import type { Keys } from "./read.ts";
import { readEnsemble, readMeasured, readMethod } from "./read.ts";

const OWN_TASKS = ["sample", "misfit", "summary", "update"];
/** More would swell the journal. Each iteration's `parameters.csv` has them all. */
const MOST_VALUES_IN_ROWS = 500;
const LOAD_VALUES = `while IFS= read -r __drover_value; do export "$__drover_value"; done <${VALUES_FILE}`;

const digestOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
const metric = (name: string): Literal => ({ match: `^${name} (\\S+)` });
const textsOf = (tree: Tree | undefined): string[] => scalarsOf(tree).map(({ text }) => text);
const pairsOf = (tree: Tree | undefined): Pairs =>
  entriesOf(tree).map(({ key, value }) => [key, textsOf(value).join()]);

/** A path with `${name}` in it, as a word for bash. */
function wordOf(path: string): string {
  const pieces = parseTemplate(path).map((piece) => (typeof piece === "string" ? quote(piece) : `"\${${piece.name}}"`));
  return pieces.join("");
}

/** One task of the forward model, with the keys that it has from its families and the defaults. */
interface ModelStep {
  entry: Entry;
  keys: Tree;
}

function modelOf(top: Section, keys: Keys, families: Families): ModelStep[] {
  const entries = new Map(entriesOf(top.get("tasks")).map((entry) => [entry.key, entry]));
  for (const { key, location } of OWN_TASKS.flatMap((name) => entries.get(name) ?? []))
    top.context.problems.add(location, `calibrate adds a task named ${key}; give this one another name`);
  if (textsOf(keys.get("task")).length === 0)
    keys.refuse("task", "task is missing; name the one that runs the model, as in task: simulate");
  const named = keys.readList("task", (name) => {
    const entry = entries.get(name);
    if (entry === undefined) throw new InputError(`there is no task ${name}; ${suggest(name, entries.keys())}`);
    return entry;
  });
  return named.map((entry) => {
    const defaults = top.get("defaults");
    const layers = [
      ...families
        .of(entry, defaults)
        .map((family) => family.keys)
        .reverse(),
      entry.value,
    ];
    const all = layers.reduce<Tree>(
      (lower, upper) => (upper?.kind === "map" ? layered(lower, upper) : lower),
      defaults ?? treeOf({}, entry.location),
    );
    const cwd = textsOf(child(all, "cwd")).join();
    const refuse = (text: string): void => top.context.problems.add(entry.location, `${entry.key} ${text}`);
    if (!cwd.includes("${member}") || !cwd.includes("${iter}"))
      refuse('needs a folder for each member and iteration; add cwd: "runs/${member}/${iter}"');
    if (child(all, "each") || child(all, "table"))
      refuse("gets its instances from calibrate; remove each and table, or move their values to calibrate's design");
    return { entry, keys: all };
  });
}

/** The workflow with its calibration spelled out. */
export async function expandCalibration(
  top: Section,
  families: Families,
  name: string,
): Promise<{ tree: Tree; calibration: Calibration }> {
  const keys: Keys = top.section("calibrate");
  const model = modelOf(top, keys, families);
  const [ensemble, measured] = [await readEnsemble(keys), await readMeasured(keys)];
  const method = readMethod(keys, ensemble);
  const responses = entriesOf(keys.get("responses")).map(
    ({ key, value }) =>
      (value.kind === "scalar" &&
        keys.context.problems.catching(value.location, key, () => wordOf(value.text) && parsePath(value.text))) ||
      "",
  );
  top.context.problems.throwIfAny();
  const [first, last] = [model[0], model.at(-1)] as [ModelStep, ModelStep];
  const cwd = cwdOf(last);
  const templates = pairsOf(child(keys.get("ert"), "templates"));
  if (keys.has("ert"))
    ensemble.ert = {
      defines: pairsOf(child(keys.get("ert"), "defines")),
      templates: templates.map(([, source]) => source),
      runPath: cwd.replace("${member}", "<IENS>").replace("${iter}", "<ITER>"),
    };

  const updates = method.inflations.length;
  const calibration: Calibration = { folder: `calibration/${name}`, iterations: updates + 1, parts: {} };
  const { folder } = calibration;
  function command(step: string, ...parts: Calibration["parts"][string][]): string {
    const digests = parts.map((part) => {
      const digest = digestOf(part);
      calibration.parts[digest] = part;
      return digest;
    });
    return `sh "$DROVER_RUN_DIR/calibration/step" ${step} ${quote(folder)} ${digests.join(" ")}`;
  }

  const { members, parameters, ert } = ensemble;
  const isRange = members.every((member, at) => member === at);
  const each = { iter: `0..${updates}`, member: isRange ? `0..${members.length - 1}` : members.map(String) };
  const min_success = model.flatMap((step) => textsOf(child(step.keys, "min_success")))[0] ?? null;
  const judge = responses.length > 0 ? "misfit" : last.entry.key;
  const within = (path: string): string => `${folder.replaceAll("${", "$$${")}/${path}`;
  const own = (ending: string): string => within(`\${iter}/\${member}.${ending}`);
  const variables = parameters.flatMap(({ variable }) => variable ?? []);
  const inRows = variables.length > MOST_VALUES_IN_ROWS ? [] : variables;
  const load = inRows.length === 0 ? LOAD_VALUES : `${LOAD_VALUES}; cat ${VALUES_FILE} >>"$DROVER_EMIT"`;

  const steps = model.map((step, at): Entry => {
    const listed = (key: string, ...more: string[]): string[] => [...textsOf(child(step.keys, key)), ...more];
    const setupOf = (tree: Tree): string => [load, ...textsOf(child(tree, "setup"))].join("\n");
    // A member that has failed is skipped from then on, since it waits for its own last iteration.
    const after = model[at - 1]?.entry.key ?? (updates > 0 ? `sample & update[iter-1] & ${judge}[iter-1]` : "sample");
    const files =
      ert && step === first ? [["parameters.txt", "txt"], ...templates.map(([to], at) => [to, `template${at}`])] : [];
    const stage = [
      [VALUES_FILE, "values"],
      ...(step === first || cwdOf(step) !== cwdOf(first) ? [["parameters.json", "json"]] : []),
      ...files,
    ];
    const added = treeOf(
      {
        each,
        min_success,
        after: listed("after", after),
        setup: setupOf(step.keys),
        stage: Object.fromEntries(stage.map(([to, ending = ""]) => [to, own(ending)])),
        emits: [...new Set(listed("emits", ...inRows))],
        outputs: [...new Set(listed("outputs", ...(step === last ? responses : [])))],
      },
      step.entry.location,
    );
    const { location } = step.entry;
    const items = itemsOf(child(step.keys, "when")).map((item) =>
      child(item, "setup") ? merge(item, treeOf({ setup: setupOf(item) }, item.location)) : item,
    );
    // A change stops at an offset, so the later iterations carry the mark of what their values come from.
    if (updates > 0) {
      const later = method.inflations.map((_, iter) => `${iter + 1}`);
      items.push(treeOf({ if: { iter: later }, env: { CALIBRATION_DIGEST: digestOf([measured, method]) } }, location));
    }
    const overrides = mappingOf(
      items.length > 0 ? [{ key: "when", location, value: { kind: "list", location, items } }] : [],
      location,
    );
    return { ...step.entry, value: merge(merge(step.entry.value, added), overrides) };
  });

  // They are small, and read what has come back to this machine.
  const local = { ...Object.fromEntries(entriesOf(top.get("defaults")).map(({ key }) => [key, null])), site: "local" };
  const inputs = ert?.templates ?? [];
  const isObserved = measured.observations.length > 0;
  const paths = responses.map((path) => wordOf(path.startsWith("/") ? path : `${cwd}/${path}`));
  const before = treeOf(
    { sample: { ...local, run: command("sample", ensemble), inputs, outputs: within("0/normals.json") } },
    keys.location,
  );
  const tasks: Literal = {
    ...(responses.length > 0 && {
      misfit: {
        ...local,
        each,
        min_success,
        after: last.entry.key,
        run: `${command("misfit", measured)} ${paths.join(" ")}`,
        outputs: own("responses"),
        metrics: isObserved ? { misfit: metric("misfit") } : null,
      },
    }),
    summary: {
      ...local,
      each: { iter: each.iter },
      after: [judge, updates > 0 ? "sample & update[iter-1]" : "sample"],
      outputs: [within("${iter}/parameters.csv"), within(`\${iter}/${SUMMARY_FILE}`)],
      upstream: "true",
      run: command("summary", ensemble, measured),
      metrics: { members: metric("members"), ...(isObserved && { misfit: metric("misfit") }) },
    },
    ...(updates > 0 && {
      update: {
        ...local,
        each: { iter: `0..${updates - 1}` },
        after: "summary",
        run: command("update", ensemble, method),
        outputs: within("${iter+1}/normals.json"),
        inputs,
        metrics: { used: metric("used"), left_out: metric("left_out") },
      },
    }),
  };
  const all = [
    ...entriesOf(before),
    ...entriesOf(top.get("tasks")),
    ...steps,
    ...entriesOf(treeOf(tasks, keys.location)),
  ];
  const { location } = top;
  const tree = mappingOf(
    [...entriesOf(top.tree), { key: "tasks", location, value: mappingOf(all, location) }],
    location,
  );
  return { tree, calibration };
}

function cwdOf({ keys }: ModelStep): string {
  return textsOf(child(keys, "cwd")).join();
}
