import { VolumeSnapshotClass } from "pulumi-kube-storage";

const driver = "ebs.csi.aws.com";

// Snapshots of this driver's volumes get this class when they name none.
new VolumeSnapshotClass("daily", { driver, deletionPolicy: "Delete", isDefault: true });

const archive = new VolumeSnapshotClass("archive", {
  driver,
  deletionPolicy: "Retain",
  parameters: { tagSpecification_1: "purpose=archive" },
});

/** For a VolumeSnapshot's `volumeSnapshotClassName`. */
export const archiveClassName = archive.name;
