import { CustomResource, type CustomResourceOptions, type Input, type Output } from "@pulumi/pulumi";
import type { Cluster, CommonArgs, Metadata } from "../../pulumi/program/args";
import { registration } from "../../pulumi/program/registration";
import { warnOfSkippedDemotion } from "../../pulumi/program/skipped-demotion";
import type { ClassMetadataArgs } from "../args";
import { STORAGE_CLASS } from "./fields";

// As in @pulumi/kubernetes, an optional argument may also be an output that turns out undefined.

export type StorageClassMetadataArgs = ClassMetadataArgs;

export interface TopologyTermArgs {
  /** All of them must hold. Default: none. Their order is no diff; other changes are patched in place. */
  matchLabelExpressions?: Input<Input<{ key: Input<string>; values: Input<Input<string>[]> }>[] | undefined>;
}

export interface StorageClassArgs extends CommonArgs {
  /** Default: the resource's name and nothing else. Changing the name replaces the class; the rest is patched. */
  metadata?: Input<StorageClassMetadataArgs | undefined>;
  /** The CSI driver, such as `"ebs.csi.aws.com"`. Required. Changing it replaces the class. */
  provisioner: Input<string>;
  /** For the provisioner. Default: none. Changing them replaces the class; existing volumes keep theirs. */
  parameters?: Input<Record<string, Input<string | number | boolean>> | undefined>;
  /**
   * `"Delete"` or `"Retain"`. Default: `"Delete"`. Changing it replaces the class. Existing volumes keep theirs,
   * unless `applyToExistingVolumes` is set.
   */
  reclaimPolicy?: Input<string | undefined>;
  /** `"Immediate"` or `"WaitForFirstConsumer"`. Default: `"Immediate"`. Changing it replaces the class. */
  volumeBindingMode?: Input<string | undefined>;
  /** Whether claims may grow. Default: `false`. Changes are patched in place and apply to existing claims too. */
  allowVolumeExpansion?: Input<boolean | undefined>;
  /**
   * Their order matters. Default: none. Changes are patched in place. Only new volumes get them, unless
   * `applyToExistingVolumes` is set.
   */
  mountOptions?: Input<Input<string>[] | undefined>;
  /** Where volumes may be made: any one term must hold. Default: anywhere. Changes are patched in place. */
  allowedTopologies?: Input<Input<TopologyTermArgs>[] | undefined>;
  /**
   * `true` or `false` manages the default-class annotations. Default: unset, which leaves them to others. Changes
   * are patched in place, and unsetting it removes the annotation that it wrote.
   */
  isDefault?: Input<boolean | undefined>;
  /**
   * Gives `reclaimPolicy` and `mountOptions` to the volumes that the class has provisioned. Default: `false`. Changing
   * it to `true` patches them in place, and changing it back leaves them as they are.
   */
  applyToExistingVolumes?: Input<boolean | undefined>;
  /**
   * Makes a delete or a rename fail while a claim names the class. Default: `false`, which only warns. Changing it
   * updates the state alone, and counts from the next update on.
   */
  refuseDeleteInUse?: Input<boolean | undefined>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  apiVersion?: Input<"storage.k8s.io/v1" | undefined>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  kind?: Input<"StorageClass" | undefined>;
}

/**
 * A Kubernetes StorageClass. Mutable fields are patched in place. An immutable one replaces the class under the
 * same name, without touching what depends on it.
 *
 * @example
 * const fast = new StorageClass("fast", { provisioner: "ebs.csi.aws.com", allowVolumeExpansion: true });
 */
export class StorageClass extends CustomResource {
  /** For `storageClassName`. It is known in a preview and stays the same through a replace. */
  declare readonly name: Output<string>;
  declare readonly metadata: Output<Metadata>;
  declare readonly provisioner: Output<string>;
  declare readonly parameters: Output<Record<string, string> | undefined>;
  declare readonly reclaimPolicy: Output<string>;
  declare readonly volumeBindingMode: Output<string>;
  declare readonly allowVolumeExpansion: Output<boolean>;
  declare readonly mountOptions: Output<string[] | undefined>;
  declare readonly allowedTopologies: Output<
    { matchLabelExpressions: { key: string; values: string[] }[] }[] | undefined
  >;
  declare readonly isDefault: Output<boolean | undefined>;
  declare readonly applyToExistingVolumes: Output<boolean | undefined>;
  declare readonly refuseDeleteInUse: Output<boolean | undefined>;
  declare readonly adopt: Output<boolean | "force" | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;

  constructor(name: string, args: StorageClassArgs, options?: CustomResourceOptions) {
    super(...registration(STORAGE_CLASS, name, args, options));
    warnOfSkippedDemotion(this);
  }
}
