// The API server's side of a request.
import { type Kind, pathOf } from "../../dev/kube";
import type { Request, Response } from "../../provider/kube/transport";
import { Status } from "./admission";
import { type ApiServer, versionOf } from "./api-server";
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

const PATH =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(\/status)?$/;
const textOf = remembered(JSON.stringify);

export function respond(server: ApiServer, request: Request): Response {
  try {
    return { status: request.method === "POST" ? 201 : 200, text: serve(server, request), warnings: [] };
  } catch (error) {
    if (!(error instanceof Status)) throw error;
    const { code, reason, message, objectName: name } = error;
    const text = JSON.stringify({ kind: "Status", status: "Failure", code, reason, message, details: { name } });
    return { status: code, text, warnings: [] };
  }
}

function serve(server: ApiServer, { method, path, body }: Request & { body?: any }): string {
  const [pathname, search = ""] = path.split("?");
  if (pathname === "/apis") {
    const groups = [...new Set(SERVED.map(({ version }) => version))].map((one) => ({
      versions: [{ groupVersion: one }],
    }));
    return textOf({ kind: "APIGroupList", groups });
  }
  const [, core, group = core, namespace, plural, name, status] = PATH.exec(pathname) ?? [];
  if (plural === "selfsubjectaccessreviews") return textOf({ ...body, status: { allowed: true } });
  const resources = SERVED.filter(({ version }) => version === group);
  if (!plural && resources.length > 0) return textOf({ kind: "APIResourceList", resources });
  const kind = resources.find((resource) => resource.name === plural)?.kind;
  if (!kind) throw new Status(404, "NotFound", "the server could not find the requested resource");

  const options = { dryRun: search.includes("dryRun=All"), manager: /fieldManager=([^&]+)/.exec(search)?.[1] };
  if (method === "PATCH" && status) return textOf(server.patchStatus(kind, name, namespace, body, options));
  if (method === "POST") return textOf(server.create(kind, body, options));
  if (method === "PATCH") return textOf(server.patch(kind, name, namespace, JSON.parse(JSON.stringify(body)), options));
  if (method === "DELETE")
    return textOf(server.delete(kind, name, namespace, body) ?? { kind: "Status", status: "Success" });
  if (name) return textOf(server.get(kind, name, namespace));

  const query = new URLSearchParams(search);
  const hasLabels = selector(query.get("labelSelector"), (object, key) => object.metadata.labels?.[key]);
  const items = server
    .list(kind, namespace)
    .filter(hasLabels)
    .filter(selector(query.get("fieldSelector"), valueAt));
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
