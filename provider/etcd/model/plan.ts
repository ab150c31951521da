// Whether a change to an etcd may start, and whether it discards the data.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { type Change, changesBetween, describeChanges, explainRefused, withEffect } from "../../core/changes";
import { labelOf, objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { consents } from "../../core/impact";
import { isAdoption, ownershipOf, tokenOn, warnOfUnknownBackend } from "../../core/ownership";
import { type Finding, info, isRefused, type Plan, refusal, warning } from "../../core/plan";
import { type Claim, isStanding, type KubeObject, namesOf } from "../../kube/objects";
import { listed, quoted } from "../../util/wording";
import { checkAttributesClass } from "../../volumes/attributes";
import { askedSpec, effectiveSpec, isBound, readClaims, tooSmall } from "../../volumes/claims";
import { checkProvisioning } from "../../volumes/provisioning";
import { checkQuotas } from "../../volumes/quota";
import { changingAttributes, checkExpansion, explainLargerClaims, growthDryRuns, lowering } from "../../volumes/resize";
import { savedFileOf } from "../snapshots/restore-marks";
import type { Backend, Decisions, Surroundings } from "./backend";
import { checkConsent, exposesKeptData } from "./consent";
import { decideOnData, editOf } from "./data";
import { planDelete } from "./delete";
import { deleteTakesClaims, hasConsent, mayMove } from "./impact";
import { afterDiscard, type Live, ownedObjects } from "./live";
import { explainLoss, findLoss, isRejoining } from "./loss";
import { howToRelease, isOnLostNode } from "./lost-node";
import { adopts, ownSurplus, whyNotOurs } from "./marks";
import { checkStrays, planMembers } from "./membership-plan";
import { readValues } from "./read";
import { announceUpgrade, checkDisks } from "./retention";

export interface EtcdPlan extends Plan, Decisions {
  /** The UIDs of the primary object and the claims that a discard has to delete first. */
  discarded?: string[];
}

export function planEtcd<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  around: Surroundings,
): EtcdPlan {
  if (goal.intent === "delete") return planDelete(goal, live);
  const notOurs = backend.whyNotAdoptable?.(goal, live) ?? whyNotOurs(backend, goal, live);
  if (notOurs) return { findings: [refusal(notOurs)] };
  const onData = decideOnData(backend, goal, live, around);
  const {
    discards = false,
    moved = [],
    restore,
    findings: aboutData = [],
  } = backend.snapshots?.decide(goal, live, onData, around) ?? onData;
  const aboutDeleting = [...checkConsent(goal, live), ...aboutData];
  if (isRefused(aboutDeleting)) return { findings: aboutDeleting };

  const layout = backend.layout(goal.values);
  // A restored etcd starts with one member, which the others join.
  const kept = discards
    ? afterDiscard(live, restore ? { ...layout, members: layout.members.slice(0, 1) } : layout)
    : live;
  const aboutLoss = discards ? [] : [...checkLoss(backend, goal, live), ...checkStrays(goal, live)];
  if (aboutLoss.some(({ severity }) => severity === "refusal" || severity === "obstacle"))
    return { findings: aboutLoss };
  const asked = askedSpec(backend.claimPaths, goal.values);
  const members = planMembers(backend, goal, kept, { moved, asked }, around.rights);
  const decided: Decisions<P> = {
    primary: kept.primary,
    seals: members.seals,
    sleepsBeforeStop: around.sleepsBeforeStop,
    membership: members.membership,
    discards,
    restore,
  };
  const { snapshotFirst, findings: aboutSnapshot = [] } = backend.snapshots?.planSnapshot(goal, live, decided) ?? {};
  const staying = kept.claims.filter((claim) => !moved.includes(claim));
  const undecided = mayMove(goal.applied, goal.values)
    ? []
    : withEffect(editOf(goal), "discard", "grow").filter((change) => change.unknown);
  // A restore onto empty claims runs without "Delete", so it must keep the claims of removed members.
  const surplus = hasConsent(goal.applied, goal.values)
    ? [...ownSurplus(goal, live), ...live.surplusClaims.filter((claim) => !tokenOn(claim))]
    : [];
  const doomed = [...ownedObjects(live), ...surplus];
  return {
    ...decided,
    snapshotFirst,
    findings: [
      ...explainMove(goal),
      ...aboutData,
      ...aboutSnapshot,
      ...explainUndecided(goal, undecided),
      ...(kept.primary ? checkChanges(backend, goal, kept, kept.primary) : []),
      ...aboutLoss,
      ...members.findings,
      ...backend.review(goal, kept, around),
      ...checkVolumes(backend, goal, live, staying, around),
      ...checkDisks(backend, goal, kept),
      ...announceUpgrade(goal, live),
    ],
    adopts: adopts(goal, live) || exposesKeptData(goal, live),
    replaces: discards || withEffect(undecided, "discard").length > 0,
    dryRuns: [
      ...(around.isServed ? backend.dryRuns(goal, kept, decided) : []),
      ...growthDryRuns(staying, asked, around.storage),
      ...lowering(staying, asked),
      ...changingAttributes(backend.claimPaths, goal, staying),
    ],
    dryRunsFirst: true,
    discarded: discards ? doomed.map(({ metadata }) => metadata.uid ?? "") : undefined,
  };
}

