// The operators' pods have no termination message, so the reason why etcd exited has to be read from the log.

import type { Api } from "../../kube/api";
import type { Pod } from "../../kube/objects";
import { crashOf } from "../model/crash";
import { etcdStatusOf } from "../model/live";

export const POD_LOG = "pods/log";

/** As much as the kubelet puts into a termination message. */
const LINES = "80";

export interface Heard {
  /** A copy of the pod whose termination message is the end of the log. Redact it before printing it. */
  pod: Pod;
  /** The credentials may not read the log. */
  isForbidden?: boolean;
}

export async function withExitMessages(api: Pick<Api, "readLog">, live: Pod): Promise<Heard> {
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
