import { CLAIM_VOLUMES_SCENARIOS } from "./claim-volumes";
import { ATTRIBUTES_CLASS_SCENARIOS, SNAPSHOT_CLASS_SCENARIOS, STORAGE_CLASS_SCENARIOS } from "./classes";
import { etcdScenarios } from "./etcd";
import { ETCD_CLUSTER, VITESS_LOCKSERVER } from "./etcd-subjects";
import { EXISTING_VOLUMES_SCENARIOS } from "./existing-volumes";
import { LOCKSERVER_SCENARIOS } from "./lockserver";
import { CLAIM_MOVES, STATEFUL_SET_MOVES } from "./moves";
import type { Scenarios } from "./scenario";
import { STATEFUL_SET_VOLUMES_SCENARIOS } from "./statefulset-volumes";

/** Their whole matrix runs on the real API server. */
export const CLASSES = {
  StorageClass: { ...STORAGE_CLASS_SCENARIOS, ...EXISTING_VOLUMES_SCENARIOS } as Scenarios,
  VolumeAttributesClass: ATTRIBUTES_CLASS_SCENARIOS,
  VolumeSnapshotClass: SNAPSHOT_CLASS_SCENARIOS,
};

/** They need pods, so their whole matrix runs on the model, and a sample of it on the real API server. */
export const WORKLOADS = {
  StatefulSetVolumes: STATEFUL_SET_VOLUMES_SCENARIOS,
  EtcdLockserver: LOCKSERVER_SCENARIOS,
  VitessLockserver: etcdScenarios(VITESS_LOCKSERVER),
  EtcdCluster: etcdScenarios(ETCD_CLUSTER),
  ClaimVolumes: CLAIM_VOLUMES_SCENARIOS,
};

/** The stand-in node cannot run the pod that copies, so these have no sample on the real API server. */
export const MOVES = { StatefulSetVolumes: STATEFUL_SET_MOVES, ClaimVolumes: CLAIM_MOVES };

export function operationsOf(resources: Record<string, Scenarios>) {
  return Object.entries(resources).flatMap(([type, scenarios]) =>
    Object.entries(scenarios).map(([operation, scenario]) => ({ name: `${type} ${operation}`, scenario })),
  );
}
