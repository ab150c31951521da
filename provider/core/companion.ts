// The ownership of the objects that a resource makes beside its primary one.

import type { JsonObject } from "../util/json";
import { labelOf } from "./common-fields";
import type { Goal } from "./goal";
import type { ApiType, KubeObject } from "./objects";
import { isAdoption, type Owner, ownershipOf, whyNotWritable, withMarks } from "./ownership";
import { deleting, metadataPatch, patching, type Write } from "./step";

/**
 * The UID in state proves nothing about them, and they need no mark of a replace in progress, because they follow the
 * primary object.
 */
export function companionOwner({ owner }: Goal): Owner {
  return { ...owner, stored: owner.stored && { ...owner.stored, uid: "" }, replacement: undefined };
}

export function ifOwn<T extends KubeObject>(goal: Goal, live: T | undefined): T | undefined {
  return live && !isAdoption(ownershipOf(live, companionOwner(goal))) ? live : undefined;
}

export function removingOwn(goal: Goal, type: ApiType, live: KubeObject | undefined): Write[] {
  const own = ifOwn(goal, live);
  return own ? deleting(type, own) : [];
}

/** Why the resource may not write to the object, if it exists and has another owner. */
export function whyTaken(goal: Goal, type: ApiType, live: KubeObject | undefined): string | undefined {
  return live && whyNotWritable(labelOf(type, live.metadata), live, companionOwner(goal));
}

/** Creates the `wanted` object with the owner's marks. One that exists gets the marks and the `changes`. */
export function writingCompanion<T extends KubeObject>(
  goal: Goal,
  type: ApiType<T>,
  live: T | undefined,
  wanted: T,
  changes: JsonObject = {},
): Write[] {
  const annotations = withMarks(wanted.metadata.annotations ?? live?.metadata.annotations, companionOwner(goal));
  if (live) return patching(type, live, { ...metadataPatch(live, { annotations }), ...changes });
  return [
    { verb: "create", type, object: { ...wanted, metadata: { ...goal.target, ...wanted.metadata, annotations } } },
  ];
}
