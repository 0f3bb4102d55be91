// The library. Its users see the declarations in library/*.d.ts, to which the compiler holds these.
import type * as Api from "./library/api.d.ts";
import { attachRun, startRun } from "./library/start.ts";

export { InputError } from "./model/errors.ts";
export { RunHeld } from "./runs/prepare-run.ts";

export const defineWorkflow: typeof Api.defineWorkflow = (workflow) => workflow;
export const start: typeof Api.start = (workflow, options) => startRun(workflow, options);
export const attach: typeof Api.attach = attachRun;
