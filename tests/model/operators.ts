// Both operators, as in dev/operators and with the same objects. Each call is one reconciliation.

import { bytesOf, requestOf } from "../../dev/csi/claims";
import * as etcdIo from "../../dev/operators/etcd-io-objects";
import * as vitess from "../../dev/operators/vitess-objects";
import { attempt } from "./admission";
import type { ApiServer } from "./api-server";
import { isReady, ownedBy, warn } from "./controllers";
import { copy, remembered } from "./json";
import { isRunning } from "./node";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const RELEASED = "rollout.planetscale.com/released";

export function runOperators(server: ApiServer) {
  for (const lockserver of server.list("EtcdLockserver")) reconcileLockserver(server, lockserver);
  for (const cluster of server.list("EtcdCluster")) attempt(() => reconcileCluster(server, cluster));
}

const childrenOf = remembered((lockserver) => {
  const { spec } = lockserver;
  const indexes = vitess.INDEXES.filter((index) => (spec.localMemberIndex ?? index) === index);
  const children = [
    spec.createClientService !== false && ["Service", vitess.serviceFor(lockserver, "client")],
    spec.createPeerService !== false && ["Service", vitess.serviceFor(lockserver, "peer")],
    ...indexes.map((index) => ["PersistentVolumeClaim", vitess.claimFor(lockserver, index)]),
    ...indexes.map((index) => ["Pod", vitess.podFor(lockserver, index)]),
    spec.createPDB !== false && ["PodDisruptionBudget", vitess.budgetFor(lockserver)],
  ];
  return { indexes, children: children.filter(Boolean) as [string, any][] };
});

function reconcileLockserver(server: ApiServer, lockserver: any) {
  const { name, namespace, generation, deletionTimestamp } = lockserver.metadata;
  if (deletionTimestamp) return;
  const { indexes, children } = childrenOf(lockserver);
  for (const [kind, wanted] of children) keep(server, lockserver, kind, wanted);
  for (const index of vitess.INDEXES.filter((other) => !indexes.includes(other))) {
    for (const kind of ["PersistentVolumeClaim", "Pod"])
      attempt(() => server.delete(kind, `${name}-${index}`, namespace));
  }
  const ready = indexes.filter((index) => isReady(server.find("Pod", `${name}-${index}`, namespace)));
  const available = ready.length > indexes.length / 2 ? "True" : "False";
  server.update(lockserver, { status: { observedGeneration: generation, available } });
}

/** For each child that needed nothing, what it was compared with. */
const compared = new WeakMap<object, object>();

function keep(server: ApiServer, lockserver: any, kind: string, wanted: any) {
  const { namespace, uid } = lockserver.metadata;
  const { name, labels, annotations } = wanted.metadata;
  const fail = (reason: string, why?: { message: string }) =>
    why && warn(server, lockserver, reason, `${kind} ${name}: ${why.message}`);
  const live = server.find(kind, name, namespace);
  if (!live) {
    const metadata = { ...wanted.metadata, namespace, ownerReferences: [ownedBy(lockserver)] };
    return fail(
      "CreateFailed",
      attempt(() => server.create(kind, { ...wanted, metadata })),
    );
  }
  if (live.metadata.deletionTimestamp || compared.get(live) === wanted) return;
  if (live.metadata.labels?.[vitess.LOCKSERVER_LABEL] !== lockserver.metadata.name) {
    return fail("NameCollision", { message: "already exists, but does not have matching labels" });
  }
  const owners = live.metadata.ownerReferences ?? [];
  if (!owners.some((owner) => owner.uid === uid)) {
    const others = owners.filter((owner) => owner.kind !== lockserver.kind);
    server.update(live, { metadata: { ownerReferences: [...others, ownedBy(lockserver)] } });
  }
  if (kind === "Pod") keepPod(server, live, wanted);
  else server.update(live, { metadata: { labels, annotations } });
  if (kind === "PersistentVolumeClaim" && bytesOf(requestOf(wanted)) > bytesOf(requestOf(live))) {
    const patch = { spec: { resources: { requests: { storage: requestOf(wanted) } } } };
    return fail(
      "UpdateFailed",
      attempt(() => server.patch(kind, name, namespace, patch)),
    );
  }
  compared.set(live, wanted);
}

/** A change waits until somebody releases the pod, which is then deleted without a thought for the quorum. */
function keepPod(server: ApiServer, pod: any, wanted: any) {
  const { name, namespace, annotations } = pod.metadata;
  const annotate = (patch: object) => server.update(pod, { metadata: { annotations: patch } });
  if (vitess.isUpToDate(pod, wanted)) annotate({ [SCHEDULED]: null, [RELEASED]: null });
  else if (RELEASED in annotations) server.delete("Pod", name, namespace);
  else annotate({ [SCHEDULED]: vitess.pendingDiff(pod, wanted) });
}

/** It writes the StatefulSet only to change the size, by one member, and only while all members run. */
function reconcileCluster(server: ApiServer, cluster: any) {
  const { name, namespace, uid, deletionTimestamp } = cluster.metadata;
  const set = server.find("StatefulSet", name, namespace);
  if (deletionTimestamp || (set && set.metadata.ownerReferences?.[0].uid !== uid)) return;
  if (!server.find("Service", name, namespace)) server.create("Service", etcdIo.serviceFor(cluster));
  const replicas = set?.spec.replicas ?? 0;
  const allRun = etcdIo.memberNames(cluster, replicas).every((pod) => isRunning(server.find("Pod", pod, namespace)));
  if (replicas === cluster.spec.size || !allRun) return;

  const next = set ? replicas + Math.sign(cluster.spec.size - replicas) : 0;
  for (const [kind, object] of [
    ["ConfigMap", etcdIo.stateFor(cluster, next)],
    ["StatefulSet", etcdIo.statefulSetFor(cluster, next)],
  ] as const) {
    const objectName = String(object.metadata?.name);
    if (server.find(kind, objectName, namespace)) server.patch(kind, objectName, namespace, copy(object));
    else server.create(kind, object);
  }
}
