import { InputError } from "../model/errors.ts";
import type { FieldKey } from "../model/plan.ts";
import { standingOptions } from "../model/request.ts";
import { MINUTE } from "../model/units.ts";
import type { JobSpec } from "./scheduler.ts";

/** How one scheduler's options are told apart. */
export interface OptionRules {
  /** The name of the option that a directive sets, the same for its long and short spellings. */
  nameOf(directive: string): string;
  /** Options that exclude each other: a user's one replaces every generated one of its group. */
  rivals: string[][];
  /** Options that drover cannot work without, or with, each with what to do instead. */
  reserved: Record<string, string>;
}

/** The generated directives, less those that the user's replace or drop (`!--mem`), and then the user's. */
export function mergeDirectives(generated: string[], own: string[], rules: OptionRules): string[] {
  let merged = generated.map((text) => ({ text, name: rules.nameOf(text), generated: true }));
  for (const written of own) {
    const drops = written.startsWith("!");
    const text = (drops ? written.slice(1) : written).trim();
    const name = rules.nameOf(text);
    checkAllowed(written, name, rules);
    const rivals = rivalsOf(name, rules);
    merged = merged.filter((each) => each.name !== name && !(each.generated && rivals.includes(each.name)));
    if (!drops) merged.push({ text, name, generated: false });
  }
  return merged.map(({ text }) => text);
}

function checkAllowed(directive: string, name: string, { reserved }: OptionRules): void {
  if (Object.hasOwn(reserved, name)) {
    throw new InputError(`the directive "${directive}" cannot be used: ${reserved[name]}`);
  }
}

function rivalsOf(name: string, { rivals }: OptionRules): string[] {
  return rivals.find((group) => group.includes(name)) ?? [name];
}

/**
 * All of a job's options. A script's own, `written`, replace the generated ones and the site's, and yield to the task's
 * directives. They never replace each other: whether a repeated option adds up is for the scheduler to say.
 */
export function optionsOfJob(
  { directives, header }: JobSpec,
  generated: (string | false)[],
  rules: OptionRules,
  split: (directives: string[]) => string[],
  written = header ? standingOptions(header) : [],
): string[] {
  const merged = mergeDirectives(
    generated.filter((option) => option !== false),
    split(directives),
    rules,
  );
  if (header === undefined) return merged;
  for (const option of written) checkAllowed(option, rules.nameOf(option), rules);
  const named = new Set(written.flatMap((option) => rivalsOf(rules.nameOf(option), rules)));
  const gaps = merged.filter((option) => !named.has(rules.nameOf(option)));
  return mergeDirectives([...gaps, ...written], split(header.over), rules);
}

/** The options with the one that names the job's `host`, in place of any that chooses nodes in the same way. */
export function withHost(
  { host }: JobSpec,
  options: string[],
  rules: OptionRules,
  spell: (host: string) => string,
): string[] {
  return host === undefined ? options : mergeDirectives(options, [spell(host)], rules);
}

/** Puts each list of a script together again whose items all stand. `spell` gives an item as `options` has it. */
export function rejoined({ header }: JobSpec, options: string[], spell = (text: string): string[] => [text]): string[] {
  const lists = new Map<string, string[]>();
  for (const { text, whole = text } of header?.options ?? [])
    lists.set(whole, [...(lists.get(whole) ?? []), ...spell(text)]);
  let joined = options;
  for (const [whole, items] of lists) {
    const at = joined.findIndex((_, from) => items.every((item, offset) => joined[from + offset] === item));
    if (at >= 0) joined = joined.toSpliced(at, items.length, whole);
  }
  return joined;
}

/** Whether drover writes the options for one of these keys. It always does, unless the job is a user's script. */
export function writes({ header }: JobSpec, ...keys: FieldKey[]): boolean {
  return header === undefined || keys.some((key) => header.given.includes(key));
}

/** The options of a script that this key has replaced. */
export function replacedBy({ header }: JobSpec, key: FieldKey): string[] {
  return header?.given.includes(key)
    ? header.options.flatMap(({ text, keys }) => (keys.includes(key) ? text : []))
    : [];
}

/** How many members of the job's array may run at once; null if all may. */
export function arrayLimit({ site: { maxArrayRunning }, count }: JobSpec): number | null {
  return maxArrayRunning !== undefined && count > maxArrayRunning ? maxArrayRunning : null;
}

/** The same, as it follows the indices. */
export function arraySuffix(spec: JobSpec): string {
  return arrayLimit(spec) === null ? "" : `%${arrayLimit(spec)}`;
}

/** `-q long -J x` sets two options. Throws for what would spill over into the next line of a job script. */
export function splitOptions(directive: string, program: string, example: string, option = /^-[A-Za-z]/): string[] {
  const [drop, text] = splitDrop(directive);
  if (!option.test(text)) {
    throw new InputError(`the directive "${directive}" is no ${program} option; write it like ${example}`);
  }
  if (/["']|\\\s*$/.test(text.replace(/"[^"]*"|'[^']*'/g, "."))) {
    throw new InputError(`the directive "${directive}" is unfinished; close its quote, or remove its last backslash`);
  }
  const options: string[] = [];
  for (const word of text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []) {
    if (option.test(word)) options.push(`${drop}${word}`);
    else options.push(word.startsWith("!") && option.test(word.slice(1)) ? word : `${options.pop()} ${word}`);
  }
  return options;
}

/** A leading `!`, which drops an option, and the rest. */
export function splitDrop(directive: string): [drop: string, text: string] {
  const [, drop = "", text = ""] = /^\s*(!?)\s*(.*)$/s.exec(directive) ?? [];
  return [drop, text];
}

/**
 * Rounded up to whole minutes: Slurm counts no finer and takes 0 for no limit, and Grid Engine kills with no warning.
 * The wrapper enforces the exact time.
 */
export function wallTime(ms: number): string {
  const minutes = Math.max(1, Math.ceil(ms / MINUTE));
  return `${String(Math.floor(minutes / 60)).padStart(2, "0")}:${String(minutes % 60).padStart(2, "0")}:00`;
}
