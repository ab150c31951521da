// Two clusters behind one CA, as behind Teleport or in minikube.
import { Kube } from "../../dev/kube";
import { FaultProxy } from "../../dev/proxy";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { scenarioFor } from "../faults/etcd-site";
import { ETCD_LOCKSERVER, SUBJECTS } from "../faults/etcd-subjects";
import { createUser, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { installDefinitions } from "../support/definitions";
import type { Program } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan } from "../support/lifecycle";
import { expectLive, storageClass, uidOf } from "../support/storage-class";

let second: Sandbox;
let secondKube: Kube;
let gateway: FaultProxy;

beforeAll(async () => {
  second = await startSandbox();
  secondKube = new Kube(second.kubeconfig);
  await installDefinitions(secondKube);
  gateway = await FaultProxy.start({ ...second, serving: sandbox.serving });
});
afterAll(async () => {
  await gateway.stop();
  await second.stop();
});

/** A kubeconfig for the second cluster that trusts the first one's CA. */
const secondAs = (token: string) =>
  scratchFile(kubeconfigFor({ server: gateway.server, ca: sandbox.ca }, { token }, "second"));

async function expectRefused(stack: Driver, changed: Program, kubeconfig: string) {
  const options = { env: { KUBECONFIG: kubeconfig }, mayFail: true };
  const names = stack.entries.map(({ name }) => name);
  expect((await stack.destroy(options)).errors()).toMatch("another cluster");
  expect((await stack.refresh(options)).errors()).toMatch("another cluster");
  expect((await stack.preview(changed, options)).errors()).toMatch("another cluster");
  expect((await stack.up(changed, options)).errors()).toMatch("another cluster");
  expect(stack.entries.map(({ name }) => name)).toEqual(names);
}

test.each([
  ["an administrator", undefined],
  ["credentials that cannot read namespaces", ["get", "list", "create", "patch", "delete"]],
])("StorageClass: the other cluster is refused, for %s", async (_who, verbs) => {
  const rules = verbs && [
    { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs },
    { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list"] },
  ];
  const [here, there] = rules ? [await createUser(rules), await createUser(rules, second)] : [sandbox, second];
  const [stack, name] = [new Driver({ env: { KUBECONFIG: here.kubeconfig } }), unique("class")];
  await stack.up({ [name]: storageClass() });

  await expectRefused(stack, { [name]: storageClass({ allowVolumeExpansion: true }) }, secondAs(there.token));
  await expectLive(kube, name);
  expect(await uidOf(secondKube, name)).toBeUndefined();
  await stack.destroy();
  expect(await uidOf(kube, name)).toBeUndefined();
});

test("the same cluster at another address is not refused, even once the class is gone", async () => {
  const [stack, name] = [new Driver(), unique("class")];
  await stack.up({ [name]: storageClass() });
  const tunnel = await FaultProxy.start(sandbox);
  try {
    const env = { KUBECONFIG: tunnel.kubeconfig };
    await expectEmptyPlan(stack, { env });
    await kube.delete("StorageClass", name);
    expect((await stack.refresh({ env })).drift).toEqual({ [name]: "deleted" });
  } finally {
    await tunnel.stop();
  }
});

scenarioFor(SUBJECTS, "the other cluster is refused", async ({ site, stack }) => {
  await secondKube.create("Namespace", { metadata: { name: site.namespace } });
  const before = await site.start(stack);
  await expectRefused(stack, site.program({ size: "20Gi" }), secondAs(second.token));
  await site.expectUntouched(before);
  expect(await secondKube.list("PersistentVolumeClaim", site.namespace)).toEqual([]);
});

scenarioFor(
  [ETCD_LOCKSERVER],
  "--replace with a cluster that leads elsewhere keeps the old claims",
  async ({ site, stack }) => {
    await secondKube.create("Namespace", { metadata: { name: site.namespace } });
    await secondKube.create("StorageClass", {
      metadata: { name: site.storageClassName },
      provisioner: "example.com/disk",
    });
    const { claims } = await site.start(stack, { volumeRetention: "Delete" });

    // No controller runs in the second cluster.
    const settings = { volumeRetention: "Delete", waitForReady: false, cluster: { kubeconfig: second.kubeconfig } };
    await stack.up(site.program(settings), { replace: ["etcd"] });
    expect(await secondKube.list("StatefulSet", site.namespace)).toHaveLength(1);
    await site.expectKept(claims);
  },
);
