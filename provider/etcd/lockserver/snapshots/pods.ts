// What the pods that save and restore snapshots have in common.

import type { Goal } from "../../../core/goal";
import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { helperPod } from "../../../volumes/helper-pod";
import { etcdContainerOf } from "../../client/pod";
import { selectorOf, snapshotLabels } from "../model/names";

export const SNAPSHOTS = "/snapshots";

export const SNAPSHOTS_MOUNT = { name: "snapshots", mountPath: SNAPSHOTS };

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

/** A helper pod of the members, with the claim that holds the snapshots. */
export function podLike(
  { target }: Goal,
  member: PodTemplate,
  claimName: string,
  own: PodSpec,
  annotations: StringMap = {},
): PodTemplate {
  const volumes = [{ name: SNAPSHOTS_MOUNT.name, persistentVolumeClaim: { claimName } }, ...(own.volumes ?? [])];
  const metadata = { labels: snapshotLabels(target.name), annotations };
  return helperPod(member, selectorOf(target.name), { metadata, spec: { ...own, volumes } });
}
