import type { Findings, Intervention } from "./events.ts";

/** The lists that each kind of intervention must have. */
const LISTS: Record<Intervention["type"], string[]> = {
  cancel: ["targets"],
  retry: ["targets"],
  hold: ["targets"],
  release: ["targets"],
  trigger: ["targets"],
  mark: ["targets"],
  rerun: ["targets"],
  accept: ["targets"],
  reload: ["revision.plan.tasks", "revision.plan.sites"],
  add: ["tasks", "sites"],
  close: [],
  stop: [],
};

const FINDINGS: (keyof Findings)[] = ["lists", "inputs", "overtaken", "fingerprints", "programs", "verdicts", "remake"];
const NEED_TARGETS = ["trigger", "mark", "rerun", "accept"];

function valueAt(value: unknown, path: string): unknown {
  return path.split(".").reduce((inner, key) => (Object(inner) as Record<string, unknown>)[key], value);
}

/** Why a message cannot be carried out; null if it can. It may come from another version, or from another program. */
export function faultOfIntervention(message: unknown): string | null {
  const type = String(valueAt(message, "type"));
  if (!Object.hasOwn(LISTS, type))
    return "the controller knows no such command; stop it, and continue with the drover that sent this";
  const lists = [
    ...LISTS[type as Intervention["type"]],
    ...(valueAt(message, "revision.findings") === undefined ? [] : FINDINGS.map((key) => `revision.findings.${key}`)),
    ...(valueAt(message, "remake") === undefined ? [] : ["remake"]),
  ];
  const missing = lists.find((path) => !Array.isArray(valueAt(message, path)));
  if (missing) return `the message has no list of ${missing}`;
  const targets = valueAt(message, "targets") ?? [];
  if (!Array.isArray(targets) || targets.some((target) => typeof target !== "string"))
    return "its targets are not a list of names";
  if (NEED_TARGETS.includes(type) && targets.length === 0) return "it names no task";
  if (type === "rerun" && !["follow", "onward", "only"].includes(String(valueAt(message, "reach"))))
    return "it does not say how far it reaches";
  const as = valueAt(message, "as");
  if (type === "mark" && as === "failed" && valueAt(message, "inTurn")) return "only a success can be marked in turn";
  return type === "mark" && as !== "succeeded" && as !== "failed" ? "it says neither succeeded nor failed" : null;
}
