/**
 * A file system. "Missing" and "already there" are answers; every other failure throws.
 * What it creates is private to its owner.
 */
export interface Files {
  list(dir: string): Promise<string[] | null>;
  /** Opens the file anew, so that a network file system shows what other hosts have written. */
  read(path: string, from?: number, limit?: number): Promise<Buffer | null>;
  /** The last bytes of a file. */
  tail(path: string, limit: number): Promise<Buffer | null>;
  /** Writes at an offset, creating the file if need be. After a failure any part of `data` may be there. */
  write(path: string, data: string | Buffer, offset: number): Promise<void>;
  /** Replaces the whole file in one step: a reader sees the old text or the new. */
  replace(path: string, data: string, options?: { executable?: boolean; sync?: boolean }): Promise<void>;
  /** Makes a file's data, or a folder's entries, survive a crash. */
  sync(path: string): Promise<void>;
  makeDir(path: string): Promise<void>;
  symlink(target: string, path: string): Promise<"made" | "exists" | "no folder">;
  readlink(path: string): Promise<string | null>;
  /** False if `from` is missing, or if `to` is a folder that holds something. */
  rename(from: string, to: string): Promise<boolean>;
  /** Removes a file or a whole folder, if it is there. */
  remove(path: string): Promise<void>;
}

export interface Clock {
  /** For records and display only: it can jump, and hosts disagree. */
  wall(): number;
  /** For every decision. */
  monotonic(): number;
  /** Returns a function that calls the timer off. */
  after(ms: number, callback: () => void): () => void;
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** A process id means something only on its own host, and with the time at which the process was born. */
export interface ProcessId {
  host: string;
  pid: number;
  born: string;
}

export type Liveness = "alive" | "suspended" | "dead" | "elsewhere";

export interface Processes {
  readonly self: ProcessId;
  liveness(process: ProcessId): Liveness;
}

export type Environment = Record<string, string>;

export interface Command {
  argv: string[];
  env: Environment;
  cwd: string;
  stdin?: string;
  /** After this long the command is killed, with its children. */
  timeoutMs: number;
}

export interface Reply {
  /** `unsent` if the program could not even be started. */
  status: number | "timeout" | "killed" | "unsent";
  stdout: string;
  stderr: string;
}

/** Where a site's scheduler commands run and its job folders lie. */
export interface Host {
  files: Files;
  /** Never rejects. */
  run(command: Command): Promise<Reply>;
}

/** A host that is reached over SSH. What cannot reach it rejects with the code `EHOSTUNREACH`. */
export interface RemoteHost extends Host {
  login(): Promise<{ user: string; home: string; platform: string; environment: Environment }>;
  /** For files and whole folders: checked, renamed into place, and skipped if they are there already. */
  upload(here: string, there: string): Promise<void>;
  /** False if there is nothing to fetch. */
  download(there: string, here: string): Promise<boolean>;
}
