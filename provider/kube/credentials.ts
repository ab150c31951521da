// Logging in is the client library's job. Its entry point loads every API model, which takes half a second and 60 MB,
// so only the small modules that do the work are imported, and only when a kubeconfig needs them.

import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { messageOf } from "../core/fault";
import { isObject, type JsonObject, member } from "../util/json";
import { quoted } from "../util/wording";
import { Unreachable } from "./errors";
import { type KubeContext, readKubeFile } from "./kubeconfig";

export interface Credentials {
  headers: OutgoingHttpHeaders;
  cert?: RequestOptions["cert"];
  key?: RequestOptions["key"];
}

/** A kubeconfig value that is given either as `<key>-data` in base64 or as a file. */
export function fileOrData(entry: JsonObject, key: string): Buffer | undefined {
  if (entry[`${key}-data`]) return Buffer.from(String(entry[`${key}-data`]), "base64");
  return entry[key] ? readKubeFile(String(entry[key])) : undefined;
}

/** Reads files and runs plugins anew on each call, so calling it again renews what has expired. */
export async function logIn(context: KubeContext): Promise<Credentials> {
  const { user } = context;
  const headers: OutgoingHttpHeaders = {};
  const credentials = { headers, cert: fileOrData(user, "client-certificate"), key: fileOrData(user, "client-key") };
  const token = user.tokenFile ? readKubeFile(String(user.tokenFile)).toString() : user.token;
  if (token) headers.Authorization = `Bearer ${String(token).trim()}`;
  else if (user.username) {
    headers.Authorization = `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}`;
  } else if (user.exec || user["auth-provider"]) await runPlugin(context, credentials);
  if (user.as) headers["Impersonate-User"] = String(user.as);
  if (user["as-uid"]) headers["Impersonate-Uid"] = String(user["as-uid"]);
  if (Array.isArray(user["as-groups"])) headers["Impersonate-Group"] = user["as-groups"].map(String);
  return credentials;
}

async function runPlugin({ cluster, user }: KubeContext, credentials: Credentials): Promise<void> {
  try {
    if (isObject(user.exec)) {
      const { ExecAuth } = await import("@kubernetes/client-node/dist/exec_auth.js");
      await new ExecAuth().applyAuthentication({ name: "user", exec: withExecInfo(user.exec, cluster) }, credentials);
    } else {
      const config = await libraryConfig({ server: cluster.server }, { "auth-provider": user["auth-provider"] });
      await config.applyToHTTPSOptions(credentials);
    }
  } catch (error) {
    const hint = isMissingProgram(error) ? member(user.exec, "installHint") : undefined;
    const fix = hint ? String(hint).trim() : "Check that kubectl can log in.";
    throw new Unreachable(`The kubeconfig's credential plugin failed: ${causeOf(error)}. ${fix}`);
  }
}

function isMissingProgram(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ENOENT";
}

function causeOf(error: unknown): string {
  const { name, path } = error as NodeJS.ErrnoException;
  if (isMissingProgram(error)) return `${quoted(String(path))} is not installed`;
  // A parse error quotes the plugin's output, which is the credential. JSON without a `status` gives a TypeError.
  if (name === "SyntaxError" || name === "TypeError") return "it printed no ExecCredential";
  return messageOf(error).trim().replace(/\.$/, "") || "it gave no reason";
}

/** Plugins learn the protocol version from this variable, which the library does not set. */
function withExecInfo(exec: JsonObject, cluster: JsonObject): JsonObject {
  const spec = { interactive: false, ...(exec.provideClusterInfo === true && { cluster }) };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
  const env = [...(Array.isArray(exec.env) ? exec.env : []), { name: "KUBERNETES_EXEC_INFO", value }];
  return { ...exec, args: exec.args ?? [], env };
}

/** The library's agent for a cluster that is reached through an HTTP or SOCKS `proxy-url`. */
export async function proxyAgent(cluster: JsonObject, tls: RequestOptions): Promise<RequestOptions["agent"]> {
  const options = { ...tls };
  const config = await libraryConfig({ server: cluster.server, "proxy-url": cluster["proxy-url"] }, {});
  await config.applyToHTTPSOptions(options);
  return options.agent;
}

async function libraryConfig(
  cluster: JsonObject,
  user: JsonObject,
): Promise<{ applyToHTTPSOptions(options: RequestOptions): Promise<void> }> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name: "cluster", cluster }],
      users: [{ name: "user", user }],
      contexts: [{ name: "context", context: { cluster: "cluster", user: "user" } }],
      "current-context": "context",
    }),
  );
  return config;
}
