import type { CustomResourceOptions, Input, Output } from "@pulumi/pulumi";
import type { InputMap } from "../../../pulumi/program/args";
import { registration } from "../../../pulumi/program/registration";
import type { LockserverSpecArgs } from "../../args";
import { LockserverResource } from "../../outputs";
import { ETCD_LOCKSERVER } from "./fields";

export interface EtcdLockserverArgs extends LockserverSpecArgs {
  /** 1, 3, 5 or 7 members. Default: 3. A change is refused: membership is fixed when etcd first starts. */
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
  declare readonly replicas: Output<number>;
  declare readonly nodeSelector: Output<Record<string, string> | undefined>;
  declare readonly priorityClassName: Output<string | undefined>;

  constructor(name: string, args: EtcdLockserverArgs, options?: CustomResourceOptions) {
    super(...registration(ETCD_LOCKSERVER, name, args, options));
  }
}
