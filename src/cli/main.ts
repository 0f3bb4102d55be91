import { CommanderError } from "commander";
import { endCommands } from "../hosts/local-host.ts";
import { codeOf, InputError } from "../model/errors.ts";
import { EXIT } from "./exit-codes.ts";
import { buildProgram } from "./program.ts";
import { followLauncher, needsRelaunch, relaunch } from "./relaunch.ts";
import { honourNohup } from "./signals.ts";
import { explain } from "./system-errors.ts";
import { warn } from "./terminal.ts";

/** The exit code, once there is one. */
let decided: number | null = null;

function bug(...details: string[]): number {
  warn(`drover: this is a bug in drover ${DROVER_VERSION}. The run is safe, and its jobs go on.`);
  for (const detail of details) warn(detail);
  return EXIT.bug;
}

function traceOf(error: unknown): string {
  return error instanceof Error ? (error.stack ?? error.message) : String(error);
}

function exitCodeFor(error: unknown, place?: string): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  if (error instanceof InputError) {
    warn(/^[^\n]+:\d+:\d+: /.test(error.message) ? error.message : `drover: ${error.message}`);
    return EXIT.badInput;
  }
  const sentence = explain(error, place);
  if (sentence === null) return bug(traceOf(error));
  warn(`drover: ${sentence}`);
  return EXIT.badInput;
}

function leave(code: number): void {
  endCommands();
  // A command may still finish while the news of a fault is being written.
  decided ||= code;
  // Node tells of a write that has failed only after its callback.
  process.stdout.write("", () => process.stderr.write("", () => setImmediate(() => process.exit())));
}

/** An error that nothing was waiting for, whatever its kind. */
function leaveForStray(error: unknown): void {
  const sentence = explain(error);
  if (sentence !== null) warn(`drover: ${sentence}`);
  leave(bug(traceOf(error)));
}

// A reader that has gone ends a report. It does not end work that is under way.
const reportsOnly = ![
  "run",
  "add",
  "close",
  "client",
  "continue",
  "cancel",
  "retry",
  "rerun",
  "stop",
  "hold",
  "release",
  "trigger",
  "mark",
  "reload",
  "doctor",
  "clean",
].includes(process.argv[2] ?? "");
process.stdout.on("error", (error) => {
  if (!reportsOnly) return;
  decided ||= codeOf(error) === "EPIPE" ? EXIT.done : exitCodeFor(error, "the output");
  process.exit();
});
process.stderr.on("error", () => {});
process.on("uncaughtException", leaveForStray).on("unhandledRejection", leaveForStray);
// Node would exit 0 once it has nothing left to wait for, though the command has not ended.
process.on("beforeExit", () => leave(decided ?? bug("The command was waiting for something that could never happen.")));
process.on("exit", () => {
  process.exitCode =
    decided ??
    bug("The command was ended early. If the workflow is a module, it must throw, and not call process.exit.");
});
honourNohup();
followLauncher();

const command = needsRelaunch(process.argv.slice(2)) ? relaunch().then(leave) : buildProgram(leave).parseAsync();
command.catch((error: unknown) => leave(exitCodeFor(error)));
