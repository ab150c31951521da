import type { OutgoingHttpHeaders } from "node:http";
import { messageOf } from "../core/fault";
import { withTimeout } from "../util/clock";
import { isObject, type JsonObject } from "../util/json";
import { bearer, type Credentials, LOGIN_TIMEOUT_MS, pluginFailure, pluginTimeout, runExecPlugin } from "./exec-plugin";
import { fileOrData, type KubeContext, readKubeFile } from "./kubeconfig";

/** Reads files and runs plugins anew on each call, so calling it again renews what has expired. */
export async function logIn({ user, cluster }: KubeContext): Promise<Credentials> {
  const cert = fileOrData(user, "client-certificate");
  const key = cert && fileOrData(user, "client-key");
  const authorization = staticAuthorization(user);
  // As with kubectl, a token, a password or a client certificate in the kubeconfig takes the place of the plugin.
  if (isObject(user.exec) && !authorization && !key) return runExecPlugin(user.exec, cluster);
  if (authorization || !user["auth-provider"]) return { authorization, cert, key };
  return {
    authorization: await withTimeout(askAuthProvider(user, cluster), LOGIN_TIMEOUT_MS, pluginTimeout),
    cert,
    key,
  };
}

/** The headers that ask the API server to act as another user. They hold no credential. */
export function impersonation(user: JsonObject): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  const extra = Object.entries(isObject(user["as-user-extra"]) ? user["as-user-extra"] : {});
  const values = {
    User: user.as,
    Uid: user["as-uid"],
    Group: user["as-groups"],
    ...Object.fromEntries(extra.map(([name, value]) => [`Extra-${encodeURIComponent(name)}`, value])),
  };
  for (const [name, value] of Object.entries(values)) {
    if (value) headers[`Impersonate-${name}`] = [value].flat().map(String);
  }
  return headers;
}

function staticAuthorization(user: JsonObject): string | undefined {
  const token = tokenOf(user);
  if (token) return bearer(token);
  return user.username
    ? `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`
    : undefined;
}

/** As with kubectl, a token file wins, and `token` is used when that file cannot be read. */
function tokenOf({ token, tokenFile }: JsonObject): string | undefined {
  try {
    if (tokenFile) return readKubeFile(String(tokenFile)).toString();
  } catch (error) {
    if (!token) throw error;
  }
  return token ? String(token) : undefined;
}

/** The older `auth-provider` logins, such as OIDC. Only they load the client library, which takes half a second. */
async function askAuthProvider(user: JsonObject, { server }: JsonObject): Promise<string | undefined> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const headers: Record<string, string> = {};
  try {
    const config = new KubeConfig();
    const cluster = { name: "cluster", server: String(server), skipTLSVerify: false };
    config.loadFromClusterAndUser(cluster, { name: "user", authProvider: user["auth-provider"] });
    await config.applyToHTTPSOptions({ headers });
  } catch (error) {
    // A parse error quotes what the provider gave, which is the credential.
    throw pluginFailure((error as Error).name === "SyntaxError" ? "it gave no valid token" : messageOf(error));
  }
  return headers.Authorization;
}
