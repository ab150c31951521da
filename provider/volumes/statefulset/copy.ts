// Between its delete and its create, somebody else's StatefulSet must not exist only in this process. So a copy is saved
// first. It is a ControllerRevision, because those who may write a ConfigMap must not get a StatefulSet made for them.

import type { Goal } from "../../core/goal";
import { MARK_PREFIX, withMarks } from "../../core/ownership";
import type { Write } from "../../core/step";
import { FIELD_MANAGER } from "../../kube/connection";
import { type Metadata, REVISIONS, type Revision, type StatefulSet } from "../../kube/objects";
import { toJson } from "../../util/json";
import type { Live } from "./live";

/** The label on a copy, whose value is the StatefulSet's name. The copy's form is a stored format. */
export const COPY_LABEL = `${MARK_PREFIX}copy-of`;

type Managers = NonNullable<Metadata["managedFields"]>;

export function savedIn({ copies }: Pick<Live, "copies">): StatefulSet | undefined {
  return copies.at(-1)?.data as StatefulSet | undefined;
}

export function hasOurWrites({ metadata }: StatefulSet): boolean {
  return metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) ?? false;
}

/** The field managers without us. Our writes have taken fields from the saved ones, unless those have applied since. */
export function restoredManagers(saved: StatefulSet, live: StatefulSet): Managers {
  const keyOf = ({ manager, operation, subresource }: Managers[number]): string =>
    [manager, operation, subresource].join();
  const others = (live.metadata.managedFields ?? []).filter(({ manager }) => manager !== FIELD_MANAGER);
  // On the same object, an entry may be an old one that we have taken a field from.
  const isNewer = (entry: Managers[number]): boolean =>
    entry.subresource === "status" || (entry.operation === "Apply" && saved.metadata.uid !== live.metadata.uid);
  const entries = [...others, ...(saved.metadata.managedFields ?? []), ...others.filter(isNewer)];
  return [...new Map(entries.map((entry) => [keyOf(entry), entry])).values()];
}

/** What a new StatefulSet needs of the live one, without what we have changed in that since the last copy. */
export function copyOf(live: StatefulSet, saved: StatefulSet | undefined): StatefulSet {
  const { name, namespace, uid, labels, annotations, ownerReferences } = live.metadata;
  const original = saved && hasOurWrites(live) ? saved : undefined;
  const managers = original ? restoredManagers(original, live) : (live.metadata.managedFields ?? []);
  // The controller's entry changes with every status, and it makes a new one.
  const managedFields = managers.filter(({ subresource }) => subresource !== "status");
  const { persistentVolumeClaimRetentionPolicy } = (original ?? live).spec;
  const { currentRevision, updateRevision } = live.status ?? {};
  return toJson({
    metadata: { name, namespace, uid, labels, annotations, ownerReferences, managedFields },
    spec: { ...live.spec, persistentVolumeClaimRetentionPolicy },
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
  return { verb: "create", type: REVISIONS, object };
}
