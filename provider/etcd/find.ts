// Finds the etcds in a cluster for the commands, which have no state to go by.

import type { ObjectName } from "../core/common-fields";
import { controllerOf, labelSelectorOf } from "../core/objects";
import type { Api } from "../kube/api";
import { PODS, type Pod } from "../kube/objects";
import { LOCKSERVER } from "./lockserver/fields";
import { ETCD_IO } from "./operators/etcd-io/fields";
import { VITESS } from "./operators/vitess/fields";
import type { EtcdKind } from "./shared/kind";

export const ETCD_KINDS: readonly EtcdKind[] = [LOCKSERVER, VITESS, ETCD_IO];

export interface FoundEtcd {
  type: string;
  pods: Pod[];
}

export function listMembers(api: Api, kind: EtcdKind, { name, namespace }: ObjectName): Promise<Pod[]> {
  const labelSelector = labelSelectorOf(kind.layout({ metadata: { name, namespace } }).labels);
  return api.list(PODS, { namespace, labelSelector });
}

/** The pods of each kind of etcd that has this name. */
export async function findEtcds(api: Api, target: ObjectName): Promise<FoundEtcd[]> {
  const found = ETCD_KINDS.map(async (kind) => {
    const { primaryType, table } = kind;
    // The etcd-io operator's only label is one that any application may have.
    const isAbsent = primaryType.custom && !((await api.serves(primaryType)) && (await api.get(primaryType, target)));
    return { type: table.type, pods: isAbsent ? [] : await listMembers(api, kind, target) };
  });
  return (await Promise.all(found)).filter(({ pods }) => pods.length > 0);
}

/** The pods that have this name, or whose StatefulSet or Deployment has it, whoever made them. */
export async function findWorkload(api: Api, { name, namespace }: ObjectName): Promise<Pod[]> {
  const belongs = (pod: Pod): boolean => {
    const hash = pod.metadata.labels?.["pod-template-hash"];
    return pod.metadata.name === name || controllerOf(pod)?.name === (hash ? `${name}-${hash}` : name);
  };
  return (await api.list(PODS, { namespace })).filter(belongs);
}
