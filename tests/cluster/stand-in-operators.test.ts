// Holds each stand-in to its real operator: both get the same resource and the same edits, and must make the same
// objects. Skipped unless a variable names the real one.
import type { Kind } from "../../dev/kube";
import { eventually, kube } from "../support/cluster";
import { EtcdIo, type OperatorSite, REAL, startOperators, Vitess } from "../support/operators";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const HASH = "planetscale.com/desired-state-hash";

/** Runs `observe` beside the real operator and beside the stand-in, and expects the same answer. */
function compare(kind: keyof typeof REAL, name: string, observe: (site: OperatorSite) => Promise<unknown>) {
  (REAL[kind] ? test.concurrent : test.skip)(`${kind}: ${name}`, async () => {
    const [real, standIn] = await Promise.all(
      [false, true].map(async (standIn) => {
        const site = await startOperators({ kinds: [kind], standIn });
        const text = JSON.stringify(await observe(site).finally(site.stop));
        return JSON.parse(text.replaceAll(site.namespace, "NAMESPACE").replaceAll(site.storageClassName, "CLASS"));
      }),
    );
    expect(standIn).toEqual(real);
  });
}

/** What the operator has written, without what the control plane and the node add to each object anew. */
async function objectsIn(namespace: string, kinds: Kind[]) {
  const objects: Record<string, unknown> = {};
  for (const kind of kinds) {
    for (const { metadata, spec = {}, data } of (await kube.list(kind, namespace)) as any[]) {
      const { volumeName, nodeName, clusterIPs, clusterIP, priority, priorityClassName, ...rest } = spec;
      const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !key.includes("kubernetes.io/"));
      objects[`${kind} ${metadata.name}`] = {
        labels: metadata.labels,
        annotations: Object.fromEntries(annotations.map(([key, value]) => [key, key === HASH || value])),
        owners: metadata.ownerReferences?.map(({ uid, ...owner }) => owner),
        spec: { ...rest, isHeadless: clusterIP === "None" },
        data,
      };
    }
  }
  return objects;
}

const VITESS_KINDS: Kind[] = ["Service", "PersistentVolumeClaim", "Pod", "PodDisruptionBudget"];

/** The image cannot be pulled, so no etcd runs. */
const BARE = { image: "missing/etcd:v3.5.17" };
const FULL = {
  ...BARE,
  imagePullPolicy: "Always",
  imagePullSecrets: [{ name: "registry" }],
  resources: { requests: { cpu: "500m", memory: "512Mi" }, limits: { cpu: "1", memory: "1Gi" } },
  extraFlags: { "--snapshot-count": "5000", "initial-cluster-state": "existing" },
  extraEnv: [
    { name: "ETCD_QUOTA_BACKEND_BYTES", value: "8000000000" },
    { name: "OTHER", value: "1" },
  ],
  extraLabels: { team: "storage" },
  annotations: { note: "one" },
  extraVolumes: [{ name: "scratch", emptyDir: {} }],
  extraVolumeMounts: [{ name: "data", mountPath: "/mnt/data" }],
  initContainers: [{ name: "prepare", image: "tools" }],
  sidecarContainers: [{ name: "exporter", image: "exporter", env: [{ name: "A", value: "1" }] }],
  tolerations: [{ key: "dedicated", operator: "Exists" }],
  zone: "east",
  clientService: { annotations: { role: "client" } },
  peerService: { annotations: { role: "peer" } },
};

function acknowledged(topo: Vitess) {
  return eventually(async () => {
    const { metadata, status } = await topo.object();
    expect(status?.observedGeneration).toBe(metadata.generation);
  });
}

async function created(site: OperatorSite, name: string, spec: object, metadata = {}) {
  const topo = new Vitess(site, name);
  await topo.create({ ...spec, dataVolumeClaimTemplate: { storageClassName: site.storageClassName } }, metadata);
  await acknowledged(topo);
  return topo;
}

compare("EtcdLockserver", "the same objects", async (site) => {
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "rack" }] } };
  const advertisePeerURLs = ["a", "b", "c"].map((host) => `http://${host}.example.com:2380`);
  await created(site, "bare", { ...BARE, resources: { requests: {}, limits: {} } });
  await created(site, "full", FULL, { labels: { "planetscale.com/cluster": "shop" } });
  await created(site, "lone", { ...BARE, affinity, advertisePeerURLs, localMemberIndex: 2, createPDB: false });
  return objectsIn(site.namespace, VITESS_KINDS);
});

