// A StatefulSetVolumes ends on what the driver reports, and a template gets nothing that the driver has refused.
import { PROVISIONER } from "../../dev/node/volumes";
import { systemClock } from "../../provider/util/clock";
import { eventually, kube, unique } from "../support/cluster";
import { watchClaimSpecs } from "../support/disks";
import { createAttributesClass, type ForeignSet, scenario } from "../support/foreign-set";
import { timeOut } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { type Relay, relayed } from "../support/platform";
import { holderOf, without } from "../support/roles";

const refresh = { refresh: true };
const ONE = { replicas: 1 };
const [CREATE, UPDATE] = [{ volumes: "create" }, { volumes: "update" }];

const withAttributes = (set: ForeignSet, data: string) =>
  set.program({ data: "1Gi" }, { volumeAttributesClassName: { data } });
const templateOf = async (set: ForeignSet) => (await set.get()).spec.volumeClaimTemplates[0].spec;
const statusOf = async (set: ForeignSet) => (await set.claims())[0].status;

async function applyWithoutPods(set: ForeignSet) {
  await set.apply(set.manifest({ data: "1Gi" }));
  await set.apply(set.manifest({ data: "1Gi" }, { replicas: 0 }));
}

scenario(
  "an attributes class that is missing or of another driver is refused before any write",
  ONE,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const foreign = await createAttributesClass("apply", { driverName: "other.example.com" });
    for (const [name, problem] of [
      ["no-such-class", '"no-such-class", which does not exist'],
      [foreign, 'is for the driver "other.example.com"'],
    ]) {
      expect((await stack.preview(withAttributes(set, name))).warnings()).toMatch(problem);
      expect(await failure(stack, "up", withAttributes(set, name))).toMatch(problem);
    }
    const specs = [(await set.claims())[0].spec, await templateOf(set)];
    expect(specs.map((spec) => spec.volumeAttributesClassName)).toEqual([undefined, undefined]);
  },
);

scenario(
  "an attributes class that the same update creates reaches the volumes and new replicas",
  ONE,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const name = unique("gold");
    const args = { metadata: { name }, driverName: PROVISIONER, parameters: { iops: "4000" } };
    const program = { gold: { type: "VolumeAttributesClass", args }, ...withAttributes(set, name) };
    const { preview } = await step(stack, program, { gold: "create", ...CREATE }, async () =>
      expect((await statusOf(set)).currentVolumeAttributesClassName).toBe(name),
    );
    expect(preview.warnings()).toBe("");
    await kube.patch("StatefulSet", "db", { spec: { replicas: 2 } }, set.namespace);
    await set.settled();
    expect((await set.claims())[1].status.currentVolumeAttributesClassName).toBe(name);
  },
);

/** As before Kubernetes 1.34, where the classes can exist under a beta API that the provider does not read. */
const hidingAttributesClasses: Relay = async ({ path }, send) => {
  const response = await send();
  if (path !== "/apis/storage.k8s.io/v1") return response;
  return { ...response, text: response.text.replaceAll("volumeattributesclasses", "others") };
};

scenario("without the right to list attributes classes, nothing is written", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const roles = ["statefulset-volumes", without("volumes", "list volumeattributesclasses")];
  const env = await holderOf(roles, set.namespace);
  expect(await failure(stack, "up", withAttributes(set, "typo"), { env })).toMatch(
    '"list" on "volumeattributesclasses"',
  );
  const specs = [(await set.claims())[0].spec, await templateOf(set)];
  expect(specs.map((spec) => spec.volumeAttributesClassName)).toEqual([undefined, undefined]);
});

