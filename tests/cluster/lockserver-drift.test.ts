import { eventually, kube } from "../support/cluster";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { type Scene, scenario, uidsOf } from "../support/lockserver";
import { holderOf, without } from "../support/roles";

const single = { replicas: 1 };

/** A refresh finds it, and an update mends it. */
async function mend({ stack }: Scene, incomplete?: RegExp) {
  const { drift } = await stack.refresh();
  if (incomplete) expect(stack.outputs("topo").incomplete).toMatch(incomplete);
  expect((await stack.up()).changes).toEqual({ topo: "update" });
  await expectEmptyPlan(stack);
  return drift.topo;
}

scenario(
  "deleted or edited Services, budget and StatefulSet are mended around the running pod",
  single,
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const { namespace } = lockserver;
    await stack.up(program());
    const [before, inventory] = [await lockserver.identity(), await lockserver.inventory()];

    await kube.delete("Service", "topo-client", namespace);
    await kube.delete("PodDisruptionBudget", "topo", namespace);
    await mend(scene, /Service topo-client is missing; the PodDisruptionBudget topo is missing/);

    await kube.patch("Service", "topo-client", { spec: { selector: { app: "other" } } }, namespace);
    await kube.patch("Service", "topo-peer", { spec: { publishNotReadyAddresses: false } }, namespace);
    await mend(scene, /topo-peer was edited.*topo-client was edited/);

    await kube.delete("StatefulSet", "topo", namespace, { propagationPolicy: "Orphan" });
    await eventually(async () => expect(await lockserver.statefulSet()).toBeUndefined());
    await mend(scene, /StatefulSet is missing/);

    expect([await lockserver.identity(), await lockserver.inventory()]).toEqual([before, inventory]);
    expect(await lockserver.etcd.get("key")).toBe("");
  },
);

scenario("an edited or scaled StatefulSet is put back", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const { spec } = await lockserver.statefulSet();
  const edit = (patch: object) => kube.patch("StatefulSet", "topo", { spec: patch }, lockserver.namespace);
  const editContainer = (change: object) =>
    edit({ template: { spec: { containers: [{ ...spec.template.spec.containers[0], ...change }] } } });

  await editContainer({ image: "etcd:v3.6.1" });
  expect(await mend(scene)).toContain("image");
  await editContainer({ readinessProbe: undefined });
  await mend(scene, /StatefulSet was edited/);
  await edit({ replicas: 0 });
  await mend(scene, /scaled to 0/);

  expect((await lockserver.statefulSet()).spec).toEqual(spec);
  expect(await lockserver.etcd.get("key")).toBe("value");
});

scenario("a claim that is smaller than asked is drift, and grows", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  // No claim can shrink, so it is the state that gets ahead of the cluster.
  for (const part of [stack.state("topo")?.inputs, stack.outputs("topo")]) {
    part.dataVolumeClaimTemplate.resources.requests.storage = "20Gi";
  }
  expect((await stack.preview(program({ size: "20Gi" }))).changes).toEqual({});
  expect(await mend(scene)).toContain("dataVolumeClaimTemplate");
  await lockserver.expectSize("20Gi");
  expect(await lockserver.etcd.get("key")).toBe("value");
});

scenario("no lockserver is made without the rights to seal it", single, async ({ lockserver, stack, program }) => {
  const roles = [without("etcd", "create configmaps", "patch configmaps"), "volumes", "patch-volumes"];
  const env = await holderOf(roles, lockserver.namespace);
  expect(await failure(stack, "up", program(), { env })).toMatch('"create" and "patch" on "configmaps"');
  expect(await lockserver.inventory()).toEqual([]);
});

scenario("an etcd that lost every volume is not reported as repaired", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.loseVolume(0);
  await eventually(async () => {
    const [pod] = await lockserver.pods();
    expect(pod.status.containerStatuses[0].lastState.terminated.message).toMatch("couldn't find local name");
  });
  for (const refresh of [true, false, true]) {
    expect(await failure(stack, "up", undefined, { refresh })).toMatch(/lost all of its volumes.*--replace/);
  }
  const claims = uidsOf(await lockserver.claims());
  await stack.up(undefined, { replace: ["topo"] });
  expect(uidsOf(await lockserver.claims())).toEqual(claims);
  await expectEmptyPlan(stack);
});

scenario(
  "a lockserver of which nothing is left is created again only once the loss is confirmed",
  single,
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    await kube.delete("StatefulSet", "topo", lockserver.namespace);
    await kube.delete("PersistentVolumeClaim", "data-topo-0", lockserver.namespace);
    await eventually(async () => expect([await lockserver.pods(), await lockserver.claims()]).toEqual([[], []]));
    expect(await failure(stack, "up", undefined, { refresh: true })).toMatch(/lost all of its volumes.*--replace/);
    expect(await lockserver.claims()).toEqual([]);
    await stack.up(undefined, { replace: ["topo"] });
    await lockserver.expectReady();
  },
);

scenario("a loss is noticed after a create that did not wait", { ...single, waitForReady: false }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  await lockserver.loseVolume(0);
  expect(await failure(stack, "up", undefined, { refresh: true })).toMatch("lost all of its volumes");
});
