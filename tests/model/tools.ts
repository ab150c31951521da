// What the containers of a Job do. A snapshot is a file that stands for the data of one etcd.
import type { ApiServer } from "./api-server";
import { Buckets } from "./buckets";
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
  /** When each file was saved, in epoch seconds. A file without a time is never pruned. */
  readonly times = new Map<string, number>();
  readonly buckets = new Buckets();
  private moved = 0;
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
    const words: string[] = [...container.command, ...(container.args ?? [])].map((word) =>
      word.replace("$(JOB_NAME)", labels["job-name"]).replace("$(POD_NAME)", pod.metadata.name),
    );
    const flag = (name: string) => words.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
    const place = (path: string) => {
      const { volume, file } = locate(pod, container, path);
      const claimName = volume?.persistentVolumeClaim?.claimName;
      const volumeName = this.volumeOf(namespace, claimName);
      return { claimName, file, volumeName, key: `${volumeName}/${file}` };
    };

    if (container.env?.some(({ name }) => name === "STORE_URL")) {
      const scratch = { files: this.files, folder: place(`${container.workingDir}/`).key };
      const { error, message = error } = this.buckets.run(container, words, scratch);
      const state = { terminated: { exitCode: error ? 1 : 0, message } };
      if (container.name === "fetch")
        this.server.update(pod, { status: { initContainerStatuses: [{ name: container.name, state }] } });
      return error;
    }
    if (words[0] === "sh") return void this.rename(place(`${container.workingDir}/`).key, words.slice(4));
    if (container.name === "etcd" || words.includes("version")) return undefined;
    const download = () => {
      const read = (name: string) => readerOf(this.server, pod, container, flag(name))();
      return this.host.download(namespace, flag("endpoints"), { ca: read("cacert"), cert: read("cert") });
    };
    if (words.includes("endpoint")) return download() ? undefined : "Error: context deadline exceeded";
    const [verb, path] = words.slice(words.indexOf("snapshot") + 1);
    const { claimName, file, key } = place(path);
    if (verb === "save") {
      const snapshot = download();
      if (!snapshot) return "Error: context deadline exceeded";
      this.files.set(key, snapshot);
      this.times.set(key, Math.floor(this.server.now / 1000));
      return void this.saved.push(snapshot);
    }
    if (verb !== "restore") throw new Error(`The model does not know the command ${words.join(" ")}.`);
    if (!this.files.has(key)) return `Error: open ${path}: no such file or directory`;
    if (!this.snapshotIn(namespace, claimName, file)) return "Error: expected sha256 [1], got [2]";
    const { volumeName } = place(flag("data-dir"));
    // A restore's check and its trial start no member.
    if (!volumeName || labels["job-name"].endsWith("-trial")) return undefined;
    const [name, url] = flag("initial-cluster").split("=");
    const etcd = new Etcd({ [name]: url }, flag("initial-cluster-token"));
    etcd.keys = new Map(this.snapshotIn(namespace, claimName, file).keys);
    etcd.source = `${claimName}/${file}`;
    if (!this.host.fill(volumeName, etcd, etcd.members[0])) return "Error: data-dir not empty or could not be read";
    return void this.restored.push(etcd);
  }

  /** Whether the pod is that of a restore's check, whose etcd runs until its Job is deleted. */
  keepsRunning(pod: any) {
    return !!pod?.metadata.labels?.["job-name"] && pod.spec.containers.some(({ name }) => name === "etcd");
  }

  /** What the gateway of that etcd answers. */
  answer(path: string) {
    const header = { cluster_id: "1", member_id: "1", revision: "1" };
    return {
      status: 200,
      text: JSON.stringify(path.endsWith("/status") ? { header, dbSize: "20480", leader: "1" } : { header }),
    };
  }

  /** As the scripts in provider/etcd/lockserver/snapshots/files.ts, which tests/unit/snapshot-files.test.ts runs for real. */
  private rename(folder: string, [saved, file, name, keep, since]: string[]) {
    const { files, times } = this;
    const move = (from: string, to: string) => {
      files.set(folder + to, files.get(folder + from));
      times.set(folder + to, times.get(folder + from));
      files.delete(folder + from);
    };
    if (files.has(folder + file)) move(file, file.replace(/\.db$/, `-saved-${this.moved++}.db`));
    move(saved, file);
    if (!name) return;
    files.set(`${folder}${name}-latest.db`, files.get(folder + file));
    const isScheduled = (key: string) => {
      const minute = key.startsWith(`${folder}${name}-backup-`) && /-backup-(\d+)\.db$/.exec(key)?.[1];
      const late = Math.floor(times.get(key) / 60) - Number(minute);
      return !!minute && times.get(key) > Number(since) && late >= -60 && late <= 32 * 24 * 60;
    };
    if (!isScheduled(folder + file)) return;
    const older = [...files.keys()].filter(isScheduled).sort().slice(0, -Number(keep));
    for (const key of older) if (key !== folder + file) files.delete(key);
  }

  private volumeOf(namespace: string, claimName: string): string | undefined {
    return this.server.find("PersistentVolumeClaim", claimName, namespace)?.spec.volumeName;
  }
}
