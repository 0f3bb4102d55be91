import { describe } from "vitest";
import { test } from "../support/flow.ts";
import { valuesOf, workbookOf } from "./support.ts";

const FILES = {
  "case.ert": `-- A line, and what it is fitted to.
DEFINE <OUT> out/<CONFIG_FILE_BASE>
NUM_REALIZATIONS 4
RANDOM_SEED 123456789012345678901234567890
RUNPATH <OUT>/r<IENS>/i<ITER>
SETENV GREETING "hello -- $HOME"
INCLUDE model/steps.ert
GEN_KW LINE deck.tmpl deck.txt priors -- two numbers
GEN_DATA Y RESULT_FILE:y_%d.out REPORT_STEPS:2
OBS_CONFIG seen/observations
`,
  "model/steps.ert": `INSTALL_JOB line LINE
FORWARD_MODEL MAKE_DIRECTORY(<DIRECTORY>=made)
FORWARD_MODEL COPY_FILE(<FROM>=<CONFIG_PATH>/priors, <TO>=made/deep/copy)
FORWARD_MODEL SYMLINK(<TARGET>=deep/copy, <LINKNAME>=made/a--link)
DEFINE <NOTE> beaten
FORWARD_MODEL line(<SLOPE>=<a>, \\
  <NOTE>="it's; <IENS>, $")
`,
  "model/LINE":
    "EXECUTABLE line.sh\nARGLIST <SLOPE> <NOTE> <MORE>\nDEFAULT <MORE> none\nSTDOUT y_2.out\nTARGET_FILE said\n",
  "model/line.sh": `#!/bin/bash
echo "$2|$3|$GREETING|$_ERT_ITERATION_NUMBER" >said
echo "# y"
awk -v a="$1" '$1 == "LINE:b" { for (x = 0; x < 3; x++) print a * x + $2 }' parameters.txt
`,
  "deck.tmpl": "<a> <OUT> <IENS> <unknown>\n",
  priors: "a UNIFORM 0 2\nb TRUNCATED_NORMAL 1 1 -5 5 -- the offset\n",
  "seen/observations": `GENERAL_OBSERVATION ENDS { DATA = Y; RESTART = 2; INDEX_LIST = 0, 2; OBS_FILE = ends.txt; };
GENERAL_OBSERVATION MIDDLE
{
  DATA = Y; RESTART = 2; -- one value
  INDEX_LIST = 1; VALUE = 2; ERROR = 0.5;
};
`,
  "seen/ends.txt": "1 0.5\n3 0.5\n",
};

function ert(flow, more = "", spell = (text) => text) {
  const f = flow(null, { folder: "my case" });
  for (const [name, text] of Object.entries(FILES))
    f.write(name, name.endsWith(".sh") ? text : spell(name === "case.ert" ? text + more : text), 0o755);
  return f;
}

