import { closeSync, mkdirSync } from "node:fs";
import { stageFirst } from "../../jobs/stage-first.ts";
import { taskScript } from "../../jobs/task-script.ts";
import { codeOf, messageOf } from "../../model/errors.ts";
import { Layout } from "../../model/layout.ts";
import type { Template } from "../../model/template.ts";
import { quote } from "../../model/text.ts";
import { containerCommand } from "../../placement/container.ts";
import type { LaunchNode } from "../../placement/launch.ts";
import type { Share } from "../../placement/launchers/launcher.ts";
import { countVariables } from "../../placement/script/variables.ts";
import { directCommand, parseWords } from "./direct-command.ts";
import { type Changes, TaskEnvironments } from "./environment.ts";
import type { Hardware } from "./hardware.ts";
import { LaunchFolders } from "./launch-folders.ts";
import type { Assignment, Briefing } from "./protocol.ts";
import { RankNotes } from "./rank-notes.ts";
import type { Prepared, SetupPlace } from "./site-setup.ts";
import type { Exit, Pipe, Spawner, SpawnRequest } from "./spawner.ts";

/** The system is short of something that will come back. */
const PASSING = ["EAGAIN", "ENOMEM", "EMFILE", "ENFILE"];
const DISK_FULL = ["ENOSPC", "EDQUOT"];
/** A file system that is broken on this node. */
const OF_THE_NODE = ["EIO", "ESTALE", "ENOTCONN", "ESHUTDOWN", "ETIMEDOUT", "EHOSTDOWN"];

export class StartError extends Error {
  readonly blame: "task" | "node" | "passing";

  /** `passing` and `ofNode` are further codes that mean so at this step. */
  constructor(what: string, cause: unknown, passing: string[] = [], ofNode: string[] = []) {
    super(`cannot ${what}: ${messageOf(cause)}`, { cause });
    const code = codeOf(cause) ?? "";
    if (PASSING.includes(code) || passing.includes(code)) this.blame = "passing";
    else this.blame = OF_THE_NODE.includes(code) || ofNode.includes(code) ? "node" : "task";
  }
}

export interface Started {
  pid: number;
  stdout: Pipe;
  stderr: Pipe;
}

/** Turns an assignment into a process. */
export class Starter {
  readonly launchFolders: LaunchFolders;
  readonly rankNotes: RankNotes;
  private readonly environments: TaskEnvironments;
  private readonly limits: string;
  /** The last text that was parsed: the instances of a task come in a row. */
  private parsed: { run: string; words: Template[] | null } | null = null;

  constructor(
    private readonly briefing: Briefing,
    private readonly hardware: Hardware,
    private readonly spawner: Spawner,
    private readonly place: SetupPlace,
    prepared: Prepared,
  ) {
    const folder = new Layout(briefing.runDir).agent(briefing.settings.id);
    this.launchFolders = new LaunchFolders(folder.dir, briefing.node, place.scratch);
    this.rankNotes = new RankNotes(folder);
    this.environments = new TaskEnvironments(prepared.env, briefing, hardware.launch);
    this.limits = prepared.limits;
  }

  /** Throws a `StartError`. */
  start(assignment: Assignment, exited: (exit: Exit) => void): Started {
    const cores: number[] = [];
    const gpus: number[] = [];
    for (const slot of assignment.slots) {
      if (slot.node !== this.briefing.node) continue;
      cores.push(...slot.cores);
      gpus.push(...slot.gpus);
    }
    const pins = this.hardware.launch.cpus;
    const cpus = pins === null || cores.length === 0 ? null : cores.flatMap((core) => pins[core] ?? []);
    const changes = this.environments.changesFor(assignment, gpus);
    const container = this.provideLaunch(assignment, changes);
    enter(assignment.member.cwd);
    const pipes: Pipe[] = [];
    try {
      const stdout = this.spawner.pipe();
      pipes.push(stdout);
      const stderr = this.spawner.pipe();
      pipes.push(stderr);
      const streams = { stdout: stdout.write, stderr: stderr.write, cpus };
      return { pid: this.spawn(assignment, changes, container, streams, exited), stdout, stderr };
    } catch (error) {
      for (const pipe of pipes) closeSync(pipe.read);
      throw new StartError("start the task", error, DISK_FULL, ["ENOENT", "EACCES"]);
    } finally {
      for (const pipe of pipes) closeSync(pipe.write);
    }
  }

