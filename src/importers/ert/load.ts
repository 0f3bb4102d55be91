import { existsSync } from "node:fs";
import { dirname, isAbsolute, parse, relative, resolve } from "node:path";
import { bare } from "../../model/calibration.ts";
import type { Pairs, Plan } from "../../model/plan.ts";
import { variablesOfErt } from "../../workflow/calibrate/read.ts";
import type { LoadOptions } from "../../workflow/load.ts";
import { planOfTree } from "../../workflow/load.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import { oneOf } from "../../workflow/schema/section.ts";
import type { Location } from "../../workflow/source/problems.ts";
import { Problems } from "../../workflow/source/problems.ts";
import type { Literal, Tree } from "../../workflow/source/tree.ts";
import { mappingOf, treeOf } from "../../workflow/source/tree.ts";
import { ERT_SETTINGS } from "../files.ts";
import { Config } from "./config.ts";
import { ForwardModel } from "./forward-model.ts";
import { type Line, pathIn } from "./lines.ts";
import { observationsOf, responsesOf } from "./observations.ts";
import { designOf, priorsOf } from "./parameters.ts";
import { type Keyed, queueOf } from "./queue.ts";

const MODES = ["ensemble_experiment", "ensemble_smoother", "es_mda"] as const;
const DEFAULT_RUNPATH = "simulations/realization-<IENS>/iter-<ITER>";

function mapOf(keyed: Keyed, location: Location): Tree {
  return mappingOf(
    Object.entries(keyed).flatMap(([key, value]) => (value ? { key, value, location: value.location } : [])),
    location,
  );
}

/** A path in which ERT's names for the member and the iteration are drover's. */
function pathOf(text: string): string {
  return text.replaceAll("${", "$$${").replaceAll("<IENS>", "$${member}").replaceAll("<ITER>", "$${iter}");
}

function readMode({ set }: LoadOptions, problems: Problems): (typeof MODES)[number] {
  for (const [name] of set)
    if (!ERT_SETTINGS.includes(name))
      problems.add(null, `--set: an ERT configuration has no "${name}"; ${suggest(name, ERT_SETTINGS)}`);
  return problems.catching(null, "--set mode", () => oneOf(MODES)(new Map(set).get("mode") ?? MODES[0])) ?? MODES[0];
}

function methodOf(config: Config): Keyed {
  const method: Keyed = {};
  let threshold: Tree | undefined;
  for (const line of config.all("ANALYSIS_SET_VAR")) {
    const [module = "", name = "", value = "", ...more] = line.words.map((word) => word.toUpperCase());
    const tree = (text: string): Tree => treeOf(text, line.location);
    if (module === "IES_ENKF") continue;
    if (name === "ENKF_TRUNCATION") method.truncation = tree(value);
    else if (name === "INVERSION") method.truncation ??= /^(SUBSPACE|[123])/.test(value) ? tree("0.98") : undefined;
    else if (name === "WEIGHTS") method.weights = tree([value, ...more].join(" "));
    else if (name === "LOCALIZATION") method.localisation = value === "TRUE" ? tree("true") : undefined;
    else if (name === "LOCALIZATION_CORRELATION_THRESHOLD") threshold = tree(value);
    else if (module === "PARAMETERS" && name === "GEN_KW" && /^(ADAPTIVE|GLOBAL)$/.test(value))
      method.localisation = value === "ADAPTIVE" ? tree("true") : undefined;
    else config.refuse(line, `${module} ${name} is not taken; remove it`);
  }
  return { ...method, localisation: method.localisation && (threshold ?? method.localisation) };
}

function runPathOf(config: Config): string {
  const line = config.last("RUNPATH");
  const written = (line?.words[0] ?? DEFAULT_RUNPATH).replace("%d", "<IENS>").replace("%d", "<ITER>");
  if (line && !written.includes("<IENS>")) config.refuse(line, "needs <IENS>, so that each realization has a folder");
  if (line && !written.includes("<ITER>"))
    config.problems.notice(line.location, "RUNPATH has no <ITER>, so /iter-<ITER> is added");
  const path = written.includes("<ITER>") ? written : `${written}/iter-<ITER>`;
  return pathOf(config.near(resolve(config.dir, path)));
}

function templatesOf(config: Config): Pairs {
  const source = ({ location, words }: Line): string => config.near(pathIn(location, words[0] ?? ""));
  const templates = config.all("RUN_TEMPLATE").flatMap((line): Pairs => {
    if (line.words.length !== 2)
      config.refuse(line, "needs a file and its target; put quotes around a name with spaces");
    return [[line.words[1] ?? "", source(line)]];
  });
  const deck = config.last("DATA_FILE");
  return deck && config.last("ECLBASE") ? [...templates, ["<ECLBASE>.DATA", source(deck)]] : templates;
}

