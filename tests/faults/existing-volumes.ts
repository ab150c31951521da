// A StorageClass with applyToExistingVolumes, which has provisioned two volumes. A third one was made by hand.
import { pathOf } from "../../dev/kube";
import { unique } from "../support/cluster";
import { PROVISIONER, storageClass } from "../support/storage-class";
import { ifAbsent, type World } from "../support/world";
import { type Scenario, type Scenarios, THEIR_LABEL } from "./scenario";

const [CLAIM, VOLUME] = ["PersistentVolumeClaim", "PersistentVolume"] as const;
const NAMESPACE = "default";

/** A volume and its claim, bound to each other. */
export async function provision({ kube }: World, className: string, name: string, policy: string, by?: string) {
  const [common, size] = [{ storageClassName: className, accessModes: ["ReadWriteOnce"] }, { storage: "1Gi" }];
  const { metadata } = await kube.create(CLAIM, {
    metadata: { name, namespace: NAMESPACE },
    spec: { ...common, resources: { requests: size }, volumeName: name },
  });
  await kube.create(VOLUME, {
    metadata: { name, labels: THEIR_LABEL, annotations: by && { "pv.kubernetes.io/provisioned-by": by } },
    spec: {
      ...common,
      capacity: size,
      persistentVolumeReclaimPolicy: policy,
      csi: { driver: "disk.example.com", volumeHandle: name },
      claimRef: { name, namespace: NAMESPACE, uid: metadata.uid },
    },
  });
  return async function remove() {
    await kube.delete(CLAIM, name, NAMESPACE);
    await kube.delete(VOLUME, name);
    // No driver is there to let it go.
    await kube.patch(VOLUME, name, { metadata: { finalizers: null } }).catch(ifAbsent);
  };
}

function changing(from: string, after: { reclaimPolicy: string; mountOptions?: string[] }): Scenario {
  return async (world) => {
    const [{ kube }, stack, name] = [world, world.stack(), unique("class")];
    const declare = (args: object) => ({
      class: storageClass({ metadata: { name }, applyToExistingVolumes: true, ...args }),
    });
    await stack.up(declare({ reclaimPolicy: from }));
    await kube.patch("StorageClass", name, { metadata: { labels: THEIR_LABEL } });
    const volumes = { [`${name}-a`]: PROVISIONER, [`${name}-b`]: PROVISIONER, [`${name}-static`]: undefined };
    const removers = await Promise.all(Object.entries(volumes).map(([id, by]) => provision(world, name, id, from, by)));
    return {
      stack,
      program: declare(after),
      path: pathOf("StorageClass", name),
      carriesLabels: true,
      async verify() {
        const ours = (await kube.list("StorageClass")).filter((one) => JSON.stringify(one).includes(stack.project));
        expect(ours).toMatchObject([{ ...after, metadata: { name, labels: THEIR_LABEL } }]);
        for (const [id, by] of Object.entries(volumes)) {
          const { metadata, spec } = await kube.get(VOLUME, id);
          const found = { reclaimPolicy: spec.persistentVolumeReclaimPolicy, mountOptions: spec.mountOptions };
          expect([id, found]).toEqual([id, by ? after : { reclaimPolicy: from }]);
          expect([metadata.labels, metadata.deletionTimestamp]).toEqual([
            expect.objectContaining(THEIR_LABEL),
            undefined,
          ]);
        }
      },
      async cleanUp() {
        await Promise.all([kube.delete("StorageClass", name), ...removers.map((remove) => remove())]);
      },
    };
  };
}

export const EXISTING_VOLUMES_SCENARIOS: Scenarios = {
  "volumes to Retain": changing("Delete", { reclaimPolicy: "Retain", mountOptions: ["noatime"] }),
  "volumes to Delete": changing("Retain", { reclaimPolicy: "Delete" }),
};
