import { CustomResource, type CustomResourceOptions, type Input, type Output } from "@pulumi/pulumi";
import type { Cluster, CommonArgs, Metadata } from "../../pulumi/program/args";
import { registration } from "../../pulumi/program/registration";
import type { ClassMetadataArgs } from "../args";
import { SNAPSHOT_CLASS } from "./fields";

export interface VolumeSnapshotClassArgs extends CommonArgs {
  /** Default: the resource's name and nothing else. Changing the name replaces the class; the rest is patched. */
  metadata?: Input<ClassMetadataArgs | undefined>;
  /** The CSI driver, such as `"ebs.csi.aws.com"`. Required. Changes are patched in place. */
  driver: Input<string>;
  /** `"Delete"` or `"Retain"`. Required. Changes are patched in place; existing snapshots keep theirs. */
  deletionPolicy: Input<string>;
  /** For the driver. Default: none. Changes are patched in place; existing snapshots keep theirs. */
  parameters?: Input<Record<string, Input<string | number | boolean>> | undefined>;
  /**
   * `true` or `false` manages the annotation that makes it its driver's default. Default: unset, which leaves that to
   * others. Changes are patched in place, and unsetting it removes the annotation that it wrote.
   */
  isDefault?: Input<boolean | undefined>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  apiVersion?: Input<"snapshot.storage.k8s.io/v1" | undefined>;
  /** Accepted, so that a manifest can be pasted in. Default: none. Changing it is no diff. */
  kind?: Input<"VolumeSnapshotClass" | undefined>;
}

/**
 * A VolumeSnapshotClass, which needs the CSI snapshot CRDs. Every field but the name is patched in place.
 *
 * @example
 * const kept = new VolumeSnapshotClass("kept", { driver: "ebs.csi.aws.com", deletionPolicy: "Retain" });
 */
export class VolumeSnapshotClass extends CustomResource {
  /** For `volumeSnapshotClassName`. It is known in a preview. */
  declare readonly name: Output<string>;
  declare readonly metadata: Output<Metadata>;
  declare readonly driver: Output<string>;
  declare readonly deletionPolicy: Output<string>;
  declare readonly parameters: Output<Record<string, string> | undefined>;
  declare readonly isDefault: Output<boolean | undefined>;
  declare readonly adopt: Output<boolean | "force" | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;

  constructor(name: string, args: VolumeSnapshotClassArgs, options?: CustomResourceOptions) {
    super(...registration(SNAPSHOT_CLASS, name, args, options));
  }
}
