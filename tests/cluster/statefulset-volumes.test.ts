import { eventually, kube } from "../support/cluster";
import type { Program } from "../support/description";
import { createFolderClass } from "../support/etcd";
import { createAttributesClass, scenario } from "../support/foreign-set";
import { reportOf } from "../support/gate";
import { kill, killAfter, timeOut, writeOf } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { relayed } from "../support/platform";
import { holderOf } from "../support/roles";
import { startWebhook } from "../support/webhook";

const refresh = { refresh: true };
const DELETING = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Retain" } };

scenario(
  "all claims and templates grow in mid-rollout, and the owner's next apply changes nothing",
  { ...DELETING, ordinals: { start: 5 } },
  async (set, stack) => {
    const { namespace } = set;
    await set.apply(set.manifest({ data: "1Gi", wal: "1Gi" }, { replicas: 3 }));
    const canary = { updateStrategy: { rollingUpdate: { partition: 1 } } };
    await set.apply(set.manifest({ data: "1Gi", wal: "1Gi" }, canary, "example.com/db:2"));
    const images = async () => (await set.pods()).map(({ spec }) => spec.containers[0].image.at(-1));
    await eventually(async () => expect(await images()).toEqual(["1", "2"]));
    await set.settled();
    await kube.patch(
      "PersistentVolumeClaim",
      "data-db-6",
      { spec: { resources: { requests: { storage: "9Gi" } } } },
      namespace,
    );
    await eventually(async () => expect((await set.capacities())["data-db-6"]).toBe("9Gi"));
    const before = await set.identity();

    Object.assign(stack.env, await holderOf(["statefulset-volumes", "volumes"], namespace));
    const { preview } = await step(stack, set.program({ data: "5Gi", wal: "2048Mi" }), { volumes: "create" }, () =>
      set.settled(),
    );
    expect(await set.identity()).toEqual(before);
    expect(await set.templates()).toEqual(["5Gi", "2Gi"]);
    await eventually(async () =>
      expect(Object.values(await set.capacities())).toEqual(["5Gi", "9Gi", "5Gi", "2Gi", "2Gi", "2Gi"]),
    );
    expect(await reportOf(preview)).toMatchObject({
      losesData: false,
      text: expect.stringContaining(`${namespace}/db`),
    });

    const { metadata } = await set.get();
    await set.apply(set.manifest({ data: "5Gi", wal: "2Gi" }, canary, "example.com/db:2"));
    await stack.destroy();
    expect((await set.get()).metadata).toMatchObject({ uid: metadata.uid, generation: metadata.generation });
    expect(await set.identity()).toEqual(before);
    await kube.delete("Pod", "db-5", namespace);
    await eventually(async () =>
      expect((await set.identity()).pods).toEqual([expect.not.stringMatching(before.pods[0]), before.pods[1]]),
    );
    expect(await images()).toEqual(["1", "2"]);
  },
);

scenario("a StatefulSet that is yet to come is no obstacle", {}, async (set, stack) => {
  expect((await stack.up(set.program({ data: "1Gi" }))).warnings()).toMatch("there is no such StatefulSet yet");
  await set.apply(set.manifest({ data: "1Gi" }));
  await expectEmptyPlan(stack);
});

scenario("what cannot work is refused at preview, and nothing is changed", {}, async (set, stack) => {
  await set.apply(set.manifest({ data: "2Gi" }));
  const { uid } = (await set.get()).metadata;
  const refusalOf = (storage: object) => failure(stack, "preview", set.program(storage));
  expect(await refusalOf({ data: "1Gi" })).toBe(
    "storage.data: volumes cannot shrink. Declare 2Gi or more, or set allowVolumeMigration: true, which moves the data to new volumes and stops each pod briefly.",
  );
  expect(await refusalOf({ date: "3Gi" })).toMatch('no such claim template. Did you mean "data"?');
  expect(await refusalOf({})).toMatch("storage: is required");
  await kube.patch("StatefulSet", "db", { metadata: { finalizers: ["example.com/hold"] } }, set.namespace);
  expect(await refusalOf({ data: "3Gi" })).toMatch("has the finalizer example.com/hold");
  await kube.patch("StatefulSet", "db", { metadata: { finalizers: null } }, set.namespace);
  await kube.patch("StorageClass", set.className, { allowVolumeExpansion: false });
  expect(await failure(stack, "up", set.program({ data: "3Gi" }))).toMatch("does not allow expansion");
  expect([(await set.get()).metadata.uid, await set.capacities()]).toEqual([
    uid,
    { "data-db-0": "2Gi", "data-db-1": "2Gi" },
  ]);
});

