import { encodeLine } from "../src/journal/lines.ts";
import type { Intervention } from "../src/model/events.ts";
import type { Token } from "../src/model/ids.ts";
import type { Task } from "../src/model/plan.ts";
import { Checks } from "./checks/checks.ts";
import { followersOf } from "./checks/expected.ts";
import { checkPilots } from "./checks/pilots.ts";
import { type Damage, damageReports, lostJournalFile, purgeFile, zerosInJournal } from "./damage.ts";
import { MARKED } from "./forecast.ts";
import { randomTheme } from "./themes.ts";
import { User } from "./user.ts";
import { LOST_AFTER_MS, randomScenario } from "./workflow.ts";
import type { Fault, Path } from "./world/faults.ts";
import { Ground } from "./world/ground.ts";
import { Kernel } from "./world/kernel.ts";
import type { Process } from "./world/process.ts";
import { Slurm } from "./world/slurm.ts";

/** Once the faults have stopped, the run must end within this. */
const BOUND_MS = 30 * 60_000;
const LOGIN_HOSTS = ["login1", "login1", "login2"];

export interface Outcome {
  failure: Error | null;
  reached: Set<Fault | Path>;
  simulatedMs: number;
}

class Simulation {
  private readonly scenario;
  private readonly ground: Ground;
  private readonly slurm: Slurm;
  private readonly checks: Checks;
  private readonly user: User;
  private readonly stormMs: number;
  finished = false;
  /** The journal has been damaged since `drover run` was last typed. */
  private isDamaged = false;

  constructor(private readonly kernel: Kernel) {
    const theme = randomTheme(kernel.random, kernel.seed);
    for (const fault of theme.faults ?? []) kernel.enabled.add(fault);
    for (const fault of theme.often ?? []) kernel.often.add(fault);
    this.scenario = randomScenario(kernel.random, theme);
    this.ground = new Ground(kernel, (instance) => this.scenario.instances.get(instance).fate);
    this.slurm = new Slurm(this.ground);
    this.checks = new Checks(this.ground, this.slurm, this.scenario);
    this.user = new User(this.ground, this.slurm, this.scenario, this.checks);
    this.stormMs = kernel.random.pick([10_000, 30_000, 70_000]);
    for (const { name, after, fields, retries, each } of kernel.timeline ? this.scenario.plan.tasks : []) {
      kernel.log(
        "workflow",
        JSON.stringify({ name, after, each: each.map((axis) => axis.kind), fields, retries: retries.count }),
      );
    }
    for (const site of kernel.timeline ? this.scenario.plan.sites : [])
      kernel.log("site", JSON.stringify([site.name, site.pollMs, site.pilots]));
  }

  /** The user types `drover run` again whenever none is at work, sooner or later, until the run has ended. */
  async play(): Promise<void> {
    const { kernel, user, checks } = this;
    const { random } = kernel;
    this.planFaults();
    kernel.after(this.stormMs, () => this.calmDown());
    let continues = random.chance(0.2);
    this.startRun();
    for (;;) {
      await kernel.sleep(3000);
      if (user.hasLostStart) return this.cancelLostRun();
      checkPilots(this.ground, this.slurm, this.scenario);
      if (kernel.now > this.stormMs + BOUND_MS) await checks.overdue();
      const quiet = user.commands.size === 0;
      const seen = quiet || random.chance(0.2) ? await checks.look(quiet) : null;
      if (kernel.calm && kernel.reached.has("hold") && random.chance(0.15))
        user.intervene("login1", { type: "release", targets: [] });
      if (!quiet || user.commands.size > 0) continue;
      const over = seen !== null && !this.isDamaged && ["succeeded", "failed", "cancelled"].includes(seen.run.state);
      if (over) checks.ended();
      if (over && !continues) break;
      if (over) continues = false;
      else if (!kernel.calm && random.chance(0.4)) await kernel.sleep(random.int(0, 3 * LOST_AFTER_MS));
      if (!user.hasLostStart) this.startRun();
    }
    if (user.hasLostStart) return this.cancelLostRun();
    this.calmDown();
    await kernel.sleep(150_000);
    while (this.ground.hooks.shells > 0) await kernel.sleep(10_000);
    await checks.final(user.sawEnd);
    this.finished = true;
  }

  private calmDown(): void {
    if (!this.kernel.calm) this.kernel.log("world", "the faults stop");
    this.kernel.calm = true;
    for (const host of LOGIN_HOSTS) this.ground.machines.setSkew(host, 0);
    for (const process of this.ground.machines.processes) process.disarm();
  }

