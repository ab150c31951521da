// Whether a member's etcd keeps exiting, and whether waiting could end that.

import type { Container, Pod } from "../../kube/objects";
import { lastWords } from "./last-words";
import { isReady } from "./live";
import { etcdContainerOf } from "./settings";

export interface Crash {
  exitCode: number;
  /** Kubernetes' word for it, such as `OOMKilled`. */
  reason?: string;
  words?: string;
}

/**
 * etcd says these before it opens its data or dials a peer. Its other exits can pass: a sealed member waits for its
 * invitation, and a new one for its peers' names.
 */
const REJECTS_SETTINGS =
  /flag provided but not defined|invalid (boolean )?value "|bad flag syntax|flag needs an argument|error verifying flags|failed to verify flags|conflicting environment variable/;

export function etcdStatusOf({
  status,
}: Pod): NonNullable<NonNullable<Pod["status"]>["containerStatuses"]>[number] | undefined {
  return status?.containerStatuses?.find(({ name }) => name === "etcd");
}

/** How etcd last exited, unless it has served since. */
export function crashOf(pod: Pod): Crash | undefined {
  const { state, lastState } = etcdStatusOf(pod) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  if (!ended || pod.metadata.deletionTimestamp || isReady(pod)) return undefined;
  return { exitCode: ended.exitCode, reason: ended.reason, words: lastWords(ended) };
}

export function rejectsSettings({ words = "" }: Crash): boolean {
  return REJECTS_SETTINGS.test(words);
}

/** etcd's words, if it will exit with them at every start of this pod. */
export function certainCrash(pod: Pod): string | undefined {
  const crash = crashOf(pod);
  const container = etcdContainerOf(pod);
  if (!crash?.words || !container || !rejectsSettings(crash)) return undefined;
  return blamesOtherObject(crash.words, container) ? undefined : crash.words;
}

/** Each start reads ConfigMaps and Secrets anew, and the same update may have mended those. */
function blamesOtherObject(words: string, { env = [], envFrom = [], command = [], args = [] }: Container): boolean {
  const variables = env.filter(({ valueFrom }) => valueFrom && !valueFrom.fieldRef).map(({ name }) => name);
  const flags = [...command, ...args]
    .filter((argument) => variables.some((name) => argument.includes(`$(${name})`)))
    .map((argument) => argument.replace(/^-+|=.*/gs, ""));
  return [...variables, ...flags].some((name) => words.includes(name)) || (envFrom.length > 0 && /\bETCD_/.test(words));
}
