import { cannotWrite } from "../../model/errors.ts";
import type { AgentId } from "../../model/ids.ts";
import type { Report } from "../../model/messages.ts";
import { formatDuration, SECOND } from "../../model/units.ts";
import { refuseAttempts } from "../attempts/ending.ts";
import { finish } from "../attempts/settling.ts";
import { HURRIED_POLL_MS, LOCAL_START_MS, noticeMs, QUIET_AGENT_POLL_MS, SSH_SLOWER } from "../core/limits.ts";
import type { AgentNews, Observation } from "../core/protocol.ts";
import type { Step } from "../core/step.ts";
import { noteFiles } from "../core/troubles.ts";
import { type Agent, type Attempt, agentOf } from "../state/state.ts";
import { closeAgent, closeRevoked, falseStart, revoke, withdraw } from "./closing.ts";
import { agentWatch, openingWatch } from "./watches.ts";

// What an agent has said, and what follows from its silence.

export function observeAgent(step: Step, observation: Extract<Observation, { agent: AgentId }>): void {
  const agent = step.state.agents.get(observation.agent);
  if (agent === undefined) return;
  const watch = agentWatch(step, agent);
  if (observation.type === "wake-up") {
    watch.wantsRead = true;
    return;
  }
  if (observation.type === "order") {
    onOrdered(step, agent, observation);
    return;
  }
  if (observation.type === "read-agent") noteFiles(step, agent.site.name, ["reports", agent.id], observation.failure);
  else step.note(agent.site.name, "agent", observation.failure);
  watch.busy = false;
  if (observation.type === "open-agent") {
    if (observation.failure === null) return;
    watch.revoking = { force: true, result: { outcome: "lost" } };
    watch.unopened = true;
    if (observation.final) falseStart(step, agent.site, agent.pilot?.job ?? null, observation.failure, true);
    openingWatch(step, agent.site.name).openAfter = step.now.monotonic + HURRIED_POLL_MS;
    // With nothing handed to it there is nothing to revoke, and its host may be out of reach for good.
    if (agent.waiting.size === 0) closeAgent(step, agent, { outcome: "lost", detail: observation.failure });
  } else if (observation.news) onNews(step, agent, observation.news);
  else watch.lastGoodRead = null;
}

function onOrdered(step: Step, agent: Agent, { failure, unprepared, faults }: Observation & { type: "order" }): void {
  const watch = agentWatch(step, agent);
  noteFiles(step, agent.site.name, ["orders", agent.id], failure);
  refuseAttempts(step, faults);
  watch.unprepared = unprepared ? failure : null;
  watch.unpreparedSince = watch.unprepared === null ? null : (watch.unpreparedSince ?? step.now.monotonic);
  if (failure === null) return;
  Object.assign(watch, { briefed: false, orderAfter: step.now.monotonic + SECOND });
  // On a full disk the order to end cannot be written, but a lease can still be taken.
  if (step.state.cancelling) revoke(step, agent, { outcome: "cancelled" });
}

