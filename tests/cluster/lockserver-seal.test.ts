import { kube } from "../support/cluster";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { scenario } from "../support/lockserver";
import { EARLIER_PREVIEW, holderOf, without } from "../support/roles";

scenario("a change of members names the rights that it lacks, and writes nothing", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  await stack.up(program());
  const look = async () => [await lockserver.identity(), await kube.get("ConfigMap", "topo-roster", namespace)];
  const before = await look();
  const scaled = program({ replicas: 3 });
  const narrow = without("etcd", "get pods/portforward", "create pods/portforward", "patch configmaps");
  const env = await holderOf([narrow, "volumes", without("patch-volumes", "patch persistentvolumes")], namespace);
  for (const command of ["preview", "up"] as const) {
    const refusal = await failure(stack, command, scaled, { env });
    expect(refusal).toContain(
      `"get" and "create" on "pods/portforward" (API group core) in the namespace "${namespace}"`,
    );
    expect(refusal).toContain('"patch" on "configmaps"');
    expect(refusal).toContain('"patch" on "persistentvolumes" (API group core) across the cluster');
  }
  expect(await look()).toEqual(before);

  const readOnly = await holderOf([EARLIER_PREVIEW]);
  expect((await stack.preview(scaled, { env: readOnly })).warnings()).toMatch("health of its members was not checked");
});

scenario("a roster that was deleted or edited is written again, sealed", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  const read = async () => (await kube.get("ConfigMap", "topo-roster", namespace)).data;
  await stack.up(program());
  const [before, identity] = [await read(), await lockserver.identity()];
  const edits = [
    () => kube.delete("ConfigMap", "topo-roster", namespace),
    () => kube.patch("ConfigMap", "topo-roster", { data: { KUBE_STORAGE_INITIAL_CLUSTER_STATE: "new" } }, namespace),
    () => kube.patch("ConfigMap", "topo-roster", { data: { roster: "{" } }, namespace),
  ];
  for (const edit of edits) {
    await edit();
    expect((await stack.up(program(), { refresh: true })).changes).toEqual({ topo: "update" });
    expect(await read()).toEqual(before);
  }
  await expectEmptyPlan(stack);
  expect(await lockserver.identity()).toEqual(identity);
});
