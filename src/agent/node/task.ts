import { noMoreProcesses } from "../../hosts/process-limit.ts";
import { isStopped, sendSignal } from "../../hosts/sweep.ts";
import { codeOf } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { formatDuration } from "../../model/units.ts";
import { CUT_OFF, cutOffIn, isOwnFailure, type Result } from "../../model/work.ts";
import type { NodeEvent } from "../world.ts";
import { isClearing, Leftovers } from "./leftovers.ts";
import { Capture, type LogWriter } from "./output.ts";
import type { Assignment } from "./protocol.ts";
import type { Exit, Spawner } from "./spawner.ts";
import { StartError, type Starter } from "./starter.ts";
import { type Family, markOf, type Sweeper } from "./sweeper.ts";
import { warnGroup } from "./warning.ts";

/** Between TERM and KILL. Shorter than the few seconds that a scheduler may leave the agent itself. */
const TERM_GRACE_MS = 3000;
/** How long past its `time` a task whose script has ended may take to clear up and check its outputs. */
const OVERTIME_MS = 5000;
/** A start that the system refuses for now is tried again at this pace; with nothing else running, only so often. */
const RETRY = { everyMs: 200, timesAlone: 300 };

/** What the tasks of one node have in common. */
export interface Workshop {
  node: number;
  logFile: string;
  log: LogWriter;
  spawner: Spawner;
  starter: Starter;
  sweeper: Sweeper;
  hasProcesses(): boolean;
  tell(event: NodeEvent): void;
}

type Ending = Omit<Extract<NodeEvent, { type: "ended" }>, "type" | "attempt">;

/** One attempt on this node, from its start until nothing of it is left and its output is in the log. */
export class Task {
  /** Null before it has started, and once its first process has ended. */
  pid: number | null = null;
  private readonly attempt: AttemptId;
  private session: number | null = null;
  private captures: Capture[] = [];
  private startedAt = 0;
  private chargedAt = 0;
  private usedMs = 0;
  private timer: NodeJS.Timeout | undefined;
  private state: "running" | "warned" | "stopped" | "over" = "running";
  private isTimedOut = false;
  private isLate = false;
  private hasScriptEnded = false;
  /** Its end, while that waits for its output to be written. */
  private untold: NodeEvent | null = null;

  constructor(
    private readonly shop: Workshop,
    private readonly assignment: Assignment,
    private readonly onSpawn: () => void,
  ) {
    this.attempt = assignment.member.attempt;
  }

  start(triesLeft = RETRY.timesAlone): void {
    const { shop, attempt } = this;
    let failure: StartError | null = null;
    try {
      const { pid, stdout, stderr } = shop.starter.start(this.assignment, (exit) => this.exited(pid, exit));
      this.pid = pid;
      this.session = pid;
      this.captures = [new Capture(stdout, shop.log, attempt, "out"), new Capture(stderr, shop.log, attempt, "err")];
      this.startedAt = performance.now();
      this.chargedAt = this.startedAt;
      this.onSpawn();
    } catch (error) {
      if (!(error instanceof StartError)) throw error;
      if (error.blame === "passing" && triesLeft > 0) {
        this.timer = setTimeout(() => this.start(shop.hasProcesses() ? triesLeft : triesLeft - 1), RETRY.everyMs);
        return;
      }
      failure = error;
    }
    shop.tell({ type: "started", attempt, log: { file: shop.logFile, from: shop.log.end } });
    if (!failure) return;
    const detail = codeOf(failure.cause) === "EAGAIN" ? `${failure.message}; ${noMoreProcesses()}` : failure.message;
    // The code with which a shell says that it could not start a command.
    this.endUnstarted({ outcome: "exit", exitCode: 126, detail }, failure.blame !== "task");
  }

  follow(): void {
    for (const capture of this.captures) capture.follow();
  }

  /** Counts the time since the last call against its `time`, but no more than `mostMs`: the rest was a suspension. */
  charge(now: number, mostMs: number): void {
    const { timeMs } = this.assignment.work.resources;
    if (timeMs === null || this.session === null || this.state === "stopped" || this.state === "over") return;
    if (!isStopped(this.session)) this.usedMs += Math.min(now - this.chargedAt, mostMs);
    this.chargedAt = now;
    if (this.usedMs < timeMs) return;
    this.isLate = true;
    if (this.state === "running" && this.usedMs < timeMs + OVERTIME_MS) void this.hurryClearing();
    else this.timeOut();
  }

  /** If the script has ended, its result stands, and only what it left is out of time. */
  private async hurryClearing(): Promise<void> {
    const found = await this.shop.sweeper.find(this.family);
    if (this.state !== "running" || this.pid === null) return;
    const clearers = found.filter(({ pid, group }) => group === this.session && isClearing(pid));
    for (const { pid } of clearers) sendSignal(pid, "WINCH");
    this.hasScriptEnded ||= clearers.length > 0;
    if (!this.hasScriptEnded) this.timeOut();
  }

  private timeOut(): void {
    this.isTimedOut = true;
    this.stop();
  }

