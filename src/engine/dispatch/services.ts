import { isOpen } from "../../model/space.ts";
import { SECOND } from "../../model/units.ts";
import type { Result } from "../../model/work.ts";
import { holdsAtOnce } from "../../placement/room.ts";
import { remembered } from "../core/memory.ts";
import type { Step } from "../core/step.ts";
import { notBeforeOf } from "../graph/clock-times.ts";
import { isKeptBack } from "../graph/derive.ts";
import { type Edge, evaluate, readTruth } from "../graph/edge.ts";
import type { Graph, Place } from "../graph/graph.ts";
import type { Instances } from "../graph/instances.ts";
import { selectionOf } from "../graph/selection.ts";
import { Flag, isLive, isSettled, Status } from "../graph/status.ts";
import { mayGetMore } from "./growth.ts";

const SERVED: Result = { outcome: "success", detail: "its clients have ended" };
const DISPLACED: Result = { outcome: "success", detail: "another service needs its room" };

/** How things stood at the last look. A client that waits for the clock changes nothing in the graph. */
const lastLook = remembered(() => ({ graph: null as Graph | null, changes: -1, awaitsClock: false }));

const edgesToClients = ({ outgoing }: Instances): Edge[] => outgoing.filter(({ isToClients }) => isToClients);
const statusOf = ({ instances, index }: Place): Status => instances.status(index);
const isSame = (a: Place, b: Place): boolean => a.instances === b.instances && a.index === b.index;

function* openClientsOf({ instances, index }: Place): Generator<Place> {
  for (const edge of edgesToClients(instances)) {
    for (const dependant of edge.to.toDo > 0 ? edge.dependants(edge.groupOf(index)) : []) {
      const status = edge.to.status(dependant);
      if (!isSettled(status) && status !== Status.Unwanted) yield { instances: edge.to, index: dependant };
    }
  }
}

/** The open clients that are no services themselves, at the end of any chain of them. */
export function* lastClientsOf(service: Place): Generator<Place> {
  for (const client of openClientsOf(service)) yield* client.instances.task.service ? lastClientsOf(client) : [client];
}

/** A service that stands outside a loop or an open range serves all of its passes. */
function mayGetClients(graph: Graph, service: Instances): boolean {
  const outgrows = ({ task, isFilling }: Instances): boolean =>
    isFilling ||
    task.each.some((axis) => (axis.kind === "passes" || isOpen(axis)) && !service.space.dimension(axis.name));
  return edgesToClients(service).some(({ to }) => outgrows(to) && mayGetMore(graph, to));
}

/** Starts a service when a client has nothing else to wait for, and ends it when none is left. */
export function tendServices(step: Step): void {
  const { graph } = step.state;
  if (graph.services.length === 0) return;
  const look = lastLook(step);
  const changes = graph.arrivals.reduce((sum, count) => sum + count, graph.byTask.size);
  if (look.graph === graph && look.changes === changes && !look.awaitsClock) return;
  Object.assign(look, { graph, changes, awaitsClock: false });
  const before = step.events.length;
  for (const instances of graph.services)
    for (let index = 0; index < instances.space.size && !instances.space.isUnread; index++)
      tend(step, { instances, index });
  if (step.events.length === before) makeRoom(step);
  // One service's start or end may be what another was waiting for.
  if (step.events.length > before) step.wakeAt = step.now.monotonic;
  else if (look.awaitsClock) step.reached(step.now.monotonic + SECOND);
}

function tend(step: Step, place: Place): void {
  const { graph, attempts } = step.state;
  const { instances, index } = place;
  const status = statusOf(place);
  const isResting = status === Status.Succeeded || instances.has(index, Flag.Unneeded);
  if ((isSettled(status) && !isResting) || status === Status.Unwanted) return;
  const hasClients = !openClientsOf(place).next().done;
  const selection = (): ReturnType<typeof selectionOf> => selectionOf([place]);
  if (isResting) {
    // One that is triggered does not wait for it.
    if ([...openClientsOf(place)].some((client) => !client.instances.has(client.index, Flag.Forced)))
      step.emit({ type: "reset", instances: selection() });
  } else if (hasClients) {
    if (status === Status.Standby && isAwaited(step, place) && leavesRoom(step, place))
      step.emit({ type: "called", instances: selection(), isNeeded: true });
  } else if (!mayGetClients(graph, instances)) {
    const attempt =
      isLive(status) && [...attempts.values()].find((each) => each.instance === instances.space.id(index));
    if (!isLive(status)) step.emit({ type: "called", instances: selection(), isNeeded: false });
    else if (attempt && !attempt.ending) step.emit({ type: "ending", attempts: [attempt.id], result: SERVED });
  }
}

