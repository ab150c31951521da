import { labelOf, type ObjectName } from "../core/common-fields";
import type { ApiType, KubeObject } from "../core/objects";
import type { ListOptions, PodCall, ReadApi } from "../core/reader";
import { type Clock, systemClock } from "../util/clock";
import { isObject, type Json, type JsonObject, member, parseJson } from "../util/json";
import { getAt } from "../util/path";
import { redact } from "../util/redact";
import { listed, quoted } from "../util/wording";
import { FIELD_MANAGER } from "./connection";
import { ApiError, Forbidden, PodFailed, PodRefused, QuotaExceeded, Unreachable } from "./errors";
import { ACCESS_REVIEWS, PODS } from "./objects";
import { sendWithRetries } from "./retry";
import type { Request, Response, Transport } from "./transport";

interface ApiOptions {
  /** When retries stop, in epoch milliseconds. */
  deadline?: number;
  clock?: Clock;
  /** Values that must not be repeated from the server's messages. */
  hidden?: readonly string[];
  onWarning?(text: string): void;
}

export interface WriteOptions {
  dryRun?: boolean;
  subresource?: string;
}

type Verb = "get" | "list" | "create" | "patch" | "delete" | "evict";

interface Call {
  verb: Verb;
  type: ApiType;
  target: Partial<ObjectName>;
  subresource?: string;
  query?: Record<string, string | undefined>;
  body?: object;
}

const METHODS: Record<Verb, Request["method"]> = {
  get: "GET",
  list: "GET",
  create: "POST",
  patch: "PATCH",
  delete: "DELETE",
  evict: "POST",
};
const PAGE_SIZE = "500";
const EVICTION_MS = 45_000;
const FIRST_POLL_MS = 20;
const LONGEST_POLL_MS = 500;
const LEAST_PATIENCE_MS = 2000;
/** The gRPC status of a request that is wrong whatever the server's state. */
const INVALID_ARGUMENT = 3;
const MAX_POD_WORDS = 200;

/** Kubernetes verbs over plain JSON, for one operation. Every write to an existing object is conditional. */
export class Api<Over extends Transport = Transport> implements ReadApi {
  constructor(
    readonly connection: Over,
    private readonly options: ApiOptions = {},
  ) {}

  /** Undefined only when the API server itself says that this object, or its whole kind, does not exist. */
  async get<T extends KubeObject>(type: ApiType<T>, target: ObjectName): Promise<T | undefined> {
    return (await this.call({ verb: "get", type, target })) as T | undefined;
  }

  /** Polls an object while `isPending` is true of it and time remains, and returns the last result. */
  async getWhile<T extends KubeObject>(
    type: ApiType<T>,
    target: ObjectName,
    isPending: (object: T) => boolean,
    patienceMs: number,
  ): Promise<T | undefined> {
    const { clock = systemClock } = this.options;
    const start = clock.now();
    // An operation that is out of time still has to clean up.
    const end = Math.max(Math.min(start + patienceMs, this.deadline), start + LEAST_PATIENCE_MS);
    for (;;) {
      const object = await this.get(type, target);
      if (!object || !isPending(object) || clock.now() >= end) return object;
      await clock.sleep(Math.min(FIRST_POLL_MS + (clock.now() - start) / 8, LONGEST_POLL_MS));
    }
  }

  async list<T extends KubeObject>(type: ApiType<T>, { namespace, ...selectors }: ListOptions = {}): Promise<T[]> {
    const fetchPage = (paging: Call["query"]): Promise<JsonObject | undefined> =>
      this.call({ verb: "list", type, target: { namespace }, query: { ...selectors, ...paging } });
    const items: T[] = [];
    let next: string | undefined;
    try {
      do {
        const page = await fetchPage({ limit: PAGE_SIZE, continue: next });
        items.push(...((page?.items ?? []) as T[]));
        next = getAt(page, "metadata.continue") as string | undefined;
      } while (next);
      return items;
    } catch (error) {
      if (!(next && error instanceof ApiError && error.status === 410)) throw error;
      // The continue token has expired. Like client-go's pager, start again without pages, which cannot expire.
      return ((await fetchPage({}))?.items ?? []) as T[];
    }
  }

  async create<T extends KubeObject>(type: ApiType<T>, object: KubeObject, options: WriteOptions = {}): Promise<T> {
    const body = { ...object, apiVersion: type.apiVersion, kind: type.kind };
    return (await this.call({ verb: "create", type, target: object.metadata, query: writeQuery(options), body })) as T;
  }

