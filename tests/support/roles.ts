import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { createUser, grant, type Rule } from "./cluster";
import type { Driver } from "./driver";

const ROOT = join(__dirname, "../..");
export const EXAMPLES = "examples/rbac";
export const RELEASED = "tests/fixtures/format-1/rbac";

export interface Role {
  /** One rule for each verb on each resource, by a name such as `get pods/log`. */
  rights: Map<string, Rule>;
  /** Its comment says to bind it with a RoleBinding. */
  isNamespaced: boolean;
}

export function roleNames(folder = EXAMPLES) {
  return readdirSync(join(ROOT, folder)).map((file) => file.replace(".yaml", ""));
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

export const roleOf = (name: string, folder = EXAMPLES) => readRole(`${folder}/${name}.yaml`);

export const rulesOf = (name: string, folder = EXAMPLES) => [...roleOf(name, folder).rights.values()];

/** The environment of a user who has these roles, each bound in the way that its comment says. */
export async function holderOf(roles: Role[], namespace?: string) {
  const { subject, kubeconfig } = await createUser();
  for (const { rights, isNamespaced } of roles) {
    if (rights.size > 0) await grant(subject, [...rights.values()], isNamespaced ? { namespace } : {});
  }
  return { KUBECONFIG: kubeconfig };
}

/** The environment of a user who has the roles in these files, in one namespace. */
export function envWithRoles(namespace: string, ...files: string[]) {
  return holderOf(
    files.map((file) => ({ ...readRole(file), isNamespaced: true })),
    namespace,
  );
}

/** From now on the stack has the rights that format 1 asked for, which include no ConfigMap and no port-forward. */
export async function useFormat1Role(stack: Driver, namespace: string) {
  Object.assign(stack.env, await envWithRoles(namespace, `${RELEASED}/etcd-lockserver.yaml`));
}
