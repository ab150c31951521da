// Somebody else's claim, which a pod uses.
import { pathOf } from "../../dev/kube";
import { isReady } from "../support/etcd";
import { type Scenario, type Scenarios, THEIR_LABEL } from "./scenario";

const NAME = "uploads";

/** `from` and `to` are the declared sizes. Without one, the resource is not in the program. */
function changing(from?: string, to?: string): Scenario {
  return async (world) => {
    const [{ kube }, stack] = [world, world.stack()];
    const { namespace, storageClassName, stop } = await world.startOperators({ kinds: [] });
    const declare = (storage?: string) => {
      const args = { claims: { namespace, names: [NAME] }, storage };
      const options = { customTimeouts: { create: "2m", update: "2m" } };
      return storage ? { volumes: { type: "ClaimVolumes", args, options } } : {};
    };
    /** All that has to stay the same. */
    const settled = (size: string) =>
      world.eventually(async () => {
        const { metadata, status } = await kube.get("PersistentVolumeClaim", NAME, namespace);
        const pod = await kube.get("Pod", NAME, namespace);
        expect([status.capacity?.storage, isReady(pod)]).toEqual([size, true]);
        return [metadata.uid, metadata.deletionTimestamp, metadata.labels["example.com/theirs"], pod.metadata.uid];
      });

    const metadata = { name: NAME, namespace, labels: THEIR_LABEL };
    await kube.create("PersistentVolumeClaim", {
      metadata,
      spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    });
    const volumes = [{ name: NAME, persistentVolumeClaim: { claimName: NAME } }];
    const containers = [{ name: NAME, image: "example.com/writer" }];
    await kube.create("Pod", { metadata, spec: { containers, volumes } });
    const before = await settled("1Gi");
    await stack.up(declare(from));
    return {
      stack,
      program: declare(to),
      path: pathOf("PersistentVolumeClaim", NAME, namespace),
      namespace,
      struckReads: "first and after writes",
      carriesLabels: true,
      verify: async () => expect(await settled(to ?? "1Gi")).toEqual(before),
      async cleanUp() {
        await Promise.all([stop(), kube.delete("StorageClass", storageClassName)]);
      },
    };
  };
}

export const CLAIM_VOLUMES_SCENARIOS: Scenarios = {
  update: changing("1Gi", "2Gi"),
  delete: changing("1Gi", undefined),
};
