import { start } from "./code-cache.ts";

start(`${import.meta.dirname}/${DROVER_BUNDLE}`, import.meta);
