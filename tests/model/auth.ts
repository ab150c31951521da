// etcd's users and roles, which are a part of its data.
import { X509Certificate } from "node:crypto";

/** An answer with which asking again does not help. */
export class Denied extends Error {}

/** Who calls. The gateway takes nobody's certificate for a user's. */
export interface Caller {
  cert?: string;
  token?: string;
  isGateway?: boolean;
}

const isRange = (a: any) => (b: any) => a.key === b.key && a.range_end === b.range_end;

export class Auth {
  isOn = false;
  users = new Map<string, { password?: string; roles: string[] }>();
  roles = new Map<string, any[]>();

  copy() {
    return Object.assign(new Auth(), structuredClone({ ...this }));
  }

  /** Every call of ours is one that only root may make. */
  admit({ cert, token, isGateway }: Caller) {
    if (!this.isOn) return;
    const name = token?.replace("token of ", "") ?? (cert && !isGateway && new X509Certificate(cert).subject.slice(3));
    if (!name) throw new Denied("etcdserver: user name is empty");
    if (!this.users.get(name)?.roles.includes("root")) throw new Denied("etcdserver: permission denied");
  }

  logIn({ name, password }: any) {
    if (!this.isOn) throw new Error("etcdserver: authentication is not enabled");
    if (!password || this.users.get(name)?.password !== password) throw new Denied("etcdserver: authentication failed");
    return { token: `token of ${name}` };
  }

  answer(call: string, { name, user = name, role = name, perm, ...range }: any): object {
    const { users, roles } = this;
    const must = (condition: unknown, words: string) => {
      if (!condition) throw new Error(`etcdserver: ${words}`);
    };
    const [kind, verb] = call.split("/");
    if (kind === "enable") must(users.get("root")?.roles.includes("root"), "root user does not have root role");
    if (!verb) {
      this.isOn = kind === "enable";
      return {};
    }
    const [all, key] = kind === "user" ? [users, user] : [roles, role];
    if (verb === "list") return { [`${kind}s`]: [...all.keys()] };
    must(all.has(key) !== (verb === "add"), `${kind} name ${verb === "add" ? "already exists" : "not found"}`);
    const answers: Record<string, () => unknown> = {
      "user/add": () => users.set(user, { roles: [] }),
      "user/delete": () => [must(!this.isOn || user !== "root", "invalid auth management"), users.delete(user)],
      "user/grant": () => [
        must(role === "root" || roles.has(role), "role not found"),
        users.get(user).roles.push(role),
      ],
      "user/revoke": () => this.revoke(role, [users.get(user)]),
      "role/add": () => roles.set(role, []),
      "role/delete": () => [roles.delete(role), this.revoke(role, [...users.values()])],
      "role/grant": () => roles.set(role, [...roles.get(role).filter((one) => !isRange(perm)(one)), perm]),
      "role/revoke": () =>
        roles.set(
          role,
          roles.get(role).filter((one) => !isRange(range)(one)),
        ),
    };
    if (verb === "get") return kind === "user" ? { roles: users.get(user).roles } : { perm: roles.get(role) };
    answers[call]();
    return {};
  }

  private revoke(role: string, users: { roles: string[] }[]) {
    for (const user of users) user.roles = user.roles.filter((one) => one !== role);
  }
}
