// Members that are down although the etcd may still serve, and an etcd that could not spare one.

import { idOf } from "../../core/common-fields";
import { isStanding } from "../../core/objects";
import { isHeld } from "../../etcd/client/pod";
import { servingLabelOf } from "../../etcd/lockserver/members/serving";
import { isHealthy } from "../../etcd/shared/health";
import { brokenLinkAmongHealthy, howToMendLink } from "../../etcd/shared/links";
import { explainLostNode, isOnLostNode } from "../../etcd/shared/lost-node";
import type { Notice } from "../../etcd/shared/notice";
import { spreadNotice } from "../../etcd/shared/spread";
import { type Pod, STATEFUL_SETS } from "../../kube/objects";
import { containerStatusesOf, isReady, schedulerMessage } from "../../kube/pods";
import { quoted } from "../../util/wording";
import { maskCredentials } from "../credential";
import type { AskedEtcd } from "./alarms";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, aboutEtcd, type Diagnosis, type Finding, kubectl } from "./finding";
import { isOurStatefulSet } from "./workloads";

/** A pod that is this new may still be starting, or waiting for DNS. */
const STARTING_MS = 60_000;

/** `known` holds the findings so far. A member that has one needs no second. */
export function memberFindings({ etcds, at }: ClusterState, known: readonly Finding[]): Finding[] {
  const named = new Set(
    known.flatMap(({ object, severity }) => (object && severity !== "info" ? `${object.kind} ${idOf(object)}` : [])),
  );
  const isExplained = (pod: Pod): boolean =>
    named.has(`Pod ${idOf(pod.metadata)}`) || claimsOfPod(pod).some((id) => named.has(`PersistentVolumeClaim ${id}`));
  return etcds.flatMap((etcd) =>
    etcd.pods.flatMap((pod) => {
      const trouble = isOnLostNode(pod, at) || !isExplained(pod) ? troubleOf(etcd, pod, at) : undefined;
      if (!trouble) return [];
      return about("Pod", pod.metadata, {
        severity: trouble.severity,
        code: "etcd-member-down",
        problem: `This member of the ${etcd.kind} ${quoted(etcd.metadata.name)} ${trouble.problem}.`,
        fix: trouble.fix.replaceAll("`", '"'),
      });
    }),
  );
}

function troubleOf({ etcdKind, view }: AskedEtcd, pod: Pod, now: number): Omit<Diagnosis, "code"> | undefined {
  const { metadata, spec, status } = pod;
  const describe = `Read why: ${kubectl("-n", metadata.namespace ?? "", "describe", "pod", metadata.name)}`;
  if (isOnLostNode(pod, now))
    return {
      severity: "error",
      problem: `is down, because its node ${spec.nodeName} does not answer`,
      fix: explainLostNode(pod, etcdKind.runbook),
    };
  if (isReady(pod)) {
    if (servingLabelOf(pod) === "false")
      return {
        severity: "warning",
        problem: "is out of the client Service",
        fix: "If no update or defrag is running, run `pulumi up --refresh`.",
      };
    if (!view?.leader || isHealthy(view, metadata.name)) return undefined;
    return {
      severity: "error",
      problem: "does not answer, or does not vote, although its pod is still Ready",
      fix: `Check its node, which Kubernetes gives up on only after a minute: ${kubectl("describe", "node", spec.nodeName ?? "")}`,
    };
  }
  if (isHeld(pod))
    return {
      severity: "warning",
      problem: "is held until an update has added it to etcd",
      fix: "If no update is running, run `pulumi up --refresh`.",
    };
  const [failure] = containerStatusesOf(pod)
    .flatMap(({ state }) => state?.waiting ?? [])
    .filter(({ reason }) => reason !== "ContainerCreating" && reason !== "PodInitializing");
  if (failure) {
    const words = maskCredentials([failure.reason, failure.message].filter(Boolean).join(": "));
    return { severity: "error", problem: `cannot start: ${words.replace(/\.$/, "")}`, fix: describe };
  }
  const isPassing = !isStanding(pod) || now - Date.parse(metadata.creationTimestamp ?? "") < STARTING_MS;
  const isCutOff = view?.leader && view.statuses.some((one) => one.pod.metadata.uid === metadata.uid && !one.leader);
  const why = isCutOff ? "it runs, but does not reach the leader" : (schedulerMessage(pod) ?? status?.phase);
  const problem = isStanding(pod) ? `is not Ready (${why})` : "is stopping";
  return { severity: isPassing ? "warning" : "error", problem, fix: describe };
}

export function stoppedFindings({ statefulSets }: ClusterState): Finding[] {
  const notice: Notice = {
    severity: "error",
    code: "stopped",
    problem: "is scaled to zero, so no member runs",
    fix: "Unless that is meant, run `pulumi up --refresh`.",
  };
  return statefulSets
    .filter((set) => isOurStatefulSet(set) && set.spec.replicas === 0)
    .map(({ metadata }) => aboutEtcd(STATEFUL_SETS.kind, metadata, notice));
}

export function toleranceFindings({ etcds, nodes }: ClusterState): Finding[] {
  return etcds.flatMap(({ kind, metadata, etcdKind, pods, view }) => {
    const broken = view && brokenLinkAmongHealthy(view);
    const link: Notice = {
      severity: "warning",
      code: "link-broken",
      problem: `could not spare a member, because ${broken}`,
      fix: `After a restart, that passes once DNS has the new address. ${view && howToMendLink(view)}`,
    };
    const notices = [broken ? link : [], spreadNotice(pods, nodes, etcdKind.runbook) ?? []].flat();
    return notices.map((notice) => aboutEtcd(kind, metadata, notice));
  });
}
