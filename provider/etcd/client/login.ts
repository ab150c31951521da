// How we get root's rights while etcd's auth is on. The claims record that, because auth is a part of their data.

import { readJsonMark } from "../../core/declaration";
import { MARK_PREFIX } from "../../core/ownership";
import type { ReadApi } from "../../core/reader";
import { ifPermitted, PodFailed, PodRefused } from "../../kube/errors";
import { CLAIMS, type Claim, type Pod, SECRETS } from "../../kube/objects";
import { isObject } from "../../util/json";
import { asClause, quoted } from "../../util/wording";
import { ask, type Contact, unlessUnreachable } from "./request";

export const ROOT = "root";

export const LOGIN_RECORD = `${MARK_PREFIX}login`;

export interface SecretKey {
  name: string;
  key: string;
}

export interface Login {
  /** We issue a certificate for root. A member takes it without a quorum too, which is not so for a password. */
  hasCertificate?: boolean;
  password?: SecretKey;
}

export function loginOn(claims: readonly Claim[]): Login {
  return claims.map((claim) => readJsonMark(claim, LOGIN_RECORD)).find(isObject) ?? {};
}

/** For the commands, which have no program to go by. */
export async function recordedLogin(api: ReadApi, pods: readonly Pod[]): Promise<Login> {
  const read = async ({ metadata, spec }: Pod): Promise<Claim | undefined> => {
    const name = spec.volumes?.find((volume) => volume.name === "data")?.persistentVolumeClaim?.claimName;
    return name ? ifPermitted(api.get(CLAIMS, { namespace: metadata.namespace, name })) : undefined;
  };
  return loginOn((await Promise.all(pods.map(read))).flatMap((claim) => claim ?? []));
}

/** The Secret of root's certificate that comes from the same CA as this issued server certificate. */
export function rootSecretName(server: string): string | undefined {
  return /-server-\d+$/.test(server) ? server.replace(/server(?=-\d+$)/, ROOT) : undefined;
}

export async function readPassword(
  api: ReadApi,
  namespace: string | undefined,
  { name, key }: SecretKey,
): Promise<string | undefined> {
  const encoded = (await api.get(SECRETS, { namespace, name }))?.data?.[key];
  return encoded ? Buffer.from(encoded, "base64").toString() : undefined;
}

/**
 * Logs in at the first member that answers, for a token that all of them take. It gives an empty one while auth is
 * off, and none without a quorum.
 */
export async function logIn(
  api: ReadApi,
  contacts: readonly Contact[],
  name: string,
  password: string,
): Promise<string | undefined> {
  const at = (contact: Contact): Promise<string> =>
    ask(api, { ...contact, user: {} }, "/auth/authenticate", { name, password }).then(
      ({ token }) => String(token),
      (error: unknown) => {
        if (error instanceof PodFailed && error.message.includes("authentication is not enabled")) return "";
        if (!(error instanceof PodRefused)) throw error;
        const hint = /[\r\n]$/.test(password)
          ? " That password ends in a line break, which counts as a part of it."
          : "";
        throw new PodRefused(`${asClause(error.message)}, for the user ${quoted(name)}.${hint}`);
      },
    );
  for (const contact of contacts) {
    const token = await unlessUnreachable(at(contact));
    if (token !== undefined) return token;
  }
  return undefined;
}
