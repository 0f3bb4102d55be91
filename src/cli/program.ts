import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../model/errors.ts";
import type { Pairs } from "../model/plan.ts";
import { parseCount } from "../model/request.ts";
import { parseDuration } from "../model/units.ts";
import { markingOf } from "../runs/steering.ts";

function parsed<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw error instanceof InputError ? new InvalidArgumentError(error.message) : error;
    }
  };
}

const count = parsed((text) => parseCount(text, 1));

function addPair(text: string, earlier: Pairs = []): Pairs {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as name=value.");
  return [
    ...earlier.filter(([name]) => name !== text.slice(0, equals)),
    [text.slice(0, equals), text.slice(equals + 1)],
  ];
}

function withPlanOptions(command: Command): Command {
  return command
    .option("--set <name=value>", "override a var or a template variable; remembered by the run", addPair)
    .option("--site <name>", "replace the default site; remembered by the run")
    .option("-j, --jobs <cores>", "cores to use on this machine", count);
}

function onChange(): Option {
  return new Option("--changed <what>", "what to do with the results of tasks that have changed").choices([
    "rerun",
    "keep",
  ]);
}

const TASKS =
  "A task is named by its name or family, an id (solve/7), a glob (solve/1*) or a parameter (solve[event=7]).";

/** Each command is loaded only when it is used, which keeps the start-up of the others short. */
export function buildProgram(finish: (code: number) => void): Command {
  const program = new Command("drover")
    .description("Runs a graph of shell tasks on this machine or on a cluster.")
    .version(DROVER_VERSION)
    .exitOverride()
    .showHelpAfterError("(--help shows the usage)");
  const command = (usage: string, description: string, example: string): Command =>
    program
      .command(usage)
      .description(description)
      .option("--dir <dir>", "the run's folder (default: .drover/NAME beside the workflow)")
      .showHelpAfterError(`(as in \`drover ${example}\`; --dir chooses a run, and --help shows the usage)`)
      .addHelpText("after", `\n${/[<[]task/.test(usage) ? `${TASKS}\n\n` : ""}Example:\n  drover ${example}`);
  const report = (usage: string, description: string, example: string): Command =>
    command(usage, description, example).option("--json", "print JSON");
  const intervention = (usage: string, description: string, example: string): Command =>
    command(usage, description, example).option("--resume", "if there is no controller, start one in the background");

  withPlanOptions(
    command(
      "run [file] [task...]",
      "start a workflow, or continue it; with tasks, only those and what they need",
      "run flow.yaml --site cluster --set members=50 --detach",
    ),
  )
    .option("--detach", "run in the background")
    .option("--fresh", "archive the old run and start anew")
    .option("--fail-fast", "cancel everything at the first failure that is not handled")
    .addOption(new Option("--stay", "where a failure would end the run, wait for a person").conflicts("failFast"))
    .addOption(
      new Option("--as-job <site>", "run the controller as a batch job, which sends its own successor").conflicts([
        "detach",
        "cancelOnExit",
        "keepOpen",
      ]),
    )
    .option("--keep-open", "wait for more tasks until `drover close`")
    .option("--cancel-on-exit", "cancel the jobs on SIGTERM and SIGHUP too")
    .addOption(onChange())
    .action(async (file, tasks, flags) => finish(await (await import("./commands/run.ts")).run(file, tasks, flags)));
  withPlanOptions(
    report(
      "plan [file] [task...]",
      "check a workflow and show what it would use; submits nothing",
      "plan flow.yaml --scripts",
    ),
  )
    .option("--scripts", "print the job scripts and placement files")
    .action(async (file, tasks, flags) => finish(await (await import("./commands/plan.ts")).plan(file, tasks, flags)));
  command(
    "add [command...]",
    "add a command, or a file of tasks, to the run here or to a new one",
    "add --each i=1..100 -- ./sim '${i}'",
  )
    .usage("[options] -- COMMAND... | FILE | -")
    .option("--name <name>", "the task's name; the same name with the same task runs nothing twice")
    .option("--each <name=values>", "once for each of 1..9, of a,b,c, or of the files 'data/*'", addPair)
    .option("--after <task>", "wait for that; may be given again", (task, earlier: string[] = []) => [...earlier, task])
    .option("--site <name>", "where it runs")
    .option("--queue <name>", "the queue or partition")
    .option("--account <name>", "the account to charge")
    .option("--ranks <count>", "the number of MPI ranks")
    .option("--nodes <count>", "the number of nodes")
    .option("--cores <count>", "for each rank")
    .option("--gpus <count>", "for each rank")
    .option("--memory <size>", "for each rank, such as 4G")
    .option("--time <duration>", "its time limit, such as 1h30m")
    .option("--retries <count>", "how often to try again")
    .option("--wait", "wait for its end, and exit 1 if it has failed")
    .option("--json", "print JSON; with --wait, the result rows")
    .action(async (words, flags) => finish(await (await import("./commands/add.ts")).add(words, flags)));
  command("close", "let a run that waits for more tasks end", "close").action(async (flags) =>
    finish(await (await import("./commands/close.ts")).close(flags)),
  );
  report("status", "show how a run stands", "status --json").action(async (flags) =>
    finish(await (await import("./commands/status.ts")).status(flags)),
  );
  report("why <task>", "explain what a task waits for, or how it ended", "why solve/7").action(async (task, flags) =>
    finish(await (await import("./commands/why.ts")).why(task, flags)),
  );
  report("logs <task>", "print a task's output", "logs solve/7 --stderr -f")
    .option("--stderr", "its stderr instead of its stdout")
    .option("--attempt <n>", "an earlier attempt, counted from 1", count)
    .option("-f, --follow", "keep printing until the task ends")
    .action(async (task, flags) => finish(await (await import("./commands/logs.ts")).logs(task, flags)));
  command("shell <task>", "open a shell in a task's folder, with its setup and variables", "shell solve/7")
    .option("--print", "write a script that does what the task did")
    .action(async (task, flags) => finish(await (await import("./commands/shell.ts")).shell(task, flags)));
  report("events [task...]", "list what has happened", "events solve/7")
    .option("-f, --follow", "keep printing while a controller runs")
    .action(async (tasks, flags) => finish(await (await import("./commands/events.ts")).events(tasks, flags)));
  report(
    "wait [task...]",
    "wait for the run's end and exit as `run` would, or for some tasks to succeed",
    "wait && echo done",
  )
    .option("--timeout <duration>", "give up after this long, with exit code 3", parsed(parseDuration))
    .action(async (tasks, flags) => finish(await (await import("./commands/wait.ts")).wait(tasks, flags)));
  intervention(
    "cancel [task...]",
    "end the run, or some tasks, and wait until their jobs are gone",
    "cancel --timeout 10m",
  )
    .option("--timeout <duration>", "how long to wait for that (default: 5m)", parsed(parseDuration))
    .action(async (tasks, flags) => finish(await (await import("./commands/cancel.ts")).cancel(tasks, flags)));
  command("stop", "end the controller, and leave the jobs running", "stop").action(async (flags) =>
    finish(await (await import("./commands/stop.ts")).stop(flags)),
  );
  const steer = async (...args: Parameters<typeof import("./commands/steer.ts").steer>): Promise<void> =>
    finish(await (await import("./commands/steer.ts")).steer(...args));
  intervention("retry [task...]", "run failed or cancelled tasks again", "retry 'solve/1*'")
    .option("--all", "tolerated and handled failures too")
    .action((targets, flags) => steer({ type: "retry", targets, all: flags.all }, flags));
  intervention("rerun [task...]", "run tasks again, and what follows them", "rerun mesh --resume")
    .addOption(new Option("--only", "keep all that follows, marked as stale").conflicts("onward"))
    .option("--onward", "also repeat what follows through an offset, or in later passes")
    .option("--stale", "only the results that are stale; with no task, all of them")
    .addOption(new Option("--dry-run", "only say what would run again").conflicts("resume"))
    .action(async (targets, flags) => finish(await (await import("./commands/steer.ts")).rerun(targets, flags)));
  intervention("hold [task...]", "keep tasks, or the whole run, from starting", "hold stack").action((targets, flags) =>
    steer({ type: "hold", targets }, flags),
  );
  intervention("release [task...]", "let held tasks start", "release").action((targets, flags) =>
    steer({ type: "release", targets }, flags),
  );
  intervention(
    "trigger <task...>",
    "start tasks now, whatever they wait for; also ones that have ended",
    "trigger stack",
  ).action((targets, flags) => steer({ type: "trigger", targets }, flags));
  intervention("mark <task>", "set a task's result by hand, or accept a stale one", "mark solve/7 succeeded")
    .addArgument(new Argument("<result>").choices(["succeeded", "failed", "up-to-date"]))
    .option("--in-turn", "it counts as succeeded when its turn comes, without running")
    .action((target, as, { inTurn, ...flags }) => steer(markingOf(target, as, inTurn), flags));
  intervention("reload", "take up the changes in the workflow file, without stopping", "reload --changed keep")
    .addOption(onChange())
    .action(async (flags) => finish(await (await import("./commands/reload.ts")).reload(flags)));
  report("results [task...]", "list each instance with its parameters, metrics and values", "results train --sort loss")
    .option("--sort <name>", "by this column; with a - before it, from the largest")
    .option("--history", "with the results of earlier runs, and their trend")
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .action(async (tasks, flags) => finish(await (await import("./commands/results.ts")).results(tasks, flags)));
  report("report", "show where the allocated hours went", "report --html report.html")
    .option("--html <file>", "write one self-contained page, with plots")
    .action(async (flags) => finish(await (await import("./commands/report.ts")).report(flags)));
  command("export", "write a run's data for other tools", "export --format sqlite -o run.db")
    .addOption(
      new Option("--format <format>", "what to write").choices(["csv", "sqlite", "junit", "trace"]).default("csv"),
    )
    .option("--table <name>", "for csv: attempts (default), allocations, instances, parameters or metrics")
    .option("-o, --output <file>", "where to write (default: stdout)")
    .action(async (flags) => finish(await (await import("./commands/export.ts")).exportRun(flags)));
  withPlanOptions(
    report(
      "graph [file]",
      "show what waits for what, in a run or a workflow",
      "graph --format dot | dot -Tsvg >flow.svg",
    ),
  )
    .addOption(new Option("--format <format>", "how to write it").choices(["text", "dot", "mermaid"]).default("text"))
    .option("--instances", "a workflow's instances, in place of its tasks")
    .option("--to <cycle>", "with --instances: the last cycle to show")
    .action(async (file, flags) => finish(await (await import("./commands/graph.ts")).graph(file, flags)));
  addSetUpCommands(program, finish);
  program
    .command("ui")
    .description("serve a live dashboard for the runs under a folder")
    .option("--dir <dir>", "a run, or a folder with runs under it (default: this one)")
    .option("--port <port>", "the port on 127.0.0.1 (default: any that is free)", count)
    .option("--json", "print its address and token as JSON")
    .addHelpText("after", "\nExample:\n  drover ui --port 8800")
    .action(async (flags) => finish(await (await import("./commands/ui.ts")).ui(flags)));
  return program;
}

