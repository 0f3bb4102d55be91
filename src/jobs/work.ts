import { createHash } from "node:crypto";
import { posix } from "node:path";
import { localFiles } from "../hosts/local-files.ts";
import type { SiteHost } from "../hosts/site-host.ts";
import type { AssignedAttempt, Assignment, FilledFiles, Upstream } from "../model/assignment.ts";
import { VALUES_FILE } from "../model/calibration.ts";
import { codeOf, FileFault } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import { keptStreamsOf } from "../model/layout.ts";
import type { NamedPath } from "../model/paths.ts";
import { quote, quoteBlock } from "../model/text.ts";
import type { FileFaults, Member, Work } from "../model/work.ts";
import { withOldLists } from "../placement/container.ts";
import { expand, namedPath } from "./expand.ts";
import { type Snapshot, scriptStartOf, takeSnapshot } from "./script-copies.ts";
import taskFiles from "./task-files.sh";
import { taskScript } from "./task-script.ts";

/** An assignment, fitted to its site's folders. */
export interface Fitted {
  work: Work;
  /** What must be there before it starts: files to write, and files to copy from this machine if they exist here. */
  texts: Map<string, UpstreamFile>;
  uploads: Map<string, { source: NamedPath; neededBy: AttemptId[] }>;
}

/** Work that is ready to start, less the members in `faults`. */
export interface Prepared {
  work: Work;
  faults: FileFaults;
}

function digest(text: string): string {
  return createHash("sha1").update(text).digest("hex").slice(0, 16);
}

interface UpstreamFile {
  name: string;
  text: string;
  writtenTo: Set<string>;
}

/** Instances that share a list share its file. */
const upstreamFiles = new WeakMap<Upstream[], UpstreamFile>();

function upstreamFile(list: Upstream[]): UpstreamFile {
  const known = upstreamFiles.get(list);
  if (known) return known;
  const text = `${JSON.stringify(list, null, 1)}\n`;
  const file = { name: `${digest(text)}.json`, text, writtenTo: new Set<string>() };
  upstreamFiles.set(list, file);
  return file;
}

/** Over SSH, an absolute path is the site's own, and is not copied. */
export function isCopied(cwd: string, path: string): boolean {
  return !posix.isAbsolute(cwd) && !posix.isAbsolute(path);
}

