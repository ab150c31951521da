// The calls that take etcd's users to the wanted ones. Each leaves a state from which a later run can tell what is ours.

import type { Goal } from "../../../core/goal";
import { equal, type JsonObject } from "../../../util/json";
import { type Accounts, AUTH_MARK, type KeyRight, roleOf } from "../../client/accounts";
import type { CallName } from "../../client/grpc";
import { ROOT } from "../../client/login";
import { askedUsers, type User } from "../model/users";

export interface AccountChange {
  /** How a refresh words it. */
  drift: string;
  call: CallName;
  body: JsonObject;
}

const NO_PASSWORD = { no_password: true };
/** As the start of a range this is the first key, and as its end it leaves the range open. */
const NULL = Buffer.of(0);

/** UTF-8 has no byte 0xff, so the last byte can always be raised. */
function rightFor(prefix: string, readOnly: boolean | undefined): KeyRight {
  const start = Buffer.from(prefix);
  const end = Buffer.from(start.map((byte, index) => (index === start.length - 1 ? byte + 1 : byte)));
  const [key = "", range_end = ""] = [start, end].map((bytes) => (prefix ? bytes : NULL).toString("base64"));
  return { permType: readOnly ? "READ" : "READWRITE", key, range_end };
}

/** The declared names that somebody else has given to a user. */
export function takenNames({ values }: Goal, { users, rights }: Accounts): string[] {
  return [...(askedUsers(values)?.keys() ?? [])].filter((name) => users.includes(name) && !rights.has(name));
}

/** Rights are granted before others are revoked, so that a key which stays is never out of reach. */
function keeping(name: string, { prefixes, readOnly }: User, accounts: Accounts): AccountChange[] {
  const [role, rights, roles] = [roleOf(name), accounts.rights.get(name), accounts.roles.get(name)];
  const drift = `its user ${name} ${roles ? "has other rights" : "is missing"}`;
  const change = (call: CallName, body: JsonObject): AccountChange => ({ drift, call, body });
  const wanted = prefixes.map((prefix) => rightFor(prefix, readOnly));
  const lacking = wanted.filter((right) => !rights?.some((one) => equal(one, right)));
  const surplus = (rights ?? []).filter(
    (one) => !wanted.some((right) => equal({ ...one, permType: right.permType }, right)),
  );
  return [
    ...(rights ? [] : [change("/auth/role/add", { name: role })]),
    ...lacking.map((perm) => change("/auth/role/grant", { name: role, perm })),
    ...surplus.map(({ key, range_end }) => change("/auth/role/revoke", { role, key, range_end })),
    ...(roles ? [] : [change("/auth/user/add", { name, options: NO_PASSWORD })]),
    ...(roles?.includes(role) ? [] : [change("/auth/user/grant", { user: name, role })]),
    ...(roles ?? []).filter((one) => one !== role).map((one) => change("/auth/user/revoke", { name, role: one })),
  ];
}

function removing(name: string, { users }: Accounts): AccountChange[] {
  const drift = `its user ${name} still exists`;
  return [
    ...(users.includes(name) ? [{ drift, call: "/auth/user/delete" as const, body: { name } }] : []),
    { drift, call: "/auth/role/delete", body: { role: roleOf(name) } },
  ];
}

/** A root that somebody else has added keeps its password. Our certificate logs in as either. */
function turningOn({ rights, roles, hasTurnedAuthOn }: Accounts): AccountChange[] {
  const change = (call: CallName, body: JsonObject): AccountChange => ({ drift: "its auth is off", call, body });
  const own = roles.get(ROOT);
  return [
    ...(own || rights.has(ROOT) ? [] : [change("/auth/role/add", { name: roleOf(ROOT) })]),
    ...(own ? [] : [change("/auth/user/add", { name: ROOT, options: NO_PASSWORD })]),
    ...(own?.includes(ROOT) ? [] : [change("/auth/user/grant", { user: ROOT, role: ROOT })]),
    ...(hasTurnedAuthOn ? [] : [change("/auth/role/add", { name: AUTH_MARK })]),
    change("/auth/enable", {}),
  ];
}

/** Auth that was on before us stays on, and so does the root that it needs. */
function leaving(accounts: Accounts): AccountChange[] {
  const { isAuthOn, hasTurnedAuthOn, rights } = accounts;
  const drift = "its auth is still on";
  if (isAuthOn && hasTurnedAuthOn) return [{ drift, call: "/auth/disable", body: {} }];
  return [
    ...[...rights.keys()].flatMap((name) =>
      removing(name, isAuthOn && name === ROOT ? { ...accounts, users: [] } : accounts),
    ),
    ...(hasTurnedAuthOn ? [{ drift, call: "/auth/role/delete" as const, body: { role: AUTH_MARK } }] : []),
  ];
}

/** In the order in which they are sent. Auth comes on last, when every declared user has its rights. */
export function accountChanges(goal: Goal, accounts: Accounts): AccountChange[] {
  const users = askedUsers(goal.values);
  if (!users) return goal.values.users ? [] : leaving(accounts);
  const taken = takenNames(goal, accounts);
  const unwanted = [...accounts.rights.keys()].filter((name) => name !== ROOT && !users.has(name));
  return [
    ...unwanted.flatMap((name) => removing(name, accounts)),
    ...[...users].flatMap(([name, user]) => (taken.includes(name) ? [] : keeping(name, user, accounts))),
    ...(accounts.isAuthOn ? [] : turningOn(accounts)),
  ];
}
