import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll } from "vitest";
import { quote } from "../../src/model/text.ts";

const COMMANDS = {
  lsf: ["bsub", "bjobs", "bhist", "bkill", "brequeue", "bresume", "bparams", "bqueues", "bhosts", "overrun"],
  pbs: ["qsub", "qselect", "qstat", "qdel", "qrerun", "qrls", "pbsnodes", "overrun"],
};

/**
 * A stand-in scheduler that lasts as long as the test file, or the `describe`, that calls this. Any user can use it,
 * with nothing but bash and its `bin` on PATH. `state` is its folder, where the files that change its ways go.
 */
export function installStandIn(scheduler: keyof typeof COMMANDS, flavour: string) {
  const state = mkdtempSync(`${tmpdir()}/drover-${flavour}-`);
  const bin = `${state}/bin`;
  for (const dir of [state, bin, `${state}/jobs`, `${state}/numbers`]) {
    mkdirSync(dir, { recursive: true });
    chmodSync(dir, dir === bin ? 0o755 : 0o777);
  }
  const sources = ["batch.sh", `${scheduler}/commands.sh`].map((path) => readFileSync(new URL(path, import.meta.url)));
  const dispatch = 'case ${0##*/} in stand-in) "$@" ;; *) "${0##*/}" "$@" ;; esac';
  const text = ["#!/bin/bash", `state=${quote(state)} flavour=${flavour}`, ...sources, dispatch, ""].join("\n");
  writeFileSync(`${bin}/stand-in`, text);
  chmodSync(`${bin}/stand-in`, 0o755);
  for (const command of COMMANDS[scheduler]) symlinkSync("stand-in", `${bin}/${command}`);
  afterAll(() => rmSync(state, { recursive: true, force: true, maxRetries: 10 }));
  return { state, bin };
}
