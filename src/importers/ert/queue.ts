// Where the realizations run, and within what limits.

import { parseCount } from "../../model/request.ts";
import { MEBIBYTE } from "../../model/units.ts";
import { suggest } from "../../workflow/schema/nearest.ts";
import type { Tree } from "../../workflow/source/tree.ts";
import { treeOf } from "../../workflow/source/tree.ts";
import type { Config } from "./config.ts";

const SCHEDULERS = new Map([
  ["LOCAL", "local"],
  ["SLURM", "slurm"],
  ["LSF", "lsf"],
  ["TORQUE", "pbs"],
]);
const SITE_KEYS = new Map([
  ["PARTITION", "queue"],
  ["LSF_QUEUE", "queue"],
  ["QUEUE", "queue"],
  ["PROJECT_CODE", "account"],
  ["ACTIVATE_SCRIPT", "setup"],
]);

function directiveOf(system: string, option: string, value: string): string | null {
  const hosts = value.split(/[\s,]+/).filter(Boolean);
  switch (`${system} ${option}`) {
    case "SLURM EXCLUDE_HOST":
      return `--exclude=${hosts}`;
    case "SLURM INCLUDE_HOST":
      return `--nodelist=${hosts}`;
    case "LSF EXCLUDE_HOST":
      return `-R "select[${hosts.map((host) => `hname!='${host}'`).join(" && ")}]"`;
    case "LSF LSF_RESOURCE":
      return `-R "${value}"`;
    case "TORQUE CLUSTER_LABEL":
      return `-l ${value}`;
    default:
      return null;
  }
}

/** A value of the workflow, which is blamed on its line. */
export type Keyed = Record<string, Tree | undefined>;

/** The site, if it is not this machine, and the keys of the model's task. `isElsewhere` if `--site` is given. */
export function queueOf(config: Config, isElsewhere: boolean): { site: Keyed | null; task: Keyed } {
  const chosen = config.last("QUEUE_SYSTEM");
  const system = chosen?.words[0]?.toUpperCase() ?? "LOCAL";
  if (chosen && !SCHEDULERS.has(system))
    config.refuse(chosen, `${system} is not known; ${suggest(system, SCHEDULERS.keys())}`);
  const site: Keyed = chosen ? { scheduler: treeOf(SCHEDULERS.get(system) ?? "local", chosen.location) } : {};
  const directives: Tree[] = [];
  const limits = new Map(
    ["MAX_RUNNING", "MAX_RUNTIME", "NUM_CPU", "REALIZATION_MEMORY", "MAX_SUBMIT", "STOP_LONG_RUNNING"].map(
      (keyword) => [keyword, config.last(keyword)],
    ),
  );
  for (const line of config.all("QUEUE_OPTION")) {
    const [named = "", written = "", ...words] = line.words;
    const [option, value, { location }] = [written.toUpperCase(), words.join(" "), line];
    if (![system, "GENERIC"].includes(named.toUpperCase())) continue;
    const [key, directive] = [SITE_KEYS.get(option), directiveOf(system, option, value)];
    if (limits.has(option)) limits.set(option, value ? { ...line, words } : undefined);
    else if (key) site[key] = value ? treeOf(value, location) : undefined;
    else if (directive === null) config.problems.notice(location, `QUEUE_OPTION ${option} is passed over`);
    else if (value) directives.push(treeOf(directive, location));
  }
  if (chosen && directives.length > 0) site.directives = { kind: "list", items: directives, location: chosen.location };

  /** To ERT, 0 is no limit. */
  function limit(keyword: string, spell: (text: string) => string | null = String): Tree | undefined {
    const line = limits.get(keyword);
    const text =
      line &&
      line.words.join("") !== "0" &&
      config.problems.catching(line.location, keyword, () => spell(line.words.join("")));
    return line && text ? treeOf(text, line.location) : undefined;
  }
  const task = {
    max_running: limit("MAX_RUNNING"),
    time: limit("MAX_RUNTIME", (text) => `${parseCount(text, 1)}s`),
    cores: limit("NUM_CPU"),
    // On ERT's local queue it has no effect.
    memory:
      system === "LOCAL" && !isElsewhere
        ? undefined
        : limit("REALIZATION_MEMORY", (text) =>
            /^\d+b?$/i.test(text)
              ? `${Math.ceil(Number.parseInt(text, 10) / MEBIBYTE)}M`
              : text.toUpperCase().replace(/B$/, ""),
          ),
    retries: limit("MAX_SUBMIT", (text) => (parseCount(text, 1) > 1 ? `${parseCount(text, 1) - 1}` : null)),
    stop_stragglers:
      config.last("MIN_REALIZATIONS") && limit("STOP_LONG_RUNNING", (text) => (/^true$/i.test(text) ? "1.25" : null)),
  };
  return { site: system === "LOCAL" ? null : site, task };
}
