// The volumes that the model holds for a StorageClass, and the promise about them and about retiring the class.

import type { ModelCluster } from "../model/cluster";
import { canonical } from "../model/json";
import { PROVISIONED_BY } from "../model/volumes";
import { objectNameOf } from "./draft";
import type { Memory } from "./memory";
import type { Update } from "./promise";
import { BYSTANDER } from "./reading";

/** Both names of the class get volumes of both provisioners, a Released one and a static one. */
export async function addVolumes({ server }: ModelCluster, id: string) {
  const kinds = [
    ["Bound", "Delete", "example.com/a"],
    ["Bound", "Retain", "example.com/a"],
    ["Bound", "Retain", "example.com/b"],
    ["Released", "Retain", "example.com/a"],
    ["Bound", "Retain", undefined],
  ];
  for (const [n, storageClassName] of [`${id}-one`, `${id}-two`].entries()) {
    for (const [i, [phase, persistentVolumeReclaimPolicy, provisioner]] of kinds.entries()) {
      const name = `disk-${n}-${i}`;
      const capacity = { storage: "1Gi" };
      const claimRef = { name, namespace: id, uid: "gone" };
      if (phase === "Bound") {
        const claim = server.create("PersistentVolumeClaim", {
          metadata: { name, namespace: id, labels: { [BYSTANDER]: "true" } },
          spec: {
            storageClassName,
            accessModes: ["ReadWriteOnce"],
            resources: { requests: capacity },
            volumeName: name,
          },
        });
        server.update(claim, { status: { phase, capacity } });
        claimRef.uid = claim.metadata.uid;
      }
      const volume = server.create("PersistentVolume", {
        metadata: { name, annotations: { [PROVISIONED_BY]: provisioner } },
        spec: { storageClassName, capacity, claimRef, persistentVolumeReclaimPolicy },
      });
      server.update(volume, { status: { phase } });
    }
  }
}

export const volumesIn = (objects: any[]) => objects.filter(({ kind }) => kind === "PersistentVolume");
export const claimsOfClass = (name: string | undefined, objects: any[]) =>
  objects.filter(({ kind, spec }) => kind === "PersistentVolumeClaim" && spec.storageClassName === name);

const policyOf = (volume: any) => volume.spec.persistentVolumeReclaimPolicy;
const follows = ({ draft }: Update, { metadata, spec, status }: any) =>
  !draft.removed &&
  draft.values.applyToExistingVolumes &&
  spec.storageClassName === objectNameOf(draft) &&
  metadata.annotations?.[PROVISIONED_BY] === draft.values.provisioner &&
  status.phase === "Bound";

/** The breaches of one update, by rule. */
export function classBreaches(update: Update, memory: Memory): Record<string, (string | false)[]> {
  const { before, after, report, result } = update;
  const changed = volumesIn(before).flatMap((was) => {
    const is = volumesIn(after).find(({ metadata }) => metadata.uid === was.metadata.uid);
    return canonical(was.spec) === canonical(is?.spec ?? null) ? [] : [{ was, is, name: was.metadata.name }];
  });
  const isCounted = report.labels.includes("data-loss");
  // A create that was killed or has failed may have left another resource in charge of the class.
  const guarded = !memory.isDisturbed && memory.tried.length === 0 && memory.applied?.values.refuseDeleteInUse;
  const name = memory.applied && objectNameOf(memory.applied);
  const has = (objects: any[]) => objects.some((one) => one.kind === "StorageClass" && one.metadata.name === name);
  const isRetired = has(before) && !has(after) && !update.wasKilled && claimsOfClass(name, after).length > 0;
  return {
    "only a class's own volumes follow it": changed.map(({ was, name }) => !follows(update, was) && `${name} changed`),
    "data goes only as reported": changed.map(
      ({ was, is, name }) =>
        policyOf(was) === "Retain" && policyOf(is) === "Delete" && !isCounted && `${name} got Delete`,
    ),
    "a class in use is not retired unnoticed": [
      isRetired && guarded && `${name} was deleted in spite of refuseDeleteInUse`,
      isRetired && !/still names? it/.test(result.warnings()) && `${name} was deleted without a warning`,
    ],
  };
}

/** How the volumes that should follow the class differ from it, after an update that succeeded. */
export function volumeDifferences(update: Update) {
  const { after, draft } = update;
  const live = after.find(({ kind, metadata }) => kind === "StorageClass" && metadata.name === objectNameOf(draft));
  const differs = (volume: any) =>
    policyOf(volume) !== live.reclaimPolicy ||
    canonical(volume.spec.mountOptions ?? []) !== canonical(live.mountOptions ?? []);
  return volumesIn(after)
    .filter((volume) => follows(update, volume) && differs(volume))
    .map(({ metadata }) => `the volume ${metadata.name} differs from its class`);
}
