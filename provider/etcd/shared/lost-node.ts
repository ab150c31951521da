// A pod on a node that has died. Only that node's kubelet can end it, so it stays until somebody vouches for the node.

import type { Goal } from "../../core/goal";
import { fail, type Next } from "../../core/step";
import type { Pod } from "../../kube/objects";
import { type Live, podsOf } from "./live";

/** How long after its grace period a pod may still be there. */
const OVERDUE_MS = 30_000;
/** A kubelet that was only restarting gets this long to report again. */
const PATIENCE_MS = 15_000;

/** It goes by the pod alone, since most roles may not read nodes. */
export function isOnLostNode({ metadata, spec, status }: Pod, now: number): boolean {
  const condition = (type: string) => status?.conditions?.find((one) => one.type === type);
  // The node controller withdraws Ready, and leaves the containers' status as the kubelet last wrote it.
  const isWrittenOff =
    condition("Ready")?.status === "False" &&
    condition("Ready")?.reason !== "ReadinessGatesNotReady" &&
    condition("ContainersReady")?.status === "True";
  const isOverdue = now - Date.parse(metadata.deletionTimestamp ?? "") > OVERDUE_MS && !metadata.finalizers?.length;
  return spec.nodeName !== undefined && (isWrittenOff || isOverdue);
}

export function howToRelease({ metadata: { name, namespace }, spec: { nodeName } }: Pod): string {
  return `If ${nodeName} is switched off or deleted, run \`kubectl delete pod ${name} -n ${namespace} --force --grace-period=0\`, or \`kubectl taint node ${nodeName} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute\`, which also detaches its disks. Neither is safe while the node may still run, because two pods could then write to one volume.`;
}

/** `runbook` says how a member that lost its volume comes back. */
export function explainLostNode(pod: Pod, runbook?: string): string {
  const elsewhere =
    runbook &&
    ` If no other node can mount its volume and the other members serve, delete its claim first. It has then lost its volume. ${runbook}`;
  return `If the node comes back, run again. ${howToRelease(pod)}${elsewhere ?? ""}`;
}

/** Turns a wait into a failure, rather than let it run into the timeout. */
export function failOnLostNode({ label, intent }: Goal, live: Live, step: Next, helpers: readonly Pod[] = []): Next {
  const pods = [...podsOf(live), ...live.surplusPods, ...helpers];
  const lost = pods.find((pod) => isOnLostNode(pod, live.at));
  if (step.action !== "wait" || !lost) return step;
  const advice = explainLostNode(
    lost,
    intent !== "delete" && podsOf(live).includes(lost) ? live.kind.runbook : undefined,
  );
  return {
    ...fail(
      `${label} cannot go on (${step.status}), because the node ${lost.spec.nodeName} of the pod ${lost.metadata.name} does not answer. ${advice}`,
    ),
    status: step.status,
    hold: { milliseconds: PATIENCE_MS, state: `${lost.metadata.uid} ${step.status}` },
  };
}
