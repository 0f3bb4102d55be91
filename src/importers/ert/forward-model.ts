// The steps of the forward model, as lines of bash.

import { existsSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { substitute } from "../../model/calibration.ts";
import { InputError } from "../../model/errors.ts";
import { quote } from "../../model/text.ts";
import { IDENTIFIER } from "../../workflow/schema/names.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import { Problems } from "../../workflow/source/problems.ts";
import type { Config } from "./config.ts";
import { type Line, linesOf, pathIn } from "./lines.ts";

const PARENT = 'mkdir -p -- "$(dirname -- "$to")"';
const LINK = { names: ["TARGET", "LINKNAME"], bash: `${PARENT}; ln -sfn -- "$from" "$to"; ls -dL -- "$to" >/dev/null` };
const COPY = `to=\${to:-.}; ${PARENT}; cp -- "$from" "$to"`;
/** ERT's own steps for files. Each gets its two arguments as `from` and `to`. */
const BUILT_IN = new Map([
  ["COPY_FILE", { names: ["FROM", "TO?"], bash: COPY }],
  ["CAREFUL_COPY_FILE", { names: ["FROM", "TO?"], bash: `[ -f "\${to:-\${from##*/}}" ] || { ${COPY}; }` }],
  ["COPY_DIRECTORY", { names: ["FROM", "TO"], bash: `${PARENT}; cp -RL -- "$from" "$to"` }],
  ["MOVE_FILE", { names: ["FROM", "TO"], bash: 'mv -f -- "$from" "$to"' }],
  [
    "MOVE_DIRECTORY",
    { names: ["FROM", "TO"], bash: 'ls -d -- "$from/" >/dev/null; rm -rf -- "$to"; mv -- "$from" "$to"' },
  ],
  ["MAKE_DIRECTORY", { names: ["DIRECTORY"], bash: 'mkdir -p -- "$from"' }],
  ["DELETE_FILE", { names: ["FILES"], bash: 'rm -f -- "$from"' }],
  ["DELETE_DIRECTORY", { names: ["DIRECTORY"], bash: '[ ! -e "$from" ] || [ -d "$from" ]; rm -rf -- "$from"' }],
  ["MAKE_SYMLINK", LINK],
  ["SYMLINK", LINK],
]);
const JOB_KEYWORDS =
  `EXECUTABLE ARGLIST STDIN STDOUT STDERR START_FILE TARGET_FILE ERROR_FILE ENV DEFAULT REQUIRED MAX_RUNNING_MINUTES
  NAME MIN_ARG MAX_ARG ARG_TYPE MAX_RUNNING`.split(/\s+/);

export class ForwardModel {
  /** The steps' own, once `run` has been read. */
  readonly programs = new Set<string>();
  private readonly jobs = new Map<string, Line[]>();

  /** `variables` are the parameters that a member has in its environment. */
  constructor(
    private readonly config: Config,
    private readonly variables: string[],
  ) {
    const { problems } = config;
    for (const { words, location } of config.all("INSTALL_JOB_DIRECTORY")) {
      const folder = pathIn(location, words[0] ?? "");
      if (!existsSync(folder)) problems.add(location, `there is no folder ${folder}; check the path`);
      for (const entry of existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []) {
        const lines = entry.isDirectory() ? [] : linesOf(join(folder, entry.name), null, new Problems());
        if (lines.some(({ keyword }) => keyword === "EXECUTABLE")) this.jobs.set(entry.name, lines);
      }
    }
    for (const { words, location } of config.all("INSTALL_JOB"))
      this.jobs.set(words[0] ?? "", linesOf(pathIn(location, words[1] ?? ""), location, problems));
  }

  get run(): string {
    const exports = this.config.all("SETENV").map((line) => this.exportOf(line, line.words));
    const steps = this.config
      .all("FORWARD_MODEL")
      .flatMap((line) => this.config.problems.catching(line.location, "FORWARD_MODEL", () => this.stepOf(line)) ?? []);
    const ofErt = 'export _ERT_REALIZATION_NUMBER="$member" _ERT_ITERATION_NUMBER="$iter" _ERT_RUNPATH="$PWD"';
    return `${[ofErt, ...exports, ...steps].join("\n")}\n`;
  }

  /** One word for bash. With `expands`, `$NAME` is the node's variable. */
  private word(text: string, expands = false): string {
    const known = new Map([
      ...this.variables.map((name) => [`<${name}>`, name] as const),
      ["<IENS>", "member"],
      ["<ITER>", "iter"],
      ["<RUNPATH>", "_ERT_RUNPATH"],
      ["\0", "DROVER_WORKFLOW_DIR"],
    ]);
    const marked = `${this.config.fill(text)}/`.replaceAll(`${this.config.dir}/`, "\0/").slice(0, -1);
    const pieces = marked.split(/(<[^<>\s]+>|\0|\$[A-Za-z_]\w*)/).filter(Boolean);
    const words = pieces.map((piece) => {
      const name = known.get(piece) ?? (expands && /^\$[A-Za-z_]\w*$/.test(piece) ? piece.slice(1) : undefined);
      return name === undefined ? quote(piece) : `"$${name}"`;
    });
    return words.join("") || "''";
  }

  private exportOf(line: Line, [name = "", ...value]: string[]): string {
    if (!IDENTIFIER.test(name)) this.config.refuse(line, `${name} cannot name a variable; use letters, digits and "_"`);
    return `export ${name}=${this.word(value.join(" "), true)}`;
  }

  private stepOf({ rest }: Line): string[] {
    const [, name = "", list = ""] = /^([^\s(]+)\s*(?:\((.*)\))?$/.exec(rest) ?? [];
    if (name === "") throw new InputError("write it as NAME, or as NAME(<A>=1, <B>=2), on one line");
    const given = new Map(
      (list.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? [])
        .filter((text) => text.trim())
        .map((text) => {
          const [, key, value = ""] = /^\s*<?([^<>=\s]+)>?\s*=(.*)$/.exec(text) ?? [];
          if (key === undefined) throw new InputError(`"${text.trim()}" is no argument; write it as <NAME>=value`);
          return [key, value.trim().replace(/"([^"]*)"|'([^']*)'/g, "$1$2")];
        }),
    );
    const [job, builtIn] = [this.jobs.get(name), BUILT_IN.get(name)];
    if (job) return this.linesOfJob(name, job, given);
    if (!builtIn)
      throw new InputError(
        `${name} is not installed, and drover has none of ERT's plugins; ${suggest(name, [...this.jobs.keys(), ...BUILT_IN.keys()], "describe it with INSTALL_JOB")}`,
      );
    const [from, to = "''"] = builtIn.names.map((key) => {
      const value = given.get(key.replace("?", ""));
      if (value === undefined && !key.endsWith("?")) throw new InputError(`${name} needs <${key}>; give it`);
      return this.word(value ?? "");
    });
    return [`(from=${from} to=${to}; ${builtIn.bash}) # ${name}`];
  }

  private linesOfJob(name: string, job: Line[], given: Map<string, string>): string[] {
    for (const line of job)
      if (!JOB_KEYWORDS.includes(line.keyword))
        this.config.refuse(line, `is no keyword of a step; ${suggest(line.keyword, JOB_KEYWORDS, "remove it")}`);
    const all = (keyword: string): Line[] => job.filter((line) => line.keyword === keyword);
    const keyOf = (text = ""): string => text.replace(/^<|>$/g, "");
    const defaults = new Map(all("DEFAULT").map(({ words }) => [keyOf(words[0]), words[1] ?? ""]));
    const missing = all("REQUIRED")
      .flatMap(({ words }) => words)
      .find((key) => !given.has(keyOf(key)));
    if (missing) throw new InputError(`${name} needs ${missing}; give it`);
    // An argument may be passed on under its own name, as in <IENS>=<IENS>.
    const fill = (text: string): string =>
      substitute(this.config.fill(substitute(text, (key) => given.get(key), 1)), (key) => defaults.get(key));
    const one = (keyword: string): string | undefined => {
      const text = all(keyword).at(-1)?.words[0];
      return text === undefined || text === "null" ? undefined : this.word(fill(text));
    };
    const [executable] = all("EXECUTABLE");
    if (executable === undefined) throw new InputError(`the file of ${name} has no EXECUTABLE; add one`);
    const written = fill(executable.words[0] ?? "");
    const beside = resolve(pathIn(executable.location, written));
    const mode = statSync(beside, { throwIfNoEntry: false })?.mode;
    if (mode !== undefined && !(mode & 0o111)) throw new InputError(`${written} cannot be executed; chmod +x it`);
    if (mode !== undefined) this.programs.add(this.config.near(beside));
    const [minutes, start, target, error] = ["MAX_RUNNING_MINUTES", "START_FILE", "TARGET_FILE", "ERROR_FILE"].map(one);
    const streams = Object.entries({ STDIN: "<", STDOUT: ">", STDERR: "2>" }).flatMap(([keyword, sign]) =>
      one(keyword) ? `${sign}${one(keyword)}` : [],
    );
    const command = [
      ...(minutes && minutes !== "0" ? [`timeout --foreground ${minutes}m`] : []),
      this.word(mode === undefined ? written : beside),
      ...all("ARGLIST").flatMap(({ words }) => words.map((word) => this.word(fill(word)))),
      ...streams,
    ].join(" ");
    const exports = all("ENV").map((line) => this.exportOf(line, line.words.map(fill)));
    const unless = (test: string, words: string, file: string): string =>
      `${test} ${file} || { echo ${quote(`${name} ${words}`)} ${file} >&2; exit 1; }`;
    return [
      ...(start ? [unless("test -e", "lacks its START_FILE", start)] : []),
      ...(error ? [`rm -f -- ${error}`] : []),
      exports.length > 0 ? `(${[...exports, command].join("; ")})` : command,
      ...(error ? [unless("test ! -e", "has written its ERROR_FILE", error)] : []),
      ...(target ? [unless("test -e", "has not written its TARGET_FILE", target)] : []),
    ];
  }
}