compare("EtcdLockserver", "the same edits are noticed, and the same ones overlooked", async (site) => {
  const edits = [
    ...Object.keys(FULL).map((key) => ({ [key]: null })),
    { resources: { limits: { cpu: null } } },
    { extraLabels: { team: "other" } },
    { sidecarContainers: [{ name: "exporter", image: "exporter" }] },
    { extraVolumes: [{ name: "scratch", emptyDir: { medium: "Memory" } }] },
    { imagePullPolicy: "Never" },
  ];
  const topo = await created(site, "topo", { ...FULL, localMemberIndex: 1 });
  const isScheduledAfter = async (edit: object) => {
    await topo.edit(edit);
    await acknowledged(topo);
    return SCHEDULED in (await topo.pods())[0].metadata.annotations;
  };
  // The operator's own write can collide with the node's, so wait until the node has had its say.
  await eventually(async () => {
    expect((await topo.pods())[0].status.containerStatuses?.[1].state.waiting.reason).toBe("ImagePullBackOff");
  });
  const noticed = {};
  for (const edit of edits) {
    noticed[JSON.stringify(edit)] = await isScheduledAfter(edit);
    await isScheduledAfter(FULL);
    await eventually(async () => expect((await topo.pods())[0].metadata.annotations[SCHEDULED]).toBeUndefined());
  }
  return noticed;
});

compare("EtcdLockserver", "the same repairs after outside edits", async (site) => {
  const { namespace } = site;
  const topo = await created(site, "topo", { ...BARE, localMemberIndex: 1 });
  const strays = { metadata: { labels: { stray: "1", "planetscale.com/component": "other" } } };
  await kube.patch("Pod", "topo-1", strays, namespace);
  await kube.patch("PersistentVolumeClaim", "topo-1", strays, namespace);
  await kube.patch("Service", "topo-client", { spec: { selector: { a: "b" }, ports: [{ port: 1 }] } }, namespace);
  await kube.patch("PodDisruptionBudget", "etcd-lockserver-topo", { spec: { minAvailable: 1 } }, namespace);
  await topo.edit({ peerService: { annotations: { edited: "1" } } });
  await acknowledged(topo);
  await eventually(async () => expect((await topo.service("client")).spec.ports[0].port).toBe(2379));
  await eventually(async () => {
    const labels = [...(await topo.pods()), ...(await topo.claims())].map(({ metadata }) => metadata.labels);
    expect(labels.map((one) => one["planetscale.com/component"])).toEqual(["etcd", "etcd"]);
  });
  return objectsIn(namespace, VITESS_KINDS);
});

const ETCD_IO_KINDS: Kind[] = ["Service", "ConfigMap", "StatefulSet"];

function grownTo(store: EtcdIo, size: number) {
  return eventually(async () => expect((await store.statefulSet()).status.readyReplicas).toBe(size), 120_000);
}

compare("EtcdCluster", "the same objects, and an edit waits for the next change of size", async (site) => {
  const store = new EtcdIo(site, "store");
  await store.create(
    store.spec({
      imageRegistry: "mirror.example.com/etcd",
      etcdOptions: ["--snapshot-count=5000", "--listen-client-urls=http://0.0.0.0:2379"],
      podTemplate: {
        metadata: { labels: { team: "storage", app: "other" }, annotations: { note: "one" } },
        spec: { nodeSelector: { "kubernetes.io/os": "linux" } },
      },
    }),
  );
  await grownTo(store, 1);
  const first = await objectsIn(site.namespace, ETCD_IO_KINDS);
  await store.edit({ podTemplate: { metadata: { annotations: { note: "two" } } }, size: 2 });
  await eventually(async () => expect((await store.statefulSet()).spec.replicas).toBe(2));
  return [first, await objectsIn(site.namespace, ETCD_IO_KINDS)];
});

compare("EtcdCluster", "the same objects without a volume, and with a shared one", async (site) => {
  const [none, shared] = [new EtcdIo(site, "none"), new EtcdIo(site, "shared")];
  await none.create(none.spec({ storageSpec: undefined }));
  await grownTo(none, 1);
  await shared.create(shared.spec({ storage: { accessModes: "ReadWriteMany", pvcName: "absent" } }));
  await eventually(async () => expect((await shared.statefulSet()).spec.replicas).toBe(1));
  return objectsIn(site.namespace, ETCD_IO_KINDS);
});

compare("EtcdCluster", "no StatefulSet is made for a tls without settings", async (site) => {
  const store = new EtcdIo(site, "store");
  await store.create(store.spec({ tls: { provider: "auto" } }));
  await eventually(() => expect(site.log()).toMatch(/Reconciler error.*patching certificate|^patching certificate/m));
  return objectsIn(site.namespace, ETCD_IO_KINDS);
});
