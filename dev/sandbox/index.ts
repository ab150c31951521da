import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createAuthority, issueServingCertificate, type KeyPair } from "./certificates";
import { answers, apiServerCommand, controllerManagerCommand, etcdCommand } from "./control-plane";
import { kubeconfigFor } from "./kubeconfig";
import { Daemon, freePorts, removeOnExit } from "./processes";
import { root } from "./root";
import { findTools, type Tools } from "./tools";

export interface SandboxOptions {
  /** Also run kube-controller-manager and the stand-in node, so that claims bind and etcd pods run. */
  node?: boolean;
  /** Further etcd binaries, besides those of `KUBE_STORAGE_ETCDS`. A pod runs the version nearest to its image. */
  etcds?: string[];
  /** Runs once the API server is up, before any controller starts. */
  prepare?(sandbox: SandboxInfo): Promise<void>;
  /** The Kubernetes version. Defaults to `KUBE_STORAGE_KUBERNETES`, then 1.34.3. */
  kubernetes?: string;
}

/** Plain data, so that it can be handed to other processes. */
export interface SandboxInfo {
  dir: string;
  kubernetes: string;
  server: string;
  /** The path of the administrator's kubeconfig, which holds `token`. */
  kubeconfig: string;
  token: string;
  ca: KeyPair;
  serving: KeyPair;
  tools: Tools;
  /** The whole environment for a child: it points `pulumi` and `kubectl` at the sandbox and at nothing else. */
  env: Record<string, string>;
}

export interface Sandbox extends SandboxInfo {
  stop(): Promise<void>;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Starts etcd and kube-apiserver on free loopback ports. They end with `stop()`, or with this process. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const kubernetes = options.kubernetes ?? (process.env.KUBE_STORAGE_KUBERNETES || "1.34.3");
  const tools = await findTools(kubernetes);
  const ca = await createAuthority();
  const serving = await issueServingCertificate(ca);
  const [apiPort, clientPort, peerPort] = await freePorts(3);
  const dir = mkdtempSync(join(tmpdir(), "kube-storage-"));
  const dismissJanitor = removeOnExit(dir);
  const kubeconfig = join(dir, "kubeconfig");
  const server = `https://127.0.0.1:${apiPort}`;
  const env = childEnvironment(dir, kubeconfig, tools);
  const info: SandboxInfo = { dir, kubernetes, server, kubeconfig, token: randomUUID(), ca, serving, tools, env };

  const daemons: Daemon[] = [];
  let node: Daemon | undefined;
  const start = (name: string, command: string[]): Daemon => {
    const daemon = new Daemon(name, dir, command);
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
    mkdirSync(join(dir, "state"));
    writeFileSync(kubeconfig, JSON.stringify(kubeconfigFor(info, { token: info.token })), { mode: 0o600 });
    const etcdUrl = `http://127.0.0.1:${clientPort}`;
    const etcd = start("etcd", etcdCommand(info, etcdUrl, `http://127.0.0.1:${peerPort}`));
    await etcd.waitUntil(() => etcd.log().includes("ready to serve client requests"));
    const apiServer = start("kube-apiserver", apiServerCommand(info, etcdUrl));
    await apiServer.waitUntil(
      async () => (await answers(info, "/readyz")) && answers(info, "/api/v1/namespaces/default"),
    );
    await options.prepare?.(info);
    if (options.node) {
      const controllers = start("kube-controller-manager", controllerManagerCommand(info));
      const main = join(root, "build/dev/node/main.js");
      const further = (process.env.KUBE_STORAGE_ETCDS ?? "").split(delimiter).filter(Boolean);
      const etcds = [...further, tools.etcd, ...(options.etcds ?? [])].flatMap((path) => ["--etcd", path]);
      const flags = ["--kubeconfig", kubeconfig, "--dir", join(dir, "node"), ...etcds];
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

function childEnvironment(dir: string, kubeconfig: string, tools: Tools): Record<string, string> {
  const inherited = Object.entries(process.env).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && !/^(PULUMI_|KUBERNETES_)/.test(entry[0]),
  );
  return {
    ...Object.fromEntries(inherited),
    PATH: [dirname(tools.pulumi), dirname(tools.kubectl), process.env.PATH].join(delimiter),
    KUBECONFIG: kubeconfig,
    KUBECACHEDIR: join(dir, "kubectl-cache"),
    PULUMI_HOME: join(dir, "pulumi"),
    PULUMI_BACKEND_URL: `file://${join(dir, "state")}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    CHECKPOINT_DISABLE: "1",
  };
}
