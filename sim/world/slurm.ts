import type { Command, Reply } from "../../src/model/world.ts";
import type { Ground } from "./ground.ts";
import type { Process } from "./process.ts";
import { type Script, SlurmJob } from "./slurm-job.ts";

const ok = (stdout: string): Reply => ({ status: 0, stdout, stderr: "" });
const refuse = (stderr: string): Reply => ({ status: 1, stdout: "", stderr: `${stderr}\n` });
const SUBMIT_FAILED = "sbatch: error: Batch job submission failed:";
const TIMED_OUT = "Socket timed out on send/recv operation";
const UNREACHABLE = "Unable to contact slurm controller (connect failure)";

/** Slurm, as its commands show it. */
export class Slurm {
  readonly jobs: SlurmJob[] = [];
  downUntil = 0;
  /** When `scancel` last said that it had worked. */
  killWorkedAt = -1;
  /** Drover has taken a task's only job out of the queue, where it was waiting for its turn. */
  onDequeued: (job: SlurmJob) => void = () => {};
  private nextId = 100;
  private readonly purgeMs: number;
  private readonly hasAccounting: boolean;
  private readonly largestArray: number;
  /** Releases differ in how they print an exit code. */
  private readonly isRecent: boolean;
  private unknownRefusals = 0;
  /** Ids that were ours, and that other jobs of the user's have got since. */
  private readonly strangers = new Set<string>();
  private readonly everListedAsOurs = new Set<string>();

  constructor(private readonly ground: Ground) {
    const { kernel } = ground;
    this.purgeMs = kernel.random.pick([1, 3000, 10_000, 300_000]);
    this.hasAccounting = !kernel.strikes("accounting is off");
    this.isRecent = kernel.random.chance(0.5);
    this.largestArray = kernel.strikes("small array limit") ? 2 : 1001;
  }

  /** Loses the newest jobs if none has started, and gives their ids to others. */
  crash(): void {
    const newest = this.jobs.filter(({ id }) => Number.parseInt(id, 10) === this.nextId - 1);
    if (newest.length === 0 || newest.some((job) => job.starts.length > 0 || !job.isAlive)) return;
    this.ground.kernel.hit("scheduler forgets jobs and reuses ids", newest[0].id);
    for (const job of newest) job.forget();
    if (this.ground.kernel.random.chance(0.5)) this.nextId--;
    else for (const { id } of newest) this.strangers.add(id);
  }

  /** Calls `answer` when the command returns, if it ever does before its deadline. */
  run(command: Command, caller: Process, answer: (reply: Reply) => void) {
    const { name, wasFrozen } = caller;
    const { kernel } = this.ground;
    const { random } = kernel;
    const [program, ...args] = command.argv;
    const scripts = program === "sbatch" ? this.readScripts(command.cwd) : [];
    const serve = (late = false) => this.serve(name, command.argv, scripts, late || wasFrozen);
    let hasReturned = false;
    const answerAfter = (ms: number, reply: Reply) =>
      void kernel.after(ms, () => {
        hasReturned = true;
        if (program === "scancel" && reply.status === 0) this.killWorkedAt = kernel.now;
        answer(reply);
      });
    const timeOut = () =>
      random.chance(0.5)
        ? answerAfter(command.timeoutMs, { status: "timeout", stdout: "", stderr: "" })
        : answerAfter(2000, refuse(`${program === "sbatch" ? SUBMIT_FAILED : `${program}: error:`} ${TIMED_OUT}`));
    if (program === "scancel") this.checkKill(args);
    const changes = program === "sbatch" || program === "scancel";

    if (kernel.now < this.downUntil || kernel.strikes("command fails", program)) {
      return answerAfter(
        random.int(5, 1000),
        refuse(
          program === "sbatch"
            ? `${SUBMIT_FAILED} ${UNREACHABLE}`
            : `slurm_load_jobs error: ${random.pick([UNREACHABLE, "Invalid job id specified"])}`,
        ),
      );
    }
    if (kernel.strikes("command hangs", program)) return timeOut();
    if (changes && kernel.strikes("command takes effect but times out", program)) {
      const before = this.jobs.length;
      serve();
      for (const job of this.jobs.slice(before)) job.unanswered = true;
      return timeOut();
    }
    if (changes && kernel.strikes("command lands late", program)) {
      const delayMs = random.pick([1000, 4000, 9000, 50_000]);
      kernel.after(delayMs, () => {
        const before = this.jobs.length;
        serve(delayMs > 9000);
        for (const job of this.jobs.slice(before)) job.delayed = hasReturned || caller.state === "dead";
      });
      return timeOut();
    }
    if (program === "sbatch" && kernel.strikes("submit lands twice"))
      kernel.after(random.pick([1, 30, 3000]), () => serve(true));
    const slowMs = kernel.strikes("command is slow", program) ? 4000 : 30;
    kernel.after(random.int(1, slowMs), () => {
      const reply = serve();
      if (kernel.strikes("banner before a reply"))
        reply.stdout = `Welcome to the cluster\n| 3 checks | passed |\n${reply.stdout}`;
      answerAfter(random.int(1, slowMs), reply);
    });
  }