/** A rerun can put the clients of a running service behind those of one that has no room. Then nothing else could move. */
function makeRoom(step: Step): void {
  const { graph, attempts } = step.state;
  if (graph.count(Status.Blocked, Status.Standby) !== graph.toDo - graph.count(Status.Running)) return;
  const running = [...attempts.values()];
  if (running.some(({ place, ending }) => !place?.instances.task.service || ending)) return;
  if (![...graph.having(Status.Standby)].some((service) => isAwaited(step, service))) return;
  const idle = running.filter(({ place }) => place && !isInUse(step, place)).map(({ id }) => id);
  if (idle.length > 0) step.emit({ type: "ending", attempts: idle, result: DISPLACED });
}

function isInUse(step: Step, service: Place): boolean {
  const isServing = (client: Place): boolean => client.instances.task.service === true && isInUse(step, client);
  return isAwaited(step, service) || [...openClientsOf(service)].some(isServing);
}

/** Whether some client waits for services alone. */
function isAwaited(step: Step, service: Place): boolean {
  for (const client of openClientsOf(service)) {
    const { instances, index } = client;
    if (statusOf(client) !== Status.Blocked || instances.has(index, Flag.Held)) continue;
    const truth = evaluate(instances.gate, index, (edge) =>
      edge.isToClients ? isAtHand(edge, index) : readTruth(edge, index),
    );
    if (truth === null || truth === false || isKeptBack(instances, index, step.state.graph.runaheads)) continue;
    if (Number(notBeforeOf(client)) > step.now.wall) lastLook(step).awaitsClock = true;
    else if (!instances.task.service || isAwaited(step, client)) return true;
  }
  return false;
}

/** Whether a client's services need no more than to be called, unless they wait for another service. */
function isAtHand(edge: Edge, client: number): boolean | null | undefined {
  const truth = readTruth(edge, client);
  if (truth !== null || edge.groupFor(client) < 0) return truth;
  const { from } = edge;
  const isStuck = (member: number): boolean =>
    from.status(member) === Status.Held ||
    (from.status(member) === Status.Blocked &&
      evaluate(from.gate, member, (inner) =>
        inner.isToClients ? isAtHand(inner, member) : readTruth(inner, member),
      ) === null);
  return [...edge.members(edge.groupFor(client))].some(isStuck) ? null : true;
}

/** Services that fill a site or a family would wait for ever for their clients. Those of one client go together. */
function leavesRoom({ state }: Step, service: Place): boolean {
  const called = state.graph.services.flatMap((instances) =>
    Array.from(instances.flags.keys(), (index) => ({ instances, index })).filter(
      (place) => instances.has(place.index, Flag.Called) && !isSettled(statusOf(place)),
    ),
  );
  const [client] = lastClientsOf(service);
  if (client === undefined || called.length === 0) return true;
  const needed = servicesOf(client);
  if (called.some((other) => needed.some((each) => isSame(each, other)))) return true;
  const clients: Place[] = [client, ...called.flatMap((each) => lastClientsOf(each).next().value ?? [])];
  const idOf = ({ instances, index }: Place): string => instances.space.id(index);
  const services = [...new Map([...called, ...clients.flatMap(servicesOf)].map((each) => [idOf(each), each])).values()];
  return clients.every((each) => {
    const all = [...services, each];
    const requests = all.map(({ instances, index }) => instances.laneOf(index).request);
    const site = state.site(requests.at(-1)?.site ?? "");
    const needs = requests.flatMap((request) => (request.site === site?.name ? request.resources : []));
    const isWithin = each.instances.limits.every(
      (shared) => all.filter(({ instances }) => instances.limits.includes(shared)).length <= shared.limit,
    );
    return isWithin && (site === undefined || holdsAtOnce(site, needs));
  });
}

/** With those that they need in turn. */
function servicesOf({ instances, index }: Place): Place[] {
  return instances.incoming
    .filter(({ isToClients }) => isToClients)
    .flatMap((edge) =>
      Array.from(edge.members(edge.groupFor(index)), (member) => ({ instances: edge.from, index: member })),
    )
    .flatMap((service) => [service, ...servicesOf(service)]);
}

/** Whether a service stands by for a client that waits for the clock, or is held. */
export function awaitsClients(step: Step): boolean {
  const isHeld = ({ instances, index }: Place): boolean => instances.has(index, Flag.Held);
  const standing = [...step.state.graph.having(Status.Standby)];
  return lastLook(step).awaitsClock || standing.some((service) => [...openClientsOf(service)].some(isHeld));
}
