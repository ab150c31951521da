import * as pulumi from "@pulumi/pulumi";
import { StorageClass } from "pulumi-kube-storage";

const config = new pulumi.Config();

// The volumes that this class has already provisioned outlive their claims too, and the class outlives its claims.
const databases = new StorageClass("databases", {
  provisioner: config.get("provisioner") ?? "ebs.csi.aws.com",
  volumeBindingMode: "WaitForFirstConsumer",
  reclaimPolicy: "Retain",
  mountOptions: ["noatime"],
  applyToExistingVolumes: true,
  refuseDeleteInUse: true,
});

export const className: pulumi.Output<string> = databases.name;
