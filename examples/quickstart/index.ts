import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver, StorageClass } from "pulumi-kube-storage";

const config = new pulumi.Config();

const fast = new StorageClass("fast", {
  // The sandbox's provisioner. On a real cluster, name your CSI driver, such as "ebs.csi.aws.com".
  provisioner: config.get("provisioner") ?? "sandbox.example.com/folder",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: config.getBoolean("expansion") ?? false,
  reclaimPolicy: config.get<"Delete" | "Retain">("reclaimPolicy") ?? "Delete",
});

const lockserver = new EtcdLockserver("global", {
  replicas: 3,
  dataVolumeClaimTemplate: {
    storageClassName: fast.name,
    resources: { requests: { storage: config.get("size") ?? "20Gi" } },
  },
});

export const className: pulumi.Output<string> = fast.name;
export const address: pulumi.Output<string> = lockserver.address;
