import { eventually, kube, unique } from "../support/cluster";
import { isReady } from "../support/etcd";
import { timeOut } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { scenario, within } from "../support/lockserver";
import { expectMembers } from "../support/members";
import { hurried } from "../support/platform";

const image = (tag: string) => ({ image: `quay.io/coreos/etcd:${tag}` });
const imagesOf = (pods: any[]) => pods.map((pod) => pod.spec.containers[0].image.split(":")[1]);

scenario("an upgrade restarts one member at a time, and no acknowledged write is lost", {}, async (scene) => {
  const { lockserver, program } = scene;
  const stack = hurried(scene.stack);
  await stack.up(program(image("v3.3.13")));
  const members = await lockserver.watch();
  let rolling = true;
  // etcd 3.3 does not say whom it reaches, so each restart waits a minute.
  const roll = stack.up(program(image("v3.4.16"), within("20m"))).finally(() => {
    rolling = false;
  });
  const written: string[] = [];
  const write = async () => {
    while (rolling) {
      const key = `roll/${String(written.length).padStart(5, "0")}`;
      await lockserver.etcd.put(key, "value");
      written.push(key);
    }
  };
  await Promise.all([roll, write()]);
  expect(members.stop()).toEqual({ fewestReady: 2, deleted: ["topo-2", "topo-1", "topo-0"] });
  expect(imagesOf(await lockserver.pods())).toEqual(["v3.4.16", "v3.4.16", "v3.4.16"]);
  expect((await lockserver.etcd.ctl("get", "--prefix", "--keys-only", "roll/")).split(/\s+/)).toEqual(written);
  await expectEmptyPlan(stack);
});

scenario("a bad image stops the roll at one member, and correcting the program mends it", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const before = await lockserver.identity();
  const members = await lockserver.watch();
  const bad = { image: "quay.io/coreos/missing:v3.7.1" };
  const backsOff = async () => expect(JSON.stringify((await lockserver.pods())[2].status)).toMatch("ImagePullBackOff");
  expect(await timeOut(stack, program(bad), backsOff)).toMatch(/topo-2 is not Ready \(ImagePullBackOff/);
  expect(await lockserver.etcd.get("key")).toBe("value");

  // A second mistake must not cost a second member.
  await failure(stack, "up", program({ extraFlags: { "no-such-flag": "1" } }, within("3s")));
  await step(stack, program(), { topo: "update" }, () => lockserver.expectReady());
  const { fewestReady, deleted } = members.stop();
  expect([fewestReady, new Set(deleted)]).toEqual([2, new Set(["topo-2"])]);
  expect((await lockserver.identity()).pods.slice(0, 2)).toEqual(before.pods.slice(0, 2));
});

scenario("an unhealthy member restarts first", {}, async ({ lockserver, stack, program }) => {
  const name = "settings";
  const { namespace } = lockserver;
  await kube.create("ConfigMap", { metadata: { name, namespace }, data: { count: "5000" } });
  await stack.up(
    program({ extraEnv: [{ name: "ETCD_SNAPSHOT_COUNT", valueFrom: { configMapKeyRef: { name, key: "count" } } }] }),
  );
  await kube.delete("ConfigMap", name, namespace);
  await kube.delete("Pod", "topo-0", namespace);
  await eventually(async () => {
    const [{ status }] = await lockserver.pods();
    expect(status.containerStatuses[0].state.waiting.reason).toBe("CreateContainerConfigError");
  });

  const members = await lockserver.watch();
  await stack.up(program());
  expect(members.stop()).toEqual({ fewestReady: 2, deleted: ["topo-0", "topo-2", "topo-1"] });
});

