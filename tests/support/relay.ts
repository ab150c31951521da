// A place between the provider and its cluster, where a test sees each request.
import { PodUnreachable } from "../../provider/kube/errors";
import type { PodRequest, Request, Response, Transport } from "../../provider/kube/transport";

/** Gets each request, and the function that really sends it. */
export type Relay = (request: Request, send: (timeoutMs?: number) => Promise<Response>) => Promise<Response>;

/** The same transport, with its requests and its calls to pods passed through `relay`. */
export function through(transport: Transport, relay: Relay): Transport {
  const overrides: Partial<Transport> = {
    login: (refused) => transport.login(refused),
    send: (request, login, usualMs) =>
      relay(request, (timeoutMs = usualMs) => transport.send(request, login, timeoutMs)),
    postToPod: (request) =>
      relay(asRequest(request), async () => ({ ...(await transport.postToPod(request)), warnings: [] })),
    async tellPod(pod, container, line) {
      const { status } = await relay({ method: "POST", path: `/pods/${pod.name}/attach`, body: { line } }, async () => {
        await transport.tellPod(pod, container, line);
        return { status: 200, text: "", warnings: [] };
      });
      if (status !== 200) throw new PodUnreachable(`the API server answered ${status}`);
    },
  };
  return Object.assign(Object.create(transport), overrides);
}

/** Dry runs and access reviews change nothing. */
export function isWrite({ method, path, body }: Request) {
  return method !== "GET" && !/dryRun|accessreviews/.test(path) && !(body && "dryRun" in body && body.dryRun);
}

/** A call to etcd, named as the proxy names it. One that only reads counts as a GET. */
function asRequest({ pod, path, body }: PodRequest): Request {
  const isRead = /\/(metrics|status|list|range|get|authenticate)$/.test(path) || body.action === "GET";
  return { method: isRead ? "GET" : "POST", path: `/pods/${pod.name}/portforward${path}`, body };
}
