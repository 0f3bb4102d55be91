export interface Safeguard {
  name: string;
  file: string;
  /** What to replace in order to take the safeguard out. A test keeps each of these matching. */
  pattern: RegExp;
  replacement: string;
  /** The seed that needs it, if too few do for a search to find one. */
  seed?: number;
}

export const safeguard = (name: string, file: string, pattern: RegExp, replacement: string): Safeguard => ({
  name,
  file,
  pattern,
  replacement,
});

const rare = (seed: number, name: string, file: string, pattern: RegExp, replacement = "false"): Safeguard => ({
  ...safeguard(name, `src/${file}.ts`, pattern, replacement),
  seed,
});

const RARE = [
  rare(27779, "a repair brings back old cycles", "engine/state/repair", /(?<=\["\*"\], )UNFINISHED/, "[]"),
  rare(32975, "a job that left before a cancel is waited for", "engine/batch/assess", /known\.wasGone/),
  rare(35957, "a service does not hold a damaged agent", "engine/dispatch/move-services", /agent\.isDamaged/),
  rare(45124, "a late job's cancel is our own", "engine/batch/assess", /givenUp(?= && end)/),
  rare(65091, "an idle service makes room", "engine/dispatch/services", /idle\.length > 0/),
  rare(14452, "a service does not hold a pilot that is cut off", "engine/dispatch/move-services", /failure !== null/),
  rare(
    79040,
    "a refused client ends its service",
    "engine/dispatch/dispatch",
    /tendServices\(step\)(?=;\s+moveServices)/,
  ),
  rare(
    97689,
    "an agent gets time to notice an earlier cancel",
    "controller/last-resort/agents",
    /lease !== null && holder === null/,
  ),
  rare(
    51859,
    "a cancel stops adds to a failed run",
    "engine/steering/interventions",
    /step\.memory\.wasCancelled(?=\))/,
  ),
];

