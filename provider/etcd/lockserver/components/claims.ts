// The members' claims. They are deleted only by the phases that the plan lists them for.

import type { Goal } from "../../../core/goal";
import { annotationOn } from "../../../core/objects";
import { type DryRun, patching, type Write } from "../../../core/step";
import { CLAIMS, type Claim, STATEFUL_SETS } from "../../../kube/objects";
import { keysOf, member, type StringMap } from "../../../util/json";
import { isBootstrapped, SAVED_MARK } from "../../shared/claim-state";
import { marking, markingAll } from "../../shared/marks";
import { resizingMembers } from "../../shared/phases";
import { stayingClaims } from "../members/order";
import type { Lockserver } from "../model/live";
import { memberAt } from "../model/names";
import { creatingClaim, recordsOf } from "../pods/records";
import type { Component } from "./component";

export const claims: Component = {
  permissions: () => [{ type: CLAIMS, verbs: ["create"] }],
  read: (goal, live) => ({ claimAnnotations: readClaimAnnotations(goal, live) }),
  sync(goal, live, decided) {
    const disarming = disarmingClaimPolicy(live);
    const isDue = (name: string): boolean => !isBootstrapped(live) || name === live.roster?.joining?.name;
    const creating = live.members.flatMap(({ name, claimName = "", claim }) =>
      !claim && isDue(name) ? creatingClaim(goal, live, claimName) : [],
    );
    // The old claim still counts against the quota during this dry run. The plan has checked the quota itself.
    const joining = (): DryRun => ({
      ...creatingClaim(goal, live, memberAt(goal.values, 0).claim),
      failsOn: "allButQuota",
    });
    return [
      {
        drift: annotationOn(live.claims, SAVED_MARK) && "the deletion of its data was interrupted",
        writes: markingAll(goal, live, (claim) => recordsOf(goal, live, claim, false)),
        dryRuns: [],
      },
      { drift: disarming.length > 0 && "its StatefulSet is set to delete its claims", writes: disarming, dryRuns: [] },
      { writes: creating, dryRuns: decided.membership ? [joining()] : creating.slice(0, 1) },
      // Every etcd's plan tries the resizing, as far as the class allows it yet.
      { writes: resizingMembers(goal, live, stayingClaims(live, decided)), dryRuns: [] },
    ];
  },
  tidy: (goal, live) => [{ writes: marking(goal, live, live.claims, (claim) => recordsOf(goal, live, claim, true)) }],
};

/**
 * A StatefulSet's persistentVolumeClaimRetentionPolicy makes Kubernetes delete claims, whatever volumeRetention says.
 * This takes the policy back, and the owner references through which the garbage collector would carry it out.
 */
function disarmingClaimPolicy({ primary, claims, surplusClaims }: Lockserver): Write[] {
  if (primary && Object.values(primary.spec.persistentVolumeClaimRetentionPolicy ?? {}).includes("Delete")) {
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
    return patching(STATEFUL_SETS, primary, { spec: { persistentVolumeClaimRetentionPolicy } });
  }
  return [...claims, ...surplusClaims].flatMap((claim) => {
    const { ownerReferences: owners = [] } = claim.metadata;
    const others = owners.filter(
      ({ kind, name }) => !(kind === "Pod" || kind === "StatefulSet") || !claim.metadata.name.includes(name),
    );
    return others.length < owners.length ? patching(CLAIMS, claim, { metadata: { ownerReferences: others } }) : [];
  });
}

/** Returns the annotations of a claim that differs from the program, or of the first claim if none does. */
function readClaimAnnotations({ values, keys }: Goal, { claims }: Lockserver): StringMap | undefined {
  const asked = values.claimAnnotations;
  const differs = ({ metadata }: Claim): boolean =>
    [...keysOf(asked), ...(keys.claimAnnotations ?? [])].some(
      (key) => member(metadata.annotations, key) !== member(asked, key),
    );
  return (claims.find(differs) ?? claims[0])?.metadata.annotations;
}
