import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { createAuthority, issueServingCertificate, type KeyPair } from "./certificates";
import { kubeconfigFor } from "./kubeconfig";
import type { Tools } from "./tools";

export const KUBERNETES = "1.34.3";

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

/** Makes the keys and the kubeconfig of a control plane that also answers at the further `addresses`. */
export async function describe(
  { dir, kubernetes, tools }: Pick<SandboxInfo, "dir" | "kubernetes" | "tools">,
  port: number,
  addresses: string[] = [],
): Promise<SandboxInfo> {
  const ca = await createAuthority();
  const serving = await issueServingCertificate(ca, addresses);
  const kubeconfig = join(dir, "kubeconfig");
  const server = `https://127.0.0.1:${port}`;
  const env = childEnvironment(dir, kubeconfig, tools);
  const info: SandboxInfo = { dir, kubernetes, server, kubeconfig, token: randomUUID(), ca, serving, tools, env };
  mkdirSync(join(dir, "state"));
  writeFileSync(kubeconfig, JSON.stringify(kubeconfigFor(info, { token: info.token })), { mode: 0o600 });
  return info;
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
