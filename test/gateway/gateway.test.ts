import { expect, test } from "vitest";
import { Gateway } from "../../src/gateway/gateway.ts";
import { clusterOf } from "../../src/model/sightings.ts";
import { replyOf, slurmSite, specOf } from "../support/specs.ts";

function gatewayTo(answer, { kept = {}, current = {} } = {}) {
  const commands = [];
  const run = async (command) => answer(commands.push(command));
  return { commands, gateway: new Gateway({ host: { run }, user: "ada", cwd: "/run", kept, current }) };
}

const cluster = clusterOf(slurmSite({ commandTimeoutMs: 77_000 }), null);
const IDS = Array.from({ length: 46_000 }, (_, at) => String(1_000_000 + at));

test("every command has a deadline, and accounting a short one", async () => {
  const { gateway, commands } = gatewayTo(() => replyOf(""));
  await gateway.submit(specOf({ site: cluster.site }));
  await gateway.list(cluster);
  await gateway.kill(cluster, [{ id: "1", name: null }], []);
  await gateway.history(cluster, ["1"], 0);
  expect(commands.map(({ argv, cwd, timeoutMs }) => [argv[0], cwd, timeoutMs])).toEqual([
    ["sbatch", "/run/job", 77_000],
    ["squeue", "/run", 77_000],
    ["scancel", "/run", 77_000],
    ["sacct", "/run", 20_000],
  ]);
});

test("46,000 ids go in chunks, and a failed chunk does not spare the other jobs", async () => {
  const { gateway, commands } = gatewayTo((call) => (call === 2 ? replyOf("", "no contact", 8) : replyOf("")));
  expect(
    await gateway.kill(
      cluster,
      IDS.map((id) => ({ id, name: null })),
      [],
    ),
  ).toContain("no contact");
  expect(commands.flatMap(({ argv }) => argv.slice(1))).toEqual(IDS);
  expect(await gateway.history(cluster, IDS, 0)).toEqual([]);
  expect(commands.slice(46).flatMap(({ argv }) => argv.at(-1).replace("--jobs=", "").split(","))).toEqual(IDS);
  for (const { argv } of commands) expect(argv.join(" ").length).toBeLessThan(32_000);
});

test("a history of which a part failed is no history", async () => {
  const { gateway } = gatewayTo((call) => replyOf("", "", call === 2 ? 1 : 0));
  expect(await gateway.history(cluster, IDS, 0)).toBe(null);
});

test("commands get the first run's environment, less what misleads, with today's credentials", async () => {
  const misleading = { SQUEUE_STATES: "PD", SCANCEL_STATE: "PD", SBATCH_WAIT: "1", SLURM_MEM_PER_NODE: "9" };
  const { gateway, commands } = gatewayTo(() => replyOf(""), {
    kept: { ...misleading, PATH: "/then", MINE: "then", SLURM_CONF: "/then.conf", SLURM_JWT: "expired" },
    current: { ...misleading, PATH: "/now", MINE: "now", OTHER: "now", SLURM_CONF: "/now.conf", SLURM_JWT: "fresh" },
  });
  await gateway.kill(cluster, [], ["name"]);
  expect(commands[0].env).toEqual({ PATH: "/now:/then", MINE: "then", SLURM_CONF: "/then.conf", SLURM_JWT: "fresh" });
});

test("a site's env can say where its cluster is, and the rest of it is for tasks", async () => {
  const { gateway, commands } = gatewayTo(() => replyOf(""), { kept: { HOME: "/home/ada" } });
  const env = Object.entries({ SLURM_CONF: "${HOME}/far.conf", LD_PRELOAD: "profiler.so" });
  await gateway.kill(clusterOf(slurmSite({ env }), null), [], ["name"]);
  expect(commands[0].env).toEqual({ HOME: "/home/ada", SLURM_CONF: "/home/ada/far.conf" });
});

test.for([
  [replyOf("", "budget spent", 1), "permanent"],
  [replyOf("budget spent, so come back later\n", "", 1), "full"],
  [replyOf("", "something else", 1), "unrecognised"],
  [replyOf("7\n", "budget spent"), undefined],
])("with a site's own patterns, %j is %s", async ([reply, refusal]) => {
  const site = slurmSite({ submitErrors: { permanent: ["budget sp.nt"], wait: ["later"] } });
  expect((await gatewayTo(() => reply).gateway.submit(specOf({ site }))).refusal).toBe(refusal);
});

test.for(["timeout", "killed"])("a site's patterns do not settle a submit that ended by %s", async (status) => {
  const site = slurmSite({ submitErrors: { permanent: ["budget"], wait: [] } });
  const { gateway } = gatewayTo(() => replyOf("checking your budget\n", "", status));
  expect((await gateway.submit(specOf({ site }))).refusal).toBe("unanswered");
});

test("a listing is read again only when its reply has changed, in any part", async () => {
  const row = (state) => `7|${state}|0|N/A|N/A|None|a.abcdefgh-1-1\n`;
  const replies = [
    replyOf(row("PENDING")),
    replyOf(row("PENDING")),
    replyOf(row("PENDING"), "", 1),
    replyOf(row("RUNNING")),
  ];
  const { gateway } = gatewayTo((call) => replies[call - 1]);
  const listings = [];
  for (const _ of replies) listings.push(await gateway.list(cluster));
  expect(listings[1]).toBe(listings[0]);
  expect(listings.map(({ sightings }) => sightings?.[0].phase)).toEqual(["queued", "queued", undefined, "running"]);
});
