// The lockserver tests believe what the node reports, so it must not report a pod that is wrong as Ready.
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:tls";
import { generate } from "selfsigned";
import { WebSocket } from "ws";
import { pathOf } from "../../dev/kube";
import { podAddress } from "../../dev/node/network";
import { createAuthority } from "../../dev/sandbox/certificates";
import { PROTOCOL, Tunnel } from "../../dev/tunnel";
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

test.concurrent("a failing probe keeps a running etcd from being Ready", async () => {
  const name = await createPod({ readinessProbe: { httpGet: { path: "/no-such-page", port: 2379 } } });
  await eventually(async () => {
    const events = (await kube.list("Event", namespace)).filter((event) => event.involvedObject.name === name);
    expect(events.map((event) => event.message)).toContainEqual(expect.stringMatching(/Readiness probe failed.*404/));
  });
  expect(isReady(await kube.get("Pod", name, namespace))).toBe(false);
});

test.concurrent("an image that cannot be pulled is reported", async () => {
  const name = await createPod({ image: "quay.io/coreos/etcd:missing" });
  await containerBecomes(name, { state: { waiting: { reason: "ImagePullBackOff" } } });
});

const shell = (name: string, script: string, more = {}) => ({
  name,
  image: "busybox:1.37",
  command: ["sh", "-c", script],
  workingDir: "/work",
  volumeMounts: [{ name: "work", mountPath: "/work" }],
  terminationMessagePolicy: "FallbackToLogsOnError",
  ...more,
});
const work = { name: "work", emptyDir: {} };

const statusBecomes = (name: string, expected: object) =>
  eventually(async () => expect((await kube.get("Pod", name, namespace)).status).toMatchObject(expected));

function openStream(pod: string, subresource: string) {
  const { server, ca, token } = kube.connection;
  const options = { ca, headers: { authorization: `Bearer ${token}` } };
  return new WebSocket(`${server}${pathOf("Pod", pod, namespace)}/${subresource}`, PROTOCOL, options);
}

