import { describe } from "vitest";
import { localFiles } from "../../src/hosts/local-files.ts";
import { endCommands, localHost } from "../../src/hosts/local-host.ts";
import { test } from "../support/flow.ts";
import { until } from "../support/processes.ts";

const bash = (f, script, timeoutMs = 100_000) =>
  localHost.run({ argv: ["bash", "-c", script], env: f.env, cwd: f.dir, timeoutMs });
const STUBBORN = "trap '' TERM; await never & echo partial; mark $!; wait";

describe("commands", () => {
  test("get their folder, their environment and no input, and keep their streams apart", async ({ flow, expect }) => {
    const f = flow(null, { env: { WORD: "naïve" } });
    expect(await bash(f, 'cat; pwd; echo "$WORD${VITEST-}" >&2; exit 3')).toEqual({
      status: 3,
      stdout: `${f.dir}\n`,
      stderr: "naïve\n",
    });
  });

  test("are killed with their children at the deadline", async ({ flow, expect }) => {
    const f = flow(null);
    expect(await bash(f, STUBBORN, 3000)).toMatchObject({ status: "timeout", stdout: "partial\n" });
    await until(() => !f.living()[0]);
  });

  test("are killed with their children when drover leaves", async ({ flow, expect }) => {
    const f = flow(null);
    const reply = bash(f, STUBBORN);
    await f.untilMarks(1);
    endCommands();
    expect((await reply).status).toBe("killed");
    await until(() => !f.living()[0]);
  });

  test("have answered once they exit, even if a child holds their pipes", async ({ flow, expect }) => {
    expect(await bash(flow(null), "await never & echo 7")).toMatchObject({ status: 0, stdout: "7\n" });
  });

  test("are killed when they print without end", async ({ flow, expect }) => {
    expect((await bash(flow(null), "yes")).status).toBe("killed");
  });

  test("that cannot start say what is missing", async ({ flow, expect }) => {
    const f = flow(null);
    const run = (program, cwd) => localHost.run({ argv: [program], env: f.env, cwd, timeoutMs: 100_000 });
    expect(await run("no-such-command", f.dir)).toMatchObject({
      status: "unsent",
      stderr: "no-such-command: command not found",
    });
    expect(await run("true", f.path("gone"))).toMatchObject({ status: "unsent", stderr: `${f.path("gone")} has gone` });
    const tooLong = await localHost.run({
      argv: ["true", "x".repeat(1 << 22)],
      env: f.env,
      cwd: f.dir,
      timeoutMs: 100_000,
    });
    expect(tooLong).toMatchObject({ status: "unsent", stderr: expect.stringContaining("E2BIG") });
  });
});

describe("files", () => {
  test("what is missing is an answer, and not an error", async ({ flow, expect }) => {
    const gone = flow(null).path("gone/file");
    const { list, read, tail, readlink, rename, symlink } = localFiles;
    const answers = [
      list(gone),
      read(gone),
      tail(gone, 9),
      readlink(gone),
      rename(gone, `${gone}2`),
      symlink("x", gone),
    ];
    expect(await Promise.all(answers)).toEqual([null, null, null, null, false, "no folder"]);
  });

  test("only the first of two symlinks is made", async ({ flow, expect }) => {
    const path = flow(null).path("claim");
    expect([await localFiles.symlink("one", path), await localFiles.symlink("two", path)]).toEqual(["made", "exists"]);
    expect(await localFiles.readlink(path)).toBe("one");
  });

  test("a write that fails names its file", async ({ expect }) => {
    await expect(localFiles.write("/dev/full", "text", 0)).rejects.toThrow(/ENOSPC.*\/dev\/full/);
  });
});
