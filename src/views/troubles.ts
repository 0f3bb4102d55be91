import { type State, troubleKey } from "../engine/read.ts";
import { MEND_IT } from "../history/timeline.ts";
import type { Chain } from "../journal/chain.ts";
import { cannotWrite } from "../model/errors.ts";
import type { HookOutcome } from "../model/hooks.ts";
import type { HookName } from "../model/plan.ts";
import { plural } from "../model/units.ts";
import type { RunView } from "./run.ts";
import { age, titleOf } from "./words.ts";

export interface Told {
  /** A site's name, `hooks` or `controller`. */
  site: string;
  text: string;
}

/** What keeps each site from working, and how old the news of its jobs is. */
export function describeTroubles(state: State, now: number): Told[] {
  const told = new Map<string, Told>();
  for (const { site, kind, about, message, since, heardAt } of state.troubles.values()) {
    const title = titleOf(state.site(site)?.scheduler ?? [...state.clusters.values()][0]?.site.scheduler ?? "local");
    const lasting = age(since, now);
    const whose = { orders: "an agent's orders", reports: "an agent's reports", writes: "an agent's files" };
    const files = { ...whose, records: "a job's records", check: "a task's outputs", emits: "a task's emitted names" };
    const texts = {
      listing: `${title} has not answered for ${lasting}, so the news of its jobs is ${age(heardAt ?? since, now)} old`,
      submit: `submitting has been held up for ${lasting}`,
      nodes: `${title} has not listed its nodes for ${lasting}`,
      kill: `cancelling has been failing for ${lasting}`,
      agent: `starting an agent has been failing for ${lasting}`,
      files: `${about ? files[about[0]] : "the run's files"} have been unusable for ${lasting}`,
    };
    // A host that is away fails everything on it alike.
    const key = `${site} ${kind} ${about?.[0]}`;
    if (!told.has(key)) told.set(key, { site, text: `${texts[kind]} (${message})` });
  }
  return [...told.values()];
}

/** `unseen` has what the records say of hooks whose end no controller has seen. */
export function describeHooks(state: State, now: number, unseen: RunView["hooks"] = []): Told[] {
  const failures = new Map<HookName, { count: number; last: string; at: number }>(state.hookFailures);
  for (const { name, at, outcome } of unseen) {
    if (typeof outcome !== "string" && outcome.failure !== null)
      failures.set(name, { count: (failures.get(name)?.count ?? 0) + 1, last: outcome.failure, at });
  }
  const texts = Array.from(failures, ([name, { count, last, at }]) => {
    const when = count === 1 ? `failed ${age(at, now)} ago` : `has failed ${count} times, last ${age(at, now)} ago`;
    return `${name} ${when}: ${last}; what it printed is in hooks.log, in the run folder`;
  });
  const count = (wanted: HookOutcome): number => unseen.filter(({ outcome }) => outcome === wanted).length;
  if (count("running") > 0) texts.push(`${plural(count("running"), "hook")} still running`);
  if (count("unstarted") > 0)
    texts.push(`${plural(count("unstarted"), "hook")} yet to start; the next \`drover run\` starts any that are left`);
  return texts.map((text) => ({ site: "hooks", text }));
}

export function describeChain({ site, jobs, failure }: Chain): string {
  if (failure !== undefined) return `its jobs on ${site.name} have stopped: ${failure}`;
  return `it runs as a job on ${site.name}, and the job ${jobs.at(-1) ?? "that was sent"} is to take it up`;
}

/** All that is wrong, whether or not the journal could take it. */
export function troublesOf({ state, now, hooks, faults, controller, chain }: RunView): Told[] {
  const unsaved = faults.flatMap(({ agent, code }): Told[] => {
    if (agent === null)
      return [{ site: "controller", text: `${cannotWrite("it", code)}; nothing starts until it can` }];
    const site = agent.site.name;
    const isKnown = state.troubles.has(troubleKey({ site, kind: "files", about: ["writes", agent.id] }));
    return isKnown ? [] : [{ site, text: cannotWrite("an agent", code) }];
  });
  const ofController = [
    controller && state.stalled !== null && `the run has stalled: ${state.stalled}; ${MEND_IT}`,
    !controller && state.end === null && chain && describeChain(chain),
  ].flatMap((text): Told[] => (text ? [{ site: "controller", text }] : []));
  return [...describeTroubles(state, now), ...unsaved, ...ofController, ...describeHooks(state, now, hooks)];
}
