import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver, StorageClass } from "pulumi-kube-storage";

const config = new pulumi.Config();

const disks = new StorageClass("topology-disks", {
  provisioner: config.get("provisioner") ?? "ebs.csi.aws.com",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
  reclaimPolicy: "Retain",
});

const lockserver = new EtcdLockserver("global", {
  metadata: { namespace: config.get("namespace") ?? "vitess" },
  replicas: 3,
  resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "512Mi" } },
  dataVolumeClaimTemplate: {
    storageClassName: disks.name,
    resources: { requests: { storage: config.get("size") ?? "20Gi" } },
  },
});

export const address: pulumi.Output<string> = lockserver.address;
/** For `spec.globalLockserver.external` of a VitessCluster. */
export const external: EtcdLockserver["external"] = lockserver.external;
/** Holds the certificate that a client needs. */
export const clientSecretName: EtcdLockserver["clientSecretName"] = lockserver.clientSecretName;