/** The commands that come before and after a run. */
function addSetUpCommands(program: Command, finish: (code: number) => void): void {
  const command = (usage: string, description: string, example: string): Command =>
    program.command(usage).description(description).addHelpText("after", `\nExample:\n  drover ${example}`);
  const schedulers = ["local", "slurm", "lsf", "pbs", "sge", "condor", "flux"];

  command("init", "write a first flow.yaml for this machine", "init --script job.sh --each 'data/*'")
    .option("--script <file>", "run this batch script")
    .option("--each <pattern>", "once for each of these files; put the pattern in quotes")
    .addOption(new Option("--scheduler <name>", "use this one, whatever is found").choices(schedulers))
    .allowExcessArguments()
    .action(async (flags, { args }) => finish(await (await import("./commands/init.ts")).init(flags, args)));
  command(
    "import <file>",
    "print a Cylc workflow or an ERT configuration as drover's YAML",
    "import flow.cylc > flow.yaml",
  )
    .option("--set <name=value>", "give a template variable, or ERT's mode", addPair)
    .option("--site <name>", "the site that stands in for unknown platforms")
    .action(async (file, flags) => finish(await (await import("./commands/import.ts")).importWorkflow(file, flags)));
  command("doctor [file]", "try a workflow's sites with a tiny job, and say what to mend", "doctor --site cluster")
    .option("--site <name>", "only this site, which may also be one of your own")
    .option("--timeout <duration>", "how long to wait for each step (default: 5m)", parsed(parseDuration))
    .option("--json", "print JSON")
    .action(async (file, flags) => finish(await (await import("./commands/doctor.ts")).doctor(file, flags)));
  command("clean", "remove the ended runs of this folder, with their logs; outputs stay", "clean --dry-run")
    .option("--dir <dir>", "only this run")
    .option(
      "--older-than <duration>",
      "keep the runs, and remove the logs of attempts that ended so long ago",
      parsed(parseDuration),
    )
    .option("--dry-run", "only say what would be removed")
    .option("--json", "print JSON")
    .action(async (flags) => finish(await (await import("./commands/clean.ts")).clean(flags)));
  command("schema", "print the JSON Schema of a workflow, for editors", "schema > workflow.schema.json").action(
    async () => finish(await (await import("./commands/schema.ts")).schema()),
  );
  command("completion", "print a script that completes drover's commands", "completion bash >> ~/.bash_completion")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh"]))
    .action(async (shell) => finish(await (await import("./commands/completion.ts")).completion(shell, program)));
  program
    .command("control <chain> <job>", { hidden: true })
    .requiredOption("--dir <dir>")
    .action(async (chain, job, flags) => finish(await (await import("./as-job.ts")).control(chain, job, flags)));
  // `start.ts` runs it, before any of this is loaded.
  command(
    "exec <driver> [args...]",
    "run a program that imports drover-hpc, wherever drover is installed",
    "exec driver.ts",
  );
  program
    .command("continue", { hidden: true })
    .option("--open")
    .requiredOption("--dir <dir>")
    .action(async (flags) => finish(await (await import("./commands/run.ts")).continueAsItIs(flags)));
  program
    .command("client", { hidden: true })
    .action(async () => finish(await (await import("../library/serve.ts")).serve()));
  program
    .command("task-names", { hidden: true })
    .option("--dir <dir>")
    .action(async (flags) => finish(await (await import("./commands/completion.ts")).taskNames(flags)));
}
