import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { test as base, inject } from "vitest";
import { stringify } from "yaml";
import { quote } from "../../src/model/text.ts";
import { isAlive, Started, signal, until } from "./processes.ts";

/** A pid that is marked has its start time kept, for `living`. */
const MARK = `if [[ \${1-} =~ ^[0-9]+$ ]] && read -r stat 2>/dev/null <"/proc/$1/stat"; then
  fields=(\${stat##*) }); echo "\${fields[19]}" >"$root/born.$1"
fi
printf '%s\\n' "\${1-$DROVER_TASK}" >>"$root/marks"`;

/** The command under test. */
export const DROVER = [inject("node"), `${inject("build")}/dist/drover.js`];

/**
 * A folder with a workflow in `flow.yaml`, a home of its own, and a PATH that starts with its shims.
 *
 * Tasks and shims find three more commands there:
 *   mark [TEXT]   adds a line, by default the task's id, to what `marks()` returns
 *   await GATE    waits until the test calls `open(GATE)`
 *   first NAME    succeeds only the first time that it is called with this name
 *
 * With a `user`, as `{uid, gid}`, the folder and all that `write` puts there are theirs, and programs start as them.
 */
export class Flow {
  readonly root = fs.realpathSync(fs.mkdtempSync(`${tmpdir()}/drover-test-`));
  readonly dir: string;
  readonly home = `${this.root}/home`;
  readonly env: Record<string, string>;
  /** Passed on to `spawn`, for instance a `uid`. */
  spawnOptions = {};
  private readonly user;
  /** The PATH behind the shims. */
  private readonly realPath: string;
  private readonly started: Started[] = [];
  private readonly cleanUps = [];

  constructor(workflow, { env = {}, folder = "work", user = null } = {}) {
    if (!fs.existsSync(DROVER[1])) throw new Error("there is no build to test; run `npm run build`");
    this.dir = `${this.root}/${folder}`;
    this.user = user;
    this.realPath = env.PATH ?? process.env.PATH;
    this.spawnOptions = { ...user };
    this.env = {
      HOME: this.home,
      XDG_CONFIG_HOME: `${this.home}/.config`,
      TMPDIR: `${this.root}/tmp`,
      LANG: "C.UTF-8",
      ...env,
      PATH: `${this.root}/bin:${this.realPath}`,
    };
    this.handOver(this.root);
    for (const name of ["home", "tmp", "bin", "gates", "calls", folder]) this.mkdir(`${this.root}/${name}`);
    this.command("mark", MARK);
    this.command("await", 'until [ -e "$root/gates/$1" ]; do [ -d "$root" ] || exit 1; sleep 0.2; done');
    this.command("first", 'mkdir "$root/gates/first-$1" 2>/dev/null');
    if (workflow !== null) this.edit(workflow);
  }

  get runDir() {
    return `${this.dir}/.drover/flow`;
  }

  /** Replaces the workflow, given as YAML text or as an object. */
  edit(workflow) {
    this.write("flow.yaml", typeof workflow === "string" ? workflow : stringify(workflow));
  }

  /** Paths are relative to the workflow's folder. */
  path(path) {
    return resolve(this.dir, path);
  }

  write(path, text, mode = 0o644) {
    const [target, draft] = [this.path(path), `${this.root}/draft`];
    this.mkdir(dirname(target));
    fs.writeFileSync(draft, text, { mode });
    this.handOver(draft);
    fs.renameSync(draft, target);
  }

  mkdir(path) {
    const target = this.path(path);
    if (fs.existsSync(target)) return;
    this.mkdir(dirname(target));
    fs.mkdirSync(target, { recursive: true });
    this.handOver(target);
  }

  /** Empty if there is no such file. */
  read(path) {
    return this.exists(path) ? fs.readFileSync(this.path(path), "utf8") : "";
  }

  lines(path) {
    return this.read(path).split("\n").slice(0, -1);
  }

  exists(path) {
    return fs.existsSync(this.path(path));
  }

  list(path) {
    return this.exists(path) ? fs.readdirSync(this.path(path)).sort() : [];
  }

  /** What the tasks themselves say has run, sorted. */
  marks() {
    return this.lines(`${this.root}/marks`).sort();
  }

  /** For each `mark PID`, whether that very process still lives. Pids are reused within a minute on a busy machine. */
  living() {
    return this.marks().map((pid) => isAlive(pid, this.read(`${this.root}/born.${pid}`).trim()));
  }

  untilMarks(count) {
    return until(() => this.marks().length >= count);
  }

  open(gate) {
    this.write(`${this.root}/gates/${gate}`, "");
  }

  /** Puts bash ahead of a command. In it `real "$@"` runs the true one, and `$call` counts the calls from 1. */
  shim(name, body = 'real "$@"') {
    const real = `real() { PATH=${quote(this.realPath)} command ${name} "$@"; }`;
    this.command(name, `${real}\necho "$*" >>"$root/calls/${name}"; call=$(wc -l <"$root/calls/${name}")\n${body}`);
  }

