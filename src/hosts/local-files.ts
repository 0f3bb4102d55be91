import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { codeOf } from "../model/errors.ts";
import type { Files } from "../model/world.ts";

function unless<T, U>(codes: string[], instead: U, call: () => T): T | U {
  try {
    return call();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? "")) return instead;
    throw error;
  }
}

function withFile<T>(path: string, flags: string | number, mode: number, use: (fd: number) => T): T {
  const fd = fs.openSync(path, flags, mode);
  try {
    return use(fd);
  } catch (error) {
    // A failed write does not say which file it was.
    if (error instanceof Error) error.message += ` '${path}'`;
    throw error;
  } finally {
    fs.closeSync(fd);
  }
}

function writeAll(fd: number, data: string | Buffer, offset: number): void {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(fd, bytes, done, bytes.length - done, offset + done);
}

const scratch = Buffer.allocUnsafe(4096);

/** Most reads are polls that find little, and asking for the file's size would cost more than they do. */
function readAt(fd: number, from: number, limit: number): Buffer {
  const length = fs.readSync(fd, scratch, 0, Math.min(limit, scratch.length), from);
  if (length < scratch.length) return Buffer.from(scratch.subarray(0, length));
  const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(limit, fs.fstatSync(fd).size - from)));
  return bytes.subarray(0, fs.readSync(fd, bytes, 0, bytes.length, from));
}

const MISSING = ["ENOENT", "ENOTDIR", "ESTALE"];

/** The calls are synchronous underneath: a trip through the thread pool costs more than most of them take. */
export const localFiles: Files = {
  list: async (dir) => unless(MISSING, null, () => fs.readdirSync(dir)),

  read: async (path, from = 0, limit = Number.POSITIVE_INFINITY) =>
    unless(MISSING, null, () => withFile(path, "r", 0, (fd) => readAt(fd, from, limit))),

  async tail(path, limit) {
    const size = unless(MISSING, null, () => withFile(path, "r", 0, (fd) => fs.fstatSync(fd).size));
    return size === null ? null : localFiles.read(path, Math.max(0, size - limit), limit);
  },

  write: async (path, data, offset) =>
    withFile(path, fs.constants.O_WRONLY | fs.constants.O_CREAT, 0o600, (fd) => writeAll(fd, data, offset)),

  async replace(path, data, options = {}) {
    const draft = `${dirname(path)}/.${basename(path)}.${process.pid}`;
    try {
      withFile(draft, "w", options.executable ? 0o700 : 0o600, (fd) => {
        writeAll(fd, data, 0);
        if (options.sync) fs.fsyncSync(fd);
      });
      fs.renameSync(draft, path);
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    }
  },

  // Some file systems cannot sync a folder, and have no need to.
  sync: async (path) => unless(["EINVAL", "ENOTSUP"], undefined, () => withFile(path, "r", 0, fs.fdatasyncSync)),

  async makeDir(path) {
    fs.mkdirSync(path, { recursive: true, mode: 0o700 });
  },

  symlink: async (target, path) =>
    unless(MISSING, "no folder", () =>
      unless(["EEXIST"], "exists" as const, () => {
        fs.symlinkSync(target, path);
        return "made" as const;
      }),
    ),

  readlink: async (path) => unless(MISSING, null, () => fs.readlinkSync(path)),

  rename: async (from, to) =>
    unless([...MISSING, "ENOTEMPTY", "EEXIST"], false, () => {
      fs.renameSync(from, to);
      return true;
    }),

  remove: async (path) => fs.rmSync(path, { recursive: true, force: true }),
};
