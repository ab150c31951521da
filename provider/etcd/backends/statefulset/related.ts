// The Secrets, Jobs and claims that `tls`, `backup` and `restoreFrom` use.

import type { Goal, Observation } from "../../../core/goal";
import { type Finding, refusal, warning } from "../../../core/plan";
import { deleting, type Write } from "../../../core/step";
import { CLAIMS, SECRETS, type StatefulSet } from "../../../kube/objects";
import { hasUnknown } from "../../../util/json";
import { listed, quoted } from "../../../util/wording";
import type { RelatedNames, Rights } from "../../model/backend";
import { deleteTakesSnapshots } from "../../model/impact";
import type { Live } from "../../model/live";
import { ownBackupClaim, removingCronJob } from "../../snapshots/backup";
import { askedSnapshot, backupClaimName, backupName } from "../../snapshots/fields";
import { ownJobs, removingJobs } from "../../snapshots/jobs";
import { explainUnrecordedRestore } from "../../snapshots/restore-plan";
import { isShared } from "../../snapshots/shared-claim";
import { backupTroubles } from "../../snapshots/status";
import { certificateTroubles } from "../../tls/expiry";
import { askedTls, issuedNames, secretNamesOf } from "../../tls/fields";
import { nextRenewal, ownSecrets, removingSecrets } from "../../tls/issuing";
import { TLS_RECORD } from "../../tls/mounted";
import { areSecretsHidden, explainLostAuthority } from "../../tls/review";
import { currentTls } from "../../tls/stages";
import { selectorOf, snapshotLabels } from "./fields";

export function relatedNames({ values, applied, target: { name } }: Goal, live: Live<StatefulSet>): RelatedNames {
  const asked = askedTls(values);
  const current = currentTls(live);
  const hasRecord = live.claims.some(({ metadata }) => metadata.annotations?.[TLS_RECORD]);
  // Secrets are read only where TLS is or was asked for.
  const usesTls = values.tls !== undefined || applied?.values.tls !== undefined || current !== undefined || hasRecord;
  const named = asked && { ca: issuedNames(name, asked.caGeneration ?? 1).ca, ...secretNamesOf(name, asked) };
  const claims = [backupName(name), backupClaimName(values), askedSnapshot(values)?.claimName];
  return {
    secretLabels: usesTls ? selectorOf(name) : undefined,
    secrets: [...Object.values(named ?? {}), ...(current ? [current.server, current.peer] : [])],
    cronJob: backupName(name),
    jobLabels: snapshotLabels(name),
    claims: claims.flatMap((claim) => (claim === undefined || hasUnknown(claim) ? [] : claim)),
  };
}

/** The first release's role cannot read Jobs, which matters only to a program that needs them. */
export function checkJobRights({ label, target }: Goal, { related }: Live, rights: Rights | undefined): Finding[] {
  const hidden = (related?.hidden ?? []).filter((type) => type !== SECRETS).map(({ plural }) => quoted(plural));
  if (hidden.length === 0) return [];
  return rights?.writes
    ? [
        refusal(
          `${label} needs more rights for snapshots: the credentials may not read ${listed(hidden)} (API group batch) in the namespace ${quoted(target.namespace ?? "")}. Add that to their role.`,
        ),
      ]
    : [warning(`${label}: its snapshots were not checked, because these credentials may not read ${listed(hidden)}.`)];
}

/** A discard keeps the Secrets and the snapshots, so that clients and a restore can go on with them. */
export function removingRelated(goal: Goal, live: Live): Write[] {
  const { intent, applied } = goal;
  const jobs = [...removingCronJob(goal, live), ...removingJobs(ownJobs(goal, live))];
  if (intent !== "delete") return jobs;
  const claim = applied && deleteTakesSnapshots(applied) ? ownBackupClaim(goal, live) : undefined;
  return [
    ...jobs,
    ...removingSecrets(ownSecrets(goal, live)),
    ...(claim && !isShared(claim) ? deleting(CLAIMS, claim) : []),
  ];
}

export function remarksOn(
  goal: Goal,
  live: Live<StatefulSet>,
): Pick<Observation, "renewAt" | "overdue" | "warnings" | "notes"> {
  const { primary, related, at } = live;
  const troubles = [
    ...(primary && related && currentTls(live) ? certificateTroubles(primary.spec.template, related.secrets, at) : []),
    ...(related?.cronJob ? backupTroubles(related.cronJob, related.jobs, at, related.claims) : []),
  ];
  const texts = (isInfo: boolean): string[] =>
    troubles
      .filter(({ severity }) => (severity === "info") === isInfo)
      .map(({ problem, fix }) => (isInfo ? `${goal.label} ${problem}.` : `${goal.label} ${problem}. ${fix}`));
  return {
    renewAt: areSecretsHidden(live) ? goal.applied?.renewAt : nextRenewal(goal, live),
    overdue: troubles.filter(({ severity }) => severity !== "info").map(({ problem }) => `it ${problem}`),
    warnings: [
      ...texts(false),
      explainLostAuthority(goal, live) ?? [],
      explainUnrecordedRestore(goal, live) ?? [],
    ].flat(),
    notes: texts(true),
  };
}
