// The main file, with what it includes and defines, and what becomes of each keyword.

import { basename, dirname, parse, relative, resolve } from "node:path";
import { substitute } from "../../model/calibration.ts";
import { InputError } from "../../model/errors.ts";
import type { Environment } from "../../model/world.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import type { Location, Problems } from "../../workflow/source/problems.ts";
import { type Line, linesOf, pathIn } from "./lines.ts";

const TAKEN =
  `NUM_REALIZATIONS MIN_REALIZATIONS RANDOM_SEED RUNPATH RUN_TEMPLATE DATA_FILE ECLBASE GEN_KW GEN_DATA OBS_CONFIG
  INSTALL_JOB INSTALL_JOB_DIRECTORY FORWARD_MODEL DESIGN_MATRIX SETENV QUEUE_SYSTEM QUEUE_OPTION MAX_RUNNING MAX_RUNTIME
  MAX_SUBMIT NUM_CPU REALIZATION_MEMORY STOP_LONG_RUNNING ENKF_ALPHA STD_CUTOFF ANALYSIS_SET_VAR`.split(/\s+/);
/** They change no result of a run that is taken. */
const PASSED_OVER =
  `JOBNAME ENSPATH UPDATE_LOG_PATH RUNPATH_FILE SUBMIT_SLEEP LOAD_WORKFLOW LOAD_WORKFLOW_JOB WORKFLOW_JOB_DIRECTORY
  CREATE_WORKFLOW_FROM_JOB GRID SUMMARY REFCASE HISTORY_SOURCE TIME_MAP ZONEMAP RFT SEISMIC APPROXIMATE_MISSING_RFT_VALUES`.split(
    /\s+/,
  );
const HOOKS = "runs ERT's own workflows; use `drover import` without it, and add a task before or after the ensemble";
const REFUSED = new Map([
  ["HOOK_WORKFLOW", HOOKS],
  ["HOOK_WORKFLOW_JOB", HOOKS],
  ["GEN_KW_EXPORT_NAME", "is not taken; remove it, and read parameters.json"],
]);
const DEEPEST_INCLUDE = 20;

export class Config {
  /** Those of the user, and those of ERT that do not depend on where the files are. */
  readonly defines = new Map<string, string>();
  readonly dir: string;
  /** Whether `<DATE>` is used. */
  hasDate = false;
  private readonly lines: Line[] = [];

  constructor(
    readonly file: string,
    private readonly env: Environment,
    private readonly now: number,
    private readonly updates: boolean,
    readonly problems: Problems,
  ) {
    this.dir = dirname(resolve(file));
    this.defines.set("CONFIG_FILE", basename(file)).set("CONFIG_FILE_BASE", parse(file).name);
    this.read(file, null, 0);
    this.defines.set("NUM_CPU", this.last("NUM_CPU")?.words[0] ?? "1");
    const base = this.last("ECLBASE")?.words[0]?.replace("%d", "<IENS>") ?? "ECLBASE<IENS>";
    for (const name of ["ECLBASE", "ECL_BASE"]) if (!this.defines.has(name)) this.defines.set(name, base);
  }

  all(keyword: string): Line[] {
    return this.lines.filter((line) => line.keyword === keyword);
  }

  last(keyword: string): Line | undefined {
    return this.all(keyword).at(-1);
  }

  refuse({ keyword, location }: Line, why: string): void {
    this.problems.add(location, `${keyword} ${why}`);
  }

  /** With what is defined so far. */
  fill(text: string): string {
    return substitute(text, (name) => {
      if (this.defines.has(name)) return this.defines.get(name);
      this.hasDate ||= name === "DATE";
      if (name === "DATE") return new Date(this.now).toISOString().slice(0, 10);
      return name === "CONFIG_PATH" || name === "CWD" ? this.dir : undefined;
    });
  }

  /** From the configuration's folder, if it lies in there, so that the folder can be moved or copied over SSH. */
  near(path: string): string {
    const inner = relative(this.dir, resolve(path));
    return inner.startsWith("../") ? resolve(path) : inner || ".";
  }

  private read(file: string, by: Location | null, depth: number): void {
    for (const written of linesOf(file, by, this.problems)) {
      const { keyword, location } = written;
      // Those of SETENV are expanded on the node.
      const withEnvironment = (text: string): string =>
        keyword === "SETENV" ? text : text.replace(/\$(\w+)/g, (all, name: string) => this.env[name] ?? all);
      const fill = (text: string): string => this.fill(withEnvironment(text));
      // The name of a step's argument is not replaced, whatever is defined.
      const rest = fill(written.rest.replace(/([(,]\s*)<([^<>\s]+)>(\s*=)/g, "$1$2$3"));
      const line = { ...written, rest, words: written.words.map(fill) };
      const [first = "", ...others] = line.words;
      if (line.words.length === 0 && keyword !== "SUMMARY")
        this.refuse(line, "has no value; give one, or remove the line");
      else if (keyword === "DEFINE" || keyword === "DATA_KW")
        this.defines.set((written.words[0] ?? "").replace(/^<|>$/g, ""), others.join(" "));
      else if (keyword !== "INCLUDE") this.take(line);
      else if (depth < DEEPEST_INCLUDE) this.read(pathIn(location, first), location, depth + 1);
      else throw new InputError(`${file}:${location.line}:1: INCLUDE goes round in a circle; remove one`);
    }
  }

  private take(line: Line): void {
    const { keyword, location, words } = line;
    const isGridded = keyword === "FIELD" || keyword === "SURFACE";
    const isOnlyRead = isGridded && !this.updates && words.some((word) => /^FORWARD_INIT:TRUE$/i.test(word));
    if (TAKEN.includes(keyword)) this.lines.push(line);
    else if (PASSED_OVER.includes(keyword) || isOnlyRead) this.problems.notice(location, `${keyword} is passed over`);
    else if (isGridded)
      this.refuse(
        line,
        `${words[0]} is not taken: drover has only parameters that are single numbers, as those of GEN_KW`,
      );
    else
      this.refuse(
        line,
        REFUSED.get(keyword) ??
          `is no keyword that drover knows; ${suggest(keyword, [...TAKEN, "DEFINE", "INCLUDE"], "remove it")}`,
      );
  }
}
