import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver, StatefulSetVolumes, StorageClass, type StorageClassArgs } from "pulumi-kube-storage";

interface TopologyArgs {
  storageClass: StorageClassArgs;
  size: pulumi.Input<string>;
}

/** An etcd of three members with TLS, on a StorageClass of its own. */
class Topology extends pulumi.ComponentResource {
  readonly className: pulumi.Output<string>;
  readonly address: pulumi.Output<string>;

  constructor(name: string, args: TopologyArgs, options?: pulumi.ComponentResourceOptions) {
    super("quickstart:index:Topology", name, {}, options);
    const storageClass = new StorageClass(`${name}-volumes`, args.storageClass, { parent: this });
    const dataVolumeClaimTemplate = {
      storageClassName: storageClass.name,
      resources: { requests: { storage: args.size } },
    };
    const resources = { requests: { cpu: "100m", memory: "256Mi" } };
    const settings = { replicas: 3 as const, dataVolumeClaimTemplate, resources, allowVolumeMigration: true };
    const lockserver = new EtcdLockserver(name, settings, { parent: this });

    this.className = storageClass.name;
    this.address = lockserver.address;
    this.registerOutputs({ className: this.className, address: this.address });
  }
}

const config = new pulumi.Config();

const topology = new Topology("global", {
  storageClass: {
    metadata: { name: "fast" },
    // The sandbox's provisioner. On a real cluster, name your CSI driver, such as "ebs.csi.aws.com".
    provisioner: config.get("provisioner") ?? "sandbox.example.com/folder",
    volumeBindingMode: "WaitForFirstConsumer",
    allowVolumeExpansion: config.getBoolean("expansion") ?? false,
    reclaimPolicy: config.get("reclaimPolicy") ?? "Delete",
  },
  size: config.get("size") ?? "20Gi",
});

// The StatefulSet in database.yaml, which this program does not own.
const databaseSize = config.get("databaseSize");
if (databaseSize)
  new StatefulSetVolumes("database", { statefulSet: { name: "database" }, storage: { data: databaseSize } });

export const className: pulumi.Output<string> = topology.className;
export const address: pulumi.Output<string> = topology.address;