scenario("where attributes classes cannot be listed, a typo fails on the resizer's word", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  Object.assign(stack.env, await holderOf(["statefulset-volumes", "volumes"], set.namespace));
  let aheadMs = 0;
  const hurried = relayed(stack, {
    relay: hidingAttributesClasses,
    aheadMs: () => aheadMs,
    async sleep(milliseconds) {
      if ((await statusOf(set)).modifyVolumeStatus) aheadMs += milliseconds;
      await systemClock.sleep(10);
    },
  });
  expect(await failure(hurried, "up", withAttributes(set, "typo"))).toMatch(
    /cannot change its volumes.*data-db-0 .*"typo" \(Pending.*Create the VolumeAttributesClass "typo"/s,
  );
  expect((await templateOf(set)).volumeAttributesClassName).toBeUndefined();

  const gold = await createAttributesClass();
  await step(stack, withAttributes(set, gold), CREATE, async () =>
    expect((await templateOf(set)).volumeAttributesClassName).toBe(gold),
  );
});

scenario(
  "an attributes class that nothing can confirm stays out of the template",
  { replicas: 0 },
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const unaware = relayed(stack, { relay: hidingAttributesClasses });
    expect(await failure(unaware, "up", withAttributes(set, "typo"))).toMatch("cannot tell whether");
    expect((await templateOf(set)).volumeAttributesClassName).toBeUndefined();
  },
);

scenario("an infeasible attributes class fails with the driver's words, and can be undone", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const [gold, impossible] = [await createAttributesClass(), await createAttributesClass("infeasible")];
  await stack.up(withAttributes(set, gold));
  expect(await failure(stack, "up", withAttributes(set, impossible))).toMatch(
    /cannot change its volumes.*Infeasible: the volume type does not support these parameters/s,
  );
  expect((await templateOf(set)).volumeAttributesClassName).toBe(gold);
  await step(stack, withAttributes(set, gold), UPDATE, async () =>
    expect((await set.claims())[0].spec.volumeAttributesClassName).toBe(gold),
  );
});

scenario("an attributes class that a claim asks for and its volume lacks is drift", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const gold = await createAttributesClass();
  await stack.up(withAttributes(set, gold));
  const [claim] = await set.claims();
  await kube.patchStatus("PersistentVolumeClaim", claim, { currentVolumeAttributesClassName: "silver" });
  expect((await stack.preview(undefined, refresh)).changes).toEqual(UPDATE);
  await kube.patchStatus("PersistentVolumeClaim", claim, { currentVolumeAttributesClassName: gold });
  await expectEmptyPlan(stack);
});

scenario(
  "an infeasible size fails with the driver's words although no pod runs, and a feasible one then succeeds",
  ONE,
  async (set, stack) => {
    await applyWithoutPods(set);
    const errors = await failure(stack, "up", set.program({ data: "100Gi" }));
    expect(errors).toMatch(/cannot change its volumes.*a volume has at most 50Gi.*ControllerResizeInfeasible/s);
    expect(errors).not.toMatch("delete the pods");
    expect(await set.templates()).toEqual(["1Gi"]);
    await step(stack, set.program({ data: "50Gi" }), CREATE, async () =>
      expect([await set.capacities(), await set.templates()]).toEqual([{ "data-db-0": "50Gi" }, ["50Gi"]]),
    );
  },
  { parameters: { sizeLimit: "50Gi" } },
);

scenario(
  "a file system that cannot grow fails with the kubelet's words, however long it has waited",
  ONE,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const errors = await failure(relayed(stack, { aheadMs: () => 200_000 }), "up", set.program({ data: "2Gi" }));
    expect(errors).toMatch(/cannot change its volumes.*the file system cannot grow.*NodeResizeInfeasible/s);
    expect(errors).not.toMatch("delete the pods");
    expect(await set.templates()).toEqual(["1Gi"]);
  },
  { parameters: { expansion: "node-infeasible" } },
);

scenario(
  "a volume without a pod is done once its disk has grown, and is drift if its file system then cannot",
  ONE,
  async (set, stack) => {
    await applyWithoutPods(set);
    await step(stack, set.program({ data: "2Gi" }), CREATE, async () =>
      expect((await statusOf(set)).allocatedResourceStatuses).toEqual({ storage: "NodeResizePending" }),
    );
    const allocatedResourceStatuses = { storage: "NodeResizeInfeasible" };
    await kube.patchStatus("PersistentVolumeClaim", (await set.claims())[0], { allocatedResourceStatuses });
    expect((await stack.preview(undefined, refresh)).changes).toEqual(UPDATE);
  },
  { parameters: { expansion: "on-mount" } },
);

