// A lockserver's TLS as its clients meet it.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { generate } from "selfsigned";
import { Images } from "../../dev/node/images";
import type { KeyPair } from "../../dev/sandbox/certificates";
import { kube, sandbox } from "./cluster";
import { isReady } from "./etcd";
import type { Lockserver } from "./lockserver";

const hostOf = ({ address }: Lockserver) => address.split(":")[0];

export async function credentialsIn(lockserver: Lockserver, secretName = "topo-client-tls") {
  const { data } = await kube.get("Secret", secretName, lockserver.namespace);
  const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((name) => atob(data[name]));
  return { ca, cert, key, servername: hostOf(lockserver) };
}

let etcdctl: string;

/** Runs the real etcdctl against the lockserver's address, which its certificate has to name. */
export async function ctl(
  lockserver: Lockserver,
  credentials: Partial<KeyPair & { ca: string }> | "plain",
  ...args: string[]
) {
  const folder = mkdtempSync(join(sandbox.dir, "etcdctl-"));
  const images = etcdctl ? undefined : new Images([sandbox.tools.etcd], folder);
  etcdctl ??= images.copyOf(images.releaseFor({ name: "etcd" }), "etcdctl");
  const pod = (await lockserver.pods()).find(isReady);
  mkdirSync(join(folder, "etc"));
  writeFileSync(join(folder, "etc/hosts"), `${pod.status.podIP} ${hostOf(lockserver)}\n`);
  writeFileSync(join(folder, "etc/nsswitch.conf"), "hosts: files\n");
  const flags = [`--endpoints=${credentials === "plain" ? "http" : "https"}://${lockserver.address}`];
  for (const [flag, part] of Object.entries({ cacert: "ca", cert: "cert", key: "key" })) {
    if (!credentials[part]) continue;
    writeFileSync(join(folder, flag), credentials[part]);
    flags.push(`--${flag}=${flag}`);
  }
  return (await promisify(execFile)(etcdctl, [...flags, ...args], { cwd: folder, env: {} })).stdout.trim();
}

/** The data of a Secret as cert-manager writes it. */
export async function secretData(
  ca: KeyPair,
  hosts: string[],
  { serverAuth = true, clientAuth = true, ...options }: any = {},
) {
  const altNames = hosts.map((value) => ({ type: 2, value }));
  const extensions: any[] = [{ name: "extKeyUsage", serverAuth, clientAuth }];
  if (hosts.length > 0) extensions.push({ name: "subjectAltName", altNames });
  const made = await generate([{ name: "commonName", value: "leaf" }], {
    keyType: "ec",
    algorithm: "sha256",
    ca,
    extensions,
    ...options,
  });
  return { "ca.crt": btoa(ca.cert), "tls.crt": btoa(made.cert), "tls.key": btoa(made.private) };
}

export async function secretNames({ namespace }: Lockserver) {
  return (await kube.list("Secret", namespace)).map(({ metadata }) => metadata.name);
}

/** No key is in the text, in PEM or as a Secret holds it. */
export function expectNoKey(text: string) {
  expect(text).not.toMatch(new RegExp(`PRIVATE KEY|${btoa("-----BEGIN PRIVATE")}`));
}
