// Finds out whether a member's etcd keeps exiting, and whether waiting could help.

import { exitMessage } from "../../kube/exit-message";
import type { Container, Pod } from "../../kube/objects";
import { etcdContainerOf, etcdStatusOf, holdStatusOf, isReady } from "./pod";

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
  const { state, lastState } = holdStatusOf(pod) ?? etcdStatusOf(pod) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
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
