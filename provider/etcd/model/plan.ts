// Whether a change to an etcd may start, and whether it discards the data.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { type Change, changesBetween, describeChanges, explainRefused, withEffect } from "../../core/changes";
import { labelOf, objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { consents } from "../../core/impact";
import { isAdoption, ownershipOf, tokenOn, warnOfUnknownBackend } from "../../core/ownership";
import { type Finding, info, isRefused, type Plan, refusal, warning } from "../../core/plan";
import { type KubeObject, namesOf } from "../../kube/objects";
import { listed } from "../../util/wording";
import { askedSpec, claimConflicts, isBound, readClaims, requestOf } from "../../volumes/claims";
import { checkProvisioning } from "../../volumes/provisioning";
import { checkQuotas } from "../../volumes/quota";
import {
  changingAttributes,
  checkExpansion,
  explainLargerClaims,
  lowering,
  rehearsingGrowth,
} from "../../volumes/resize";
import type { Backend, Surroundings } from "./backend";
import { planDelete } from "./delete";
import { deleteTakesClaims, hasConsent, mayDiscard } from "./impact";
import { afterDiscard, type Live, ownedObjects } from "./live";
import { explainLoss, findLoss, isRejoining } from "./loss";
import { adopts, ownSurplus, whyNotOurs } from "./marks";
import { readValues } from "./read";

export interface EtcdPlan extends Plan {
  /** The UIDs of the primary object and the claims that a discard has to delete first. */
  discarded?: string[];
  /** The primary object as the plan saw it, unless it is discarded. */
  primary?: KubeObject;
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
  const { discards, findings: aboutData } = decideOnData(backend, goal, live, around);
  if (isRefused(aboutData)) return { findings: aboutData };

  const kept = discards ? afterDiscard(live) : live;
  const asked = askedSpec(backend.claimPaths, goal.values);
  const undecided = withEffect(editOf(goal), "discard", "grow").filter((change) => change.unknown);
  const findings = [
    ...explainMove(goal),
    ...aboutData,
    ...explainUndecided(goal, undecided),
    ...(kept.primary ? checkChanges(backend, goal, kept, kept.primary) : []),
    ...(discards ? [] : checkLoss(backend, goal, live)),
    ...backend.review(goal, kept, around),
    ...checkVolumes(backend, goal, live, kept, around),
  ];
  const doomed = [
    ...ownedObjects(live),
    ...ownSurplus(goal, live),
    ...live.surplusClaims.filter((claim) => !tokenOn(claim)),
  ];
  return {
    findings,
    adopts: adopts(goal, live),
    replaces: discards || withEffect(undecided, "discard").length > 0,
    rehearsals: [
      ...(around.isServed ? backend.rehearsals(goal, kept) : []),
      ...rehearsingGrowth(kept.claims, asked, around.storage),
      ...lowering(kept.claims, asked),
      ...changingAttributes(backend.claimPaths, goal, kept.claims),
    ],
    rehearseFirst: true,
    discarded: discards ? doomed.map(({ metadata }) => metadata.uid ?? "") : undefined,
    primary: kept.primary,
  };
}

function editOf({ table, applied, values }: Goal): Change[] {
  return applied ? changesBetween(table, applied.values, values) : [];
}

/** Data is discarded only if the edit may discard it, the engine plans a replace, and the live claims do not serve. */
function decideOnData(
  backend: Backend,
  goal: Goal,
  live: Live,
  { storage }: Surroundings,
): { discards: boolean; findings: Finding[] } {
  const { table, label, intent, values, applied, retainOnDelete } = goal;
  const defaultClass = defaultClasses(storage.classes ?? [])[0]?.metadata.name;
  const conflicts = [
    ...claimConflicts(backend.claimPaths, goal, live.claims, defaultClass),
    ...(backend.conflicts?.(goal, live) ?? []),
  ];
  const adopting = adopts(goal, live);
  const allowed = intent === "replace" && !adopting && !retainOnDelete && mayDiscard(table, applied, values);
  if (conflicts.length === 0) {
    const wasInterrupted = !live.primary && live.members.some(({ claim }) => !claim);
    return { discards: allowed && wasInterrupted, findings: [] };
  }
  const why = conflicts.join("; ");
  if (allowed)
    return { discards: true, findings: [warning(`${label} is replaced, and all of its data is deleted: ${why}.`)] };
  const refuse = (text: string): ReturnType<typeof decideOnData> => ({ discards: false, findings: [refusal(text)] });
  if (intent === "create" || adopting) {
    return refuse(
      `${label} cannot use the volumes that exist: ${why}. Declare what they have, or delete them to start with an empty etcd.`,
    );
  }
  if (intent === "update" || withEffect(editOf(goal), "discard").length === 0) {
    return refuse(`${label} was changed outside Pulumi: ${why}. Declare what it has, or run \`pulumi up --refresh\`.`);
  }
  const consent = hasConsent(applied, values)
    ? "remove retainOnDelete"
    : 'apply volumeRetention: "Delete" in an update of its own first';
  return refuse(
    `${label} cannot be changed in place: ${why}. That takes a replace, which discards all of its data. Undo the change, or, to lose the data, ${consent}.`,
  );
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
  const fate = deletes ? "all of whose data is deleted" : "whose claims are kept";
  return [warning(`${label} replaces ${former}, ${fate}. The data does not move to the new name.`)];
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

function checkLoss({ runbook }: Backend, goal: Goal, live: Live): Finding[] {
  const { label, intent, applied, values } = goal;
  const doomed = namesOf(live.claims.filter(({ metadata }) => metadata.deletionTimestamp));
  if (doomed.length > 0) {
    return [
      refusal(
        `${label}: the claim ${listed(doomed)} is being deleted, and its data goes when its pod stops. Take a snapshot, delete that pod, and run again.`,
      ),
    ];
  }
  const loss = findLoss(live.members, applied?.claims);
  const text = explainLoss(label, loss, runbook);
  // The report knows of a loss only from state. So until a refresh has recorded it, the preview must not pass.
  if (loss.total)
    return [applied?.lost ? { severity: "obstacle", text, outlook: "Until then, `pulumi up` fails." } : refusal(text)];
  if (loss.members.length > 0 && !isRejoining(values)) return [warning(text)];
  if (intent !== "create" || live.primary || live.claims.length === 0) return [];
  const without = live.members.filter(({ claim }) => !claim).map(({ name }) => name);
  const cannotRejoin = `${label} finds no claim for ${listed(without)}. A member that had data cannot rejoin unaided. ${runbook}`;
  return [
    info(`${label} finds the claims ${listed(namesOf(live.claims))}, and starts with the data in them.`),
    ...(without.length > 0 ? [warning(cannotRejoin)] : []),
  ];
}

function checkVolumes(backend: Backend, goal: Goal, live: Live, kept: Live, { storage }: Surroundings): Finding[] {
  const asked = askedSpec(backend.claimPaths, goal.values);
  const withClaims = kept.members.filter(({ claimName }) => claimName);
  const lacking = withClaims.filter(({ claim }) => !claim || !isBound(claim)).length;
  const storageClassName = asked.storageClassName ?? defaultClasses(storage.classes ?? [])[0]?.metadata.name;
  const after = withClaims.map(({ claim }) =>
    claim && requestOf(claim.spec) >= requestOf(asked)
      ? claim.spec
      : { ...asked, storageClassName: claim?.spec.storageClassName ?? storageClassName },
  );
  return [
    ...checkProvisioning(goal, asked, lacking, storage),
    ...checkExpansion(goal, kept.claims, asked, storage),
    ...checkQuotas(
      goal,
      live.claims.map(({ spec }) => spec),
      after,
      storage.quotas,
    ),
    ...explainLargerClaims(goal, kept.claims, asked),
  ];
}
