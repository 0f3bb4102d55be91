import type { OnChange } from "../../model/events.ts";
import { reread } from "../../runs/reread.ts";
import { agreedProspect, listChanges } from "../../runs/revision.ts";
import { EXIT } from "../exit-codes.ts";
import { findRun, viewOf } from "../find-run.ts";
import { intervene } from "../intervene.ts";
import { goOn, type ResumeFlags } from "../resume.ts";
import { sayStale } from "../stale.ts";
import { say, warnOfNotices } from "../terminal.ts";

export async function reload(flags: ResumeFlags & { changed?: OnChange }): Promise<number> {
  const layout = findRun(flags.dir);
  const before = (await viewOf(layout)).state;
  const chosen = await reread(layout, before);
  const prospect = before.cancelling
    ? null
    : await agreedProspect(before, layout, chosen, { onChange: flags.changed, targets: null });
  warnOfNotices([...(chosen.plan.notices ?? []), ...(prospect?.notices ?? [])]);
  const { count, done, unsaved, state } = await intervene(layout, {
    type: "reload",
    revision: prospect?.revision ?? chosen,
  });
  if (!done || unsaved !== null) return EXIT.failed;
  return goOn(layout, state, flags, !!count, (when) => {
    say(
      count ? `The workflow has been read anew, and takes effect${when || " now"}.` : "The workflow has not changed.",
    );
    for (const line of prospect ? listChanges(prospect, "runs again: ") : []) say(`  ${line}`);
    sayStale(layout, state);
  });
}
