import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { answers, controllerManagerCommand, startApiServer } from "./control-plane";
import { describe, KUBERNETES, type SandboxInfo } from "./description";
import { Daemon, FRUGAL_GO, freePorts, removeOnExit } from "./processes";
import { root } from "./root";
import { findTools, furtherEtcds } from "./tools";

export type { SandboxInfo };

export interface SandboxOptions {
  /** For a benchmark, its programs get all the threads that they would have anywhere else. */
  isMeasured?: boolean;
  /** Also run kube-controller-manager and the stand-in node, so that claims bind and etcd pods run. */
  node?: boolean;
  /** Further etcd binaries, besides those of `KUBE_STORAGE_ETCDS`. A pod runs the version nearest to its image. */
  etcds?: string[];
  /** Runs once the API server is up, before any controller starts. */
  prepare?(sandbox: SandboxInfo): Promise<void>;
  /** The Kubernetes version. Defaults to `KUBE_STORAGE_KUBERNETES`, then 1.34.3. */
  kubernetes?: string;
}

export interface Sandbox extends SandboxInfo {
  stop(): Promise<void>;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Starts etcd and kube-apiserver on free loopback ports. They end with `stop()`, or with this process. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const kubernetes = options.kubernetes ?? (process.env.KUBE_STORAGE_KUBERNETES || KUBERNETES);
  const tools = await findTools(kubernetes);
  const [port = 0] = await freePorts(1);
  const dir = mkdtempSync(join(tmpdir(), "kube-storage-"));
  const dismissJanitor = removeOnExit(dir);
  const info = await describe({ dir, kubernetes, tools }, port);

  const daemons: Daemon[] = [];
  let node: Daemon | undefined;
  const start = (name: string, command: string[]): Daemon => {
    const daemon = new Daemon(name, dir, command, {
      env: { ...(options.isMeasured ? {} : FRUGAL_GO), ...process.env },
    });
    daemons.push(daemon);
    return daemon;
  };
  const stop = async (): Promise<void> => {
    await node?.stop("SIGTERM");
    await Promise.all(daemons.map((daemon) => daemon.stop("SIGKILL")));
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    dismissJanitor();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
  const onSignal = (signal: (typeof SIGNALS)[number]): void => {
    void stop().finally(() => process.exit(128 + constants.signals[signal]));
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);

  try {
    await startApiServer(info, start);
    await options.prepare?.(info);
    if (options.node) {
      const controllers = start("kube-controller-manager", controllerManagerCommand(info));
      const main = join(root, "build/dev/node/main.js");
      const etcds = [...furtherEtcds(), tools.etcd, ...(options.etcds ?? [])].flatMap((path) => ["--etcd", path]);
      const flags = ["--kubeconfig", info.kubeconfig, "--dir", join(dir, "node"), ...etcds];
      mkdirSync(join(dir, "node"));
      const standIn = start("node", [process.execPath, main, ...flags]);
      node = standIn;
      await standIn.waitUntil(() => /^ready$/m.test(standIn.log()));
      await controllers.waitUntil(() => answers(info, "/api/v1/namespaces/default/serviceaccounts/default"));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { ...info, stop };
}
