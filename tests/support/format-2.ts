// Puts a folder of fixtures/format-2 into a sandbox: its objects, the contents of its volumes, and its state.
import { execFileSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Kube } from "../../dev/kube";
import type { SandboxInfo } from "../../dev/sandbox";
import { issue, type KeyPair } from "../../provider/util/x509";
import { fixture } from "./cli";
import { Stack } from "./engine";

const digest = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 16);
const escaped = (text: string) => JSON.stringify(text).slice(1, -1);

export const disksOf = ({ dir }: SandboxInfo) => join(dir, "node/disk/volumes");
export const oursIn = (state) => state.deployment.resources.filter(({ type }) => type.includes("kube-storage:"));

export class Fixture {
  /** What belongs to one cluster, one backend or one private key, and what takes its place. */
  private readonly exchanged = new Map<string, string>();

  constructor(private readonly folder: string) {}

  /** A volume keeps its name, although that has the UID of its first claim. */
  read(name: string) {
    const exchange = (text: string, [from, to]: [string, string]) =>
      text.replaceAll(from, (_, at: number) => (text.endsWith("pvc-", at) ? from : to));
    return JSON.parse([...this.exchanged].reduce(exchange, readFileSync(this.path(`${name}.json`), "utf8")));
  }

  async restore(sandbox: SandboxInfo, kube: Kube) {
    const [{ urn, outputs }] = oursIn(this.read("state"));
    const stack = new Stack({ sandbox, project: urn.split("::")[1] });
    const backend = this.read("objects")[1].metadata.annotations["pulumi-kube-storage/backend"];
    this.exchanged
      .set(backend, digest(JSON.stringify(stack.env.PULUMI_BACKEND_URL)))
      .set(outputs.__state.cluster, digest(sandbox.ca.cert.replace(/-----[A-Z ]+-----|\s/g, "")))
      .set(outputs.__state.systemUid, (await kube.get("Namespace", "kube-system")).metadata.uid);
    const keys = await this.reissue();

    mkdirSync(disksOf(sandbox), { recursive: true });
    execFileSync("tar", ["--no-same-owner", "-xzf", this.path("volumes.tar.gz"), "-C", disksOf(sandbox)]);
    for (const index of this.read("objects").keys()) {
      const { kind, metadata, status: _status, ...object } = this.read("objects")[index];
      if (kind === "Secret") object.data["tls.key"] = btoa(keys.get(metadata.name));
      if (kind === "Service" && object.spec.clusterIP !== "None")
        Object.assign(object.spec, { clusterIP: undefined, clusterIPs: undefined });
      // The controller takes a bound claim whose volume is yet to come for lost.
      delete metadata.annotations?.["pv.kubernetes.io/bind-completed"];
      const created: any = await kube.create(kind, { ...object, metadata: { ...metadata, uid: undefined } });
      this.exchanged.set(metadata.uid, created.metadata.uid);
    }
    await stack.import(this.read("state"));
    return stack;
  }

  /**
   * The fixture has the certificates without their keys. Each gives way to one with the same names and lifetime, which
   * starts now, so that none ever becomes due. Gives the new keys by Secret.
   */
  private async reissue() {
    const keys = new Map<string, string>();
    let issuer: KeyPair;
    // The CA comes first.
    for (const { metadata, data } of this.read("objects").filter(({ kind }) => kind === "Secret")) {
      const pem = atob(data["tls.crt"]);
      const { subject, subjectAltName, validFrom, validTo } = new X509Certificate(pem);
      const notBefore = Date.now() - 3600_000;
      const pair = await issue({
        commonName: subject.replace("CN=", ""),
        hosts: subjectAltName?.split(", ").map((name) => name.replace(/^[^:]*:/, "")),
        notBefore,
        notAfter: notBefore + Date.parse(validTo) - Date.parse(validFrom),
        issuer,
      });
      issuer ??= pair;
      keys.set(metadata.name, pair.key);
      for (const form of [btoa, escaped, (text: string) => escaped(escaped(text))])
        this.exchanged.set(form(pem), form(pair.cert));
    }
    return keys;
  }

  private path(name: string) {
    return fixture(`format-2/${this.folder}/${name}`);
  }
}