describe.concurrent("an ERT configuration", () => {
  test("gives the forward model what ERT gives it", async ({ flow, expect }) => {
    const f = ert(flow);
    await f.exits(0, "run case.ert --set mode=ensemble_smoother");
    const { a, b } = (await valuesOf(f))["simulate/1/2"];
    const own = (name) => f.read(`out/case/r2/i1/${name}`);
    expect(JSON.parse(own("parameters.json"))).toEqual({ a: { value: Number(a) }, b: { value: Number(b) } });
    expect(own("deck.txt")).toBe(`${Number(Number(a).toPrecision(6))} out/case 2 <unknown>\n`);
    expect(own("said")).toBe(`it's; 2, $|none|hello -- ${f.home}|1\n`);
    expect(own("made/a--link")).toBe(FILES.priors);
  });

  test("gives the same numbers as its import, as saved on Windows, and after a change of mode", async ({
    flow,
    expect,
  }) => {
    const [plain, imported, windows] = [
      ert(flow),
      ert(flow),
      ert(flow, "", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`),
    ];
    const MDA = "--set mode=es_mda --set weights=2,1";
    await plain.exits(0, "run case.ert");
    await plain.exits(0, `run case.ert ${MDA} --changed rerun`);
    await windows.exits(0, `run case.ert ${MDA}`);
    imported.edit((await plain.exits(0, `import case.ert ${MDA}`)).stdout);
    await imported.exits(0, "run flow.yaml");
    const values = await valuesOf(plain);
    expect(Object.keys(values)).toHaveLength(12);
    expect([await valuesOf(imported), await valuesOf(windows)]).toEqual([values, values]);
    expect((await plain.results())["simulate/0/0"]).toBe("succeeded: success");
    expect((await plain.exits(0, "run")).stdout).toContain("Nothing ran");
  });

  test("takes a design matrix, whose values beat the priors", async ({ flow, expect }) => {
    const f = ert(flow, "DESIGN_MATRIX d.xlsx DEFAULT_SHEET:Defaults\n");
    f.write(
      "d.xlsx",
      workbookOf({
        DesignSheet: [
          ["REAL", "a", "kind"],
          [0, 1, "low"],
          [3, 1.5, "high"],
          [9, 2, "x"],
        ],
        Defaults: [
          ["d", 4],
          ["a", 0],
        ],
      }),
    );
    await f.exits(0, "run case.ert");
    expect(Object.keys(await valuesOf(f))).toEqual(["simulate/0/0", "simulate/0/3"]);
    expect(JSON.parse(f.read("out/case/r3/i0/parameters.json"))).toMatchObject({
      a: { value: 1.5 },
      kind: { value: "high" },
      d: { value: 4 },
    });
  });

  test.for([
    ["SLURM", "PARTITION short", "EXCLUDE_HOST n1,n2", ["--partition=short", "--exclude=n1,n2", "--cpus-per-task=2"]],
    ["LSF", "LSF_QUEUE short", "EXCLUDE_HOST n1", ["-q short", "hname!='n1'"]],
    ["TORQUE", "QUEUE short", "CLUSTER_LABEL fast", ["-q short", "-l fast"]],
  ])("asks %s for its queue and limits", async ([system, queue, other, lines], { flow, expect }) => {
    const options = [queue, other].map((option) => `QUEUE_OPTION ${system} ${option}\n`).join("");
    const f = ert(
      flow,
      `QUEUE_SYSTEM ${system}\n${options}NUM_CPU 2\nMAX_RUNTIME 600\nMAX_SUBMIT 3\nREALIZATION_MEMORY 2Gb\n`,
    );
    const { stdout } = await f.exits(0, "plan case.ert --scripts");
    for (const words of lines) expect(stdout).toContain(words);
    expect((await f.exits(0, "import case.ert")).stdout).toMatch(/time: 600s\n +cores: 2\n +memory: 2G\n +retries: 2/);
  });

  test.for([
    ["FIELD PORO PARAMETER poro.roff INIT_FILES:p%d.roff", "FIELD PORO is not taken"],
    ["NUM_REALISATIONS 5", 'did you mean "NUM_REALIZATIONS"'],
    ["FORWARD_MODEL ECLIPSE100", "ECLIPSE100 is not installed"],
    ["HOOK_WORKFLOW w PRE_SIMULATION", "runs ERT's own workflows"],
    ["GEN_KW MORE nothing", "there is no file nothing"],
  ])("refuses %s at its line", async ([more, words], { flow, expect }) => {
    const { stderr } = await ert(flow, more).exits(2, "plan case.ert --set mode=es_mda");
    expect([stderr.slice(0, 14), stderr]).toEqual(["case.ert:11:1:", expect.stringContaining(words)]);
  });

  test("refuses an observation that it cannot use only where an update needs it", async ({ flow, expect }) => {
    const f = ert(flow);
    f.write(
      "seen/observations",
      `${FILES["seen/observations"]}SUMMARY_OBSERVATION OIL { KEY = FOPR; VALUE = 1; ERROR = 1; DATE = 2020-01-01; };`,
    );
    await f.exits(0, "plan case.ert");
    expect((await f.exits(2, "plan case.ert --set mode=es_mda")).stderr).toContain(
      "seen/observations:7:1: SUMMARY_OBSERVATION OIL is not taken",
    );
    f.write("seen/observations", FILES["seen/observations"].replace("RESTART = 2", "RESTART = 3"));
    expect((await f.exits(2, "plan case.ert")).stderr).toContain("no GEN_DATA gives Y at report step 3");
  });
});
