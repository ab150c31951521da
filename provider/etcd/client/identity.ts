// Chooses the client certificate with which the provider connects to a member that serves TLS.

import type { ReadApi } from "../../core/reader";
import { type Pod, SECRETS, type Secret } from "../../kube/objects";
import { pemIn } from "./certificates";
import { rootSecretName } from "./login";
import { tlsOf } from "./mounted-tls";
import type { Contact } from "./request";

/**
 * Uses each member's own server certificate as the client certificate. etcd's gateway does the same, so it has the
 * right usage, and the member trusts it at every stage of a change of CA. `asRoot` prefers root's certificate from the
 * same CA. A pod is left out if its Secret lacks the certificate or the key.
 */
export async function contactsOf(api: ReadApi, pods: readonly Pod[], asRoot = false): Promise<Contact[]> {
  const secrets = new Map<string, Promise<Secret | undefined>>();
  const contacts = pods.map(async (pod): Promise<Contact[]> => {
    const settings = tlsOf(pod);
    // Where a member serves both schemes, an older etcd is reliable only over TLS.
    if (!settings) return [{ pod }];
    const { server, clientTrust: ca } = settings;
    const { namespace } = pod.metadata;
    const servername = `${pod.spec.hostname}.${pod.spec.subdomain}.${namespace}.svc`;
    const using = async (name: string | undefined): Promise<Contact | undefined> => {
      if (!name) return undefined;
      if (!secrets.has(name)) secrets.set(name, api.get(SECRETS, { namespace, name }));
      const secret = await secrets.get(name);
      const [cert, key] = [pemIn(secret, "tls.crt"), pemIn(secret, "tls.key")];
      return ca && cert && key ? { pod, tls: { ca, cert, key, servername } } : undefined;
    };
    const root = asRoot ? await using(rootSecretName(server)) : undefined;
    return root ? [{ ...root, user: {} }] : [(await using(server)) ?? []].flat();
  });
  return (await Promise.all(contacts)).flat();
}
