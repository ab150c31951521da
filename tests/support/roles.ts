import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { createUser, grant, type Rule } from "./cluster";

const ROOT = join(__dirname, "../..");
const EXAMPLES = "examples/rbac";

/** What the three etcd resources need. */
export const ETCD_ROLES = ["etcd", "volumes", "patch-volumes"];

export interface Role {
  /** One rule for each verb on each resource, by a name such as `get pods/log`. */
  rights: Map<string, Rule>;
  /** Its comment says to bind it with a RoleBinding. */
  isNamespaced: boolean;
}

export function roleNames() {
  return readdirSync(join(ROOT, EXAMPLES)).map((file) => file.replace(".yaml", ""));
}

function readRole(file: string): Role {
  const text = readFileSync(join(ROOT, file), "utf8");
  const rights = new Map<string, Rule>();
  for (const rule of parse(text).rules) {
    for (const resource of rule.resources) {
      for (const verb of rule.verbs) {
        if (rights.has(`${verb} ${resource}`) || rule.apiGroups.length > 1)
          throw new Error(`${file} grants ${verb} on ${resource} more than once.`);
        rights.set(`${verb} ${resource}`, { ...rule, resources: [resource], verbs: [verb] });
      }
    }
  }
  return { rights, isNamespaced: /\bRoleBinding\b/.test(text) };
}

export const roleOf = (name: string) => readRole(`${EXAMPLES}/${name}.yaml`);

/** It may list neither quotas nor nodes. */
export const EARLIER_PREVIEW = readRole("tests/fixtures/rbac/earlier-preview.yaml");

export function without(name: string, ...rights: string[]) {
  const role = roleOf(name);
  for (const right of rights) if (!role.rights.delete(right)) throw new Error(`${name}.yaml does not grant ${right}.`);
  return role;
}

/** The role with a RoleBinding, whatever its comment says. */
export const inOneNamespace = (name: string): Role => ({ ...roleOf(name), isNamespaced: true });

const roleFor = (role: Role | string) => (typeof role === "string" ? roleOf(role) : role);

export const rulesOf = (role: Role | string) => [...roleFor(role).rights.values()];

/** The environment of a user who has these roles, each bound in the way that its comment says. */
export async function holderOf(roles: (Role | string)[], namespace?: string) {
  const { subject, kubeconfig } = await createUser();
  const bind = (role: Role) => grant(subject, rulesOf(role), role.isNamespaced ? { namespace } : {});
  await Promise.all(roles.map(roleFor).map(bind));
  return { KUBECONFIG: kubeconfig };
}
