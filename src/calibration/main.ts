// The program of a calibration's tasks. A copy lies in the run's folder, beside the parts that its arguments name.

import { codeOf, InputError, messageOf } from "../model/errors.ts";
import { readJson } from "./member-files.ts";
import { assimilate, misfit, sample, summarise } from "./steps.ts";

const [step, folder = "", first = "", second = "", ...files] = process.argv.slice(2);
const { iter, member, DROVER_UPSTREAM = "" } = process.env;
const part = <Part>(digest: string): Part => readJson(`${import.meta.dirname}/${digest}.json`);

try {
  if (step === "sample") sample(folder, part(first));
  else if (step === "misfit") misfit(folder, Number(iter), Number(member), part(first), [second, ...files]);
  else if (step === "summary") summarise(folder, Number(iter), part(first), part(second), readJson(DROVER_UPSTREAM));
  else assimilate(folder, Number(iter), part(first), part(second));
} catch (error) {
  if (!(error instanceof InputError) && codeOf(error) === null) throw error;
  console.error(messageOf(error));
  process.exitCode = 1;
}
