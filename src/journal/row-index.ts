import { crc32, deflateSync, inflateSync } from "node:zlib";
import { hashOf } from "../model/hash.ts";
import type { Files } from "../model/world.ts";
import { KeyTable } from "./key-table.ts";

const BLOCK_ROWS = 128;
/** A block's record in the file of keys: its length, and the hash of each row's key. */
const RECORD_BYTES = 4 + 4 * BLOCK_ROWS;
/** Fewer stay in the snapshot, so that a run of a few thousand tasks needs no more files. */
const BLOCKS_AT_ONCE = 32;
/** Enough for instances that end some thousands out of their order. More would only swell the heap in a scan. */
const BLOCKS_CACHED = 96;

type Keyed = [key: string, ...unknown[]];

/** How much one controller has written. */
interface Written {
  epoch: number;
  blocks: number;
  bytes: number;
  /** Of its file of keys. */
  checksum: number;
}

export interface SavedRows<Row> {
  written: Written[];
  unwritten: (Block & { data: Buffer })[];
  /** Too few to fill a block. */
  rest: Row[];
}

interface Block {
  record: Buffer;
  /** Deflated JSON, or where that lies. */
  data: Buffer | { path: string; offset: number };
}

/** Rows that are only ever added, to be found by key at a cost that hardly depends on how many there are. */
export class RowIndex<Row extends Keyed> {
  private written: Written[];
  private rest: Row[];
  private unwritten: SavedRows<Row>["unwritten"];
  private onDisk: Block[] = [];
  private opening: Promise<boolean> | undefined;
  private readonly table = new KeyTable();
  private readonly cache = new Map<Block, Row[]>();

  constructor(
    private readonly files: Files,
    private readonly dir: string,
    saved: SavedRows<Row> = { written: [], unwritten: [], rest: [] },
  ) {
    this.written = saved.written;
    this.unwritten = saved.unwritten;
    this.rest = saved.rest;
  }

  add(row: Row): void {
    if (this.rest.push(row) < BLOCK_ROWS) return;
    const data = deflateSync(JSON.stringify(this.rest), { level: 1 });
    const record = Buffer.allocUnsafe(RECORD_BYTES);
    record.writeUInt32LE(data.length);
    for (const [at, [key]] of this.rest.entries()) record.writeInt32LE(hashOf(key), 4 + 4 * at);
    // A copy, for zlib's own buffer is many times the size.
    this.unwritten.push({ record, data: Buffer.from(data) });
    this.rest = [];
  }

  /** After a failure, the next call writes it all again. */
  async save(epoch: number): Promise<SavedRows<Row>> {
    const { files, unwritten } = this;
    if (unwritten.length >= BLOCKS_AT_ONCE) {
      // The blocks that are about to be written are then the only ones that it has yet to learn of.
      await this.open();
      const others = this.written.filter((each) => each.epoch !== epoch);
      const { blocks = 0, bytes = 0, checksum = 0 } = this.written.find((each) => each.epoch === epoch) ?? {};
      const rows = Buffer.concat(unwritten.map(({ data }) => data));
      const keys = Buffer.concat(unwritten.map(({ record }) => record));
      await files.makeDir(this.dir);
      await files.write(this.path(epoch, "rows"), rows, bytes);
      // Keys are checked at a restart and rows are not, so rows must be safe first.
      await files.sync(this.path(epoch, "rows"));
      await files.write(this.path(epoch, "keys"), keys, blocks * RECORD_BYTES);
      const now = { blocks: blocks + unwritten.length, bytes: bytes + rows.length, checksum: crc32(keys, checksum) };
      this.written = [...others, { epoch, ...now }];
      const moved: Block[] = [];
      let offset = bytes;
      for (const { record, data } of unwritten) {
        moved.push({ record, data: { path: this.path(epoch, "rows"), offset } });
        offset += data.length;
      }
      this.onDisk = this.onDisk.concat(moved);
      this.unwritten = [];
    }
    return { written: this.written, unwritten: this.unwritten, rest: this.rest };
  }

  /** Whether the files are there, as far as that can be told without reading the rows. */
  async isWhole(): Promise<boolean> {
    return (await this.blocksOnDisk()) !== null;
  }

  /** False if the files are missing or damaged. */
  open(): Promise<boolean> {
    this.opening ??= this.blocksOnDisk().then((blocks) => {
      this.onDisk = blocks ?? [];
      return blocks !== null;
    });
    return this.opening;
  }

  /** Once it is open: the rows as they are at this call, oldest first. Null if the files are missing or damaged. */
  async find(key: string): Promise<Row[] | null> {
    const { onDisk, unwritten, table } = this;
    const blockAt = (row: number): Block | undefined => {
      const number = Math.floor(row / BLOCK_ROWS);
      return onDisk[number] ?? unwritten[number - onDisk.length];
    };
    table.reserve((onDisk.length + unwritten.length) * BLOCK_ROWS);
    for (let block = blockAt(table.size); block; block = blockAt(table.size))
      for (let at = 4; at < RECORD_BYTES; at += 4) table.add(block.record.readInt32LE(at));
    const latest = this.rest.filter((row) => row[0] === key);
    const found: Row[] = [];
    for (const number of table.find(hashOf(key))) {
      const row = (await this.rowsOf(blockAt(number) as Block))?.[number % BLOCK_ROWS];
      if (row === undefined) return null;
      if (row[0] === key) found.push(row);
    }
    return [...found, ...latest];
  }

  private path(epoch: number, kind: "keys" | "rows"): string {
    return `${this.dir}/${epoch}.${kind}`;
  }

  /** What cannot be read is as good as gone. */
  private read(path: string, from: number, limit: number): Promise<Buffer | null> {
    return this.files.read(path, from, limit).catch(() => null);
  }

  private async blocksOnDisk(): Promise<Block[] | null> {
    const found: Block[] = [];
    for (const { epoch, blocks, bytes, checksum } of this.written) {
      const path = this.path(epoch, "rows");
      const keys = await this.read(this.path(epoch, "keys"), 0, blocks * RECORD_BYTES);
      if (keys === null || crc32(keys) !== checksum || !(await this.read(path, bytes - 1, 1))?.length) return null;
      for (let at = 0, offset = 0; at < keys.length; offset += keys.readUInt32LE(at), at += RECORD_BYTES)
        found.push({ record: keys.subarray(at, at + RECORD_BYTES), data: { path, offset } });
    }
    return found;
  }

  private async rowsOf(block: Block): Promise<Row[] | null> {
    const { record, data } = block;
    const known = this.cache.get(block);
    if (known) return known;
    const bytes = "path" in data ? await this.read(data.path, data.offset, record.readUInt32LE()) : data;
    const rows = bytes && unpack<Row>(bytes);
    const [oldest] = this.cache.keys();
    if (oldest && this.cache.size >= BLOCKS_CACHED) this.cache.delete(oldest);
    if (rows) this.cache.set(block, rows);
    return rows;
  }
}

/** Deflate has a checksum of its own. */
function unpack<Row>(bytes: Buffer): Row[] | null {
  try {
    return JSON.parse(inflateSync(bytes).toString());
  } catch {
    return null;
  }
}
