// Prometheus' rules for one EtcdLockserver.

export interface Monitored {
  name: string;
  namespace: string;
  replicas: number;
  /** The longest time that may pass without a scheduled snapshot. */
  snapshotHours: number;
  /** The same for a defragmentation. */
  defragHours: number;
}

export interface Alert {
  alert: string;
  expr: string;
  for: string;
  labels: Record<string, string>;
  annotations: { summary: string };
}

export function alertsFor({ name, namespace, replicas, snapshotHours, defragHours }: Monitored): Alert[] {
  const id = `${namespace}/${name}`;
  const rule = (alert: string, severity: string, lasting: string, expr: string, summary: string): Alert => ({
    alert,
    expr,
    for: lasting,
    labels: { severity, namespace, lockserver: name },
    annotations: { summary: `The etcd ${id} ${summary}` },
  });

  // The operator names a PodMonitor's job after its namespace and its name.
  const members = `{job="${id}"}`;
  // A member that is down has no series, so the sum needs a zero for the case that all are.
  const following = `(sum(etcd_server_has_leader${members}) or vector(0))`;
  const filled = `max(etcd_mvcc_db_total_size_in_bytes${members} / etcd_server_quota_backend_bytes${members})`;
  const makeRoom = `Run kube-storage defrag ${id}, or raise the quota.`;

  // From x509-certificate-exporter. It reads the Secrets, since etcd has no metric for its certificates.
  const secrets = `${name}-(ca|server|peer|root)-[0-9]+|${name}-client-tls|${name}-user-.+`;
  const expiry = `x509_cert_not_after{secret_namespace="${namespace}", secret_name=~"${secrets}"}`;
  const expiresWithin = (days: number): string => `min by (secret_name) (${expiry}) - time() < ${days} * 86400`;
  const renew = "in the Secret {{ $labels.secret_name }}. Run pulumi up, which renews it or says what to do.";

  // From kube-state-metrics. A new CronJob counts from its creation, and a missing one is overdue at once.
  const overdue = (job: string, hours: number): string => {
    const cronJob = `{namespace="${namespace}", cronjob="${name}-${job}"}`;
    const last = `max(kube_cronjob_status_last_successful_time${cronJob}) or max(kube_cronjob_created${cronJob})`;
    return `time() - (${last} or vector(0)) > ${hours} * 3600`;
  };
  const readWhy = (job: string): string => `Run kubectl describe cronjob ${name}-${job} -n ${namespace}.`;

  return [
    rule("LockserverQuorumLost", "critical", "1m", `${following} == 0`, "has no leader, or no member can be scraped."),
    rule(
      "LockserverMemberDown",
      "warning",
      "10m",
      `${following} > 0 < ${replicas}`,
      `has only {{ $value }} of its ${replicas} members. Run kube-storage doctor.`,
    ),
    rule("LockserverQuotaNear", "warning", "10m", `${filled} > 0.8`, `has filled 80% of its quota. ${makeRoom}`),
    rule(
      "LockserverQuotaFull",
      "critical",
      "1m",
      `${filled} > 0.95`,
      `is about to refuse writes, or does. ${makeRoom}`,
    ),
    rule(
      "LockserverCertificateNotRenewed",
      "warning",
      "10m",
      expiresWithin(180),
      `has a certificate with less than 180 days left ${renew}`,
    ),
    rule(
      "LockserverCertificateExpiring",
      "critical",
      "10m",
      expiresWithin(14),
      `has a certificate with less than 14 days left ${renew}`,
    ),
    rule(
      "LockserverCertificatesUnwatched",
      "warning",
      "30m",
      `absent(${expiry})`,
      "has no metrics for its certificates. Have x509-certificate-exporter watch its namespace.",
    ),
    rule(
      "LockserverSnapshotMissed",
      "critical",
      "10m",
      overdue("backup", snapshotHours),
      `has saved no snapshot for ${snapshotHours} hours. ${readWhy("backup")}`,
    ),
    rule(
      "LockserverDefragMissed",
      "warning",
      "10m",
      overdue("defrag", defragHours),
      `has finished no defragmentation for ${defragHours} hours. ${readWhy("defrag")}`,
    ),
  ];
}
