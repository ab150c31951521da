// Claim templates are immutable, so a StatefulSet is deleted with its pods orphaned and is then created again. A copy is
// saved first, so that a kill cannot lose it. The copy is a ControllerRevision and not a ConfigMap, or anybody who may
// write ConfigMaps could have us create a StatefulSet.

import { labelOf, type ObjectName } from "../core/common-fields";
import type { Goal } from "../core/goal";
import { MARK_PREFIX, withMarks } from "../core/ownership";
import type { Permission } from "../core/plan";
import type { ReadApi } from "../core/reader";
import { type DryRun, deleting, fail, type Next, type Write, wait } from "../core/step";
import { REVISIONS, type Revision, STATEFUL_SETS, type StatefulSet } from "../kube/objects";
import { equal, toJson } from "../util/json";
import { listed } from "../util/wording";
import { hasOurWrites, restoredManagers } from "./managers";

/** The label on a copy, whose value is the StatefulSet's name. The copy's form is a stored format. */
const COPY_LABEL = `${MARK_PREFIX}copy-of`;

/**
 * Others can edit a deleted StatefulSet until it is gone, so this finalizer keeps it until its final state is copied.
 */
export const COPY_FINALIZER = `${MARK_PREFIX}copy`;

export interface Copied {
  /** The saved copies of the StatefulSet, the newest last. */
  copies: Revision[];
}

export const RECREATING: Permission = { type: REVISIONS, verbs: ["create", "delete"] };

export async function observeCopies(api: ReadApi, { name, namespace }: ObjectName): Promise<Copied> {
  const copies = await api.list(REVISIONS, { namespace, labelSelector: `${COPY_LABEL}=${name}` });
  return { copies: copies.sort((a, b) => a.revision - b.revision) };
}

export function savedIn({ copies }: Copied): StatefulSet | undefined {
  return copies.at(-1)?.data as StatefulSet | undefined;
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
function saving({ target, owner }: Goal, { copies }: Copied, copy: StatefulSet): Write {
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

export function updatingCopy(goal: Goal, live: Copied, set: StatefulSet): Write[] {
  const saved = savedIn(live);
  const copy = copyOf(set, saved);
  return equal(copy, saved) ? [] : [saving(goal, live, copy)];
}

export function awaitController({ metadata, status }: StatefulSet): Next | undefined {
  const hasSeenIt = status?.updateRevision && (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return hasSeenIt ? undefined : wait("waiting for the StatefulSet controller");
}

export function othersFinalizers({ metadata }: StatefulSet): string[] {
  return (metadata.finalizers ?? []).filter((name) => name !== COPY_FINALIZER);
}

/** A finalizer of somebody else's would leave the StatefulSet Terminating, with nothing to look after its pods. */
export function explainFinalizers({ label }: Goal, set: StatefulSet): string | undefined {
  const finalizers = listed(othersFinalizers(set));
  if (!finalizers) return undefined;
  return `${label} cannot re-create the StatefulSet while it has the finalizer ${finalizers}, which would hold up its delete. Remove that for this update.`;
}

export function removingCopies({ copies }: Copied): Write[] {
  return copies.flatMap((copy) => deleting(REVISIONS, copy));
}

/**
 * The next step in deleting the StatefulSet without its pods, after the copy and the caller's `guards`. The delete is
 * conditional, so it holds only for the StatefulSet that was copied.
 */
export function orphanPods(goal: Goal, live: Copied, set: StatefulSet, guards: readonly Write[] = []): Next {
  const heldUp = explainFinalizers(goal, set);
  if (heldUp) return fail(heldUp);
  const orphaning: Write = { verb: "delete", type: STATEFUL_SETS, live: set, orphan: true };
  const [write = orphaning] = [...updatingCopy(goal, live, set), ...guards];
  return (
    awaitController(set) ?? {
      action: "write",
      write,
      status: "re-creating the StatefulSet, while its pods keep running",
    }
  );
}

/** A refusal after the delete would leave the pods without an owner, so each write is tried first. */
export function recreationDryRuns(goal: Goal, live: Copied, set: StatefulSet, object: StatefulSet): DryRun[] {
  return [
    saving(goal, live, copyOf(set, savedIn(live))),
    ...deleting(STATEFUL_SETS, set, true),
    // The old StatefulSet still counts against the quota during the dry run.
    { verb: "create", type: STATEFUL_SETS, object, failsOn: "allButQuota" },
  ];
}
