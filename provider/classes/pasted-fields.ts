import type { Field } from "../core/field";
import type { ApiType } from "../core/objects";
import { oneOf, type Shape } from "../core/shape";

const dropped: Shape = { type: "ignored", read: () => undefined };
const CARRIED_OVER = "It is accepted so that you can paste in a manifest.";

/** What a class's manifest may hold beside its settings. */
export function pastedFields({ apiVersion, kind }: ApiType): Field<"metadata.namespace" | "apiVersion" | "kind">[] {
  return [
    { path: "metadata.namespace", shape: dropped, effect: "none", consequence: `A ${kind} has no namespace.` },
    { path: "apiVersion", shape: oneOf(apiVersion), effect: "none", consequence: CARRIED_OVER, inputOnly: true },
    { path: "kind", shape: oneOf(kind), effect: "none", consequence: CARRIED_OVER, inputOnly: true },
  ];
}
