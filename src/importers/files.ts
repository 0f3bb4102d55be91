import { basename, dirname, parse, resolve } from "node:path";

/** What a folder's Cylc workflow may be called. */
export const CYLC_FILES = ["flow.cylc", "suite.rc"];

export function isCylc(file: string): boolean {
  return file.endsWith(".cylc") || CYLC_FILES.includes(basename(file));
}

/** Cylc names a workflow after its folder. */
export function nameOfCylc(file: string): string {
  return (CYLC_FILES.includes(basename(file)) && basename(dirname(resolve(file)))) || parse(file).name;
}

export function isErt(file: string): boolean {
  return file.endsWith(".ert");
}

/** What `--set` gives an ERT configuration. */
export const ERT_SETTINGS = ["mode", "weights"];
