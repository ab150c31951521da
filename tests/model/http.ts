// The API server's side of a request.
import { type Kind, pathOf } from "../../dev/kube";
import type { Request, Response } from "../../provider/kube/transport";
import { notFound, type Refusal, Status } from "./admission";
import { type ApiServer, versionOf } from "./api-server";
import { evict } from "./disruptions";
import { remembered, valueAt } from "./json";

const SERVED = [
  "ConfigMap",
  "ControllerRevision",
  "CronJob",
  "EtcdCluster",
  "EtcdLockserver",
  "Event",
  "Job",
  "LimitRange",
  "Namespace",
  "NetworkPolicy",
  "Node",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "Pod",
  "PodDisruptionBudget",
  "ResourceQuota",
  "Secret",
  "Service",
  "StatefulSet",
  "StorageClass",
  "VolumeAttributesClass",
  "VolumeSnapshotClass",
].map((kind) => ({
  kind,
  version: versionOf(kind),
  name: pathOf(kind as Kind)
    .split("/")
    .at(-1),
}));

const GROUPS = new Map(SERVED.map(({ version }) => [version, SERVED.filter((one) => one.version === version)]));

const PATH =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(?:\/(status|eviction|log))?$/;
const textOf = remembered(JSON.stringify);

/** An access review reads nothing, and takes no time. */
export const isReview = ({ path }: Request) => path.includes("/selfsubjectaccessreviews");

type Logs = (pod: any) => string | undefined;

export function respond(server: ApiServer, request: Request, logOf?: Logs): Response {
  try {
    const answer = serve(server, request, logOf);
    if (typeof answer !== "string") return failure(answer);
    return { status: request.method === "POST" ? 201 : 200, text: answer, warnings: [] };
  } catch (error) {
    if (!(error instanceof Status)) throw error;
    return failure(error);
  }
}

function failure({ code, reason, message, objectName: name }: Refusal): Response {
  const text = JSON.stringify({ kind: "Status", status: "Failure", code, reason, message, details: { name } });
  return { status: code, text, warnings: [] };
}

/** The provider asks for the same few paths over and over. */
const routes = new Map<string, ReturnType<typeof parseRoute>>();
const MAX_ROUTES = 5000;

function routeOf(path: string) {
  if (routes.size > MAX_ROUTES) routes.clear();
  return routes.get(path) ?? routes.set(path, parseRoute(path)).get(path);
}

function parseRoute(path: string) {
  const [pathname, search = ""] = path.split("?");
  const [, core, group = core, namespace, plural, name, subresource] = PATH.exec(pathname) ?? [];
  const resources = GROUPS.get(group);
  const query = new URLSearchParams(search);
  const hasLabels = selector(query.get("labelSelector"), (object, key) => object.metadata.labels?.[key]);
  const hasFields = selector(query.get("fieldSelector"), valueAt);
  const groups = [...GROUPS.keys()].map((groupVersion) => ({ versions: [{ groupVersion }] }));
  const discovery =
    pathname === "/apis"
      ? { kind: "APIGroupList", groups }
      : !plural && resources && { kind: "APIResourceList", resources };
  return {
    discovery,
    kind: resources?.find((resource) => resource.name === plural)?.kind,
    namespace,
    name,
    subresource,
    options: { dryRun: query.get("dryRun") === "All", manager: query.get("fieldManager") ?? undefined },
    selects: (object: any) => hasLabels(object) && hasFields(object),
  };
}

/** What is missing is returned and not thrown, because a stack trace would cost more than the rest of a read. */
function serve(server: ApiServer, request: Request & { body?: any }, logOf?: Logs): string | Refusal {
  const { method, path, body } = request;
  if (isReview(request)) return JSON.stringify({ ...body, status: { allowed: true } });
  const { discovery, kind, namespace, name, subresource, options, selects } = routeOf(path);
  if (discovery) return textOf(discovery);
  if (!kind) return { code: 404, reason: "NotFound", message: "the server could not find the requested resource" };

  if (subresource === "log") return logOf?.(server.get(kind, name, namespace)) ?? notFound("log", name);
  if (subresource === "eviction") {
    evict(server, name, namespace, body);
    return JSON.stringify({ kind: "Status", status: "Success" });
  }
  if (method === "PATCH" && subresource) return textOf(server.patchStatus(kind, name, namespace, body, options));
  if (method === "POST") return textOf(server.create(kind, body, options));
  if (method === "PATCH") return textOf(server.patch(kind, name, namespace, JSON.parse(JSON.stringify(body)), options));
  if (method === "DELETE")
    return textOf(server.delete(kind, name, namespace, body) ?? { kind: "Status", status: "Success" });
  if (name) {
    const object = server.find(kind, name, namespace);
    return object ? textOf(object) : notFound(kind, name);
  }
  const items = server.list(kind, namespace).filter(selects);
  items.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return `{"kind":"${kind}List","metadata":{},"items":[${items.map(textOf)}]}`;
}

function selector(text: string | null, read: (object: any, key: string) => unknown) {
  const terms = (text ? text.split(",") : []).map((term) => {
    const parts = /^([\w./-]+)(?:(!?=)=?([\w./-]*))?$/.exec(term);
    if (!parts) throw new Error(`The model does not know the selector ${text}.`);
    return parts;
  });
  return (object: any) =>
    terms.every(([, key, operator, value]) =>
      operator ? (read(object, key) === value) === (operator === "=") : read(object, key) !== undefined,
    );
}
