// conda-forge's Prometheus comes without promtool, so that is unpacked from Debian's package. Nothing is installed.
import { mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../dev/cluster/run";
import { findOnPath } from "../../dev/sandbox/conda";
import { installOnce } from "../../dev/sandbox/install";

export async function findPromtool() {
  return findOnPath("promtool") ?? join(await installOnce("debian_promtool", unpack), "promtool");
}

async function unpack(folder: string) {
  if (!findOnPath("apt-get")) throw new Error("The test of the alerts needs promtool or apt-get. Put one on PATH.");
  const work = join(folder, "work");
  mkdirSync(join(work, "lists/partial"), { recursive: true });
  const options = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}`, "APT::Sandbox::User=root"];
  const apt = (...args: string[]) => run("env", "-C", work, ...args, ...options.flatMap((option) => ["-o", option]));
  await apt("apt-get", "-q", "update");
  // Since Debian 13 it has a package of its own.
  const isSplit = (await apt("apt-cache", "search", "--names-only", "^promtool$")).trim() !== "";
  await apt("apt-get", "-q", "download", isSplit ? "promtool" : "prometheus");
  const archive = readdirSync(work).find((name) => name.endsWith(".deb"));
  await run("dpkg-deb", "--extract", join(work, archive), work);
  renameSync(join(work, "usr/bin/promtool"), join(folder, "promtool"));
  rmSync(work, { recursive: true });
}