scenario(
  "under a controller only the claims change, and a new replica's small claim is drift",
  {},
  async (set, stack) => {
    const { namespace } = set;
    const owner = await kube.create("ConfigMap", { metadata: { name: "operator", namespace } });
    const manifest: any = set.manifest({ data: "1Gi" }, { replicas: 1 });
    manifest.metadata.ownerReferences = [
      { apiVersion: "v1", kind: "ConfigMap", name: "operator", uid: owner.metadata.uid, controller: true },
    ];
    await set.apply(manifest);
    const { uid } = (await set.get()).metadata;
    const gold = await createAttributesClass();
    const program = set.program({ data: "3Gi" }, { volumeAttributesClassName: { data: gold } });
    expect((await step(stack, program, { volumes: "create" }, () => {})).preview.warnings()).toMatch(
      "ConfigMap operator controls",
    );
    await set.apply({ ...manifest, spec: { ...manifest.spec, replicas: 2 } });
    await step(stack, program, { volumes: "update" }, () => {}, refresh);
    expect(await set.capacities()).toEqual({ "data-db-0": "3Gi", "data-db-1": "3Gi" });
    expect((await set.claims()).map(({ spec }) => spec.volumeAttributesClassName)).toEqual([gold, gold]);
    expect([(await set.get()).metadata.uid, await set.templates()]).toEqual([uid, ["1Gi"]]);
  },
);

scenario(
  "a file system that grows only when mounted anew fails the update, restarts no pod, and the advice works",
  { replicas: 1 },
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const before = await set.identity();
    const program: any = set.program({ data: "2Gi" });
    const later = relayed(stack, { aheadMs: () => 200_000 });
    expect(await failure(later, "up", program)).toMatch(
      /data-db-0 has 1Gi of 2Gi.*Delete the pods one at a time, and run again/s,
    );
    expect([await set.identity(), await set.templates()]).toEqual([before, ["1Gi"]]);
    await kube.delete("Pod", "db-0", set.namespace);
    await stack.up(program);
    expect([await set.capacities(), await set.templates()]).toEqual([{ "data-db-0": "2Gi" }, ["2Gi"]]);
    await expectEmptyPlan(stack);
  },
  { parameters: { expansion: "on-remount" } },
);

scenario(
  "a growth that stalls leaves the StatefulSet alone, and can be undone",
  { replicas: 1 },
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const { uid } = (await set.get()).metadata;
    await stack.up(set.program({ data: "1Gi" }));
    await timeOut(stack, set.program({ data: "2Gi" }), async () =>
      expect((await set.claims())[0].status.conditions[0].type).toBe("Resizing"),
    );
    await step(stack, set.program({ data: "1Gi" }), { volumes: "update" }, () => {});
    expect([(await set.get()).metadata.uid, await set.templates()]).toEqual([uid, ["1Gi"]]);
  },
  { parameters: { expansion: "stall" } },
);

for (const sequel of ["rerun", "undo", "destroy"]) {
  scenario(
    `a kill after each write, and then ${sequel}, loses neither the StatefulSet nor a claim that it owns`,
    { ...DELETING, replicas: 1 },
    async (set, stack) => {
      await set.apply(set.manifest({ data: "1Gi" }));
      const before = await set.identity();
      let gibibytes = 1;
      const survives = async (interrupt: (grown: Program) => Promise<boolean>) => {
        const [size] = await set.templates();
        await stack.up(set.program({ data: size }), refresh);
        const grown = set.program({ data: `${++gibibytes}Gi` });
        if (!(await interrupt(grown))) return false;
        if (sequel === "rerun") await stack.up(grown);
        if (sequel === "undo") await stack.up(set.program({ data: size }), refresh);
        if (sequel === "destroy") await stack.destroy();
        await set.settled();
        expect(await set.identity()).toEqual(before);
        if (sequel === "rerun") expect(await set.templates()).toEqual([`${gibibytes}Gi`]);
        return true;
      };
      let nth = 1;
      while (await survives((grown) => killAfter(stack, grown, nth))) nth++;
      // The number of writes varies with the controller's pace, so counting them can skip the one that leaves a gap.
      await survives(async (grown) => {
        await kill(stack, grown, ({ body }) => (body as any)?.metadata?.finalizers?.length === 0);
        expect(await kube.find("StatefulSet", "db", set.namespace)).toBeUndefined();
        return true;
      });
    },
  );
}

