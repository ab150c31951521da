// What a container finds in the Secrets and annotations that its pod mounts.
import type { ApiServer } from "./api-server";
import { remembered } from "./json";

export const textsOf = remembered(
  ({ data = {} }): Record<string, string> =>
    Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)])),
);

export function missingSecret(server: ApiServer, { metadata, spec }: any): string | undefined {
  const names = spec.volumes?.flatMap(({ secret }) => secret?.secretName ?? []) ?? [];
  return names.find((name) => !server.find("Secret", name, metadata.namespace));
}

/** The volume that holds a path, and the rest of the path. */
export function locate({ spec }: any, { volumeMounts = [] }: any, path = "") {
  const mount = volumeMounts.find(({ mountPath }) => path.startsWith(`${mountPath}/`));
  return {
    volume: spec.volumes?.find(({ name }) => name === mount?.name),
    file: path.slice(mount?.mountPath.length + 1),
  };
}

/** Reads a file each time that it is called. As under a kubelet, the last text stays when its Secret goes. */
export function readerOf(server: ApiServer, pod: any, container: any, path?: string): () => string | undefined {
  const { volume, file } = locate(pod, container, path);
  const item = volume?.downwardAPI?.items.find((one) => one.path === file);
  let text = item && pod.metadata.annotations?.[/'(.*)'/.exec(item.fieldRef.fieldPath)[1]];
  const read = () => {
    const secret = volume?.secret && server.find("Secret", volume.secret.secretName, pod.metadata.namespace);
    if (secret) text = textsOf(secret)[file];
    return text;
  };
  read();
  return read;
}
