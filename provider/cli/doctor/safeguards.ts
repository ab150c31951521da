// The certificates and the schedules of this package's own lockservers.

import { idOf } from "../../core/common-fields";
import { isOwnedBy, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { getEach } from "../../core/reader";
import { tlsOf } from "../../etcd/client/mounted-tls";
import { failedRun } from "../../etcd/lockserver/defrag/runs";
import { defragName } from "../../etcd/lockserver/model/names";
import { backupName } from "../../etcd/lockserver/snapshots/fields";
import { backupTroubles } from "../../etcd/lockserver/snapshots/status";
import { certificateTroubles } from "../../etcd/lockserver/tls/expiry";
import { issuedNames } from "../../etcd/lockserver/tls/fields";
import type { Notice } from "../../etcd/shared/notice";
import type { Api } from "../../kube/api";
import { ifPermitted } from "../../kube/errors";
import {
  CRON_JOBS,
  type CronJob,
  JOBS,
  type Job,
  SECRETS,
  type Secret,
  STATEFUL_SETS,
  type StatefulSet,
} from "../../kube/objects";
import { quoted } from "../../util/wording";
import type { ClusterState } from "./cluster-state";
import { aboutEtcd, type Finding } from "./finding";

const SCHEDULED =
  "app.kubernetes.io/name in (etcd-snapshot,etcd-defrag),app.kubernetes.io/managed-by=pulumi-kube-storage";

export interface Safeguards {
  statefulSet: StatefulSet;
  /** Undefined if the credentials may not read them. */
  secrets?: Secret[];
  cronJob?: CronJob;
  jobs: Job[];
  defragJobs: Job[];
}

export async function readSafeguards(
  api: Api,
  statefulSets: readonly StatefulSet[],
  namespace: string | undefined,
): Promise<Safeguards[]> {
  const options = { namespace, labelSelector: SCHEDULED };
  const cronJobs = statefulSets.length > 0 && (await api.serves(CRON_JOBS)) ? await api.list(CRON_JOBS, options) : [];
  const jobs = cronJobs.length > 0 ? await api.list(JOBS, options) : [];
  const read = async (statefulSet: StatefulSet): Promise<Safeguards> => {
    const { name } = statefulSet.metadata;
    const [cronJob, defrag] = [backupName(name), defragName(name)].map((own) =>
      cronJobs.find(({ metadata }) => idOf(metadata) === idOf({ ...statefulSet.metadata, name: own })),
    );
    const secrets = await ifPermitted(readSecrets(api, statefulSet));
    return { statefulSet, secrets, cronJob, jobs, defragJobs: jobs.filter((job) => defrag && isOwnedBy(job, defrag)) };
  };
  return Promise.all(statefulSets.map(read));
}

function mountedSecrets({ spec }: StatefulSet): string[] {
  const tls = tlsOf(spec.template);
  return tls ? [...new Set([tls.server, tls.peer])].filter(Boolean) : [];
}

/** No pod refers to the client Secret, so it is found only if this package issued it under the usual name. */
async function readSecrets(api: Api, statefulSet: StatefulSet): Promise<Secret[]> {
  const { name, namespace } = statefulSet.metadata;
  const mounted = await getEach(api, SECRETS, namespace, mountedSecrets(statefulSet));
  return [
    ...mounted,
    ...(await getEach(api, SECRETS, namespace, mounted.some(tokenOn) ? [issuedNames(name, 1).client] : [])),
  ];
}

export function safeguardFindings({ safeguards, claims, at }: ClusterState): Finding[] {
  return safeguards.flatMap(({ statefulSet, secrets, cronJob, jobs, defragJobs }) => {
    const missing = secrets ? mountedSecrets(statefulSet).filter((name) => !namesOf(secrets).includes(name)) : [];
    return [
      ...missing.map(missingSecret),
      ...certificateTroubles(statefulSet.spec.template, secrets ?? [], at),
      ...(cronJob ? backupTroubles(cronJob, jobs, at, [...claims.values()]) : []),
      ...failedRun(defragJobs),
    ].map((notice) => aboutEtcd(STATEFUL_SETS.kind, statefulSet.metadata, notice));
  });
}

function missingSecret(name: string): Notice {
  return {
    severity: "error",
    code: "secret-missing",
    problem: `mounts the Secret ${quoted(name)}, which does not exist, so a new pod cannot start`,
    fix: "Run `pulumi up --refresh` or, if the Secret is your own, create it again.",
  };
}
