// The arguments `users` and `rootPassword`.

import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, Values } from "../../../core/field";
import { dnsLabel, dnsSubdomain, type Rule } from "../../../core/names";
import { boolean, map, object, type Shape, set, text } from "../../../core/shape";
import { hasUnknown, type Json, keysOf, member, UNKNOWN } from "../../../util/json";
import { childPath, getAt } from "../../../util/path";
import { count } from "../../../util/wording";
import { ROOT } from "../../client/login";
import { hasFeature, versionOf } from "../../shared/versions";
import { userSecretsOf } from "../model/users";

const user = object({ prefixes: set(text(undefined, { keepEmpty: true })), readOnly: boolean }, ["prefixes"]);
const users = map(user, dnsLabel);

/** An empty object is kept, because it turns auth on. */
const shape: Shape = {
  type: "object or false",
  read(value, path, faults) {
    if (typeof value === "object") return users.read(value, path, faults) ?? {};
    if (boolean.read(value, path, []) !== false)
      faults.push({ path, message: "must be an object of users, or false." });
    return false;
  },
};

const secretKey: Rule = (key) => (/^[-.\w]+$/.test(key) ? undefined : 'must be letters, digits, "-", "_" and ".".');

export const USER_FIELDS: readonly Field<"users" | "rootPassword">[] = [
  {
    path: "users",
    shape,
    effect: "patch",
    consequence: "Users get or lose their certificates and their keys. No member restarts.",
    outcome: (before, after) => {
      const added = keysOf(after).filter((name) => !keysOf(before).includes(name)).length;
      return added > 0 ? `Issues a certificate for ${count(added, "new user")}.` : null;
    },
  },
  {
    path: "rootPassword",
    shape: object({ name: text(dnsSubdomain), key: text(secretKey) }, ["name", "key"]),
    effect: "patch",
    consequence: "Says only how to log in. The password in etcd stays as it is.",
  },
];

export function userSecretNames(values: Values): Json | undefined {
  if (!values.users) return undefined;
  return values.users === UNKNOWN || hasUnknown(getAt(values, "metadata.name")) ? UNKNOWN : userSecretsOf(values);
}

export function userFaults(values: Values): Fault[] {
  if (!values.users || values.users === UNKNOWN) return [];
  const { name } = objectName(values);
  const faults = keysOf(values.users)
    .filter((one) => [ROOT, `${name}-server`, `${name}-peer`].includes(one))
    .map((one) => ({ path: childPath("users", one), message: "is a name that etcd itself uses. Choose another." }));
  if (member(values.tls, "serverSecretName") !== undefined) {
    faults.push({
      path: "users",
      message:
        "needs a CA to issue from, which Secrets of your own do not give. Set tls: {}, or add the users with etcdctl and set rootPassword.",
    });
  }
  if (typeof values.image === "string" && !hasFeature(versionOf(values.image), { 3: Infinity }))
    faults.push({ path: "users", message: "needs etcd 3.4 or later. Upgrade the image first." });
  return faults;
}
