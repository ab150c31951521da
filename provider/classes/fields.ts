// The fields that the kinds of class share.

import type { Field } from "../core/field";
import type { ApiType } from "../core/objects";
import { limited, oneOf, type Shape, stringMap } from "../core/shape";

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

/** The API server applies the same limits to the parameters of a StorageClass and of a VolumeAttributesClass. */
export const parameters: Shape = limited(
  stringMap((key) => (key === "" ? "must not be empty." : undefined)),
  { kibibytes: 256, entries: 512 },
);
