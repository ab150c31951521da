// A cluster with real kubelets, in namespaces of its own. See docs/contributing/cluster.md.
// The kubelet and kube-proxy come from conda-forge, and containerd, runc and the CNI plugins from Debian.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, KUBERNETES } from "../sandbox/description";
import { findTools, furtherEtcds } from "../sandbox/tools";
import { planCgroups } from "./cgroups";
import { cleanUp, loopDevices } from "./clean-up";
import { assembleImages } from "./images";
import { API_PORT, API_SERVICE_ADDRESS, type ClusterInfo, filesIn, HUB_ADDRESS } from "./layout";
import { inside, scriptPath } from "./namespaces";
import { findPrograms } from "./programs";

export interface Cluster extends ClusterInfo {
  /** The command that runs another one on the hub. Only there do the cluster's addresses and names mean anything. */
  onHub(cwd: string, command: readonly string[]): string[];
  stop(): Promise<void>;
}

/** The cluster ends with `stop()`, or with this process. */
export async function startCluster(): Promise<Cluster> {
  if (process.getuid?.() !== 0) {
    throw new Error(
      "The cluster needs root, for its namespaces, cgroups and loop devices. `npm run sandbox` and `npm test` need none.",
    );
  }
  const info = await prepare();
  const { dir } = info;
  const keeper = spawn(process.execPath, [scriptPath("keeper"), dir], {
    detached: true,
    env: info.programs.env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(keeper, "exit");
  const stop = async (): Promise<void> => {
    keeper.stdin.end();
    await exited;
    // The keeper may have been killed.
    await cleanUp(info);
  };
  const log = (): string => readFileSync(join(dir, "hub.log"), { encoding: "utf8", flag: "a+" });
  try {
    for (keeper.stdout.resume(); !/^ready$/m.test(log()); await sleep(100)) {
      if (keeper.stdout.readableEnded) throw new Error(`The cluster did not start.\n${log()}`);
    }
  } catch (error) {
    await stop();
    throw error;
  }
  const pid = Number(readFileSync(filesIn(dir).hubPid, "utf8"));
  return { ...info, onHub: (cwd, command) => inside(pid, cwd, command), stop };
}

async function prepare(): Promise<ClusterInfo> {
  const tools = await findTools(KUBERNETES);
  const programs = await findPrograms(tools, KUBERNETES);
  const images = await assembleImages(programs, [tools.etcd, ...furtherEtcds()]);
  const dir = mkdtempSync(join(tmpdir(), "kube-storage-cluster-"));
  const sandbox = await describe({ dir, kubernetes: KUBERNETES, tools }, API_PORT, [HUB_ADDRESS, API_SERVICE_ADDRESS]);
  const { description } = filesIn(dir);
  mkdirSync(join(dir, "bin"));
  const launcher = `#!/bin/sh\nexec node "$KUBE_STORAGE_NODES_SCRIPT" "$@"\n`;
  writeFileSync(join(dir, "bin/nodes"), launcher, { mode: 0o755 });
  const env = {
    ...sandbox.env,
    PATH: [join(dir, "bin"), dirname(programs.helm), sandbox.env.PATH].join(delimiter),
    ...Object.fromEntries(["CACHE", "CONFIG", "DATA"].map((kind) => [`HELM_${kind}_HOME`, join(dir, "helm")])),
    KUBE_STORAGE_NODES_SCRIPT: scriptPath("nodes-command"),
    KUBE_STORAGE_SANDBOX: description,
  };
  const info = {
    ...sandbox,
    ...images,
    env,
    programs,
    cgroups: planCgroups(basename(dir)),
    loopDevices: loopDevices(),
  };
  writeFileSync(description, JSON.stringify(info));
  return info;
}
