// What the volumes that show API objects hold.
import type { ClusterView, Pod } from "../view";
import { readField } from "./environment";
import type { Files } from "./files";

type PodVolume = NonNullable<NonNullable<Pod["spec"]>["volumes"]>[number];
type Source = NonNullable<NonNullable<PodVolume["projected"]>["sources"]>[number];

/** Empty for other kinds of volume. Throws when an object or a key is missing. */
export function filesOf(
  cluster: ClusterView,
  pod: Pod,
  { secret, configMap, downwardAPI, projected }: PodVolume,
): Files {
  const sources = projected?.sources ?? [
    { secret: secret && { ...secret, name: secret.secretName }, configMap, downwardAPI },
  ];
  return Object.assign({}, ...sources.map((source) => project(cluster, pod, source)));
}

function project(cluster: ClusterView, pod: Pod, { secret, configMap, downwardAPI }: Source): Files {
  const reference = secret ?? configMap;
  if (!reference) {
    const read = (path?: string): Buffer => Buffer.from(path ? readField(pod, path) : "");
    return Object.fromEntries(
      (downwardAPI?.items ?? []).map(({ path, fieldRef }) => [path, read(fieldRef?.fieldPath)]),
    );
  }
  const { name, items, optional } = reference;
  const object = (secret ? cluster.secrets : cluster.configMaps).get(name, pod.metadata?.namespace);
  if (!object && !optional) throw new Error(`${secret ? "secret" : "configmap"} "${name}" not found`);
  const data = {
    ...decode(object?.data, secret ? "base64" : "utf8"),
    ...decode(object && "binaryData" in object ? object.binaryData : {}, "base64"),
  };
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