  /** Waits for so many more calls of a shim. */
  untilCalled(name, more) {
    const target = this.calls(name).length + more;
    return until(() => this.calls(name).length >= target);
  }

  /** The arguments of each call of a shim. */
  calls(name) {
    return this.lines(`${this.root}/calls/${name}`);
  }

  /** Starts any program in the folder. */
  spawn(argv, { env = {}, cwd = "." } = {}) {
    const started = new Started(argv, { cwd: this.path(cwd), env: { ...this.env, ...env }, ...this.spawnOptions });
    this.started.push(started);
    return started;
  }

  /** Starts drover. The arguments are a list, or a line that is split at its spaces. */
  start(args, options?) {
    return this.spawn([...DROVER, ...(typeof args === "string" ? args.split(" ") : args)], options);
  }

  /** Runs drover to its end: `{code, stdout, stderr, output}`. */
  drover(args, options?) {
    return this.start(args, options).done;
  }

  /** As `drover`, but any other exit code fails the test. */
  async exits(code, args, options?) {
    const ended = await this.drover(args, options);
    if (ended.code !== code) throw new Error(`drover ${args} ended with ${ended.code}, not ${code}`);
    return ended;
  }

  async status() {
    return JSON.parse((await this.exits(0, "status --json")).stdout);
  }

  /** The first status that satisfies the condition. The run need not have begun. */
  untilStatus(condition, timeoutMs?) {
    const probe = async () => {
      const { code, stdout } = await this.drover("status --json");
      return code === 0 && condition(JSON.parse(stdout)) && JSON.parse(stdout);
    };
    return until(Object.assign(probe, { toString: () => String(condition) }), timeoutMs);
  }

  /** One instance, as `status --json` has it. */
  async task(id) {
    return (await this.status()).tasks.find((task) => task.id === id);
  }

  /** By instance: its state, and then the outcome of each attempt, as in `failed: exit, timeout`. */
  async results() {
    const told = ({ state, attempts }) =>
      attempts.length > 0 ? `${state}: ${attempts.map(({ outcome }) => outcome ?? "open").join(", ")}` : state;
    return Object.fromEntries((await this.status()).tasks.map((task) => [task.id, told(task)]));
  }

  async events() {
    const { stdout } = await this.exits(0, "events --json");
    return JSON.parse(`[${stdout.trim().replaceAll("\n", ",")}]`);
  }

  /** The pids of the live controllers of the runs in `.drover`. */
  controllers() {
    return this.runs().flatMap((run) => this.holders(run));
  }

  agents() {
    return this.runs().flatMap((run) =>
      this.list(`${run}/agents`).flatMap((id) => this.holders(`${run}/agents/${id}`)),
    );
  }

  atEnd(cleanUp) {
    this.cleanUps.push(cleanUp);
  }

  async describe() {
    const shown = this.started.filter(({ argv }) => !argv.includes("--json"));
    for (const args of ["status", "events"]) shown.push(await this.drover(args));
    const parts = shown.map(
      ({ argv, code, output }) =>
        `$ ${argv.join(" ").replace(DROVER.join(" "), "drover")} [${code}]\n${output.slice(-5000)}`,
    );
    const logs = [
      `${this.runDir}/controller.log`,
      ...this.list(`${this.runDir}/agents`).map((id) => `${this.runDir}/agents/${id}/stderr`),
    ];
    return [...parts, ...logs.map((log) => this.read(log)), `marks: ${this.marks().join(" ")}`].join("");
  }

  async end() {
    for (const { child } of this.started) child.kill("SIGKILL");
    for (const pid of [...this.controllers(), ...this.agents()]) signal(pid, "SIGKILL");
    for (const cleanUp of this.cleanUps) await cleanUp();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }

  private handOver(path) {
    if (this.user !== null) fs.chownSync(path, this.user.uid, this.user.gid);
  }

  private runs() {
    return this.list(".drover").map((name) => `.drover/${name}`);
  }

  /** A lease's name ends in its holder's pid, start time and host. */
  private holders(folder) {
    return this.list(`${folder}/lease`).flatMap((name) => {
      const [pid, born] = name.split(".").slice(3);
      return isAlive(pid, born) ? [Number(pid)] : [];
    });
  }

  private command(name, body) {
    this.write(`${this.root}/bin/${name}`, `#!/bin/bash\nroot=${quote(this.root)}\n${body}\n`, 0o755);
  }
}

/** `flow(workflow, options)` makes a `Flow` that ends with the test, and adds what it knows to a failure. */
export const test = base.extend({
  flow: async ({ task }, use) => {
    const flows: Flow[] = [];
    await use((workflow, options) => flows[flows.push(new Flow(workflow, options)) - 1]);
    for (const flow of flows) {
      const [error] = task.result?.errors ?? [];
      if (error) error.message += `\n\n${await flow.describe().catch(String)}`;
      await flow.end();
    }
  },
});
