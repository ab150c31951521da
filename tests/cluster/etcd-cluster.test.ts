import { FaultProxy } from "../../dev/proxy";
import { eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass, readyPod } from "../support/etcd";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { EtcdIo, type OperatorOptions, REAL, startOperators } from "../support/operators";

const CREATE = { store: "create" };
const UPDATE = { store: "update" };

/** The operator as on its main branch, which writes a status. The others are v0.2.0, which writes none. */
const MAIN = { writesStatus: true };

/** The scenarios run side by side. The real operator waits for one cluster at a time, so each has its own. */
function scenario(name: string, run: (store: EtcdIo, stack: Driver) => Promise<void>, options: OperatorOptions = {}) {
  test.concurrent(name, async () => {
    const site = await startOperators({ kinds: ["EtcdCluster"], ...options });
    const store = new EtcdIo(site);
    await run(store, new Driver()).finally(() => store.remove().finally(site.stop));
  });
}

const imageOf = async (store: EtcdIo) => (await store.statefulSet()).spec.template.spec.containers[0].image;

scenario("size changes in place in both directions, also after the volumes have grown", async (store, stack) => {
  const declare = (size: number, more = {}) => ({
    store: store.declare({ size, storage: { volumeSizeRequest: "1Gi" }, ...more }),
  });
  await stack.up({ store: store.declare() });
  await (await store.etcd()).put("key", "kept");
  const before = await store.identity();
  await step(stack, declare(1), UPDATE, async () => {
    expect([await store.sizes(), await store.identity()]).toEqual([["1Gi"], before]);
  });
  const { preview } = await step(stack, declare(2), UPDATE, async () => {
    expect(await store.sizes()).toEqual(["1Gi", "1Gi"]);
    expect(await (await store.etcd(1)).get("key")).toBe("kept");
  });
  expect(preview.warnings()).toMatch(/Use an odd size/);
  await step(stack, declare(1), UPDATE, async () => {
    expect((await store.identity()).pods).toEqual(before.pods);
    expect(await (await store.etcd()).members()).toHaveLength(1);
  });

  expect(await failure(stack, "up", declare(2))).toContain(`finds old data in etcd-data-${store.name}-1`);
  expect((await store.object()).spec.size).toBe(1);
  await stack.up(declare(1, { volumeRetention: "Delete" }));
  await stack.up(declare(1, { volumeRetention: "Delete", metadata: { ...store.metadata, labels: { a: "b" } } }));
  await eventually(async () => expect((await store.identity()).claims).toEqual(before.claims));
  expect((await stack.preview(declare(2, { volumeRetention: "Delete" }))).changes).toEqual(UPDATE);
});

scenario(
  "every field reaches the pods at creation, and each edit that the operator would ignore is refused",
  async (store, stack) => {
    const podTemplate = {
      metadata: { labels: { team: "storage" }, annotations: { note: "one" } },
      spec: {
        nodeSelector: { "kubernetes.io/os": "linux" },
        tolerations: [{ key: "dedicated", operator: "Exists" }],
        affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "rack" }] } },
      },
    };
    const all = {
      imageRegistry: "mirror.example.com:5000/etcd",
      etcdOptions: ["--snapshot-count=5000", "--listen-client-urls=http://0.0.0.0:2379"],
      podTemplate,
      storage: { volumeSizeLimit: "1Gi" },
    };
    await step(stack, { store: store.declare(all) }, CREATE, async () => {
      expect((await store.statefulSet()).spec.template).toMatchObject(podTemplate);
      expect(await imageOf(store)).toBe("mirror.example.com:5000/etcd:v3.5.21");
    });

    const edits = [
      { version: "v3.5.33" },
      { imageRegistry: undefined },
      { etcdOptions: [] },
      { tls: { provider: "auto" } },
      ...["labels", "annotations"].map((key) => ({
        podTemplate: { ...podTemplate, metadata: { ...podTemplate.metadata, [key]: { other: "x" } } },
      })),
      ...Object.keys(podTemplate.spec).map((key) => ({
        podTemplate: { ...podTemplate, spec: { ...podTemplate.spec, [key]: undefined } },
      })),
    ];
    for (const edit of edits) {
      const program = { store: store.declare({ ...all, ...edit }) };
      for (const options of [{}, { replace: ["store"] }]) {
        expect(await failure(stack, "up", program, options)).toMatch(
          /cannot be changed. The operator ignores this edit/,
        );
      }
    }
    expect(await store.object()).toMatchObject({ metadata: { generation: 1 }, status: { observedGeneration: 1 } });
  },
  MAIN,
);

