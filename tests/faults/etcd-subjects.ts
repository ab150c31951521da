// The three etcd resources, each as small as it can be, behind one description.
import type { Declaration } from "../support/description";

export const NAME = "topo";

export interface Settings {
  namespace: string;
  storageClassName: string;
  size?: string;
  /** Asks for a setting that restarts the members, where the resource has one. */
  rolled?: boolean;
  [argument: string]: unknown;
}

export interface Subject {
  type: string;
  /** The API path of the main object. */
  path(namespace: string): string;
  members: number;
  rolls: boolean;
  args(volume: { storageClassName: string; size: string }, rolled: boolean): object;
}

const withTemplate: Subject["args"] = ({ storageClassName, size }, rolled) => ({
  dataVolumeClaimTemplate: { storageClassName, resources: { requests: { storage: size } } },
  ...(rolled && { extraEnv: [{ name: "ROLLED", value: "yes" }] }),
});

export const ETCD_LOCKSERVER: Subject = {
  type: "EtcdLockserver",
  path: (namespace) => `/apis/apps/v1/namespaces/${namespace}/statefulsets/${NAME}`,
  members: 1,
  rolls: true,
  args: (volume, rolled) => ({ ...withTemplate(volume, rolled), replicas: 1 }),
};

export const VITESS_LOCKSERVER: Subject = {
  type: "VitessLockserver",
  path: (namespace) => `/apis/planetscale.com/v2/namespaces/${namespace}/etcdlockservers/${NAME}`,
  members: 3,
  rolls: true,
  args: withTemplate,
};

export const ETCD_CLUSTER: Subject = {
  type: "EtcdCluster",
  path: (namespace) => `/apis/operator.etcd.io/v1alpha1/namespaces/${namespace}/etcdclusters/${NAME}`,
  members: 1,
  rolls: false,
  args: ({ storageClassName, size }) => ({
    size: 1,
    version: "v3.5.21",
    storageSpec: { storageClassName, volumeSizeRequest: size },
  }),
};

export const SUBJECTS = [ETCD_LOCKSERVER, VITESS_LOCKSERVER, ETCD_CLUSTER];

export function declare(subject: Subject, settings: Settings): Declaration {
  const { namespace, storageClassName, size = "10Gi", rolled = false, ...rest } = settings;
  return {
    type: subject.type,
    args: { metadata: { name: NAME, namespace }, ...subject.args({ storageClassName, size }, rolled), ...rest },
    options: { customTimeouts: { create: "2m", update: "2m", delete: "2m" } },
  };
}
