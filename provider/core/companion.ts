// The ownership of the objects that a resource makes beside its primary one.

import type { Goal } from "./goal";
import type { ApiType, KubeObject } from "./objects";
import { isAdoption, type Owner, ownershipOf } from "./ownership";
import { deleting, type Write } from "./step";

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
