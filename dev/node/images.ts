import { execFileSync } from "node:child_process";
import { basename, dirname, join } from "node:path";
import type { Container } from "../view";
import { copyWithOwnResolver } from "./resolver";

const minorOf = (text: string): number => Number(/(?:: ?|:v)3\.(\d+)/.exec(text)?.[1] ?? 99);

/** A test gets ImagePullBackOff by putting the word "missing" in an image's name or tag. */
export function isPullable({ image = "" }: Container): boolean {
  return !image.includes("missing");
}

export const ETCD_PROGRAMS = ["etcd", "etcdctl", "etcdutl"];

export function isShell({ image = "", command = [], args = [] }: Container): boolean {
  const [program = "", flag] = [...command, ...args];
  return /(^|\/)busybox([:@]|$)/.test(image) && basename(program) === "sh" && flag === "-c";
}

export function isRunnable(container: Container): boolean {
  const { image = "", command } = container;
  return ETCD_PROGRAMS.includes(basename(command?.[0] ?? "")) || /(^|\/)etcd([:@]|$)/.test(image) || isShell(container);
}

interface Release {
  folder: string;
  minor: number;
}

/** The etcd releases on this machine, which stand in for every etcd image. */
export class Images {
  private readonly releases: Release[];

  constructor(
    binaries: string[],
    private readonly folder: string,
  ) {
    this.releases = binaries.map((binary) => ({
      folder: dirname(binary),
      minor: minorOf(execFileSync(binary, ["--version"], { encoding: "utf8", env: {} })),
    }));
  }

  /** The release whose version is nearest to the image's. */
  releaseFor({ image = "" }: Container): Release {
    const distance = ({ minor }: Release): number => Math.abs(minor - minorOf(image));
    return this.releases.reduce((best, release) => (distance(release) < distance(best) ? release : best));
  }

  /** A copy of one of the release's programs, which reads its resolver's files from its working directory. */
  copyOf(release: Release, program: string): string {
    return copyWithOwnResolver(join(release.folder, program), join(this.folder, `3.${release.minor}`));
  }
}
