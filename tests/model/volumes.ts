// The volume controllers and a CSI driver. Each call is one round, which takes at most one step for each object.

import { bytesOf, requestOf } from "../../dev/csi/claims";
import { EXPANSION } from "../../dev/csi/orders";
import { PROVISIONER } from "../../dev/node/volumes";
import { CLAIM_PROTECTION, storageUsed, VOLUME_PROTECTION } from "./admission";
import type { ApiServer } from "./api-server";
import { claimNamesOf, dropFinalizer } from "./controllers";

export const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

export function runVolumes(server: ApiServer) {
  for (const volume of server.list("PersistentVolume")) reclaim(server, volume);
  for (const claim of server.list("PersistentVolumeClaim")) runClaim(server, claim);
  for (const quota of server.list("ResourceQuota")) {
    const used = { "requests.storage": `${storageUsed(server, quota.metadata.namespace) / 2 ** 30}Gi` };
    server.update(quota, { status: { hard: quota.spec.hard, used } });
  }
}

/** A volume whose claim is gone is released. It goes as soon as its policy says Delete, also if that comes later. */
function reclaim(server: ApiServer, volume: any) {
  const { metadata, spec, status } = volume;
  const { name, namespace, uid } = spec.claimRef ?? {};
  const claim = uid && server.find("PersistentVolumeClaim", name, namespace);
  const phase = !uid ? "Available" : claim?.metadata.uid === uid ? "Bound" : "Released";
  if (phase !== status.phase) server.update(volume, { status: { phase } });
  else if (phase === "Bound") return;
  else if (metadata.deletionTimestamp) dropFinalizer(server, volume, VOLUME_PROTECTION);
  else if (phase === "Released" && spec.persistentVolumeReclaimPolicy === "Delete") server.remove(volume);
}

/** As on the stand-in node, an annotation on a claim stalls its expansion. */
function runClaim(server: ApiServer, claim: any) {
  const { name, namespace, deletionTimestamp, annotations } = claim.metadata;
  const users = () => server.list("Pod", namespace).filter((pod) => claimNamesOf(pod).includes(name));
  const capacity = { storage: requestOf(claim) };
  const { claimRef } = server.find("PersistentVolume", claim.spec.volumeName)?.spec ?? {};
  if (claim.status.phase === "Bound" && claimRef && claimRef.uid !== claim.metadata.uid) {
    server.update(claim, { status: { phase: "Lost", capacity: null, accessModes: null } });
  } else if (deletionTimestamp) {
    if (!users().some((pod) => pod.spec.nodeName)) dropFinalizer(server, claim, CLAIM_PROTECTION);
  } else if (claim.status.phase !== "Bound") {
    if (claim.status.phase === "Lost") return;
    // Kubernetes takes whichever it comes across first.
    const all = server.list("PersistentVolume").filter((volume) => isReservedFor(claim, volume));
    const reserved = all[server.revision % all.length];
    const storageClass = server.find("StorageClass", claim.spec.storageClassName);
    if (reserved) return bind(server, claim, reserved);
    if (claim.spec.volumeName || storageClass?.provisioner !== PROVISIONER) return;
    if (storageClass.volumeBindingMode === "Immediate" || users().length > 0)
      bind(server, claim, provision(server, claim, storageClass));
  } else if (claim.spec.volumeAttributesClassName !== claim.status.currentVolumeAttributesClassName) {
    server.update(claim, {
      status: { currentVolumeAttributesClassName: claim.spec.volumeAttributesClassName ?? null },
    });
  } else if (
    capacity.storage !== claim.status.capacity.storage &&
    bytesOf(capacity.storage) > bytesOf(claim.status.capacity.storage)
  ) {
    const volume = server.find("PersistentVolume", claim.spec.volumeName);
    const stalls = annotations?.[EXPANSION] === "stall";
    if (volume && !stalls) server.update(volume, { spec: { capacity } });
    server.update(claim, {
      status: stalls ? { conditions: [{ type: "Resizing", status: "True" }] } : { capacity, conditions: null },
    });
  }
}

/** A free volume that the claim names, or that names the claim and is large enough. Its class does not count. */
function isReservedFor(claim: any, volume: any) {
  const [{ metadata, spec }, { claimRef, capacity }] = [claim, volume.spec];
  if (!claimRef) return spec.volumeName === volume.metadata.name;
  if (
    spec.volumeName ? spec.volumeName !== volume.metadata.name : bytesOf(capacity?.storage) < bytesOf(requestOf(claim))
  )
    return false;
  return !claimRef.uid && claimRef.name === metadata.name && claimRef.namespace === metadata.namespace;
}

function provision(server: ApiServer, claim: any, { reclaimPolicy }: any) {
  const { accessModes, storageClassName } = claim.spec;
  const capacity = { storage: requestOf(claim) };
  return server.create("PersistentVolume", {
    metadata: { name: `pvc-${claim.metadata.uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: { capacity, accessModes, storageClassName, persistentVolumeReclaimPolicy: reclaimPolicy },
  });
}

function bind(server: ApiServer, claim: any, volume: any) {
  const { name, namespace, uid } = claim.metadata;
  const claimRef = { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid };
  const status = { phase: "Bound", accessModes: claim.spec.accessModes, capacity: volume.spec.capacity };
  server.update(volume, { spec: { claimRef }, status: { phase: "Bound" } });
  server.update(claim, { spec: { volumeName: volume.metadata.name }, status });
}
