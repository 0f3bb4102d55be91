// What the shapes of the answers are made of.
import * as z from "zod/mini";
import type { InstanceId } from "../model/ids.ts";

export const components = z.registry<{ id: string }>();

export function named<Schema extends z.ZodMiniType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

export function all<const Name extends string, Schema>(names: readonly Name[], schema: Schema): Record<Name, Schema> {
  return Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, Schema>;
}

export const [text, whole, number, flag] = [z.string(), z.int(), z.number(), z.boolean()];
export const [maybe, list, object] = [z.nullable, z.array, z.object];
export const instanceId = text as z.ZodMiniType as z.ZodMiniType<InstanceId>;
