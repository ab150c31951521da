// Somebody else's StatefulSet, as awkward as it can be: it owns its claims, and its rollout is held at a partition.
import { pathOf } from "../../dev/kube";
import { isReady } from "../support/etcd";
import { uidsOf } from "../support/lockserver";
import { type Scenario, type Scenarios, THEIR_LABEL } from "./scenario";

const NAME = "db";
const REPLICAS = 2;
const labels = { app: NAME };
const templateOf = (image: string) => ({ metadata: { labels }, spec: { containers: [{ name: NAME, image }] } });

function manifestOf(namespace: string, storageClassName: string) {
  const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name: NAME, namespace, labels: THEIR_LABEL },
    spec: {
      replicas: REPLICAS,
      serviceName: NAME,
      selector: { matchLabels: labels },
      template: templateOf("example.com/db:1"),
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec }],
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 1 } },
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Retain" },
    },
  };
}

/** `from` and `to` are the declared sizes. Without one, the resource is not in the program. */
function changing(from?: string, to?: string): Scenario {
  return async (world) => {
    const [{ kube }, stack] = [world, world.stack()];
    const { namespace, storageClassName, stop } = await world.startOperators({ kinds: [] });
    const path = pathOf("StatefulSet", NAME, namespace);
    const declare = (data?: string) => {
      const args = { statefulSet: { name: NAME, namespace }, storage: { data } };
      const options = { customTimeouts: { create: "2m", update: "2m" } };
      return data ? { volumes: { type: "StatefulSetVolumes", args, options } } : {};
    };

    /** All that has to stay the same, once the controller has taken its pods and its claims. */
    const settled = (images: string[], size: string) =>
      world.eventually(async () => {
        const { metadata, spec, status }: any = await kube.get("StatefulSet", NAME, namespace);
        const pods: any[] = await kube.list("Pod", namespace);
        const claims: any[] = await kube.list("PersistentVolumeClaim", namespace);
        const owners = [...pods, ...claims].map((one) => one.metadata.ownerReferences?.map(({ uid }) => uid));
        expect(owners).toEqual(Array(2 * REPLICAS).fill([metadata.uid]));
        expect(pods.map((pod) => isReady(pod) && pod.spec.containers[0].image.at(-1))).toEqual(images);
        expect(claims.map((claim) => claim.status.capacity?.storage)).toEqual(Array(REPLICAS).fill(size));
        expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe(size);
        const revisions: any = await kube.request("GET", `/apis/apps/v1/namespaces/${namespace}/controllerrevisions`);
        const managers = metadata.managedFields.map(({ manager }) => manager);
        return {
          uids: uidsOf([...pods, ...claims]),
          leaving: [metadata.finalizers, ...claims.map((claim) => claim.metadata.deletionTimestamp)],
          label: metadata.labels[Object.keys(THEIR_LABEL)[0]],
          managers: ["owner", "pulumi-kube-storage"].filter((manager) => managers.includes(manager)),
          spec: { ...spec, volumeClaimTemplates: undefined },
          rollout: [status.currentRevision, status.updateRevision],
          revisions: revisions.items.map((revision) => revision.metadata.name),
        };
      });

    await kube.create("Service", {
      metadata: { name: NAME, namespace },
      spec: { clusterIP: "None", selector: labels },
    });
    const collection = pathOf("StatefulSet", undefined, namespace);
    await kube.request("POST", `${collection}?fieldManager=owner`, manifestOf(namespace, storageClassName));
    await settled(["1", "1"], "1Gi");
    const rollout = { spec: { template: templateOf("example.com/db:2") } };
    await kube.request("PATCH", `${path}?fieldManager=owner`, rollout, "application/merge-patch+json");
    const before = await settled(["1", "2"], "1Gi");
    await stack.up(declare(from));
    return {
      stack,
      program: declare(to),
      path,
      namespace,
      struckReads: "first and after writes",
      carriesLabels: true,
      verify: async () => expect(await settled(["1", "2"], to ?? "1Gi")).toEqual(before),
      async cleanUp() {
        await Promise.all([stop(), kube.delete("StorageClass", storageClassName)]);
      },
    };
  };
}

/** Its delete asks nothing of a StatefulSet that stands, but still has to look. */
export const STATEFUL_SET_VOLUMES_SCENARIOS: Scenarios = {
  create: changing(undefined, "2Gi"),
  update: changing("1Gi", "2Gi"),
  delete: changing("1Gi", undefined),
};