/** `snapshot` is the copy of its batch script, if it has one. */
export function fit(
  assignment: Assignment,
  siteHost: Pick<SiteHost, "layout" | "workflowDir">,
  isRemote: boolean,
  snapshot: Snapshot = { name: "SNAPSHOT", size: 0 },
): Fitted {
  const { task, run, setup, vars, resources, checkpoint, script, attempts, workflowDir: here } = assignment;
  const { layout, workflowDir } = siteHost;
  const texts = new Map<string, UpstreamFile>();
  const uploads: Fitted["uploads"] = new Map();

  function upload(source: NamedPath, target: string, attempt: AttemptId): void {
    if (uploads.get(target)?.neededBy.push(attempt) === undefined) uploads.set(target, { source, neededBy: [attempt] });
  }

  function filesVariable(
    assigned: AssignedAttempt,
    { stage, templates, inputs, outputs, stdout, stderr, globs = [] }: FilledFiles,
  ): string {
    const { attempt, cwd } = assigned;
    const staged = stage.flatMap(([destination, written]) => {
      const source = posix.resolve(here, written);
      const copy = isRemote ? `${layout.dir}/staged/${digest(source)}/${posix.basename(source)}` : source;
      if (isRemote) upload({ path: source, globs: null }, copy, attempt);
      return [destination, copy];
    });
    for (const input of isRemote ? inputs.filter((path) => isCopied(cwd, path)) : []) {
      const source = { ...namedPath(here, assigned, input), path: posix.join(here, cwd, input) };
      upload(source, posix.join(workflowDir, cwd, input), attempt);
    }
    const patterns = globs.flatMap(([path, each]) => each.flatMap((pattern) => [path, pattern]));
    const list = (words: string[]): string => `(${words.map(quote).join(" ")})`;
    // A destination may be a folder, in which the copy has the name of its source.
    const filled = stage.filter(([to]) => templates?.includes(to)).flatMap(([to, from]) => [to, posix.basename(from)]);
    const values = stage.some(([to]) => to === VALUES_FILE) ? VALUES_FILE : "/dev/null";
    const filling = templates
      ? ` __drover_templates=${list(filled)} __drover_names=${list([values, ...[...vars, ...assigned.params].flat()])}`
      : "";
    const files = `stage=${list(staged)}${filling} inputs=${list(inputs)} outputs=${list(outputs)} globs=${list(patterns)} out=${quote(stdout ?? "")} err=${quote(stderr ?? "")}${assignment.goodExits ? ` good=${assignment.goodExits.join()}` : ""}`;
    if (!stdout && !stderr) return files;
    return `${files} kept=${keptStreamsOf(attempt)} run=${quote(layout.dir)} top=${quote(workflowDir)} searched=${assignment.searched.join()}`;
  }

  function memberOf(assigned: AssignedAttempt): Member {
    const { attempt, instance, cwd, container, params, number, restarts, files, upstream } = assigned;
    const env = container === null ? [...assigned.env] : withOldLists(assigned.env);
    if (files) env.push(["DROVER_FILES", [filesVariable(assigned, files)]]);
    if (assignment.emits) env.push(["DROVER_EMIT", [layout.emitFile(attempt)]]);
    if (upstream) {
      const file = upstreamFile(upstream);
      const path = `${layout.dir}/upstream/${file.name}`;
      texts.set(path, file);
      env.push(["DROVER_UPSTREAM", [path]]);
    }
    const folder = cwd === "" ? workflowDir : posix.resolve(workflowDir, cwd);
    return { attempt, instance, cwd: folder, container, env, params, number, restarts };
  }

  const work: Work = { task, run, setup, workflowDir, vars, resources, checkpoint, members: attempts.map(memberOf) };
  if (assignment.service) work.service = true;
  if (script) {
    work.script = script;
    work.run = scriptStartOf(script.path, snapshot, siteHost, isRemote) + run;
  }
  if (attempts.some(({ files }) => files)) {
    // The task's setup comes after the staging, for it may use what is staged.
    work.run = `__drover_task=${quoteBlock(taskScript(work.run, work.setup))}\n${taskFiles.replace(/^ *# .*\n/gm, "")}`;
    work.setup = null;
  }
  return { work, texts, uploads };
}

/** Fits an assignment to its site, and puts there what it needs. A source that is missing is for the task to report. */
export async function prepareWork(assignment: Assignment, siteHost: SiteHost): Promise<Prepared> {
  const { script, workflowDir } = assignment;
  const snapshot = script && (await takeSnapshot(posix.resolve(workflowDir, script.path), siteHost));
  const { work, texts, uploads } = fit(assignment, siteHost, siteHost.remote !== null, snapshot);
  const { files } = siteHost.host;
  for (const [path, file] of texts) {
    if (file.writtenTo.has(path)) continue;
    await files.makeDir(posix.dirname(path));
    await files.replace(path, file.text);
    file.writtenTo.add(path);
  }
  if (assignment.emits) {
    // A file that we make ourselves cannot be remembered as missing by a network file system.
    await files.makeDir(siteHost.layout.emits);
    await Promise.all(work.members.map(({ attempt }) => files.write(siteHost.layout.emitFile(attempt), "", 0)));
  }
  if (uploads.size === 0) return { work, faults: [] };
  const faults = new Map<AttemptId, string>();
  async function send(source: NamedPath, target: string): Promise<void> {
    for (const path of await expand(localFiles, source)) {
      const there = path === source.path ? target : posix.join(siteHost.workflowDir, posix.relative(workflowDir, path));
      await siteHost.remote?.upload(path, there);
    }
  }
  await Promise.all(
    Array.from(uploads, ([target, { source, neededBy }]) =>
      send(source, target).catch((error: unknown) => {
        if (error instanceof FileFault) for (const attempt of neededBy) faults.set(attempt, error.message);
        else if (codeOf(error) !== "ENOENT") throw error;
      }),
    ),
  );
  return {
    work: { ...work, members: work.members.filter(({ attempt }) => !faults.has(attempt)) },
    faults: [...faults],
  };
}
