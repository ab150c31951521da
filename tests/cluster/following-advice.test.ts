// What a message tells the user to do is done here, word for word, on real etcd processes.
import { cli } from "../support/cli";
import { createNamespace, eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass, readyPod } from "../support/etcd";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { scenario, within } from "../support/lockserver";
import { EtcdIo, startOperator, startOperators, Vitess } from "../support/operators";

const kept = { replicas: 1, folder: { reclaimPolicy: "Retain" } };

scenario(
  "an unknown flag fails the wait in etcd's words, and doctor's advice brings kept data back",
  kept,
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const { namespace } = lockserver;
    expect(await failure(stack, "up", program({ extraFlags: { nope: "1" } }))).toMatch(
      /cannot become ready: etcd in the pod topo-0 rejects its settings, and says: flag provided but not defined: -nope/,
    );
    await stack.up(program());
    await lockserver.etcd.put("key", "value");
    await stack.destroy();
    await kube.delete("PersistentVolumeClaim", "data-topo-0", namespace);

    const { object, fix } = await eventually(async () => {
      const { stdout } = await cli(["doctor", "--json", "-n", namespace], "", { KUBECONFIG: sandbox.kubeconfig });
      const [found] = JSON.parse(stdout).findings.filter(({ code }) => code === "volume-released");
      expect(found.problem).toContain(`${namespace}/data-topo-0`);
      return found;
    });
    await kube.patch(
      "PersistentVolume",
      object.name,
      JSON.parse(/To reserve it, run: .* -p '(.*)'$/m.exec(fix)?.[1] ?? ""),
    );
    await stack.up(program());
    expect(await lockserver.etcd.get("key")).toBe("value");
  },
);

test.concurrent("the advice for an EtcdCluster member that lost its volume brings it back", async () => {
  const namespace = await createNamespace("operators");
  const start = () => startOperator("EtcdCluster", namespace);
  const store = new EtcdIo({ namespace, storageClassName: await createFolderClass() });
  const stack = new Driver();
  const lost = `${store.name}-1`;
  const empty = async () => {
    const { metadata }: any = await kube.get("PersistentVolumeClaim", `etcd-data-${lost}`, namespace);
    await kube.delete("PersistentVolumeClaim", metadata.name, namespace);
    // A pod that is made while the old claim is still there waits for good, so it is deleted again.
    await eventually(async () => {
      const claim = await kube.find("PersistentVolumeClaim", metadata.name, namespace);
      if (!claim || claim.metadata?.uid === metadata.uid) await kube.delete("Pod", lost, namespace);
      expect([claim?.metadata?.uid === metadata.uid, claim?.status?.phase]).toEqual([false, "Bound"]);
    });
  };
  let operator = await start();
  try {
    const program = { store: store.declare({ size: 3 }, { customTimeouts: { create: "45s", update: "20s" } }) };
    await stack.up(program);
    const etcd = await store.etcd();
    await etcd.put("key", "value");
    await empty();
    // It has no probe, so it is Ready for a moment at each start. A refresh at such a moment must not forget the loss.
    await eventually(async () => {
      await stack.refresh();
      const { status }: any = await kube.get("Pod", lost, namespace);
      expect(status.containerStatuses[0].restartCount).toBeGreaterThanOrEqual(3);
    });
    expect(await failure(stack, "up", program, { refresh: true })).toMatch(/lost its volume.*Stop the operator first/);

    await operator.stop();
    const row = (await etcd.ctl("member", "list")).split("\n").find((line) => line.includes(`, ${lost},`)) ?? "";
    const [id, , , peerUrl] = row.split(", ");
    await eventually(() => etcd.ctl("member", "remove", id));
    await eventually(() => etcd.ctl("member", "add", lost, `--peer-urls=${peerUrl}`));
    await empty();
    await readyPod(lost, namespace);
    expect(await (await store.etcd(1)).get("key")).toBe("value");
    operator = await start();
    await stack.up(program, { refresh: true });
    expect(stack.outputs("store").incomplete).toBeUndefined();
  } finally {
    await operator.stop();
    await store.remove();
    await kube.delete("Namespace", namespace);
  }
});

test.concurrent("the advice for a VitessLockserver member that lost its volume brings it back", async () => {
  const site = await startOperators({ kinds: ["EtcdLockserver"] });
  const [topo, stack] = [new Vitess(site), new Driver()];
  const { namespace } = topo;
  const lost = `${topo.name}-2`;
  const member = (): Promise<any> => kube.get("Pod", lost, namespace);
  const exitsWith = (ending: object) =>
    eventually(async () => {
      expect((await member()).status.containerStatuses[0].lastState.terminated).toMatchObject(ending);
    });
  const empty = async () => {
    const { metadata } = await kube.get("PersistentVolumeClaim", lost, namespace);
    await kube.delete("PersistentVolumeClaim", lost, namespace);
    await kube.delete("Pod", lost, namespace);
    await eventually(async () => {
      expect((await kube.get("PersistentVolumeClaim", lost, namespace)).metadata?.uid).not.toBe(metadata?.uid);
    });
  };
  try {
    await stack.up({ topo: topo.declare() });
    const etcd = await topo.etcd();
    await etcd.put("key", "value");
    await empty();
    await exitsWith({ exitCode: expect.any(Number) });
    expect(await failure(stack, "up", undefined, { refresh: true })).toContain(`${lost} lost its volume`);

    const { id } = (await etcd.members()).find(({ name }) => name === lost);
    await eventually(() => etcd.ctl("member", "remove", id));
    const rejoining = topo.declare({ extraFlags: { "initial-cluster-state": "existing" } }, within("200s"));
    const update = stack.up({ topo: rejoining }, { mayFail: true });
    await eventually(async () => {
      expect((await member()).spec.containers[0].args).toContain("--initial-cluster-state=existing");
    });
    await empty();
    await eventually(() => etcd.ctl("member", "add", lost, `--peer-urls=http://${lost}.${topo.name}-peer:2380`));
    expect((await update).errors()).toBe("");
    expect(await (await topo.etcd(1)).get("key")).toBe("value");
    await expectEmptyPlan(stack);
  } finally {
    await topo.remove();
    await site.stop();
  }
});
