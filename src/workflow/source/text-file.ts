import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { codeOf, InputError, messageOf } from "../../model/errors.ts";
import { formatSize } from "../../model/units.ts";

/** What Windows-1252 has from 0x80 to 0x9f, where it differs from Latin-1. Some Node releases decode it as Latin-1. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

/** A file that a person wrote, on any system, with `\n` for line ends. Null if it is missing. */
export function readTextFile(path: string, mostBytes: number, remedy: string): string | null {
  const bytes = readBytes(path, mostBytes, remedy);
  return bytes && textOfBytes(bytes);
}

export function textOfBytes(bytes: Buffer): string {
  return decode(bytes)
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n");
}

/** Null if the file is missing. `remedy` is for one that is too large. */
export function readBytes(path: string, mostBytes: number, remedy: string): Buffer | null {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) {
      throw new InputError(`it is ${stats.isDirectory() ? "a folder" : "a pipe or a device"}; name a plain file`);
    }
    if (stats.size > mostBytes) {
      throw new InputError(`it is over ${formatSize(mostBytes)}; ${remedy}`);
    }
    return readFileSync(path);
  } catch (error) {
    const code = codeOf(error);
    if (code === null) throw error;
    if (code === "ENOENT" || code === "ENOTDIR") return null;
    throw new InputError(`it cannot be read (${messageOf(error)}); check the path and its permissions`);
  }
}

function decode(bytes: Buffer): string {
  const [first, second] = bytes;
  const pairs = bytes.subarray(0, bytes.length - (bytes.length % 2));
  // With no byte order mark, UTF-16 shows by the zero in its first character.
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return pairs.toString("utf16le");
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return pairs.swap16().toString("utf16le");
  if (isUtf8(bytes)) return bytes.toString("utf8");
  return bytes.toString("latin1").replace(/[\x80-\x9f]/g, (byte) => WINDOWS_1252.charAt(byte.charCodeAt(0) - 0x80));
}
