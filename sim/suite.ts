// A site's test suite: a check on every node, with exit codes of its own, while nodes go down.
import type { Task } from "../src/model/plan.ts";
import type { TaskStatus } from "../src/views/status.ts";
import type { Shape } from "./shapes.ts";
import type { Ground } from "./world/ground.ts";
import type { Random } from "./world/random.ts";
import type { Fate } from "./world/tasks.ts";

/** Up at first. One more is down all along. */
export const NODES = ["node1", "node2", "node3"];
const [GOOD_CODE, SKIP_CODE] = [4, 77];
/** Well within `lost_after`, but long enough to be seen. */
const RESTART_MS = 12_000;

export function suite(): Shape {
  return {
    isSuite: true,
    tasks: [
      {
        name: "check",
        each: [{ kind: "nodes", name: "node", queue: null }],
        after: null,
        fields: { site: "batch", directives: [], host: "${node}" },
        expect: { stdout: [], stderr: [], not: [], exit: [0, GOOD_CODE], skip: SKIP_CODE },
      },
      { name: "summary", each: [], after: { kind: "task", task: "check", milestone: "finish" }, upstream: true },
    ],
  };
}

export function fateInSuite(random: Random, task: Task, node: string | undefined, fate: Fate): Fate {
  if (task.name !== "check") return fate;
  const nodeGoes = node === "node1" ? undefined : random.pick([undefined, "for good", "for a restart"] as const);
  return { ...fate, goodCode: random.pick([0, GOOD_CODE, SKIP_CODE]), nodeGoes };
}

/** The nodes go down just after they have first been listed. */
export class Nodes {
  private listedAt: number | null = null;

  constructor(private readonly ground: Ground) {}

  /** Until when it is down. */
  downUntil(node: string): number {
    const { nodeGoes } = this.ground.tasks.fateOf(`check/${node}`);
    if (this.listedAt === null || nodeGoes === undefined) return 0;
    return nodeGoes === "for good" ? Number.POSITIVE_INFINITY : this.listedAt + RESTART_MS;
  }

  /** As `sinfo` has them. */
  list(): string {
    const { kernel } = this.ground;
    const rows = NODES.map(
      (node) => `${node}|batch*|${kernel.now < this.downUntil(node) ? "down*|Not responding" : "mixed|none"}\n`,
    );
    this.listedAt ??= kernel.now;
    return `${rows.join("")}node4|batch*|drained|bad disk\n`;
  }
}

/** For a run that nobody has steered, cancelled or damaged. */
export function checkSuite({ kernel, tasks }: Ground, all: TaskStatus[]): void {
  const checks = all.filter(({ name }) => name === "check");
  const check = (holds: boolean, message: string) => kernel.check(holds, "promise the graph", () => message);
  check(
    checks.some(({ id }) => id === "check/node1"),
    "the node that was always up has not been checked",
  );
  for (const { id, state } of checks.filter((each) => each.state !== "failed")) {
    const expected = tasks.fateOf(id).goodCode === SKIP_CODE ? "skipped" : "succeeded";
    check(state === expected && tasks.isDone(id), `${id} is ${state}, against its exit code`);
  }
}