function explainUndecided({ label, applied, values }: Goal, undecided: readonly Change[]): Finding[] {
  if (undecided.length === 0) return [];
  const outcome = hasConsent(applied, values)
    ? "it is replaced and all of its data is deleted"
    : "the update is refused";
  return [warning(`${label}: ${describeChanges(undecided)}. If that turns out not to suit its claims, ${outcome}.`)];
}

function explainMove({ label, table, values, movedFrom, retainOnDelete }: Goal): Finding[] {
  if (!movedFrom) return [];
  const former = labelOf({ kind: table.type }, objectName(movedFrom.values));
  const deletes = deleteTakesClaims(movedFrom) && !retainOnDelete;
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
function checkChanges<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, primary: P): Finding[] {
  const { label, owner, values } = goal;
  const current = readClaims(backend.claimPaths, goal, live.claims, readValues(backend, goal, live, primary));
  const changes = changesBetween(backend.table, current, values).filter((change) => !change.unknown);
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

function explainDoomed({ label }: Goal, { members, at }: Live, doomed: Claim[]): string {
  const fact = `${label}: the claim ${listed(namesOf(doomed))} is being deleted`;
  const [holder] = members.flatMap(({ claim, pod }) => (pod && claim && doomed.includes(claim) ? pod : []));
  if (holder && (!isStanding(holder) || isOnLostNode(holder, at))) {
    return `${fact}, and goes once the node ${holder.spec.nodeName} has stopped the pod ${holder.metadata.name}. ${howToRelease(holder)} Then run again.`;
  }
  if (holder) return `${fact}, and its data goes when its pod stops. Take a snapshot, delete that pod, and run again.`;
  const file = savedFileOf(doomed);
  return `${fact}, which cannot be undone. Run again once it is gone.${file ? ` Its data was saved as ${quoted(file)}.` : ""}`;
}

function checkLoss({ runbook, memberManager }: Backend, goal: Goal, live: Live): Finding[] {
  const { label, intent, applied, values } = goal;
  const doomed = live.claims.filter(
    ({ metadata }) => metadata.deletionTimestamp && metadata.uid !== live.roster?.joining?.formerClaim,
  );
  if (doomed.length > 0) return [refusal(explainDoomed(goal, live, doomed))];
  const loss = findLoss(live, applied?.claims);
  const text = explainLoss(goal, loss, live.members.length, runbook);
  // The report can only show a loss that is in state, so the preview fails until a refresh has recorded it.
  if (loss.total)
    return [applied?.lost ? { severity: "obstacle", text, outlook: "Until then, `pulumi up` fails." } : refusal(text)];
  if (loss.members.length > 0 && !isRejoining(values) && !memberManager) return [warning(text)];
  if (intent !== "create" || live.primary || live.claims.length === 0) return [];
  const without = live.members.filter(({ claim }) => !claim).map(({ name }) => name);
  const cannotRejoin = `${label} finds no claim for ${listed(without)}. A member that had data cannot rejoin unaided. ${runbook}`;
  return [
    info(`${label} finds the claims ${listed(namesOf(live.claims))}, and starts with the data in them.`),
    ...(without.length > 0 ? [warning(cannotRejoin)] : []),
  ];
}

/** `staying` holds the members' claims that are neither discarded nor moved. */
function checkVolumes(
  backend: Backend,
  goal: Goal,
  live: Live,
  staying: readonly Claim[],
  { storage }: Surroundings,
): Finding[] {
  const asked = askedSpec(backend.claimPaths, goal.values);
  const names = backend.layout(goal.values).members.flatMap(({ claim }) => claim ?? []);
  const claims = names.map((name) => staying.find(({ metadata }) => metadata.name === name));
  const lacking = claims.filter((claim) => !claim || !isBound(claim)).length;
  const storageClassName = asked.storageClassName ?? defaultClasses(storage.classes ?? [])[0]?.metadata.name;
  const before = [...live.claims, ...live.surplusClaims].filter(({ metadata }) => names.includes(metadata.name));
  const after = claims.map((claim) =>
    claim && tooSmall([claim], asked).length === 0
      ? effectiveSpec(claim)
      : { ...asked, storageClassName: (claim && effectiveSpec(claim).storageClassName) ?? storageClassName },
  );
  return [
    ...checkProvisioning(goal, asked, lacking, storage),
    ...checkAttributesClass(
      goal,
      { ...asked, storageClassName: staying[0]?.spec.storageClassName ?? asked.storageClassName },
      storage,
    ),
    ...checkExpansion(goal, staying, asked, storage),
    ...checkQuotas(goal, before.map(effectiveSpec), after, storage.quotas),
    ...explainLargerClaims(goal, staying, asked),
  ];
}
