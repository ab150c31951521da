// What the containers of a Job do. A snapshot is a file that stands for the data of one etcd.
import type { ApiServer } from "./api-server";
import { Etcd, type Member } from "./etcd";
import { locate, readerOf } from "./files";
import type { Party } from "./process";

/** The member that has served a snapshot, as it was then. */
export interface Snapshot {
  etcd: Etcd;
  keys: Map<string, string>;
  image: string;
  /** The volumes of all members. */
  volumes: string[];
}

interface Host {
  /** What the member at that address has, if one answers. */
  download(namespace: string, url: string, caller: Party): Snapshot | undefined;
  /** Says whether the volume was empty. */
  fill(volume: string, etcd: Etcd, member: Member): boolean;
}

export class Tools {
  /** By volume and path. */
  readonly files = new Map<string, Snapshot | "corrupt">();
  readonly saved: Snapshot[] = [];
  readonly restored: Etcd[] = [];

  constructor(
    private readonly server: ApiServer,
    private readonly host: Host,
  ) {}

  /** Undefined for a file that is missing or corrupt. */
  snapshotIn(namespace: string, claimName: string, file: string) {
    const found = this.files.get(`${this.volumeOf(namespace, claimName)}/${file}`);
    return found === "corrupt" ? undefined : found;
  }

  /** Gives the container's last words if it fails. */
  run(pod: any, container: any): string | undefined {
    const { namespace, labels } = pod.metadata;
    const hasName = container.env?.some(({ name }) => name === "JOB_NAME");
    const words: string[] = [...container.command, ...(container.args ?? [])].map((word) =>
      hasName ? word.replace("$(JOB_NAME)", labels["job-name"]) : word,
    );
    const flag = (name: string) => words.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
    const place = (path: string) => {
      const { volume, file } = locate(pod, container, path);
      const claimName = volume?.persistentVolumeClaim?.claimName;
      const volumeName = this.volumeOf(namespace, claimName);
      return { claimName, file, volumeName, key: `${volumeName}/${file}` };
    };

    if (words[0] === "sh") {
      const [name, file] = words.slice(4);
      const keyOf = (one: string) => place(`${container.workingDir}/${one}`).key;
      return void this.files.set(keyOf(`${name}-latest.db`), this.files.get(keyOf(file)));
    }
    const [verb, path] = words.slice(words.indexOf("snapshot") + 1);
    const { claimName, file, key } = place(path);
    if (verb === "save") {
      const read = (name: string) => readerOf(this.server, pod, container, flag(name))();
      const snapshot = this.host.download(namespace, flag("endpoints"), { ca: read("cacert"), cert: read("cert") });
      if (!snapshot) return "Error: context deadline exceeded";
      this.files.set(key, snapshot);
      return void this.saved.push(snapshot);
    }
    if (verb !== "restore") throw new Error(`The model does not know the command ${words.join(" ")}.`);
    if (!this.files.has(key)) return `Error: open ${path}: no such file or directory`;
    if (!this.snapshotIn(namespace, claimName, file)) return "Error: expected sha256 [1], got [2]";
    const { volumeName } = place(flag("data-dir"));
    if (!volumeName) return undefined;
    const [name, url] = flag("initial-cluster").split("=");
    const etcd = new Etcd({ [name]: url }, flag("initial-cluster-token"));
    etcd.keys = new Map(this.snapshotIn(namespace, claimName, file).keys);
    etcd.source = `${claimName}/${file}`;
    if (!this.host.fill(volumeName, etcd, etcd.members[0])) return "Error: data-dir not empty or could not be read";
    return void this.restored.push(etcd);
  }

  private volumeOf(namespace: string, claimName: string): string | undefined {
    return this.server.find("PersistentVolumeClaim", claimName, namespace)?.spec.volumeName;
  }
}