scenario(
  "a stored edit that never reached the pods is not taken for the truth",
  async (store, stack) => {
    const { metadata } = await store.create(store.spec());
    await readyPod(`${store.name}-0`, store.namespace);
    await store.edit({ version: "v3.5.33" });
    await eventually(async () => expect((await store.object()).status.observedGeneration).toBe(2));
    expect(await imageOf(store)).toMatch(/v3.5.21$/);

    expect(await failure(stack, "preview", { store: store.declare() })).toMatch(/already exists.*adopt: true/);
    const asStored = { store: store.declare({ adopt: true, version: "v3.5.33" }) };
    expect(await failure(stack, "preview", asStored)).toContain('version ("v3.5.21" to "v3.5.33") cannot be changed');
    const asRunning = { store: store.declare({ adopt: true }) };
    const isUndone = async () =>
      expect(await store.object()).toMatchObject({ metadata: { uid: metadata?.uid }, spec: store.spec() });
    await step(stack, asRunning, CREATE, isUndone);

    // Left in place, these would make the operator's next scaling step fail halfway.
    await store.edit({ version: "v3.6.14", storageSpec: { volumeSizeRequest: "5Gi" } });
    await step(stack, asRunning, UPDATE, isUndone, { refresh: true });
  },
  MAIN,
);

scenario("tls encrypts nothing, so it is refused unless the cluster exists", async (store, stack) => {
  const tls = { provider: "auto", providerCfg: { autoCfg: {} } };
  expect(await failure(stack, "preview", { store: store.declare({ tls }) })).toMatch(/plain HTTP. Remove tls/);
  await store.create(store.spec({ tls }));
  await readyPod(`${store.name}-0`, store.namespace);
  const { preview } = await step(stack, { store: store.declare({ tls, adopt: true }) }, CREATE, async () => {
    await (await store.etcd()).put("key", "plain");
    const secrets = (await kube.list("Secret", store.namespace)).map(({ metadata }) => metadata.name);
    // The stand-in makes no certificates.
    const roles = REAL.EtcdCluster ? ["client", "peer", "server"] : [];
    expect(secrets).toEqual(roles.map((role) => `${store.name}-${role}-tls`));
  });
  expect(preview.warnings()).toMatch("still speak plain HTTP");
  await stack.destroy();
  await eventually(async () => expect(await kube.list("Secret", store.namespace)).toEqual([]));
});

scenario("podTemplate.spec, which the released operator drops, fails and names the field", async (store, stack) => {
  const podTemplate = { spec: { nodeSelector: { "kubernetes.io/os": "linux" } } };
  // Its own CRD refuses the field. A later CRD stores it, and the StatefulSet then lacks it.
  expect(await failure(stack, "up", { store: store.declare({ podTemplate }) })).toMatch(
    /unknown field "spec.podTemplate.spec"|podTemplate.spec.nodeSelector.* to unset/,
  );
});

scenario("no volumes have to be asked for, and adding them is a replace that needs consent", async (store, stack) => {
  const declare = (more = {}) => ({ store: store.declare({ storageSpec: undefined, withoutVolumes: true, ...more }) });
  expect(await failure(stack, "preview", declare({ withoutVolumes: undefined }))).toMatch(
    /loses its data.*withoutVolumes: true/,
  );
  await step(stack, declare(), CREATE, async () => {
    expect([await store.claims(), stack.outputs("store").claimNames]).toEqual([[], []]);
    expect((await store.object()).status).toBeUndefined();
  });
  await step(stack, declare({ withoutVolumes: undefined }), {}, () => {});
  expect(await failure(stack, "up", { store: store.declare() })).toMatch(
    /runs with no volume.*which deletes all of its data/,
  );

  await stack.up(declare({ volumeRetention: "Delete" }));
  await step(stack, { store: store.declare({ volumeRetention: "Delete" }) }, { store: "replace" }, async () => {
    expect((await store.object()).spec.storageSpec.accessModes).toBe("ReadWriteOnce");
    expect((await store.claims()).map(({ spec }) => spec.accessModes)).toEqual([["ReadWriteOnce"]]);
  });
  await stack.destroy();
  expect([await store.statefulSet(), await store.identity()]).toEqual([undefined, { pods: [], claims: [] }]);
});