async function treeOfConfig(config: Config, mode: (typeof MODES)[number], options: LoadOptions): Promise<Tree> {
  const { problems, file } = config;
  const top: Location = { file, line: 1, column: 1 };
  const at = (keyword: string, literal: Literal | undefined): Tree | undefined =>
    literal === undefined ? undefined : treeOf(literal, config.last(keyword)?.location ?? top);
  const plain = (keyword: string): Tree | undefined => at(keyword, config.last(keyword)?.words[0]);
  const filled = (pairs: Iterable<[string, Literal]>): Literal | undefined =>
    [...pairs].length > 0 ? Object.fromEntries(pairs) : undefined;
  const updates = mode !== "ensemble_experiment";

  const { parameters, fixed, templates: ofPriors } = priorsOf(config);
  const count = config.last("NUM_REALIZATIONS");
  if (!count && !config.last("DESIGN_MATRIX")) problems.add(top, "NUM_REALIZATIONS is missing; add it");
  const design = await designOf(config, [...parameters.keys()].map(bare), Number(count?.words[0]));
  const columns = Object.keys(design?.[0] ?? {}).filter((name) => name !== "member");
  for (const key of parameters.keys()) if (columns.includes(bare(key))) parameters.delete(key);
  const responses = responsesOf(config);
  const observations = observationsOf(config, [...responses.keys()], updates);
  if (updates && observations.length === 0 && problems.reports === 0)
    problems.add(top, `${mode} needs observations; name their file with OBS_CONFIG`);
  const templates = [...ofPriors, ...templatesOf(config)];
  for (const [, source] of templates)
    if (!existsSync(resolve(config.dir, source))) problems.add(top, `there is no template ${source}; check the path`);

  const { site, task } = queueOf(config, options.site !== null);
  const least = config.last("MIN_REALIZATIONS")?.words[0];
  const size = design?.length ?? Number(count?.words[0]);
  const variables = variablesOfErt([...parameters.keys(), ...columns], new Map()).filter((name) => name !== null);
  const [cwd, model] = [runPathOf(config), new ForwardModel(config, variables)];
  const run = model.run;
  // As inputs, the steps' programs are copied over SSH, and an edit of one is seen.
  const inputs = isAbsolute(cwd)
    ? []
    : [...model.programs].filter((path) => !isAbsolute(path)).map((path) => relative(cwd, path));
  const simulate = {
    cwd: at("RUNPATH", cwd),
    run: at("FORWARD_MODEL", run),
    inputs: at("FORWARD_MODEL", inputs.length > 0 ? inputs : undefined),
    ...task,
    min_success: at(
      "MIN_REALIZATIONS",
      /^0%?$/.test(least ?? "") ? undefined : Number(least) > size ? `${size}` : least,
    ),
  };
  const { weights, ...method } = updates ? methodOf(config) : {};
  const given = new Map(options.set).get("weights");
  const ofMda = given === undefined ? (weights ?? treeOf(["4", "2", "1"], top)) : treeOf(given, top);
  const kept = fixed.filter((key) => parameters.has(key));
  const ert = {
    defines: templates.length > 0 ? treeOf(Object.fromEntries(config.defines), top) : undefined,
    templates: at("RUN_TEMPLATE", filled(templates.map(([to, from]) => [pathOf(config.fill(to)), from]))),
  };
  const calibrate = {
    task: treeOf("simulate", top),
    members: design ? undefined : plain("NUM_REALIZATIONS"),
    seed: plain("RANDOM_SEED"),
    parameters: at("GEN_KW", filled(parameters)),
    design: at("DESIGN_MATRIX", design ?? undefined),
    responses: at("GEN_DATA", filled([...responses].map(([name, path]) => [name, pathOf(path)]))),
    observations: at("OBS_CONFIG", observations.length > 0 ? observations : undefined),
    ...(updates && {
      weights: mode === "es_mda" ? ofMda : treeOf(["1"], top),
      fixed: at("GEN_KW", kept.length > 0 ? kept : undefined),
      outliers: plain("ENKF_ALPHA"),
      least_spread: plain("STD_CUTOFF"),
      ...method,
    }),
    ert: mapOf(ert, top),
  };
  return mapOf(
    {
      name: treeOf(parse(file).name, top),
      sites: site ? mapOf({ ert: mapOf(site, top) }, top) : undefined,
      defaults: site ? treeOf({ site: "ert" }, top) : undefined,
      tasks: mapOf({ simulate: mapOf(simulate, top) }, top),
      calibrate: mapOf(calibrate, top),
    },
    top,
  );
}

/** Reads and checks an ERT configuration. `notes` are for whoever keeps the `tree` in its place. */
export async function loadErt(
  file: string,
  options: LoadOptions,
): Promise<{ plan: Plan; tree: Tree; notes: string[] }> {
  const problems = new Problems();
  const [mode, now] = [readMode(options, problems), options.now ?? Date.now()];
  const config = new Config(file, options.env, now, mode !== "ensemble_experiment", problems);
  problems.throwIfAny();
  const tree = await treeOfConfig(config, mode, options);
  problems.throwIfAny();
  const at = { file, dir: dirname(file) };
  const plan = await planOfTree(tree, at, { ...options, set: [], now: config.hasDate ? now : undefined }, problems);
  return { plan, tree, notes: config.hasDate ? ["<DATE> is now fixed"] : [] };
}
