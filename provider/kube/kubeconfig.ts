import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { YAMLException } from "js-yaml";
import { type ClusterChoice, isInlineKubeconfig } from "../core/cluster-choice";
import { isObject, itemsOf, type Json, type JsonObject, member } from "../util/json";
import { listed, quoted } from "../util/wording";
import { NoKubeconfig, Unreachable } from "./errors";

/** The `cluster` and `user` of one context, as a kubeconfig spells them, with absolute file paths. */
export interface KubeContext {
  name?: string;
  namespace?: string;
  cluster: JsonObject;
  user: JsonObject;
}

interface Source {
  config: JsonObject;
  folder: string;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const FILE_KEYS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/**
 * Finds the context as kubectl does. The client library's own search refuses files that share an entry, lets the
 * last file pick the context, and falls back to localhost:8080.
 */
export async function findContext(choice: ClusterChoice, env: NodeJS.ProcessEnv): Promise<KubeContext> {
  const sources = await readSources(choice.kubeconfig, env);
  if (sources.length === 0) {
    const inCluster = choice.context === undefined && !env.KUBECONFIG ? inClusterContext(env) : undefined;
    if (inCluster) return inCluster;
    const where = env.KUBECONFIG ? "no file that KUBECONFIG names exists" : "there is no ~/.kube/config";
    throw new NoKubeconfig(`No kubeconfig was found: ${where}.`);
  }
  const name = choice.context ?? sources.map(({ config }) => config["current-context"]).find(Boolean);
  const context = findEntry(sources, "context", name);
  if (!context) {
    const names = namesIn(sources, "context");
    const problem = name ? `has no context ${quoted(String(name))}` : "has no current context";
    if (names.length === 0) throw new NoKubeconfig(`The kubeconfig ${problem}.`);
    throw new Unreachable(`The kubeconfig ${problem}. Choose ${listed(names, "or")} as the context.`);
  }
  const clusterName = choice.cluster ?? context.cluster;
  const cluster = findEntry(sources, "cluster", clusterName);
  if (!cluster && clusterName) {
    const names = namesIn(sources, "cluster");
    const setting = choice.cluster === undefined ? "the context's cluster" : "kubernetes:cluster";
    const problem = `The kubeconfig has no cluster ${quoted(String(clusterName))}.`;
    if (names.length === 0) throw new NoKubeconfig(problem);
    throw new Unreachable(`${problem} Set ${setting} to ${listed(names, "or")}.`);
  }
  if (typeof cluster?.server !== "string" || !/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new Unreachable(`The kubeconfig's context ${quoted(String(name))} has no server URL. Fix its cluster entry.`);
  }
  const user = context.user ? findEntry(sources, "user", context.user) : {};
  if (!user) throw new Unreachable(`The kubeconfig's context ${quoted(String(name))} names a user that it lacks.`);
  return { name: String(name), namespace: context.namespace ? String(context.namespace) : undefined, cluster, user };
}

async function readSources(given: ClusterChoice["kubeconfig"], env: NodeJS.ProcessEnv): Promise<Source[]> {
  if (isObject(given)) return [{ config: given, folder: process.cwd() }];
  if (given !== undefined && isInlineKubeconfig(given)) {
    return [{ config: parse(given, "The kubeconfig text"), folder: process.cwd() }];
  }
  const home = env.HOME ?? homedir();
  const paths = (given ?? (env.KUBECONFIG || join(home, ".kube", "config"))).split(delimiter).filter(Boolean);
  const files = paths.map((path) => resolve(path.replace(/^~(?=[/\\])/, () => home))).filter(existsSync);
  if (given !== undefined && files.length === 0) {
    // A long value may be a whole kubeconfig in base64, which must not be printed.
    const which = given.length <= 200 ? ` ${quoted(given)}` : "";
    throw new Unreachable(`The kubeconfig file${which} does not exist. Give a path, or the kubeconfig's text.`);
  }
  return Promise.all(files.map(readSource));
}

async function readSource(file: string): Promise<Source> {
  const { decodeText, NOT_TEXT } = require("../util/text") as typeof import("../util/text");
  const label = `The kubeconfig ${quoted(file)}`;
  const text = await decodeText(readKubeFile(file)).catch(() => {
    throw new Unreachable(`${label} ${NOT_TEXT}`);
  });
  return { config: parse(text, label), folder: dirname(file) };
}

/** Reads a kubeconfig value that is given either as `<key>-data` in base64 or as a file. */
export function fileOrData(entry: JsonObject, key: string): Buffer | undefined {
  if (entry[`${key}-data`]) return Buffer.from(String(entry[`${key}-data`]), "base64");
  return entry[key] ? readKubeFile(String(entry[key])) : undefined;
}

export function readKubeFile(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new Unreachable(
      `Cannot read ${quoted(file)} (${(error as NodeJS.ErrnoException).code}). Fix the kubeconfig.`,
    );
  }
}

function parse(text: string, label: string): JsonObject {
  // `import()` would load a second copy of js-yaml, whose schemas refuse a type made by the first.
  const { CORE_SCHEMA, loadAll } = require("js-yaml") as typeof import("js-yaml");
  const { MERGE_KEY } = require("../util/yaml") as typeof import("../util/yaml");
  let config: unknown;
  try {
    // As in kubectl, only the first document counts, and the last of two equal keys wins.
    config = loadAll(text, null, { schema: CORE_SCHEMA.extend({ implicit: [MERGE_KEY] }), json: true })[0] ?? {};
  } catch (error) {
    // The parser's own message quotes the line, which may hold a token.
    const { mark } = error as Partial<YAMLException>;
    throw new Unreachable(`${label} is not valid YAML${mark ? ` at line ${mark.line + 1}` : ""}. Fix it.`);
  }
  if (!isObject(config)) throw new NoKubeconfig(`${label} is not a kubeconfig.`);
  return config;
}

function entries(config: JsonObject, section: string): JsonObject[] {
  return itemsOf(config[`${section}s`]).filter(isObject);
}

function namesIn(sources: Source[], section: string): string[] {
  return [...new Set(sources.flatMap(({ config }) => entries(config, section).map(({ name }) => quoted(`${name}`))))];
}

/** When several files have an entry of this name, the first file's entry is used. */
function findEntry(sources: Source[], section: string, name: Json | undefined): JsonObject | undefined {
  for (const { config, folder } of sources) {
    const entry = entries(config, section).find((candidate) => name && String(candidate.name) === String(name));
    if (entry) return withAbsolutePaths(isObject(entry[section]) ? entry[section] : {}, folder);
  }
  return undefined;
}

function withAbsolutePaths(entry: JsonObject, folder: string): JsonObject {
  const result = { ...entry };
  for (const key of FILE_KEYS) if (entry[key]) result[key] = resolve(folder, String(entry[key]));
  const command = member(entry.exec, "command");
  if (isObject(entry.exec) && typeof command === "string" && /[/\\]/.test(command)) {
    result.exec = { ...entry.exec, command: resolve(folder, command) };
  }
  return result;
}

function inClusterContext(env: NodeJS.ProcessEnv): KubeContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port || !existsSync(`${SERVICE_ACCOUNT}/token`)) return undefined;
  const file = `${SERVICE_ACCOUNT}/namespace`;
  return {
    namespace: env.POD_NAMESPACE || (existsSync(file) && readKubeFile(file).toString().trim()) || undefined,
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt`,
    },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
}
