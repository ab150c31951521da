import { FaultProxy } from "../../dev/proxy";
import { createNamespace, eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass, isReady, metric, readyPod } from "../support/etcd";
import { timeOut } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { within } from "../support/lockserver";
import { type OperatorSite, startOperators, Vitess } from "../support/operators";
import { startWebhook } from "../support/webhook";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const UPDATE = { topo: "update" };

let site: OperatorSite;
beforeAll(async () => {
  site = await startOperators({ kinds: ["EtcdLockserver"] });
});
afterAll(() => site.stop());

/** Each scenario has a lockserver and a stack of its own, and they run side by side. */
function scenario(name: string, run: (topo: Vitess, stack: Driver) => Promise<void>) {
  test.concurrent(name, async () => {
    const topo = new Vitess(site);
    await run(topo, new Driver()).finally(() => topo.remove());
  });
}

const allReady = (topo: Vitess) => Promise.all(topo.memberNames.map((name) => readyPod(name, topo.namespace)));
const etcdOf = (pod) => pod.spec.containers.find(({ name }) => name === "etcd");

scenario("the quota follows from the size, and is chosen once", async (topo, stack) => {
  const expectQuota = (bytes: number) => async () => {
    for (const pod of await topo.pods()) expect(await metric(pod, "etcd_server_quota_backend_bytes")).toBe(bytes);
  };
  const suitable = 256 * 2 ** 20;
  const { preview } = await step(
    stack,
    { topo: topo.declare({ size: "1Gi" }) },
    { topo: "create" },
    expectQuota(suitable),
  );
  expect(preview.warnings()).not.toMatch("quota");

  const before = await topo.identity();
  await step(stack, { topo: topo.declare({ size: "20Gi" }) }, UPDATE, expectQuota(suitable));
  expect(await topo.identity()).toEqual(before);

  await topo.edit({ extraEnv: null });
  await step(stack, { topo: topo.declare({ size: "20Gi" }) }, UPDATE, expectQuota(suitable), { refresh: true });
  const extraEnv = [{ name: "ETCD_QUOTA_BACKEND_BYTES", value: String(2 ** 32) }];
  await step(stack, { topo: topo.declare({ size: "20Gi", extraEnv }) }, UPDATE, expectQuota(2 ** 32));
});

scenario(
  "every pod setting reaches the pods one member at a time, and so do overlooked removals",
  async (topo, stack) => {
    await stack.up({ topo: topo.declare() });
    await (await topo.etcd()).put("key", "kept");
    const { claims } = await topo.identity();
    const noticed = {
      image: "quay.io/coreos/etcd:v3.5.33",
      imagePullSecrets: [{ name: "registry" }],
      resources: { requests: { cpu: 0.5, memory: "512Mi" }, limits: { memory: "1Gi" } },
      extraFlags: { "--snapshot-count": 5000 },
      extraEnv: [{ name: "ETCD_QUOTA_BACKEND_BYTES", value: "8000000000" }],
      extraLabels: { team: "storage" },
      annotations: { note: "one" },
      extraVolumeMounts: [{ name: "data", mountPath: "/mnt/data" }],
      initContainers: [{ name: "prepare", image: "tools" }],
      tolerations: [{ key: "dedicated", operator: "Exists" }],
      zone: "east",
    };
    const merged = {
      imagePullPolicy: "Always",
      extraVolumes: [{ name: "scratch", emptyDir: {} }],
      sidecarContainers: [{ name: "exporter", image: "exporter" }],
    };
    const watch = await topo.watch();
    await step(stack, { topo: topo.declare({ ...noticed, ...merged }) }, UPDATE, async () => {
      for (const pod of await topo.pods()) {
        expect(pod.metadata).toMatchObject({ labels: noticed.extraLabels, annotations: noticed.annotations });
        expect(pod.metadata.annotations[SCHEDULED]).toBeUndefined();
        expect(pod.spec).toMatchObject({
          containers: [{ name: "exporter" }, { image: noticed.image, imagePullPolicy: "Always" }],
          volumes: [{ name: "data" }, { name: "scratch" }],
          initContainers: noticed.initContainers,
        });
        expect(etcdOf(pod).args).toContain("--snapshot-count=5000");
        expect(etcdOf(pod).resources.requests).toEqual({ cpu: "500m", memory: "512Mi" });
      }
    });
    await step(stack, { topo: topo.declare(noticed) }, UPDATE, async () => {
      for (const { spec } of await topo.pods()) {
        expect(spec).toMatchObject({ containers: [{ imagePullPolicy: "IfNotPresent" }], volumes: [{ name: "data" }] });
      }
    });
    const order = topo.memberNames.toReversed();
    expect(watch.stop()).toEqual({ fewestReady: 2, deleted: [...order, ...order] });
    expect((await topo.identity()).claims).toEqual(claims);
    expect(await (await topo.etcd()).get("key")).toBe("kept");
  },
);