  /** Sends a merge patch, which fails with a conflict if the object has changed since `live` was read. */
  async patch<T extends KubeObject>(
    type: ApiType<T>,
    live: T,
    patch: JsonObject,
    options: WriteOptions = {},
  ): Promise<T> {
    const { uid, resourceVersion } = live.metadata;
    const body = { ...patch, metadata: { ...(patch.metadata as JsonObject | undefined), uid, resourceVersion } };
    const patched = await this.call({
      verb: "patch",
      type,
      target: live.metadata,
      subresource: options.subresource,
      query: writeQuery(options),
      body,
    });
    if (!patched) throw new ApiError(`${labelOf(type, live.metadata)} was deleted while it was being changed.`, 409);
    return patched as T;
  }

  /** Fails with a conflict if the object has changed since `live` was read. Returns whether it is already gone. */
  async delete(type: ApiType, live: KubeObject, options: WriteOptions & { orphan?: boolean } = {}): Promise<boolean> {
    const body = {
      preconditions: { uid: live.metadata.uid, resourceVersion: live.metadata.resourceVersion },
      propagationPolicy: options.orphan ? "Orphan" : "Background",
      ...(options.dryRun && { dryRun: ["All"] }),
    };
    const result = await this.call({ verb: "delete", type, target: live.metadata, body });
    return getAt(result, "metadata.deletionTimestamp") === undefined;
  }

  /** A budget's refusal looks like an overloaded server, so it is retried, but only briefly: other pods may be down. */
  async evict({ metadata: { name, namespace, uid } }: KubeObject): Promise<void> {
    const { clock = systemClock } = this.options;
    const brief = new Api(this.connection, { ...this.options, deadline: clock.now() + EVICTION_MS });
    const target = { name, namespace };
    const body = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: target,
      deleteOptions: { preconditions: { uid } },
    };
    await brief.call({ verb: "evict", type: PODS, target, subresource: "eviction", body });
  }

  tell({ metadata: { name, namespace = "", uid = "" } }: KubeObject, container: string, line: string): Promise<void> {
    return this.connection.tellPod({ name, namespace, uid }, container, line);
  }

  /** Whether the cluster has this kind. A bare 404 may come from a gateway, so only discovery can say no. */
  async serves(type: ApiType): Promise<boolean> {
    const discover = async (path: string, key: string): Promise<Json[]> => {
      const { status, text } = await this.send({ method: "GET", path });
      const items = parseObject(text)?.[key];
      if (!Array.isArray(items)) throw this.failure("list the cluster's APIs", status, parseObject(text));
      return items;
    };
    const versions = (await discover("/apis", "groups")).flatMap((group) => member(group, "versions") ?? []);
    if (!versions.some((version) => member(version, "groupVersion") === type.apiVersion)) return false;
    return (await discover(`/apis/${type.apiVersion}`, "resources")).some(
      (item) => member(item, "name") === type.plural,
    );
  }

  /** Whether the credentials have a permission. */
  async may(verb: string, type: ApiType, target: Partial<ObjectName>, subresource?: string): Promise<boolean> {
    const resourceAttributes = { verb, group: groupOf(type), resource: type.plural, subresource, ...target };
    const body = { apiVersion: ACCESS_REVIEWS.apiVersion, kind: ACCESS_REVIEWS.kind, spec: { resourceAttributes } };
    const review = await this.call({
      verb: "create",
      type: ACCESS_REVIEWS,
      target: {},
      query: { dryRun: "All" },
      body,
    });
    return getAt(review, "status.allowed") === true;
  }

  /** Posts JSON to a port of a pod, once, and gives the answer. */
  async postToPod(pod: KubeObject, request: PodCall): Promise<JsonObject> {
    const { name } = pod.metadata;
    const { status, text } = await this.askPod(pod, request);
    const answer = parseObject(text);
    if (status < 300 && answer) return answer;
    const words = String(answer?.message ?? answer?.error ?? (text.trim() || `HTTP ${status}`));
    // The gateway also answers 400 for a failed precondition, which passes.
    const isRefused =
      status === 401 || status === 403 || (status === 400 && (answer?.code ?? INVALID_ARGUMENT) === INVALID_ARGUMENT);
    throw new (isRefused ? PodRefused : PodFailed)(`${name} answered: ${this.redact(words).slice(0, MAX_POD_WORDS)}`);
  }

  /** Like `postToPod`, but it gives the answer as it is, whatever its status. */
  askPod({ metadata }: KubeObject, request: PodCall): Promise<{ status: number; text: string }> {
    const { name, namespace = "", uid = "" } = metadata;
    return this.connection.postToPod({ ...request, pod: { name, namespace, uid } });
  }

  /** The end of a container's log. It only adds detail, so it is asked for once, and is undefined if that fails. */
  async readLog(
    { metadata }: KubeObject,
    query: { container: string; tailLines: string; previous?: string },
  ): Promise<{ text: string } | "forbidden" | undefined> {
    const path = pathOf({ verb: "get", type: PODS, target: metadata, subresource: "log", query });
    const response = await sendWithRetries(this.connection, { method: "GET", path }, 0).catch(() => undefined);
    return response?.status === 200 ? response : response?.status === 403 ? "forbidden" : undefined;
  }

  /** Hides sensitive values in text from the cluster, such as an event, before it goes into a message. */
  redact(text: string): string {
    return redact(text, this.options.hidden ?? []);
  }

  private get deadline(): number {
    return this.options.deadline ?? Infinity;
  }

  private send(request: Request): Promise<Response> {
    return sendWithRetries(this.connection, request, this.deadline, this.options.clock);
  }

  private async call(call: Call): Promise<JsonObject | undefined> {
    const { verb, type, target, body } = call;
    const response = await this.send({ method: METHODS[verb], path: pathOf(call), body });
    if (body) for (const warning of response.warnings) this.options.onWarning?.(this.redact(warning));
    const answer = parseObject(response.text);
    if (response.status < 300 && typeof answer?.kind === "string") return answer;
    const notFound = answer?.reason === "NotFound" && getAt(answer, "details.name") === target.name;
    if (response.status === 404 && answer?.kind === "Status" && notFound && verb !== "create" && verb !== "list") {
      return undefined;
    }
    if (response.status === 404 && verb === "get" && type.custom && !(await this.serves(type))) return undefined;
    const action = `${verb} ${target.name ? labelOf(type, { ...target, name: target.name }) : type.plural}`;
    if (response.status === 403 && answer?.kind === "Status" && (await this.lacksRight(call))) {
      throw new Forbidden(
        `Not allowed to ${action}: the credentials lack the permission ${describePermission([rightFor(verb)], type, target.namespace, call.subresource)}. Add it to their role.`,
        403,
      );
    }
    throw this.failure(action, response.status, answer);
  }

  /** Whether a 403 came from RBAC. Admission policies also answer 403, but never to a read. */
  private async lacksRight({ verb, type, target, subresource }: Call): Promise<boolean> {
    if (METHODS[verb] === "GET" || type === ACCESS_REVIEWS) return true;
    const name = verb === "create" ? undefined : target.name;
    return !(await this.may(rightFor(verb), type, { namespace: target.namespace, name }, subresource).catch(
      () => true,
    ));
  }

  private failure(action: string, status: number, answer: JsonObject | undefined): Error {
    const { address, isInline } = this.connection;
    if (status === 401) {
      const fix = isInline
        ? "Kubeconfig text is kept in state: run `pulumi up` with the new kubeconfig first, then refresh or destroy."
        : "Log in again, or fix the kubeconfig.";
      return new Unreachable(`The cluster at ${address} refused the credentials (401). ${fix}`);
    }
    if (answer?.kind !== "Status") {
      return new Unreachable(
        `Could not ${action}: ${address} answered HTTP ${status}, and not as a Kubernetes API server does. Check the address and any proxy in between, then try again.`,
      );
    }
    const message = String(answer.message ?? answer.reason ?? "");
    const text = this.redact(message).replace(/\.?$/, ".");
    const retry = status === 429 || status >= 500 ? " Try again when the cluster has recovered." : "";
    // The server gives a quota's refusal no status or reason of its own, so only the text tells it from a policy's.
    const Failure = message.includes("exceeded quota") ? QuotaExceeded : ApiError;
    return new Failure(`Could not ${action}: the API server answered ${status}: ${text}${retry}`, status);
  }
}

