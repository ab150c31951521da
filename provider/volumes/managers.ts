// An object that we create again for its owner gets its field managers back, or the owner's next apply would conflict.

import type { ApiType, KubeObject, Metadata } from "../core/objects";
import { patching, type Write } from "../core/step";
import { FIELD_MANAGER } from "../kube/connection";
import { applyMergePatch } from "../util/json";

type Managers = NonNullable<Metadata["managedFields"]>;

export function hasOurWrites({ metadata }: KubeObject): boolean {
  return metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) ?? false;
}

/** The saved managers, which the new object lacks, merged with the live ones. Our own entry is left out. */
export function restoredManagers(saved: KubeObject, live: KubeObject): Managers {
  const entries = new Map<string, Managers[number]>();
  for (const entry of [...(saved.metadata.managedFields ?? []), ...(live.metadata.managedFields ?? [])]) {
    const key = [entry.manager, entry.operation, entry.subresource].join();
    if (entry.manager !== FIELD_MANAGER) entries.set(key, applyMergePatch(entries.get(key), entry) as Managers[number]);
  }
  return [...entries.values()];
}

export function restoringManagers(type: ApiType, saved: KubeObject, live: KubeObject): Write[] {
  const managers = restoredManagers(saved, live);
  // The server ignores an empty list. A list of one empty entry clears the field managers.
  const managedFields = managers.length > 0 ? managers : [{}];
  return hasOurWrites(live) ? patching(type, live, { metadata: { managedFields } }) : [];
}
