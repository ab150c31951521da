import { CustomResource, type CustomResourceOptions, type Input, type Output } from "@pulumi/pulumi";
import type { Cluster, CommonArgs, Metadata } from "../../pulumi/program/args";
import { registration } from "../../pulumi/program/registration";
import type { ClassMetadataArgs } from "../args";
import { ATTRIBUTES_CLASS } from "./fields";

export interface VolumeAttributesClassArgs extends CommonArgs {
  /** Default: the resource's name and nothing else. Changing the name replaces the class; the rest is patched. */
  metadata?: Input<ClassMetadataArgs | undefined>;
  /** The CSI driver. Required. Changing it replaces the class, which is refused while the class is in use. */
  driverName: Input<string>;
  /** For the driver. Required, at least one. Changing them replaces the class, which is refused while it is in use. */
  parameters: Input<Record<string, Input<string | number | boolean>>>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  apiVersion?: Input<"storage.k8s.io/v1" | undefined>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  kind?: Input<"VolumeAttributesClass" | undefined>;
}

/**
 * A Kubernetes VolumeAttributesClass, which needs Kubernetes 1.34. Its settings are immutable, and it can be replaced
 * or deleted only while no claim or volume uses it.
 *
 * @example
 * const gold = new VolumeAttributesClass("gold", { driverName: "ebs.csi.aws.com", parameters: { iops: 8000 } });
 */
export class VolumeAttributesClass extends CustomResource {
  /** For `volumeAttributesClassName`. It is known in a preview and stays the same through a replace. */
  declare readonly name: Output<string>;
  declare readonly metadata: Output<Metadata>;
  declare readonly driverName: Output<string>;
  declare readonly parameters: Output<Record<string, string>>;
  declare readonly adopt: Output<boolean | "force" | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;

  constructor(name: string, args: VolumeAttributesClassArgs, options?: CustomResourceOptions) {
    super(...registration(ATTRIBUTES_CLASS, name, args, options));
  }
}