  private serve(caller: string, [program, ...args]: string[], scripts: Script[], late: boolean): Reply {
    const option = (name: string) => args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
    const { kernel } = this.ground;
    if (program === "sinfo" && args.includes("--Node")) return ok(this.ground.nodes.list());
    if (program === "sinfo") return ok("batch|1-00:00:00|0/16/0/16\nshort|2:00|0/16/0/16\n");
    const reply =
      program === "sbatch"
        ? this.submit(scripts, late)
        : program === "squeue"
          ? this.list(caller)
          : program === "sacct"
            ? this.account(option("jobs")?.split(",") ?? [])
            : this.cancel(
                args.filter((arg) => !arg.startsWith("-")),
                option("name"),
              );
    if (kernel.timeline)
      kernel.log(
        program,
        `${program === "scancel" ? `${args.join(" ")} ` : ""}-> ${JSON.stringify(reply.stdout + reply.stderr)}`,
      );
    return reply;
  }

  private readScripts(folder: string): Script[] {
    const { disk } = this.ground;
    const head = disk.text(`${folder}/job.sh`).slice(0, 900);
    const number = (pattern: RegExp, text = head) => Number(pattern.exec(text)?.[1] ?? 0);
    const [, hours, minutes] = /--time=(\d+):(\d+)/.exec(head) ?? [];
    const members = disk.text(`${folder}/members`).split("\n");
    return Array.from({ length: number(/--array=0-(\d+)/) + 1 }, (_, index) => {
      const [, instance, attempt] = /DROVER_TASK='?([^\s']+)'? DROVER_ATTEMPT=(\d+)/.exec(members[index] ?? "") ?? [];
      return {
        folder,
        name: /--job-name=(\S+)/.exec(head)?.[1] ?? "",
        nodes: number(/--nodes=(\d+)/) || 1,
        timeMs: hours ? (Number(hours) * 60 + Number(minutes)) * 60_000 : null,
        beatMs: number(/beat_ms=(\d+)/),
        limitMs: number(/limit_ms=(\d+)/),
        warnMs: number(/warn_ms=(\d+)/),
        member: instance
          ? { instance, attempt: Number(attempt), emitFile: /DROVER_EMIT='?([^\s';]+)/.exec(members[index])?.[1] }
          : null,
        waitMs: number(/--wait (\d+)/, disk.text(`${folder}/task.sh`)),
        options: head.match(/(?<=^#SBATCH ).*/gm) ?? [],
        gpuModel: /--gres=gpu:(\w+):/.exec(head)?.[1],
        host: /--nodelist=(\S+)/.exec(head)?.[1],
        queue: /--partition=(\S+)/.exec(head)?.[1],
      };
    });
  }

  private submit(scripts: Script[], late: boolean): Reply {
    const { kernel } = this.ground;
    if (scripts[0].name === "") return refuse("sbatch: error: Unable to open file job.sh");
    if (scripts[0].queue === "nosuch") return refuse(`${SUBMIT_FAILED} Invalid partition name specified`);
    if (scripts.length > this.largestArray) {
      kernel.mark("array split");
      return refuse(`${SUBMIT_FAILED} Invalid job array specification`);
    }
    if (kernel.strikes("queue is full")) {
      return refuse(
        `sbatch: error: QOSMaxSubmitJobPerUserLimit\n${SUBMIT_FAILED} Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)`,
      );
    }
    // Five of these in a row would rightly count as a refusal.
    if (this.unknownRefusals < 4 && kernel.strikes("submit fails in unknown words")) {
      this.unknownRefusals++;
      return refuse("sbatch: error: the site's filter is being restarted");
    }
    if (kernel.reached.has("queue is full")) kernel.mark("full queue waited out");
    const id = this.nextId++;
    for (const [index, script] of scripts.entries()) {
      const job = new SlurmJob(
        this.ground,
        scripts.length > 1 ? `${id}_${index}` : String(id),
        index,
        script,
        this.purgeMs,
      );
      job.late = late;
      this.jobs.push(job);
    }
    return ok(`${id}\n`);
  }

  private list(caller: string): Reply {
    const { kernel } = this.ground;
    const listed = this.jobs.filter((job) => job.listed);
    // Two listings in a row that leave a job out are believed, as the docs say.
    const wasOmitted = (job: SlurmJob) => job.omittedFor.has(caller);
    const empty = listed.length > 0 && !listed.some(wasOmitted) && kernel.strikes("listing is empty");
    let text = "";
    for (const job of listed) {
      if (empty || (!wasOmitted(job) && kernel.strikes("listing omits a job", job.id))) {
        job.omittedFor.add(caller);
        continue;
      }
      job.omittedFor.delete(caller);
      this.everListedAsOurs.add(job.id);
      const status = this.isRecent ? `${job.exitCode}:0` : job.exitCode << 8;
      text += `${job.id}|${job.state}|${status}|1767225600|N/A;${job.asked}|${job.reason}|${job.script.name}\n`;
    }
    for (const id of this.strangers) text += `${id}|RUNNING|0|1767225600|N/A|None|my own job\n`;
    if (text === "" || !kernel.strikes("listing is cut short")) return ok(text);
    for (const job of listed) job.omittedFor.add(caller);
    return ok(text.slice(0, kernel.random.int(1, text.length - 1)).trimEnd());
  }

  private account(ids: string[]): Reply {
    if (!this.hasAccounting) return refuse("Slurm accounting storage is disabled");
    const rows = this.jobs.flatMap((job) =>
      (ids.includes(job.id.split("_")[0]) ? job.accounts : [])
        .filter(({ at }) => at <= this.ground.kernel.now)
        .map(({ state, exitCode }) => `${job.id}|${state}|${exitCode}:0|${job.script.name}\n`),
    );
    if (rows.some((row) => /TIMEOUT|MEMORY|PREEMPTED/.test(row))) this.ground.kernel.mark("verdict from accounting");
    for (const id of this.strangers) rows.push(`${id}|TIMEOUT|0:0|my own job\n`);
    return ok(rows.join(""));
  }

  private cancel(ids: string[], name: string | undefined): Reply {
    const { kernel } = this.ground;
    const isIgnored = kernel.strikes("kill does nothing");
    for (const job of this.jobs) {
      if (!job.listed || (name !== undefined && job.script.name !== name) || (ids.length > 0 && !ids.includes(job.id)))
        continue;
      job.hasIgnoredKill ||= isIgnored;
      if (isIgnored) continue;
      if (job.reason === "PartitionNodeLimit") kernel.mark("hopeless job removed");
      if (this.awaitsItsTurn(job)) this.onDequeued(job);
      job.cancel();
    }
    return ok("");
  }

  private awaitsItsTurn(job: SlurmJob): boolean {
    const isCopy = (other: SlurmJob) =>
      other !== job && other.script.name === job.script.name && other.index === job.index;
    const isOnTime = !job.late && !job.delayed;
    const isWaiting =
      job.reason === "Priority" || (job.isMisjudged && job.state === "PENDING" && job.starts.length === 0);
    return isWaiting && job.script.member !== null && isOnTime && !this.jobs.some(isCopy);
  }

  /** An id from a submit's reply alone proves nothing. */
  private checkKill(args: string[]): void {
    const wrong = args.find((id) => this.strangers.has(id) && !this.everListedAsOurs.has(id));
    this.ground.kernel.check(
      wrong === undefined,
      "only our own jobs are cancelled",
      () => `job ${wrong} belongs to the user`,
    );
  }
}
