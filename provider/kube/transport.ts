import type { RequestOptions } from "node:https";
import type { PodCall } from "../core/reader";

export interface Request {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  body?: object;
}

export interface Response {
  status: number;
  text: string;
  retryAfterSeconds?: number;
  warnings: string[];
}

export interface PodRequest extends PodCall {
  pod: { namespace: string; name: string; uid: string };
}

export type Login = Promise<RequestOptions>;

/** The way to one cluster. It sends single requests and retries nothing. */
export interface Transport {
  readonly address: string;
  /** One for each certificate of the CA bundle, so that a rotation in progress matches. State keeps the first. */
  readonly fingerprints: readonly string[];
  /** A digest of what tells apart two clusters that share a CA: the address, the server name and the context. */
  readonly route: string;
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string | undefined;
  /** The kubeconfig came as text or an object, so refresh and destroy use the copy in state. */
  readonly isInline: boolean;
  readonly requestTimeoutMs: number;
  /** Returns the shared login. If several requests pass the same `refused` login, it is renewed only once. */
  login(refused?: Login): Login;
  send(request: Request, login: RequestOptions, timeoutMs: number): Promise<Response>;
  /** Posts JSON to a port of a pod, through the API server's port-forward. */
  postToPod(request: PodRequest): Promise<{ status: number; text: string }>;
  /** Writes a line to a container's standard input, and returns once the container has printed something. */
  tellPod(pod: PodRequest["pod"], container: string, line: string): Promise<void>;
}
