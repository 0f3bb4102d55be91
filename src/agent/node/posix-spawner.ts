import { constants as fileConstants, openSync } from "node:fs";
import { constants, endianness } from "node:os";
import { getSystemErrorName } from "node:util";
import type { LibraryHandle } from "koffi";
import { type Koffi, loadKoffi } from "./koffi.ts";
import type { Scratch } from "./scratch.ts";
import { type Exit, type Pipe, type Spawner, type SpawnRequest, systemError } from "./spawner.ts";

/** The constants and layouts below are those of 64-bit little-endian Linux, with glibc or musl. */
const ARCHITECTURES = ["x64", "arm64", "ppc64", "riscv64"];
const O_CLOEXEC = 0o2000000;
const F_SETFL = 4;
const SPAWN_FLAGS = 0x04 /* SETSIGDEF */ | 0x08 /* SETSIGMASK */ | 0x80; /* SETSID */
const WNOHANG = 1;
const PEEK_AT_EXITS = WNOHANG | 4 /* WEXITED */ | 0x1000000; /* WNOWAIT */
/** Larger than any libc's `posix_spawnattr_t`, `posix_spawn_file_actions_t` and `sigset_t`. */
const OPAQUE_BYTES = 512;
const CPU_MASK_BYTES = 1024;

const SIGNAL_NAMES = new Map(
  Object.entries(constants.signals)
    .reverse()
    .map(([name, number]) => [number, name.slice(3)]),
);

function bind(libc: LibraryHandle) {
  const call = (name: string, ...parameters: string[]): ((...args: unknown[]) => number) =>
    libc.func(name, "int", parameters);
  const pointer = "void *";
  return {
    spawn: call("posix_spawn", pointer, "str", pointer, pointer, pointer, pointer),
    initAttributes: call("posix_spawnattr_init", pointer),
    setFlags: call("posix_spawnattr_setflags", pointer, "short"),
    setDefaultSignals: call("posix_spawnattr_setsigdefault", pointer, pointer),
    setSignalMask: call("posix_spawnattr_setsigmask", pointer, pointer),
    initActions: call("posix_spawn_file_actions_init", pointer),
    destroyActions: call("posix_spawn_file_actions_destroy", pointer),
    addDup2: call("posix_spawn_file_actions_adddup2", pointer, "int", "int"),
    pipe2: call("pipe2", pointer, "int"),
    fcntl: call("fcntl", "int", "int", "..."),
    waitid: call("waitid", "int", "int", pointer, "int"),
    wait4: call("wait4", "int", pointer, "int", pointer),
    kill: call("kill", "int", "int"),
    getAffinity: call("sched_getaffinity", "int", "size_t", pointer),
    setAffinity: call("sched_setaffinity", "int", "size_t", pointer),
  };
}

/** C strings, and the addresses of each. The buffer lies outside the heap, so it does not move while it is held. */
interface Strings {
  bytes: Buffer;
  pointers: BigUint64Array;
}

/** Starts processes with `posix_spawn`, which unlike Node's own `spawn` does not copy the whole of Node first. */
class PosixSpawner implements Spawner {
  private readonly libc: ReturnType<typeof bind>;
  private readonly attributes = Buffer.alloc(OPAQUE_BYTES);
  private readonly actions = Buffer.alloc(OPAQUE_BYTES);
  private readonly ownCpus = Buffer.alloc(CPU_MASK_BYTES);
  private readonly devNull = openSync("/dev/null", "r");
  private readonly sharedEnvs = new WeakMap<readonly string[], Strings>();
  private readonly children = new Map<number, (exit: Exit) => void>();
  private ownKilobytes = 0;
  private text = Buffer.alloc(1 << 16);
  /** `argv` and then `envp`. */
  private table = new BigUint64Array(1024);
  /** For whatever a call hands back: a pid, two descriptors, a status, a `siginfo_t`. */
  private readonly numbers = new Int32Array(32);
  private readonly usage = new BigInt64Array(18);

  constructor(private readonly koffi: Koffi) {
    const libc = bind(koffi.load(null));
    this.libc = libc;
    libc.initAttributes(this.attributes);
    // Before glibc 2.26 it cannot start a session.
    if (libc.setFlags(this.attributes, SPAWN_FLAGS) !== 0) throw new Error("posix_spawn lacks POSIX_SPAWN_SETSID");
    libc.setDefaultSignals(this.attributes, Buffer.alloc(OPAQUE_BYTES, 0xff));
    libc.setSignalMask(this.attributes, Buffer.alloc(OPAQUE_BYTES));
    libc.getAffinity(0, CPU_MASK_BYTES, this.ownCpus);
    process.on("SIGCHLD", () => this.reap());
  }

  pipe(): Pipe {
    const { libc, numbers } = this;
    if (libc.pipe2(numbers, O_CLOEXEC) !== 0) throw systemError(getSystemErrorName(-this.koffi.errno()), "pipe");
    const pipe = { read: numbers[0] ?? -1, write: numbers[1] ?? -1 };
    libc.fcntl(pipe.read, F_SETFL, "int", fileConstants.O_NONBLOCK);
    return pipe;
  }

