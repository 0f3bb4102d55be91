// Bundles the command, the agent and the library, so that an installed drover needs no other package.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";
import { bundle } from "./bundle.mjs";
import { noticesOf } from "./notices.mjs";
import { shellPlugin } from "./shell-text.mjs";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));

// Carried as text, so that a controller can start a thread even after its install has been replaced.
const searchThread = await build({
  entryPoints: ["src/jobs/search/thread.ts"],
  bundle: true,
  platform: "node",
  target: "node20.19",
  minify: true,
  write: false,
  metafile: true,
});

const common = {
  outdir: "dist",
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // One is native, and the other loads its own files as it runs.
  external: ["koffi", "jiti"],
  loader: { ".css": "text" },
  plugins: [shellPlugin],
  define: {
    DROVER_VERSION: JSON.stringify(version),
    DROVER_SEARCH_THREAD: JSON.stringify(searchThread.outputFiles[0].text),
    // SQLite looks for its WebAssembly there.
    __dirname: "import.meta.dirname",
  },
  // The CommonJS packages in the bundle require Node's own modules.
  banner: {
    js: '#!/usr/bin/env node\nimport { createRequire as __createRequire } from "node:module";\nconst require = __createRequire(import.meta.url);',
  },
  write: false,
  metafile: true,
};

const builds = await Promise.all([
  // As one function, for Node 20 can keep the bytecode of a script but not of a module.
  build({
    ...common,
    entryPoints: { command: "src/cli/main.ts" },
    entryNames: "[name]-[hash]",
    format: "cjs",
    supported: { "dynamic-import": false },
    define: { ...common.define, "import.meta": "__meta", __dirname: "__meta.dirname" },
    banner: { js: "(function (require, __meta) {" },
    footer: { js: "})" },
    minifyWhitespace: true,
    lineLimit: 160,
  }),
  // In one piece, for it is copied to other hosts.
  build({
    ...common,
    entryPoints: { agent: "src/agent/main.ts", index: "src/index.ts", calibrate: "src/calibration/main.ts" },
  }),
  // The dashboard's script, which its server puts into the page.
  build({
    entryPoints: { page: "src/ui/page/main.tsx" },
    outdir: "dist",
    bundle: true,
    format: "esm",
    target: "es2022",
    minify: true,
    metafile: true,
    write: false,
  }),
]);
const outputFiles = builds.flatMap((each) => each.outputFiles);
const command = basename(outputFiles[0].path);
const starter = await build({
  ...common,
  entryPoints: { drover: "src/cli/start.ts" },
  define: { DROVER_BUNDLE: JSON.stringify(command) },
  banner: { js: "#!/usr/bin/env node" },
});
const wasm = "node-sqlite3-wasm.wasm";
outputFiles.push({ path: `dist/${wasm}`, contents: readFileSync(`node_modules/node-sqlite3-wasm/dist/${wasm}`) });

// The library's declarations import only one another, so together they make a file that stands alone.
const declarations = ["workflow", "api"].map((name) => readFileSync(`src/library/${name}.d.ts`, "utf8"));
outputFiles.push({ path: "dist/index.d.ts", contents: declarations.join("").replace(/^import .*\n/gm, "") });

outputFiles.push({ path: "dist/THIRD-PARTY-NOTICES.txt", contents: noticesOf([...builds, searchThread]) });

/** Renamed into place, so that a run which is starting an agent never reads half a bundle. */
function place({ path, contents }) {
  const draft = `dist/.${basename(path)}.${process.pid}`;
  writeFileSync(draft, contents);
  chmodSync(draft, path.endsWith(".js") ? 0o755 : 0o644);
  renameSync(draft, path);
}

mkdirSync("dist", { recursive: true });
for (const file of outputFiles) place(file);

const warm = [await bundle("scripts/warm.ts", "warm"), `dist/${command}`, "plan", "examples/pi/flow.yaml"];
execFileSync(process.execPath, warm, { env: {} });
place(starter.outputFiles[0]);
for (const name of readdirSync("dist")) {
  if (/^(command|part)-/.test(name) && !name.startsWith(command)) rmSync(`dist/${name}`);
}
writeFileSync("dist/workflow.schema.json", execFileSync(process.execPath, ["dist/drover.js", "schema"]));
