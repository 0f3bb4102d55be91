import type { State } from "../engine/read.ts";
import type { Checklist } from "../model/assignment.ts";
import { PASSES, referenceFrom } from "../model/checks.ts";
import type { AttemptId, InstanceId } from "../model/ids.ts";
import type { Layout } from "../model/layout.ts";
import { historyFolderOf, keptRowsIn } from "./kept-results.ts";
import type { TriesOf } from "./replay.ts";

/** A value, and when its attempt started. */
type Pass = [at: number, value: number];

/** Values in another unit cannot be compared. */
const keyOf = (id: string, site: string | null, metric: string, unit: string | null): string =>
  JSON.stringify([id, site, metric, unit]);

/** Finds the passes that a `reference: history` is made of: in earlier runs, which are read once, and in this one. */
export class References {
  private earlier: Promise<Map<string, Pass[]>> | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly state: Pick<State, "plan" | "runId">,
  ) {}

  /** `attempt` is the one that is judged. It is not held against itself, or against what came after it. */
  async fill(checklist: Checklist, id: InstanceId, attempt: AttemptId, triesOf: TriesOf): Promise<Checklist> {
    if (!checklist.metrics.some(({ history }) => history)) return checklist;
    this.earlier ??= this.readEarlier();
    const earlier = await this.earlier.catch((error: unknown) => {
      this.earlier = undefined;
      throw error;
    });
    const tries = await triesOf(id);
    const at = tries.findLastIndex((each) => each.attempt === attempt);
    const site = tries[at]?.site ?? null;
    const own = tries
      .slice(0, Math.max(0, at))
      .filter((each) => each.site === site && each.result?.outcome === "success");
    const metrics = checklist.metrics.map((metric) => {
      const { name, unit } = metric;
      if (!metric.history) return metric;
      const ofThisRun = own.flatMap(({ startedAt, result }): Pass[] => {
        const value = result?.metrics?.find((each) => each.name === name && each.unit === unit)?.value ?? null;
        return value === null || startedAt === null ? [] : [[Math.trunc(startedAt), value]];
      });
      const history = latest([...(earlier.get(keyOf(id, site, name, unit)) ?? []), ...ofThisRun]).map(
        ([, value]) => value,
      );
      return { ...metric, history, reference: referenceFrom(history) };
    });
    return { ...checklist, metrics };
  }

  private async readEarlier(): Promise<Map<string, Pass[]>> {
    const { plan, runId } = this.state;
    const passes = new Map<string, Pass[]>();
    // `results --history` names a damaged file. Here it only makes the history shorter.
    for await (const row of keptRowsIn(historyFolderOf(this.layout, plan.name), runId, () => {})) {
      const units = new Map(Object.entries(row.units ?? {}));
      for (const [name, value] of row.state === "succeeded" ? Object.entries(row.metrics) : []) {
        const key = keyOf(row.id, row.site, name, units.get(name) ?? null);
        passes.set(key, latest([...(passes.get(key) ?? []), [Date.parse(row.started), value]]));
      }
    }
    return passes;
  }
}

/** Oldest first. A run and its copy have the same passes, which count once. */
function latest(passes: Pass[]): Pass[] {
  return [...new Map(passes)].sort(([a], [b]) => a - b).slice(-PASSES.most);
}