scenario(
  "a claim that no resizer takes up is named as such, with or without a pod",
  ONE,
  async (set, stack) => {
    await applyWithoutPods(set);
    const errors = await timeOut(stack, set.program({ data: "2Gi" }), async () =>
      expect((await set.claims())[0].spec.resources.requests.storage).toBe("2Gi"),
    );
    expect(errors).toMatch("claim data-db-0 has 1Gi of 2Gi (no resizer has taken the claim up");
    expect(await set.templates()).toEqual(["1Gi"]);
  },
  { parameters: { expansion: "none" } },
);

scenario(
  "a template that names its class in the beta annotation grows",
  ONE,
  async (set, stack) => {
    const manifest: any = set.manifest({ data: "1Gi" });
    const [template] = manifest.spec.volumeClaimTemplates;
    template.metadata.annotations = { "volume.beta.kubernetes.io/storage-class": set.className };
    template.spec.storageClassName = undefined;
    await set.apply(manifest);
    await step(stack, set.program({ data: "2Gi" }), CREATE, async () =>
      expect([await set.capacities(), await set.templates()]).toEqual([{ "data-db-0": "2Gi" }, ["2Gi"]]),
    );
  },
  { volumeBindingMode: "Immediate" },
);

scenario(
  "over static volumes that are large enough, only the template changes",
  ONE,
  async (set, stack) => {
    const name = unique("static");
    const spec = {
      storageClassName: set.className,
      capacity: { storage: "100Gi" },
      accessModes: ["ReadWriteOnce"],
      hostPath: { path: `/${name}` },
    };
    await kube.create("PersistentVolume", { metadata: { name }, spec });
    await set.apply(set.manifest({ data: "10Gi" }));
    await eventually(async () => expect(await set.capacities()).toEqual({ "data-db-0": "100Gi" }));
    await step(stack, set.program({ data: "50Gi" }), CREATE, async () =>
      expect(await set.templates()).toEqual(["50Gi"]),
    );
    expect((await set.claims())[0].spec.resources.requests.storage).toBe("10Gi");
    expect(await failure(stack, "preview", set.program({ data: "40Gi" }))).toMatch("Declare 50Gi or more");
    expect(await failure(stack, "up", set.program({ data: "200Gi" }))).toMatch("does not allow expansion");
    await kube.delete("PersistentVolume", name);
  },
  { provisioner: "kubernetes.io/no-provisioner", allowVolumeExpansion: false, volumeBindingMode: "Immediate" },
);

scenario("a new size and a new attributes class reach a claim in one patch", ONE, async (set, stack) => {
  await set.apply(set.manifest({ data: "1Gi" }));
  const gold = await createAttributesClass();
  const specs = await watchClaimSpecs(set.namespace);
  await stack.up(set.program({ data: "2Gi" }, { volumeAttributesClassName: { data: gold } }));
  expect(specs()).toEqual(["1Gi undefined", `2Gi ${gold}`]);
});

scenario(
  "a driver that grows only offline fails the update at once, and the advice works",
  ONE,
  async (set, stack) => {
    await set.apply(set.manifest({ data: "1Gi" }));
    const program = set.program({ data: "2Gi" });
    expect(await failure(stack, "up", program)).toMatch(
      `kubectl scale statefulset db --replicas=0 -n ${set.namespace}`,
    );
    expect(await set.templates()).toEqual(["1Gi"]);
    await set.apply(set.manifest({ data: "1Gi" }, { replicas: 0 }));
    await stack.up(program);
    await eventually(async () =>
      expect([await set.capacities(), await set.templates()]).toEqual([{ "data-db-0": "2Gi" }, ["2Gi"]]),
    );
  },
  { parameters: { expansion: "offline" } },
);
