// An EtcdLockserver whose certificates come from cert-manager, which must be installed already.

import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver } from "pulumi-kube-storage";

const config = new pulumi.Config();
const name = "global";
const namespace = config.get("namespace") ?? "vitess";
const clusterDomain = config.get("clusterDomain") ?? "cluster.local";

/** Gives the object's name once it is Ready, because the lockserver refuses a Secret that does not exist yet. */
function certManager(kind: "Issuer" | "Certificate", role: string, spec: object): pulumi.Output<string> {
  return new k8s.apiextensions.CustomResource(`${name}-${role}`, {
    apiVersion: "cert-manager.io/v1",
    kind,
    metadata: { name: `${name}-${role}`, namespace, annotations: { "pulumi.com/waitFor": "condition=Ready" } },
    spec,
  }).metadata.name;
}

/** Its Secret has the same name. */
function certificate(role: string, issuer: pulumi.Input<string>, spec: object): pulumi.Output<string> {
  return certManager("Certificate", role, {
    secretName: `${name}-${role}`,
    commonName: `${name}-${role}`,
    issuerRef: { kind: "Issuer", name: issuer },
    ...spec,
  });
}

// etcd serves whoever has a certificate from its CA, so it gets one of its own. That CA has a long life and keeps its
// key, because the members cannot follow a CA that is swapped inside their Secrets.
const ca = certificate("ca", certManager("Issuer", "self-signed", { selfSigned: {} }), {
  isCA: true,
  duration: `${20 * 365 * 24}h`,
  privateKey: { rotationPolicy: "Never" },
});
const issuer = certManager("Issuer", "issuer", { ca: { secretName: ca } });

// etcd checks a peer's wildcard by a reverse lookup, whose answer ends in the cluster's domain.
const withDomain = (host: string): string[] => [host, `${host}.${clusterDomain}`];
const members = withDomain(`*.${name}-peer.${namespace}.svc`);
const service = withDomain(`${name}-client.${namespace}.svc`);
// A member dials with both of its certificates.
const usages = ["digital signature", "key encipherment", "server auth", "client auth"];

const lockserver = new EtcdLockserver(name, {
  metadata: { namespace },
  resources: { requests: { cpu: "100m", memory: "256Mi" } },
  dataVolumeClaimTemplate: { resources: { requests: { storage: "20Gi" } } },
  tls: {
    serverSecretName: certificate("server", issuer, { usages, dnsNames: [...service, ...members] }),
    peerSecretName: certificate("peer", issuer, { usages, dnsNames: members }),
    clientSecretName: certificate("client", issuer, { usages: ["digital signature", "client auth"] }),
  },
});

export const address: pulumi.Output<string> = lockserver.address;
export const clientSecretName: pulumi.Output<string | undefined> = lockserver.clientSecretName;
