// How a resource reads a cluster.

import type { Json, JsonObject, StringMap } from "../util/json";
import type { ObjectName } from "./common-fields";
import type { Values } from "./field";
import type { ApiType, KubeObject } from "./objects";

export interface ListOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** How to speak TLS inside a tunnel. All three are in PEM. */
export interface PodTls {
  ca: string;
  cert?: string;
  key?: string;
  /** The name that the pod's certificate has to hold, where that is known. The API server vouches for the pod too. */
  servername?: string;
}

/** A method of a gRPC service, whose messages are written as a JSON gateway to it would write them. */
export interface GrpcMethod {
  path: string;
  metadata: StringMap;
  encode(body: object): Uint8Array;
  decode(message: Uint8Array): JsonObject;
}

export interface PodCall {
  port: number;
  path: string;
  body: object;
  timeoutMs: number;
  tls?: PodTls;
  /** Sends the call to this method instead of the gateway at `path`. The answer is the same. */
  grpc?: GrpcMethod;
}

/** The requests that change nothing. The adapter to Kubernetes implements them. */
export interface ReadApi {
  get<T extends KubeObject>(type: ApiType<T>, target: ObjectName): Promise<T | undefined>;
  list<T extends KubeObject>(type: ApiType<T>, options?: ListOptions): Promise<T[]>;
  serves(type: ApiType): Promise<boolean>;
  postToPod(pod: KubeObject, call: PodCall): Promise<JsonObject>;
  askPod(pod: KubeObject, call: PodCall): Promise<{ status: number; text: string }>;
  readLog(
    pod: KubeObject,
    query: { container: string; tailLines: string; previous?: string },
  ): Promise<{ text: string } | "forbidden" | undefined>;
  redact(text: string): string;
}

/** Read access to one cluster, and to what this run of Pulumi knows about it. */
export interface ClusterReader {
  api: ReadApi;
  now(): number;
  /** Shares a value among this run's operations on the cluster. */
  shared<T>(key: string, make: () => T): T;
  /** Whether this run has tried to write the object, so that a shared copy of it is stale. */
  wasWritten(type: ApiType, name: string): boolean;
  /** The values of the resources of one type that this run has checked so far. They may not be live yet. */
  planned(type: string): Values[];
  /** The names of the objects of one type that this run deletes or renames. */
  leaving(type: string): string[];
  /** The result of the table's `foresee` in the program. It may miss later resources, so use it only for warnings. */
  foresight?: Json;
}

/** Those of the named objects that exist. */
export async function getEach<T extends KubeObject>(
  api: ReadApi,
  type: ApiType<T>,
  namespace: string | undefined,
  names: readonly string[],
): Promise<T[]> {
  const objects = await Promise.all([...new Set(names)].map((name) => api.get(type, { namespace, name })));
  return objects.flatMap((object) => object ?? []);
}
