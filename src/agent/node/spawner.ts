import type { Usage } from "../../model/usage.ts";

export interface SpawnRequest {
  /** A path; no search is made. */
  program: string;
  argv: string[];
  /** `NAME=value` entries with distinct names. The first list is the same object for many tasks. */
  sharedEnv: readonly string[];
  ownEnv: string[];
  stdout: number;
  stderr: number;
  /** The system's CPU numbers; null to leave it unpinned. */
  cpus: number[] | null;
}

export interface Exit {
  /** One of these two is null. The signal is named without `SIG`. */
  code: number | null;
  signal: string | null;
  usage?: Usage;
}

/** A real pipe, which unlike a socket can be opened again as `/dev/stdout`. Only the reading end does not block. */
export interface Pipe {
  read: number;
  write: number;
  /** To be called when it has been read to its end. */
  recycle?(): void;
}

/** Starts processes in our current folder, each in a new session, with default signals and no input. */
export interface Spawner {
  pipe(): Pipe;
  /** Returns the pid, or throws an error with the system's code. */
  spawn(request: SpawnRequest, exited: (exit: Exit) => void): number;
  /** Whether `spawn` will either start this file as the kernel does, or throw. */
  isExact(program: string, isPinned: boolean): boolean;
  /** Whether a process group has any member. */
  hasGroup(group: number): boolean;
  /** Sends KILL to a process group; false if it is empty. */
  killGroup(group: number): boolean;
}

export function systemError(code: string, what: string): Error {
  return Object.assign(new Error(`${what}: ${code}`), { code });
}
