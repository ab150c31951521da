// Who we are to a member that serves only TLS.

import type { Api } from "../../kube/api";
import { type Pod, SECRETS, type Secret } from "../../kube/objects";
import type { PodTls } from "../../kube/transport";
import { tlsOf } from "../tls/mounted";
import { pemIn } from "../tls/secret";

export interface Contact {
  pod: Pod;
  /** It holds a private key, so it must reach neither state nor a message. */
  tls?: PodTls;
}

export function servesTls(pod: Pod): boolean {
  // Where a member serves both schemes, an older etcd is reliable only over TLS.
  return tlsOf(pod) !== undefined;
}

/**
 * We present the member's own server certificate. etcd's gateway does so too, which is why it is fit for a client, and
 * the member trusts it at every stage of a change of CA. A pod whose Secret gives no certificate and key is left out.
 */
export async function contactsOf(api: Pick<Api, "get">, pods: readonly Pod[]): Promise<Contact[]> {
  const secrets = new Map<string, Promise<Secret | undefined>>();
  const contacts = pods.map(async (pod): Promise<Contact[]> => {
    const settings = tlsOf(pod);
    if (!settings || !servesTls(pod)) return [{ pod }];
    const { server: name, clientTrust: ca } = settings;
    const { namespace } = pod.metadata;
    if (name && !secrets.has(name)) secrets.set(name, api.get(SECRETS, { namespace, name }));
    const secret = await secrets.get(name);
    const [cert, key] = [pemIn(secret, "tls.crt"), pemIn(secret, "tls.key")];
    const servername = `${pod.spec.hostname}.${pod.spec.subdomain}.${namespace}.svc`;
    return ca && cert && key ? [{ pod, tls: { ca, cert, key, servername } }] : [];
  });
  return (await Promise.all(contacts)).flat();
}