function onNews(step: Step, agent: Agent, news: AgentNews): void {
  const watch = agentWatch(step, agent);
  const now = step.now.monotonic;
  const ended = news.reports.reduce((sum, { type }) => sum + (type === "ended" ? 1 : 0), 0);
  if (ended > 0) watch.ends.push([now, ended]);
  watch.pace += ended;
  watch.wasTaken ||= news.wasTaken;
  watch.stuckSince = news.damaged && news.offset === agent.offset ? (watch.stuckSince ?? now) : null;
  noteFiles(step, agent.site.name, ["writes", agent.id], news.fault && cannotWrite("an agent", news.fault));
  for (const report of news.reports) onReport(step, agent, report);
  if (!step.state.agents.has(agent.id)) return;
  if (news.offset !== agent.offset) step.emit({ type: "agent-read", agent: agent.id, offset: news.offset });
  if (news.more) watch.wantsRead = true;

  if (news.revoked !== "no") {
    // An agent that we could not end ourselves gets the time to notice, so that no task runs in two places.
    const graceMs =
      news.revoked === "swept" || agent.waiting.size + agent.running.size === 0 ? 0 : noticeMs(agent.site);
    watch.closeAt ??= now + graceMs;
    if (now < watch.closeAt || news.more) return;
    // It will write no more, so what follows a bad line can be read now.
    if (news.damaged && !agent.isDamaged) giveUpOnDamage(step, agent);
    else closeRevoked(step, agent, news.stderr);
    return;
  }
  const lives = news.lease !== watch.lease || news.reports.length > 0;
  const waitedMs = Math.min(now - (watch.lastGoodRead ?? now), 2 * SSH_SLOWER * QUIET_AGENT_POLL_MS);
  watch.lease = news.lease;
  watch.lastGoodRead = now;
  watch.quietMs = lives ? 0 : watch.quietMs + waitedMs;
  if (now - (watch.stuckSince ?? now) >= agent.site.lostAfterMs && !agent.isDamaged) giveUpOnDamage(step, agent);
  if (watch.revoking?.force) return;
  // An earlier controller may have died before it launched this agent.
  const abandoned = news.untaken && agent.pilot === null && (!watch.ours || watch.quietMs >= LOCAL_START_MS);
  const lost = news.dead || abandoned || watch.quietMs >= agent.site.lostAfterMs;
  watch.revoking = null;
  if (!lost) return;
  const silence = abandoned ? "never started" : `was silent for ${formatDuration(agent.site.lostAfterMs)}`;
  const detail = `its agent ${news.dead ? "died" : silence}`;
  watch.revoking = { force: false, result: { outcome: "lost", detail } };
  watch.wantsRead = true;
}

/** The ends of some attempts may be among the lost reports, and only the agent's leaving can tell that they are over. */
function giveUpOnDamage(step: Step, agent: Agent): void {
  step.emit({ type: "agent-draining", agent: agent.id, reason: "some of its reports are unreadable", damaged: true });
  agentWatch(step, agent).wantsRead = true;
}

function onReport(step: Step, agent: Agent, report: Report): void {
  const own = (attempt: Attempt | undefined): attempt is Attempt => attempt !== undefined && agentOf(attempt) === agent;
  const { attempts } = step.state;
  switch (report.type) {
    case "joined":
      step.emit({ ...report, type: "agent-joined", agent: agent.id });
      break;
    case "started":
      if (own(attempts.get(report.attempt))) step.emit(report);
      break;
    case "ended": {
      const attempt = attempts.get(report.attempt);
      if (!own(attempt)) break;
      const cutShort = report.result.outcome === "cancelled" || report.result.outcome === "preempted";
      const { at, logTo, usage } = report;
      finish(step, attempt, (cutShort && attempt.ending) || report.result, { at, logTo, usage });
      break;
    }
    case "returned":
      takeBack(step, agent, report.attempts.map((id) => attempts.get(id)).filter(own));
      break;
    case "draining":
      step.emit({ ...report, type: "agent-draining", agent: agent.id });
      break;
    case "clock-jumped":
      step.emit({ ...report, agent: agent.id });
      break;
    case "left": {
      // Work that cannot be put there would otherwise call for one pilot after another.
      const failure = report.failure ?? (agent.hasWorked ? null : agentWatch(step, agent).unprepared);
      if (failure !== null) falseStart(step, agent.site, agent.pilot?.job ?? null, failure);
      closeAgent(step, agent, { outcome: "lost", detail: report.reason }, report.at);
      break;
    }
  }
}

function takeBack(step: Step, agent: Agent, attempts: Attempt[]): void {
  if (attempts.length === 0) return;
  const watch = agentWatch(step, agent);
  for (const attempt of attempts) {
    const { place } = attempt;
    if (place && !attempt.ending && !watch.recalled.has(attempt))
      watch.declined.add(place.instances.laneOf(place.index));
  }
  withdraw(step, attempts);
}
