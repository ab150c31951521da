// Kubernetes' own controllers. Each call is one round, which takes at most one step for each object.
import { createHash } from "node:crypto";
import { ATTRIBUTES_PROTECTION, attempt } from "./admission";
import type { ApiServer } from "./api-server";
import { canonical, remembered } from "./json";

export const isReady = (pod: any) =>
  !!pod?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") &&
  !pod.metadata.deletionTimestamp;

export const claimNamesOf = (pod: any): string[] =>
  pod.spec.volumes?.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []) ?? [];

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: any) {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

export function warn(server: ApiServer, { apiVersion, kind, metadata }: any, reason: string, message: string) {
  const { name, namespace, uid } = metadata;
  const event = { name: `${name}.${digest(uid + message)}`, namespace };
  if (server.find("Event", event.name, namespace)) return;
  const involvedObject = { apiVersion, kind, name, namespace, uid };
  const details = { type: "Warning", reason, message, lastTimestamp: server.timestamp };
  attempt(() => server.create("Event", { metadata: event, involvedObject, ...details }));
}

const digest = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 10);
const orNull = (list: unknown[]) => (list.length > 0 ? list : null);

export function dropFinalizer(server: ApiServer, object: any, finalizer: string) {
  server.update(object, {
    metadata: { finalizers: orNull(object.metadata.finalizers.filter((one) => one !== finalizer)) },
  });
}

export function collectGarbage(server: ApiServer) {
  const objects = server.all();
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  const orphans = (object: any) => object?.metadata.finalizers?.includes("orphan");
  for (const object of objects) {
    const { name, namespace, ownerReferences: owners = [], deletionTimestamp } = object.metadata;
    const existing = owners.filter(({ uid }) => byUid.has(uid));
    const staying = existing.filter(({ uid }) => !orphans(byUid.get(uid)));
    const isHomeless = namespace && !server.find("Namespace", namespace);
    if (isHomeless || (owners.length > 0 && existing.length === 0)) {
      if (!deletionTimestamp) server.delete(object.kind, name, namespace, { propagationPolicy: "Background" });
    } else if (staying.length < owners.length)
      server.update(object, { metadata: { ownerReferences: orNull(staying) } });
  }
  for (const object of objects.filter(orphans)) dropFinalizer(server, object, "orphan");
}

export function releaseAttributesClasses(server: ApiServer) {
  const isUsed = (name: string) =>
    server.list("PersistentVolumeClaim").some(({ spec }) => spec.volumeAttributesClassName === name);
  for (const object of server.list("VolumeAttributesClass")) {
    const { name, deletionTimestamp } = object.metadata;
    if (deletionTimestamp && !isUsed(name)) dropFinalizer(server, object, ATTRIBUTES_PROTECTION);
  }
}

const revisionOf = remembered((template) => digest(canonical(template)));

export function runStatefulSets(server: ApiServer) {
  for (const set of server.list("StatefulSet")) if (!set.metadata.deletionTimestamp) runStatefulSet(server, set);
}

