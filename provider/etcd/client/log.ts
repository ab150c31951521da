// The operators' pods have no termination message, so the reason why etcd exited has to be read from the log.

import type { ReadApi } from "../../core/reader";
import type { Pod } from "../../kube/objects";
import { crashOf } from "./crash";
import { etcdStatusOf } from "./pod";

export const POD_LOG = "pods/log";

/** As much as the kubelet puts into a termination message. */
const LINES = "80";

export interface PodWithExitLog {
  /** A copy of the pod whose termination message is the end of the log. Redact it before printing it. */
  pod: Pod;
  /** The credentials may not read the log. */
  isForbidden?: boolean;
}

export async function withExitMessages(api: ReadApi, live: Pod): Promise<PodWithExitLog> {
  if (!crashOf(live)) return { pod: live };
  const pod = structuredClone(live);
  const { state, lastState } = etcdStatusOf(pod) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  if (!ended) return { pod };
  const query = { container: "etcd", tailLines: LINES, previous: state?.running && "true" };
  const log = ended.message ? { text: ended.message } : await api.readLog(pod, query);
  if (typeof log === "object") ended.message = log.text;
  return { pod, isForbidden: log === "forbidden" };
}
