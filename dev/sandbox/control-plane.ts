import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import type { SandboxInfo } from "./description";
import { type Daemon, freePorts } from "./processes";

export type Starter = (name: string, command: string[]) => Daemon;

const CONTROLLERS = [
  "statefulset",
  "garbagecollector",
  "persistentvolume-binder",
  "pvc-protection",
  "pv-protection",
  "serviceaccount",
  "namespace",
  "disruption",
  "resourcequota",
  "job",
  "cronjob",
  "ttl-after-finished",
];

/** A controller manager refuses the name of a controller that it does not have. */
function controllersOf(kubernetes: string): string[] {
  const minor = Number(kubernetes.split(".")[1]);
  return minor >= 34 ? [...CONTROLLERS, "volumeattributesclass-protection-controller"] : CONTROLLERS;
}

export type Flags = Record<string, string | number | boolean>;

export function command(program: string, flags: Flags): string[] {
  return [program, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
}

/** Kubernetes 1.20 deletes finished Jobs only behind a gate, which later releases do not know. */
function gatesFor(kubernetes: string): Record<string, string> {
  return /^1\.20\b/.test(kubernetes) ? { "feature-gates": "TTLAfterFinished=true" } : {};
}

function etcdCommand({ tools, dir }: SandboxInfo, clientUrl: string, peerUrl: string): string[] {
  return command(tools.etcd, {
    "data-dir": join(dir, "etcd"),
    "listen-client-urls": clientUrl,
    "advertise-client-urls": clientUrl,
    "listen-peer-urls": peerUrl,
    "initial-advertise-peer-urls": peerUrl,
    "initial-cluster": `default=${peerUrl}`,
    "unsafe-no-fsync": true,
  });
}

/** Writes the API server's keys into the sandbox, and returns the command that uses them. */
function apiServerCommand(sandbox: SandboxInfo, etcdUrl: string, flags: Flags): string[] {
  const file = (name: string, content: string | Buffer): string => {
    writeFileSync(join(sandbox.dir, name), content, { mode: 0o600 });
    return join(sandbox.dir, name);
  };
  const signing = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return command(sandbox.tools.apiServer, {
    "etcd-servers": etcdUrl,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": new URL(sandbox.server).port,
    "endpoint-reconciler-type": "none",
    "service-cluster-ip-range": "10.96.0.0/16",
    "cert-dir": sandbox.dir,
    "tls-cert-file": file("serving.crt", sandbox.serving.cert),
    "tls-private-key-file": file("serving.key", sandbox.serving.key),
    "client-ca-file": file("ca.crt", sandbox.ca.cert),
    "token-auth-file": file("tokens.csv", `${sandbox.token},admin,admin,system:masters\n`),
    "authorization-mode": "RBAC",
    "service-account-issuer": sandbox.server,
    "service-account-key-file": file("accounts.pub", signing.publicKey.export({ type: "spki", format: "pem" })),
    "service-account-signing-key-file": file(
      "accounts.key",
      signing.privateKey.export({ type: "sec1", format: "pem" }),
    ),
    // Kubernetes 1.20 refuses pods until their account has a token Secret, which nothing here makes.
    "disable-admission-plugins": "ServiceAccount",
    ...gatesFor(sandbox.kubernetes),
    ...flags,
  });
}

/** Starts etcd and kube-apiserver, and waits until they serve. `flags` take the place of the API server's own. */
export async function startApiServer(sandbox: SandboxInfo, start: Starter, flags: Flags = {}): Promise<void> {
  const [etcdUrl = "", peerUrl = ""] = (await freePorts(2)).map((port) => `http://127.0.0.1:${port}`);
  const etcd = start("etcd", etcdCommand(sandbox, etcdUrl, peerUrl));
  await etcd.waitUntil(() => etcd.log().includes("ready to serve client requests"));
  await start("kube-apiserver", apiServerCommand(sandbox, etcdUrl, flags)).waitUntil(
    async () => (await answers(sandbox, "/readyz")) && answers(sandbox, "/api/v1/namespaces/default"),
  );
}

export function controllerManagerCommand({ tools, kubeconfig, kubernetes }: SandboxInfo, flags: Flags = {}): string[] {
  return command(tools.controllerManager, {
    kubeconfig,
    controllers: controllersOf(kubernetes).join(","),
    "secure-port": 0,
    "leader-elect": false,
    "kube-api-qps": 200,
    "kube-api-burst": 400,
    "pvclaimbinder-sync-period": "2s",
    ...gatesFor(kubernetes),
    ...flags,
  });
}

export function answers({ server, ca, token }: SandboxInfo, path: string): Promise<boolean> {
  const options = { ca: ca.cert, agent: false, timeout: 5000, headers: { authorization: `Bearer ${token}` } };
  return new Promise((resolve) => {
    const request = get(server + path, options, (response) => resolve(response.resume().statusCode === 200));
    request.on("timeout", () => request.destroy()).on("error", () => resolve(false));
  });
}
