import { execFileSync } from "node:child_process";
import { basename, dirname } from "node:path";
import type { Container } from "./cluster";

const minorOf = (text: string): number => Number(/(?:: ?|:v)3\.(\d+)/.exec(text)?.[1] ?? 99);

export function isPullable({ image = "" }: Container): boolean {
  return !image.includes("missing");
}

export function isEtcd({ image = "", command }: Container): boolean {
  return basename(command?.[0] ?? "") === "etcd" || /(^|\/)etcd([:@]|$)/.test(image);
}

/** The etcd releases on this machine, which stand in for every etcd image. */
export class Images {
  private readonly releases: { folder: string; minor: number }[];

  constructor(binaries: string[]) {
    this.releases = binaries.map((binary) => ({
      folder: dirname(binary),
      minor: minorOf(execFileSync(binary, ["--version"], { encoding: "utf8", env: {} })),
    }));
  }

  /** The folder with the etcd and etcdctl whose version is nearest to the image's. */
  folderFor({ image = "" }: Container): string {
    const distance = ({ minor }: { minor: number }): number => Math.abs(minor - minorOf(image));
    return this.releases.reduce((best, release) => (distance(release) < distance(best) ? release : best)).folder;
  }
}
