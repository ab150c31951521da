import * as pulumi from "@pulumi/pulumi";
import { StorageClass, VitessLockserver } from "pulumi-kube-storage";

const config = new pulumi.Config();

const disks = new StorageClass("lockserver-disks", {
  provisioner: config.get("provisioner") ?? "ebs.csi.aws.com",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
});

const lockserver = new VitessLockserver("global", {
  // The Vitess operator only watches the namespace that it runs in.
  metadata: { namespace: config.get("namespace") ?? "vitess" },
  image: "quay.io/coreos/etcd:v3.5.17",
  resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "256Mi" } },
  dataVolumeClaimTemplate: {
    storageClassName: disks.name,
    resources: { requests: { storage: config.get("size") ?? "20Gi" } },
  },
});

/** For `spec.globalLockserver.external` of a VitessCluster. */
export const external: VitessLockserver["external"] = lockserver.external;
export const claimNames: pulumi.Output<string[]> = lockserver.claimNames;
