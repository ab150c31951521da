// What the pod that copies says of its work, and what its status adds.

import type { Pod } from "../../kube/objects";
import { exitMessage, hasEnded, isReady } from "../../kube/pods";

const STATES = ["measuring", "copying", "checking", "catching-up", "ready", "finishing", "verified"] as const;

export type CopyReport =
  | { state: "starting" | (typeof STATES)[number]; figures?: string }
  /** A pod that is `lost` has stopped answering, as it does on a dead node. */
  | { state: "failed" | "lost"; cause: string };

/** `line` is the last one in the pod's log. */
export function reportOf(pod: Pod, line = ""): CopyReport {
  const { phase, message, containerStatuses } = pod.status ?? {};
  const [word, ...numbers] = line.trim().split(" ");
  // The script ends well only after it has printed "verified".
  if (word === "verified" || phase === "Succeeded") return { state: "verified" };
  if (hasEnded(pod)) {
    const ended = containerStatuses?.[0]?.state?.terminated;
    const cause = ended?.reason === "OOMKilled" ? "it ran out of memory" : (message ?? exitMessage(ended));
    return { state: "failed", cause: cause ?? "its pod failed" };
  }
  if (phase === "Running" && !isReady(pod)) return { state: "lost", cause: "its pod is no longer Ready" };
  const state = STATES.find((known) => known === word) ?? "starting";
  const [done, total, seconds] = numbers.map(Number);
  return { state, figures: total ? describeProgress(done ?? 0, total, seconds ?? 0) : undefined };
}

function describeProgress(done: number, total: number, seconds: number): string {
  const amount = `${inUnits(Math.min(done, total))} of ${inUnits(total)}`;
  if (done === 0 || done >= total) return amount;
  const left = (seconds * (total - done)) / done;
  return `${amount}, about ${left < 90 ? `${Math.ceil(left)} s` : `${Math.round(left / 60)} min`} left`;
}

function inUnits(bytes: number): string {
  return bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}