  private startRun(): void {
    // Until the faults stop, this one may be killed before it has made the damage good.
    if (this.kernel.calm) this.isDamaged = false;
    const process = this.user.run(this.kernel.random.pick(LOGIN_HOSTS));
    if (this.kernel.random.chance(0.5)) this.threaten(process, 60);
  }

  /** Arms a fault that strikes a command between two of its steps. */
  private threaten(process: Process, withinSteps: number): void {
    const { kernel } = this;
    const strikes = {
      "controller is killed": () => process.end(),
      "controller is frozen": () => {
        process.freeze(kernel.random.int(1000, 80_000));
        if (kernel.random.chance(0.8)) kernel.after(500, () => this.user.run(kernel.random.pick(LOGIN_HOSTS)));
      },
      "host loses power": () => this.losePower(process.id.host),
    };
    const fault = kernel.random.pick((Object.keys(strikes) as Fault[]).filter((each) => kernel.rolls(each)));
    if (fault === undefined) return;
    process.arm(kernel.random.int(0, withinSteps), () => {
      kernel.hit(fault, process.name);
      strikes[fault]();
    });
  }

  private losePower(host: string): void {
    const { machines, disk, layout } = this.ground;
    for (const agent of this.ground.agents.filter(({ process }) => process.id.host === host)) {
      this.ground.agentFaults++;
      agent.disturb();
      agent.process.end();
      agent.killTasks();
    }
    for (const process of machines.processes) if (process.id.host === host) process.end();
    disk.losePower(host, layout.journal);
  }

  private damageJournal(fault: Fault, damage: Damage | null): void {
    if (damage === null || this.user.commands.size > 1 || this.user.hasLostStart) return;
    for (const process of [...this.user.commands]) process.end();
    this.kernel.hit(fault, damage.about);
    damage.strike();
    this.checks.journalDamaged(damage.mustShow ?? false);
    this.isDamaged = true;
    this.user.hasLostStart = damage.losesStart ?? false;
  }

  /** The way out that the refusal names. Nothing may start meanwhile, and nothing be left after it. */
  private async cancelLostRun(): Promise<void> {
    const { kernel, user } = this;
    this.calmDown();
    user.run("login1");
    await kernel.sleep(60_000);
    kernel.check(user.commands.size === 0, "promise 3", () => "a run whose start is lost has been taken up");
    user.isAllCancelled = false;
    // A power cut may have taken the only manifest, before its job was sent. The cancel then says what it cannot know.
    const { disk, layout } = this.ground;
    const tokens = disk.names(layout.jobs) as Token[];
    const isUntold = tokens.length > 0 && tokens.every((token) => !disk.text(layout.job(token).manifest).endsWith("}"));
    for (let tries = 0; !user.isAllCancelled && !(isUntold && tries > 0); tries++) {
      kernel.check(tries < 8, "promise 1", () => "the cancel of a run whose start is lost is never confirmed");
      // A short timeout ends before a doubtful submit has been watched for.
      user.intervene("login1", { type: "cancel", targets: [] }, tries >= 4);
      while (user.commands.size > 0) await kernel.sleep(3000);
    }
    this.finished = true;
  }

