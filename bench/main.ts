import { parseArgs } from "node:util";
import { age } from "./age.ts";
import { cycles } from "./cycles.ts";
import { controller, idle } from "./fleet.ts";
import { Bench } from "./measure.ts";
import { functions, pythonAdd } from "./python.ts";
import { bash, chain, one, others, pilot, sleeps, trivial } from "./rates.ts";
import { lateFault, misspelt } from "./refusals.ts";
import { adds, copies, inputs, unchanged } from "./repeats.ts";
import { allToAll, million, output } from "./sizes.ts";
import { update } from "./update.ts";

const QUICK = {
  trivial: [trivial, "10,000 tasks of /bin/true on 2 slots, as a share of the rate of xargs -P2"],
  bash: [bash, "the same as text that needs bash"],
  chain: [chain, "a chain of 2,000 tasks, as a share of the rate of xargs -P1"],
  pilot: [pilot, "10,000 tasks in a running Slurm pilot, as a share of the rate of xargs -P2"],
  sleeps: [sleeps, "2,000 sleeps of 50 ms on 8 slots"],
  one: [one, "a run of one task"],
};
const LONG = {
  age: [age, "questions and restarts after 18,000 cycles"],
  cycles: [cycles, "20,000 cycles of 20 tasks with three recurrences, in fifths"],
  "all-to-all": [allToAll, "two tasks of 10,000 instances, all-to-all"],
  controller: [controller, "the controller alone, fed by simulated pilots of 10,000 nodes in all"],
  idle: [idle, "an idle controller with 10,000 queued jobs, on stand-ins for Slurm's commands"],
  output: [output, "a task that prints 5 GB"],
  inputs: [inputs, "100 instances that share an inputs folder of 10,000 files"],
  unchanged: [unchanged, "deciding that none of 100,000 instances has to run, with one input and one output each"],
  adds: [adds, "a program that adds 1,000 tasks, one after another"],
  "python-add": [pythonAdd, "one trivial task that Python adds to an open run, until its result"],
  functions: [functions, "1,000 trivial Python functions on 2 cores, as multiples of the rate of drover.Executor"],
  update: [update, "one update of 200 members, 10,000 parameters and 2,000 observations"],
  copies: [copies, "the disk space of a task that prints 200 MB to a file that it names"],
  million: [million, "1,000,000 tasks, and one after them all"],
  misspelt: [misspelt, "refusing 20,000 tasks that each misspell a name, as a share of the CPU time to plan them"],
  "late-fault": [lateFault, "refusing 8 MiB of YAML, or a table of a million rows, for a fault in the last line"],
  others: [others, "10,000 tasks of /bin/true in other tools, as a share of the rate of xargs -P2"],
};
const ALL = { ...QUICK, ...LONG };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" }, all: { type: "boolean" } },
});
const names = positionals.length > 0 ? positionals : Object.keys(values.all ? ALL : QUICK);
if (!names.every((name) => Object.hasOwn(ALL, name)) || !(Number(values.rounds) >= 1)) {
  console.error(`usage: npm run bench -- [--rounds N] [--all | ${Object.keys(ALL).join(" | ")}]`);
  process.exit(2);
}
for (const name of names) {
  const [run, question] = ALL[name];
  const bench = new Bench();
  console.log(`${name}: ${question}`);
  await run(bench, Number(values.rounds)).finally(() => bench.remove());
}
