// What the operator adds but never takes away.

import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { isOwnedBy, type KubeObject } from "../../../core/objects";
import { deleting, patching, type Write } from "../../../core/step";
import { CLAIMS } from "../../../kube/objects";
import { type JsonObject, member } from "../../../util/json";
import { getAt } from "../../../util/path";
import { SERVICE_ANNOTATIONS } from "../../shared/fields";
import type { Companion } from "../../shared/kind";
import type { Live } from "../../shared/live";

/** The Services and the budget, without live objects that the lockserver does not own. */
function childrenOf({ companions, primary }: Live): Companion[] {
  return companions.map((child) => (isOwnedBy(child.live, primary) ? child : { ...child, live: undefined }));
}

/** The patch that removes the keys which the program once declared at `path`. */
function withoutDropped(
  { keys, values }: Goal,
  path: string,
  live: KubeObject,
  map: "labels" | "annotations",
): JsonObject {
  const dropped = (keys[path] ?? []).filter(
    (key) => member(getAt(values, path), key) === undefined && member(live.metadata[map], key) !== undefined,
  );
  return dropped.length > 0 ? { metadata: { [map]: Object.fromEntries(dropped.map((key) => [key, null])) } } : {};
}

export function removingLeftovers(goal: Goal, all: Live): Write[] {
  const children = childrenOf(all).flatMap(({ type, toggle, live }) => {
    if (!live) return [];
    if (goal.values[toggle] === false) return deleting(type, live);
    return patching(type, live, withoutDropped(goal, SERVICE_ANNOTATIONS[toggle] ?? "", live, "annotations"));
  });
  return [
    ...children,
    ...all.claims.flatMap((claim) => patching(CLAIMS, claim, withoutDropped(goal, "extraLabels", claim, "labels"))),
  ];
}

function describe({ type, name }: Companion): string {
  return `the ${type.kind} ${name}`;
}

/** The Services and the budget that should exist and do not. */
export function missingChildren({ values }: Goal, all: Live): string[] {
  return childrenOf(all)
    .filter(({ toggle, live }) => values[toggle] !== false && !live)
    .map(describe);
}

/** Those that exist although the spec does not want them. A refresh stores that spec, which a killed run may have written. */
export function unwantedChildren(values: Values, all: Live): string[] {
  return childrenOf(all)
    .filter(({ toggle, live }) => values[toggle] === false && live && !live.metadata.deletionTimestamp)
    .map(describe);
}
