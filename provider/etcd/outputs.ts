import { CustomResource, type Output } from "@pulumi/pulumi";
import type { Cluster, Metadata } from "../pulumi/program/args";
import type { ExternalLockserver } from "./args";

/** The outputs of all three etcd resources. */
export abstract class EtcdResource extends CustomResource {
  declare readonly name: Output<string>;
  /** `host:port` for clients inside the cluster. It is known in a preview. */
  declare readonly address: Output<string>;
  /** The PersistentVolumeClaims that hold the data. */
  declare readonly claimNames: Output<string[]>;
  /** What a VitessCluster needs to use this etcd as an external lockserver. */
  declare readonly external: Output<ExternalLockserver>;
  declare readonly metadata: Output<Metadata & { namespace: string }>;
  declare readonly volumeRetention: Output<"Retain" | "Delete">;
  declare readonly waitForReady: Output<boolean>;
  declare readonly adopt: Output<boolean | "force" | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;
}

export interface ClaimTemplate {
  resources: { requests: { storage: string }; limits?: { storage: string } };
  accessModes: string[];
  volumeMode: string;
  storageClassName?: string;
  selector?: object;
  volumeName?: string;
  dataSource?: object;
  dataSourceRef?: object;
  volumeAttributesClassName?: string;
}

/** The outputs that `EtcdLockserver` and `VitessLockserver` share: their arguments, in canonical form. */
export abstract class LockserverResource extends EtcdResource {
  declare readonly dataVolumeClaimTemplate: Output<ClaimTemplate>;
  /** The declared image. It is undefined where the default is used. */
  declare readonly image: Output<string | undefined>;
  declare readonly imagePullPolicy: Output<string | undefined>;
  declare readonly imagePullSecrets: Output<{ name: string }[] | undefined>;
  declare readonly resources: Output<
    { requests?: Record<string, string>; limits?: Record<string, string> } | undefined
  >;
  declare readonly extraFlags: Output<Record<string, string> | undefined>;
  declare readonly extraEnv: Output<{ name: string; value?: string; valueFrom?: object }[] | undefined>;
  declare readonly extraLabels: Output<Record<string, string> | undefined>;
  declare readonly annotations: Output<Record<string, string> | undefined>;
  declare readonly affinity: Output<object | undefined>;
  declare readonly tolerations: Output<object[] | undefined>;
  declare readonly createPDB: Output<boolean>;
  declare readonly createClientService: Output<boolean>;
  declare readonly createPeerService: Output<boolean>;
}
