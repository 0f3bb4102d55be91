import type { State } from "../engine/index.ts";
import type { Intervention } from "../model/events.ts";
import type { Environment } from "../model/world.ts";
import type { TasksToAdd } from "../workflow/load.ts";
import { planAdditions } from "../workflow/load.ts";
import type { Chosen } from "./choose-plan.ts";
import type { Inherited } from "./inherited.ts";

export type Addition = Intervention & { type: "add" };

/** Checks tasks against a run's plan. A mistake is an `InputError`. */
export async function additionOf(
  written: TasksToAdd,
  inherited: Inherited,
  { plan, choices }: Chosen,
  env: Environment,
): Promise<Addition> {
  const options = { ...choices, cores: choices.cores ?? null, env };
  return { type: "add", ...(await planAdditions(written, inherited, plan, options)) };
}

/** Whether the run has all of them already, to the letter. */
export function hasAll({ graph }: State, { tasks }: Addition): boolean {
  return tasks.every((task) => JSON.stringify(graph.byTask.get(task.name)?.task) === JSON.stringify(task));
}
