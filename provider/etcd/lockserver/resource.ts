import type { CustomResourceOptions, Output } from "@pulumi/pulumi";
import { registration } from "../../pulumi/program/registration";
import type { SecretKey } from "../client/login";
import { LockserverResource } from "../shared/resource";
import type { Defrag } from "./defrag/fields";
import { ETCD_LOCKSERVER } from "./fields";
import type { EtcdLockserverArgs } from "./model/args";
import type { User } from "./model/users";
import type { Backup, SnapshotFile } from "./snapshots/fields";
import type { TlsValues } from "./tls/fields";

export interface VitessTls {
  extraFlags: Output<Record<string, string>>;
  extraVolumes: Output<{ name: string; secret: { secretName: string } }[]>;
  extraVolumeMounts: Output<{ name: string; mountPath: string; readOnly: boolean }[]>;
}

const VITESS_MOUNT = { name: "topo-tls", mountPath: "/etc/topo-tls", readOnly: true };

/** Vitess 24 prefers dashes, but older releases take only underscores. */
const VITESS_FLAGS: Record<string, string> = {
  topo_etcd_tls_ca: `${VITESS_MOUNT.mountPath}/ca.crt`,
  topo_etcd_tls_cert: `${VITESS_MOUNT.mountPath}/tls.crt`,
  topo_etcd_tls_key: `${VITESS_MOUNT.mountPath}/tls.key`,
};

/**
 * An etcd quorum that needs no operator: a StatefulSet, two Services and a PodDisruptionBudget. Its volumes grow in
 * place, and its members restart one at a time.
 *
 * @example
 * const global = new EtcdLockserver("global", {
 *   metadata: { namespace: "backend" },
 *   dataVolumeClaimTemplate: { storageClassName: fast.name, resources: { requests: { storage: "20Gi" } } },
 * });
 */
export class EtcdLockserver extends LockserverResource {
  /** With `tls`, the Secret that holds a client's `ca.crt`, `tls.crt` and `tls.key`. */
  declare readonly clientSecretName: Output<string | undefined>;
  /** With `users`, the Secret of each, which holds `ca.crt`, `tls.crt` and `tls.key`. */
  declare readonly userSecretNames: Output<Record<string, string>>;
  /** With `backup`, the claim that holds the snapshots. */
  declare readonly backupClaimName: Output<string | undefined>;
  declare readonly tls: Output<TlsValues | undefined>;
  declare readonly extraCertificateNames: Output<string[] | undefined>;
  declare readonly users: Output<Record<string, User> | false | undefined>;
  declare readonly rootPassword: Output<SecretKey | undefined>;
  declare readonly backup: Output<Backup | undefined>;
  declare readonly restoreFrom: Output<SnapshotFile | undefined>;
  declare readonly replicas: Output<number>;
  declare readonly nodeSelector: Output<Record<string, string> | undefined>;
  declare readonly priorityClassName: Output<string | undefined>;
  declare readonly serviceAccountName: Output<string | undefined>;
  declare readonly podSecurityContext: Output<object | undefined>;
  declare readonly securityContext: Output<object | undefined>;
  declare readonly topologySpreadConstraints: Output<object[] | undefined>;
  declare readonly metricsPort: Output<number | undefined>;
  declare readonly defrag: Output<Defrag | undefined>;
  declare readonly clientService: Output<{ annotations?: Record<string, string> } | undefined>;
  declare readonly peerService: Output<{ annotations?: Record<string, string> } | undefined>;
  declare readonly claimAnnotations: Output<Record<string, string> | undefined>;
  declare readonly createNetworkPolicy: Output<boolean | undefined>;
  declare readonly allowedClients: Output<object[] | undefined>;
  declare readonly allowVolumeMigration: Output<boolean | undefined>;

  constructor(name: string, args: EtcdLockserverArgs, options?: CustomResourceOptions) {
    super(...registration(ETCD_LOCKSERVER, name, args, options));
  }

  /**
   * What a Vitess program needs in order to connect, to spread into its part of a VitessCluster. Each output is empty
   * without TLS.
   *
   * @example
   * vitessDashboard: { cells: ["zone1"], ...lockserver.vitessTls }
   */
  get vitessTls(): VitessTls {
    const withSecret = <T>(settings: (secretName: string) => T, none: T): Output<T> =>
      this.clientSecretName.apply((name) => (name === undefined ? none : settings(name))) as Output<T>;
    return {
      extraFlags: withSecret(() => VITESS_FLAGS, {}),
      extraVolumes: withSecret((secretName) => [{ name: VITESS_MOUNT.name, secret: { secretName } }], []),
      extraVolumeMounts: withSecret(() => [VITESS_MOUNT], []),
    };
  }
}
