import { basename } from "node:path";
import { loadCylc } from "../../importers/cylc/load.ts";
import { loadErt } from "../../importers/ert/load.ts";
import { isCylc, isErt } from "../../importers/files.ts";
import { yamlOf } from "../../importers/yaml.ts";
import { InputError } from "../../model/errors.ts";
import type { Environment } from "../../model/world.ts";
import type { PlanOptions } from "../../runs/choose-plan.ts";
import { EXIT } from "../exit-codes.ts";
import { fileIn } from "../find-workflow.ts";
import { pour, warn } from "../terminal.ts";

export async function importWorkflow(named: string, { set = [], site }: PlanOptions): Promise<number> {
  const file = fileIn(named);
  if (!isCylc(file) && !isErt(file))
    throw new InputError(`${file} is no other tool's workflow; name a flow.cylc, a suite.rc or a .ert file`);
  const options = { set, site: site ?? null, cores: null, env: process.env as Environment, isOnlyShown: true };
  const { plan, tree, notes } = await (isErt(file) ? loadErt : loadCylc)(file, options);
  for (const note of [...notes, ...(plan.notices ?? [])]) warn(`note: ${note}`);
  const comments = [
    `Imported from ${basename(file)}. Keep it in that file's folder.`,
    ...notes.map((note) => `Note: ${note}.`),
  ];
  await pour(yamlOf(tree, comments));
  return EXIT.done;
}
