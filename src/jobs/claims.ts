import type { JobFolder } from "../model/layout.ts";
import { type Evidence, holderOfClaim, parseRecord, SEAL, type Sealing, type StartRecord } from "../model/records.ts";
import { parseJson } from "../model/text.ts";
import { LOST_NOTES, withRanks } from "../model/usage.ts";
import type { Files } from "../model/world.ts";

const STDERR_TAIL_BYTES = 4096;
/** Takes the place of a claim that was deleted. One that is only late to show keeps its own, for a link cannot replace it. */
const LOST_CLAIM = "lost";

/** By member: its last claim's number, and whether that start has exited. */
export async function scanClaims(
  files: Files,
  folder: JobFolder,
): Promise<Map<number, { last: number; recorded: number; ended: number }> | null> {
  const names = await files.list(folder.claims);
  if (names === null) return null;
  const members = new Map<number, { last: number; recorded: number; ended: number }>();
  for (const name of names) {
    const [, index, start, kind] = /^(\d+)\.(\d+)(?:\.(record|end))?$/.exec(name) ?? [];
    if (index === undefined) continue;
    const member = members.get(Number(index)) ?? { last: 0, recorded: 0, ended: 0 };
    member.last = Math.max(member.last, Number(start));
    if (kind) member.recorded = Math.max(member.recorded, Number(start));
    if (kind === "end") member.ended = Math.max(member.ended, Number(start));
    members.set(Number(index), member);
  }
  return members;
}

/** A member's last start: its number, its claim and its record. */
type LastStart = { start: number; claim: string; record: string; sealed: boolean };

/** Sealing takes the next number, which is also the only way to be sure which start is the last. */
async function lastStart(
  files: Files,
  folder: JobFolder,
  index: number,
  listed: number,
  seal: Sealing,
): Promise<LastStart> {
  let start = Math.max(0, listed - 1);
  let claim = "";
  let sealed = false;
  for (;;) {
    const next = folder.claim(index, start + 1);
    const isToSeal = seal === "if unstarted" ? start === 0 : seal;
    const made = isToSeal && start >= listed ? await files.symlink(SEAL, next) : null;
    if (made === "no folder") throw new Error(`${folder.claims} has gone`);
    let target = made === "made" ? SEAL : await files.readlink(next);
    if (target === null && start < listed && (await files.symlink(LOST_CLAIM, next)) === "made") target = LOST_CLAIM;
    if (target === null && (made === "exists" || start < listed)) throw new Error(`${next} cannot be read yet`);
    sealed = target === SEAL;
    if (target === null || sealed) break;
    [start, claim] = [start + 1, target];
  }
  if (start === 0) return { start, claim, record: "", sealed };
  claim ||= (await files.readlink(folder.claim(index, start))) ?? "";
  if (claim === "" && (await files.symlink(LOST_CLAIM, folder.claim(index, start))) === "made") claim = LOST_CLAIM;
  if (claim === "") throw new Error(`${folder.claim(index, start)} cannot be read yet`);
  return { start, claim, record: (await files.read(folder.record(index, start)))?.toString() ?? "", sealed };
}

async function notesIn(files: Files, dir: string): Promise<string[]> {
  const names = (await files.list(dir)) ?? [];
  const notes = await Promise.all(names.map(async (name) => (await files.read(`${dir}/${name}`))?.toString() ?? ""));
  return notes.length > 0 ? notes : [LOST_NOTES];
}

async function evidenceOf(files: Files, folder: JobFolder, index: number, last: LastStart): Promise<Evidence> {
  const { start, claim, sealed } = last;
  const record = parseRecord(last.record);
  if (record.hasRanks && sealed)
    record.usage = withRanks(record.usage, await notesIn(files, folder.ranks(index, start)));
  const hasToSay = record.exit?.code || record.cut;
  const log = start === 0 ? (sealed ? folder.schedulerLog : null) : hasToSay ? folder.log(index, start, "err") : null;
  const stderr = log === null ? "" : ((await files.tail(log, STDERR_TAIL_BYTES))?.toString() ?? "");
  const earlier: StartRecord[] = [];
  for (let number = 1; sealed && number < start; number++)
    earlier.push(parseRecord((await files.read(folder.record(index, number)))?.toString() ?? ""));
  return {
    start,
    holder: start > 0 && claim !== LOST_CLAIM ? holderOfClaim(claim) : null,
    sealed,
    record,
    earlier,
    stderr,
  };
}

/** Reads what some members of one submit have recorded, after sealing those that are to be sealed. */
export async function inspectClaims(
  files: Files,
  folder: JobFolder,
  members: { index: number; seal: Sealing }[],
): Promise<Evidence[]> {
  // Listing the folder first also clears what a network file system remembers as missing.
  const listed = await scanClaims(files, folder);
  const packed = listed === null ? await files.read(folder.records) : null;
  if (packed !== null) {
    const records = parseJson<LastStart[]>(packed.toString()) ?? [];
    const unstarted = { start: 0, claim: "", record: "", sealed: true };
    return Promise.all(members.map(({ index }) => evidenceOf(files, folder, index, records[index] ?? unstarted)));
  }
  // The submit may be yet to come, and must then find the seals.
  if (listed === null && members.some(({ seal }) => seal)) await files.makeDir(folder.claims);
  return Promise.all(
    members.map(async ({ index, seal }) =>
      evidenceOf(files, folder, index, await lastStart(files, folder, index, listed?.get(index)?.last ?? 0, seal)),
    ),
  );
}

/** Once every member is settled: packs the records into one file, and leaves only that, the script and the logs. */
export async function prune(files: Files, folder: JobFolder): Promise<void> {
  const listed = await scanClaims(files, folder);
  if (listed === null) return;
  const records: LastStart[] = [];
  await Promise.all(
    Array.from(listed, async ([index, { last }]) => {
      records[index] = { ...(await lastStart(files, folder, index, last, false)), sealed: true };
    }),
  );
  await files.replace(folder.records, JSON.stringify(records));
  // The seals go only after a late job has lost both the task and the folder to claim it in.
  await files.remove(`${folder.dir}/task.sh`);
  await files.rename(folder.claims, `${folder.claims}.settled`);
  const kept = [folder.script, folder.manifest, folder.records];
  if ((await files.read(folder.schedulerLog, 0, 1))?.length) kept.push(folder.schedulerLog);
  for (const name of (await files.list(folder.dir)) ?? []) {
    if (!/\.(out|err)$/.test(name) && !kept.includes(`${folder.dir}/${name}`))
      await files.remove(`${folder.dir}/${name}`);
  }
}
