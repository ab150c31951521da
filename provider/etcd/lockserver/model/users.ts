// What the arguments `users` and `rootPassword` ask for.

import { objectName } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import { hasUnknown, isObject, keysOf, type StringMap } from "../../../util/json";
import type { Accounts } from "../../client/accounts";
import { type Login, loginOn, type SecretKey } from "../../client/login";
import type { Lockserver } from "./live";

export interface User {
  prefixes: string[];
  readOnly?: boolean;
}

/** Undefined without users, and in a preview that does not know yet. */
export function askedUsers({ users }: Values): Map<string, User> | undefined {
  return isObject(users) && !hasUnknown(users)
    ? new Map(Object.entries(users as unknown as Record<string, User>))
    : undefined;
}

export function askedPassword({ rootPassword }: Values): SecretKey | undefined {
  return isObject(rootPassword) && !hasUnknown(rootPassword) ? (rootPassword as unknown as SecretKey) : undefined;
}

/** By user. The names stay the same, whichever CA has signed what is in the Secrets. */
export function userSecretsOf(values: Values): StringMap {
  const { name } = objectName(values);
  return Object.fromEntries(keysOf(values.users).map((user) => [user, `${name}-user-${user}`]));
}

export function holdsOurs({ hasTurnedAuthOn, rights }: Accounts): boolean {
  return hasTurnedAuthOn || rights.size > 0;
}

/** Root keeps its certificate until etcd has been seen to hold nothing of ours, so that no kill locks us out. */
export function loginOf(values: Values, { claims, etcd }: Lockserver): Login {
  const isLeft = loginOn(claims).hasCertificate && (!etcd?.accounts || holdsOurs(etcd.accounts));
  return { hasCertificate: Boolean(values.users) || isLeft || undefined, password: askedPassword(values) };
}
