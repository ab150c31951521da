import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { createUser, grant } from "./cluster";
import type { Driver } from "./driver";

/** The environment of a user who has the roles in these files, in one namespace. */
export async function envWithRoles(namespace: string, ...files: string[]) {
  const { subject, kubeconfig } = await createUser();
  for (const file of files) {
    await grant(subject, parse(readFileSync(join(__dirname, "../..", file), "utf8")).rules, { namespace });
  }
  return { KUBECONFIG: kubeconfig };
}

/** From now on the stack has the rights that format 1 asked for, which include no ConfigMap and no port-forward. */
export async function useFormat1Role(stack: Driver, namespace: string) {
  Object.assign(stack.env, await envWithRoles(namespace, "tests/fixtures/format-1/rbac/etcd-lockserver.yaml"));
}
