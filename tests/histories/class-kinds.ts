/** For each kind of class, what it needs to be valid and what cannot change in place. */
export const CLASS_KINDS: Record<string, { required: object; immutable: string[] }> = {
  StorageClass: {
    required: { provisioner: "example.com/a" },
    immutable: ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
  },
  VolumeAttributesClass: { required: { driverName: "example.com/a" }, immutable: ["driverName", "parameters"] },
  VolumeSnapshotClass: { required: { driver: "example.com/a", deletionPolicy: "Delete" }, immutable: [] },
};

export const isClass = (kind?: string) => kind in CLASS_KINDS;
