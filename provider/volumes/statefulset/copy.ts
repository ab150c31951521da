// A copy of the StatefulSet is saved before it is deleted, so that a kill cannot lose it. The copy is a
// ControllerRevision and not a ConfigMap, or anybody who may write ConfigMaps could have us create a StatefulSet.

import { labelOf } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { MARK_PREFIX, withMarks } from "../../core/ownership";
import type { Write } from "../../core/step";
import { FIELD_MANAGER } from "../../kube/connection";
import { type Metadata, REVISIONS, type Revision, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { applyMergePatch, toJson } from "../../util/json";
import type { Live } from "./live";

/** The label on a copy, whose value is the StatefulSet's name. The copy's form is a stored format. */
export const COPY_LABEL = `${MARK_PREFIX}copy-of`;

/**
 * Others can edit a deleted StatefulSet until it is gone, so this finalizer keeps it until its final state is copied.
 */
export const COPY_FINALIZER = `${MARK_PREFIX}copy`;

type Managers = NonNullable<Metadata["managedFields"]>;

export function savedIn({ copies }: Pick<Live, "copies">): StatefulSet | undefined {
  return copies.at(-1)?.data as StatefulSet | undefined;
}

export function hasOurWrites({ metadata }: StatefulSet): boolean {
  return metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) ?? false;
}

/**
 * The field managers to restore: the saved ones, which the new object lacks, merged with the live ones. Our own
 * entry is left out.
 */
export function restoredManagers(saved: StatefulSet, live: StatefulSet): Managers {
  const entries = new Map<string, Managers[number]>();
  for (const entry of [...(saved.metadata.managedFields ?? []), ...(live.metadata.managedFields ?? [])]) {
    const key = [entry.manager, entry.operation, entry.subresource].join();
    if (entry.manager !== FIELD_MANAGER) entries.set(key, applyMergePatch(entries.get(key), entry) as Managers[number]);
  }
  return [...entries.values()];
}

/** The parts of the live StatefulSet that are needed to recreate it, without our own temporary changes. */
export function copyOf(live: StatefulSet, saved: StatefulSet | undefined): StatefulSet {
  const { name, namespace, uid, labels, annotations, ownerReferences } = live.metadata;
  const managers = restoredManagers(saved && hasOurWrites(live) ? saved : live, live);
  // Leave out the controller's entry. It changes with every status, and the controller will write a new one.
  const managedFields = managers.filter(({ subresource }) => subresource !== "status");
  const { currentRevision, updateRevision } = live.status ?? {};
  return toJson({
    metadata: { name, namespace, uid, labels, annotations, ownerReferences, managedFields },
    spec: live.spec,
    status: { currentRevision, updateRevision },
  }) as StatefulSet;
}

/** A revision cannot be changed, so a newer copy is another object. */
export function saving({ target, owner }: Goal, { copies }: Live, copy: StatefulSet): Write {
  const revision = (copies.at(-1)?.revision ?? 0) + 1;
  const metadata = {
    ...target,
    name: `${target.name}-kube-storage-copy-${revision}`,
    labels: { [COPY_LABEL]: target.name },
    annotations: withMarks({}, owner),
  };
  const object: Revision = { metadata, revision, data: toJson(copy) };
  return { verb: "create", type: REVISIONS, object, follows: labelOf(STATEFUL_SETS, target) };
}
