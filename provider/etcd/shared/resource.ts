import { CustomResource, type Output } from "@pulumi/pulumi";
import type { Cluster, Metadata } from "../../pulumi/program/args";
import type { ExternalLockserver } from "./args";

/** The outputs of all three etcd resources. */
export interface EtcdResource extends CustomResource {
  readonly name: Output<string>;
  /** `host:port` for clients inside the cluster. It is known in a preview. */
  readonly address: Output<string>;
  /** The PersistentVolumeClaims that hold the data. */
  readonly claimNames: Output<string[]>;
  /** What a VitessCluster needs to use this etcd as an external lockserver. */
  readonly external: Output<ExternalLockserver>;
  readonly metadata: Output<Metadata & { namespace: string }>;
  readonly volumeRetention: Output<"Retain" | "Delete">;
  readonly waitForReady: Output<boolean>;
  readonly adopt: Output<boolean | "force" | undefined>;
  readonly cluster: Output<Cluster | undefined>;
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
export interface LockserverResource extends EtcdResource {
  readonly dataVolumeClaimTemplate: Output<ClaimTemplate>;
  /** The declared image. It is undefined where the default is used. */
  readonly image: Output<string | undefined>;
  readonly imagePullPolicy: Output<string | undefined>;
  readonly imagePullSecrets: Output<{ name: string }[] | undefined>;
  readonly resources: Output<{ requests?: Record<string, string>; limits?: Record<string, string> } | undefined>;
  readonly extraFlags: Output<Record<string, string> | undefined>;
  readonly extraEnv: Output<{ name: string; value?: string; valueFrom?: object }[] | undefined>;
  readonly extraLabels: Output<Record<string, string> | undefined>;
  readonly annotations: Output<Record<string, string> | undefined>;
  readonly affinity: Output<object | undefined>;
  readonly tolerations: Output<object[] | undefined>;
  readonly extraVolumes: Output<object[] | undefined>;
  readonly extraVolumeMounts: Output<object[] | undefined>;
  readonly initContainers: Output<object[] | undefined>;
  readonly sidecarContainers: Output<object[] | undefined>;
  readonly createPDB: Output<boolean>;
  readonly createClientService: Output<boolean>;
  readonly createPeerService: Output<boolean>;
}

type Base<Outputs> = Pick<typeof CustomResource, "isInstance"> &
  (abstract new (
    ...args: ConstructorParameters<typeof CustomResource>
  ) => Outputs);

// These are casts and not subclasses. Pulumi finds the user's source line by counting constructors on the stack, and
// expects exactly one between that line and `CustomResource`.
export const EtcdResource = CustomResource as unknown as Base<EtcdResource>;
export const LockserverResource = CustomResource as unknown as Base<LockserverResource>;
