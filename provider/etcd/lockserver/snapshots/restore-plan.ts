// Whether an operation restores a snapshot, and whether it may.

import { withEffect } from "../../../core/changes";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { type Finding, obstacle, warning } from "../../../core/plan";
import type { Claim, ClaimSpec, StorageClassObject } from "../../../kube/objects";
import { digestOf } from "../../../util/digest";
import { equal, keysOf } from "../../../util/json";
import { listed, quoted } from "../../../util/wording";
import { claimConflicts, tooSmall } from "../../../volumes/claims";
import { hasEnded } from "../../../volumes/helper-job";
import { classFor } from "../../../volumes/provisioning";
import type { Storage } from "../../../volumes/surroundings";
import { refusing } from "../../shared/check-data";
import { FOUND_EMPTY, isRestoring, RESTORED_MARK, RESTORING_MARK, seemsToHaveData } from "../../shared/claim-state";
import { dataPlanOf, editOf } from "../../shared/data-plan";
import { TEMPLATE_PATHS } from "../../shared/fields";
import { askedClaim } from "../../shared/live";
import { adopts } from "../../shared/marks";
import { factsOf } from "../../shared/stored";
import { versionOf } from "../../shared/versions";
import { yetToStart } from "../members/broken";
import type { LockserverDecision, Restore } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { restoreJobName } from "../model/names";
import { imageToRestoreWith } from "../pods/records";
import { askedSnapshot } from "./fields";
import { bumpsRevision } from "./revision";
import { describeSnapshot } from "./stores";

const EARLIER_DATA = 'If backup was set, the earlier data is in the newest file whose name holds "-before-".';

/** `otherwise` is what becomes of the data without a restore. */
export function decideOnRestore(
  goal: Goal,
  live: Lockserver,
  otherwise: LockserverDecision,
  storage: Storage,
): LockserverDecision {
  const { label, intent, values, applied, renamedFrom, retainOnDelete } = goal;
  const unfinished = live.claims.some(isRestoring) && !seemsToHaveData(live);
  if (values.restoreFrom === undefined) {
    const unrecorded = explainUnrecordedRestore(goal, live);
    if (!unfinished)
      return unrecorded ? { ...otherwise, findings: [warning(unrecorded), ...otherwise.findings] } : otherwise;
    if (intent === "create") return { discards: true, findings: [] };
    return refusing(
      `${label} is halfway through a restore, and has no data. ${EARLIER_DATA} Set restoreFrom again, or accept an empty etcd with \`pulumi up --replace\` and this resource's URN.`,
    );
  }
  if (unfinished && intent === "update" && live.claims.some((claim) => awaitsOtherSnapshot(values, claim))) {
    return refusing(
      `${label} is halfway through a restore of another snapshot, and has no data. Undoing the edit does not bring the data back. ${EARLIER_DATA} Name that file or the other snapshot in restoreFrom. To restore this one again, run \`pulumi up --replace\` with this resource's URN.`,
    );
  }
  if (unfinished) return restoring(goal, live, storage, canResume(goal, live));

  if (renamedFrom && equal(renamedFrom.values.restoreFrom, values.restoreFrom)) {
    return refusing(
      `${label} is a new etcd, and restoreFrom still names the snapshot that the old one started from. Remove restoreFrom to start empty, or name the snapshot to start from.`,
    );
  }
  const [edit] = withEffect(editOf(goal), "restore");
  const isDone = live.claims.some((claim) => hasMarkFor(values, RESTORED_MARK, claim));
  const isNew = intent === "create" || keysOf(factsOf(applied).claims).length === 0;
  if (!isDone && !seemsToHaveData(live) && (edit || isNew) && !adopts(goal, live))
    return restoring(goal, live, storage, false);
  if (isDone || (!edit && intent !== "create")) {
    return otherwise.discards
      ? refusing(
          `${label} would delete its data while restoreFrom still names an earlier snapshot. Remove restoreFrom to start empty, or name the snapshot to start from.`,
        )
      : otherwise;
  }
  if (!edit || adopts(goal, live)) {
    return refusing(
      `${label} finds claims that hold data, and a create never restores over them. Remove restoreFrom to start with that data, or delete the claims and their pods.${explainYetToStart(live)}`,
    );
  }
  const isAllowed = dataPlanOf(goal, live).losesAll === "restore" && !retainOnDelete;
  if (edit.unknown) {
    const outcome = isAllowed ? "all of its data is deleted" : "the update is refused";
    return { findings: [warning(`${label}: restoreFrom is not known yet. If it names another snapshot, ${outcome}.`)] };
  }
  if (isAllowed) {
    const decision = restoring(goal, live, storage, false);
    return {
      ...decision,
      findings: [warning(`${label} is replaced, and all of its data is deleted.`), ...decision.findings],
    };
  }
  const consent = retainOnDelete
    ? "remove retainOnDelete"
    : `${factsOf(applied).lost ? 'set volumeRetention: "Delete"' : 'apply volumeRetention: "Delete" in an update of its own first'}, or delete the claims and their pods and run \`pulumi up --refresh\``;
  return refusing(
    `${label} has data, which restoreFrom would delete. Undo the change, or, to lose the data, ${consent}.${explainYetToStart(live)}`,
  );
}