export const SAFEGUARDS: Safeguard[] = [
  ...RARE,
  // The claim is taken by the shell wrapper, so it is its model that loses it.
  safeguard("claim", "sim/world/wrapper.ts", /if \(holder === job\) continue;/, 'if (holder !== "sealed") continue;'),
  safeguard(
    "seal",
    "src/jobs/claims.ts",
    /await files\.symlink\(SEAL, next\)/,
    '((await files.readlink(next)) ? "exists" : "made")',
  ),
  safeguard("lease check", "src/journal/lease.ts", /=== null\) return false;/, "=== null) return true;"),
  safeguard("sync before acting", "src/controller/controller.ts", /journal\.save\(acting\)/, "journal.save(last)"),
  safeguard(
    "kill confirmation",
    "src/engine/batch/assess.ts",
    /if \(sighting && isAlive\(sighting\)\) return "wait";/,
    "if (ending) return ending; $&",
  ),
  safeguard(
    "a failed listing is no news",
    "src/gateway/gateway.ts",
    /(\{ replies, answer \}\);\s+return) answer;/,
    "$1 { sightings: answer.sightings ?? [] };",
  ),
  safeguard("a dead node is not waited for", "src/engine/engine.ts", /tendPinnedJobs\(step\);/, ""),
  safeguard("an idle run ends", "src/engine/engine.ts", /closeIfIdle\(step\);/, ""),
  safeguard("a node may restart", "src/engine/batch/pinned.ts", />= query\.site\.lostAfterMs/, ">= 0"),
  safeguard("no list of nodes is no news", "src/engine/dispatch/growth.ts", /if \(silentSite\) \{/, "if (false) {"),
  safeguard(
    "an exit code skips",
    "src/engine/attempts/settling.ts",
    /outcome: "skipped", exitCode/,
    'outcome: "success", exitCode',
  ),
  safeguard("launches on a node", "src/placement/allocator.ts", /room\.launches < launches/, "false"),
  safeguard(
    "one absence is a suspicion",
    "src/engine/batch/assess.ts",
    /known\.absences < LISTINGS_TO_BELIEVE/,
    "false",
  ),
  safeguard(
    "re-read before lost",
    "src/engine/batch/inspection.ts",
    /takeEvidence\(step, job, evidence,/,
    "evidence.record = jobWatch(step, job).evidence?.record ?? evidence.record; $&",
  ),
  safeguard("grace before lost", "src/engine/batch/assess.ts", /if \(!quiet\) return "wait";/, ""),
  safeguard(
    "a kill outweighs exit 0",
    "src/engine/batch/assess.ts",
    /record\.exit && undisturbed && byItself/,
    "record.exit?.code === 0 || ($&)",
  ),
  safeguard(
    "a foreign cancel is provisional",
    "src/engine/batch/assess.ts",
    /(case "cancelled":\s+return) quiet/,
    "$1 true",
  ),
  safeguard(
    "interruptions are free",
    "src/engine/attempts/settling.ts",
    /unlessCancelled\("restart"\) : "failed"/,
    'unlessCancelled("retry") : "failed"',
  ),
  safeguard(
    "a dead node's job is waited for",
    "src/engine/batch/assess.ts",
    /record\.exit \|\| \(quiet && evidence\.sealed\)/,
    "true",
  ),
  safeguard("a pilot's model of GPU", "src/placement/arithmetic.ts", /gpuModel !== kind\.gpuModel/, "false"),
  safeguard(
    "hopeless jobs are removed",
    "src/engine/batch/sightings.ts",
    /watch\.hopeless >= LISTINGS_TO_BELIEVE/,
    "false",
  ),
  safeguard(
    "a job with a choice of partitions is waited for",
    "src/schedulers/slurm/limits.ts",
    /asked\.partitions\.length === 1/,
    "true",
  ),
  safeguard(
    "an agent runs an order once",
    "src/agent/leader.ts",
    /\(member\) => this\.heard\.add\(member\.attempt\)/,
    "() => true",
  ),
  safeguard(
    "a pilot holds its results",
    "src/agent/leader.ts",
    /!this\.inAllocation \|\| end\.result\.outcome === "preempted"/,
    "true",
  ),
  safeguard("an idle pilot leaves", "src/agent/leader.ts", /this\.busyAt \+ this\.settings\.idleMs/g, "NEVER"),
  safeguard("repair of a damaged journal", "src/controller/open.ts", /= isInDoubt \?/, "= false ?"),
  safeguard("a journal's lost end is seen", "src/journal/journal.ts", /reached < saved\.offset/, "false"),
  safeguard(
    "a journal's lost start is refused",
    "src/journal/lost-start.ts",
    /return damage\.length.*;/,
    "return false;",
  ),
  safeguard("a journal's lost file is seen", "src/journal/journal.ts", /chain\.unshift\(accepted\)/, ""),
  safeguard(
    "with no lease, the folders tell",
    "src/controller/repair.ts",
    /isMissingFrom\(state, past, found\)/,
    "false",
  ),
  safeguard(
    "a cancel of last resort",
    "src/controller/deliver.ts",
    /intervention\.type !== "cancel" \|\| !/,
    "true || !",
  ),
  safeguard(
    "the last resort kills",
    "src/controller/last-resort/jobs.ts",
    /ours\?\.filter\(isAlive\)/,
    "ours?.slice(0, 0)",
  ),
  safeguard(
    "an unused SSH site is not needed",
    "src/controller/repair.ts",
    /\.\.\.sitesReachedIn\(past\)/,
    "...state.plan.sites",
  ),
  safeguard("the environment is mended", "src/controller/environment.ts", /\?\.toString\(\) !== text\)/, " === null)"),
  safeguard("files are kept from ageing", "src/engine/dispatch/dispatch.ts", /refreshIfDue\(step\);/, ""),
  safeguard("each file trouble is its own", "src/engine/state/state.ts", /\$\{about\} /, ""),
  safeguard("a job looks at its files", "sim/world/wrapper.ts", /this\.settings\.needs/, "[]"),
  safeguard(
    "a hold reaches later instances",
    "src/engine/graph/inherit.ts",
    /applyRules\(instances, carryOver\.holds\)/,
    "",
  ),
  safeguard("an early glob is read again", "src/engine/dispatch/growth.ts", /wasTriggered && \{/, "false && {"),
  safeguard("a glob that is cut short is not gathered", "src/engine/dispatch/growth.ts", /\? "cut short"/, '? "done"'),
  safeguard(
    "an optional task may be cancelled",
    "src/engine/graph/run-outcome.ts",
    /!instances\.taskAt\(index\)\.optional &&\s+(?=!instances\.has)/,
    "",
  ),
  safeguard(
    "messages are checked",
    "src/engine/steering/interventions.ts",
    /faultOfIntervention\(intervention\)/,
    "null",
  ),
  safeguard(
    "an add does not undo a cancel",
    "src/engine/steering/interventions.ts",
    /if \(end === "cancelled" \|\|.*/,
    "if (false)",
  ),
  safeguard("a retry widens the window", "src/engine/steering/again.ts", /widenFor\(step, names, RETRIED\);/, ""),
  safeguard(
    "what returns to the window is as it left",
    "src/engine/graph/inherit.ts",
    /bringBack\(instances, carryOver.extents\);/,
    "",
  ),
  safeguard("a snapshot keeps the attempts", "src/journal/row-index.ts", /this.rest = saved.rest/, "this.rest = []"),
  safeguard("hooks are handed over", "src/controller/hooks.ts", /handOver && rest/, "false && rest"),
  safeguard("a hook is claimed", "sim/world/hooks.ts", /if \(isClaimed\)/, "if (false)"),
  safeguard("a hook's failure is shown", "src/engine/state/apply.ts", /failure === null/, "true"),
  safeguard("an input that cannot be sent fails", "src/engine/attempts/ending.ts", /of faults\)/, "of [])"),
  safeguard(
    "an output that cannot be fetched fails",
    "src/jobs/fetch-outputs.ts",
    /!\(error instanceof FileFault\)/,
    "true",
  ),
  safeguard(
    "a site that takes no files is given up",
    "src/engine/agents/reports.ts",
    /unprepared \? failure : null/,
    "null",
  ),
  safeguard("a pilot stays in an open run", "src/engine/dispatch/pilots.ts", /if \(step\.isOpen\) return true;/, ""),
  safeguard("a pilot stays between passes", "src/engine/dispatch/pilots.ts", /mayGetMore\(graph, instances\)/, "false"),
  safeguard("lost reports are noticed", "src/controller/agent-link.ts", /offset < written/, "false"),
  safeguard("an agent's full disk is shown", "src/views/run.ts", /if \(lease\?\.fault\)/, "if (false)"),
  safeguard("a clock's jump is taken out", "src/agent/loop.ts", /Math\.abs\(byMs\) > JUMP_MS/, "false"),
  safeguard("the counters are kept", "src/engine/state/apply-attempts.ts", /load\.waiting--/, "load.waiting -= 2"),
  safeguard("a family's limit is shared", "src/engine/dispatch/admit.ts", /of instances\.limits/, "of []"),
  safeguard(
    "a skipped cycle keeps its turn",
    "src/engine/graph/edge.ts",
    /this\.hasOffset \? this\.turn\(group\) : true/,
    "true",
  ),
  safeguard(
    "what is skipped on purpose drops out",
    "src/engine/graph/edge.ts",
    /if \(this\.isPaired \|\| \(hasNo/,
    "if (true || (hasNo",
  ),
  safeguard(
    "nothing drops out of all( )",
    "src/engine/graph/edge.ts",
    /if \(this\.dependency\.all\) return false;/,
    "if (this.dependency.all) return true;",
  ),
  safeguard(
    "all( ) holds before the first cycle",
    "src/engine/graph/edge.ts",
    /return edge\.dependency\.all;/,
    "return undefined;",
  ),
  safeguard(
    "a cycle that is lacking never holds",
    "src/engine/graph/edge.ts",
    /group !== NO_GROUP\.never &&/,
    "group === NO_GROUP.never ||",
  ),
  safeguard("what is late expires", "src/engine/dispatch/dispatch.ts", /while \(expire\(step\)\)/, "while (false)"),
  safeguard("wait_for must pass", "src/engine/dispatch/polls.ts", /outcome === "passed"/, 'outcome !== "away"'),
  safeguard(
    "emitted names are read at the end",
    "src/engine/attempts/emits.ts",
    /return !isRead &&/,
    "return false &&",
  ),
  safeguard("a name is journalled once", "src/engine/attempts/emits.ts", /!known\.includes\(name\)/, "true"),
  safeguard("a service waits for a client", "src/engine/dispatch/services.ts", /isAwaited\(step, place\) &&/, ""),
  safeguard("a service is ended", "src/engine/dispatch/services.ts", /attempt && !attempt\.ending/, "false"),
  safeguard(
    "a mark meets a cycle that comes later",
    "src/engine/graph/inherit.ts",
    /applyMarks\(instances, carryOver\.holds, old\)/,
    "",
  ),
  safeguard(
    "a service does not keep a pilot out",
    "src/engine/dispatch/move-services.ts",
    /keepsWorkOut\(step, agent\)/,
    "false",
  ),
  safeguard("--stay waits", "src/engine/engine.ts", /failed\.length === 0 &&/, ""),
  safeguard("a kill works only when seen to", "src/engine/core/troubles.ts", /, moot: true/, ""),
];
