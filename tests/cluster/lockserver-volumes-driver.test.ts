// The etcd resources end on what the driver reports about their claims.
import { scenarioFor } from "../faults/etcd-site";
import { ETCD_LOCKSERVER, LOCKSERVERS, NAME, SUBJECTS } from "../faults/etcd-subjects";
import { backupOf } from "../faults/lockserver";
import { eventually, kube, unique } from "../support/cluster";
import { watchClaimSpecs } from "../support/disks";
import { createAttributesClass } from "../support/foreign-set";
import { isWrite, timeOut } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { relayed } from "../support/platform";

const refresh = { refresh: true };
const UPDATE = { etcd: "update" };
const OF_BYSTANDER = "1Gi undefined";
const UP_TO_50 = { parameters: { sizeLimit: "50Gi" } };

scenarioFor(
  SUBJECTS,
  "an infeasible size fails with the driver's words, and a feasible one then succeeds",
  async ({ site, stack }) => {
    const before = await site.start(stack);
    expect(await failure(stack, "up", site.program({ size: "100Gi" }))).toMatch(
      /cannot change its volumes.*a volume has at most 50Gi.*Declare a size that the driver can give/s,
    );
    await step(stack, site.program({ size: "20Gi" }), UPDATE, () =>
      site.expectRunning({ size: "20Gi", value: "precious" }),
    );
    await site.expectUntouched(before);
  },
  UP_TO_50,
);

scenarioFor(LOCKSERVERS, "an attributes class counts only once the driver has applied it", async ({ site, stack }) => {
  const program = (volumeAttributesClassName: string) => site.program({ volume: { volumeAttributesClassName } });
  const [gold, impossible, slow] = await Promise.all(
    ["apply", "infeasible", "stall"].map((modification) => createAttributesClass(modification)),
  );
  expect(await failure(stack, "up", program("no-such-class"))).toMatch('"no-such-class", which does not exist');
  expect([await site.main(), await site.claims()]).toEqual([undefined, []]);

  const before = await site.start(stack, { volume: { volumeAttributesClassName: gold } });
  expect(await failure(stack, "up", program(impossible))).toMatch("Infeasible: the volume type does not support");
  const isInProgress = async () => {
    for (const { status } of await site.claims()) expect(status.modifyVolumeStatus.status).toBe("InProgress");
  };
  expect(await timeOut(stack, program(slow), isInProgress)).toMatch(`attributes class "${slow}" (InProgress)`);
  expect((await stack.preview(program(slow), refresh)).changes).toEqual(UPDATE);

  await step(stack, program(gold), UPDATE, async () => {
    for (const { status } of await site.claims())
      expect([status.currentVolumeAttributesClassName, status.modifyVolumeStatus]).toEqual([gold, undefined]);
  });
  await site.expectUntouched(before);
});

scenarioFor(
  [ETCD_LOCKSERVER],
  "a claim that no resizer takes up is named as such",
  async ({ site, stack }) => {
    await stack.up(site.program());
    expect(await timeOut(stack, site.program({ size: "20Gi" }), () => site.expectRequests("20Gi"))).toMatch(
      "has 10Gi of 20Gi (no resizer has taken the claim up",
    );
  },
  { parameters: { expansion: "none" } },
);

scenarioFor(
  [ETCD_LOCKSERVER],
  "the backup claim's growth fails if it is infeasible, and is done once its disk has grown",
  async ({ site, stack }) => {
    const { storageClassName, namespace } = site;
    const program = (storage: string) =>
      site.program({
        backup: { ...backupOf(site), volumeClaimTemplate: { storageClassName, resources: { requests: { storage } } } },
      });
    const claim = (): Promise<any> => kube.get("PersistentVolumeClaim", `${NAME}-backup`, namespace);
    await stack.up(program("1Gi"));
    await eventually(async () => expect((await claim()).status.phase).toBe("Bound"));

    expect(await failure(stack, "up", program("100Gi"))).toMatch(/claim topo-backup has 1Gi of 100Gi.*at most 50Gi/);
    expect((await stack.preview(program("100Gi"), refresh)).changes).toEqual(UPDATE);
    await step(stack, program("20Gi"), UPDATE, async () =>
      expect((await kube.get("PersistentVolume", (await claim()).spec.volumeName)).spec.capacity.storage).toBe("20Gi"),
    );
  },
  { parameters: { sizeLimit: "50Gi", expansion: "on-mount" }, volumeBindingMode: "Immediate" },
);

