// What "Retain" does for the disks of an etcd and of its snapshots.

import { consentsAt } from "../../core/consent";
import { RETENTION_MARK } from "../../core/declaration";
import type { Goal } from "../../core/goal";
import { isStanding, type KubeObject, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, info, warning } from "../../core/plan";
import { type Next, type Write, wait } from "../../core/step";
import type { Claim } from "../../kube/objects";
import { listed } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { keepingDisks, releasingDisks } from "../../volumes/disks";
import { RETENTIONS, recordingRetention } from "./consent";
import { consents } from "./fields";
import { askedClaim, type Live } from "./live";
import { isShared, markingShared } from "./marks";
import { UNRECORDED_RETENTION } from "./stored";

function claimsWhere(mayGo: boolean, goal: Goal, live: Live): Claim[] {
  const own = RETENTIONS.flatMap(({ claims, argument }) =>
    claims(goal, live).filter((claim) => (consentsAt(argument, goal.values) && !isShared(claim)) === mayGo),
  );
  // An operator makes claims for members that somebody else has added, and those hold the data too.
  const unmarked = consents(goal.values) ? [] : live.surplusClaims.filter((claim) => !tokenOn(claim));
  return mayGo ? own : [...own, ...unmarked, ...live.snapshotClaims.borrowed];
}

/** Comes before anything else is changed, so that neither a failure nor a kill leaves the data less safe. */
export function retaining(goal: Goal, live: Live): Write[] {
  return [
    ...recordingRetention(goal, live),
    ...markingShared(live),
    ...keepingDisks(live.disks, claimsWhere(false, goal, live)),
  ];
}

/** Comes last in an update, because "Delete" takes effect only when the update that sets it succeeds. */
export function releasing(goal: Goal, live: Live): Write[] {
  return releasingDisks(live.disks, claimsWhere(true, goal, live));
}

export function retentionDrift(goal: Goal, live: Live): string[] {
  const exposed = claimsWhere(false, goal, live).filter((claim) => keepingDisks(live.disks, [claim]).length > 0);
  return [
    ...(recordingRetention(goal, live).length > 0 ? [UNRECORDED_RETENTION] : []),
    ...(exposed.length > 0 ? [`the disks of ${listed(namesOf(exposed))} are not set to Retain`] : []),
    ...(releasing(goal, live).length > 0 ? ["its disks have not got their own reclaim policy back"] : []),
  ];
}

/** What a delete has left. */
export function explainKept(goal: Goal, live: Live): Finding[] {
  const { label, unconfirmed = [] } = goal;
  const kept = live.claims.filter(isStanding);
  const outlive =
    keepingDisks(live.disks, kept).length === 0 ? " Their disks stay even if the claims are deleted." : "";
  return [
    ...unconfirmed.map((argument) =>
      warning(
        `${label} has ${argument}: "Delete" in the state, but not on its claims, so they are kept. If you do not need them, delete them, and \`kube-storage doctor\` then lists their disks.`,
      ),
    ),
    ...(kept.length > 0 ? [info(`${label} keeps its data in the claims ${listed(namesOf(kept))}.${outlive}`)] : []),
    ...[...live.snapshotClaims.own, ...live.snapshotClaims.borrowed]
      .filter(isShared)
      .map(({ metadata }) =>
        info(`${label} keeps the claim ${metadata.name}, which holds the snapshots of several lockservers.`),
      ),
  ];
}

export function announceUpgrade({ label, applied }: Goal, { claims }: Live): Finding[] {
  if (!applied || !claims.some((claim) => tokenOn(claim) && !claim.metadata.annotations?.[RETENTION_MARK])) return [];
  return [
    info(
      `${label} was last written by an earlier release. This update records volumeRetention on its claims and, unless that is "Delete", sets their disks to Retain. No member restarts for that.`,
    ),
  ];
}

const BINDING_MS = 30_000;

/** Without `waitForReady`, a disk is waited for only while its claim is new. It may need something that comes later. */
export function isNew({ metadata }: KubeObject, { at }: Live): boolean {
  return Math.abs(at - Date.parse(metadata.creationTimestamp ?? "")) < BINDING_MS;
}

/** The kept claims that have no disk yet, each with the object whose age tells how long it has had to get one. */
function withoutDisks(goal: Goal, live: Live): { name: string; since?: KubeObject }[] {
  const missing = consents(goal.values) ? [] : live.members.filter(({ claim }) => !claim);
  return [
    ...missing.flatMap(({ claimName }) => (claimName ? { name: claimName, since: live.primary } : [])),
    ...claimsWhere(false, goal, live)
      .filter((claim) => !isBound(claim) && !live.surplusClaims.includes(claim))
      .map((claim) => ({ name: claim.metadata.name, since: claim })),
  ];
}

export function awaitDisks(goal: Goal, live: Live): Next | undefined {
  // No provisioner serves such claims, so nothing says that a volume is on its way.
  if (askedClaim(goal, live).storageClassName === "") return undefined;
  const names = withoutDisks(goal, live).flatMap(({ name, since }) => (since && isNew(since, live) ? name : []));
  return names.length > 0 ? wait(`waiting for the disks of ${listed(names)}, to set them to Retain`) : undefined;
}

export function warnOfLateDisks(goal: Goal, live: Live): Finding[] {
  const names = listed(withoutDisks(goal, live).map(({ name }) => name));
  const text = `${goal.label} has no disks yet for ${names}. Once it has, run \`pulumi up --refresh\`, which sets them to Retain.`;
  return names ? [warning(text)] : [];
}
