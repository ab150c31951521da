// What TLS adds to a pod. Any change to this restarts the members of every etcd that uses TLS.

import type { JsonObject, StringMap } from "../../../util/json";
import {
  CLIENT_TRUST_MARK,
  PEER_TRUST_MARK,
  PEER_VOLUME,
  SECURE_PEER_PORT,
  SERVER_VOLUME,
  type TlsSettings,
  TRUST_VOLUME,
} from "../../client/mounted-tls";
import { CLIENT_PORT, PEER_PORT } from "../../client/pod";

const FOLDER = "/etc/etcd-tls";
const CLIENT_TRUST_FILE = "client-ca.crt";
const PEER_TRUST_FILE = "peer-ca.crt";

export const TLS_VOLUMES = [SERVER_VOLUME, PEER_VOLUME, TRUST_VOLUME];

const FILE_FLAGS = {
  "cert-file": `${FOLDER}/${SERVER_VOLUME}/tls.crt`,
  "key-file": `${FOLDER}/${SERVER_VOLUME}/tls.key`,
  "trusted-ca-file": `${FOLDER}/${TRUST_VOLUME}/${CLIENT_TRUST_FILE}`,
  "client-cert-auth": "true",
  "peer-cert-file": `${FOLDER}/${PEER_VOLUME}/tls.crt`,
  "peer-key-file": `${FOLDER}/${PEER_VOLUME}/tls.key`,
  "peer-trusted-ca-file": `${FOLDER}/${TRUST_VOLUME}/${PEER_TRUST_FILE}`,
  "peer-client-cert-auth": "true",
};

/** The flags that a program cannot set beside `tls`. */
export const TLS_FLAGS = [...Object.keys(FILE_FLAGS), "auto-tls", "peer-auto-tls", "listen-metrics-urls"];

/** For an `etcdctl` in a pod with the members' volumes. */
export const ETCDCTL_TLS_FLAGS = [
  `--cacert=${FILE_FLAGS["trusted-ca-file"]}`,
  `--cert=${FILE_FLAGS["cert-file"]}`,
  `--key=${FILE_FLAGS["key-file"]}`,
];

export function tlsFlags({ plainPeers, plainClients }: TlsSettings): StringMap {
  const listening = (secure: number, plain: number | false): string =>
    [...(plain ? [`http://0.0.0.0:${plain}`] : []), `https://0.0.0.0:${secure}`].join(",");
  return {
    "listen-peer-urls": listening(SECURE_PEER_PORT, plainPeers && PEER_PORT),
    // etcd tells the two schemes apart on one port, so the address stays the same while clients switch.
    "listen-client-urls": listening(CLIENT_PORT, plainClients && CLIENT_PORT),
    ...FILE_FLAGS,
  };
}

/** Whether a member with these settings gives out `https` as its own address. */
export function advertisesTls(tls: TlsSettings | undefined): boolean {
  return tls !== undefined && !tls.plainPeers;
}

export function tlsAnnotations(tls: TlsSettings | undefined): StringMap {
  return tls ? { [CLIENT_TRUST_MARK]: tls.clientTrust, [PEER_TRUST_MARK]: tls.peerTrust } : {};
}

export function tlsVolumes(tls: TlsSettings | undefined): JsonObject[] {
  if (!tls) return [];
  const item = (path: string, mark: string): JsonObject => ({
    path,
    fieldRef: { fieldPath: `metadata.annotations['${mark}']` },
  });
  const items = [item(CLIENT_TRUST_FILE, CLIENT_TRUST_MARK), item(PEER_TRUST_FILE, PEER_TRUST_MARK)];
  return [
    { name: SERVER_VOLUME, secret: { secretName: tls.server } },
    { name: PEER_VOLUME, secret: { secretName: tls.peer } },
    { name: TRUST_VOLUME, downwardAPI: { items } },
  ];
}

export function tlsMounts(tls: TlsSettings | undefined): JsonObject[] {
  return (tls ? TLS_VOLUMES : []).map((name) => ({ name, mountPath: `${FOLDER}/${name}`, readOnly: true }));
}
