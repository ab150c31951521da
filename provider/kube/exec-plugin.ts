// Runs a kubeconfig's exec plugin as client-go does. The Node client library's version hides the plugin's standard
// error, leaves its standard input open and does not set KUBERNETES_EXEC_INFO.

import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { isatty } from "node:tty";
import { messageOf } from "../core/fault";
import { isObject, itemsOf, type JsonObject, member, parseJson } from "../util/json";
import { asClause, quoted } from "../util/wording";
import { Unreachable } from "./errors";
import { fileOrData } from "./kubeconfig";

export interface Credentials {
  authorization?: string;
  cert?: string | Buffer;
  key?: string | Buffer;
  /** In epoch milliseconds. */
  expiresAt?: number;
}

export const LOGIN_TIMEOUT_MS = 120_000;
const STDERR_GRACE_MS = 2000;
const MAX_REASON_LENGTH = 2000;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

export function bearer(token: string): string {
  return `Bearer ${token.trim()}`;
}

export function pluginFailure(cause: string, fix = "Check that kubectl can log in."): Unreachable {
  return new Unreachable(`The kubeconfig's credential plugin failed: ${asClause(cause)}. ${fix}`);
}

export function pluginTimeout(): Unreachable {
  return new Unreachable("The kubeconfig's credential plugin gave no answer. Check that kubectl can log in.");
}

export async function runExecPlugin(exec: JsonObject, cluster: JsonObject): Promise<Credentials> {
  if (!exec.command) throw pluginFailure("it has no command", "Give one in the user's exec entry.");
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive) {
    throw pluginFailure(
      "its interactiveMode is Always, and standard input is not a terminal",
      "Log in with kubectl first, and set interactiveMode to IfAvailable.",
    );
  }
  const spec = { interactive, ...(exec.provideClusterInfo === true && { cluster: clusterInfo(cluster) }) };
  const env = {
    ...process.env,
    ...Object.fromEntries(itemsOf(exec.env).map((entry) => [member(entry, "name"), member(entry, "value") ?? ""])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion: exec.apiVersion, spec }),
  };
  try {
    return credentialsIn(await run(String(exec.command), itemsOf(exec.args).map(String), env, interactive));
  } catch (error) {
    if (error instanceof Unreachable) throw error;
    const { code, name } = error as NodeJS.ErrnoException;
    if (name === "AbortError") throw pluginTimeout();
    if (code !== "ENOENT") throw pluginFailure(messageOf(error));
    const hint = exec.installHint ? String(exec.installHint).trim() : undefined;
    throw pluginFailure(`${quoted(String(exec.command))} is not installed`, hint);
  }
}

/** The `spec.cluster` of an ExecCredential. The CA comes as data even when the kubeconfig names a file. */
function clusterInfo(cluster: JsonObject): JsonObject {
  const keys = ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"];
  const extension = itemsOf(cluster.extensions).find((entry) => member(entry, "name") === CLUSTER_EXTENSION);
  return {
    ...Object.fromEntries(keys.map((key) => [key, cluster[key] || undefined])),
    "certificate-authority-data": fileOrData(cluster, "certificate-authority")?.toString("base64"),
    config: member(extension, "extension") ?? null,
  };
}

/** Gives the plugin's standard output. A person at a terminal may take as long as they need. */
async function run(command: string, args: string[], env: NodeJS.ProcessEnv, interactive: boolean): Promise<string> {
  const child = spawn(command, args, {
    env,
    stdio: interactive ? ["inherit", "pipe", "inherit"] : ["ignore", "pipe", "pipe"],
    signal: interactive ? undefined : AbortSignal.timeout(LOGIN_TIMEOUT_MS),
  });
  let stderr = "";
  child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
    stderr = (stderr + chunk).slice(-MAX_REASON_LENGTH);
    // Pulumi shows only whole lines, and a plugin that waits for a login may not have ended its last one.
    process.stderr.write(chunk.endsWith("\n") ? chunk : `${chunk}\n`);
  });
  // A browser that the plugin opened keeps standard error open, so the end of that stream is not awaited for long.
  const [output] = await Promise.all([text(child.stdout as Readable), once(child, "exit")]);
  if (child.stderr && child.exitCode !== 0) {
    await finished(child.stderr, { signal: AbortSignal.timeout(STDERR_GRACE_MS) }).catch(() => undefined);
  }
  (child.stderr as Socket | null)?.unref();
  if (child.exitCode === 0) return output;
  throw pluginFailure(stderr.trim() || `it ended with ${child.signalCode ?? `exit code ${child.exitCode}`}`);
}

function credentialsIn(output: string): Credentials {
  const status = member(parseJson(output), "status");
  if (!isObject(status)) throw pluginFailure("it printed no ExecCredential");
  const field = (name: string): string | undefined => (status[name] ? String(status[name]) : undefined);
  const [token, cert, key] = ["token", "clientCertificateData", "clientKeyData"].map(field);
  if (!cert !== !key) throw pluginFailure("it gave only one of a client certificate and its key");
  if (!token && !cert) throw pluginFailure("it gave neither a token nor a client certificate");
  const expiresAt = Date.parse(field("expirationTimestamp") ?? "") || undefined;
  return { authorization: token && bearer(token), cert, key, expiresAt };
}