scenario("every pod setting reaches the pod, and leaves it when removed", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const priorityClassName = unique("high");
  await kube.create("PriorityClass", { metadata: { name: priorityClassName }, value: 1000 });
  const term = { matchExpressions: [{ key: "kubernetes.io/os", operator: "In", values: ["linux"] }] };
  const inSpec = {
    imagePullSecrets: [{ name: "registry" }],
    nodeSelector: { "kubernetes.io/os": "linux" },
    priorityClassName,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
  };
  const toleration = { key: "dedicated", operator: "Exists", effect: "NoSchedule" };
  const settings = {
    ...inSpec,
    tolerations: [toleration],
    imagePullPolicy: "Always",
    resources: { requests: { cpu: 0.5, memory: "0.5Gi" }, limits: { memory: "1024Mi" } },
    extraFlags: { "--snapshot-count": 5000, "auto-compaction-retention": "500" },
    extraEnv: [
      { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
      { name: "EMPTY", value: "" },
    ],
    extraLabels: { team: "storage" },
    annotations: { "example.com/scrape": "true" },
  };
  await stack.up(program());
  const { template } = (await lockserver.statefulSet()).spec;

  const { preview } = await step(stack, program(settings), { topo: "update" }, async () => {
    const [pod] = await lockserver.pods();
    expect(pod).toMatchObject({
      metadata: { labels: settings.extraLabels, annotations: settings.annotations },
      spec: inSpec,
    });
    expect(pod.spec.tolerations).toContainEqual(toleration);
    expect(pod.spec.affinity.podAntiAffinity).toEqual(template.spec.affinity.podAntiAffinity);
    expect(pod.spec.containers[0]).toMatchObject({
      imagePullPolicy: "Always",
      resources: { requests: { cpu: "500m", memory: "512Mi" }, limits: { memory: "1Gi" } },
      args: expect.arrayContaining(["--snapshot-count=5000", "--auto-compaction-retention=500"]),
      env: expect.arrayContaining([{ name: "EMPTY" }]),
    });
  });
  expect(preview.warnings()).toMatch(/has one member, which is unavailable while it restarts/);
  await step(stack, program(), { topo: "update" }, async () => {
    expect((await lockserver.statefulSet()).spec.template).toEqual(template);
    expect((await lockserver.pods())[0].metadata.labels.team).toBeUndefined();
  });
});

scenario("labels, Services and the budget change without a restart", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const [before, inventory] = [await lockserver.identity(), await lockserver.inventory()];
  const changes = { metadata: { labels: { tier: "core" } }, createPDB: false, createClientService: false };
  await step(stack, program(changes), { topo: "update" }, async () => {
    expect((await lockserver.statefulSet()).metadata.labels.tier).toBe("core");
    expect([await lockserver.budget(), await lockserver.service("client")]).toEqual([undefined, undefined]);
  });
  await step(stack, program(), { topo: "update" }, async () => {
    expect((await lockserver.statefulSet()).metadata.labels.tier).toBeUndefined();
    expect([await lockserver.identity(), await lockserver.inventory()]).toEqual([before, inventory]);
  });
});

scenario("an upgrade that etcd does not support is refused at preview", { replicas: 1 }, async (scene) => {
  const { stack, program } = scene;
  await stack.up(program(image("v3.5.17")));
  expect(await failure(stack, "preview", program(image("v3.6.14")))).toMatch(/every member on 3\.5\.32 or later/);
  expect(await failure(stack, "preview", program(image("v3.4.16")))).toMatch(/downgrade/);
  expect(await failure(stack, "preview", program(image("latest")))).toMatch(/has no version in its tag/);

  // The floor is in the program and in state, but no member has run it.
  await failure(stack, "up", program({ image: "quay.io/coreos/missing:v3.5.33" }, within("3s")));
  expect(await failure(stack, "preview", program(image("v3.6.14")))).toMatch(/from 3\.5\.17/);
});

scenario("the default image is the one recorded at creation", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const [claim] = await lockserver.claims();
  expect(claim.metadata.annotations["pulumi-kube-storage/image"]).toMatch(/:v3\.6\.\d+$/);
  await stack.destroy();

  // As an earlier release with another default would have left the claim.
  const annotations = { "pulumi-kube-storage/image": image("v3.5.9").image };
  await kube.patch("PersistentVolumeClaim", claim.metadata.name, { metadata: { annotations } }, lockserver.namespace);
  await stack.up(program());
  await step(stack, program({ extraLabels: { a: "b" } }), { topo: "update" }, async () => {
    expect(imagesOf((await lockserver.pods()).filter(isReady))).toEqual(["v3.5.9"]);
  });
});

scenario("a change of replicas keeps the data, even under --replace", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({ volumeRetention: "Delete" }));
  await lockserver.etcd.put("key", "value");
  const before = await lockserver.identity();
  const scaled = program({ volumeRetention: "Delete", replicas: 3 });
  expect((await stack.preview(scaled)).changes).toEqual({ topo: "update" });
  await stack.up(scaled, { replace: ["topo"] });
  await expectMembers(lockserver, 3);
  expect(await lockserver.etcd.get("key")).toBe("value");
  expect((await lockserver.identity()).claims[0]).toBe(before.claims[0]);
});
