import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { readable } from "../../model/ids.ts";
import { plural } from "../../model/units.ts";
import type { Action, Answer, Changes, Overview } from "../api.ts";
import type { Tallied } from "../parts/states.tsx";
import { getJson, problemOf, refresh, request, timeOf } from "./client.ts";

const SHOWN_MS = 8000;

interface Props extends Tallied {
  run: string;
  overview: Overview;
  /** What names some instances; left out for the whole run. */
  target?: string;
  /** It also offers rerun and skip. */
  offersMore?: boolean;
}

/** In the past tense, so that it stays true for as long as it is shown. */
function outcomeOf(type: Action, { done, count, affected, problem }: Answer, hasReloaded: boolean): string {
  // The notice of a cancel says how that stands.
  if (problem || !done) return type === "cancel" ? "" : (problem ?? `The ${type} is not confirmed.`);
  const [tasks, others] = [plural(affected ?? 0, "task"), (count ?? 0) - (affected ?? 0)];
  return {
    cancel: `${affected} cancelled${others > 0 ? `; ${others} had finished` : ""}.`,
    retry: count
      ? `Retried ${tasks}, and what follows.`
      : hasReloaded
        ? ""
        : "Nothing was retried. A failure in an old cycle takes Rerun, under Cycles.",
    rerun: `Set ${tasks} to run again.`,
    skip: `Marked ${tasks} to be passed over.`,
    hold: `Held ${tasks}${others > 0 ? `; ${others} had been sent out already` : ""}.`,
    release: "Released.",
    reload: "Reloaded.",
    continue: "",
  }[type];
}

function Dialog(props: {
  title: string;
  close(): void;
  choices: [label: string, act: () => void][];
  children: JSX.Element;
}): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={props.title} onClose={props.close}>
      <h2>{props.title}</h2>
      {props.children}
      <div class="buttons push">
        <button type="button" onClick={props.close}>
          Go back
        </button>
        {props.choices.map(([label, act]) => (
          <button key={label} type="button" class={label.startsWith("Yes") ? "danger" : ""} onClick={act}>
            {label}
          </button>
        ))}
      </div>
    </dialog>
  );
}

export function Actions({ run, overview, target, offersMore, counts, handled = 0, held = 0 }: Props): JSX.Element {
  const [outcome, setOutcome] = useState("");
  const [question, ask] = useState<{ type: Action; changes?: Changes } | null>(null);
  const [isBusy, setBusy] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(""), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  const { waiting, queued, running, succeeded, failed, cancelled } = counts;
  const isOver = waiting + queued + running === 0;
  const subject = target === undefined ? "all" : readable(target);

  async function act(type: Action, changed?: "rerun" | "keep"): Promise<void> {
    const post = async (body: object): Promise<Answer> =>
      (await request(`runs/${run}/interventions`, { method: "POST", body: JSON.stringify(body) })).json();
    ask(null);
    setOutcome("");
    // A cancel may take minutes, and may be pressed again.
    setBusy(type !== "cancel");
    let before = "";
    try {
      if (changed) await post({ type: "reload", changed, resume: true });
      before = changed ? "Reloaded. " : "";
      // A skip lets a run that has failed go on, but does not start one that somebody has stopped.
      const resume = type === "retry" || type === "rerun" || (type === "skip" && overview.state !== "stopped");
      const answer = await post({
        type,
        targets: target === undefined ? [] : [target],
        all: type === "retry" || undefined,
        resume,
      });
      setOutcome(`${before}${outcomeOf(type, answer, changed !== undefined)}`);
    } catch (error) {
      setOutcome(`${before}The ${type} has failed. ${problemOf(error)}`);
    }
    refresh();
    setBusy(false);
  }

  /** What runs again should run as the file has it now. */
  async function press(type: Action): Promise<void> {
    const changes =
      type === "retry" || type === "rerun"
        ? await getJson<Changes>(`runs/${run}/changes`).catch(() => undefined)
        : undefined;
    if (changes?.hasChanged) ask({ type, changes });
    else if (type === "cancel" || type === "rerun" || type === "skip") ask({ type });
    else await act(type);
  }

  const button = (type: Action, label: string, isOfUse: boolean, what = subject): JSX.Element => (
    <button
      type="button"
      class={type === "cancel" ? "danger" : ""}
      disabled={!isOfUse || isBusy || (overview.state === "cancelling" && type !== "cancel")}
      aria-label={`${label} ${what}`}
      onClick={() => press(type)}
    >
      {target === undefined ? `${label} ${what}` : label}
    </button>
  );
  const isHeld = held > 0 || (target === undefined && overview.isHeld);
  const hasJobs = target === undefined && ["running", "stopped", "cancelling"].includes(overview.state);

  function dialogOf({ type, changes }: NonNullable<typeof question>): JSX.Element {
    const close = (): void => ask(null);
    if (changes) {
      const reloads: [string, () => void][] = [[`Reload and ${type}`, () => act(type, "rerun")]];
      if (changes.lines.length > 0) reloads.unshift(["Reload, and keep the results", () => act(type, "keep")]);
      const lines =
        changes.problem ??
        (changes.lines.length > 0 ? `A reload also runs these again:\n${changes.lines.join("\n")}` : "");
      return (
        <Dialog
          title={`${changes.file} has changed`}
          close={close}
          choices={[["Go on without the change", () => act(type)], ...(changes.problem ? [] : reloads)]}
        >
          <p class="lines">{lines || "A reload takes the change up, and repeats nothing else."}</p>
        </Dialog>
      );
    }
    const what =
      type === "cancel"
        ? `This ends ${running} running, ${queued} queued and ${waiting} waiting. Each job is shown until it is seen to be gone.`
        : type === "rerun"
          ? "What follows it in the same cycle runs again too, and later cycles are marked as stale."
          : "It will count as succeeded when its turn comes, without running.";
    const title = `${type.charAt(0).toUpperCase()}${type.slice(1)} ${target === undefined ? "the whole run" : subject}?`;
    return (
      <Dialog title={title} close={close} choices={[[`Yes, ${type}`, () => act(type)]]}>
        <p class="lines">{`${what}\n\nThis is the run in ${overview.dir}, begun ${timeOf(overview.startedAt)}.`}</p>
      </Dialog>
    );
  }

  return (
    <div class="buttons push">
      <output>{outcome}</output>
      {button("retry", "Retry", failed + cancelled > 0)}
      {offersMore && button("rerun", "Rerun", succeeded + failed > 0)}
      {offersMore && button("skip", "Skip", waiting + failed - handled > 0)}
      {button("hold", "Hold", target === undefined ? !isOver && !overview.isHeld : waiting > held)}
      {button("release", "Release", isHeld)}
      {button("cancel", "Cancel", !isOver || hasJobs, target === undefined ? "run" : subject)}
      {question && dialogOf(question)}
    </div>
  );
}
