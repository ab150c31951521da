import type { Input } from "@pulumi/pulumi";
import type { InputMap } from "../../../pulumi/program/args";
import type { LockserverSpecArgs } from "../../shared/args";
import type { BackupArgs, RestoreArgs } from "./snapshot-args";

/** Name all three Secrets, or none. Each holds `ca.crt`, `tls.crt` and `tls.key`, as cert-manager writes them. */
export interface TlsArgs {
  /** What the members show to clients. Default: issued. Changing it restarts the members one at a time. */
  serverSecretName?: Input<string>;
  /** What the members show to each other. Default: issued. Changing it restarts the members one at a time. */
  peerSecretName?: Input<string>;
  /** What clients show. Default: issued. A change to another CA restarts the members one at a time. */
  clientSecretName?: Input<string>;
  /** Raise it for a new CA. Default: 1. Changing it restarts each member three times. */
  caGeneration?: Input<number>;
  /**
   * Serves plain HTTP too, on the same port and to anybody, while clients switch. Default: `false`. Changing it
   * restarts the members one at a time.
   */
  allowPlainClients?: Input<boolean>;
  /**
   * Pauses a change of the CA where both are trusted, while clients switch. Default: `false`. Changing it back
   * finishes the change, and restarts the members one at a time.
   */
  keepOldCa?: Input<boolean>;
}

export interface UserArgs {
  /** The user may use the keys that start with one of these. `""` stands for all. Required. Changes are made in place. */
  prefixes: Input<Input<string>[]>;
  /** Default: `false`. Changes are made in place. */
  readOnly?: Input<boolean>;
}

export interface SecretKeyArgs {
  /** A Secret in the lockserver's namespace. Required. Changing it changes nothing in etcd. */
  name: Input<string>;
  /** Required. Changing it changes nothing in etcd. */
  key: Input<string>;
}

export interface DefragArgs {
  /** In cron's notation, such as `"30 3 * * 0"`. Required. Changes are patched in place. */
  schedule: Input<string>;
  /** An image with a statically linked `/bin/busybox`. Default: `"busybox:1.37-musl"`. Changes are patched in place. */
  shellImage?: Input<string>;
}

export interface EtcdLockserverArgs extends LockserverSpecArgs {
  /**
   * TLS for clients and peers, with client certificates required. `{}` has the certificates issued, and `false` asks for
   * plain HTTP. Default: `{}` at creation, and from then on what the etcd has. Changing it restarts the members one at a
   * time, and keeps the quorum and the data.
   */
  tls?: Input<TlsArgs | boolean>;
  /** Further host names and addresses for the issued server certificate. Default: none. Changing them restarts nothing. */
  extraCertificateNames?: Input<Input<string>[]>;
  /**
   * Turns etcd's auth on, and gives each user a certificate and keys of its own. `false` turns auth off again. Default:
   * no users. Changes are made in place, and a user who is removed is locked out.
   */
  users?: Input<Record<string, Input<UserArgs>> | false>;
  /**
   * Where root's password is, for an etcd whose auth somebody else has turned on. Default: none. Changing it changes
   * nothing in etcd.
   */
  rootPassword?: Input<SecretKeyArgs>;
  /** Snapshots on a schedule, and before risky changes. Default: none. Changes are patched in place. */
  backup?: Input<BackupArgs>;
  /**
   * A snapshot to start from, once. Default: none. Setting or changing it erases any data that the lockserver has,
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
  /**
   * A port named `metrics`, on the pods and the peer Service, that serves only metrics and health. Default: none.
   * Changing it restarts the members.
   */
  metricsPort?: Input<number>;
  /** Defragments one member at a time on a schedule, while all are healthy. Default: none. Changes are patched in place. */
  defrag?: Input<DefragArgs>;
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
   * The old disks stay unless `volumeRetention` is `"Delete"`. Default: `false`, so such a change erases the data. Changing it is no diff.
   */
  allowVolumeMigration?: Input<boolean>;
}
