// What a StatefulSetVolumes does when the StatefulSet's owner, or anybody else, acts at the worst moment.
import type { Request } from "../../provider/kube/transport";
import { eventually, kube } from "../support/cluster";
import type { Driver } from "../support/driver";
import { type ForeignSet, scenario } from "../support/foreign-set";
import { isWrite, kill, writeOf } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { relayed } from "../support/platform";
import { startWebhook } from "../support/webhook";

const refresh = { refresh: true };
const ONE = { replicas: 1 };
const policy = (whenDeleted: string) => ({
  persistentVolumeClaimRetentionPolicy: { whenDeleted, whenScaled: "Delete" },
});
const DELETING = { ...ONE, ...policy("Delete") };
const [CREATE, UPDATE] = [{ volumes: "create" }, { volumes: "update" }];

const pathOf = ({ namespace }: ForeignSet) => `/apis/apps/v1/namespaces/${namespace}/statefulsets/db`;
const ownersOf = async (set: ForeignSet) =>
  (await set.claims()).flatMap(({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? []);
const isLastFinalizer = ({ body }: Request) => (body as any)?.metadata?.finalizers?.length === 0;

/** A driver that lets somebody act just before each chosen write. `times` counts those. */
function meddled(stack: Driver, isChosen: (write: Request) => boolean, act: () => Promise<unknown>) {
  const seen = { times: 0 };
  const driver = relayed(stack, {
    async relay(request, send) {
      if (isWrite(request) && isChosen(request)) {
        seen.times++;
        await act();
      }
      return send();
    },
  });
  return { driver, seen };
}

scenario("a StatefulSet that never appears is drift, and fails the next update", ONE, async (set, stack) => {
  const program = set.program({ data: "1Gi" });
  await stack.up(program);
  expect((await stack.preview(program)).changes).toEqual({});
  expect(await failure(stack, "up", set.program({ data: "2Gi" }))).toMatch("there is no such StatefulSet.");
  expect((await stack.preview(program, refresh)).changes).toEqual(UPDATE);
  expect(await failure(stack, "up", program, refresh)).toMatch(/no such StatefulSet\..*pulumi up --replace/);

  await stack.up(program, { replace: ["volumes"] });
  await set.apply(set.manifest({ data: "1Gi" }));
  await expectEmptyPlan(stack);
  await kube.delete("StatefulSet", "db", set.namespace);
  expect((await stack.preview(program, refresh)).changes).toEqual(UPDATE);
  await stack.destroy();
});

scenario("a StatefulSet that is deleted while its claims grow fails the update", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const { driver } = meddled(
    stack,
    ({ path }) => path.includes("persistentvolumeclaims"),
    () => kube.delete("StatefulSet", "db", set.namespace),
  );
  expect(await failure(driver, "up", set.program({ data: "2Gi" }))).toMatch("somebody deleted the StatefulSet");
});

scenario("a clean-up that cannot put the StatefulSet back says so, with the way back", DELETING, async (set, stack) => {
  const webhook = await startWebhook(["statefulsets"]);
  try {
    const manifest: any = set.manifest({ data: "1Gi" });
    await set.apply({ ...manifest, metadata: { ...manifest.metadata, labels: webhook.labels } });
    const before = await set.identity();
    const program = set.program({ data: "2Gi" });
    webhook.admit = ({ operation, dryRun }) => (operation === "CREATE" && !dryRun ? "change freeze" : undefined);
    // The second run starts without the StatefulSet.
    for (let run = 0; run < 2; run++) {
      expect(await failure(stack, "up", program)).toMatch(
        /db" is missing.*Putting it back failed: .*change freeze.*run the same command again.*db-kube-storage-copy-/s,
      );
      expect(await kube.find("StatefulSet", "db", set.namespace)).toBeUndefined();
    }
    webhook.admit = () => undefined;
    await step(stack, program, UPDATE, () => set.settled());
    expect([await set.identity(), await set.templates()]).toEqual([before, ["2Gi"]]);
  } finally {
    await webhook.stop();
  }
});

scenario(
  "a finalizer that comes at the moment of the delete keeps the StatefulSet standing",
  DELETING,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const { uid } = (await set.get()).metadata;
    const setFinalizers = (finalizers: string[]) =>
      kube.patch("StatefulSet", "db", { metadata: { finalizers } }, set.namespace);
    const { driver, seen } = meddled(stack, writeOf("DELETE", pathOf(set)), async () =>
      setFinalizers([...(await set.get()).metadata.finalizers, "example.com/hold"]),
    );
    const program = set.program({ data: "2Gi" });
    expect(await failure(driver, "up", program)).toMatch("has the finalizer example.com/hold");
    const { metadata } = await set.get();
    expect([seen.times, metadata.uid, metadata.deletionTimestamp]).toEqual([1, uid, undefined]);
    expect([metadata.finalizers, await ownersOf(set)]).toEqual([["example.com/hold"], [uid]]);

    await setFinalizers([]);
    stack.entries = driver.entries;
    await step(stack, program, UPDATE, async () => expect(await set.templates()).toEqual(["2Gi"]));
  },
);

