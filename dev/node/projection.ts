// What the volumes that show API objects hold.
import type { ClusterView, Pod } from "../view";
import { readField } from "./environment";
import type { Files } from "./files";

type PodVolume = NonNullable<NonNullable<Pod["spec"]>["volumes"]>[number];

/** Empty for other kinds of volume. Throws when an object or a key is missing. */
export function filesOf(cluster: ClusterView, pod: Pod, { secret, configMap, downwardAPI }: PodVolume): Files {
  const reference = secret ? { ...secret, name: secret.secretName } : configMap;
  if (!reference) {
    const read = (path?: string): Buffer => Buffer.from(path ? readField(pod, path) : "");
    return Object.fromEntries(
      (downwardAPI?.items ?? []).map(({ path, fieldRef }) => [path, read(fieldRef?.fieldPath)]),
    );
  }
  const { name, items, optional } = reference;
  const object = (secret ? cluster.secrets : cluster.configMaps).get(name, pod.metadata?.namespace);
  if (!object && !optional) throw new Error(`${secret ? "secret" : "configmap"} "${name}" not found`);
  const data = decode(object?.data, secret ? "base64" : "utf8");
  if (!items?.length) return data;
  const files: Files = {};
  for (const { key, path } of items) {
    if (data[key]) files[path] = data[key];
    else if (!optional) throw new Error(`references non-existent ${secret ? "secret" : "config"} key: ${key}`);
  }
  return files;
}

function decode(data: Record<string, string> | undefined, encoding: BufferEncoding): Files {
  return Object.fromEntries(Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]));
}
