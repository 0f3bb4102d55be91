import type { Batch, Event, Submitting } from "../../model/events.ts";
import type { AttemptId, InstanceId, Token } from "../../model/ids.ts";
import type { AgentSettings, Order } from "../../model/messages.ts";
import type { Site } from "../../model/plan.ts";
import { UNFINISHED } from "../graph/status.ts";
import { wideningFor } from "../graph/widening.ts";
import type { State } from "./state.ts";

/** The events that could still be read. */
export type Past = Event[];

/** What was sent out, according to the job and agent folders. */
export interface Found {
  submits: Submitting[];
  agents: { settings: AgentSettings; orders: Order[] }[];
}

/** Stands for the instance of an attempt whose result must not count. */
export const NO_INSTANCE = "" as InstanceId;

function attemptsOf({ first, instances }: Batch): [AttemptId, InstanceId][] {
  return instances.map((instance, offset) => [(first + offset) as AttemptId, instance]);
}

function batchesOf({ settings, orders }: Found["agents"][number]): Batch[] {
  const members = orders.flatMap((order) =>
    order.type === "run" ? order.work.members.map((member) => ({ ...member, resources: order.work.resources })) : [],
  );
  return members.map(({ attempt, instance, resources }) => ({
    request: { site: settings.site.name, queue: null, account: null, directives: [], resources },
    first: attempt,
    instances: [instance],
  }));
}

/** Whether the folders know of work that the journal does not. */
export function isMissingFrom(state: State, past: Past, { submits, agents }: Found): boolean {
  const tokens = new Set(past.flatMap((event) => (event.type === "submitting" ? event.token : [])));
  return (
    submits.some(({ token }) => !tokens.has(token)) ||
    agents.some((agent) => batchesOf(agent).some(({ first }) => first >= state.nextAttempt))
  );
}

/** The sites that have been seen to take a job or to start an agent. */
export function sitesReachedIn(past: Past): Site[] {
  const asked = new Map<string, Site>();
  const reached = new Set<Site | undefined>();
  for (const event of past) {
    if (event.type === "submitting") asked.set(event.token, event.site);
    else if (event.type === "agent-opened") asked.set(event.agent, event.site);
    else if (event.type === "submitted" || event.type === "job-seen") reached.add(asked.get(event.token));
    else if (event.type === "agent-joined") reached.add(asked.get(event.agent));
  }
  return [...reached].filter((site) => site !== undefined);
}

/**
 * Events that reopen every attempt whose end the journal has lost. The usual reconciliation then collects their results
 * from their own records, so nothing that has run is run again.
 */
export function repair(state: State, past: Past, found: Found, damage: string[]): Event[] {
  const concluded = new Set<AttemptId>();
  const tokens = new Set<Token>();
  const latest = new Map<InstanceId, AttemptId>();
  const note = ([id, instance]: [AttemptId, InstanceId]): unknown =>
    id > (latest.get(instance) ?? 0) && latest.set(instance, id);
  for (const event of past) {
    if (event.type === "submitting") tokens.add(event.token);
    if (event.type === "withdrawn") for (const id of event.attempts) concluded.add(id);
    // An earlier repair may have left its result to a record that has been lost since.
    if (event.type !== "settled" || event.instance === NO_INSTANCE) continue;
    concluded.add(event.attempt);
    note([event.attempt, event.instance]);
  }
  const agents = found.agents.map((agent) => ({ ...agent, batches: batchesOf(agent) }));
  const sent = [...found.submits.flatMap(({ load }) => load.batch ?? []), ...agents.flatMap(({ batches }) => batches)];
  for (const batch of sent) attemptsOf(batch).forEach(note);
  for (const { id, instance } of state.attempts.values()) note([id, instance]);
  const counts = ([id, instance]: [AttemptId, InstanceId]): boolean =>
    !concluded.has(id) && latest.get(instance) === id;

  const events: Event[] = [];
  for (const intent of found.submits) {
    const { batch } = intent.load;
    const followed =
      tokens.has(intent.token) && (state.submissions.has(intent.token) || !batch || !attemptsOf(batch).some(counts));
    if (followed) continue;
    const instances = batch ? attemptsOf(batch).map((each) => (counts(each) ? each[1] : NO_INSTANCE)) : [];
    events.push(batch ? { ...intent, load: { batch: { ...batch, instances } } } : intent);
  }
  for (const { settings, batches } of agents) {
    const open = new Map(
      batches.filter((batch) => attemptsOf(batch).every(counts)).map((batch) => [batch.first, batch]),
    );
    const known = state.agents.get(settings.id);
    if (known === undefined && open.size === 0) continue;
    // Opened anew, so that its reports are read from the start.
    const [token, start] = settings.id.split(".");
    const pilot = start === undefined ? null : { token: token as Token, start: Number(start) };
    if (known === undefined) events.push({ type: "agent-opened", agent: settings.id, site: settings.site, pilot });
    else events.push({ type: "agent-read", agent: settings.id, offset: 0 });
    for (const batch of open.values()) {
      if (!known || !state.attempts.has(batch.first)) events.push({ type: "assigned", agent: settings.id, batch });
    }
  }
  const overtaken = [...state.attempts.values()]
    .filter(({ id, instance }) => !counts([id, instance]))
    .map(({ id }) => id);
  const nextAttempt = [...latest.values()].reduce<number>((most, id) => Math.max(most, id + 1), 1) as AttemptId;
  // The window of an open range may have moved past a cycle whose ends were lost.
  const widening = wideningFor(state.graph, ["*"], UNFINISHED, []);
  return [...widening, { type: "repaired", damage, overtaken, nextAttempt }, ...events];
}
