import { eventually, kube } from "../support/cluster";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { scenario, within } from "../support/lockserver";
import { expectMembers, whileServing } from "../support/members";
import { hurried } from "../support/platform";
import { envWithRoles, useFormat1Role } from "../support/roles";

jest.setTimeout(600_000);

const patient = within("10m");
const role = (name: string) => `examples/rbac/${name}.yaml`;

scenario("format 1's role keeps working, and a change of members names the rights that it lacks", {}, async (scene) => {
  const { lockserver, program } = scene;
  const stack = hurried(scene.stack);
  const { namespace } = lockserver;
  await useFormat1Role(stack, namespace);
  await stack.up(program({}, patient));
  const rolled = { extraLabels: { a: "b" }, size: "20Gi" };
  await step(stack, program(rolled, patient), { topo: "update" }, () => lockserver.expectSize("20Gi"));
  const before = await lockserver.identity();
  const scaled = program({ ...rolled, replicas: 5 }, patient);
  const refusal = await failure(stack, "preview", scaled);
  expect(refusal).toContain(`"get" and "create" on "pods/portforward" in the namespace "${namespace}"`);
  expect(refusal).toContain('on "configmaps"');

  const readOnly = await envWithRoles(namespace, role("preview"));
  expect((await stack.preview(scaled, { env: readOnly })).warnings()).toMatch("health of its members was not checked");

  // More rights alone restart nothing. The first change of members seals the cluster.
  Object.assign(stack.env, await envWithRoles(namespace, role("etcd-lockserver")));
  await step(stack, program({ ...rolled, createPDB: false }), { topo: "update" }, async () => {
    expect(await lockserver.identity()).toEqual(before);
  });
  await whileServing(lockserver, () => step(stack, scaled, { topo: "update" }, () => expectMembers(lockserver, 5)));
  const roster: any = await kube.get("ConfigMap", "topo-roster", namespace);
  expect(roster.data.KUBE_STORAGE_INITIAL_CLUSTER).toMatch(/^sealed=/);
});

scenario("a kept claim is not replaced without the right to keep its volume", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  Object.assign(stack.env, await envWithRoles(namespace, role("etcd-lockserver")));
  await stack.up(program({}, patient));
  await stack.up(program({ replicas: 1 }, patient));
  expect(await failure(stack, "preview", program())).toMatch(/"persistentvolumes".*data-topo-1 and data-topo-2/);

  for (const name of ["data-topo-1", "data-topo-2"]) await kube.delete("PersistentVolumeClaim", name, namespace);
  await eventually(async () => expect(await lockserver.claims()).toHaveLength(1));
  await step(stack, program({}, patient), { topo: "update" }, () => expectMembers(lockserver, 3));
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
