import { expect, test } from "vitest";
import { condor } from "../../src/schedulers/condor/index.ts";
import { flux } from "../../src/schedulers/flux/index.ts";
import { lsf } from "../../src/schedulers/lsf/index.ts";
import { pbs } from "../../src/schedulers/pbs/index.ts";
import { torque } from "../../src/schedulers/pbs/torque.ts";
import { sge } from "../../src/schedulers/sge/index.ts";
import { slurm } from "../../src/schedulers/slurm/index.ts";
import { specOf } from "../support/specs.ts";

// The replies of LSF and PBS follow their manuals. Slurm, Grid Engine and HTCondor are also asked for real.

/** `replies` are by command line. Any other command fails. */
function nodesOf(scheduler, replies, queue = null, directives = []) {
  const conversation = scheduler.nodes({ queue, directives });
  let turn = conversation.next();
  while (!turn.done) {
    const [, stdout] =
      Object.entries(replies).find(([pattern]) => new RegExp(pattern).test(turn.value.argv.join(" "))) ?? [];
    turn = conversation.next({ status: stdout === undefined ? 1 : 0, stdout: stdout ?? "", stderr: "" });
  }
  return turn.value.nodes ? Object.fromEntries(turn.value.nodes.map(({ name, down }) => [name, down])) : turn.value;
}

test.each(Object.entries({ slurm, lsf, pbs, sge, condor, flux }))("no answer of %s is no list", (_, scheduler) => {
  expect(nodesOf(scheduler, {})).toEqual({ failure: expect.any(String), isFinal: false });
});

test("Slurm's busy and sleeping nodes are up, and reserved ones for those who name a reservation", () => {
  const states = ["allocated+|none", "idle~|none", "mixed-|none", "idle*|none", "draining|fan", "reserved|none"];
  const sinfo = `Welcome\n${states.map((state, at) => `n${at}|batch*|${state}\n`).join("")}g1|gpu|idle|none\n`;
  const down = { n3: "idle, not responding", n4: "draining: fan", n5: "reserved" };
  expect(nodesOf(slurm, { sinfo })).toEqual({ n0: null, n1: null, n2: null, ...down });
  expect(nodesOf(slurm, { sinfo }, "batch", ["--reservation=tests"]).n5).toBeNull();
  expect(nodesOf(slurm, { sinfo }, null, ["-p gpu"])).toEqual({ g1: null });
});

test("an LSF queue has the hosts of its groups, less those that it excludes", () => {
  const table = (...rows) =>
    `HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV\n${rows.map((row) => `${row} 0 0 0 0 0\n`).join("")}`;
  const replies = {
    bparams: "Default Queues:  normal\n",
    "bqueues -l normal": "QUEUE: normal\nUSERS: all\nHOSTS:  big/ n7+2 ~n3 \n",
    "bhosts -w big n7$": table(
      "n1 closed_Full - 4",
      "n2 closed_Adm - 4",
      "n3 ok - 4",
      "n7 unavail - -",
      "master closed_Full - 0",
    ),
    "bhosts -w n3$": table("n3 ok - 4"),
  };
  expect(nodesOf(lsf, replies)).toEqual({ n1: null, n2: "closed_Adm", n7: "unavail" });
});

test("a PBS queue has the nodes that name it, or else those that name none", () => {
  const node = (name, ...lines) => `${name}\n${lines.map((line) => `     ${line}\n`).join("")}\n`;
  const pbsnodes = [
    node("n1[0]", "state = job-busy", "resources_available.host = n1"),
    node("n2", "state = offline", "comment = fan"),
    node("g1", "state = free", "resources_available.Qlist = gpu,debug"),
  ].join("");
  expect(nodesOf(pbs, { pbsnodes }, "workq")).toEqual({ n1: null, n2: "offline: fan" });
  expect(nodesOf(pbs, { pbsnodes }, "debug")).toEqual({ g1: null });
});

test("Grid Engine's alarm is no fault, and a job's state is not its queue's", () => {
  const queue = (name, rest) => `<Queue-List><name>all.q@${name}</name>${rest}</Queue-List>`;
  const queues = [
    queue("a", "<state>a</state>"),
    queue("b", "<state>au</state>"),
    queue("c", "<job_list><state>dr</state></job_list>"),
  ];
  expect(nodesOf(sge, { qstat: `<job_info>${queues.join("")}</job_info>\n` })).toEqual({
    a: null,
    b: "unknown",
    c: null,
  });
});

test("HTCondor's slots are gathered by machine, and Flux's ranges are spelled out", () => {
  expect(nodesOf(condor, { condor_status: "a Claimed\na Owner\nb Drained\n" })).toEqual({ a: null, b: "drained" });
  expect(nodesOf(flux, { flux: "up|n[1-2]\ndown|n3\n" })).toEqual({ n1: null, n2: null, n3: "down or drained" });
});

test.each([
  ["slurm", slurm, ["-w other"], /^#SBATCH --nodelist=n7$/],
  ["lsf", lsf, ["-m other"], /^#BSUB -m n7$/],
  ["pbs", pbs, ["-l select=1:ncpus=4:host=other"], /^#PBS -l select=1:ncpus=4:host=n7$/],
  ["pbs", torque, [], /^#PBS -l nodes=n7:ppn=1$/],
  ["sge", sge, ["-l h=other"], /^#\$ -l hostname=n7$/],
  ["condor", condor, ["requirements = a || b"], /^# condor: requirements = Machine == "n7" && \(a \|\| b\)$/],
  ["flux", flux, [], /^# flux: --requires=host:n7$/],
])("%s is given the host", (name, scheduler, directives, line) => {
  const header = scheduler.header(specOf({ site: { ...specOf().site, scheduler: name }, directives, host: "n7" }));
  expect(header.filter((each) => /n7|other/.test(each))).toEqual([expect.stringMatching(line)]);
});