const injection = { op: "add", path: "/spec/containers/0/env/-", value: { name: "INJECTED", value: "1" } };

scenario("members that a webhook changes restart once, although the operator is never content", async (topo, stack) => {
  const webhook = await startWebhook(["pods"]);
  webhook.admit = ({ operation }) => (operation === "CREATE" ? [injection] : undefined);
  const declare = (more = {}) => ({ topo: topo.declare({ extraLabels: webhook.labels, ...more }, within("90s")) });
  try {
    await stack.up(declare());
    await expectEmptyPlan(stack);
    const watch = await topo.watch();
    await step(stack, declare({ extraFlags: { "snapshot-count": 5000 } }), UPDATE, async () => {
      for (const pod of await topo.pods()) {
        expect([etcdOf(pod).env.at(-1), pod.metadata.annotations[SCHEDULED]]).toEqual([
          injection.value,
          expect.any(String),
        ]);
        expect(etcdOf(pod).args).toContain("--snapshot-count=5000");
      }
    });
    expect(watch.stop()).toEqual({ fewestReady: 2, deleted: topo.memberNames.toReversed() });
  } finally {
    await webhook.stop();
  }
});

for (const waitForReady of [true, false]) {
  scenario(`a late mark for a webhook's change is no drift (waitForReady: ${waitForReady})`, async (topo, stack) => {
    const [webhook, proxy] = await Promise.all([startWebhook(["pods"]), FaultProxy.start(sandbox)]);
    const declare = (more = {}) => ({ topo: topo.declare({ extraLabels: webhook.labels, ...more }, within("90s")) });
    const [last] = topo.memberNames;
    const lastPod = () => kube.find("Pod", last, topo.namespace);
    const late = { looks: 0, refusals: 0 };
    const refusal = () => eventually(() => expect(late.refusals).toBeGreaterThan(0));
    const mark = () =>
      eventually(async () => expect((await lastPod())?.metadata?.annotations).toHaveProperty([SCHEDULED]));
    try {
      await stack.up(declare());
      const { pods: before } = await topo.identity();
      // The operator cannot mark the last new pod until the provider has seen it finished and looks again.
      proxy.intercept = async ({ path }) => {
        const pod = path.endsWith("/pods") ? await lastPod() : undefined;
        if (!pod || before.includes(pod.metadata?.uid) || (waitForReady && !isReady(pod))) return "forward";
        await refusal();
        if (++late.looks > 1) await mark();
        return "forward";
      };
      webhook.admit = ({ operation, name, object }) => {
        if (operation === "CREATE") return [injection];
        const isMarking = operation === "UPDATE" && name === last && object.metadata.annotations?.[SCHEDULED];
        if (!isMarking || before.includes(object.metadata.uid) || late.looks > 1) return undefined;
        late.refusals++;
        return "not yet";
      };
      const watch = await topo.watch();
      const program = declare({ waitForReady, extraFlags: { "snapshot-count": 5000 } });
      await stack.up(program, { env: { KUBECONFIG: proxy.kubeconfig } });
      await refusal();
      late.looks = Infinity;
      await Promise.all([mark(), allReady(topo)]);
      await expectEmptyPlan(stack);
      expect(watch.stop().deleted).toEqual(topo.memberNames.toReversed());
    } finally {
      await Promise.all([webhook.stop(), proxy.stop()]);
    }
  });
}

