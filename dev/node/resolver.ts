// Gives a static Go program the cluster's names, without root and without a change to this machine's resolver.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Files } from "./files";
import type { Host } from "./network";

/** Puts a copy of the program into `folder`. It reads its resolver's files from `etc` in its working directory. */
export function copyWithOwnResolver(program: string, folder: string, edit?: (bytes: Buffer) => void): string {
  const copy = join(folder, basename(program));
  if (existsSync(copy)) return copy;
  const bytes = readFileSync(program);
  for (const name of ["hosts", "resolv.conf", "nsswitch.conf"]) {
    const path = `/etc/${name}`;
    for (let at = bytes.indexOf(path); at >= 0; at = bytes.indexOf(path, at)) bytes.write(`etc//${name}`, at);
  }
  edit?.(bytes);
  mkdirSync(folder, { recursive: true });
  // Another process may want the same copy, and must not run half of one.
  const draft = `${copy}.${process.pid}`;
  writeFileSync(draft, bytes, { mode: 0o755 });
  renameSync(draft, copy);
  return copy;
}

/** The files of that `etc`. `nameserver` is an address of the sandbox at which no DNS server listens. */
export function resolverFiles(hosts: Iterable<Host>, nameserver: string): Files {
  return {
    hosts: Buffer.from([...hosts].map(([name, address]) => `${address} ${name}\n`).join("")),
    "nsswitch.conf": Buffer.from("hosts: files\n"),
    // Older Go asks DNS about an unknown name under .local all the same. That query must stay in the sandbox.
    "resolv.conf": Buffer.from(`nameserver ${nameserver}\n`),
  };
}
