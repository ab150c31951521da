import type { CustomResourceOptions, Input, Output } from "@pulumi/pulumi";
import type { InputMap } from "../../../pulumi/program/args";
import { registration } from "../../../pulumi/program/registration";
import type { LockserverSpecArgs, ResourcesArgs } from "../../shared/args";
import { LockserverResource } from "../../shared/resource";
import { VITESS_LOCKSERVER } from "./fields";

export interface VitessServiceArgs {
  /** Default: none. Changes are patched in place. */
  annotations?: InputMap;
  /** Default: chosen by Kubernetes. A change is refused: the operator only reads it when it creates the Service. */
  clusterIP?: Input<string>;
}

export interface VitessResourcesArgs extends ResourcesArgs {
  /** Kubernetes `ResourceClaim`s. Default: none. A change is only stored: the operator never passes them to the pods. */
  claims?: Input<Input<object>[]>;
}

export interface VitessLockserverArgs extends LockserverSpecArgs {
  /** Default: the operator's. Changing it restarts the members one at a time; an unsupported upgrade is refused. */
  image?: Input<string>;
  /** Default: the operator's 100m and 256Mi. Changing them restarts the members one at a time. */
  resources?: Input<VitessResourcesArgs>;
  /** Cannot be combined with `affinity`. Default: any zone. Changing it restarts the members one at a time. */
  zone?: Input<string>;
  /** Default: none. Changes to its annotations are patched in place; a change of `clusterIP` is refused. */
  clientService?: Input<VitessServiceArgs>;
  /** Default: none. Changes to its annotations are patched in place; a change of `clusterIP` is refused. */
  peerService?: Input<VitessServiceArgs>;
  /** Exactly three. Default: generated. A change is refused: etcd only reads them when it first starts. */
  advertisePeerURLs?: Input<Input<string>[]>;
  /** Runs only this member, 1 to 3. Default: all three. Changing it erases the data. */
  localMemberIndex?: Input<number>;
}

/**
 * A `planetscale.com/v2` `EtcdLockserver`, run by the Vitess operator. Success is judged on its claims and pods,
 * and the pod changes that the operator holds back are released one member at a time.
 */
export class VitessLockserver extends LockserverResource {
  declare readonly zone: Output<string | undefined>;
  declare readonly clientService: Output<{ annotations?: Record<string, string>; clusterIP?: string } | undefined>;
  declare readonly peerService: Output<{ annotations?: Record<string, string>; clusterIP?: string } | undefined>;
  declare readonly advertisePeerURLs: Output<string[] | undefined>;
  declare readonly localMemberIndex: Output<number | undefined>;

  constructor(name: string, args: VitessLockserverArgs, options?: CustomResourceOptions) {
    super(...registration(VITESS_LOCKSERVER, name, args, options));
  }
}
