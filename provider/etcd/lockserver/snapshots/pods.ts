// What the pods that save and restore snapshots have in common.

import type { Goal } from "../../../core/goal";
import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { helperPod } from "../../../volumes/helper-pod";
import { etcdContainerOf } from "../../client/pod";
import type { Lockserver } from "../model/live";
import { selectorOf, snapshotLabels } from "../model/names";
import { defaultsOf } from "../pods/records";
import { renderPodTemplate } from "../pods/template";
import type { Store } from "./store";

export const SNAPSHOTS = "/snapshots";

export const SNAPSHOTS_MOUNT = { name: "snapshots", mountPath: SNAPSHOTS };

/** A member's pod as the program declares it. */
export function memberOf(goal: Goal, live: Lockserver): PodTemplate {
  return renderPodTemplate(goal.values, defaultsOf(goal, live));
}

/** A container from etcd's image, with the limits and the security of a member's. */
export function containerLike(member: PodTemplate, own: Container): Container {
  const { image, imagePullPolicy, resources, securityContext } = etcdContainerOf(member) ?? {};
  return {
    image,
    imagePullPolicy,
    resources,
    securityContext,
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...own,
  };
}

/** A helper pod of the members, which can reach the store. */
export function podLike(
  { target }: Pick<Goal, "target">,
  member: PodTemplate,
  { access }: Store,
  own: PodSpec,
  annotations: StringMap = {},
): PodTemplate {
  const { labels, volumes = [], ...identity } = access;
  const metadata = { labels: { ...labels, ...snapshotLabels(target.name) }, annotations };
  const spec = { ...identity, ...own, volumes: [...volumes, ...(own.volumes ?? [])] };
  return helperPod(member, selectorOf(target.name), { metadata, spec });
}
