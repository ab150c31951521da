// An etcd as Bitnami's chart runs it by default. Its image cannot be pulled here, so the test sets up what that image's
// scripts would. KUBE_STORAGE_BITNAMI_CHART names the real chart, and without it a stand-in has the same names and labels.
import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUSYBOX_IMAGE } from "../../dev/cluster/images";
import { kube } from "./cluster";
import { Etcd, isReady } from "./etcd";
import { run } from "./foreign-set";
import { cluster, soon } from "./nodes";

/** The real image has a shell, which the guide uses. */
const SHELL = {
  initContainers: [
    {
      name: "shell",
      image: BUSYBOX_IMAGE,
      command: ["cp", "/bin/busybox", "/shell/sh"],
      volumeMounts: [{ name: "shell", mountPath: "/shell" }],
    },
  ],
  extraVolumes: [{ name: "shell", emptyDir: {} }],
  extraVolumeMounts: [{ name: "shell", mountPath: "/bin" }],
};
const READINESS = { httpGet: { path: "/health", port: 2379 }, periodSeconds: 2 };

function standInObjects(image: string, password: string) {
  const labels = Object.fromEntries(
    ["name", "instance", "component"].map((key) => [`app.kubernetes.io/${key}`, "etcd"]),
  );
  const object = (kind: string, name: string, rest: object) => ({
    apiVersion: kind === "StatefulSet" ? "apps/v1" : "v1",
    kind,
    metadata: { name, labels },
    ...rest,
  });
  const ports = Object.entries({ client: 2379, peer: 2380 });
  const service = { selector: labels, ports: ports.map(([name, port]) => ({ name, port, targetPort: name })) };
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" });
  const etcd = {
    name: "etcd",
    image,
    command: ["/usr/local/bin/etcd"],
    args: [
      "--data-dir=/bitnami/etcd/data",
      "--listen-client-urls=http://0.0.0.0:2379",
      "--advertise-client-urls=http://etcd:2379",
      "--auth-token=jwt,priv-key=/token/key.pem,sign-method=RS256",
    ],
    ports: ports.map(([name, containerPort]) => ({ name, containerPort })),
    readinessProbe: READINESS,
    volumeMounts: [
      { name: "data", mountPath: "/bitnami/etcd" },
      { name: "token", mountPath: "/token" },
      ...SHELL.extraVolumeMounts,
    ],
  };
  const volumes = [{ name: "token", secret: { secretName: "etcd-jwt-token" } }, ...SHELL.extraVolumes];
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return [
    object("Secret", "etcd", { stringData: { "etcd-root-password": password } }),
    object("Secret", "etcd-jwt-token", { stringData: { "key.pem": key } }),
    object("Service", "etcd", { spec: service }),
    object("StatefulSet", "etcd", {
      spec: {
        serviceName: "etcd-headless",
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { initContainers: SHELL.initContainers, containers: [etcd], volumes } },
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
      },
    }),
  ];
}

/** Gives a client that is logged in as root. */
export async function installBitnami(namespace: string, image: string, password: string) {
  const folder = mkdtempSync(join(cluster.dir, "chart-"));
  const [, registry, repository, tag] = /^([^/]+)\/(.*):(.*)$/.exec(image);
  const values = {
    ...SHELL,
    global: { security: { allowInsecureImages: true } },
    image: { registry, repository, tag },
    command: ["/usr/local/bin/etcd"],
    auth: { rbac: { rootPassword: password } },
    customReadinessProbe: READINESS,
    livenessProbe: { enabled: false },
  };
  mkdirSync(join(folder, "templates"));
  writeFileSync(join(folder, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: "etcd", version: "1.0.0" }));
  writeFileSync(join(folder, "values.yaml"), JSON.stringify(values));
  writeFileSync(
    join(folder, "templates/all.yaml"),
    standInObjects(image, password)
      .map((one) => JSON.stringify(one, null, 1))
      .join("\n---\n"),
  );
  await run(
    "helm",
    "install",
    "etcd",
    process.env.KUBE_STORAGE_BITNAMI_CHART ?? folder,
    "-n",
    namespace,
    "-f",
    join(folder, "values.yaml"),
  );
  await soon(async () => expect(isReady(await kube.get("Pod", "etcd-0", namespace))).toBe(true));
  const etcd = new Etcd(`etcd.${namespace}.svc:2379`);
  await etcd.ctl("user", "add", `root:${password}`);
  await etcd.ctl("auth", "enable");
  return (...words: string[]) => etcd.ctl(`--user=root:${password}`, ...words);
}
