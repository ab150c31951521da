// Kubernetes' own protection controller runs in the sandbox. Everything is done with the example role alone.
import { createNamespace, eventually, kube, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { isWrite } from "../support/interruptions";
import { failure, step } from "../support/lifecycle";
import { relayed } from "../support/platform";
import { modelOf } from "../support/previews";
import { EARLIER_PREVIEW, holderOf, without } from "../support/roles";

const KIND = "VolumeAttributesClass";
const CLAIM = "PersistentVolumeClaim";
const driverName = "disk.example.com";
const size = { storage: "1Gi" };

const declare = (name: string, iops: unknown, args = {}, options?: object) => ({
  vac: { type: KIND, args: { metadata: { name }, driverName, parameters: { iops }, ...args }, options },
});
const claimOf = (namespace: string, volumeAttributesClassName?: string) =>
  kube.create(CLAIM, {
    metadata: { name: "data", namespace },
    spec: {
      storageClassName: "",
      accessModes: ["ReadWriteOnce"],
      resources: { requests: size },
      volumeAttributesClassName,
    },
  });

/** The class stands with these IOPS, and no swap has left its note. Gives its metadata. */
async function expectClass(name: string, iops: string) {
  const classes = (await kube.list(KIND)).filter(({ metadata }) => JSON.stringify(metadata).includes(name));
  expect(classes.map(({ metadata, parameters }) => [metadata.name, metadata.deletionTimestamp, parameters])).toEqual([
    [name, undefined, { iops }],
  ]);
  return classes[0].metadata;
}

let env: { KUBECONFIG: string };
beforeAll(async () => {
  env = await holderOf(["classes"]);
});

test.concurrent("an unused class is adopted, patched, replaced with others' labels, and deleted", async () => {
  const name = unique("gold");
  const stack = new Driver({ env, project: name });
  const theirs = { "example.com/theirs": "true" };
  const { metadata } = await kube.create(KIND, {
    metadata: { name, labels: theirs },
    driverName,
    parameters: { iops: "1" },
  });
  expect(metadata.finalizers).toEqual(["kubernetes.io/vac-protection"]);
  expect(await failure(stack, "preview", declare(name, 1, { parameters: {} }))).toMatch(/parameters: is required/);
  expect(await failure(stack, "preview", declare(name, 2, { adopt: true }))).toContain(`import --kind ${KIND} ${name}`);

  const labelled = { metadata: { name, labels: { tier: "gold" } } };
  await step(stack, declare(name, 1, { adopt: true }), { vac: "create" }, () => expectClass(name, "1"));
  await step(stack, declare(name, "1", labelled), { vac: "update" }, async () =>
    expect((await expectClass(name, "1")).uid).toBe(metadata.uid),
  );
  const { preview } = await step(stack, declare(name, 2, labelled), { vac: "replace" }, async () =>
    expect((await expectClass(name, "2")).labels).toEqual({ ...theirs, tier: "gold" }),
  );
  expect((await modelOf(JSON.parse(preview.stdout))).resources).toMatchObject([
    { type: KIND, name, action: "replace", notes: [expect.stringContaining("No existing volume changes")] },
  ]);

  const blind = await holderOf([without("classes", "list persistentvolumeclaims")]);
  expect(await failure(stack, "up", declare(name, 3), { env: blind })).toMatch('"list" on "persistentvolumeclaims"');
  expect(await failure(stack, "up", {}, { env: blind })).toMatch('"list" on "persistentvolumeclaims"');
  await expectClass(name, "2");
  await stack.destroy();
  expect(await kube.find(KIND, name)).toBeUndefined();
});

test.concurrent.each(["a claim that asks for it", "a claim that is changing to it", "a volume"])(
  "a class in use by %s is neither replaced nor deleted, until that is gone",
  async (user) => {
    const [name, namespace] = [unique("gold"), await createNamespace()];
    const stack = new Driver({ env, project: name });
    await stack.up(declare(name, 1));
    const { uid } = await expectClass(name, "1");
    if (user === "a volume") {
      const csi = { driver: driverName, volumeHandle: name };
      const spec = { csi, capacity: size, accessModes: ["ReadWriteOnce"], storageClassName: name };
      await kube.create("PersistentVolume", { metadata: { name }, spec: { ...spec, volumeAttributesClassName: name } });
    } else if (user === "a claim that asks for it") await claimOf(namespace, name);
    else
      await kube.patchStatus(CLAIM, await claimOf(namespace), {
        modifyVolumeStatus: { status: "InProgress", targetVolumeAttributesClassName: name },
      });
    const inUse = `in use by ${user === "a volume" ? `the volume "${name}"` : `the claim "${namespace}/data"`}`;

    const reader = { env: await holderOf([EARLIER_PREVIEW]) };
    expect(await failure(stack, "preview", declare(name, 2), reader)).toContain(
      `cannot be replaced, because it is ${inUse}`,
    );
    expect(await failure(stack, "up", declare(name, 2), { replace: ["vac"] })).toContain(inUse);
    expect((await stack.preview(declare(`${name}-2`, 2))).warnings()).toContain(inUse);
    await stack.up(declare(name, 1, {}, { customTimeouts: { delete: "1s" } }), { replace: ["vac"] });
    expect(await failure(stack, "up", {})).toContain(`cannot be deleted, because it is ${inUse}`);
    expect((await expectClass(name, "1")).uid).toBe(uid);

    await stack.up(declare(name, 1), { replace: ["vac"] });
    await (user === "a volume" ? kube.delete("PersistentVolume", name) : kube.delete(CLAIM, "data", namespace));
    await stack.destroy();
    expect(await kube.find(KIND, name)).toBeUndefined();
  },
);

test.concurrent.each(["replace", "delete"])(
  "a claim that comes just before a %s gets its class back",
  async (action) => {
    const [name, namespace] = [unique("gold"), await createNamespace()];
    const stack = new Driver({ project: name });
    const options = { customTimeouts: { create: "1s", delete: "1s" } };
    await stack.up(declare(name, 1, {}, options));
    let hasCome = false;
    const overtaken = relayed(stack, {
      async relay(request, send) {
        if (request.method !== "DELETE" || !isWrite(request)) return send();
        await claimOf(namespace, name);
        // The controller goes by a cache, which has the claim once the binder has had its say.
        await eventually(async () => expect(await kube.list("Event", namespace)).not.toEqual([]));
        hasCome = true;
        return send();
      },
    });
    const errors = await failure(overtaken, "up", action === "replace" ? declare(name, 2, {}, options) : {});
    stack.entries = overtaken.entries;
    expect(hasCome).toBe(true);
    expect(errors).toMatch(/did not remove the finalizer kubernetes.io\/vac-protection.*was put back/);
    await expectClass(name, "1");

    await kube.delete(CLAIM, "data", namespace);
    await eventually(async () => expect(await kube.find(CLAIM, "data", namespace)).toBeUndefined());
    await step(stack, declare(name, 2), { vac: "replace" }, () => expectClass(name, "2"));
    await stack.destroy();
    expect(await kube.find(KIND, name)).toBeUndefined();
  },
);
