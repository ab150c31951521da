// Real programs that run beside the sandbox's pods, such as an operator or vtctld. See docs/contributing/stand-ins.md.
import { mkdtempSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Kube } from "../kube";
import { FileSet } from "../node/files";
import { namespaceHosts, podAddress } from "../node/network";
import { copyWithOwnResolver, resolverFiles } from "../node/resolver";
import type { SandboxInfo } from "./index";
import { Daemon } from "./processes";

const REFRESH_MS = 250;
const WILDCARD = "0.0.0.0";
/** A name for the guest's own address. It is as long as the wildcard, so that it fits in its place. */
const OWN_NAME = "my-self";
/** Where Go's linker puts the first byte of a static program, on amd64 and on arm64. */
const LOAD_ADDRESSES = [0x400000, 0x10000];

export interface GuestCommand {
  /** The path of a static Go program. */
  program: string;
  args?: string[];
  /** Its whole environment. */
  env?: Record<string, string>;
  /** It listens on 0.0.0.0, and has no flag for that. Its copy listens on the guest's address instead. */
  listensEverywhere?: boolean;
}

/** A working directory and a loopback address. A program that runs there resolves names as a pod of the namespace does. */
export class Guest {
  private readonly daemons: Daemon[] = [];
  private readonly resolver: FileSet;
  private following?: Promise<void>;
  private isStopped = false;

  private constructor(
    private readonly sandbox: SandboxInfo,
    private readonly kube: Kube,
    private readonly namespace: string,
    readonly folder: string,
    readonly address: string,
  ) {
    this.resolver = new FileSet(join(folder, "etc"));
  }

  static async enter(sandbox: SandboxInfo, kube: Kube, namespace: string): Promise<Guest> {
    const folder = mkdtempSync(join(sandbox.dir, `guest-${namespace}-`));
    const guest = new Guest(sandbox, kube, namespace, folder, await podAddress(kube, basename(folder), namespace));
    await guest.publishHosts();
    guest.following = guest.follow();
    return guest;
  }

  /** The file to run in `folder` in place of the program. */
  copyOf({ program, listensEverywhere }: GuestCommand): string {
    const edit = listensEverywhere ? (bytes: Buffer): void => replaceWildcard(program, bytes) : undefined;
    return copyWithOwnResolver(program, join(this.sandbox.dir, "guest-programs"), edit);
  }

  /** Runs the program until `stop`, with its log in `folder`. */
  start(command: GuestCommand): Daemon {
    const { program, args = [], env = {} } = command;
    const daemon = new Daemon(basename(program), this.folder, [this.copyOf(command), ...args], {
      cwd: this.folder,
      env,
    });
    this.daemons.push(daemon);
    return daemon;
  }

  async publishHosts(): Promise<void> {
    const hosts = await namespaceHosts(this.kube, this.namespace);
    this.resolver.write(resolverFiles([[OWN_NAME, this.address], ...hosts], this.address));
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([this.following, ...this.daemons.map((daemon) => daemon.stop("SIGKILL"))]);
  }

  private async follow(): Promise<void> {
    while (!this.isStopped) {
      await sleep(REFRESH_MS);
      await this.publishHosts().catch(console.error);
    }
  }
}

/** Go's strings lie end to end, so the wildcard is told from a part of a URL by the variable that points to it. */
function replaceWildcard(program: string, bytes: Buffer): void {
  const variable = Buffer.alloc(16);
  variable.writeBigUInt64LE(BigInt(WILDCARD.length), 8);
  const isPointedTo = (address: number): boolean => {
    variable.writeBigUInt64LE(BigInt(address));
    return bytes.includes(variable);
  };
  let isReplaced = false;
  for (let at = bytes.indexOf(WILDCARD); at >= 0; at = bytes.indexOf(WILDCARD, at + 1)) {
    if (!LOAD_ADDRESSES.some((start) => isPointedTo(start + at))) continue;
    bytes.write(OWN_NAME, at);
    isReplaced = true;
  }
  if (!isReplaced) throw new Error(`Cannot keep ${program} on loopback. It has to be a static Go program.`);
}