test.concurrent("members verify each other by name, and a Job saves and restores a snapshot through their Service", async () => {
  const hostOf = (pod: string) => `${pod}.peer.${namespace}.svc`;
  const pods = ["tls-0", "tls-1"];
  const labels = { app: "tls" };
  for (const [name, clusterIP] of [["peer", "None"], ["client"]]) {
    const spec = { clusterIP, selector: labels, ports: [{ port: 2379 }] };
    await kube.create("Service", { metadata: { name, namespace }, spec });
  }
  const tls = { name: "tls", secret: { secretName: "tls" } };
  const mount = { name: "tls", mountPath: "/etc/tls" };
  for (const pod of pods) {
    const command = [
      "etcd",
      `--name=${pod}`,
      "--listen-client-urls=https://0.0.0.0:2379",
      "--listen-peer-urls=https://0.0.0.0:2380",
      `--advertise-client-urls=https://${hostOf(pod)}:2379`,
      `--initial-advertise-peer-urls=https://${hostOf(pod)}:2380`,
      `--initial-cluster=${pods.map((one) => `${one}=https://${hostOf(one)}:2380`)}`,
      ...["--", "--peer-"].flatMap((side) => [`${side}cert-file=/etc/tls/crt`, `${side}key-file=/etc/tls/key`]),
      "--peer-trusted-ca-file=/etc/tls/ca",
      "--peer-client-cert-auth",
    ];
    const readinessProbe = { httpGet: { scheme: "HTTPS", path: "/health", port: 2379 } };
    const containers = [{ name: "etcd", image: "etcd:v3.6.4", command, readinessProbe, volumeMounts: [mount] }];
    const spec = { hostname: pod, subdomain: "peer", containers, volumes: [tls] };
    await kube.create("Pod", { metadata: { name: pod, namespace, labels }, spec });
  }
  await eventually(async () =>
    expect(await kube.list("Event", namespace)).toContainEqual(
      expect.objectContaining({ reason: "FailedMount", message: expect.stringContaining('secret "tls" not found') }),
    ),
  );
  await containerBecomes("tls-0", { state: { waiting: { reason: "ContainerCreating" } } });

  const ca = await createAuthority();
  const issue = async (value: string) => {
    const altNames = [hostOf("*"), "client"].map((name) => ({ type: 2 as const, value: name }));
    const extensions = [{ name: "subjectAltName" as const, altNames }];
    const made = await generate([{ name: "commonName", value }], {
      keyType: "ec",
      algorithm: "sha256",
      ca,
      extensions,
    });
    return { stringData: { ca: ca.cert, crt: made.cert, key: made.private } };
  };
  await kube.create("Secret", { metadata: { name: "tls", namespace }, ...(await issue("first")) });
  await Promise.all(pods.map((pod) => readyPod(pod, namespace)));

  const tool = (name: string, ...command: string[]) => ({
    name,
    image: "etcd:v3.6.4",
    command,
    volumeMounts: [mount, { name: "work", mountPath: "/work" }],
  });
  const initContainers = [
    tool(
      "save",
      "/usr/local/bin/etcdctl",
      "--endpoints=https://client:2379",
      "--cacert=/etc/tls/ca",
      "snapshot",
      "save",
      "/work/db",
    ),
    { name: "unknown", image: "example.com/unknown" },
    tool(
      "restore",
      "/usr/local/bin/etcdutl",
      "snapshot",
      "restore",
      "/work/db",
      "--data-dir=/work/etcd",
      "--bump-revision=9",
      "--mark-compacted",
    ),
  ];
  const containers = [shell("check", "test -s etcd/member/snap/db")];
  const template = { spec: { restartPolicy: "Never", initContainers, containers, volumes: [tls, work] } };
  await kube.create("Job", { metadata: { name: "save", namespace }, spec: { backoffLimit: 0, template } });
  await eventually(async () => expect((await kube.get("Job", "save", namespace)).status.succeeded).toBe(1));
  const [finished] = await kube.list("Pod", namespace, "job-name=save");
  await kube.patch("Job", "save", { spec: { ttlSecondsAfterFinished: 0 } }, namespace);
  await gone("Pod", finished.metadata.name, namespace);

  await kube.patch("Secret", "tls", await issue("second"), namespace);
  await eventually(async () => {
    const stream = openStream("tls-1", "portforward?ports=2379");
    const socket = new Tunnel(stream, 2);
    await once(stream, "open");
    const secured = connect({ socket, ca: ca.cert, servername: hostOf("tls-1") });
    await once(secured, "secureConnect");
    const { subject } = secured.getPeerCertificate();
    secured.destroy();
    expect(subject.CN).toBe("second");
  });
});

test.concurrent("an init container sees an annotation change, and its failure ends the pod with its log", async () => {
  const items = [{ path: "word", fieldRef: { fieldPath: "metadata.annotations['word']" } }];
  const script = "until test -s word; do sleep 0.1; done; cat word; exit 3";
  const volumes = [{ name: "work", downwardAPI: { items } }];
  const name = await createPod({}, { restartPolicy: "Never", initContainers: [shell("wait", script)], volumes });
  const containerStatuses = [{ state: { waiting: { reason: "PodInitializing" } } }];
  await statusBecomes(name, { phase: "Pending", initContainerStatuses: [{ state: { running: {} } }] });
  await kube.patch("Pod", name, { metadata: { annotations: { word: "stop" } } }, namespace);
  const initContainerStatuses = [{ state: { terminated: { exitCode: 3, message: "stop" } } }];
  await statusBecomes(name, { phase: "Failed", initContainerStatuses, containerStatuses });
});

test.concurrent("what is written to an attached container arrives whole", async () => {
  const data = randomBytes(8 << 20);
  const script = `sha256sum | grep ${createHash("sha256").update(data).digest("hex")}`;
  const containers = [shell("read", script, { stdin: true, stdinOnce: true })];
  const name = await createPod({}, { restartPolicy: "Never", containers, volumes: [work] });
  await statusBecomes(name, { phase: "Running" });
  const stream = openStream(name, "attach?stdin=true&container=read");
  await once(stream, "open");
  for (let at = 0; at < data.length; at += 1 << 16) {
    stream.send(Buffer.concat([Buffer.of(0), data.subarray(at, at + (1 << 16))]));
  }
  stream.close();
  await statusBecomes(name, { phase: "Succeeded" });
});
