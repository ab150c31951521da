// Whether a change to an etcd may start, and whether it discards the data.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { type Change, changesBetween, describeChanges, explainRefused, withEffect } from "../../core/changes";
import { labelOf, objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { named, namesOf } from "../../core/objects";
import { isAdoption, ownershipOf, warnOfUnknownBackend } from "../../core/ownership";
import { type Finding, info, type Permission, type Plan, refusal, WRITING, warning } from "../../core/plan";
import { CLAIMS, type Claim, type ClaimSpec, classNameOf, PODS } from "../../kube/objects";
import { effectiveSpec, isBound, readClaims, tooSmall, withOtherAttributes } from "../../volumes/claims";
import { KEEPING_DISKS } from "../../volumes/disks";
import { checkAttributesClass, checkProvisioning } from "../../volumes/provisioning";
import { CHECKING_QUOTAS, checkQuotas } from "../../volumes/quota";
import { checkExpansion, explainLargerClaims, resizingDryRuns } from "../../volumes/resize";
import type { Storage } from "../../volumes/surroundings";
import { ASKING_ETCD } from "../client/observe";
import { type PodReader, readValues } from "./admission";
import { exposesKeptData } from "./consent";
import {
  type ClaimDeletion,
  type DataPlan,
  type DataWork,
  dataPlanOf,
  editOf,
  listDeletions,
  planData,
} from "./data-plan";
import { consents } from "./fields";
import { claimNamesOf } from "./kind";
import { askedClaim, type Live, type PrimaryOf } from "./live";
import { adopts } from "./marks";
import { announceUpgrade } from "./retention";

export interface EtcdPlan extends Plan {
  deletes: ClaimDeletion[];
  /** The primary object with this UID goes first, and so do the claims that are listed for that. */
  discards?: boolean;
  primaryUid?: string;
}

export function nothingPlanned(findings: Finding[]): EtcdPlan {
  return { findings, deletes: [] };
}

export function commonNeeds({ kind }: Live): Permission[] {
  return [
    { type: kind.primaryType, verbs: WRITING },
    { type: CLAIMS, verbs: ["patch", "delete"] },
    { type: PODS, verbs: ["delete"] },
    KEEPING_DISKS,
  ];
}

/** What a resource has planned for its own objects. */
export interface OwnPlan extends DataWork, Required<Pick<Plan, "findings" | "needs" | "dryRuns">> {
  /** The claims that are about to be replaced, and so are not resized. */
  moved?: readonly Claim[];
  /** One more claim like a member's is made before the data is discarded. */
  triesVolume?: boolean;
  /** The claims that it makes beside the members'. */
  otherClaims?: ClaimSpec[];
}

/** Completes a resource's own plan. `kept` is what is left of `live` once any data has been discarded. */
export function planChange<L extends Live>(
  reader: PodReader<L>,
  goal: Goal,
  live: L,
  kept: L,
  storage: Storage,
  own: OwnPlan,
): EtcdPlan {
  const { discards = false, moved = [] } = own;
  const data = dataPlanOf(goal, live);
  const { deletes, findings: unlisted } = listDeletions(goal, live, own);
  const asked = askedClaim(goal, live);
  const staying = kept.claims.filter((claim) => !moved.includes(claim));
  const switching = withOtherAttributes(live.kind.claimPaths, goal, staying);
  const undecided = data.migrates ? [] : withEffect(editOf(goal), "discard", "grow").filter((change) => change.unknown);
  return {
    deletes,
    discards,
    primaryUid: live.primary?.metadata.uid,
    findings: [
      ...unlisted,
      ...explainRename(goal, live),
      ...explainUndecided(goal, data, undecided),
      ...(kept.primary ? checkChanges(reader, goal, kept, kept.primary) : []),
      ...own.findings,
      ...checkVolumes(goal, live, staying, storage),
      ...checkRoomInQuotas(goal, live, staying, storage, own),
      ...announceUpgrade(goal, live),
    ],
    needs: [...commonNeeds(live), ASKING_ETCD, CHECKING_QUOTAS, ...own.needs],
    adopts: adopts(goal, live) || exposesKeptData(goal, live),
    replaces: discards || withEffect(undecided, "discard").length > 0,
    dryRuns: [...own.dryRuns, ...resizingDryRuns(staying, asked, switching, storage)],
    dryRunsFirst: true,
  };
}

function explainUndecided({ label }: Goal, { hasConsent }: DataPlan, undecided: readonly Change[]): Finding[] {
  if (undecided.length === 0) return [];
  const outcome = hasConsent ? "it is replaced and all of its data is deleted" : "the update is refused";
  return [warning(`${label}: ${describeChanges(undecided)}. If that turns out not to suit its claims, ${outcome}.`)];
}

function explainRename({ label, table, values, renamedFrom, retainOnDelete }: Goal, { kind }: Live): Finding[] {
  if (!renamedFrom) return [];
  const former = labelOf({ kind: table.type }, objectName(renamedFrom.values));
  const deletes = planData(kind, { applied: renamedFrom, changes: [] }).losesAll && !retainOnDelete;
  if (deletes && !consents(values)) {
    return [
      refusal(
        `${label} replaces ${former}, whose volumeRetention is still "Delete", so its data would be deleted. Apply volumeRetention: "Retain" in an update of its own first.`,
      ),
    ];
  }
  if (deletes && values.waitForReady === false) {
    return [
      refusal(
        `${label} replaces ${former}, whose data may be deleted only once the new etcd is ready. Remove waitForReady: false for this update.`,
      ),
    ];
  }
  const outcome = deletes ? "all of whose data is deleted" : "whose claims are kept";
  return [warning(`${label} replaces ${former}, ${outcome}. The data does not move to the new name.`)];
}

/** Compares with the live objects, because an adoption or `--replace` has no state to compare with. */
function checkChanges<L extends Live>(reader: PodReader<L>, goal: Goal, live: L, primary: PrimaryOf<L>): Finding[] {
  const { label, owner, values } = goal;
  const current = readClaims(live.kind.claimPaths, goal, live.claims, readValues(reader, goal, live, primary));
  const changes = changesBetween(goal.table, current, values).filter((change) => !change.unknown);
  const findings = withEffect(changes, "refuse").map((change) => refusal(`${label}: ${explainRefused(change)}`));
  const rolls = withEffect(changes, "roll");
  if (rolls.length > 0 && live.members.length === 1) {
    findings.push(
      warning(`${label} has one member, which is unavailable while it restarts for ${describeChanges(rolls)}.`),
    );
  }
  if (isAdoption(ownershipOf(primary, owner))) {
    const patched = withEffect(changes, "patch", "roll", "grow");
    const adopted = `${label} exists and is adopted, with its data.`;
    const detail = `These change, from the cluster to the program: ${describeChanges(patched)}.`;
    findings.push(patched.length > 0 ? warning(`${adopted} ${detail}`) : info(adopted));
  }
  return goal.intent === "create" ? [...findings, ...warnOfUnknownBackend(label, primary, owner)] : findings;
}

/** `staying` holds the members' claims that are neither discarded nor moved. */
function checkVolumes(goal: Goal, live: Live, staying: readonly Claim[], storage: Storage): Finding[] {
  const asked = askedClaim(goal, live);
  const bound = namesOf(staying.filter(isBound));
  const lacking = claimNamesOf(live.kind, goal.values).filter((name) => !bound.includes(name)).length;
  return [
    ...checkProvisioning(goal, asked, lacking, storage),
    ...checkAttributesClass(
      goal,
      { ...asked, storageClassName: staying[0]?.spec.storageClassName ?? asked.storageClassName },
      storage,
    ),
    ...checkExpansion(goal, staying, asked, storage),
    ...explainLargerClaims(goal, staying, asked),
  ];
}

/** New claims come before the old ones go, so a quota may be short on the way although it has room for the outcome. */
function checkRoomInQuotas(goal: Goal, live: Live, staying: Claim[], storage: Storage, own: OwnPlan): Finding[] {
  const { discards, temporary = [], triesVolume, otherClaims = [] } = own;
  const asked = askedClaim(goal, live);
  const storageClassName = asked.storageClassName ?? defaultClasses(storage.classes ?? [])[0]?.metadata.name;
  const names = claimNamesOf(live.kind, goal.values).concat(temporary);
  const before = [...live.claims, ...live.surplusClaims].filter(({ metadata }) => names.includes(metadata.name));
  const specOf = (claim?: Claim): ClaimSpec =>
    claim && tooSmall([claim], asked).length === 0
      ? effectiveSpec(claim)
      : { ...asked, storageClassName: (claim && classNameOf(claim)) ?? storageClassName };
  const after = names.map((name) => specOf(named(staying, name)));
  const inTheEnd = checkQuotas(goal, before.map(effectiveSpec), [...after, ...otherClaims], storage.quotas);
  if (inTheEnd.length > 0) return inTheEnd;
  const added = discards ? Number(triesVolume ?? false) : names.length - before.length;
  return checkQuotas(goal, [], [...Array<ClaimSpec>(added).fill(specOf()), ...otherClaims], storage.quotas);
}
