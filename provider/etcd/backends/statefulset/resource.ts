import type { CustomResourceOptions, Input, Output } from "@pulumi/pulumi";
import type { InputMap } from "../../../pulumi/program/args";
import { registration } from "../../../pulumi/program/registration";
import type { LockserverSpecArgs } from "../../args";
import { LockserverResource } from "../../outputs";
import type { BackupArgs, RestoreArgs } from "../../snapshots/args";
import type { Backup, SnapshotFile } from "../../snapshots/fields";
import type { TlsArgs } from "../../tls/args";
import type { TlsValues } from "../../tls/fields";
import { ETCD_LOCKSERVER } from "./fields";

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

export interface EtcdLockserverArgs extends LockserverSpecArgs {
  /**
   * TLS for clients and peers, with client certificates required. `{}` has the certificates issued, and `false` asks for
   * plain HTTP. Default: `{}` at creation, and from then on what the etcd has. Changing it restarts the members one at a
   * time, and keeps the quorum and the data.
   */
  tls?: Input<TlsArgs | boolean>;
  /** Snapshots on a schedule, and before risky changes. Default: none. Changes are patched in place. */
  backup?: Input<BackupArgs>;
  /**
   * A snapshot to start from, once. Default: none. Setting or changing it discards any data that the lockserver has,
   * and needs the same consent. Removing it changes nothing.
   */
  restoreFrom?: Input<RestoreArgs>;
  /** 1, 3, 5 or 7 members. Default: 3. Changes are made in place, one member at a time, while etcd serves. */
  replicas?: Input<number>;
  /**
   * Default: a current etcd 3.6 at creation, and from then on the image that last ran. Changing it restarts the
   * members one at a time; an upgrade that etcd does not support is refused.
   */
  image?: Input<string>;
  /** Default: none. Changing it restarts the members one at a time. */
  nodeSelector?: InputMap;
  /** Default: none. Changing it restarts the members one at a time. */
  priorityClassName?: Input<string>;
  /** Default: the namespace's own. Its token is not mounted. Changing it restarts the members one at a time. */
  serviceAccountName?: Input<string>;
  /**
   * A Kubernetes `PodSecurityContext`, which takes the place of ours. Default: the user and group 65532, and the
   * runtime's seccomp profile. Changing it restarts the members one at a time.
   */
  podSecurityContext?: Input<object>;
  /**
   * A Kubernetes `SecurityContext` for etcd, which takes the place of ours. Default: a read-only root and no
   * privileges. Changing it restarts the members one at a time.
   */
  securityContext?: Input<object>;
  /**
   * Kubernetes `TopologySpreadConstraint`s, which take the place of ours. Default: an even spread over the zones where
   * that is possible. Changing them restarts the members one at a time.
   */
  topologySpreadConstraints?: Input<Input<object>[]>;
  /** A port named `metrics` that serves only metrics and health. Default: none. Changing it restarts the members. */
  metricsPort?: Input<number>;
  /** Default: no annotations. Changes are patched in place. */
  clientService?: Input<{ annotations?: InputMap }>;
  /** Default: no annotations. Changes are patched in place. */
  peerService?: Input<{ annotations?: InputMap }>;
  /** Annotations for the members' claims. Default: none. Changes are patched in place. */
  claimAnnotations?: InputMap;
  /** Default: `false`. Changing it creates or deletes a NetworkPolicy that admits only members and `allowedClients`. */
  createNetworkPolicy?: Input<boolean>;
  /** Kubernetes `NetworkPolicyPeer`s. Default: every pod of the namespace. Changes are patched in place. */
  allowedClients?: Input<Input<object>[]>;
  /**
   * Whether another class, other access modes or a smaller size moves the data to new volumes, one member at a time.
   * The old disks stay unless `volumeRetention` is `"Delete"`. Default: `false`, so such a change discards the data. Changing it is no diff.
   */
  allowVolumeMigration?: Input<boolean>;
}

/**
 * An etcd quorum that needs no operator: a StatefulSet, two Services and a PodDisruptionBudget. Its volumes grow in
 * place, and its members restart one at a time.
 *
 * @example
 * const global = new EtcdLockserver("global", {
 *   metadata: { namespace: "vitess" },
 *   dataVolumeClaimTemplate: { storageClassName: fast.name, resources: { requests: { storage: "20Gi" } } },
 * });
 */
export class EtcdLockserver extends LockserverResource {
  /** With `tls`, the Secret that holds a client's `ca.crt`, `tls.crt` and `tls.key`. */
  declare readonly clientSecretName: Output<string | undefined>;
  /** With `backup`, the claim that holds the snapshots. */
  declare readonly backupClaimName: Output<string | undefined>;
  declare readonly tls: Output<TlsValues | undefined>;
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
