// What deleting a class means for the claims that still name it.

import { labelOf, objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { isStanding } from "../../core/objects";
import { isAdoption, ownershipOf, tokenOn } from "../../core/ownership";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { CLAIMS, type Claim, classNameOf, STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import { count, someOf } from "../../util/wording";
import { catalog, lookUp } from "../catalog";

export interface Retirement {
  name: string;
  refuses: boolean;
  claims: Claim[];
}

/** Undefined unless the operation deletes or renames a class. */
export async function observeRetirement(
  cluster: ClusterReader,
  goal: Goal,
  live: StorageClassObject | undefined,
): Promise<Retirement | undefined> {
  const { intent, renamedFrom, owner } = goal;
  if (intent === "delete") {
    if (!live || isAdoption(ownershipOf(live, owner)) || goal.successor?.isInSameCluster) return undefined;
    return retirementOf(cluster, goal.target.name, goal.values.refuseDeleteInUse === true);
  }
  // In a rename, the later delete gives the warning. Only a refusal has to come now, before the new class is created.
  if (renamedFrom?.values.refuseDeleteInUse !== true || goal.retainOnDelete) return undefined;
  const { name } = objectName(renamedFrom.values);
  if (cluster.planned(goal.table.type).some((values) => objectName(values).name === name)) return undefined;
  const former = await lookUp(cluster, STORAGE_CLASSES, name);
  return former && tokenOn(former) === renamedFrom.token ? retirementOf(cluster, name, true) : undefined;
}

async function retirementOf(cluster: ClusterReader, name: string, refuses: boolean): Promise<Retirement> {
  const users = async (isFresh: boolean): Promise<Claim[]> =>
    (await catalog(cluster, CLAIMS, isFresh)).filter((claim) => isStanding(claim) && classNameOf(claim) === name);
  // The cached list is trusted only to skip a warning. Otherwise list again, since this run may have deleted claims.
  const isUnused = !refuses && (await users(false)).length === 0;
  return { name, refuses, claims: isUnused ? [] : await users(true) };
}

export function explainRetirement({ intent }: Goal, retirement: Retirement | undefined): Finding[] {
  if (!retirement) return [];
  const { name, refuses, claims } = retirement;
  const label = labelOf(STORAGE_CLASSES, { name });
  if (claims.length === 0) return [];
  const names = someOf(claims.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
  const users = `${count(claims.length, "claim still names", "claims still name")} it (${names})`;
  if (!refuses) {
    return [
      warning(
        `${label} is deleted, but ${users}. A bound claim can no longer grow, and a Pending one gets no new volume.`,
      ),
    ];
  }
  const text = `${label} cannot be ${intent === "delete" ? "deleted" : "renamed"}, because it has refuseDeleteInUse and ${users}. Delete or move the claims first, or apply refuseDeleteInUse: false in an update of its own.`;
  // This run may have just deleted the claims' owners, in which case the garbage collector will remove the claims.
  const mayPass = intent === "delete" && claims.every(({ metadata }) => metadata.ownerReferences?.length);
  return [mayPass ? obstacle(text, true) : refusal(text)];
}