scenario("a single member finds its data again after destroy, and no edit discards it", async (store, stack) => {
  const storageClassName = await createFolderClass({ allowVolumeExpansion: false });
  const declare = (storage = {}) => ({ store: store.declare({ storage: { storageClassName, ...storage } }) });
  await stack.up(declare());
  await (await store.etcd()).put("key", "kept");
  const other = { storageClassName: store.site.storageClassName };
  const shared = { accessModes: "ReadWriteMany", pvcName: "shared" };
  for (const storage of [{ volumeSizeRequest: "50M" }, { volumeSizeLimit: "1Gi" }, other, shared]) {
    expect(await failure(stack, "up", declare(storage))).toMatch(/which deletes all of its data/);
  }
  expect(await failure(stack, "up", declare({ volumeSizeRequest: "1Gi" }))).toMatch(/allowVolumeExpansion: true/);

  await stack.destroy();
  expect([await store.pods(), await store.sizes()]).toEqual([[], ["100M"]]);
  await step(stack, declare(), CREATE, async () => expect(await (await store.etcd()).get("key")).toBe("kept"));
});

scenario("a shared claim is used as it is, and is never deleted", async (store, stack) => {
  const { namespace } = store;
  const pvcName = `${store.name}-shared`;
  const program = {
    store: store.declare({ storage: { accessModes: "ReadWriteMany", pvcName }, volumeRetention: "Delete" }),
  };
  expect(await failure(stack, "up", program)).toContain(`needs the claim "${pvcName}", which does not exist`);
  const { storageClassName } = store.site;
  await kube.create("PersistentVolumeClaim", {
    metadata: { name: pvcName, namespace },
    spec: { storageClassName, accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Gi" } } },
  });
  await step(stack, program, CREATE, () => expect(stack.outputs("store").claimNames).toEqual([pvcName]));
  await stack.destroy();
  const { metadata, status } = await kube.get("PersistentVolumeClaim", pvcName, namespace);
  expect([metadata?.deletionTimestamp, status?.capacity]).toEqual([undefined, { storage: "1Gi" }]);
});

scenario("a member that crashes is not taken for ready, although it has no probe", async (store, stack) => {
  const program = { store: store.declare({ etcdOptions: ["--no-such-flag"] }, { customTimeouts: { create: "8s" } }) };
  expect(await failure(stack, "up", program)).toMatch(/was not ready in time/);
  expect((await stack.preview()).changes).toEqual(UPDATE);
  await stack.destroy();
  expect(await store.object()).toBeUndefined();
});

scenario("a StatefulSet of the same name is refused and left alone", async (store, stack) => {
  const template = { metadata: { labels: { a: "b" } }, spec: { containers: [{ name: "app", image: "app" }] } };
  const spec = { replicas: 0, serviceName: "app", selector: { matchLabels: { a: "b" } }, template };
  await kube.create("StatefulSet", { metadata: store.metadata, spec });
  expect(await failure(stack, "up", { store: store.declare() })).toMatch(/StatefulSet .* is somebody else's/);
  expect(await store.object()).toBeUndefined();
});

scenario(
  "with waitForReady off it returns at once, and the plan is empty when the member runs",
  async (store, stack) => {
    await stack.up({ store: store.declare({ waitForReady: false }) });
    await readyPod(`${store.name}-0`, store.namespace);
    await expectEmptyPlan(stack);
  },
);

let looksAtMembers = 0;
scenario(
  "a create does not end while a member is a learner, although its pod is Ready",
  async (store, stack) => {
    const proxy = await FaultProxy.start(sandbox);
    proxy.intercept = ({ path }) => {
      if (path.endsWith("/member/list")) looksAtMembers++;
      return "forward";
    };
    const env = { KUBECONFIG: proxy.kubeconfig };
    const { output } = await stack.up({ store: store.declare({ size: 2 }) }, { env }).finally(() => proxy.stop());
    expect(output).toContain(`waiting for the operator to promote ${store.name}-1`);
    await (await store.etcd(1)).ctl("put", "key", "value");
  },
  { standIn: true, mayPromote: () => looksAtMembers >= 5 },
);
