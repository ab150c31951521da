// The user's own Secrets and snapshots, which the model's namespace holds from the start.
import { issue } from "../../provider/util/x509";
import type { ModelCluster } from "../model/cluster";
import { Etcd } from "../model/etcd";
import { BYSTANDER } from "./reading";

const ROLES = ["server", "peer", "client"];
const AUTHORITIES = ["a", "b"];

export const ownSecrets = (authority: string) =>
  Object.fromEntries(ROLES.map((role) => [`${role}SecretName`, `$id-${role}-${authority}`]));
export const archived = (file: string) => ({ claimName: "$id-archive", file });

async function issueAll(id: string) {
  const life = { notBefore: Date.UTC(2029, 0), notAfter: Date.UTC(2129, 0) };
  const hosts = [`${id}-one`, `${id}-two`].flatMap((name) => [
    `${name}-client.${id}.svc`,
    ...[0, 1, 2, 3, 4].map((ordinal) => `${name}-${ordinal}.${name}-peer.${id}.svc`),
  ]);
  const secrets: Record<string, object> = {};
  for (const authority of AUTHORITIES) {
    const issuer = await issue({ commonName: authority, ...life });
    for (const role of ROLES) {
      const { cert, key } = await issue({ commonName: role, ...life, issuer, hosts });
      secrets[`${id}-${role}-${authority}`] = {
        "ca.crt": btoa(issuer.cert),
        "tls.crt": btoa(cert),
        "tls.key": btoa(key),
      };
    }
  }
  return secrets;
}

let issued: ReturnType<typeof issueAll> | undefined;

export async function addBelongings({ server, node }: ModelCluster, id: string) {
  const metadata = (name: string) => ({ name, namespace: id, labels: { [BYSTANDER]: "true" } });
  issued ??= issueAll(id);
  for (const [name, data] of Object.entries(await issued)) server.create("Secret", { metadata: metadata(name), data });
  const capacity = { storage: "1Gi" };
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: capacity }, volumeName: "archive" };
  const claim = server.create("PersistentVolumeClaim", { metadata: metadata(`${id}-archive`), spec });
  server.update(claim, { status: { phase: "Bound", capacity } });
  server.remove({ kind: "PersistentVolume", metadata: { name: "archive" } });
  const claimRef = { name: claim.metadata.name, namespace: id, uid: claim.metadata.uid };
  const volume = server.create("PersistentVolume", { metadata: { name: "archive" }, spec: { capacity, claimRef } });
  server.update(volume, { status: { phase: "Bound" } });
  for (const key of ["archive/monday.db", "archive/friday.db"].filter((one) => !node.tools.files.has(one)))
    node.tools.files.set(key, { etcd: new Etcd({}), keys: new Map(), image: "", volumes: [] });
  node.tools.files.set("archive/corrupt.db", "corrupt");
}