export function describePermission(
  verbs: readonly string[],
  type: ApiType,
  namespace?: string,
  subresource?: string,
): string {
  const resource = quoted([type.plural, subresource ?? []].flat().join("/"));
  const where = namespace ? `in the namespace ${quoted(namespace)}` : "across the cluster";
  return `${listed(verbs.map(quoted))} on ${resource} (API group ${groupOf(type) || "core"}) ${where}`;
}

function rightFor(verb: Verb): string {
  return verb === "evict" ? "create" : verb;
}

function groupOf({ apiVersion }: ApiType): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

function pathOf({ verb, type, target, subresource, query = {} }: Call): string {
  const scope = target.namespace ? ["namespaces", target.namespace] : [];
  const name = verb !== "create" && target.name ? [target.name, subresource ?? []].flat() : [];
  const search = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  const rest = [...scope, type.plural, ...name].map(encodeURIComponent).join("/");
  return `/${groupOf(type) ? "apis" : "api"}/${type.apiVersion}/${rest}${search.size > 0 ? `?${search}` : ""}`;
}

function writeQuery({ dryRun }: WriteOptions): Call["query"] {
  return { fieldManager: FIELD_MANAGER, fieldValidation: "Strict", dryRun: dryRun ? "All" : undefined };
}

function parseObject(text: string): JsonObject | undefined {
  const value = parseJson(text);
  return isObject(value) ? value : undefined;
}
