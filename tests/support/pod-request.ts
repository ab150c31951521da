import type { PodRequest, Request } from "../../provider/kube/transport";

/** A call to etcd, named as the proxy names it. One that only reads counts as a GET. */
export function asRequest({ pod, path, body }: PodRequest): Request {
  const isRead = /\/(metrics|status|list|range)$/.test(path) || body.action === "GET";
  return { method: isRead ? "GET" : "POST", path: `/pods/${pod.name}/portforward${path}`, body };
}
