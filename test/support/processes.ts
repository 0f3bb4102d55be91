import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A program under way. `done` gives it back once it has ended. */
export class Started {
  stdout = "";
  stderr = "";
  /** Both streams, in the order of arrival. */
  output = "";
  /** The exit code, or the signal's name; null while it runs. */
  code = null;
  readonly child;
  readonly done: Promise<Started>;

  constructor(
    readonly argv: string[],
    options = {},
  ) {
    // In a session of its own, so that it has no terminal even when the tests have one.
    this.child = spawn(argv[0], argv.slice(1), { detached: true, ...options });
    this.child.stdin.on("error", () => {});
    for (const stream of ["stdout", "stderr"]) {
      this.child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
        this.output += text;
      });
    }
    this.done = new Promise((resolve, reject) => {
      this.child.on("error", reject).on("close", (code, signal) => {
        this.code = code ?? signal;
        resolve(this);
      });
    });
  }

  get pid() {
    return this.child.pid;
  }

  kill(signal = "SIGKILL") {
    this.child.kill(signal);
    return this.done;
  }
}

/** The stdout of a program that must succeed. */
export async function outputOf(argv: string[], options = {}) {
  const started = new Started(argv, options);
  started.child.stdin.end();
  const { code, stdout, output } = await started.done;
  if (code !== 0) throw new Error(`${argv.join(" ")} ended with ${code}:\n${output}`);
  return stdout;
}

/** `born` is the start time that /proc gives, which tells a process from a later one with its pid. */
export function isAlive(pid, born?) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ").at(-1).split(" ");
    // A thread of some other program may have been given the number since.
    const isThread = !readFileSync(`/proc/${pid}/status`, "latin1").includes(`Tgid:\t${Number(pid)}\n`);
    return fields[0] !== "Z" && !isThread && (born === undefined || fields[19] === born);
  } catch {
    return false;
  }
}

/** Waits for a truthy value. A probe that takes long is repeated less often, to leave the machine to the others. */
export async function until(probe, timeoutMs = 80_000) {
  const failure = new Error(`waited ${timeoutMs / 1000}s in vain for ${probe}`);
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; ) {
    const began = performance.now();
    const value = await probe();
    if (value) return value;
    await sleep(Math.min(1500, 25 + 3 * (performance.now() - began)));
  }
  throw failure;
}

/** Signals a process that may have just ended. */
export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