/** Without this, a user who has just deleted the claims would be told to delete them again. */
function explainYetToStart(live: Lockserver): string {
  const names = listed(yetToStart(live));
  return (
    names &&
    ` If you have just deleted them, wait until etcd has started and exited in ${names}, which shows that the new claims are empty, and run again.`
  );
}

/** A restore that was killed late has replaced the data, and undoing the edit does not bring that back. */
export function explainUnrecordedRestore({ label, applied, intent }: Goal, { claims }: Lockserver): string | undefined {
  const isUnrecorded = (claim: Claim): boolean =>
    claim.metadata.annotations?.[RESTORED_MARK] !== undefined &&
    applied !== undefined &&
    !hasMarkFor(applied.values, RESTORED_MARK, claim);
  if (intent === "create" || !claims.some(isUnrecorded)) return undefined;
  return `${label}: a restore that was interrupted has already put its snapshot in the place of the data, and undoing the edit does not bring that back. ${EARLIER_DATA} To accept the restored data, run \`pulumi up\` without restoreFrom.`;
}

function canResume(goal: Goal, live: Lockserver): boolean {
  const { values, target } = goal;
  return (
    live.claims.every((claim) => hasMarkFor(values, RESTORING_MARK, claim) && !claim.metadata.deletionTimestamp) &&
    claimConflicts(TEMPLATE_PATHS, goal, live.claims).length === 0 &&
    tooSmall(live.claims, askedClaim(goal, live)).length === 0 &&
    // A Job that has failed or is stuck may lack a setting that the program has since been given.
    hasEnded(named(live.helpers.jobs, restoreJobName(target.name)), "Complete")
  );
}

function restoring(goal: Goal, live: Lockserver, storage: Storage, resumes: boolean): LockserverDecision {
  const image = imageToRestoreWith(goal, live);
  const asked = askedClaim(goal, live);
  const chosen = classFor(asked, storage.classes);
  const replacesData = seemsToHaveData(live);
  if (replacesData && isMadeByHand(asked, storage)) {
    return refusing(
      `${goal.label} has volumes that are made by hand, so it cannot try a new one before it deletes its data. Declare a class that provisions volumes. Or save a snapshot with \`kube-storage snapshot\`, provide free volumes where the claim of restoreFrom can be mounted too, delete the members' claims and pods, and run \`pulumi up --refresh\`.`,
    );
  }
  const leaves = `${goal.label} first tries the restore on one more volume. Its class has the reclaim policy Retain, so delete that volume afterwards. It is the Released one whose claim was named ${goal.target.name}-trial-….`;
  return {
    discards: !resumes,
    restore: { image, replacesData, binding: bindingOf(chosen) },
    findings: [
      ...explain(goal, live, image),
      ...(replacesData && chosen?.reclaimPolicy === "Retain" ? [warning(leaves)] : []),
    ],
  };
}

/** A trial would use up such a volume, and prove nothing about the next one. */
function isMadeByHand(asked: ClaimSpec, { classes, volumes = [] }: Storage): boolean {
  const { storageClassName: name, volumeName, selector } = asked;
  if (name === "" || volumeName || selector) return true;
  const chosen = classFor(asked, classes);
  return chosen
    ? chosen.provisioner === "kubernetes.io/no-provisioner"
    : volumes.some(({ spec, status }) => spec.storageClassName === name && status?.phase === "Available");
}

function bindingOf(chosen: StorageClassObject | undefined): Restore["binding"] {
  if (chosen?.volumeBindingMode === "WaitForFirstConsumer") return "with its pod";
  return chosen && !chosen.allowedTopologies ? "anywhere" : undefined;
}

function explain({ label, values }: Goal, live: Lockserver, image: string): Finding[] {
  const source = askedSnapshot(values);
  if (!source) return [];
  const claim = named(live.backupClaims, source.claimName);
  if (source.claimName !== undefined && (!claim || claim.metadata.deletionTimestamp)) {
    return [
      obstacle(`restoreFrom.claimName: there is no claim ${quoted(source.claimName)} in the lockserver's namespace.`),
    ];
  }
  const goesBack = `${label}: its revision goes back to the snapshot's, so restart every client that watches it. etcd 3.4.27, 3.5.10 and later avoid that.`;
  return [
    warning(`${label} starts from ${describeSnapshot(values)}. What was written after that is not in it.`),
    ...(bumpsRevision(versionOf(image)) ? [] : [warning(goesBack)]),
  ];
}

/** The value of the two marks of a restore. */
export function sourceDigest({ restoreFrom }: Values): string {
  return digestOf(restoreFrom ?? null);
}

function hasMarkFor(values: Values, mark: string, { metadata }: Claim): boolean {
  return metadata.annotations?.[mark] === sourceDigest(values);
}

function awaitsOtherSnapshot(values: Values, { metadata }: Claim): boolean {
  return ![undefined, FOUND_EMPTY, sourceDigest(values)].includes(metadata.annotations?.[RESTORING_MARK]);
}