  spawn(request: SpawnRequest, exited: (exit: Exit) => void): number {
    const { libc, actions, numbers } = this;
    const envp = this.fillTable(request);
    libc.initActions(actions);
    libc.addDup2(actions, this.devNull, 0);
    libc.addDup2(actions, request.stdout, 1);
    libc.addDup2(actions, request.stderr, 2);
    // `posix_spawn` cannot pin, but a child inherits the affinity of the thread that starts it.
    if (request.cpus !== null) libc.setAffinity(0, CPU_MASK_BYTES, cpuMask(request.cpus));
    const error = libc.spawn(numbers, request.program, actions, this.attributes, this.table, envp);
    if (request.cpus !== null) libc.setAffinity(0, CPU_MASK_BYTES, this.ownCpus);
    libc.destroyActions(actions);
    if (error !== 0) throw systemError(getSystemErrorName(-error), request.program);
    const pid = numbers[0] ?? 0;
    this.children.set(pid, exited);
    return pid;
  }

  isExact(): boolean {
    return true;
  }

  hasGroup(group: number): boolean {
    return this.libc.kill(-group, 0) === 0;
  }

  killGroup(group: number): boolean {
    return this.libc.kill(-group, constants.signals.SIGKILL) === 0;
  }

  /** Returns the part of the table that is `envp`. */
  private fillTable({ argv, ownEnv, sharedEnv }: SpawnRequest): BigUint64Array {
    let shared = this.sharedEnvs.get(sharedEnv);
    if (shared === undefined) {
      const bytes = Buffer.alloc(bytesAtMost(sharedEnv) + OPAQUE_BYTES);
      shared = { bytes, pointers: new BigUint64Array(sharedEnv.length) };
      this.encode(sharedEnv, shared);
      this.sharedEnvs.set(sharedEnv, shared);
    }
    // The empty string holds the place of the null pointer that ends `argv`.
    const own = [...argv, "", ...ownEnv];
    const count = own.length + sharedEnv.length;
    if (this.table.length <= count) this.table = new BigUint64Array(2 * count);
    const size = bytesAtMost(own);
    if (this.text.length < size) this.text = Buffer.alloc(size);
    this.encode(own, { bytes: this.text, pointers: this.table });
    this.table[argv.length] = 0n;
    this.table.set(shared.pointers, own.length);
    this.table[count] = 0n;
    return this.table.subarray(argv.length + 1);
  }

  private encode(texts: readonly string[], { bytes, pointers }: Strings): void {
    const joined = `${texts.join("\0")}\0`;
    const isAscii = bytes.write(joined) === joined.length;
    const address = this.koffi.address(bytes);
    let offset = 0;
    texts.forEach((text, at) => {
      if (text.includes("\0")) throw systemError("EINVAL", "an argument or a variable holds a NUL character");
      pointers[at] = address + BigInt(offset);
      offset += (isAscii ? text.length : Buffer.byteLength(text)) + 1;
    });
  }

  /** Looks before it takes, since a child that Node itself started is Node's to wait for. */
  private reap(): void {
    const { libc, numbers, children } = this;
    const ended: (() => void)[] = [];
    while (children.size > 0) {
      numbers[4] = 0;
      libc.waitid(0, 0, numbers, PEEK_AT_EXITS);
      const pid = numbers[4];
      if (pid === 0) break;
      if (children.has(pid) && this.collect(pid, ended)) continue;
      for (const child of children.keys()) this.collect(child, ended);
      break;
    }
    for (const tell of ended) tell();
  }

  /** Our own peak only grows, so it is asked for again only when it might matter. The kernel's counts are not exact. */
  private isOwnSize(kilobytes: number): boolean {
    if (kilobytes > this.ownKilobytes) this.ownKilobytes = 1.05 * process.resourceUsage().maxRSS;
    return kilobytes <= this.ownKilobytes;
  }

  private collect(pid: number, ended: (() => void)[]): boolean {
    if (this.libc.wait4(pid, this.numbers, WNOHANG, this.usage) !== pid) return false;
    const status = this.numbers[0] ?? 0;
    const field = (at: number): number => Number(this.usage[at]);
    const cpuMs = Math.round((field(0) + field(2)) * 1000 + (field(1) + field(3)) / 1000);
    const number = status & 0x7f;
    const exit: Exit = {
      code: number === 0 ? (status >> 8) & 0xff : null,
      signal: number === 0 ? null : (SIGNAL_NAMES.get(number) ?? String(number)),
      usage: { cpuMs, peakBytes: field(4) * 1024, ...(this.isOwnSize(field(4)) && { isCeiling: true }) },
    };
    const exited = this.children.get(pid);
    this.children.delete(pid);
    ended.push(() => exited?.(exit));
    return true;
  }
}

function bytesAtMost(texts: readonly string[]): number {
  return texts.reduce((sum, text) => sum + 3 * text.length + 1, 1);
}

const mask = Buffer.alloc(CPU_MASK_BYTES);

function cpuMask(cpus: number[]): Buffer {
  mask.fill(0);
  for (const cpu of cpus) mask[cpu >> 3] = (mask[cpu >> 3] ?? 0) | (1 << (cpu & 7));
  return mask;
}

/** Null where `koffi` is not installed, or the system lacks something. */
export function posixSpawner(scratch: Scratch): Spawner | null {
  if (process.platform !== "linux" || endianness() !== "LE" || !ARCHITECTURES.includes(process.arch)) return null;
  try {
    return new PosixSpawner(loadKoffi(scratch));
  } catch {
    return null;
  }
}
