import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { until } from "./processes.ts";

const RUN = "run flow.yaml -j 4";
const HOSTILE = [
  "two words",
  "$(touch pwned)",
  "`touch pwned`",
  "'; touch pwned; '",
  '"quoted" \\ *',
  "line\nbreak",
  "-n",
  "../up %j $x",
  "naïve ☃",
  "__proto__",
  "007",
];

/**
 * What a task can count on wherever it runs. `test` must have the fixture `onSite(tasks, site, options)`, which makes a
 * `Flow` whose default site has those extra keys, and which keeps its `workflow`.
 */
export function taskBehaviour(test) {
  test.concurrent("tells an exit code, a signal and a time limit apart", async ({ onSite, expect }) => {
    const flow = onSite({
      fine: { run: "true" },
      code: { run: "exit 137" },
      killed: { run: "kill -KILL $$" },
      piped: { run: "false | true; mark" },
      slow: { run: "trap 'exit 0' TERM; await never & wait", time: "2s" },
    });
    const { stdout } = await flow.exits(1, RUN);
    const last = Object.fromEntries((await flow.status()).tasks.map(({ id, attempts }) => [id, attempts.at(-1)]));
    expect(last).toMatchObject({
      fine: { outcome: "success", exitCode: 0 },
      code: { outcome: "exit", exitCode: 137 },
      killed: { outcome: "signal", signal: "KILL" },
      piped: { outcome: "exit", exitCode: 1 },
      slow: { outcome: "timeout" },
    });
    expect(stdout).toContain("slow: ran out of time (2s)");
    expect(flow.marks()).toEqual([]);
  });

  test.concurrent("builds the environment in the documented order", async ({ onSite, expect }) => {
    const from = (source, names) => Object.fromEntries([...names].map((name) => [name, source]));
    const flow = onSite(
      {
        show: {
          env: { ...from("task", "DEF"), JOINED: "${A}+${v}" },
          each: { E: ["param"], F: ["param"] },
          setup: "F=task-setup",
          cwd: "made/${E}",
          threads: 1,
          run: `echo $A $B $C $D $E $F $JOINED $v $OMP_NUM_THREADS $DROVER_TASK $DROVER_ATTEMPT $DROVER_RESTART >seen
            printf '%s\\n' "$DROVER_RUN_DIR" "$DROVER_WORKFLOW_DIR" "$("$LAUNCH" echo launched)" "$(cat)" >>seen`,
        },
      },
      { env: from("site", "BCDEF"), setup: "export C=site-setup D=site-setup" },
      { env: from("shell", "ABCDEF") },
    );
    flow.edit({ ...flow.workflow, vars: { v: "1.10" } });
    await flow.exits(0, RUN);
    expect(flow.lines("made/param/seen")).toEqual([
      "shell site site-setup task param task-setup shell+1.10 1.10 1 show/param/param 1 0",
      flow.runDir,
      flow.dir,
      "launched",
      "",
    ]);
  });

  test.concurrent("keeps hostile values and folder names as text", async ({ onSite, expect }) => {
    const folder = `my runs/$(touch pwned) 'a' "b" %j #1`;
    // A file for each, since bash writes line by line, and so appends of several lines can interleave.
    const run = `printf '%s|%s|%s' "$value" "$copy" "$INHERITED" >"$(mktemp "$DROVER_WORKFLOW_DIR/seen/XXXXXX")"`;
    const flow = onSite(
      { echo: { each: { value: HOSTILE }, env: { copy: "${value}" }, run } },
      {},
      { folder, env: { INHERITED: HOSTILE.join() } },
    );
    flow.mkdir("seen");
    await flow.exits(0, RUN);
    const expected = HOSTILE.map((value) => `${value}|${value}|${HOSTILE.join()}`);
    expect(
      flow
        .list("seen")
        .map((name) => flow.read(`seen/${name}`))
        .sort(),
    ).toEqual(expected.sort());
    expect((await flow.status()).tasks.map(({ params }) => params.value)).toEqual(HOSTILE);
    expect((await flow.spawn(["find", flow.root, "-name", "pwned"]).done).stdout).toBe("");
  });

  test.concurrent("reports a failed setup of a task as such", async ({ onSite, expect }) => {
    const flow = onSite({ job: { setup: "echo before\nno-such-program\nmark setup", run: "mark" } });
    const { stdout } = await flow.exits(1, RUN);
    expect(stdout).toMatch(/job: setup failed.*no-such-program/);
    expect(flow.marks()).toEqual([]);
  });

  test.concurrent("reports a failed setup of a site as such", async ({ onSite, expect }) => {
    const flow = onSite({ job: { run: "mark" } }, { setup: "no-such-program" });
    const { stdout } = await flow.exits(1, RUN);
    expect(stdout).toMatch(/job: .*setup failed.*no-such-program/);
    expect(flow.marks()).toEqual([]);
  });

  test.concurrent("finds `module`, and lets a profile be sloppy", async ({ onSite, expect }) => {
    const flow = onSite(
      { job: { setup: "module load fftw", run: 'module load hdf5; mark "$PROFILE$LOADED"' } },
      { login_shell: true, setup: "module load gcc" },
    );
    flow.env.MODULESHOME = flow.path("modules");
    flow.write("modules/init/bash", 'false; echo "$unbound"; module() { export LOADED="$LOADED $2"; }\n');
    flow.write(`${flow.home}/.bash_profile`, `false; echo Welcome; export PROFILE=read PATH='${flow.env.PATH}'\n`);
    await flow.exits(0, RUN);
    expect(flow.marks()).toEqual(["read gcc fftw hdf5"]);
  });

  test.concurrent("retries by cause, after the delay, with more time", async ({ onSite, expect }) => {
    const flow = onSite({
      flaky: { run: 'echo "try $DROVER_ATTEMPT"; [ "$DROVER_ATTEMPT" = 2 ]', retries: { count: 5, delay: "2s" } },
      hopeless: { run: "exit 3", retries: 1 },
      choosy: { run: "exit 3", retries: { count: 2, on: ["timeout"] } },
      growing: {
        run: '[ "$DROVER_ATTEMPT" = 2 ] || await never; sleep 2',
        time: "1s",
        retries: { count: 1, on: ["timeout"], grow: { time: 60 } },
      },
    });
    await flow.exits(1, RUN);
    expect(await flow.results()).toEqual({
      flaky: "succeeded: exit, success",
      hopeless: "failed: exit, exit",
      choosy: "failed: exit",
      growing: "succeeded: timeout, success",
    });
    const [first, second] = (await flow.task("flaky")).attempts;
    expect(Date.parse(second.startedAt) - Date.parse(first.endedAt)).toBeGreaterThanOrEqual(1990);
    expect((await flow.exits(0, "logs flaky")).stdout).toBe("try 2\n");
    expect((await flow.exits(0, "logs flaky --attempt 1")).stdout).toBe("try 1\n");
    expect((await flow.exits(2, "logs flaky --attempt 3")).stderr).toContain("has had 2 attempts");
  });

  test.concurrent("a cancel ends stubborn children and daemons, and is not retried", async ({ onSite, expect }) => {
    const flow = onSite({
      job: {
        retries: 3,
        run: `bash -c 'trap "" TERM; mark $$; await never' &
          setsid -f bash -c 'mark $$; await never'
          mark $$; wait`,
      },
    });
    const run = flow.start(RUN);
    await flow.untilMarks(3);
    await flow.exits(0, "cancel");
    expect(flow.living()).not.toContain(true);
    expect((await run.done).code).toBe(3);
    expect(await flow.results()).toEqual({ job: "cancelled: cancelled" });
  });

  test.concurrent("waits for writers that outlast the script, and only then checks", async ({ onSite, expect }) => {
    const slowly = (file) => `{ cat >/dev/null; sleep 2; echo whole >${file}; }`;
    const busily = "SECONDS=0; while ((SECONDS < 5)); do :; done; echo whole >$out";
    const writers = {
      plain: `seq 9 > >(${slowly("$out")})`,
      silent: `seq 9 > >(exec >/dev/null 2>&1; ${slowly("$out")})`,
      errors: `seq 9 2> >(${slowly("$out")})`,
      branch: `seq 9 | tee >(${slowly("$out")}) >/dev/null`,
      nested: `bash -c '(seq 9 > >(${slowly("$out")}))'`,
      apart: `seq 9 > >(timeout 60 bash -c '${slowly("$out")}')`,
      child: `seq 9 > >(cat >/dev/null; sleep 2 </dev/null && echo whole >$out)`,
      parallel: `{ seq 9 > >(cat >/dev/null; sleep 5; echo whole >$out); } & wait`,
      // These two look like monitors, but for their computing.
      busy: `bash -c 'seq 9 > >(${busily})' & wait`,
      opened: `mkfifo $out.pipe; bash -c 'exec 3<$out.pipe; cat <&3 >/dev/null; ${busily}' & seq 9 >$out.pipe`,
      fifo: `mkfifo $out.pipe; ${slowly("$out")} <$out.pipe & seq 9 >$out.pipe`,
    };
    const tasks = Object.entries(writers).flatMap(([name, run]) => [
      [name, { run, env: { out: name } }],
      [`${name}-files`, { run, env: { out: `${name}-files` }, outputs: `${name}-files`, stdout: `${name}.log` }],
    ]);
    const flow = onSite(Object.fromEntries(tasks));
    const { stdout } = await flow.exits(0, RUN);
    for (const [name] of tasks) expect([name, flow.read(name)]).toEqual([name, "whole\n"]);
    expect(stdout).not.toContain("background");
  });

  test.concurrent("a task that names files keeps its variables, whatever their names", async ({ onSite, expect }) => {
    const names = [
      "task",
      "out",
      "err",
      "stage",
      "inputs",
      "outputs",
      "path",
      "from",
      "to",
      "at",
      "code",
      "cut",
      "before",
    ];
    const run = `printenv ${names.join(" ")} >seen`;
    const env = Object.fromEntries(names.map((name) => [name, name]));
    const flow = onSite({ job: { run, env, stage: { copy: "flow.yaml" }, outputs: "seen", stdout: "log" } });
    await flow.exits(0, RUN);
    expect(flow.lines("seen")).toEqual(names);
  });

  test.concurrent("kills what a task leaves in the background, and says so", async ({ onSite, expect }) => {
    const daemon = "sleep 600 & mark $!";
    const flow = onSite({
      daemon: { run: daemon },
      files: { run: `${daemon}; echo out; printf unfinished >&2`, stdout: "out", expect: { stdout: "out" } },
      holder: { run: `exec > >(sort >sorted); ${daemon}; echo b; echo a` },
      stuck: { run: "echo > >(mark $BASHPID; exec sleep 600)" },
    });
    const { stdout } = await flow.exits(0, RUN);
    expect(flow.living()).not.toContain(true);
    expect(flow.read("sorted")).toBe("a\nb\n");
    const said = "drover: killed what still ran in the background: sleep";
    for (const { id, attempts } of (await flow.status()).tasks) {
      expect(attempts).toMatchObject([{ outcome: "success", detail: said }]);
      expect(stdout).toMatch(new RegExp(`${id}.* succeeded, but drover killed .*: sleep; .*wait`));
    }
    expect((await flow.exits(0, "logs daemon --stderr")).stdout).toBe(`${said}\n`);
  });

  test.concurrent("a writer that outlasts the script is held to the task's time", async ({ onSite, expect }) => {
    const job = { run: "echo > >(await never)", time: "3s" };
    const flow = onSite({ job, files: { ...job, stdout: "out" } });
    await flow.exits(1, RUN);
    expect(await flow.results()).toEqual({ job: "failed: timeout", files: "failed: timeout" });
  });

  test.concurrent("a busy monitor is ended at the task's time, and the script's result stands", async ({
    onSite,
    expect,
  }) => {
    const job = { run: "echo >out; echo | { bash -c 'mark $$; while :; do :; done' <&0 & }", time: "8s" };
    const flow = onSite({
      job,
      files: { ...job, outputs: "out", cwd: "files" },
      saves: { ...job, checkpoint: { before: "1s" } },
      fails: { ...job, run: `${job.run}; exit 3` },
      unfinished: { ...job, run: `${job.run}; await never`, outputs: "out", cwd: "unfinished" },
    });
    await flow.exits(1, RUN);
    const cut = [
      { outcome: "success", detail: expect.stringMatching(/killed what still ran in the background: .*bash/) },
    ];
    expect(Object.fromEntries((await flow.status()).tasks.map(({ id, attempts }) => [id, attempts]))).toMatchObject({
      job: cut,
      files: cut,
      saves: cut,
      fails: [{ outcome: "exit", exitCode: 3 }],
      unfinished: [{ outcome: "timeout" }],
    });
    expect(flow.living()).not.toContain(true);
  });

  test.concurrent("does not wait for a monitor whose stdin happens to be a pipe", async ({ onSite, expect }) => {
    // Taken for a reader, it would last its 20 rounds, and leave a mark.
    const monitor = "for i in {1..20}; do sleep 1; date >>log; done; mark";
    const tasks = [`bash <<'X' &\n${monitor}\nX`, `echo a | while read x; do bash -c '${monitor}' & done`]
      .flatMap((run) => [{ run }, { run, stdout: "out" }])
      .map((task, at) => [`way${at}`, { ...task, cwd: `${at}` }]);
    const flow = onSite(Object.fromEntries(tasks));
    await flow.exits(0, RUN);
    expect(flow.marks()).toEqual([]);
    for (const { attempts } of (await flow.status()).tasks) expect(attempts[0].detail).toMatch(/background: .*bash/);
  });

  test.concurrent("explains exit code 141", async ({ onSite, expect }) => {
    const flow = onSite({
      peek: { run: "seq 1000000 | head -1" },
      mended: { run: "set +o pipefail; seq 1000000 | head -1" },
    });
    const told = [await flow.exits(1, RUN), await flow.exits(0, "why peek"), await flow.exits(0, "status")];
    for (const { stdout } of told) expect(stdout).toMatch(/peek.*SIGPIPE.*set \+o pipefail/);
    expect((await flow.task("mended")).state).toBe("succeeded");
  });

  test.concurrent("stages copies of what links lead to, and never changes an original", async ({ onSite, expect }) => {
    const change = (...paths) => paths.map((path) => `echo changed >>${path}; cat ${path} >>seen`).join("; ");
    const inCase = ["relative", "absolute", "folder/grid", "sub/deep", "plain"].map((name) => `case/${name}`);
    const folder = { stage: { case: "case" }, run: change(...inCase) };
    const file = { stage: { grid: "common/grid" }, run: change("grid") };
    const tasks = {
      fresh: folder,
      alias: { ...folder, stage: { case: "alias" } },
      linked: folder,
      earlier: folder,
      elsewhere: folder,
      again: {
        ...folder,
        retries: 1,
        run: `first again || { ${folder.run}; exit; }; ln -sf $PWD/../../common/other case/plain; false`,
      },
      file: { ...file, stage: { grid: "case/relative" } },
      soft: file,
      hard: file,
      into: { ...file, stage: { ".": "common/grid" } },
    };
    const flow = onSite(
      Object.fromEntries(Object.entries(tasks).map(([name, task]) => [name, { ...task, cwd: `runs/${name}` }])),
    );
    const originals = ["common/grid", "common/other", "case/plain"];
    for (const path of originals) flow.write(path, "original\n");
    await flow.spawn([
      "bash",
      "-ec",
      `mkdir -p case/sub runs/{linked,earlier,elsewhere,soft,hard,into,scratch}
      ln -s case alias; ln -s ../case common/back; ln -s ../../common/grid case/sub/deep
      (cd case; ln -s ../common/grid relative; ln -s "$PWD/../common/grid" absolute; ln -s ../common folder
       ln -s . here; ln -s .. up; ln -s ../runs runs; ln -s self self; ln -s run.log latest; ln -s "$PWD/new" gone)
      ln -s ../../case runs/linked/case; cp -RP case runs/earlier/; ln -s ../scratch runs/elsewhere/case
      ln -s ../../common/grid runs/soft/; ln common/grid runs/hard/; ln -s ../../common/grid runs/into/`,
    ]).done;
    await flow.exits(0, RUN);
    for (const [name, { run }] of Object.entries(tasks))
      expect([name, flow.read(`runs/${name}/seen`)]).toEqual([
        name,
        "original\nchanged\n".repeat(run === file.run ? 1 : 5),
      ]);
    for (const path of originals) expect(flow.read(path)).toBe("original\n");
    expect(flow.list("runs/scratch")).toEqual([
      "absolute",
      "folder",
      "here",
      "latest",
      "plain",
      "relative",
      "self",
      "sub",
    ]);
    const { stdout } = await flow.exits(0, "logs fresh --stderr");
    expect(stdout.match(/\w+(?= is not staged)/g)?.sort()).toEqual(["back", "gone", "runs", "up"]);
    expect(stdout).toContain("latest is staged as a link: it is a broken link to run.log");
  });

  test.concurrent("stages into a shared folder without touching what another instance has open", async ({
    onSite,
    expect,
  }) => {
    const job = { stage: { app: "app" }, cwd: "shared" };
    const flow = onSite({
      first: { ...job, run: "ln app/data app/lib/deep .; echo new | tee ../app/data >../app/lib/deep" },
      second: { ...job, after: "first", run: "cat data deep app/data app/lib/deep >seen" },
    });
    for (const path of ["app/data", "app/lib/deep"]) flow.write(path, "old\n");
    await flow.exits(0, RUN);
    expect(flow.read("shared/seen")).toBe("old\nold\nnew\nnew\n");
    expect(readdirSync(flow.path("shared/app")).sort()).toEqual(["data", "lib"]);
  });

  test.concurrent("stages a link that stays inside its folder as a link to the copy", async ({ onSite, expect }) => {
    const job = { stage: { app: "app" }, run: "echo changed >>app/bin/absolute; cat app/libexec/tool >seen" };
    const flow = onSite({
      fresh: { ...job, cwd: "fresh" },
      earlier: { ...job, cwd: "earlier" },
      shared: { each: { i: "1..4" }, stage: job.stage, cwd: "shared", run: "cat app/bin/tool app/lib/near" },
    });
    for (const path of ["app/libexec/tool", "app/lib/real"]) flow.write(path, "original\n");
    await flow.spawn([
      "bash",
      "-ec",
      `mkdir app/bin earlier; ln -s real app/lib/near; ln -s lib app/lib64; ln -s "$PWD/app" app/root
      (cd app/bin; ln -s ../libexec/tool .; ln -s "$PWD/../libexec/tool" absolute; ln -s ../../app/lib/ around; ln -s .. up)
      cp -RP app earlier/`,
    ]).done;
    await flow.exits(0, RUN);
    const targets = {
      "lib/near": "real",
      lib64: "lib",
      root: ".",
      "bin/tool": "../libexec/tool",
      "bin/absolute": "../libexec/tool",
      "bin/around": "../lib",
      "bin/up": "..",
    };
    for (const cwd of ["fresh", "earlier", "shared"])
      expect(Object.keys(targets).map((path) => readlinkSync(flow.path(`${cwd}/app/${path}`)))).toEqual(
        Object.values(targets),
      );
    expect(["app/libexec/tool", "fresh/seen", "earlier/seen"].map((path) => flow.read(path))).toEqual([
      "original\n",
      "original\nchanged\n",
      "original\nchanged\n",
    ]);
  });

  test.concurrent("stages a subfolder to where a link in its place leads", async ({ onSite, expect }) => {
    const flow = onSite({ job: { stage: { ".": "tpl" }, cwd: "run", run: "echo changed >>in/deck" } });
    for (const path of ["tpl/out/seed", "tpl/in/deck"]) flow.write(path, "original\n");
    const links = "ln -s ../shared run/out; ln -s ../tpl/in run/in; ln -s ../in/deck tpl/out/deck";
    await flow.spawn(["bash", "-ec", `mkdir run shared; ${links}`]).done;
    await flow.exits(0, RUN);
    expect([readlinkSync(flow.path("run/out")), flow.list("shared")]).toEqual(["../shared", ["deck", "seed"]]);
    expect([flow.read("shared/deck"), flow.read("tpl/in/deck")]).toEqual(["original\n", "original\n"]);
  });

  test.concurrent("leaves alone what is staged onto itself", async ({ onSite, expect }) => {
    const flow = onSite({
      same: { stage: { data: "data", deck: "common/deck", "common/deck": "deck2" }, run: "true" },
      onto: { stage: { ".": "case" }, cwd: "common", run: "true" },
      behind: { stage: { "in/deck": "common/deck" }, cwd: "run", run: "mark" },
      inside: { stage: { copy: "case" }, cwd: "case/run", run: "mark" },
    });
    flow.write("common/deck", "deck");
    const links = "ln -s common data; ln -s common/deck deck2; ln -s ../common/deck case; ln -s ../common run/in";
    await flow.spawn(["bash", "-ec", `mkdir case run; ${links}`]).done;
    const { stdout } = await flow.exits(1, RUN);
    expect(stdout).toMatch(/behind: .*in\/deck is .* itself, by way of a link to its folder; remove that link/);
    expect(stdout).toMatch(/inside: .*cannot be staged as copy, which lies inside it/);
    expect(await flow.results()).toMatchObject({ same: "succeeded: success", onto: "succeeded: success" });
    expect([flow.read("common/deck"), lstatSync(flow.path("data")).isSymbolicLink(), flow.marks()]).toEqual([
      "deck",
      true,
      [],
    ]);
  });

  test.concurrent("judges inputs and outputs through their links", async ({ onSite, expect }) => {
    const flow = onSite({
      source: { stage: { copy: "broken" }, run: "true" },
      input: { inputs: "broken", run: "true" },
      dangling: { outputs: "made", run: "ln -s nowhere made" },
      stale: { outputs: "old", run: "head -c 1000000 /dev/zero >filler" },
      untouched: { outputs: "kept", run: "true" },
      relinked: { outputs: "latest", run: "ln -sf data latest" },
      through: { outputs: "out", run: "echo new >>out" },
    });
    const links = "ln -s nowhere broken; ln -s nowhere old/; ln -s data kept; ln -s data latest; ln -s target out";
    await flow.spawn(["bash", "-ec", `mkdir old; touch data target; ${links}`]).done;
    await flow.exits(1, RUN);
    const details = (await flow.status()).tasks.map(({ id, attempts: [{ detail }] }) => [id, detail]);
    expect(Object.fromEntries(details)).toEqual({
      source: `there is nothing to stage at ${flow.path("broken")}, which is a broken link to nowhere`,
      input: "the input broken is a broken link to nowhere",
      dangling: "the output made is a broken link to nowhere",
      stale: "the output old is left over from before",
      untouched: "the output kept is left over from before",
      relinked: null,
      through: null,
    });
  });

  test.concurrent("logs -f follows a task to its end, with the streams apart", async ({ onSite, expect }) => {
    const flow = onSite({ job: { run: "echo one; echo oops >/dev/stderr; await more; printf two" } });
    await flow.exits(0, `${RUN} --detach`);
    const follower = flow.start("logs job -f");
    await until(() => follower.stdout === "one\n");
    flow.open("more");
    expect(await follower.done).toMatchObject({ code: 0, stdout: "one\ntwo" });
    expect((await flow.exits(0, "logs job --stderr")).stdout).toBe("oops\n");
  });

  test.concurrent("a task that ran out of time stays failed over a restart", async ({ onSite, expect }) => {
    const flow = onSite({
      slow: { run: "mark; await never", time: "2s" },
      alert: { after: "slow:fail", run: "mark; await end" },
    });
    const run = flow.start(RUN);
    await until(() => flow.marks().includes("alert"));
    await run.kill();
    flow.open("end");
    await flow.exits(0, RUN);
    expect(await flow.results()).toEqual({ slow: "failed: timeout", alert: "succeeded: success" });
    expect(flow.marks()).toEqual(["alert", "slow"]);
  });

  test.concurrent("SIGKILL of the controller at any moment repeats and loses nothing", async ({ onSite, expect }) => {
    const step = (after) => ({ ...after, each: { i: "1..4" }, run: "mark; sleep 0.$i" });
    const flow = onSite({
      a: step({}),
      b: step({ after: "a" }),
      c: step({ after: "b" }),
      last: { after: "c", run: "mark; await end" },
    });
    const journalSize = () =>
      flow
        .list(`${flow.runDir}/journal`)
        .reduce((sum, name) => sum + flow.lines(`${flow.runDir}/journal/${name}`).length, 0);
    // Each controller dies at once, or just after one of its next few entries, so the moments follow the work.
    for (let round = 0; round < 25 && !flow.marks().includes("last"); round++) {
      const target = journalSize() + 2 + Math.floor(Math.random() * 4);
      const run = flow.start(RUN);
      if (round === 0) await until(() => existsSync(flow.runDir));
      else await until(() => journalSize() >= target || flow.marks().includes("last") || run.code !== null);
      expect((await run.kill()).code).toBe("SIGKILL");
    }
    flow.open("end");
    await flow.exits(0, RUN);
    const results = await flow.results();
    expect(flow.marks()).toEqual(Object.keys(results).sort());
    expect(Object.values(results)).toEqual(Array(13).fill("succeeded: success"));
  });
}