  /** Sets `LAUNCH`, and returns the words that put the task's script into its image, if it runs there as a whole. */
  private provideLaunch(assignment: Assignment, changes: Changes): string[] {
    const { work, member, slots } = assignment;
    const { resources } = work;
    const { scheduler, launcher, settings, isAfar } = this.briefing;
    try {
      const container = member.container === null ? undefined : this.container(assignment, member.container, changes);
      const nodes: LaunchNode[] = [];
      const leavesGpus = resources.gpus === 0 && this.briefing.jobVariables === null;
      for (const [number, node] of assignment.nodes) nodes[number] = leavesGpus ? { ...node, gpuVariables: [] } : node;
      const isWhole = resources.ranks === 1 && !(isAfar && namesLaunch(assignment));
      const launch = { launcher, scheduler, resources, node: settings.site.node, share: { slots, nodes } };
      // Where the whole script runs on its only slot, `$LAUNCH` has nothing to add.
      const inPlace = { ...launch, launcher: null, scheduler: "local" as const };
      changes.set("LAUNCH", this.launchFolders.provide(member.attempt, isWhole ? inPlace : { ...launch, container }));
      if (!isWhole || isAfar || work.script) changes.set("DROVER_USAGE", this.rankNotes.expect(member.attempt));
      const share = this.enterShare(assignment, launch.share, changes);
      if (!isWhole) return share;
      return [
        ...share,
        ...(isAfar ? [this.launchFolders.provide(member.attempt, launch)] : []),
        ...(container ? [...stageFirst([member]), ...container] : []),
      ];
    } catch (error) {
      throw new StartError("prepare $LAUNCH", error, DISK_FULL);
    }
  }

  /** Tells a batch script its size, and in an allocation returns the word that shows it its share as the whole job. */
  private enterShare({ work: { script, resources }, member }: Assignment, share: Share, changes: Changes): string[] {
    const { scheduler, jobVariables, isAfar } = this.briefing;
    if (script === undefined) return [];
    for (const [name, count] of countVariables(script, resources))
      if (!changes.has(name)) changes.set(name, `${count}`);
    if (jobVariables === null || isAfar) return [];
    const task = { script, scheduler, resources, share, launch: changes.get("LAUNCH") ?? "" };
    const { launch, enter } = this.launchFolders.provideShare(member.attempt, task);
    changes.set("LAUNCH", launch);
    return [enter];
  }

  private container({ work, member }: Assignment, image: string, changes: Changes): string[] {
    return containerCommand({
      runtime: this.briefing.settings.site.containerRuntime,
      image,
      gpuKind: work.resources.gpus === 0 ? null : (this.hardware.gpuKind ?? "unknown"),
      ranks: work.resources.ranks,
      binds: [work.workflowDir, this.briefing.runDir, ...this.launchFolders.localFolders],
      cwd: member.cwd,
      envNames: this.environments.namesForContainer(changes),
    });
  }

  private spawn(
    { work }: Assignment,
    changes: Changes,
    prefix: string[],
    { stdout, stderr, cpus }: Pick<SpawnRequest, "stdout" | "stderr" | "cpus">,
    exited: (exit: Exit) => void,
  ): number {
    const { sharedEnv, ownEnv, isPlain } = this.environments.split(changes);
    const needsBash = !isPlain || work.setup !== null || prefix.length > 0 || this.limits !== "";
    const words = needsBash ? null : this.wordsOf(work.run);
    const direct = words && directCommand(words, (name) => this.environments.lookup(changes, name));
    if (direct && this.spawner.isExact(direct.program, cpus !== null)) {
      const { program, argv } = direct;
      try {
        const asBashWould = [...ownEnv, `_=${program}`];
        return this.spawner.spawn({ program, argv, sharedEnv, ownEnv: asBashWould, stdout, stderr, cpus }, exited);
      } catch {
        // Bash finds the same fault and says so in its own words, or knows a way, as with a script that has no `#!`.
      }
    }
    const script = taskScript(work.run, work.setup);
    const outer =
      prefix.length > 0 ? `exec ${[...prefix, "bash", "-c", script, work.task].map(quote).join(" ")}` : script;
    const argv = ["bash", "-c", this.limits + outer, work.task];
    return this.spawner.spawn({ program: this.place.bash, argv, sharedEnv, ownEnv, stdout, stderr, cpus }, exited);
  }

  private wordsOf(run: string): Template[] | null {
    if (this.parsed?.run !== run) this.parsed = { run, words: parseWords(run) };
    return this.parsed.words;
  }
}

function namesLaunch({ work }: Assignment): boolean {
  return /\bLAUNCH\b/.test(`${work.run}\n${work.setup}`);
}

/** The agent itself goes there, since `posix_spawn` can change folder only from glibc 2.29 on. */
function enter(cwd: string): void {
  try {
    try {
      process.chdir(cwd);
    } catch {
      mkdirSync(cwd, { recursive: true });
      process.chdir(cwd);
    }
  } catch (error) {
    throw new StartError(`use ${cwd} as cwd`, error);
  }
}