scenarioFor(
  SUBJECTS,
  "over static volumes that are large enough, no claim has to grow",
  async ({ site, stack, subject }) => {
    const { storageClassName, namespace } = site;
    const names = Array.from({ length: subject.members }, () => unique("static"));
    for (const [member, name] of names.entries()) {
      const claimRef = { namespace, name: subject.claimName(member) };
      const spec = { capacity: { storage: "100Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: `/${name}` } };
      await kube.create("PersistentVolume", { metadata: { name }, spec: { ...spec, storageClassName, claimRef } });
    }
    const before = await site.start(stack);
    await step(stack, site.program({ size: "50Gi" }), UPDATE, () => site.expectRequests("10Gi"));
    await site.expectUntouched(before);
    for (const name of names) await kube.delete("PersistentVolume", name);
  },
  { provisioner: "kubernetes.io/no-provisioner", allowVolumeExpansion: false, volumeBindingMode: "Immediate" },
);

scenarioFor(
  [ETCD_LOCKSERVER],
  "a finalizer stops a growth, also at the moment of the delete",
  async ({ site, stack }) => {
    const before = await site.start(stack);
    const setFinalizers = (finalizers: string[]) =>
      kube.patch("StatefulSet", NAME, { metadata: { finalizers } }, site.namespace);
    const meddled = relayed(stack, {
      async relay(request, send) {
        if (isWrite(request) && request.method === "DELETE" && request.path.startsWith(site.path))
          await setFinalizers(["example.com/hold"]);
        return send();
      },
    });
    const larger = site.program({ size: "20Gi" });
    expect(await failure(meddled, "up", larger)).toMatch("has the finalizer example.com/hold");
    expect((await site.main()).metadata.deletionTimestamp).toBeUndefined();
    expect(await failure(stack, "preview", larger)).toMatch("has the finalizer example.com/hold");
    await setFinalizers([]);
    await stack.up(larger);
    await site.expectUntouched(before);
    await expectEmptyPlan(stack);
  },
);

scenarioFor(
  [ETCD_LOCKSERVER],
  "a growth that cannot create the StatefulSet again says that it is missing",
  async ({ site, stack }) => {
    const before = await site.start(stack);
    const text = JSON.stringify({ kind: "Status", code: 422, reason: "Invalid", message: "change freeze" });
    const frozen = relayed(stack, {
      relay: async (request, send) =>
        isWrite(request) && request.method === "POST" && request.path.includes("/statefulsets")
          ? ({ status: 422, text, warnings: [] } as any)
          : send(),
    });
    const larger = site.program({ size: "20Gi" });
    expect(await failure(frozen, "up", larger)).toMatch(/change freeze.*topo" is missing.*run the same command again/s);
    await step(stack, larger, UPDATE, () => site.expectUntouched(before));
  },
);

scenarioFor(
  LOCKSERVERS,
  "a new size and a new attributes class reach each claim in one patch",
  async ({ site, stack }) => {
    await site.start(stack);
    const volumeAttributesClassName = await createAttributesClass();
    const specs = await watchClaimSpecs(site.namespace);
    await stack.up(site.program({ size: "20Gi", volume: { volumeAttributesClassName } }));
    expect(specs()).toEqual([OF_BYSTANDER, "10Gi undefined", `20Gi ${volumeAttributesClassName}`]);
  },
);
