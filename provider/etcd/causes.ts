// Why members are not ready, from claims, pods and events.

import type { ClusterReader } from "../core/definition";
import { type ClaimSpec, EVENTS, type KubeEvent, type KubeObject, type Pod } from "../kube/objects";
import { claimState } from "../volumes/resize";
import { exitMessage } from "./model/exit-message";
import { isReady, type Live } from "./model/live";

const MAX_CAUSE_LENGTH = 400;

export async function findCauses(cluster: ClusterReader, live: Live, asked: ClaimSpec): Promise<string[]> {
  const explained = async (
    object: KubeObject | undefined,
    subject: string,
    state: string | undefined,
  ): Promise<string[]> => {
    if (state === undefined) return [];
    const event = object && (await latestEvent(cluster, object));
    const reported = event && !state.includes(event.message ?? "") ? `${event.reason}: ${event.message}` : "";
    const detail = [state, reported].filter(Boolean).join("; event ");
    return detail ? [`${subject} ${cluster.api.redact(detail).slice(0, MAX_CAUSE_LENGTH)}`] : [];
  };
  const primaryEvent = live.primary && (await latestEvent(cluster, live.primary, "Warning"));
  const causes = await Promise.all(
    live.members.flatMap(({ name, claimName, pod, claim }) => [
      claimName ? explained(claim, `claim ${claimName}`, claimState(claim, asked)) : [],
      explained(pod, `pod ${name}`, podState(pod)),
    ]),
  );
  const own = primaryEvent ? [cluster.api.redact(`event ${primaryEvent.reason}: ${primaryEvent.message}`)] : [];
  const waiting = (live.related?.jobPods ?? []).filter(({ status }) => status?.phase === "Pending");
  const ofJobs = await Promise.all(waiting.map((pod) => explained(pod, `pod ${pod.metadata.name}`, podState(pod))));
  return [...ofJobs.flat(), ...causes.flat(), ...own];
}

function podState(pod: Pod | undefined): string | undefined {
  if (!pod) return "does not exist";
  if (isReady(pod)) return undefined;
  if (pod.metadata.deletionTimestamp) return "is terminating";
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) return `cannot be scheduled: ${unscheduled.message ?? unscheduled.reason}`;
  const details = (pod.status?.containerStatuses ?? []).flatMap(({ state, lastState }) => {
    const ended = state?.terminated ?? lastState?.terminated;
    const words = exitMessage(ended);
    return [
      ...(state?.waiting ? [[state.waiting.reason, state.waiting.message].filter(Boolean).join(": ")] : []),
      ...(ended ? [`exited with ${ended.exitCode}${words ? `: ${words}` : ""}`] : []),
    ];
  });
  return `is not Ready (${details.join("; ") || pod.status?.phase})`;
}

/** Prefers a Warning event. Events only add detail, so a failure to read them must not hide the original error. */
async function latestEvent(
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
