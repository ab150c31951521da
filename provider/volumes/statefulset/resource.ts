import { CustomResource, type CustomResourceOptions, type Input, type Output } from "@pulumi/pulumi";
import type { Cluster, InputMap } from "../../pulumi/program/args";
import { registration } from "../../pulumi/program/registration";
import type { ForeignVolumesArgs } from "../foreign/args";
import { STATEFUL_SET_VOLUMES } from "./fields";

export interface StatefulSetNameArgs {
  /** Required. Changing it turns to another StatefulSet, and leaves the earlier one as it is. */
  name: Input<string>;
  /**
   * Default: the stack's `kubernetes:namespace`, then the context's namespace, then `"default"`. Changing it turns to
   * another StatefulSet, and leaves the earlier one as it is.
   */
  namespace?: Input<string>;
}

export interface StatefulSetVolumesArgs extends ForeignVolumesArgs {
  /** The StatefulSet, which something else owns. Required. Changing it leaves the earlier one as it is. */
  statefulSet: Input<StatefulSetNameArgs>;
  /**
   * The size of each claim template's volumes, by the template's name. Required, unless another setting is
   * given. A change to a larger size grows the claims in place, and a smaller one needs `allowVolumeMigration`.
   */
  storage?: Input<Record<string, Input<string | number>>>;
  /**
   * The StorageClass of each claim template, by its name. Default: as they are. A change moves the data of the claims
   * that have another class, and needs `allowVolumeMigration`.
   */
  storageClassName?: InputMap;
  /** A VolumeAttributesClass for each claim template, by its name. Default: none. Changes are patched in place. */
  volumeAttributesClassName?: InputMap;
  /**
   * Labels for each claim template and its claims, by the template's name. A key that ends in "-" removes one.
   * Default: none. Changes are patched in place.
   */
  labels?: Input<Record<string, InputMap>>;
  /** Annotations, given like `labels`. Default: none. Changes are patched in place. */
  annotations?: Input<Record<string, InputMap>>;
}

/**
 * Grows or moves the volumes of a StatefulSet that something else owns, such as a Helm chart. Its claim templates get
 * the same settings, so that the owner's next apply succeeds.
 *
 * @example
 * const volumes = new StatefulSetVolumes("prometheus", {
 *   statefulSet: { name: "prometheus", namespace: "monitoring" },
 *   storage: { data: "50Gi" },
 * });
 */
export class StatefulSetVolumes extends CustomResource {
  /** The StatefulSet's name. */
  declare readonly name: Output<string>;
  declare readonly statefulSet: Output<{ name: string; namespace: string }>;
  declare readonly storage: Output<Record<string, string> | undefined>;
  declare readonly storageClassName: Output<Record<string, string> | undefined>;
  declare readonly volumeAttributesClassName: Output<Record<string, string> | undefined>;
  declare readonly labels: Output<Record<string, Record<string, string>> | undefined>;
  declare readonly annotations: Output<Record<string, Record<string, string>> | undefined>;
  declare readonly allowVolumeMigration: Output<boolean | undefined>;
  declare readonly copyPod: Output<{ image?: string; resources?: object } | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;

  constructor(name: string, args: StatefulSetVolumesArgs, options?: CustomResourceOptions) {
    super(...registration(STATEFUL_SET_VOLUMES, name, args, options));
  }
}
