import * as pulumi from "@pulumi/pulumi";
import { EtcdCluster, StorageClass } from "pulumi-kube-storage";

const config = new pulumi.Config();

const disks = new StorageClass("etcd-disks", {
  provisioner: config.get("provisioner") ?? "ebs.csi.aws.com",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
});

const etcd = new EtcdCluster("store", {
  metadata: { namespace: config.get("namespace") ?? "default" },
  size: config.getNumber("members") ?? 3,
  version: "v3.6.14",
  storageSpec: { storageClassName: disks.name, volumeSizeRequest: config.get("size") ?? "10Gi" },
});

export const address: pulumi.Output<string> = etcd.address;
export const claimNames: pulumi.Output<string[]> = etcd.claimNames;
