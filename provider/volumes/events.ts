// The cause of a timeout, with the event that tells most about it. Some errors of a driver appear only in events.

import type { KubeObject } from "../core/objects";
import type { ClusterReader } from "../core/reader";
import { EVENTS, type KubeEvent } from "../kube/objects";

const MAX_CAUSE_LENGTH = 400;

/** One line about the object, or none if `state` says that nothing is wrong with it. */
export async function causeWithEvent(
  cluster: ClusterReader,
  object: KubeObject | undefined,
  subject: string,
  state: string | undefined,
): Promise<string[]> {
  if (state === undefined) return [];
  const event = object && (await latestEvent(cluster, object));
  const reported = event && !state.includes(event.message ?? "") ? `${event.reason}: ${event.message}` : "";
  const detail = [state, reported].filter(Boolean).join("; event ");
  return detail ? [`${subject} ${cluster.api.redact(detail).slice(0, MAX_CAUSE_LENGTH)}`] : [];
}

/** Prefers a Warning event. Events only add detail, so a failure to read them must not hide the original error. */
export async function latestEvent(
  { api }: ClusterReader,
  { metadata }: KubeObject,
  type?: string,
): Promise<KubeEvent | undefined> {
  const fieldSelector = `involvedObject.uid=${metadata.uid}${type ? `,type=${type}` : ""}`;
  const events = await api.list(EVENTS, { namespace: metadata.namespace, fieldSelector }).catch(() => []);
  const time = (event: KubeEvent): number => Date.parse(event.lastTimestamp ?? event.eventTime ?? "") || 0;
  const ordered = events.sort((a, b) => time(a) - time(b));
  return ordered.findLast((event) => event.type === "Warning") ?? ordered.at(-1);
}
