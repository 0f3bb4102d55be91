import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { crc32 } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { countsOf } from "../../src/engine/graph/status.ts";
import { applyEntry } from "../../src/engine/state/apply.ts";
import { restore, save } from "../../src/engine/state/snapshot.ts";
import { State } from "../../src/engine/state/state.ts";
import { localFiles } from "../../src/hosts/local-files.ts";
import { isIntact, JournalWriter } from "../../src/journal/journal.ts";
import { packSnapshot, readSnapshot, SNAPSHOT_NUMBER } from "../../src/journal/snapshot.ts";
import { Layout } from "../../src/model/layout.ts";
import { planOfObject } from "../../src/workflow/load.ts";
import { pilotKind, pilotOpened, stateAfter, submitting } from "./events.ts";

/** Two tasks of 10,000 instances, all-to-all, with all but one of the first task's done. */
async function nearlyHalfDone() {
  const dir = mkdtempSync(`${tmpdir()}/drover-saved-`);
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const tasks = {
    a: { each: { i: "1..10000" }, run: "true" },
    b: { each: { j: "1..10000" }, after: "a", run: "true" },
  };
  const plan = await planOfObject(
    { tasks },
    { file: `${dir}/flow.json`, dir },
    { set: [], site: null, cores: 1, env: {} },
  );
  const state = new State();
  const layout = new Layout(dir);
  const journal = new JournalWriter(localFiles, layout.journal, 1, null);
  const record = (...events) => {
    journal.add({ at: 1000, events });
    applyEntry(state, { at: 1000, events });
  };
  record({ type: "planned", plan, choices: { set: [], site: null }, rerun: [], stale: [] });
  const { request } = state.graph.byTask.get("a").laneOf(0);
  record({ type: "marked", instances: [{ task: "a", runs: [[0, 9999]] }], as: "succeeded" });
  record(
    { type: "agent-opened", agent: "x", site: plan.sites[0], pilot: null },
    { type: "assigned", agent: "x", batch: { request, first: 1, instances: ["a/10000"] } },
  );
  await journal.save(true);
  writeFileSync(
    layout.snapshot,
    save(state, (plain) => packSnapshot(plain, journal.position)),
  );
  return { state, layout, file: `${layout.journal}/000001.jsonl` };
}

test("a restored state goes on as the one that was saved", async () => {
  const { state, layout } = await nearlyHalfDone();
  const { model } = await readSnapshot(localFiles, layout, restore);
  for (const each of [state, model]) {
    expect(countsOf(each.graph.totals)).toMatchObject({ succeeded: 9999, queued: 1, waiting: 10_000 });
    applyEntry(each, {
      at: 2000,
      events: [{ type: "settled", attempt: 1, instance: "a/10000", result: { outcome: "success" }, next: "succeeded" }],
    });
    expect([
      each.agents.get("x").waiting.size,
      ...Array.from(each.graph.lanes.get("local"), ({ size }) => size),
    ]).toEqual([0, 10_000]);
    expect(each.graph.byTask.get("b").gate.pairing.upstream.count).toBe(1);
  }
});

test("a snapshot is not trusted if it is damaged, or if the journal under it is", async () => {
  const { layout, file } = await nearlyHalfDone();
  const { position } = await readSnapshot(localFiles, layout, restore);
  const [journal, snapshot] = [readFileSync(file), readFileSync(layout.snapshot)];
  expect(await isIntact(localFiles, layout.journal, position)).toBe(true);
  writeFileSync(file, Buffer.from(journal).fill("x", 100, 101));
  expect(await isIntact(localFiles, layout.journal, position)).toBe(false);
  writeFileSync(file, journal.subarray(0, -5));
  expect(await readSnapshot(localFiles, layout, restore)).toBe(null);
  writeFileSync(file, journal);
  writeFileSync(layout.snapshot, snapshot.fill("A", 200, 240));
  expect(await readSnapshot(localFiles, layout, restore)).toBe(null);
});

test("the snapshot's number is raised when the fields of the state change", () => {
  const batch = (first) => ({ request: { resources: {} }, first, instances: ["a"] });
  const state = stateAfter(
    submitting("t", pilotKind),
    pilotOpened("t", 1),
    { type: "assigned", agent: "t.1", batch: batch(1) },
    submitting("u", { batch: batch(2) }),
  );
  const fields = save(state, (plain) => {
    const { saved, attempts, agents, submissions } = plain;
    const jobs = [...submissions.values()].flatMap((each) => [each, ...each.jobs.values()]);
    return [plain, saved, saved.extents, ...saved.data, ...attempts.values(), ...agents.values(), ...jobs].map(
      Object.keys,
    );
  });
  // Add a line for the new number, and never change an old one.
  const known = {
    1: 2406491068,
    2: 2518444097,
    3: 3518787583,
    4: 187000179,
    5: 827907363,
    6: 827907363,
    7: 1135183255,
  };
  expect(crc32(JSON.stringify(fields))).toBe(known[SNAPSHOT_NUMBER]);
});
