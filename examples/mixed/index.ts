import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { StorageClass } from "pulumi-kube-storage";

// Both libraries get the same connection. A k8s.Provider cannot configure a StorageClass of this package.
const config = new pulumi.Config();
const cluster = { kubeconfig: config.requireSecret("kubeconfig"), context: config.get("context") };
const provider = new k8s.Provider("cluster", cluster);

const gp3 = new StorageClass("gp3", {
  cluster,
  provisioner: "ebs.csi.aws.com",
  parameters: { type: "gp3", encrypted: "true" },
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
});

const namespace = new k8s.core.v1.Namespace("shop", {}, { provider });

// Using `gp3.name` creates the class first. Replacing the class later leaves this claim alone.
const uploads = new k8s.core.v1.PersistentVolumeClaim(
  "uploads",
  {
    metadata: {
      namespace: namespace.metadata.name,
      // The claim stays Pending until a pod uses it.
      annotations: { "pulumi.com/skipAwait": "true" },
    },
    spec: {
      storageClassName: gp3.name,
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "50Gi" } },
    },
  },
  { provider },
);

export const claimName: pulumi.Output<string> = uploads.metadata.name;
