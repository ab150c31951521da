// The rules for snapshot files. A file may change its name, so they follow what is in it.
import type { ModelCluster } from "../model/cluster";
import type { Snapshot } from "../model/tools";
import { rule } from "./promise";

const isLink = (key: string) => key.endsWith("-latest.db");
const volumeOf = (key: string) => key.split("/")[0];

export class SnapshotFiles {
  /** Each snapshot that was on a volume at the last look, with its place. */
  private known = new Map<Snapshot, string>();
  /** Those that the schedule has saved, oldest first. */
  private readonly scheduled: Snapshot[] = [];

  constructor(private readonly cluster: ModelCluster) {}

  /**
   * After anything has happened. If that was a Job of the schedule, `keep` is the lowest number that the CronJob may
   * have. Gives a word for each snapshot that was pruned.
   */
  check(keep?: number): string[] {
    const { server, node } = this.cluster;
    const files = [...node.tools.files].filter(([key]) => server.find("PersistentVolume", volumeOf(key)));
    const present = new Map<Snapshot, string>();
    for (const [key, snapshot] of files) if (snapshot !== "corrupt" && !isLink(key)) present.set(snapshot, key);
    const saved = keep ? [...present.keys()].find((snapshot) => !this.known.has(snapshot)) : undefined;
    if (saved) this.scheduled.push(saved);

    // The rules for claims and disks judge the files that go with their volume.
    const lost = [...this.known].filter(
      ([snapshot, key]) => !present.has(snapshot) && server.find("PersistentVolume", volumeOf(key)),
    );
    const isSurplus = ([snapshot, key]: [Snapshot, string]) => {
      const place = this.scheduled.indexOf(snapshot);
      const newer = this.scheduled.slice(place + 1).filter((one) => volumeOf(present.get(one) ?? "") === volumeOf(key));
      return place >= 0 && snapshot.etcd === saved?.etcd && newer.length >= keep;
    };
    this.known = present;
    rule(
      "a snapshot goes only by the user's retention",
      lost.map((entry) => !isSurplus(entry) && `${entry[1].split("/")[1]} was deleted or overwritten`),
    );
    rule(
      "the latest snapshot is there",
      files.map(([key, snapshot]) => isLink(key) && !present.has(snapshot as Snapshot) && "its link dangles"),
    );
    return lost.map(() => "snapshot pruned");
  }
}
