import { PROVISIONER } from "../../dev/node/volumes";
import { cli } from "../support/cli";
import { sandbox } from "../support/cluster";
import { Stack } from "../support/engine";
import { useExample } from "../support/example";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { EtcdIo, type OperatorSite, startOperators } from "../support/operators";

let site: OperatorSite;
beforeAll(async () => {
  site = await startOperators({ kinds: ["EtcdCluster"] });
});
afterAll(() => site.stop());

test("the example forms a quorum of three with no status to go by, grows, and keeps its claims", async () => {
  const [store, stack] = [new EtcdIo(site, "store"), new Stack()];
  const configure = (size: string) =>
    useExample(stack, "etcd-operator", { provisioner: PROVISIONER, namespace: site.namespace, size });
  configure("100M");
  expect((await stack.up()).changes).toEqual({ "etcd-disks": "create", store: "create" });
  const { spec, status } = await store.object();
  expect([spec.storageSpec.accessModes, status]).toEqual(["ReadWriteOnce", undefined]);
  await (await store.etcd(0)).put("key", "kept");
  expect(await (await store.etcd(2)).get("key")).toBe("kept");
  const before = await store.identity();

  configure("10Gi");
  const preview = await stack.preview();
  expect(preview.changes).toEqual({ store: "update" });
  expect((await cli(["report", "--format=text"], preview.stdout)).stdout).toMatch(/EtcdCluster.*100M.*10Gi/s);
  await stack.up();
  expect([await store.sizes(), await store.identity()]).toEqual([["10Gi", "10Gi", "10Gi"], before]);
  await expectEmptyPlan(stack);
  const doctor = await cli(["doctor", "--json", "-n", site.namespace], "", { KUBECONFIG: sandbox.kubeconfig });
  expect(JSON.parse(doctor.stdout).findings.filter(({ object }) => object?.namespace === site.namespace)).toEqual([]);

  await stack.destroy();
  expect([await store.object(), await store.identity()]).toEqual([undefined, { ...before, pods: [] }]);
  expect(await failure(stack, "preview")).toMatch(/cannot restart an etcd of several members from its claims/);
});