scenario(
  "an owner that applies the old template again at once is named after one delete",
  DELETING,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const before = await set.identity();
    let size = "1Gi";
    const { driver, seen } = meddled(stack, writeOf("POST", pathOf(set)), () =>
      set.apply(set.manifest({ data: size })),
    );
    const program = set.program({ data: "2Gi" });
    expect(await failure(driver, "up", program)).toMatch(/the field manager "owner" created .*Merge the new settings/);
    expect([seen.times, await set.identity(), await set.templates()]).toEqual([1, before, ["1Gi"]]);

    size = "2Gi";
    await step(driver, program, UPDATE, () => set.settled());
    expect([seen.times, await set.identity(), await set.templates()]).toEqual([2, before, ["2Gi"]]);
  },
);

scenario(
  "a Retain that the owner sets after a kill stays, also without a server-side apply",
  DELETING,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const program = set.program({ data: "2Gi" });
    await kill(stack, program, writeOf("PATCH", pathOf(set)));
    await kube.patch("StatefulSet", "db", { spec: policy("Retain") }, set.namespace);
    await step(stack, program, CREATE, () => set.settled());
    expect([(await set.get()).spec, await ownersOf(set)]).toMatchObject([policy("Retain"), []]);
  },
);

for (const whenDeleted of ["Delete", "Retain"]) {
  scenario(
    `under ${whenDeleted}, a claim survives a reference to the StatefulSet that comes after the orphaning`,
    { ...ONE, ...policy(whenDeleted) },
    async (set, stack) => {
      await set.apply(set.manifest({ data: "1Gi" }));
      const { claims } = await set.identity();
      const owner = { apiVersion: "apps/v1", kind: "StatefulSet", name: "db", uid: (await set.get()).metadata.uid };
      // The ConfigMap shows when the garbage collector has dealt with what the old StatefulSet owned.
      const refer = async () => {
        const [{ metadata }] = await set.claims();
        const ownerReferences = [...(metadata.ownerReferences ?? []), owner];
        await kube.patch("PersistentVolumeClaim", metadata.name, { metadata: { ownerReferences } }, set.namespace);
        await kube.create("ConfigMap", {
          metadata: { name: "doomed", namespace: set.namespace, ownerReferences: [owner] },
        });
      };
      const program = set.program({ data: "2Gi" });
      await kill(stack, program, writeOf("DELETE", pathOf(set)));
      await eventually(async () => expect((await set.get()).metadata.finalizers).toEqual(["pulumi-kube-storage/copy"]));
      await refer();
      await kill(stack, program, isLastFinalizer);
      await eventually(async () => expect(await kube.find("ConfigMap", "doomed", set.namespace)).toBeUndefined());

      await step(stack, program, CREATE, () => set.settled());
      expect((await set.identity()).claims).toEqual(claims);
      const { metadata, spec } = await set.get();
      expect(spec).toMatchObject(policy(whenDeleted));
      await eventually(async () => expect(await ownersOf(set)).toEqual(whenDeleted === "Delete" ? [metadata.uid] : []));
    },
  );
}

scenario(
  "the claim of a replica that was scaled down survives whenScaled: Delete",
  { replicas: 2 },
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    await set.apply(set.manifest({ data: "1Gi" }, ONE));
    await set.apply(set.manifest({ data: "1Gi" }, DELETING));
    const before = await set.identity();
    await step(stack, set.program({ data: "2Gi" }), CREATE, () => set.settled());
    await stack.destroy();
    expect([await set.identity(), await set.capacities()]).toEqual([
      before,
      { "data-db-0": "2Gi", "data-db-1": "2Gi" },
    ]);
  },
);

scenario("a copy from before a scale-up costs no claim under whenScaled: Delete", DELETING, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const program = set.program({ data: "2Gi" });
  await kill(stack, program, ({ path }) => path.includes("controllerrevisions"));
  // The server's timestamps count whole seconds.
  const second = Math.floor(Date.now() / 1000);
  await eventually(() => expect(Math.floor(Date.now() / 1000)).toBeGreaterThan(second));
  await set.apply(set.manifest({ data: "1Gi" }, { replicas: 2, ...policy("Retain") }));
  const { pods, claims } = await set.identity();
  await kube.delete("StatefulSet", "db", set.namespace, { propagationPolicy: "Orphan" });
  await eventually(async () => expect(await kube.find("StatefulSet", "db", set.namespace)).toBeUndefined());

  await step(stack, program, CREATE, () => set.settled());
  expect(await set.identity()).toMatchObject({ pods, claims, spec: { replicas: 2 } });
});
