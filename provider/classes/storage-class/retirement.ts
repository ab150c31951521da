// What deleting a class means for the claims and the StatefulSets that still name it.

import { idOf, labelOf, objectName } from "../../core/common-fields";
import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import type { Edit } from "../../core/impact";
import { isStanding, type KubeObject } from "../../core/objects";
import { isAdoption, ownershipOf, tokenOn } from "../../core/ownership";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { ifPermitted } from "../../kube/errors";
import {
  CLAIMS,
  type Claim,
  classNameOf,
  STATEFUL_SETS,
  STORAGE_CLASSES,
  type StatefulSet,
  type StorageClassObject,
} from "../../kube/objects";
import { count, listed, someOf } from "../../util/wording";
import { catalog, lookUp } from "../catalog";

const IN_USE = / is in use by (\d+ (?:claim|StatefulSet)s?(?: and \d+ StatefulSets?)?)\.$/;

export interface Users {
  claims: Claim[];
  /** The StatefulSets that name the class in a claim template. */
  sets: StatefulSet[];
}

export interface Retirement extends Users {
  name: string;
  refuses: boolean;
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

/** Where the StatefulSets only add to a warning, the right to list them is optional. */
async function usersOf(cluster: ClusterReader, name: string, refuses: boolean, isFresh: boolean): Promise<Users> {
  const listing = catalog(cluster, STATEFUL_SETS, isFresh);
  const [claims, sets = []] = await Promise.all([
    catalog(cluster, CLAIMS, isFresh),
    refuses ? listing : ifPermitted(listing),
  ]);
  const namesIt = (claim: Claim): boolean => classNameOf(claim) === name;
  return {
    claims: claims.filter((claim) => isStanding(claim) && namesIt(claim)),
    sets: sets.filter((set) => isStanding(set) && set.spec.volumeClaimTemplates?.some(namesIt)),
  };
}

async function retirementOf(cluster: ClusterReader, name: string, refuses: boolean): Promise<Retirement> {
  // The cached list is trusted only to skip a warning. Otherwise list again, since this run may have deleted claims.
  const isUnused = !refuses && !describeUsers(await usersOf(cluster, name, refuses, false));
  return { name, refuses, ...(isUnused ? { claims: [], sets: [] } : await usersOf(cluster, name, refuses, true)) };
}

/** Empty if nothing names the class. */
function describeUsers({ claims, sets }: Users): string {
  const clause = (users: readonly KubeObject[], noun: string): string[] => {
    const names = someOf(users.map(({ metadata }) => idOf(metadata)));
    return users.length > 0
      ? [`${count(users.length, `${noun} still names`, `${noun}s still name`)} it (${names})`]
      : [];
  };
  return listed([...clause(claims, "claim"), ...clause(sets, "StatefulSet")]);
}

export function explainRetirement({ intent }: Goal, retirement: Retirement | undefined): Finding[] {
  const users = retirement && describeUsers(retirement);
  if (!retirement || !users) return [];
  const { name, refuses, claims, sets } = retirement;
  const label = labelOf(STORAGE_CLASSES, { name });
  if (!refuses) {
    const harms = [
      ...(claims.length > 0 ? ["A bound claim can no longer grow, and a Pending one gets no new volume."] : []),
      ...(sets.length > 0 ? ["A new replica stays Pending."] : []),
    ];
    return [warning(`${label} is deleted, but ${users}. ${harms.join(" ")}`)];
  }
  const first = claims.length > 0 ? "Delete or move the claims first" : "Give the claim templates another class first";
  const text = `${label} cannot be ${intent === "delete" ? "deleted" : "renamed"}, because it has refuseDeleteInUse and ${users}. ${first}, or apply refuseDeleteInUse: false in an update of its own.`;
  // This run may have just deleted their owners, in which case the garbage collector will remove them.
  const mayPass = intent === "delete" && [...claims, ...sets].every(({ metadata }) => metadata.ownerReferences?.length);
  return [mayPass ? obstacle(text, true) : refusal(text)];
}

/** A preview never asks a provider about a delete. So a refresh notes what would refuse one, and the report reads that. */
export function withUsersNoted<Live extends object, Surroundings>(
  base: ResourceDefinition<Live, Surroundings>,
): ResourceDefinition<Live & { users?: Users }, Surroundings> {
  return {
    ...base,
    async observe(cluster, goal) {
      const live = await base.observe(cluster, goal);
      if (goal.intent !== "refresh" || goal.values.refuseDeleteInUse !== true) return live;
      return { ...live, users: await ifPermitted(usersOf(cluster, goal.target.name, true, false)) };
    },
    read(goal, live) {
      const [observed, { claims = [], sets = [] } = {}] = [base.read(goal, live), live.users];
      if (!observed || claims.length + sets.length === 0) return observed;
      const users = [
        ...(claims.length > 0 ? [count(claims.length, "claim")] : []),
        ...(sets.length > 0 ? [count(sets.length, "StatefulSet")] : []),
      ];
      return { ...observed, notes: [...(observed.notes ?? []), `${goal.label} is in use by ${listed(users)}.`] };
    },
  };
}

/** The report's sentence for a delete. A refresh notes users only under `refuseDeleteInUse`, even a secret one. */
export function describeDelete({ applied, noted = [] }: Edit): string {
  const users = noted.map((text) => IN_USE.exec(text)?.[1]).find(Boolean);
  if (users) {
    return `It has refuseDeleteInUse, so the delete will fail while it is in use by ${users}. The other changes are applied first.`;
  }
  return applied?.values.refuseDeleteInUse === true
    ? "It has refuseDeleteInUse, so the update fails if a claim or a StatefulSet still names it."
    : "Its claims keep working but can no longer grow, and new claims that name it stay Pending.";
}
