// Reads the TLS settings from a pod or a pod template. The names here are a stored format.

import { readJsonMark } from "../../core/declaration";
import type { KubeObject } from "../../core/objects";
import { MARK_PREFIX } from "../../core/ownership";
import type { PodTemplate, StatefulSet } from "../../kube/objects";
import { isObject } from "../../util/json";
import { etcdContainerOf } from "./pod";

/** Unlike the client port, the peer port cannot serve HTTP and HTTPS at once, so TLS gets its own. */
export const SECURE_PEER_PORT = 2382;
/** A kubelet has no client certificate, so under TLS it probes the plain port of the metrics. */
export const HEALTH_PORT = 2381;

export const SERVER_VOLUME = "tls-server";
export const PEER_VOLUME = "tls-peer";
export const TRUST_VOLUME = "tls-trust";
/** etcd reads its CAs only at startup, so they are kept in the pod template, where a change restarts the members. */
export const CLIENT_TRUST_MARK = `${MARK_PREFIX}client-trust`;
export const PEER_TRUST_MARK = `${MARK_PREFIX}peer-trust`;

/** The names of the Secrets that a member presents, and the CAs that it trusts on each port, in PEM. */
export interface Certificates {
  server: string;
  peer: string;
  clientTrust: string;
  peerTrust: string;
}

export interface TlsSettings extends Certificates {
  /** Whether the member also speaks plain HTTP. It does with its peers only while TLS is turned on or off. */
  plainPeers: boolean;
  plainClients: boolean;
}

/** Undefined for a pod without our TLS. */
export function tlsOf(pod: PodTemplate): TlsSettings | undefined {
  const { [CLIENT_TRUST_MARK]: clientTrust, [PEER_TRUST_MARK]: peerTrust = "" } = pod.metadata?.annotations ?? {};
  if (clientTrust === undefined) return undefined;
  const secretIn = (volume: string): string =>
    pod.spec.volumes?.find(({ name }) => name === volume)?.secret?.secretName ?? "";
  const isPlain = (flag: string): boolean =>
    etcdContainerOf(pod)?.args?.some((word) => word.startsWith(`--${flag}=`) && word.includes("http://")) ?? false;
  return {
    server: secretIn(SERVER_VOLUME),
    peer: secretIn(PEER_VOLUME),
    clientTrust,
    peerTrust,
    plainPeers: isPlain("listen-peer-urls"),
    plainClients: isPlain("listen-client-urls"),
  };
}

/**
 * Records the TLS settings on the claims before each stage, because their data holds the peer URLs and outlives the
 * StatefulSet.
 */
export const TLS_RECORD = `${MARK_PREFIX}tls`;

/** The settings in a lockserver's StatefulSet, or in the record on one of its claims. */
export function tlsOn(object: KubeObject): TlsSettings | undefined {
  const template = (object as StatefulSet).spec.template;
  const record = readJsonMark(object, TLS_RECORD);
  return template ? tlsOf(template) : isObject(record) ? (record as unknown as TlsSettings) : undefined;
}