  warn(signal: string): void {
    const { session } = this;
    if (session === null) this.stop();
    // Even if the shell has gone: a scheduler's TERM can end that before it reaches the agent.
    if (this.state !== "running" || session === null) return;
    this.state = "warned";
    void this.shop.sweeper.find(this.family).then((found) => {
      if (this.state === "warned" && found.length > 0) warnGroup(session, found, signal);
    });
  }

  stop(): void {
    if (this.state === "over") this.hurry();
    if (this.state === "stopped" || this.state === "over") return;
    const { session } = this;
    if (session === null) {
      clearTimeout(this.timer);
      this.endUnstarted({ outcome: "cancelled" }, false);
      return;
    }
    this.state = "stopped";
    sendSignal(-session, "TERM");
    sendSignal(-session, "CONT");
    void this.shop.sweeper.clear(this.family, "TERM");
    this.timer = setTimeout(() => void this.kill(), TERM_GRACE_MS);
  }

  kill(): Promise<void> {
    clearTimeout(this.timer);
    if (this.state === "over" || this.session === null) return Promise.resolve();
    this.shop.spawner.killGroup(this.session);
    return this.shop.sweeper.clear(this.family, "KILL");
  }

  private get family(): Family {
    return { mark: markOf(this.shop.node, this.attempt), session: this.session };
  }

  private exited(pid: number, exit: Exit): void {
    const { spawner, sweeper } = this.shop;
    this.pid = null;
    const isClean = this.state === "running" && this.drain() && !spawner.hasGroup(pid);
    if (isClean && !sweeper.isCheapAfter(performance.now() - this.startedAt)) {
      sweeper.later(pid);
      this.end({ result: this.resultOf(exit), usage: exit.usage });
    } else void this.clearUp(exit);
  }

  private async clearUp(exit: Exit): Promise<void> {
    this.follow();
    const cut = await this.endLeftovers();
    // A signal ends bash at once, while the program that it started may still be saving its state.
    if (this.state !== "running") await this.shop.sweeper.clear(this.family, null);
    else if (cut.length > 0) await this.kill();
    clearTimeout(this.timer);
    this.drain();
    // After a failure, the last line of stderr has to stay the one that explains it.
    if (cut.length > 0 && exit.code === 0) this.captures[1]?.add(`${CUT_OFF}${cut.join(", ")}\n`);
    for (const capture of this.captures) capture.close();
    this.end({ result: this.resultOf(exit), usage: exit.usage });
  }

  /** Returns the names of those that had to be killed. */
  private async endLeftovers(): Promise<string[]> {
    const leftovers = new Leftovers();
    while (this.state === "running") {
      const pids = (await this.shop.sweeper.find(this.family)).map(({ pid }) => pid);
      if (this.state !== "running" || !leftovers.tend(pids, this.isLate)) break;
      // What a reader writes is the task's output, which is not whole.
      if (this.isLate && leftovers.hasReader) this.timeOut();
      await new Promise((resolve) => setTimeout(resolve, leftovers.pauseMs));
    }
    return [...leftovers.cut];
  }

  private drain(): boolean {
    return this.captures.reduce((areAtEnd, capture) => capture.drain() && areAtEnd, true);
  }

  private resultOf({ code, signal }: Exit): Result {
    const how = code === null ? { signal: signal ?? "" } : { exitCode: code };
    if (this.isTimedOut) {
      const limit = formatDuration(this.assignment.work.resources.timeMs ?? 0);
      return { outcome: "timeout", ...how, detail: limit };
    }
    const stderr = this.captures[1]?.tail?.toString() ?? "";
    if (code === 0) return { outcome: "success", exitCode: 0, ...cutOffIn(stderr) };
    const lastLine = stderr.trimEnd().split("\n").at(-1) ?? "";
    return {
      outcome: code === null ? "signal" : "exit",
      ...how,
      ...(/fork: Resource temporarily unavailable/.test(stderr) && { detail: noMoreProcesses() }),
      ...(isOwnFailure(lastLine) && { detail: lastLine }),
    };
  }

  private endUnstarted(result: Result, nodeFault: boolean): void {
    this.state = "over";
    setImmediate(() => this.end({ result, nodeFault }));
  }

  private end(ending: Ending): void {
    const { shop, attempt } = this;
    const wasStopped = this.state === "stopped";
    this.state = "over";
    shop.starter.launchFolders.release(attempt);
    const usage = shop.starter.rankNotes.take(attempt, ending.usage);
    this.untold = { type: "ended", attempt, logTo: shop.log.end, ...ending, usage };
    if (this.captures.some((capture) => capture.tail !== null)) shop.log.whenWritten(() => this.tellEnd());
    else this.tellEnd();
    if (wasStopped) this.hurry();
  }

  /** A full disk must not hold up a cancel, or the end of the agent. */
  private hurry(): void {
    if (this.untold !== null) setTimeout(() => this.tellEnd(), TERM_GRACE_MS);
  }

  private tellEnd(): void {
    const { untold } = this;
    this.untold = null;
    if (untold !== null) this.shop.tell(untold);
  }
}
