// The parts of a definition that are the same for every etcd.

import { withEffect } from "../../core/changes";
import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../core/objects";
import { ownershipOf } from "../../core/ownership";
import type { Claim } from "../../kube/objects";
import { explainAdmission, type PodReader } from "./admission";
import { hasStoredVolume } from "./claim-state";
import { withConfirmedConsent, withConfirmedLoss } from "./consent";
import { dataPlanOf, editOf } from "./data-plan";
import { consents } from "./fields";
import type { EtcdKind } from "./kind";
import { type Live, ownedObjects } from "./live";
import { retentionOfReplace } from "./marks";
import { factsOf } from "./stored";

type Part = "table" | "primaryType" | "waitsOnDelete" | "resume" | "primary" | "objects" | "explainAdmission";

export function commonParts<L extends Live>(kind: EtcdKind, reader: PodReader<L>): Pick<ResourceDefinition<L>, Part> {
  return {
    table: kind.table,
    primaryType: kind.primaryType,
    waitsOnDelete: true,
    resume: (goal, live) => resume(withConfirmedLoss(withConfirmedConsent(goal, live), live), live),
    primary: ({ primary }) => primary,
    objects: ownedObjects,
    explainAdmission: (goal, live) => explainAdmission(reader, goal, live),
  };
}

/** The goal, corrected by what a killed replace has left. */
function resume(goal: Goal, live: Live): Goal {
  const { applied, intent, owner, values } = goal;
  const { primary, claims } = live;
  const isUnrecorded = (object: KubeObject): boolean => ownershipOf(object, owner) === "unrecorded";
  const replaces = intent === "replace" || (intent === "create" && ownedObjects(live).some(isUnrecorded));
  const replacement = replaces && !goal.retainOnDelete ? (consents(values) ? "Delete" : "Retain") : undefined;
  // A killed replace may have created new claims. The UIDs in state are then outdated, and do not indicate a loss.
  const isNew = (claim: Claim): boolean => !hasStoredVolume(claim, factsOf(applied).claims);
  const hasNewClaim = claims.some((claim) => isUnrecorded(claim) && isNew(claim));
  // An operator's claims have no marks at first, so the object that the replace has created must speak for them.
  const hasNewPrimary =
    primary !== undefined &&
    isUnrecorded(primary) &&
    retentionOfReplace(primary) === "Delete" &&
    primary.metadata.uid !== applied?.uid;
  const discards = dataPlanOf(goal, live).losesAll !== undefined || withEffect(editOf(goal), "restore").length > 0;
  const startsOver = hasNewClaim || (hasNewPrimary && claims.every(isNew)) || (intent === "replace" && discards);
  return {
    ...goal,
    owner: { ...owner, replacement },
    applied: applied && startsOver ? { ...applied, facts: { ...applied.facts, claims: undefined } } : applied,
  };
}