scenario(
  "a StatefulSet that its owner removes after a kill is not brought back",
  { replicas: 1 },
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    expect(await killAfter(stack, set.program({ data: "2Gi" }), 2)).toBe(true);
    expect((await set.identity()).revisions).toContain("db-kube-storage-copy-1");
    await kube.delete("StatefulSet", "db", set.namespace);
    expect((await stack.up(set.program({ data: "2Gi" }))).changes).toEqual({ volumes: "create" });
    expect(await kube.find("StatefulSet", "db", set.namespace)).toBeUndefined();
    expect((await stack.preview(undefined, refresh)).changes).toEqual({ volumes: "update" });
  },
);

scenario(
  "a webhook that would change the pods stops it, and one that refuses late gets the old one back",
  { replicas: 1 },
  async (set, stack) => {
    const webhook = await startWebhook(["statefulsets"]);
    try {
      const manifest: any = set.manifest({ data: "1Gi" });
      await set.apply({ ...manifest, metadata: { ...manifest.metadata, labels: webhook.labels } });
      const before = await set.identity();
      const program = set.program({ data: "2Gi" });
      const injected = [{ op: "add", path: "/spec/template/metadata/annotations", value: { injected: "yes" } }];
      webhook.admit = ({ operation }) => (operation === "CREATE" ? injected : undefined);
      expect(await failure(stack, "preview", program)).toMatch("would change the pod template");

      const isLarge = (object: any) => object.spec.volumeClaimTemplates[0].spec.resources.requests.storage === "2Gi";
      webhook.admit = ({ operation, dryRun, object }) =>
        operation === "CREATE" && !dryRun && isLarge(object) ? "too large" : undefined;
      expect(await failure(stack, "up", program)).toMatch("too large");
      await set.settled();
      expect(await set.templates()).toEqual(["1Gi"]);

      webhook.admit = () => undefined;
      await step(stack, program, { volumes: "update" }, () => set.settled());
      expect([await set.identity(), await set.templates()]).toEqual([before, ["2Gi"]]);
    } finally {
      await webhook.stop();
    }
  },
);

scenario(
  "what the owner changes after a kill, or while the StatefulSet goes, is kept",
  { ...DELETING, replicas: 1 },
  async (set, stack) => {
    const path = `/apis/apps/v1/namespaces/${set.namespace}/statefulsets/db`;
    await set.apply(set.manifest({ data: "1Gi" }));
    const program = set.program({ data: "2Gi" });
    await kill(stack, program, writeOf("PATCH", path));
    expect((await stack.preview(program)).warnings()).toMatch("an earlier update stopped");
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Delete" };
    await set.apply(set.manifest({ data: "1Gi" }, { persistentVolumeClaimRetentionPolicy }));

    await kill(stack, program, writeOf("DELETE", path));
    await kube.patch("StatefulSet", "db", { spec: { replicas: 2 } }, set.namespace);
    await step(stack, program, { volumes: "create" }, () => set.settled());
    expect((await set.get()).spec).toMatchObject({ replicas: 2, persistentVolumeClaimRetentionPolicy });
    expect(await set.capacities()).toEqual({ "data-db-0": "2Gi", "data-db-1": "2Gi" });
  },
);

scenario(
  "after a change to the template alone, the owner's apply of the same succeeds",
  { replicas: 1 },
  async (set, stack) => {
    const className = await createFolderClass();
    const manifest = (storageClassName: string, labels: object) => {
      const whole = set.manifest({ data: "1Gi" });
      const [{ metadata, spec }] = whole.spec.volumeClaimTemplates;
      const volumeClaimTemplates = [{ metadata: { ...metadata, labels }, spec: { ...spec, storageClassName } }];
      return { ...whole, spec: { ...whole.spec, volumeClaimTemplates } };
    };
    const [{ spec }] = set.manifest({ data: "1Gi" }).spec.volumeClaimTemplates;
    const metadata = { name: "data-db-0", namespace: set.namespace };
    await kube.create("PersistentVolumeClaim", { metadata, spec: { ...spec, storageClassName: className } });
    await set.apply(manifest(set.className, { chart: "1", old: "yes" }));
    const before = await set.identity();

    const settings = { storageClassName: { data: className }, labels: { data: { chart: "2", "old-": "" } } };
    await step(stack, set.program(undefined, settings), { volumes: "create" }, () => set.settled());
    const { generation } = (await set.get()).metadata;
    await set.apply(manifest(className, { chart: "2" }));
    expect([await set.identity(), (await set.get()).metadata.generation]).toEqual([before, generation]);
    expect((await set.claims())[0].metadata.labels).toEqual({ chart: "2" });
  },
);
