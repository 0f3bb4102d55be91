import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, vi } from "vitest";
import { outputOf } from "../support/processes.ts";
import { testOn } from "../support/slurm.ts";
import { follow } from "../support/tutorial.ts";
import { useLab } from "../support/use-lab.ts";

// These build and pack, so they are many times slower while the other files take the cores.
vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const lab = await useLab("slurm24");
const test = testOn(lab);
const root = mkdtempSync(`${tmpdir()}/drover-install-`);
const [origin, clone] = [`${root}/origin`, `${root}/clone`];
/** npm keeps this machine's settings, but not those of the `npm run` that started the tests. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local|package|life)/.test(name)),
);
const sh = (cwd, line, ...args) => outputOf(["bash", "-ec", line, "bash", ...args], { cwd, env });
/** In TypeScript, so that it needs jiti too. */
const WORKFLOW = 'const run: string = "mark installed";\nexport default { tasks: { a: { run } } };\n';

beforeAll(async () => {
  const files = (await outputOf(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0");
  for (const file of files.filter(existsSync)) cpSync(file, `${origin}/${file}`, { verbatimSymlinks: true });
  await sh(origin, "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm Test");
  await sh(root, "git clone -q origin clone");
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

async function expectToRun(f, drover, expect) {
  f.write("flow.ts", WORKFLOW);
  const { code, output } = await f.spawn([drover, "run", "flow.ts"]).done;
  expect(code, output).toBe(0);
  expect(f.marks()).toEqual(["installed"]);
}

// The tests below use the clone as this one leaves it.
test("the README's first commands work in a clean clone", async ({ flow, expect }) => {
  const f = flow(null, { env });
  const spell = (command) => command.replace("npm ci", `cd ${clone} && npm ci`).replaceAll("~/.local", f.home);
  await follow("README.md", f, expect, spell);
  await expectToRun(f, `${f.home}/bin/drover`, expect);
});

test("the packed file installs under a prefix, with the notices of what it bundles", async ({ flow, expect }) => {
  const f = flow(null);
  await sh(clone, 'npm pack --pack-destination "$1"; npm install --global --prefix "$1" "$1"/*.tgz', f.home);
  await expectToRun(f, `${f.home}/bin/drover`, expect);
  const notices = f.read(`${f.home}/lib/node_modules/drover-hpc/dist/THIRD-PARTY-NOTICES.txt`);
  for (const name of ["commander", "yaml", "zod"])
    expect(notices).toMatch(new RegExp(`==== ${name} .*\n\n[^=]*Copyright`));
});

test("a git URL installs", async ({ flow, expect }) => {
  const f = flow(null);
  f.write(`${f.home}/package.json`, "{}");
  await sh(f.home, 'npm install "git+file://$1"', origin);
  await expectToRun(f, `${f.home}/node_modules/.bin/drover`, expect);
});

test("a git URL installs globally, where a driver finds the library", async ({ flow, expect }) => {
  const f = flow(null);
  await sh(f.home, 'npm install --global --prefix "$PWD" "git+file://$1"', origin);
  await expectToRun(f, `${f.home}/bin/drover`, expect);
  for (const name of ["driver.mjs", "driver.ts"]) {
    const tasks = '{ a: { run: "mark " + process.argv[2] } }';
    f.write(
      name,
      `import { start } from "drover-hpc";\nawait (await start({ tasks: ${tasks} }, { fresh: true })).wait();\n`,
    );
    const { code, output } = await f.spawn([`${f.home}/bin/drover`, "exec", name, name]).done;
    expect(code, output).toBe(0);
  }
  expect(f.marks()).toEqual(["driver.mjs", "driver.ts", "installed"]);
});

test("the archive runs pilots through a link, with no Node on the PATH", async ({ slurm, expect }) => {
  const site = { node: { cores: 8 }, pilots: [{ time: "10m" }] };
  const f = slurm({ a: { run: 'if type node; then exit 1; fi; mark "$(readlink /proc/$PPID/exe)"' } }, site);
  const archive = (await sh(clone, "npm run -s archive")).trim();
  const home = `${f.home}/my tools`;
  mkdirSync(home);
  await sh(home, 'tar -xzf "$1"; ln -s "$PWD"/drover-*/bin/drover "$2"', archive, `${f.root}/bin`);
  const unpacked = `${home}/${f.list(home)[0]}`;
  mkdirSync(`${f.root}/system`);
  for (const name of readdirSync("/usr/bin").filter((name) => !/^(node|np[mx])/.test(name)))
    symlinkSync(`/usr/bin/${name}`, `${f.root}/system/${name}`);
  f.env.PATH = `${f.root}/bin:${lab.dir}/slurm24/bin:${f.root}/system`;

  const { code, output } = await f.spawn(["drover", "run", "flow.yaml"]).done;
  expect(code, output).toBe(0);
  expect(f.marks()).toEqual([`${unpacked}/node/node`]);
  const loaded = await f.spawn([`${unpacked}/node/node`, "-e", 'require("koffi"); require("jiti")'], { cwd: unpacked })
    .done;
  expect(loaded.code, loaded.output).toBe(0);
  for (const licence of ["LICENSE", "node/LICENSE", "node_modules/koffi/LICENSE.txt", "node_modules/jiti/LICENSE"])
    expect(f.read(`${unpacked}/${licence}`)).toContain("Copyright");
});
