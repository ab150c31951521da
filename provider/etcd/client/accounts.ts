// etcd's users and roles. A role under our prefix marks what we have added, and is written before what it marks.

import { MARK_PREFIX } from "../../core/ownership";
import type { ReadApi } from "../../core/reader";
import { PodRefused } from "../../kube/errors";
import { itemsOf, member } from "../../util/json";
import type { EtcdView, MemberStatus } from "./calls";
import { ROOT } from "./login";
import { ask, NOTHING, unlessUnreachable } from "./request";

const USER_ROLE = `${MARK_PREFIX}users/`;
/** It has no rights, and says that we have turned auth on. */
export const AUTH_MARK = `${MARK_PREFIX}auth`;

export const roleOf = (user: string): string => USER_ROLE + user;

/** The keys are in base64. */
export type KeyRight = { permType: string; key: string; range_end: string };

export interface Accounts {
  isAuthOn: boolean;
  hasTurnedAuthOn: boolean;
  users: string[];
  /** By the name of each of our users, whether or not it exists yet: the rights of its role. */
  rights: Map<string, KeyRight[]>;
  /** The roles of root, and of those of our users that exist. */
  roles: Map<string, string[]>;
}

/** The view gets none without a leader, or if that stops answering meanwhile. */
export async function withAccounts(api: ReadApi, view: EtcdView | undefined): Promise<EtcdView | undefined> {
  return view?.leader ? { ...view, accounts: await unlessUnreachable(read(api, view.leader)) } : view;
}

async function read(api: ReadApi, leader: MemberStatus): Promise<Accounts> {
  const [isAuthOn, userList, roleList] = await Promise.all([
    refusesStrangers(api, leader),
    ask(api, leader, "/auth/user/list"),
    ask(api, leader, "/auth/role/list"),
  ]);
  const [users, allRoles] = [itemsOf(userList.users).map(String), itemsOf(roleList.roles).map(String)];
  const ours = allRoles.filter((role) => role.startsWith(USER_ROLE)).map((role) => role.slice(USER_ROLE.length));
  const rightsOf = async (name: string): Promise<[string, KeyRight[]]> => {
    const { perm } = await ask(api, leader, "/auth/role/get", { role: roleOf(name) });
    const rights = itemsOf(perm).map((right) => ({
      permType: String(member(right, "permType") ?? "READ"),
      key: String(member(right, "key") ?? ""),
      range_end: String(member(right, "range_end") ?? ""),
    }));
    return [name, rights];
  };
  const rolesOf = async (name: string): Promise<[string, string[]]> => [
    name,
    itemsOf((await ask(api, leader, "/auth/user/get", { name })).roles).map(String),
  ];
  const [rights, roles] = await Promise.all([
    Promise.all(ours.map(rightsOf)),
    Promise.all(users.filter((name) => name === ROOT || ours.includes(name)).map(rolesOf)),
  ]);
  return {
    isAuthOn,
    hasTurnedAuthOn: allRoles.includes(AUTH_MARK),
    users,
    rights: new Map(rights),
    roles: new Map(roles),
  };
}

/** etcd 3.4 has no call that says whether auth is on. Its gateway takes a certificate for nobody, so it shows that. */
function refusesStrangers(api: ReadApi, leader: MemberStatus): Promise<boolean> {
  return ask(api, { ...leader, user: undefined }, "/kv/range", NOTHING).then(
    () => false,
    (error: unknown) => {
      if (error instanceof PodRefused) return true;
      throw error;
    },
  );
}
