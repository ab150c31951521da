// The lockserver tests believe what the node reports, so it must not report a pod that is wrong as Ready.
import { podAddress } from "../../dev/node/network";
import { createNamespace, eventually, kube, unique } from "../support/cluster";
import { createFolderClass, Etcd, isReady, readyPod } from "../support/etcd";

let namespace: string;
beforeAll(async () => {
  namespace = await createNamespace("node");
});
afterAll(() => kube.delete("Namespace", namespace));

const LISTEN = ["--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://$(IP):2379"];

async function createPod(container: object, spec: object = {}, name = unique("pod")) {
  const etcd = {
    name: "etcd",
    image: "quay.io/coreos/etcd:v3.5.21",
    command: ["/usr/local/bin/etcd", "--name=solo", ...LISTEN],
    env: [{ name: "IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } }],
    readinessProbe: { httpGet: { path: "/health", port: 2379 } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...container,
  };
  await kube.create("Pod", { metadata: { name, namespace }, spec: { containers: [etcd], ...spec } });
  return name;
}

async function createClaim(storageClassName: string) {
  const name = unique("claim");
  const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await kube.create("PersistentVolumeClaim", { metadata: { name, namespace }, spec });
  return name;
}

const gone = (kind, name, space?) => eventually(async () => expect(await kube.find(kind, name, space)).toBeUndefined());

const containerBecomes = (name: string, expected: object) =>
  eventually(async () =>
    expect((await kube.get("Pod", name, namespace)).status?.containerStatuses?.[0]).toMatchObject(expected),
  );

test.concurrent("a pod's data and address outlive it, and its volume goes with the claim", async () => {
  const name = unique("pod");
  const address = await podAddress(kube, name, namespace);
  const claimName = await createClaim(await createFolderClass());
  await kube.create("ConfigMap", { metadata: { name, namespace }, data: { ETCD_DATA_DIR: "/data/etcd", PART: "a" } });
  const container = {
    envFrom: [{ configMapRef: { name } }],
    volumeMounts: [{ name: "data", mountPath: "/data", subPathExpr: "$(PART)" }],
    readinessProbe: { exec: { command: ["etcdctl", "endpoint", "health"] }, timeoutSeconds: 5 },
  };
  const start = async () => {
    await createPod(container, { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] }, name);
    expect((await readyPod(name, namespace)).status.podIP).toBe(address);
  };
  const etcd = new Etcd([`${address}:2379`]);
  await start();
  await etcd.put("key", "kept");
  await kube.delete("Pod", name, namespace);
  await gone("Pod", name, namespace);
  await start();
  expect(await etcd.get("key")).toBe("kept");

  const { spec } = await kube.get("PersistentVolumeClaim", claimName, namespace);
  await kube.delete("Pod", name, namespace);
  await kube.delete("PersistentVolumeClaim", claimName, namespace);
  await gone("PersistentVolume", spec.volumeName);
});

test.concurrent("a 3.3 image runs etcd 3.3", async () => {
  const pod = await readyPod(await createPod({ image: "quay.io/coreos/etcd:v3.3.13" }), namespace);
  expect(await (await fetch(`http://${pod.status.podIP}:2379/version`)).text()).toContain('"etcdserver":"3.3.');
});

test.concurrent.each([
  ["an unknown flag", { args: ["--no-such-flag"] }, undefined],
  [
    "a flag that its variable repeats",
    { env: [{ name: "ETCD_NAME", value: "a" }], command: ["etcd", "--name=b"] },
    /ETCD_NAME/,
  ],
  ["a host with no Service", { args: ["--initial-cluster=default=http://a.peers:2380"] }, /a.peers: no such host/],
  ["a shell, which the image lacks", { command: ["/bin/sh", "-c", "etcd"] }, /not found/],
])("%s makes the pod crash and restart", async (_what, container, message) => {
  const terminated = { message: expect.stringMatching(message ?? /./) };
  const state = { waiting: { reason: "CrashLoopBackOff" } };
  const name = await createPod(container);
  await containerBecomes(name, { ready: false, state, lastState: { terminated } });
  await eventually(async () =>
    expect((await kube.get("Pod", name, namespace)).status.containerStatuses[0].restartCount).toBeGreaterThan(0),
  );
});

test.concurrent("failing probes keep a running etcd from being Ready, and restart it", async () => {
  const name = await createPod({
    readinessProbe: { httpGet: { path: "/no-such-page", port: 2379 } },
    livenessProbe: { tcpSocket: { port: 2399 }, failureThreshold: 2 },
  });
  await containerBecomes(name, { restartCount: 1 });
  expect(isReady(await kube.get("Pod", name, namespace))).toBe(false);
  const events = (await kube.list("Event", namespace)).filter((event) => event.involvedObject.name === name);
  expect(events.map((event) => event.message)).toContainEqual(expect.stringContaining("Liveness probe failed"));
});

test.concurrent("an image that cannot be pulled is reported", async () => {
  const name = await createPod({ image: "quay.io/coreos/etcd:missing" });
  await containerBecomes(name, { state: { waiting: { reason: "ImagePullBackOff" } } });
});
