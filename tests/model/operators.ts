// Both operators, with the objects and the decisions of dev/operators. Each call is one reconciliation.

import * as etcdIo from "../../dev/operators/etcd-io-objects";
import * as vitess from "../../dev/operators/vitess-reconcile";
import { attempt } from "./admission";
import type { ApiServer } from "./api-server";
import { warn } from "./controllers";
import { copy, remembered } from "./json";
import { isRunning } from "./node";

export function runOperators(server: ApiServer) {
  for (const lockserver of server.list("EtcdLockserver")) reconcileLockserver(server, lockserver);
  for (const cluster of server.list("EtcdCluster")) attempt(() => reconcileCluster(server, cluster));
}

const childrenOf = remembered(vitess.childrenOf);

/** For each object that needed nothing, what it was compared with. */
const compared = new WeakMap<object, vitess.Child>();

function reconcileLockserver(server: ApiServer, lockserver: any) {
  const { namespace, deletionTimestamp } = lockserver.metadata;
  if (deletionTimestamp) return;
  const find = ({ kind, name }: vitess.Child) => server.find(kind, name, namespace);
  const children = childrenOf(lockserver);
  for (const child of children) {
    const live = find(child);
    if (compared.get(live) === child) continue;
    const step = vitess.stepFor(lockserver, child, live);
    if (step) take(server, lockserver, child, step);
    else if (live) compared.set(live, child);
  }
  const pods = children.filter(({ kind, wanted }) => kind === "Pod" && wanted).map(find);
  // The model's kubelet leaves a stopping pod Ready.
  const staying = pods.map((pod) => (pod?.metadata.deletionTimestamp ? undefined : pod));
  server.update(lockserver, { status: vitess.statusOf(lockserver, staying) });
}

function take(server: ApiServer, lockserver: any, { kind, name }: vitess.Child, step: vitess.Step) {
  if (step.verb === "warn") return warn(server, lockserver, step.reason, step.message);
  if (step.verb === "delete") return void server.delete(kind, name, lockserver.metadata.namespace);
  const refusal = attempt(() => server[step.verb](kind, step.object));
  if (refusal) warn(server, lockserver, step.failure[0], `${step.failure[1]}: ${refusal.message}`);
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
