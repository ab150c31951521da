// The three etcd resources, each as small as it can be, behind one description.
import type { Kind } from "../../dev/kube";
import type { Declaration } from "../support/description";
import { Lockserver } from "../support/lockserver";
import { EtcdIo, type OperatorSite, Vitess } from "../support/operators";

export const NAME = "topo";

export interface Settings {
  size?: string;
  storageClassName?: string;
  /** Asks for a setting that restarts the members, where the resource has one. */
  rolled?: boolean;
  [argument: string]: unknown;
}

export interface Subject {
  type: string;
  /** The kind of the main object. */
  kind: Kind;
  members: number;
  rolls: boolean;
  claimName(member: number): string;
  declare(site: OperatorSite, settings: { size: string; [argument: string]: unknown }, options: object): Declaration;
}

export const lockserverOf = (members: number): Subject => ({
  type: "EtcdLockserver",
  kind: "StatefulSet",
  members,
  rolls: true,
  claimName: (member) => `data-${NAME}-${member}`,
  declare: ({ namespace, storageClassName }, settings, options) =>
    new Lockserver(namespace, { storageClassName, replicas: members }).declare(settings, options),
});

export const ETCD_LOCKSERVER = lockserverOf(1);

export const VITESS_LOCKSERVER: Subject = {
  type: "VitessLockserver",
  kind: "EtcdLockserver",
  members: 3,
  rolls: true,
  claimName: (member) => `${NAME}-${member + 1}`,
  declare: (site, settings, options) => new Vitess(site, NAME).declare(settings, options),
};

export const ETCD_CLUSTER: Subject = {
  type: "EtcdCluster",
  kind: "EtcdCluster",
  members: 1,
  rolls: false,
  claimName: (member) => `etcd-data-${NAME}-${member}`,
  declare: (site, { size, ...settings }, options) =>
    new EtcdIo(site, NAME).declare({ storage: { volumeSizeRequest: size }, ...settings }, options),
};

export const SUBJECTS = [ETCD_LOCKSERVER, VITESS_LOCKSERVER, ETCD_CLUSTER];
export const LOCKSERVERS = [ETCD_LOCKSERVER, VITESS_LOCKSERVER];
