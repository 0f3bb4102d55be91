import { readFileSync } from "node:fs";
import type { SiteHost } from "../hosts/site-host.ts";
import type { Calibration } from "../model/calibration.ts";
import { quote } from "../model/text.ts";

/** Puts what a calibration's tasks start into the run's folder, so that their text names no install. */
export async function installCalibration({ parts }: Calibration, { host, layout }: SiteHost): Promise<void> {
  const { files } = host;
  const folder = `${layout.dir}/calibration`;
  // The bundles lie side by side in dist/.
  const bundle = new URL(import.meta.url.endsWith(".ts") ? "../../dist/calibrate.js" : "calibrate.js", import.meta.url);
  await files.makeDir(folder);
  await files.write(`${folder}/step.mjs`, readFileSync(bundle, "utf8"), 0);
  await files.write(`${folder}/step`, `exec ${quote(process.execPath)} "\${0}.mjs" "$@"\n`, 0);
  for (const [digest, part] of Object.entries(parts))
    await files.write(`${folder}/${digest}.json`, JSON.stringify(part), 0);
}
