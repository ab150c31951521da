// Turns a command as written for a container into one for this machine.
import { existsSync, mkdirSync } from "node:fs";
import { basename, join, normalize } from "node:path";
import { FRUGAL_GO } from "../sandbox/processes";
import type { ClusterView, Container, Pod } from "../view";
import { type Environment, expand } from "./environment";
import { ETCD_PROGRAMS, type Images, isShell } from "./images";
import type { Host, Network } from "./network";
import type { Volumes } from "./volumes";

export interface Machine {
  cluster: ClusterView;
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
  /** The hosts that the command names. */
  hosts: Host[];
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
export function scratchFolder(machine: Machine, pod: Pod, container: Container): string {
  return join(podFolder(machine, pod), "roots", container.name);
}

export async function toLaunch(
  machine: Machine,
  pod: Pod,
  container: Container,
  environment: Environment,
  command: string[],
): Promise<Launch> {
  const [first = "etcd", ...words] = command.map((word) => expand(word, environment));
  const mounts = createMounts(machine, pod, container, environment);
  // This machine's `sh` and tools run the script. Paths inside it are not rewritten, so it must use relative ones.
  // Only a shell gets its `workingDir`, because etcd's programs need theirs for the resolver's files.
  if (isShell(container) && basename(first) === "sh") {
    const cwd = mapPath(container.workingDir ?? "/", mounts);
    mkdirSync(cwd, { recursive: true });
    const args = [...words.slice(0, 2), ...words.slice(2).map((word) => mapPath(word, mounts))];
    return { file: "/bin/sh", args, env: { ...environment, PATH: process.env.PATH ?? "" }, cwd, hosts: [] };
  }
  // The etcd images have no entrypoint and no shell.
  if (!ETCD_PROGRAMS.includes(basename(first))) throw new Error(`exec: "${first}": executable file not found in $PATH`);

  const release = machine.images.releaseFor(container);
  const lacksEtcdutl = basename(first) === "etcdutl" && release.minor < 5;
  const program = lacksEtcdutl ? "etcdctl" : basename(first);
  const written = lacksEtcdutl ? words.filter((word) => !/^--(bump-revision=|mark-compacted)/.test(word)) : words;
  const settings: Environment = { ...environment, ...(lacksEtcdutl && { ETCDCTL_API: "3" }) };
  const prefix = `${program.toUpperCase()}_`;
  for (const [flag, value] of Object.entries(defaultsOf(program, release.minor))) {
    const isFlagged = written.some((word) => word.replace(/^-+/, "").split("=")[0] === flag);
    if (!isFlagged) settings[prefix + flag.toUpperCase().replaceAll("-", "_")] ??= value;
  }

  const hosts: Host[] = [];
  const translate = async (text: string): Promise<string> => {
    const local = machine.network.localise(mapPath(text, mounts), pod);
    hosts.push(...(await machine.network.hostsIn(local, pod)));
    return local;
  };
  const env: Environment = { ...FRUGAL_GO };
  for (const [name, value] of Object.entries(settings)) {
    env[name] = name.startsWith(prefix) ? await translate(value) : value;
  }
  const args = await Promise.all(written.map(translate));
  return {
    file: machine.images.copyOf(release, program),
    args,
    env,
    cwd: scratchFolder(machine, pod, container),
    hosts,
  };
}

function defaultsOf(program: string, minor: number): Environment {
  // Every connection comes from 127.0.0.1, which no peer's certificate names.
  const skip = `${minor < 6 ? "experimental-" : ""}peer-skip-client-san-verification`;
  return { ...ADDRESS_DEFAULTS[program], ...(program === "etcd" && { [skip]: "true" }) };
}

type Mount = [path: string, folder: string];

/** Deepest first, ending with the container's root. It throws if a file is in the way of a sub-path. */
export function createMounts(machine: Machine, pod: Pod, container: Container, environment: Environment): Mount[] {
  const mounts = (container.volumeMounts ?? []).map(({ name, mountPath, subPath = "", subPathExpr }): Mount => {
    const below = normalize(`/${subPathExpr ? expand(subPathExpr, environment) : subPath}`);
    return [mountPath.replace(/\/$/, ""), join(volumeFolder(machine, pod, name), below)];
  });
  mounts.sort(([a], [b]) => b.length - a.length).push(["", scratchFolder(machine, pod, container)]);
  for (const [, folder] of mounts) if (!existsSync(folder)) mkdirSync(folder, { recursive: true });
  return mounts;
}

export function volumeFolder(machine: Machine, pod: Pod, name: string): string {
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
