import { InputError } from "./errors.ts";
import type { FieldKey, Fields, Header, Pairs, Site } from "./plan.ts";
import { fill, type Lookup, namesIn } from "./template.ts";
import { parseDuration, parseSize } from "./units.ts";

export interface Resources {
  ranks: number;
  /** These four are for each rank. */
  cores: number;
  threads: number;
  gpus: number;
  memoryBytes: number | null;
  gpuModel?: string;
  nodes: number | null;
  ranksPerNode: number | null;
  exclusive: boolean;
  timeMs: number | null;
}

/** What one instance asks of its site. The site's own queue, account and directives are not merged in. */
export interface Request {
  site: string;
  queue: string | null;
  account: string | null;
  /** The one node that it must run on. */
  host?: string;
  directives: string[];
  resources: Resources;
  header?: Header;
}

/** Whether a site takes a script's lines as they are: each task is one job of the scheduler that they are for. */
export function takesAsWritten({ scheduler, pilots }: Site, script: Pick<Header, "scheduler">): boolean {
  return scheduler === script.scheduler && pilots.length === 0;
}

/** Null unless the request goes to this site as a script wrote it. */
export function headerOn(site: Site, { header }: Request): Header | null {
  return header && takesAsWritten(site, header) ? header : null;
}

/** The options of a script that no key of the workflow replaces. */
export function standingOptions({ options, given }: Header): string[] {
  return options.flatMap(({ text, keys }) => (keys.some((key) => given.includes(key)) ? [] : [text]));
}

/** All the options that a job gets beside those that drover writes. Of two that name the same, the later counts. */
export function directivesOn(site: Site, request: Request): string[] {
  const header = headerOn(site, request);
  const [written, others] = [header ? standingOptions(header) : [], request.directives];
  return [site.directives, header?.given.includes("directives") ? [written, others] : [others, written]].flat(2);
}

/** The parameters and vars that a request depends on. */
export function namesInFields({ header: _, ...templates }: Fields): string[] {
  return Object.values(templates).flat().flatMap(namesIn);
}

/** A bad value, with the key that holds it. */
class FieldError extends InputError {
  constructor(
    readonly key: FieldKey,
    message: string,
  ) {
    super(message);
  }
}

/** Parameters hide vars of the same name. */
export function lookupIn(params: Pairs, vars: Pairs): Lookup {
  return (name) => (params.find(([key]) => key === name) ?? vars.find(([key]) => key === name))?.[1];
}

export function parseCount(text: string, least: number): number {
  if (/^\d{1,9}$/.test(text.trim()) && Number(text) >= least) return Number(text);
  throw new InputError(`"${text}" is not a valid count; write a whole number of ${least} or more`);
}

/** From `2` or `a100:2`. */
export function parseGpus(text: string): { gpus: number; gpuModel?: string } {
  const [, gpuModel, count] = /^\s*(?:(\w[\w.+-]*):)?(\d{1,9})\s*$/.exec(text) ?? [];
  if (count === undefined || /^gpu$/i.test(gpuModel ?? "")) {
    throw new InputError(`"${text}" is not a valid count; write a whole number, or a model and a number as in a100:2`);
  }
  const gpus = Number(count);
  return gpuModel === undefined || gpus === 0 ? { gpus } : { gpus, gpuModel };
}

export function parseFlag(text: string): boolean {
  if (/^(true|yes)$/i.test(text)) return true;
  if (/^(false|no)$/i.test(text)) return false;
  throw new InputError(`"${text}" is not a flag; write true or false`);
}

function positive(value: number, text: string): number {
  if (value > 0) return value;
  throw new InputError(`"${text}" allows nothing; leave the key out for no limit`);
}

export function oneLine(text: string): string {
  if (text.trim() === "") throw new InputError("it is empty; give it a value, or leave it out");
  if (!/\p{Cc}/u.test(text)) return text;
  throw new InputError(`${JSON.stringify(text)} holds a line break or a control character; write it on one line`);
}

/** It goes into schedulers' own expressions, in which any other character means something. */
function parseHost(text: string): string {
  if (/^\w[\w.-]*$/.test(text)) return text;
  throw new InputError(`"${text}" is not the name of one node; for several, make it a parameter`);
}

export function resolveRequest(fields: Fields, lookup: Lookup): Request {
  function readText<T>(key: FieldKey, text: string, parse: (text: string) => T): T {
    try {
      return parse(fill(text, lookup));
    } catch (error) {
      throw error instanceof InputError ? new FieldError(key, error.message) : error;
    }
  }
  function read<T>(key: Exclude<FieldKey, "directives">, parse: (text: string) => T): T | null {
    const text = fields[key];
    return text === undefined ? null : readText(key, text, parse);
  }
  const count = (text: string): number => parseCount(text, 1);
  const host = read("host", parseHost);
  const nodes = read("nodes", count) ?? (host === null ? null : 1);
  if (host !== null && nodes !== 1)
    throw new FieldError("host", `it names one node, and nodes is ${nodes}; leave out one of the two`);
  const ranksPerNode = read("ranks_per_node", count);
  const cores = read("cores", count) ?? 1;
  return {
    site: readText("site", fields.site, oneLine),
    queue: read("queue", oneLine),
    account: read("account", oneLine),
    ...(host !== null && { host }),
    directives: fields.directives.map((text) => readText("directives", text, oneLine)),
    resources: {
      ranks: read("ranks", count) ?? (nodes ?? 1) * (ranksPerNode ?? 1),
      cores,
      threads: read("threads", count) ?? cores,
      ...(read("gpus", parseGpus) ?? { gpus: 0 }),
      memoryBytes: read("memory", (text) => positive(parseSize(text), text)),
      nodes,
      ranksPerNode,
      exclusive: read("exclusive", parseFlag) ?? false,
      timeMs: read("time", (text) => positive(parseDuration(text), text)),
    },
    ...(fields.header && { header: fields.header }),
  };
}