  private planFaults(): void {
    const { kernel, ground, user, slurm } = this;
    const { random } = kernel;
    const host = () => random.pick(LOGIN_HOSTS);
    // The commands refuse a run that has not begun.
    const begun = () =>
      ground.disk.names(ground.layout.journal).some((name) => ground.disk.isSafe(`${ground.layout.journal}/${name}`));
    const hits = (fault: Fault, strike: () => void) => () => {
      if (!begun()) return;
      kernel.hit(fault);
      strike();
    };
    const threatenOne = () => user.commands.size > 0 && this.threaten(random.pick([...user.commands]), 12);
    const anyTask = () => random.pick(this.scenario.plan.tasks).name;
    const likely = (isSpecial: (task: Task) => boolean) =>
      (random.chance(0.7) && this.scenario.plan.tasks.find(isSpecial)?.name) || anyTask();
    const steer = (intervention: Intervention & { targets: string[] }) => {
      this.checks.steering(intervention.targets);
      user.intervene(host(), intervention);
    };
    const timed: Partial<Record<Fault, () => void>> = {
      "controller is killed": threatenOne,
      "controller is frozen": threatenOne,
      "host loses power": threatenOne,
      "journal is damaged": () => this.damageJournal("journal is damaged", zerosInJournal(ground)),
      "journal file is lost": () => this.damageJournal("journal file is lost", lostJournalFile(ground)),
      "file is purged": () => purgeFile(ground),
      "agent's reports are damaged": () => damageReports(ground, random.chance(0.5)),
      "cancel on a read-only folder": hits("cancel on a read-only folder", () => {
        for (const process of [...user.commands]) process.end();
        user.intervene(host(), { type: "cancel", targets: [] }).seesReadOnly = true;
      }),
      "stray message": hits("stray message", () => {
        const stray = random.pick([
          { type: "boost", targets: [anyTask()] },
          { type: "hold" },
          { type: "trigger", targets: [] },
        ]);
        ground.disk.append(`${ground.layout.inbox}/stray-${kernel.now}`, encodeLine(stray), "login3");
      }),
      "scheduler forgets jobs and reuses ids": () => slurm.crash(),
      "scheduler is down for long": hits("scheduler is down for long", () => {
        slurm.downUntil = kernel.now + random.int(LOST_AFTER_MS, 3 * LOST_AFTER_MS);
      }),
      "disk is full": hits("disk is full", () => {
        if (!ground.disk.full) ground.disk.fullFrom = kernel.now;
        ground.disk.full = true;
        kernel.after(random.int(500, 30_000), () => {
          kernel.log("world", "the disk has room again");
          Object.assign(ground.disk, { full: false, fullUntil: kernel.now });
        });
      }),
      "clock jumps": hits("clock jumps", () =>
        ground.machines.setSkew(
          random.pick([...LOGIN_HOSTS, "node1", "node2"]),
          random.pick([-1, 1]) * random.pick([90_000, 86_400_000]),
        ),
      ),
      "second controller": hits("second controller", () => user.run(host())),
      cancel: hits("cancel", () => user.intervene(host(), { type: "cancel", targets: [] })),
      "cancel of one task": hits("cancel of one task", () =>
        user.intervene(host(), { type: "cancel", targets: [likely((task) => task.optional)] }),
      ),
      retry: hits("retry", () => user.intervene(host(), { type: "retry", targets: random.chance(0.5) ? [] : ["*"] })),
      "remote host is away": hits("remote host is away", () => {
        ground.awayUntil = kernel.now + random.int(1000, 3 * LOST_AFTER_MS);
      }),
      hold: hits("hold", () =>
        user.intervene(host(), {
          type: "hold",
          targets: random.chance(0.3) ? [] : [likely(({ after }) => after === null)],
        }),
      ),
      trigger: hits("trigger", () => steer({ type: "trigger", targets: [likely(({ name }) => name === "plot")] })),
      mark: hits("mark", () =>
        steer({ type: "mark", targets: [anyTask()], as: random.pick(["succeeded", "failed"] as const) }),
      ),
      "mark in turn": () => {
        if (!this.scenario.isForecast || !begun() || this.checks.forecast.mark !== "none") return;
        kernel.hit("mark in turn");
        this.checks.forecast.mark = "asked";
        user.intervene(host(), { type: "mark", targets: [MARKED], as: "succeeded", inTurn: true });
      },
      rerun: hits("rerun", () => {
        const [target, reach] = [anyTask(), random.pick(["follow", "onward", "only"] as const)];
        this.checks.steering(reach === "only" ? [] : [...followersOf(this.scenario, [target])]);
        steer({ type: "rerun", targets: [target], reach });
      }),
      reload: hits("reload", () => {
        const { plan } = this.scenario;
        const sites = plan.sites.map((site) => (random.chance(0.5) ? { ...site, maxJobs: 2 } : site));
        user.intervene(host(), {
          type: "reload",
          revision: { plan: { ...plan, sites }, choices: { set: [], site: null } },
        });
      }),
      "task is added": hits("task is added", () =>
        user.intervene(host(), { type: "add", tasks: [this.scenario.extra], sites: [] }),
      ),
      stop: hits("stop", () => {
        for (const [process, controller] of user.runs) process.deliver(() => controller?.stop());
      }),
    };
    for (const [fault, strike] of Object.entries(timed) as [Fault, () => void][]) {
      for (let round = 0; round < 2 && kernel.rolls(fault); round++) {
        kernel.after(
          random.int(0, random.pick([3000, this.stormMs])),
          () => kernel.calm || user.hasLostStart || strike(),
        );
      }
    }
  }
}

/** Plays one seed. The same seed and the same code always give the same timeline. */
export async function simulate(seed: number, timeline: ((line: string) => void) | null = null): Promise<Outcome> {
  const kernel = new Kernel(seed, timeline);
  const simulation = new Simulation(kernel);
  simulation.play().catch((error) => kernel.fail(error));
  try {
    await kernel.run(() => simulation.finished);
  } catch (error) {
    kernel.fail(error);
  }
  return { failure: kernel.failure, reached: kernel.reached, simulatedMs: kernel.now };
}
