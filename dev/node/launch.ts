// Turns a command as written for a container into one for this machine.
import { mkdirSync } from "node:fs";
import { basename, join, normalize } from "node:path";
import type { Cluster, Container, Pod } from "./cluster";
import { type Environment, expand } from "./environment";
import type { Images } from "./images";
import type { Network } from "./network";
import type { Volumes } from "./volumes";

export interface Machine {
  cluster: Cluster;
  network: Network;
  volumes: Volumes;
  images: Images;
  folder: string;
}

export interface Launch {
  file: string;
  args: string[];
  env: Environment;
  cwd: string;
}

/** Each program's own defaults for addresses. Left alone, they would mean this machine's localhost, not the pod's. */
const ADDRESS_DEFAULTS: Record<string, Environment> = {
  etcd: {
    "listen-client-urls": "http://localhost:2379",
    "listen-peer-urls": "http://localhost:2380",
    "advertise-client-urls": "http://localhost:2379",
    "initial-advertise-peer-urls": "http://localhost:2380",
  },
  etcdctl: { endpoints: "http://localhost:2379" },
};

export function podFolder(machine: Machine, pod: Pod): string {
  return join(machine.folder, "pods", pod.metadata?.uid ?? "");
}

/** The container's own file system, which a restart empties. */
export function scratchFolder(machine: Machine, pod: Pod): string {
  return join(podFolder(machine, pod), "root");
}

export async function toLaunch(
  machine: Machine,
  pod: Pod,
  container: Container,
  environment: Environment,
  command: string[],
): Promise<Launch> {
  // The etcd images have no entrypoint and no shell.
  const [first = "etcd", ...written] = command.map((word) => expand(word, environment));
  const program = basename(first);
  const defaults = ADDRESS_DEFAULTS[program];
  if (!defaults) throw new Error(`exec: "${first}": executable file not found in $PATH`);

  const cwd = scratchFolder(machine, pod);
  const mounts = mountsOf(machine, pod, container, environment);
  for (const [, folder] of mounts) mkdirSync(folder, { recursive: true });
  const translate = (text: string): Promise<string> => machine.network.mapHosts(mapPath(text, mounts), pod);

  const prefix = `${program.toUpperCase()}_`;
  const settings = { ...environment };
  for (const [flag, value] of Object.entries(defaults)) {
    const isFlagged = written.some((word) => word.replace(/^-+/, "").split("=")[0] === flag);
    if (!isFlagged) settings[prefix + flag.toUpperCase().replaceAll("-", "_")] ??= value;
  }
  const env: Environment = {};
  for (const [name, value] of Object.entries(settings)) {
    env[name] = name.startsWith(prefix) ? await translate(value) : value;
  }
  const args = await Promise.all(written.map(translate));
  return { file: join(machine.images.folderFor(container), program), args, env, cwd };
}

type Mount = [path: string, folder: string];

/** Deepest first, ending with the container's root. */
function mountsOf(machine: Machine, pod: Pod, container: Container, environment: Environment): Mount[] {
  const mounts = (container.volumeMounts ?? []).map(({ name, mountPath, subPath = "", subPathExpr }): Mount => {
    const below = normalize(`/${subPathExpr ? expand(subPathExpr, environment) : subPath}`);
    return [mountPath.replace(/\/$/, ""), join(volumeFolder(machine, pod, name), below)];
  });
  return [...mounts.sort(([a], [b]) => b.length - a.length), ["", scratchFolder(machine, pod)]];
}

function volumeFolder(machine: Machine, pod: Pod, name: string): string {
  const claimName = pod.spec?.volumes?.find((volume) => volume.name === name)?.persistentVolumeClaim?.claimName;
  if (!claimName) return join(podFolder(machine, pod), "volumes", name);
  const { claims, volumes } = machine.cluster;
  const volume = volumes.get(claims.get(claimName, pod.metadata?.namespace)?.spec?.volumeName);
  if (!volume) throw new Error(`persistentvolumeclaim "${claimName}" has no volume`);
  return machine.volumes.folderOf(volume);
}

function mapPath(text: string, mounts: Mount[]): string {
  return text.replace(/(?<=^|^-[\w-]+=)\/(?!dev\/).*/, (written) => {
    const path = normalize(written);
    const [mountPath = "", folder = ""] = mounts.find(([at]) => `${path}/`.startsWith(`${at}/`)) ?? [];
    return join(folder, path.slice(mountPath.length));
  });
}
