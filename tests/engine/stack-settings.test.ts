import { readFileSync } from "node:fs";
import { createNamespace, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { ref, unknown } from "../support/description";
import { Stack } from "../support/engine";
import { failure } from "../support/lifecycle";
import { withSource } from "../support/source";
import { expectLive, storageClass, uidOf } from "../support/storage-class";

const dataVolumeClaimTemplate = { storageClassName: "", resources: { requests: { storage: "1Gi" } } };
const etcd = (type: string, args: object) => ({ type, args: { waitForReady: false, ...args } });
const lockserver = (args = {}) => etcd("EtcdLockserver", { replicas: 1, dataVolumeClaimTemplate, ...args });
const readKubeconfig = () => JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));

test("a new etcd goes to the stack's namespace, then the context's, and one in state stays", async () => {
  const [ofContext, ofStack] = await Promise.all([createNamespace(), createNamespace()]);
  const kubeconfig = readKubeconfig();
  kubeconfig.contexts[0].context.namespace = ofContext;
  const stack = new Stack({ env: { KUBECONFIG: scratchFile(kubeconfig) } });
  const all = (prefix: string) => ({
    [`${prefix}-plain`]: lockserver(),
    [`${prefix}-vitess`]: etcd("VitessLockserver", { dataVolumeClaimTemplate }),
    [`${prefix}-operated`]: etcd("EtcdCluster", { size: 1, version: "v3.5.21", withoutVolumes: true }),
  });
  async function namesIn(namespace: string) {
    const lists = (["StatefulSet", "EtcdLockserver", "EtcdCluster"] as const).map((kind) => kube.list(kind, namespace));
    return (await Promise.all(lists)).flat().map(({ metadata }) => metadata?.name);
  }

  await stack.up(all("old"));
  await stack.setConfig("kubernetes:namespace", ofStack);
  const { changes } = await stack.up({ ...all("old"), ...all("new") });
  expect(changes).toEqual({ "new-plain": "create", "new-vitess": "create", "new-operated": "create" });
  expect(await namesIn(ofContext)).toEqual(Object.keys(all("old")));
  expect(await namesIn(ofStack)).toEqual(Object.keys(all("new")));
  expect(stack.outputs("old-plain").address).toBe(`old-plain-client.${ofContext}.svc:2379`);
  await stack.destroy();
});

test("kubernetes:cluster picks the kubeconfig's cluster, also for the destroy", async () => {
  const name = unique("class");
  const kubeconfig = readKubeconfig();
  // The context names a cluster that the file lacks, so only the setting leads anywhere.
  kubeconfig.clusters[0].name = "chosen";
  const stack = new Stack({ env: { KUBECONFIG: scratchFile(kubeconfig) } });
  await stack.setConfig("kubernetes:cluster", "chosen");
  await stack.up({ [name]: storageClass() });
  await expectLive(kube, name);
  await stack.destroy();
  expect(await uidOf(kube, name)).toBeUndefined();
});

test("pulumi:autonaming refuses a replace that would delete dependents, and its way out works", async () => {
  const name = unique("class");
  const stack = new Stack();
  const program = (args = {}) => ({
    [name]: storageClass(args),
    claim: { type: "Dependent", args: { of: ref(name) } },
  });
  await stack.pulumi(["config", "set", "--path", "pulumi:autonaming.mode", "verbatim"]);
  await stack.up(program());
  const before = [await uidOf(kube, name), stack.state("claim").id];

  expect(await failure(stack, "up", undefined, { replace: [name] })).toMatch("pulumi:autonaming");
  const errors = await failure(stack, "up", program({ reclaimPolicy: "Retain" }));
  expect([await uidOf(kube, name), stack.state("claim").id]).toEqual(before);

  await stack.pulumi(String(/`pulumi (config set .+?)`/.exec(errors)?.[1]).split(" "));
  expect((await stack.up()).changes).toEqual({ [name]: "replace" });
  await expectLive(kube, name, { reclaimPolicy: "Retain" });
  await kube.delete("StorageClass", name);
});

test("with default providers disabled, an explicit one works, and moving to it keeps the object", async () => {
  const name = unique("class");
  const stack = new Stack();
  const program = (options: string) =>
    withSource(stack, `new StorageClass("${name}", { provisioner }, { parent: group("app", ${options}) });`);
  await program("{}").up();
  const uid = await uidOf(kube, name);

  await stack.setConfig("pulumi:disable-default-providers", '["*"]');
  expect((await stack.preview(undefined, { mayFail: true })).output).toMatch(/'pulumi-nodejs' disabled/);
  const { changes } = await program(`{ providers: [new pulumi.ProviderResource("pulumi-nodejs", "dynamic")] }`).up();
  // Engine 3.125 forces a replace when a resource leaves the default provider, and 3.260 does not.
  expect([{}, { [name]: "replace" }]).toContainEqual(changes);
  expect(await uidOf(kube, name)).toBe(uid);
  await stack.destroy();
  expect(await uidOf(kube, name)).toBeUndefined();
});

test("a saved plan holds when the cluster is unknown at first", async () => {
  const [name, namespace] = [unique("class"), await createNamespace()];
  const cluster = { kubeconfig: unknown(readFileSync(sandbox.kubeconfig, "utf8")) };
  const stack = new Stack({ env: { PULUMI_EXPERIMENTAL: "true" } });
  await stack.setConfig("kubernetes:cluster", readKubeconfig().clusters[0].name);
  const program = {
    group: { type: "Component" },
    [name]: storageClass({ cluster }, { parent: "group" }),
    topo: lockserver({ cluster, metadata: { namespace } }),
  };
  await stack.preview(program, { flags: ["--save-plan=plan.json"] });
  await stack.up(program, { flags: ["--plan=plan.json"] });
  await expectLive(kube, name);
  expect(await kube.find("StatefulSet", "topo", namespace)).toBeDefined();
  await stack.destroy();
});
