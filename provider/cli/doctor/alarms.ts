// What the etcds say about themselves: alarms, and a database near its quota.

import { idOf } from "../../core/common-fields";
import type { EtcdView } from "../../etcd/admin/calls";
import { listMembers } from "../../etcd/admin/find";
import { observeEtcd } from "../../etcd/admin/observe";
import { etcdOperatorBackend } from "../../etcd/backends/etcd-operator/backend";
import { statefulSetBackend } from "../../etcd/backends/statefulset/backend";
import { vitessBackend } from "../../etcd/backends/vitess/backend";
import type { Backend } from "../../etcd/model/backend";
import { troublesOf } from "../../etcd/model/health";
import { isReady } from "../../etcd/model/live";
import type { Api } from "../../kube/api";
import { ifPermitted } from "../../kube/errors";
import { type KubeObject, type Metadata, namesOf } from "../../kube/objects";
import { listed } from "../../util/wording";
import { about, type Finding } from "./finding";
import type { Snapshot } from "./snapshot";
import { isOurStatefulSet } from "./workloads";

export interface AskedEtcd {
  kind: string;
  metadata: Metadata;
  /** Undefined if the credentials may not ask. */
  view?: EtcdView;
  /** The members that are not Ready, where they leave no majority. */
  down: string[];
}

export async function askEtcds(
  api: Api,
  {
    statefulSets,
    vitessLockservers,
    etcdClusters,
  }: Pick<Snapshot, "statefulSets" | "vitessLockservers" | "etcdClusters">,
): Promise<AskedEtcd[]> {
  const kinds: [Backend, readonly KubeObject[] | undefined][] = [
    [statefulSetBackend, statefulSets?.filter(isOurStatefulSet)],
    [vitessBackend, vitessLockservers],
    [etcdOperatorBackend, etcdClusters],
  ];
  const ask = async (backend: Backend, { metadata }: KubeObject): Promise<AskedEtcd> => {
    const pods = (await ifPermitted(listMembers(api, backend, metadata))) ?? [];
    const unready = pods.filter((pod) => !isReady(pod));
    const down = unready.length >= pods.length / 2 ? namesOf(unready) : [];
    return { kind: backend.primaryType.kind, metadata, view: await observeEtcd(api, pods), down };
  };
  return Promise.all(kinds.flatMap(([backend, objects = []]) => objects.map((object) => ask(backend, object))));
}

/** Members that are still waiting for a node or a volume have findings of their own. */
export function quorumFindings({ etcds = [], pendingPods = [] }: Snapshot): Finding[] {
  const pending = pendingPods.map(({ metadata }) => idOf(metadata));
  return etcds
    .filter(({ view }) => view && !view.leader)
    .filter(({ down, metadata }) => down.some((name) => !pending.includes(idOf({ ...metadata, name }))))
    .map(({ kind, metadata, down }) =>
      about(kind, metadata, {
        severity: "error",
        code: "etcd-no-quorum",
        problem: `Its etcd has no quorum. Not Ready: ${listed(down)}.`,
        fix: 'Read why with "kubectl describe pod". If they have lost their volumes, see "Without a quorum" in docs/etcd-members.md.',
      }),
    );
}

export function alarmFindings({ etcds = [] }: Snapshot): Finding[] {
  return etcds.flatMap(({ kind, metadata, view }) =>
    (view ? troublesOf(view, idOf(metadata)) : []).map((trouble) =>
      about(kind, metadata, {
        severity: trouble.kind === "nearly-full" ? "warning" : "error",
        code: `etcd-${trouble.kind}`,
        problem: `Its etcd ${trouble.problem}.`,
        fix: trouble.fix.replaceAll("`", '"'),
      }),
    ),
  );
}
