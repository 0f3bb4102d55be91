import { quote } from "../../model/text.ts";
import { EXIT_BY_SIGNAL } from "../exit-trap.ts";
import { hostsInFile } from "../replies.ts";
import type { Call, JobSpec, Scheduler } from "../scheduler.ts";
import { lsfNodes } from "./nodes.ts";
import { readKill, readListing, readSubmit, TABLE_FORMAT } from "./replies.ts";
import { lsfOptions } from "./script.ts";

/** By default a client tries for ever, and each try of `bsub` can make a job. */
function once(...argv: string[]): Call {
  return { argv, env: { LSB_NTRIES: "1" } };
}

function header(spec: JobSpec): string[] {
  return lsfOptions(spec).map((option) => `#BSUB ${option}`);
}

export const lsf: Scheduler = {
  harmful: /^(BSUB_(QUIET2?|STDERR|BLOCK|CHK_RESREQ)|LSB_BJOBS_.*)$/,
  locators: /^LSF_(ENVDIR|SERVERDIR|BINDIR|LIBDIR)$/,

  identity: ({ count }) =>
    count > 1 ? 'job="${LSB_JOBID}[$LSB_JOBINDEX]" index=$((LSB_JOBINDEX - 1))' : "job=$LSB_JOBID index=0",
  nodeList: hostsInFile("LSB_DJOB_HOSTFILE"),
  prelude: EXIT_BY_SIGNAL,
  header,
  clusterName: () => null,

  *submit(spec) {
    if (spec.site.dialect === "summit") return readSubmit(yield once("bsub", spec.script), spec.count);
    // Elsewhere `#BSUB` lines count only on stdin. LSF keeps that text and lists it for every element, so it is short.
    const lines = ["#!/bin/bash", ...header(spec), `exec /bin/bash ${quote(`${spec.dir}/${spec.script}`)}`];
    return readSubmit(yield { ...once("bsub"), stdin: `${lines.join("\n")}\n` }, spec.count);
  },

  *list(_cluster, user) {
    const table = yield once("bjobs", "-a", "-u", user, "-o", TABLE_FORMAT);
    // volclava and older releases of LSF have exit codes and reasons only in the long form.
    const isRefused = /not a valid field name|illegal option/.test(table.stderr);
    return readListing("bjobs", isRefused ? yield once("bjobs", "-a", "-u", user, "-UF") : table);
  },

  // The log of events is switched every thousand jobs or so, and each one that is read takes time.
  *history(_cluster, ids) {
    const jobs = new Set(ids.map((id) => id.replace(/\[.*/, "")));
    return readListing("bhist", yield once("bhist", "-l", "-n", "4", ...jobs));
  },

  nodes: (query) => lsfNodes(query, once),

  *kill(_cluster, jobs) {
    // With no id, or with 0, bkill would choose among all of the user's jobs.
    const ids = jobs.map(({ id }) => id).filter((id) => /^[1-9]/.test(id));
    return ids.length === 0 ? null : readKill(yield once("bkill", ...ids));
  },

  // This may end only the newest job of the name. The next listing shows any other.
  *killByName(_cluster, name, user) {
    return readKill(yield once("bkill", "-u", user, "-J", name));
  },
};
