// Finds out whether a member's etcd keeps exiting, and whether waiting could help.

import type { ReadApi } from "../../core/reader";
import type { Container, Pod } from "../../kube/objects";
import { exitMessage, isReady, lastExitOf } from "../../kube/pods";
import { etcdContainerOf, etcdStatusOf, holdStatusOf } from "./pod";

export interface Crash {
  exitCode: number;
  /** Kubernetes' word for it, such as `OOMKilled`. */
  reason?: string;
  words?: string;
}

/**
 * etcd prints these errors before it opens its data or dials a peer, so they recur at every start, as does
 * the runtime's error for an image without etcd. Other exits can be
 * temporary: an empty member exits until it is allowed to join, and a new one until its peers' names resolve.
 */
const REJECTS_SETTINGS =
  /flag provided but not defined|invalid (boolean )?value "|bad flag syntax|flag needs an argument|error verifying flags|failed to verify flags|conflicting environment variable|exec: .{0,2}\/usr\/local\/bin\/etcd.*no such file/;

/** How etcd last exited, unless it has served since. */
export function crashOf(pod: Pod): Crash | undefined {
  // The init container runs the same program, so an image that lacks it fails there.
  const ended = lastExitOf(holdStatusOf(pod) ?? etcdStatusOf(pod));
  if (!ended || pod.metadata.deletionTimestamp || isReady(pod)) return undefined;
  return { exitCode: ended.exitCode, reason: ended.reason, words: exitMessage(ended) };
}

export function rejectsSettings({ words = "" }: Crash): boolean {
  return REJECTS_SETTINGS.test(words);
}

/** etcd's error message, if it is certain to recur at every start of this pod. */
export function certainCrash(pod: Pod): string | undefined {
  const crash = crashOf(pod);
  const container = etcdContainerOf(pod);
  if (!crash?.words || !container || !rejectsSettings(crash)) return undefined;
  return blamesOtherObject(crash.words, container) ? undefined : crash.words;
}

/** Whether the bad value comes from a ConfigMap or a Secret. Each start rereads those, and this update may fix them. */
function blamesOtherObject(words: string, { env = [], envFrom = [], command = [], args = [] }: Container): boolean {
  const variables = env.filter(({ valueFrom }) => valueFrom && !valueFrom.fieldRef).map(({ name }) => name);
  const flags = [...command, ...args]
    .filter((argument) => variables.some((name) => argument.includes(`$(${name})`)))
    .map((argument) => argument.replace(/^-+|=.*/gs, ""));
  return [...variables, ...flags].some((name) => words.includes(name)) || (envFrom.length > 0 && /\bETCD_/.test(words));
}

export const POD_LOG = "pods/log";

/** As much as the kubelet puts into a termination message. */
const LINES = "80";

export interface PodWithExitLog {
  /** A copy of the pod whose termination message is the end of the log. Redact it before printing it. */
  pod: Pod;
  /** The credentials may not read the log. */
  isForbidden?: boolean;
}

/** The operators' pods have no termination message, so the reason why etcd exited has to be read from the log. */
export async function withExitMessages(api: ReadApi, live: Pod): Promise<PodWithExitLog> {
  if (!crashOf(live)) return { pod: live };
  const pod = structuredClone(live);
  const container = etcdStatusOf(pod);
  const ended = lastExitOf(container);
  if (!ended) return { pod };
  const query = { container: "etcd", tailLines: LINES, previous: container?.state?.running && "true" };
  const log = ended.message ? { text: ended.message } : await api.readLog(pod, query);
  if (typeof log === "object") ended.message = log.text;
  return { pod, isForbidden: log === "forbidden" };
}
