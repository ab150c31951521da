// One call to one member.

import type { PodCall, PodTls, ReadApi } from "../../core/reader";
import { PodUnreachable } from "../../kube/errors";
import type { Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import type { JsonObject } from "../../util/json";
import { type CallName, grpcMethodFor } from "./grpc";
import { CLIENT_PORT } from "./pod";

/** A Ready member is expected to answer, so it gets the time that a slow route or an election takes. */
export const TIMEOUT_MS = { ready: 15_000, other: 3000 };

/** A read that returns no key, and does not go through Raft. */
export const NOTHING = { key: btoa("\0"), count_only: true, serializable: true };

/** How to call a member. It holds a private key or a token, so it must reach neither state nor a message. */
export interface Contact {
  pod: Pod;
  port?: number;
  tls?: PodTls;
  /** Where its gateway is served: `/v3`, or `/v3beta` on 3.3. */
  prefix?: string;
  /** Set if we call as one of etcd's users, which takes gRPC. Without a token, the certificate names that user. */
  user?: { token?: string };
}

/** A request for a page that is no part of etcd's API. */
export function pageOf({ pod, port = CLIENT_PORT, tls }: Contact, path: string): PodCall {
  return { port, path, body: {}, tls, timeoutMs: isReady(pod) ? TIMEOUT_MS.ready : TIMEOUT_MS.other };
}

export function requestTo(contact: Contact, call: CallName, body: JsonObject = {}, timeoutMs?: number): PodCall {
  const { prefix = "/v3", user } = contact;
  const request = pageOf(contact, prefix + call);
  return { ...request, body, timeoutMs: timeoutMs ?? request.timeoutMs, grpc: user && grpcMethodFor(call, user.token) };
}

export function unlessUnreachable<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (error instanceof PodUnreachable) return undefined;
    throw error;
  });
}

export function ask(api: ReadApi, contact: Contact, call: CallName, body?: JsonObject): Promise<JsonObject> {
  return api.postToPod(contact.pod, requestTo(contact, call, body));
}
