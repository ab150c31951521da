import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Kube } from "../../dev/kube";
import type { SandboxInfo } from "../../dev/sandbox";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { unique } from "./names";

export { unique };

/** The cluster that all test files share. It must never get a default StorageClass. */
export const sandbox: SandboxInfo = JSON.parse(readFileSync(String(process.env.KUBE_STORAGE_SANDBOX), "utf8"));

/** The administrator's client, independent of the provider. */
export const kube = new Kube(sandbox.kubeconfig);

/** Retries until `check` stops throwing, and returns its result. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/** Writes a file into the sandbox, objects as JSON, and returns its path. */
export function scratchFile(content: string | object, name = unique("file")) {
  const path = join(sandbox.dir, name);
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

export async function createNamespace(prefix = "test", labels: Record<string, string> = {}) {
  const name = unique(prefix);
  await kube.create("Namespace", { metadata: { name, labels } });
  return name;
}

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

/** Gives an RBAC subject rules, in one namespace or everywhere, and waits until the API server honours them. */
export async function grant(
  subject: { kind: string; name: string; namespace?: string },
  rules: Rule[],
  { admin = kube, namespace }: { admin?: Kube; namespace?: string } = {},
) {
  const metadata = { name: unique("role") };
  await admin.create("ClusterRole", { metadata, rules });
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: metadata.name };
  const binding = { metadata: { ...metadata, namespace }, roleRef, subjects: [subject] };
  await admin.create(namespace ? "RoleBinding" : "ClusterRoleBinding", binding);
  const user = subject.namespace ? `system:serviceaccount:${subject.namespace}:${subject.name}` : subject.name;
  const [{ apiGroups, resources, verbs }] = rules;
  const [resource, subresource] = resources[0].split("/");
  const spec = { user, resourceAttributes: { group: apiGroups[0], resource, subresource, verb: verbs[0], namespace } };
  await eventually(async () => {
    const review: any = await admin.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    expect(review.status.allowed).toBe(true);
  });
}

/** A user who signs in with a token and has only the given rights. Deleting its ServiceAccount revokes the token. */
export async function createUser(rules: Rule[] = [], cluster = sandbox) {
  const admin = cluster === sandbox ? kube : new Kube(cluster.kubeconfig);
  const subject = { kind: "ServiceAccount", name: unique("user"), namespace: "default" };
  await admin.create("ServiceAccount", { metadata: { name: subject.name, namespace: subject.namespace } });
  const path = `/api/v1/namespaces/default/serviceaccounts/${subject.name}/token`;
  const { token } = (await admin.request<any>("POST", path, { spec: {} })).status;
  if (rules.length > 0) await grant(subject, rules, { admin });
  return { subject, token: token as string, kubeconfig: scratchFile(kubeconfigFor(cluster, { token })) };
}
