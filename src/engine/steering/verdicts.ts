import type { Findings, Verdict } from "../../model/events.ts";
import type { InstanceId } from "../../model/ids.ts";
import { asksForUpstream } from "../attempts/assignments.ts";
import { noteFailure } from "../attempts/fail-fast.ts";
import type { Step } from "../core/step.ts";
import type { Edge } from "../graph/edge.ts";
import type { Place } from "../graph/graph.ts";
import { Marks } from "../graph/marks.ts";
import { Status } from "../graph/status.ts";
import { type Effect, followingRoot, type Root } from "../rework/effects.ts";
import { leaveFollowersStale } from "../rework/follow-up.ts";

const NOT_JUDGED: Effect = { kind: "stale", why: "its checks have changed, and the output to try them on is gone" };

/** Only an attempt can skip its instance. */
const NOW_SKIPS: Effect = { kind: "again", why: "its exit code now skips it", isEdit: true };

/** What changed checks make of results that are kept. */
export class Verdicts {
  private readonly nowPassing: Verdict[] = [];
  private readonly nowFailing: Verdict[] = [];
  private readonly alike: Verdict[] = [];
  private readonly withoutOutput: InstanceId[] = [];
  private readonly nowSkipping: InstanceId[] = [];

  constructor(
    private readonly step: Step,
    found: Findings["verdicts"],
  ) {
    for (const [id, number, verdict] of found) {
      const [passed, failed] = [this.having(Status.Succeeded, [id])[0], this.having(Status.Failed, [id])[0]];
      const place = passed ?? failed;
      // It may have run again since its output was read.
      if (place?.instances.results[place.index] !== number) continue;
      if (verdict === null) this.withoutOutput.push(id);
      else if (verdict.result.outcome === "skipped") this.nowSkipping.push(id);
      else if (verdict.result.outcome === "success") (passed ? this.alike : this.nowPassing).push(verdict);
      else (passed ? this.nowFailing : this.alike).push(verdict);
    }
  }

  takeAllButFailures(): void {
    const verdicts = [...this.alike, ...this.nowPassing];
    if (verdicts.length > 0) this.step.emit({ type: "judged", verdicts });
  }

  /** What went on without those that now pass. */
  followers(): Root[] {
    const followed = new Marks<Edge>();
    return this.having(Status.Succeeded, idsOf(this.nowPassing)).flatMap(({ instances, index }) =>
      instances.outgoing.flatMap((edge) => {
        if (!followed.add(edge, edge.groupOf(index))) return [];
        const stale: Effect = { kind: "stale", why: `it comes after ${instances.task.name}, which now passes` };
        const effect: Effect = edge.hasOffset ? stale : { ...stale, kind: "again" };
        return Array.from(edge.dependants(edge.groupOf(index)), (dependant) =>
          followingRoot({ instances: edge.to, index: dependant }, effect, stale),
        );
      }),
    );
  }

  /** What was given the metrics as they were. Changed checks run nothing, so it is left stale. */
  readers(): Root[] {
    const changed = this.alike.filter(({ hasOtherMetrics }) => hasOtherMetrics);
    const followed = new Marks<Edge>();
    return changed
      .flatMap(({ instance }) => this.step.state.graph.find(instance) ?? [])
      .flatMap(({ instances, index }) => {
        const effect: Effect = {
          kind: "stale",
          why: `the metrics of ${instances.task.name} have changed since it was given them`,
        };
        return instances.outgoing
          .filter((edge) => asksForUpstream(edge.to.task) && followed.add(edge, edge.groupOf(index)))
          .flatMap((edge) =>
            Array.from(edge.dependants(edge.groupOf(index)), (reader) => ({
              place: { instances: edge.to, index: reader },
              effect,
            })),
          );
      });
  }

  /** These come last, so that the same `drover run` does not retry them. */
  takeFailures(): void {
    const { step } = this;
    const verdicts = this.nowFailing.filter(({ instance }) => this.having(Status.Succeeded, [instance]).length > 0);
    if (verdicts.length === 0) return;
    leaveFollowersStale(step, this.having(Status.Succeeded, idsOf(verdicts)), "fails its new checks");
    step.emit({ type: "judged", verdicts });
    noteFailure(step);
  }

  skipping(): Root[] {
    return this.having(Status.Succeeded, this.nowSkipping).map((place) => ({ place, effect: NOW_SKIPS }));
  }

  unjudged(): Root[] {
    return this.having(Status.Succeeded, this.withoutOutput).map((place) => ({ place, effect: NOT_JUDGED }));
  }

  private having(status: Status, ids: InstanceId[]): Place[] {
    const places = ids.flatMap((id) => this.step.state.graph.find(id) ?? []);
    return places.filter(({ instances, index }) => instances.status(index) === status);
  }
}

function idsOf(verdicts: Verdict[]): InstanceId[] {
  return verdicts.map(({ instance }) => instance);
}
