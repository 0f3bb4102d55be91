import type { Fault } from "./world/faults.ts";
import type { Random } from "./world/random.ts";

/** What a seed is made to have. All that is left out is drawn as usual. */
export interface Theme {
  shape?: "loop" | "glob" | "open range" | "long range" | "forecast" | "suite";
  sites?: ("local" | "batch" | "packed")[];
  /** One long pilot at a time does the work, but for a loop's test and what follows it. */
  steadyPilot?: true;
  longIdle?: true;
  /** In a forecast, one service serves all the cycles. */
  oneService?: true;
  /** No task fails by itself, so that the run gets far. */
  healthy?: true;
  /** The task of this name always fails. */
  failing?: string;
  overSsh?: true;
  stages?: true;
  hooks?: true;
  faults?: Fault[];
  /** These strike at most opportunities, for a path that needs several at once. */
  often?: Fault[];
}

/** Faults lie where two features meet, and independent draws would seldom bring these together. */
const THEMES: Theme[] = [
  { shape: "loop", healthy: true, faults: ["hold"] },
  { shape: "open range", healthy: true, faults: ["hold"] },
  { shape: "glob", faults: ["trigger"] },
  { shape: "glob", healthy: true, failing: "update", faults: ["trigger"] },
  { shape: "loop", healthy: true, sites: ["local", "packed"], steadyPilot: true },
  { stages: true, sites: ["packed"], steadyPilot: true },
  { stages: true, hooks: true, faults: ["cancel"] },
  { sites: ["local", "batch"], overSsh: true, faults: ["remote host is away", "journal is damaged"] },
  { faults: ["stop", "controller is killed", "journal file is lost"] },
  { sites: ["packed"], steadyPilot: true, longIdle: true, faults: ["stop", "agent's reports are damaged"] },
  { hooks: true, faults: ["stop"] },
  { shape: "long range", healthy: true, sites: ["local"] },
  { sites: ["batch"], faults: ["job waits long in the queue", "file is purged"] },
];

/** Themes that go by the seed's number, so that adding one leaves what the other seeds play as it was. */
const BY_SEED: Theme[] = [
  { shape: "suite", sites: ["batch"] },
  {
    sites: ["batch"],
    faults: ["cancel", "cancel of one task"],
    often: ["kill does nothing", "job shows CANCELLED before a requeue"],
  },
  { shape: "forecast", healthy: true, oneService: true, sites: ["packed"], steadyPilot: true, often: ["reload"] },
  { shape: "forecast", oneService: true },
];
const EVERY = 50;

export function randomTheme(random: Random, seed: number): Theme {
  if (seed % EVERY < BY_SEED.length) return BY_SEED[seed % EVERY];
  if (random.chance(0.1))
    return { shape: "forecast", ...(random.chance(0.6) && { healthy: true }), faults: ["mark in turn"] };
  return random.chance(0.3) ? random.pick(THEMES) : {};
}
