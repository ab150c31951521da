// Finds the etcds in a cluster for the commands, which have no state to go by.

import type { ObjectName } from "../../core/common-fields";
import type { Api } from "../../kube/api";
import { PODS, type Pod } from "../../kube/objects";
import { etcdOperatorBackend } from "../backends/etcd-operator/backend";
import { statefulSetBackend } from "../backends/statefulset/backend";
import { vitessBackend } from "../backends/vitess/backend";
import type { Backend } from "../model/backend";
import { selectorFor } from "../observe";

export const BACKENDS: readonly Backend[] = [statefulSetBackend, vitessBackend, etcdOperatorBackend];

export interface FoundEtcd {
  type: string;
  pods: Pod[];
}

export function listMembers(api: Api, backend: Backend, { name, namespace }: ObjectName): Promise<Pod[]> {
  const labelSelector = selectorFor(backend.layout({ metadata: { name, namespace } }));
  return api.list(PODS, { namespace, labelSelector });
}

/** The pods of each kind of etcd that has this name. */
export async function findEtcds(api: Api, target: ObjectName): Promise<FoundEtcd[]> {
  const found = BACKENDS.map(async (backend) => {
    const { primaryType, table } = backend;
    // The etcd-io operator's only label is one that any application may have.
    const isAbsent = primaryType.custom && !((await api.serves(primaryType)) && (await api.get(primaryType, target)));
    return { type: table.type, pods: isAbsent ? [] : await listMembers(api, backend, target) };
  });
  return (await Promise.all(found)).filter(({ pods }) => pods.length > 0);
}