scenario("a bad image stops at one member, and correcting the program mends it", async (topo, stack) => {
  const image = "quay.io/coreos/etcd:v3.5.33";
  await stack.up({ topo: topo.declare({ image }) });
  const before = await topo.identity();
  const skipping = { topo: topo.declare({ image: "quay.io/coreos/etcd:v3.7.1" }) };
  expect(await failure(stack, "preview", skipping)).toMatch(/one minor version at a time/);

  const broken = { topo: topo.declare({ image: "missing/etcd:v3.5.33" }) };
  const backsOff = async () => expect(JSON.stringify((await topo.pods())[2].status)).toMatch("ImagePullBackOff");
  expect(await timeOut(stack, broken, backsOff)).toMatch(/-3 is not Ready \(ImagePullBackOff/);
  await step(stack, { topo: topo.declare({ image }) }, UPDATE, async () => {
    expect((await topo.pods()).filter(isReady)).toHaveLength(3);
    expect((await topo.identity()).pods.slice(0, 2)).toEqual(before.pods.slice(0, 2));
  });
});

scenario("an operator's default image that the members cannot move to is never released", async (topo, stack) => {
  const pinned = { topo: topo.declare({ image: "quay.io/coreos/etcd:v3.6.14" }) };
  await stack.up(pinned);
  const before = await topo.identity();
  expect(await failure(stack, "up", { topo: topo.declare() })).toMatch(/cannot go from 3.6.14 to 3.5.17/);
  expect(await failure(stack, "preview", undefined, { refresh: true })).toMatch(/cannot go from 3.6.14 to 3.5.17/);
  await step(stack, pinned, UPDATE, async () => expect(await topo.identity()).toEqual(before));
});

scenario("what the operator would leave behind is removed, and outside edits are drift", async (topo, stack) => {
  const clientService = { annotations: { kept: "1", dropped: "2" } };
  await stack.up({ topo: topo.declare({ clientService }) });
  const before = await topo.identity();
  const trimmed = { topo: topo.declare({ clientService: { annotations: { kept: "1" } }, createPDB: false }) };
  await step(stack, trimmed, UPDATE, async () => {
    expect((await topo.service("client")).metadata.annotations).toEqual({ kept: "1" });
    expect(await topo.budget()).toBeUndefined();
  });

  // The spec ends up as declared, so only the budget itself shows the drift.
  await topo.edit({ createPDB: true });
  await eventually(async () => expect(await topo.budget()).toBeDefined());
  await topo.edit({ createPDB: false });
  await step(stack, trimmed, UPDATE, async () => expect(await topo.budget()).toBeUndefined(), { refresh: true });

  await topo.edit({ extraFlags: { "log-level": "debug" }, dataVolumeClaimTemplate: topo.template("1Gi") });
  await eventually(async () => expect((await topo.pods())[2].metadata.annotations[SCHEDULED]).toBeDefined());
  expect((await stack.refresh()).drift.topo).toContain("extraFlags");
  const { preview } = await step(stack, { topo: topo.declare({ createClientService: false }) }, UPDATE, async () => {
    const { spec } = await topo.object();
    expect([spec.extraFlags, spec.dataVolumeClaimTemplate.resources.requests]).toEqual([
      undefined,
      { storage: "20Gi" },
    ]);
    expect([await topo.service("client"), await topo.budget()]).toEqual([undefined, expect.anything()]);
    expect(await topo.identity()).toEqual(before);
  });
  expect(preview.warnings()).toMatch(/the operator holds changes for/);
});

scenario("an edit that the operator would ignore is refused, or replaces once data may go", async (topo, stack) => {
  await stack.up({ topo: topo.declare() });
  await (await topo.etcd()).put("key", "doomed");
  const before = await topo.identity();
  const storageClassName = await createFolderClass();
  const volumes = [{ storageClassName }, { accessModes: ["ReadWriteMany"] }, { selector: { matchLabels: { a: "b" } } }];
  for (const edit of [{ size: "10Gi" }, { localMemberIndex: 1 }, ...volumes.map((volume) => ({ volume }))]) {
    expect(await failure(stack, "up", { topo: topo.declare(edit) })).toMatch(/which deletes all of its data/);
  }
  const advertisePeerURLs = topo.memberNames.map((name) => `http://${name}.example.com:2380`);
  for (const edit of [{ advertisePeerURLs }, { clientService: { clusterIP: "None" } }]) {
    expect(await failure(stack, "up", { topo: topo.declare(edit) })).toMatch(/cannot be changed/);
  }
  const shrunk = { topo: topo.declare({ size: "10Gi", volumeRetention: "Delete" }) };
  expect(await failure(stack, "preview", shrunk)).toMatch(/in an update of its own first/);
  expect((await stack.preview({ topo: topo.declare({ size: "20480Mi" }) })).changes).toEqual({});
  expect([(await topo.object()).metadata.generation, await topo.identity()]).toEqual([1, before]);

  await stack.up({ topo: topo.declare({ volumeRetention: "Delete" }) });
  const { preview } = await step(stack, shrunk, { topo: "replace" }, async () => {
    expect(await topo.sizes()).toEqual(["10Gi", "10Gi", "10Gi"]);
    expect(await (await topo.etcd()).get("key")).toBe("");
  });
  expect(preview.warnings()).toMatch(/all of its data is deleted/);

  // A lone member has no quorum until its peers run elsewhere.
  const lone = topo.declare({ size: "10Gi", volumeRetention: "Delete", localMemberIndex: 2, waitForReady: false });
  expect((await stack.up({ topo: lone })).changes).toEqual({ topo: "replace" });
  expect(stack.outputs("topo").claimNames).toEqual([`${topo.name}-2`]);
  await eventually(async () => expect(await topo.sizes()).toEqual(["10Gi"]));
  await stack.destroy();
  expect([await topo.object(), await topo.identity()]).toEqual([undefined, { pods: [], claims: [] }]);
});

scenario(
  "adopting a lockserver that took the 1Gi default grows its claims and restarts nothing",
  async (topo, stack) => {
    const { metadata } = await topo.create({ dataVolumeClaimTemplate: { storageClassName: site.storageClassName } });
    await allReady(topo);
    const before = await topo.identity();
    expect(await topo.sizes()).toEqual(["1Gi", "1Gi", "1Gi"]);
    expect(await failure(stack, "preview", { topo: topo.declare() })).toMatch(/already exists.*adopt: true/);
    const lone = { topo: topo.declare({ adopt: true, localMemberIndex: 1 }) };
    expect(await failure(stack, "up", lone)).toMatch(/localMemberIndex makes the operator delete the claims/);

    await step(stack, { topo: topo.declare({ adopt: true }) }, { topo: "create" }, async () => {
      expect(await topo.sizes()).toEqual(["20Gi", "20Gi", "20Gi"]);
      expect([(await topo.object()).metadata.uid, await topo.identity()]).toEqual([metadata?.uid, before]);
    });
    expect(await failure(new Driver(), "preview", { topo: topo.declare({ adopt: true }) })).toMatch(/"force"/);
    await stack.up(undefined, { replace: ["topo"] });
    expect(await topo.identity()).toEqual(before);
  },
);

test.concurrent("a claim that stays at 1Gi fails the update with the operator's event, whatever the status says", async () => {
  const [limited, proxy] = await Promise.all([
    startOperators({ kinds: ["EtcdLockserver"] }),
    FaultProxy.start(sandbox),
  ]);
  const [topo, stack] = [new Vitess(limited), new Driver()];
  try {
    const ranges = `/api/v1/namespaces/${topo.namespace}/limitranges`;
    const limits = [{ type: "PersistentVolumeClaim", max: { storage: "1Gi" } }];
    await stack.up({ topo: topo.declare({ size: "1Gi" }) });

    // The limit arrives after the growth has been rehearsed, so only the operator meets it.
    proxy.intercept = async ({ isWrite, path }) => {
      if (!isWrite || !path.includes("/etcdlockservers/")) return "forward";
      await kube.request("POST", ranges, { metadata: { name: "small" }, spec: { limits } });
      return "forward";
    };
    stack.env.KUBECONFIG = proxy.kubeconfig;
    const errors = await timeOut(stack, { topo: topo.declare({ size: "20Gi" }) }, async () =>
      expect((await topo.object()).status).toMatchObject({ observedGeneration: 2, available: "True" }),
    );
    proxy.reset();
    expect(errors).toContain(`claim ${topo.name}-1 asks for 1Gi, not 20Gi`);
    expect(errors).toMatch(/event UpdateFailed: failed to update PersistentVolumeClaim .*maximum storage usage/);
    expect(stack.outputs("topo").dataVolumeClaimTemplate.resources.requests.storage).toBe("1Gi");

    await kube.request("DELETE", `${ranges}/small`);
    await stack.up({ topo: topo.declare({ size: "20Gi" }) });
    expect(await topo.sizes()).toEqual(["20Gi", "20Gi", "20Gi"]);
    await expectEmptyPlan(stack);
  } finally {
    await topo.remove();
    await Promise.all([limited.stop(), proxy.stop()]);
  }
});

scenario("deleting the object by hand takes the claims with it, and a refresh says so", async (topo, stack) => {
  await stack.up({ topo: topo.declare() });
  await topo.remove();
  await eventually(async () => expect(await topo.identity()).toEqual({ pods: [], claims: [] }));
  const refreshed = await stack.refresh();
  expect(stack.outputs("topo").incomplete).toMatch(/lost all of its volumes/);
  expect(refreshed.warnings()).toMatch(/lost all of its volumes, and any member that runs now is empty/);
});

test.concurrent.each([
  ["VitessCluster", "example", /VitessCluster "example".*spec\.globalLockserver\.etcd/],
  [
    "VitessCell",
    "example-east",
    /VitessCell "example-east".*cells\[\]\.lockserver\.etcd for the cell "east".*"example"/,
  ],
])("one that a %s owns is refused with the place to edit, even with force", async (kind, name, message) => {
  const topo = new Vitess({ ...site, namespace: await createNamespace() });
  // The garbage collector leaves it alone, since it cannot look up an owner of this version.
  const ownerReferences = [{ apiVersion: "planetscale.com/v0", kind, name, uid: "1", controller: true }];
  const labels = { "planetscale.com/cluster": "example", "planetscale.com/cell": "east" };
  const created = await topo.create({}, { ownerReferences, labels });
  for (const adopt of [undefined, "force"]) {
    expect(await failure(new Driver(), "up", { topo: topo.declare({ adopt }) })).toMatch(message);
  }
  expect(await topo.object()).toEqual(created);
  await topo.remove();
});
