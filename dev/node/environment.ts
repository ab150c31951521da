import type { Kube } from "../kube";
import type { Container, Pod } from "../view";

export type Environment = Record<string, string>;
type Source = NonNullable<NonNullable<Container["env"]>[number]["valueFrom"]>;

/** Kubernetes' `$(NAME)` expansion: an unknown name stays as it is, and `$$` is one `$`. */
export function expand(text: string, environment: Environment): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
    name === undefined ? "$" : (environment[name] ?? match),
  );
}

/** A container's environment as the kubelet builds it. Throws when something that it refers to is missing. */
export async function environmentOf(kube: Kube, pod: Pod, container: Container): Promise<Environment> {
  const environment: Environment = Object.create(null);
  for (const { prefix = "", configMapRef, secretRef } of container.envFrom ?? []) {
    const data = await readData(kube, pod, configMapRef ? "ConfigMap" : "Secret", configMapRef ?? secretRef ?? {});
    for (const [name, value] of Object.entries(data)) environment[prefix + name] = value;
  }
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const resolved = valueFrom ? await readSource(kube, pod, valueFrom) : expand(value, environment);
    if (resolved !== undefined) environment[name] = resolved;
  }
  return environment;
}

async function readSource(kube: Kube, pod: Pod, source: Source): Promise<string | undefined> {
  if (source.fieldRef) return readField(pod, source.fieldRef.fieldPath);
  const reference = source.configMapKeyRef ?? source.secretKeyRef;
  if (!reference) throw new Error("the stand-in node reads only fieldRef, configMapKeyRef and secretKeyRef");
  const value = (await readData(kube, pod, source.configMapKeyRef ? "ConfigMap" : "Secret", reference))[reference.key];
  if (value === undefined && !reference.optional) throw new Error(`couldn't find key ${reference.key}`);
  return value;
}

export function readField(pod: Pod, path: string): string {
  const keys = /^(metadata)\.(labels|annotations)\['(.*)'\]$/.exec(path)?.slice(1) ?? path.split(".");
  return String(keys.reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], pod) ?? "");
}

async function readData(
  kube: Kube,
  pod: Pod,
  kind: "ConfigMap" | "Secret",
  { name = "", optional }: { name?: string; optional?: boolean },
): Promise<Environment> {
  const object = await kube.find(kind, name, pod.metadata?.namespace);
  if (!object && !optional) throw new Error(`${kind.toLowerCase()} "${name}" not found`);
  const decode = (value: string): string => (kind === "Secret" ? Buffer.from(value, "base64").toString() : value);
  return Object.fromEntries(Object.entries(object?.data ?? {}).map(([key, value]) => [key, decode(value)]));
}