function runStatefulSet(server: ApiServer, set: any) {
  const { metadata, spec } = set;
  const { name, namespace, uid } = metadata;
  const revision = `${name}-${revisionOf(spec.template)}`;
  keepRevision(server, set, revision);
  keepClaimOwners(server, set);
  const pods: any[] = [];
  for (const pod of server.list("Pod", namespace)) {
    const [, stem, ordinal] = /^(.*)-(\d+)$/.exec(pod.metadata.name) ?? [];
    if (stem !== name) continue;
    const matches = Object.entries(spec.selector.matchLabels).every(
      ([key, value]) => pod.metadata.labels?.[key] === value,
    );
    const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
    if (owner && owner.uid !== uid) continue;
    if (matches) pods[Number(ordinal)] = pod;
    if (matches !== !!owner) server.update(pod, { metadata: { ownerReferences: matches ? [ownedBy(set)] : null } });
  }
  for (let ordinal = 0; ordinal < spec.replicas; ordinal++) {
    const pod = pods[ordinal];
    if (!pod || (pod.status.phase === "Pending" && !pod.metadata.deletionTimestamp)) {
      const refusal = attempt(() => createMember(server, set, ordinal, revision, pod));
      if (refusal) warn(server, set, "FailedCreate", refusal.message);
    }
    if (spec.podManagementPolicy === "OrderedReady" && !isReady(pod)) break;
  }
  const present = pods.filter(Boolean);
  const outdated = present.filter((pod) => pod.metadata.labels["controller-revision-hash"] !== revision);
  const rolls = spec.updateStrategy.type === "RollingUpdate" && present.every(isReady);
  const due = outdated.filter((pod) => pods.indexOf(pod) >= (spec.updateStrategy.rollingUpdate?.partition ?? 0));
  for (const pod of [...pods.slice(spec.replicas).filter(Boolean), ...(rolls ? due.slice(-1) : [])]) {
    server.delete("Pod", pod.metadata.name, namespace);
  }
  const ready = present.filter(isReady).length;
  const status = {
    observedGeneration: metadata.generation,
    replicas: present.length,
    readyReplicas: ready,
    availableReplicas: ready,
    updatedReplicas: present.length - outdated.length,
    currentRevision: set.status.currentRevision ?? revision,
    updateRevision: revision,
  };
  server.update(set, { status });
}

function keepRevision(server: ApiServer, set: any, name: string) {
  const { namespace } = set.metadata;
  const metadata = { name, namespace, ownerReferences: [ownedBy(set)] };
  const live = server.find("ControllerRevision", name, namespace);
  if (!live) attempt(() => server.create("ControllerRevision", { metadata, revision: 1 }));
  else if (!live.metadata.ownerReferences) server.update(live, { metadata });
}

/** With `whenDeleted: Delete` the StatefulSet owns its claims, so that the garbage collector takes them along. */
function keepClaimOwners(server: ApiServer, set: any) {
  const { metadata, spec } = set;
  const owns = spec.persistentVolumeClaimRetentionPolicy.whenDeleted === "Delete";
  const stems = (spec.volumeClaimTemplates ?? []).map((template) => `${template.metadata.name}-${metadata.name}-`);
  for (const claim of server.list("PersistentVolumeClaim", metadata.namespace)) {
    const { name, ownerReferences: owners = [] } = claim.metadata;
    const others = owners.filter(({ uid }) => uid !== metadata.uid);
    if (owns === others.length < owners.length || !stems.includes(name.replace(/\d+$/, ""))) continue;
    server.update(claim, { metadata: { ownerReferences: owns ? [...others, ownedBy(set)] : orNull(others) } });
  }
}

/** Creates what is missing of a member: first its claims, and then its pod. */
function createMember(server: ApiServer, set: any, ordinal: number, revision: string, existing?: object) {
  const { template, selector, serviceName, volumeClaimTemplates = [] } = set.spec;
  const { namespace } = set.metadata;
  const name = `${set.metadata.name}-${ordinal}`;
  const volumes = volumeClaimTemplates.map(({ metadata, spec }) => {
    const claimName = `${metadata.name}-${name}`;
    const labels = { ...metadata.labels, ...selector.matchLabels };
    if (!server.find("PersistentVolumeClaim", claimName, namespace)) {
      const claim = { metadata: { ...metadata, name: claimName, namespace, labels }, spec };
      server.create("PersistentVolumeClaim", claim, { manager: "kube-controller-manager" });
    }
    return { name: metadata.name, persistentVolumeClaim: { claimName } };
  });
  const isLeaving = (volume: any) =>
    server.find("PersistentVolumeClaim", volume.persistentVolumeClaim.claimName, namespace).metadata.deletionTimestamp;
  if (existing || volumes.some(isLeaving)) return;
  const labels = {
    ...template.metadata.labels,
    "controller-revision-hash": revision,
    "statefulset.kubernetes.io/pod-name": name,
  };
  server.create("Pod", {
    metadata: { ...template.metadata, name, namespace, labels, ownerReferences: [ownedBy(set)] },
    spec: {
      ...template.spec,
      hostname: name,
      subdomain: serviceName,
      volumes: [...volumes, ...(template.spec.volumes ?? [])],
    },
  });
}
