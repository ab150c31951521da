import type { CustomResourceOptions, Input, Output } from "@pulumi/pulumi";
import type { InputMap } from "../../../pulumi/program/args";
import { registration } from "../../../pulumi/program/registration";
import type { EtcdCommonArgs, QuantityInput } from "../../shared/args";
import { EtcdResource } from "../../shared/resource";
import { ETCD_CLUSTER } from "./fields";

export interface EtcdStorageArgs {
  /** At least 1Mi. Required. A change to a larger size grows the claims in place; a smaller one erases the data. */
  volumeSizeRequest: QuantityInput;
  /** Default: the size at creation. Changing it erases the data. */
  volumeSizeLimit?: QuantityInput;
  /** Default: the cluster's default class. Changing it to another class erases the data. */
  storageClassName?: Input<string>;
  /** One mode, not a list. Default: `"ReadWriteOnce"`; `"ReadWriteMany"` needs `pvcName`. Changing it erases the data. */
  accessModes?: Input<string>;
  /** An existing claim that all members share, for `"ReadWriteMany"`. Default: none. Changing it erases the data. */
  pvcName?: Input<string>;
}

export interface EtcdPodTemplateArgs {
  /** Default: none. A change is refused: the operator ignores it. */
  metadata?: Input<{ labels?: InputMap; annotations?: InputMap }>;
  /** Needs an operator newer than v0.2.0. Default: none. A change is refused: the operator ignores it. */
  spec?: Input<{ affinity?: Input<object>; nodeSelector?: InputMap; tolerations?: Input<Input<object>[]> }>;
}

export interface EtcdClusterArgs extends EtcdCommonArgs {
  /** The number of members. Required. Changes are made in place, one member at a time. */
  size: Input<number>;
  /** etcd's image tag, such as `"v3.6.14"`. Required. A change is refused: the operator ignores it. */
  version: Input<string>;
  /** The image without its tag. Default: the operator's. A change is refused: the operator ignores it. */
  imageRegistry?: Input<string>;
  /** Arguments for etcd. Default: none. A change is refused: the operator ignores it. */
  etcdOptions?: Input<Input<string>[]>;
  /** Default: none. A change is refused: the operator ignores it. */
  podTemplate?: Input<EtcdPodTemplateArgs>;
  /** The operator encrypts nothing with it, so a new cluster is refused. Default: none. A change is refused. */
  tls?: Input<{ provider?: Input<string>; providerCfg?: Input<object> }>;
  /** Required for a new cluster, unless `withoutVolumes` is set. A change to a larger size is made in place; others erase the data. */
  storageSpec?: Input<EtcdStorageArgs>;
  /** Runs without volumes, so that a member loses its data whenever it restarts. Default: `false`. Changing it is no diff. */
  withoutVolumes?: Input<boolean>;
}

/**
 * An `operator.etcd.io/v1alpha1` `EtcdCluster`, run by the etcd-io operator. An edit that the operator would ignore
 * is either carried out here or refused at preview.
 */
export class EtcdCluster extends EtcdResource {
  declare readonly size: Output<number>;
  declare readonly version: Output<string>;
  declare readonly imageRegistry: Output<string | undefined>;
  declare readonly etcdOptions: Output<string[] | undefined>;
  declare readonly podTemplate: Output<{ metadata?: object; spec?: object } | undefined>;
  declare readonly tls: Output<{ provider?: string; providerCfg?: object } | undefined>;
  declare readonly withoutVolumes: Output<boolean | undefined>;
  declare readonly storageSpec: Output<
    | {
        volumeSizeRequest: string;
        volumeSizeLimit?: string;
        storageClassName?: string;
        accessModes: string;
        pvcName?: string;
      }
    | undefined
  >;

  constructor(name: string, args: EtcdClusterArgs, options?: CustomResourceOptions) {
    super(...registration(ETCD_CLUSTER, name, args, options));
  }
}
